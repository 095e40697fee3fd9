"""Do one run from start to end on this machine, as `thresher run` does.

This is a fleet of one: the same allocator and pool as a worker's, serving a single run. The run is
not shared with other machines, since its source may hold files and secrets that only this one has.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from thresher.archive import compaction
from thresher.crawl import archive_location
from thresher.crawl.frontier import reconcile_frontier
from thresher.crawl.uploader import Uploader
from thresher.fetch.source_levels import require_usable_level
from thresher.home import Home
from thresher.model.errors import BucketAway, DatabaseAway, Terminated, ThresherError
from thresher.model.run import Options, Run
from thresher.model.summary import Summary
from thresher.runtime import processes
from thresher.runtime.allocator import ActiveRun, Allocator
from thresher.runtime.calls import Repeater
from thresher.runtime.lifecycle import source_state
from thresher.runtime.lifecycle.finish import Preview, erase_dry_run, finish_run
from thresher.runtime.lifecycle.start import Seeds, start_run
from thresher.runtime.lifecycle.summaries import aborted_summary
from thresher.runtime.pool import Ended, Pool
from thresher.runtime.progress import Progress, ProgressReader
from thresher.runtime.status import Outage
from thresher.settings import settings
from thresher.source.source import Source
from thresher.store import runs
from thresher.store.database import Database
from thresher.store.pages import segments
from thresher.store.queue import host_leases

_POLL_SECONDS, _OUTAGE_POLL_SECONDS, _UPLOAD_SECONDS, _HEARTBEAT_SECONDS = 0.25, 0.5, 0.3, 2
_LOAD_SECONDS = 0.15  # short, so that even a run of a few seconds gets every core
_UPLOADER_STOP_SECONDS = 2  # an upload that outlasted the run would open its database again
_MOST_UNEXPLAINED_DEATHS = 5


@dataclass(frozen=True)
class Caller:
    """How the program that asked for a run follows it, and stops it."""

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
    """Start or resume a run, crawl until it has no work, and publish it. Return its summary.

    On any error or interruption the run is left to be resumed, and the exception is raised.
    """
    settings.check()
    if options.kind != "replay":
        require_usable_level(source)
    processes.prepare(may_fork=caller.may_fork)
    with home.open() as database:
        archive_location.prepare_archive(database, home.archive, will_write=not options.dry_run)
        run = start_run(database, source, options, seeds, resume)
        local = _LocalRun(home, database, source, run, caller)
        try:
            summary = None
            while summary is None:
                local.crawl()
                summary = finish_run(database, home.archive, source, run, caller.preview)
        except BaseException:
            # If even this fails, the next run finds the lease dead and does the same.
            with suppress(ThresherError):
                local.abort()
            raise
        finally:
            local.close()
        return summary


class _LocalRun:
    def __init__(self, home: Home, database: Database, source: Source, run: Run, caller: Caller):
        self._database, self._source, self._run, self._caller = database, source, run, caller
        self._woken, self._progress = threading.Event(), ProgressReader(database, source, run)
        self._outage = Outage("database", self._progress.add_note)
        self._bucket_outage = Outage("bucket", self._progress.add_note)
        self._pool = Pool(home, _LOAD_SECONDS, self._woken.set)
        self._allocator = Allocator(
            home, database, run.owner, self._pool, self._outage, self._on_end
        )
        self._uploader = Uploader(database, home.archive, run.source_id)
        self._uploading = Repeater(self._upload, _UPLOAD_SECONDS, self._on_upload_round)
        self._has_bucket = home.archive.bucket is not None
        self._failure: Exception | None = None
        self._next_heartbeat, self._unexplained_deaths = 0.0, 0
        if self._has_bucket:
            compaction.sweep_temporaries(home.archive, run.source_id)
            self._uploading.start()

    def crawl(self) -> None:
        """Keep the pool at work until the run has none left, waiting out a database's outage."""
        while not self._caller.stop.is_set():
            try:
                if not self._step():
                    self._pool.stop()  # its memory is needed for publishing
                    self._allocator.collect()
                    return
                self._outage.answered()
            except DatabaseAway as error:
                self._wait_for_database(error)
        raise Terminated

    def abort(self) -> None:
        """Stop the pool, and leave the run to be resumed if it is of a kind that can be."""
        self._pool.stop()
        self._allocator.collect()
        self._close_segments()
        run = self._run
        with self._database.write() as conn:
            at = runs.renew_lease(conn, run)
            summary = aborted_summary(conn, self._source.name, run)
            summary.seconds = round(max(at - run.started_at, 0), 3)
            if run.options.dry_run:
                erase_dry_run(conn, run)
            else:
                (runs.suspend if run.options.kind == "full" else runs.end)(conn, run.id, summary)
                source_state.announce_health(conn, run.source_id, run.id)
        if self._caller.on_abort:
            self._caller.on_abort(summary)

    def close(self) -> None:
        self._uploading.stop(_UPLOADER_STOP_SECONDS)

    def _step(self) -> bool:
        """Do one round of supervision. Return False once the run has no work left."""
        self._woken.clear()
        try:
            self._allocator.collect()
        finally:
            self._raise_if_stuck()  # a worker's own error says more than a failure to record it
        if time.monotonic() >= self._next_heartbeat:
            self._heartbeat()
        is_idle = self._allocator.allocate([ActiveRun(self._run, self._source)])
        if self._caller.on_progress:
            self._caller.on_progress(self._progress.read())
        if is_idle and self._is_archived():
            return reconcile_frontier(self._database, self._source, self._run)
        self._woken.wait(_POLL_SECONDS)
        return True

    def _heartbeat(self) -> None:
        self._next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
        with self._database.write() as conn:
            at = runs.renew_lease(conn, self._run)
            self._allocator.renew_leases(conn, at)
            self._uploader.renew(conn, at)
        self._close_segments()

    def _on_end(self, ended: Ended) -> None:
        self._unexplained_deaths += bool(ended.death and not ended.death.job_id)
        if ended.report.error:
            self._failure = ThresherError(ended.report.error)
        elif ended.report.lost:
            self._next_heartbeat = 0  # which raises if the run itself is lost
        elif self._unexplained_deaths >= _MOST_UNEXPLAINED_DEATHS:
            message = "the workers keep being killed. Check that memory is not short."
            self._failure = ThresherError(message)

    def _raise_if_stuck(self) -> None:
        """Raise a worker's or the uploader's error, or that of a bucket that has been away long."""
        if self._failure:
            raise self._failure
        if self._bucket_outage.seconds > settings.outage_wait:
            with self._database.read() as conn:
                _, hosts_to_fetch = host_leases.hosts_with_work(conn, self._run.id, "fetch")
            if not hosts_to_fetch or ((spool := self._uploader.spool) and spool.is_full):
                error = self._bucket_outage.error
                raise BucketAway(f"{error} Then run the same command: nothing is lost.")

    def _wait_for_database(self, error: DatabaseAway) -> None:
        self._outage.failed(error)
        if self._outage.seconds > settings.outage_wait:
            raise error
        self._next_heartbeat = 0
        if self._caller.on_progress:
            self._caller.on_progress(self._progress.last_known())
        self._caller.stop.wait(_OUTAGE_POLL_SECONDS)

    def _is_archived(self) -> bool:
        """Return True once every segment is closed or uploaded, as it must be before publishing."""
        self._close_segments()
        with self._database.read() as conn:
            return self._run.options.dry_run or not segments.unfinished(conn, self._run.source_id)

    def _close_segments(self) -> None:
        """Close finished segments: here for a folder, and from the thread for a bucket."""
        if self._has_bucket:
            self._uploading.wake()
        else:
            self._uploader.work()

    def _upload(self) -> None:
        if self._uploader.work():
            self._woken.set()

    def _on_upload_round(self, error: Exception | None) -> None:
        if error is None:
            self._bucket_outage.answered()
        elif isinstance(error, BucketAway):
            self._bucket_outage.failed(error)
        elif not isinstance(error, DatabaseAway):  # `crawl` meets that itself
            self._failure = error
