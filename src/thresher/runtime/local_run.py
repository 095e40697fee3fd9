"""One run from start to end: keep its workers going, then publish."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from thresher.crawl import archive_location
from thresher.crawl.frontier import reconcile_frontier
from thresher.fetch.ladder import require_usable_level
from thresher.home import Home
from thresher.model.errors import DatabaseAway, Terminated, ThresherError
from thresher.model.job import ARCHIVE_HOST
from thresher.model.run import Options, Run
from thresher.model.summary import PageCounts, Summary
from thresher.runtime import processes, progress
from thresher.runtime.lifecycle import source_state
from thresher.runtime.lifecycle.finish import Preview, erase_dry_run, finish_run
from thresher.runtime.lifecycle.start import Seeds, start_run
from thresher.runtime.lifecycle.summaries import aborted_summary
from thresher.runtime.progress import Progress
from thresher.runtime.status import Outage
from thresher.runtime.supervising.uploads import Uploads
from thresher.runtime.supervising.workers import Workers
from thresher.settings import settings
from thresher.source.source import Source
from thresher.store import clock, run_log, runs
from thresher.store.database import Database, now
from thresher.store.pages import run_counts
from thresher.store.queue import host_leases

_POLL_SECONDS, _UPLOAD_POLL_SECONDS, _OUTAGE_POLL_SECONDS = 0.15, 0.03, 0.5
_HEARTBEAT_SECONDS = 2
# Counting a large run takes a while, so it gets no more than this share of the time.
_COUNTING_SHARE = 0.01


@dataclass(frozen=True)
class Caller:
    """The program that a run serves."""

    on_progress: Callable[[Progress], None] | None = None
    on_abort: Callable[[Summary], None] | None = None
    preview: Preview = field(default_factory=Preview)
    stop: threading.Event = field(default_factory=threading.Event)
    may_fork: bool = False  # it is thresher's own process, and has no database open


def execute(
    home: Home,
    source: Source,
    options: Options,
    caller: Caller,
    seeds: Seeds | None = None,
    resume: bool | None = None,
) -> Summary:
    settings.check()
    if options.kind != "replay":
        require_usable_level(source)
    processes.prepare(may_fork=caller.may_fork)
    with home.open() as database:
        archive_location.prepare_archive(database, home.archive, will_write=not options.dry_run)
        run = start_run(database, source, options, seeds, resume)
        supervisor = _Supervisor(home, database, source, run, caller)
        try:
            summary = None
            while summary is None:
                supervisor.work()
                summary = finish_run(database, home.archive, source, run, caller.preview)
        except BaseException:
            # If even this fails, the next run finds the lease dead and does the same.
            with suppress(ThresherError):
                supervisor.abort()
            raise
        finally:
            supervisor.close()
        return summary


class _Supervisor:
    def __init__(self, home: Home, database: Database, source: Source, run: Run, caller: Caller):
        self._database, self._source, self._run, self._caller = database, source, run, caller
        self._workers = Workers(home, database, source, run)
        self._news: list[str] = []
        self._outage = Outage("database", self._tell)
        self._uploads = Uploads(database, home.archive, run, Outage("bucket", self._tell))
        self._next_heartbeat = self._next_count = 0.0
        self._pages = PageCounts()
        self._last_note = 0

    def work(self) -> None:
        while not self._caller.stop.is_set():
            try:
                if not self._step():
                    return
                self._outage.answered()
            except DatabaseAway as error:
                self._wait_out(error)
        raise Terminated

    def close(self) -> None:
        self._uploads.close()

    def _step(self) -> bool:
        """Whether there is more to do."""
        hosts = self._poll()
        self._uploads.give_up_if_stuck(can_fetch=any(not h.startswith(ARCHIVE_HOST) for h in hosts))
        if hosts or self._workers:
            self._workers.grow_if_needed(hosts)
            self._workers.watch(_POLL_SECONDS)
            return True
        if self._uploads.is_done():
            return reconcile_frontier(self._database, self._source, self._run)
        self._caller.stop.wait(_UPLOAD_POLL_SECONDS)
        return True

    def _wait_out(self, error: DatabaseAway) -> None:
        self._outage.failed(error)
        if self._outage.seconds > settings.outage_wait:
            raise error
        self._next_heartbeat = 0
        if self._caller.on_progress:
            self._caller.on_progress(Progress(self._pages, notes=self._take_news()))
        self._caller.stop.wait(_OUTAGE_POLL_SECONDS)

    def _tell(self, line: str, _is_bad: bool) -> None:
        self._news.append(f"{line[0].upper()}{line[1:].rstrip('. ')}.")

    def _take_news(self) -> list[str]:
        return [self._news.pop(0) for _ in range(len(self._news))]

    def abort(self) -> None:
        self._workers.stop_all()
        self._uploads.tend()
        run = self._run
        with self._database.write() as conn:
            at = runs.hold(conn, run)
            summary = aborted_summary(conn, self._source.name, run)
            summary.seconds = round(max(at - run.started_at, 0), 3)
            if run.options.dry_run:
                erase_dry_run(conn, run)
            else:
                (runs.put_down if run.options.kind == "full" else runs.end)(conn, run.id, summary)
                source_state.announce_health(conn, run.source_id, run.id)
        if self._caller.on_abort:
            self._caller.on_abort(summary)

    def _poll(self) -> list[str]:
        """Returns the hosts that have work."""
        fetch = self._source.spec.fetch
        clock.handle_jumps(self._database)
        with self._database.read() as conn:
            at, waiting = now(conn), host_leases.waiting_hosts(conn, self._run.id)
        hopeless = {h.host: why for h in waiting if (why := progress.past_patience(h, fetch, at))}
        if hopeless or time.monotonic() >= self._next_heartbeat:
            self._heartbeat(hopeless)
        if self._caller.on_progress:
            self._caller.on_progress(self._progress(waiting, at))
        return [host.host for host in waiting]

    def _heartbeat(self, hopeless: dict[str, str]) -> None:
        self._next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
        with self._database.write() as conn:
            at = runs.hold(conn, self._run)
            self._workers.vouch_for_busy_workers(conn, at)
            if dead := host_leases.dead_owners(conn, at):
                host_leases.reclaim(conn, dead, at)
            for host, reason in hopeless.items():
                host_leases.give_up(conn, self._run.id, host, reason)
            self._uploads.renew(conn, at)
        self._uploads.tend()

    def _progress(self, waiting: list[host_leases.WaitingHost], at: float) -> Progress:
        with self._database.read() as conn:
            if (started := time.monotonic()) >= self._next_count:
                self._pages = run_counts.pages(conn, self._run.id)
                self._next_count = started + (time.monotonic() - started) / _COUNTING_SHARE
            notes = run_log.lines_after(conn, self._run.id, self._last_note)
        self._last_note = notes[-1][0] if notes else self._last_note
        pending, most = self._pages.pending, self._run.options.limit
        pending = min(pending, max(most - self._pages.done, 0)) if most else pending
        limit = progress.binding_limit(waiting, pending, self._source.spec.fetch, at)
        return Progress(self._pages, *limit, [*self._take_news(), *(note for _, note in notes)])
