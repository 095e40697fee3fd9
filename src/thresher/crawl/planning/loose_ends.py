"""When a run's frontier is empty, find what it has still to follow."""

from collections.abc import Iterator, Sequence

import msgspec
from sqlalchemy import Connection

from thresher.crawl.planning import redirects
from thresher.crawl.planning.planner import Plan, Planner
from thresher.model.context import Context
from thresher.model.extraction import Reading
from thresher.model.job import Job, JobKind, NewJob
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store import runs, statistics
from thresher.store.database import Database, batches
from thresher.store.pages import losses
from thresher.store.pages.staging import KnownPage
from thresher.store.queue import leases, loose_ends

_BATCH = 2_000


class LooseEnds:
    def __init__(self, database: Database, source: Source, run: Run) -> None:
        self._database, self._source, self._run = database, source, run
        self._planner = Planner(source, run)

    def tie(self) -> bool:
        """Whether that made more work."""
        statistics.refresh_for_crawl(self._database, self._run.id)
        with self._database.write() as conn:
            runs.hold(conn, self._run)
            if losses.drop_what_they_led_to(conn, self._run):
                self._planner = Planner(self._source, self._run)
        self._follow_again()
        if self._has_work():
            return True
        with self._database.write() as conn:
            at = runs.hold(conn, self._run)
            if redirects.settle(conn, self._run, self._source.list_kinds, at):
                return True
        if self._run.options.covers_the_site:
            self._follow_earlier_links()
        if not self._has_work():
            self._read_off_the_path()
        return self._has_work()

    def _has_work(self) -> bool:
        with self._database.write() as conn:
            runs.hold(conn, self._run)
            leases.rest_idle_queues(conn, self._run.id)
            return leases.hosts_with_work(conn, self._run.id)[0] > 0

    def _follow_again(self) -> None:
        """After a lost spool; and since `depth` counts the shortest path, not the first walked."""
        while True:
            with self._database.read() as conn:
                nearer = list(loose_ends.ids_found_nearer(conn, self._run.id))
            if not nearer:
                return
            for ids in nearer:
                with self._database.write() as conn:
                    at = runs.hold(conn, self._run)
                    self._planner.save(conn, self._plan(loose_ends.own_readings(conn, ids)), at)

    def _follow_earlier_links(self) -> None:
        """A page that could not be read still leads where it led before."""
        with self._database.read() as conn:
            unread = loose_ends.ids_with_unread_pages(conn, self._run)
        for ids in unread:
            with self._database.write() as conn:
                at = runs.hold(conn, self._run)
                readings = loose_ends.earlier_readings(conn, self._run, ids)
                plan = self._plan(readings)
                plan.jobs = [_recalled(job) for job in plan.jobs]
                self._planner.save(conn, plan, at)

    def _plan(self, readings: Sequence[tuple[Job, Reading]]) -> Plan:
        plan = Plan()
        for job, reading in readings:
            self._planner.follow(job, reading, plan)
        return plan

    def _read_off_the_path(self) -> None:
        """Pages that no link leads to any more, but whose records must not be lost."""
        run, kinds = self._run, self._source.extractor_versions
        with self._database.read() as reading:
            pages = self._off_the_path(reading)
            is_suspect = runs.is_held_for_a_redesign(reading, run.source_id)
            job_kind: JobKind | None = None if is_suspect else "scrape"
            for batch in batches(pages, _BATCH):
                plan = Plan()
                for page in batch:
                    if page.capture and page.page_kind in kinds:
                        plan.add(self._planner.job_for(page, job_kind))
                with self._database.write() as conn:
                    self._planner.save(conn, plan, runs.hold(conn, run))

    def _off_the_path(self, conn: Connection) -> Iterator[KnownPage]:
        run, appends = self._run, self._source.spec.mode == "append"
        if run.options.kind == "replay":  # those of `--url`, or that left an index
            last_complete = runs.last_complete(conn, run.source_id)
            return loose_ends.pages_off_the_path(conn, run, last_complete, appends=appends)
        # An entry may leave its feed while the run that read it is held, which this one supersedes.
        supersedes = appends and run.options.kind in ("full", "discover")
        return loose_ends.pages_only_held(conn, run) if supersedes else iter(())


def _recalled(job: NewJob) -> NewJob:
    """A join's half row is as old as the link that carries it."""
    if not Context.decode(job.context).join:
        return job
    trail = msgspec.structs.replace(job.trail, recalled=job.parent or 0)
    return msgspec.structs.replace(job, trail=trail)
