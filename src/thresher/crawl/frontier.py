"""When a run's frontier is empty, find what it has still to follow."""

from collections.abc import Iterator, Sequence

import msgspec
from sqlalchemy import Connection

from thresher.crawl import redirects
from thresher.crawl.planner import CrawlPlan, Planner
from thresher.model.context import Context
from thresher.model.extraction import Reading
from thresher.model.job import Job, JobKind, NewJob
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store import runs, statistics
from thresher.store.database import Database, batches
from thresher.store.pages import lost_segments
from thresher.store.pages.staging import KnownPage
from thresher.store.queue import host_leases, reconciliation

_BATCH = 2_000


def reconcile_frontier(database: Database, source: Source, run: Run) -> bool:
    """Queue what a run has still to follow. Return True if it now has jobs to do."""
    return _Reconciler(database, source, run).reconcile()


class _Reconciler:
    def __init__(self, database: Database, source: Source, run: Run) -> None:
        self._database, self._source, self._run = database, source, run
        self._planner = Planner(source, run)

    def reconcile(self) -> bool:
        """Whether that made more work."""
        statistics.refresh_for_crawl(self._database, self._run.id)
        with self._database.write() as conn:
            runs.hold(conn, self._run)
            if lost_segments.drop_dependent_jobs(conn, self._run):
                self._planner = Planner(self._source, self._run)
        self._follow_again()
        if self._has_work():
            return True
        with self._database.write() as conn:
            at = runs.hold(conn, self._run)
            if redirects.resolve(conn, self._run, self._source.list_kinds, at):
                return True
        if self._run.options.covers_the_site:
            self._follow_earlier_links()
        if not self._has_work():
            self._read_off_the_path()
        return self._has_work()

    def _has_work(self) -> bool:
        with self._database.write() as conn:
            runs.hold(conn, self._run)
            host_leases.close_empty_queues(conn, self._run.id)
            return host_leases.hosts_with_work(conn, self._run.id)[0] > 0

    def _follow_again(self) -> None:
        """After a lost spool; and since `depth` counts the shortest path, not the first walked."""
        while True:
            with self._database.read() as conn:
                nearer = list(reconciliation.ids_found_nearer(conn, self._run.id))
            if not nearer:
                return
            for ids in nearer:
                with self._database.write() as conn:
                    at = runs.hold(conn, self._run)
                    self._planner.save(conn, self._plan(reconciliation.own_readings(conn, ids)), at)

    def _follow_earlier_links(self) -> None:
        """A page that could not be read still leads where it led before."""
        with self._database.read() as conn:
            unread = reconciliation.ids_with_unread_pages(conn, self._run)
        for ids in unread:
            with self._database.write() as conn:
                at = runs.hold(conn, self._run)
                readings = reconciliation.earlier_readings(conn, self._run, ids)
                plan = self._plan(readings)
                plan.jobs = [_recalled(job) for job in plan.jobs]
                self._planner.save(conn, plan, at)

    def _plan(self, readings: Sequence[tuple[Job, Reading]]) -> CrawlPlan:
        plan = CrawlPlan()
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
                plan = CrawlPlan()
                for page in batch:
                    if page.capture and page.page_kind in kinds:
                        plan.add(self._planner.job_for(page, job_kind))
                with self._database.write() as conn:
                    self._planner.save(conn, plan, runs.hold(conn, run))

    def _off_the_path(self, conn: Connection) -> Iterator[KnownPage]:
        run, appends = self._run, self._source.spec.mode == "append"
        if run.options.kind == "replay":  # those of `--url`, or that left an index
            last_complete = runs.last_complete(conn, run.source_id)
            return reconciliation.unlinked_pages(conn, run, last_complete, appends=appends)
        # An entry may leave its feed while the run that read it is held, which this one supersedes.
        supersedes = appends and run.options.kind in ("full", "discover")
        return reconciliation.pages_only_held(conn, run) if supersedes else iter(())


def _recalled(job: NewJob) -> NewJob:
    """A join's half row is as old as the link that carries it."""
    if not Context.decode(job.context).join:
        return job
    meta = msgspec.structs.replace(job.meta, recalled=job.parent or 0)
    return msgspec.structs.replace(job, meta=meta)
