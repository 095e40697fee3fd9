"""`thresher worker`: the service that each machine of a fleet runs.

It starts queued runs, works on every shared run that it can, uploads its spool, and publishes the
runs that have no work left. It reads no page itself: its pool does.
"""

import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from thresher.crawl.frontier import reconcile_frontier
from thresher.crawl.uploader import Uploader
from thresher.home import Home
from thresher.model.errors import Away, BucketAway, TooOld
from thresher.model.job import JobKind, Role
from thresher.model.run import Run
from thresher.runtime import source_cache
from thresher.runtime.allocator import ActiveRun, Allocator
from thresher.runtime.calls import ProcessCall, ThreadCall
from thresher.runtime.dispatcher import Handler, TaskResult, hand_to_fleet, masking_secrets
from thresher.runtime.lifecycle.finish import Preview, finish_run
from thresher.runtime.lifecycle.start import RESUMABLE_SECONDS
from thresher.runtime.periodic_tasks import PeriodicTask
from thresher.runtime.pool import Ended, Partition, Pool, WorkerProcess
from thresher.runtime.scheduler import Scheduler, log_run_end, result_of
from thresher.runtime.service import POLL_SECONDS, Service
from thresher.runtime.source_cache import SourceCache
from thresher.runtime.status import Log, Outage, ServiceStatus
from thresher.source.source import Source
from thresher.store import leases, migrations, properties, runs, sources
from thresher.store.database import Database, now
from thresher.store.pages import segments
from thresher.store.published import history
from thresher.store.queue import host_leases
from thresher.store.runtime import assignments, eviction, nodes, shared_runs, wakeups
from thresher.store.runtime.tasks import RUN_KINDS, Task

_LOAD_SECONDS = 1
_DRAIN_POLL_SECONDS, _EXIT_SECONDS = 0.05, 1
# Of the time to drain, requests in flight get this share. The rest is for commits and uploads.
_SHARE_FOR_REQUESTS = 0.6
_MOST_PUBLICATIONS = 4


@dataclass(frozen=True)
class WorkerOptions:
    """The flags of `thresher worker`."""

    kinds: tuple[JobKind, ...]
    allows_parsers: bool
    concurrency: int
    drain_seconds: float

    @property
    def roles(self) -> list[Role]:
        """The roles of its assignments. Crawl and download jobs share one if it takes both."""
        if {"crawl", "download"} <= set(self.kinds):
            return ["fetch", "scrape"] if "scrape" in self.kinds else ["fetch"]
        return list(self.kinds)


class WorkerService(Service):
    """A fleet's worker. It drains when it stops, and stops by itself if the schema is newer."""

    def __init__(
        self,
        home: Home,
        database: Database,
        options: WorkerOptions,
        periodic: Sequence[PeriodicTask],
        status: ServiceStatus | None = None,
    ) -> None:
        super().__init__(home, database, "worker", status)
        kinds, owner, log = ",".join(options.kinds), self.node.owner, self.log
        self.node = self.node._replace(kinds=kinds, allows_parsers=options.allows_parsers)
        self._options, self._bucket_outage = options, Outage("bucket", log.say)
        self.purpose = f"for {', '.join(options.kinds)} jobs"
        self._too_old: TooOld | None = None
        self._active: list[ActiveRun] = []
        # For short transactions, which other workers end sooner if this process freezes in one.
        self._quick = quick = Database(home.database_url, name=eviction.QUICK)
        self._allocating = self.repeat("allocation", self._allocate, POLL_SECONDS)
        self._uploading = self.repeat("uploads", self._upload, POLL_SECONDS)
        if not database.is_sqlite:
            self.repeat("listening", self._listen, POLL_SECONDS)
        self._sources = SourceCache(quick, log, allows_parsers=options.allows_parsers)
        self._pool = Pool(home, _LOAD_SECONDS, self._allocating.wake)
        self._allocator = Allocator(
            home,
            quick,
            owner,
            self._pool,
            self.outage,
            self._on_end,
            options.roles,
            options.concurrency,
        )
        self._publisher = _Publisher(home, quick, owner, self._sources, log)
        self._uploader = Uploader(quick, home.archive, owner=owner)
        self.launchers.append(self._publisher)
        self.dispatcher.handlers.append(
            _RunStarter(database, self._sources, log, self._allocating.wake)
        )
        Scheduler(self, periodic, concurrency=0).attach()
        with database.write() as conn:
            properties.put(conn, properties.HAS_WORKERS, "yes")

    @property
    def trusts_leases(self) -> bool:
        """True once the database has answered for a lease, as an outage may have just ended."""
        return self.outage.is_long_past

    def _heartbeat(self) -> None:
        """Renew this worker's leases. It must never wait for a lock, as it is what frees others."""
        with self._quick.read() as conn:
            if (revision := migrations.revision_of(conn)) and revision not in migrations.REVISIONS:
                message = "the database has been migrated for a newer thresher. Upgrade thresher."
                self._too_old = TooOld(message)
                return
            if eviction.evict_frozen_transactions(conn):
                self.log.say("ended the transaction of a frozen process, which held up others")
        held = [*(active.run for active in self._active), *self._publisher.runs]
        with self._quick.write() as conn:
            nodes.heartbeat(conn, self.node)
            leases.renew_without_waiting(conn, list(map(runs.lease_of, held)), at := now(conn))
            self._uploader.renew(conn, at)
            self._allocator.renew_leases(conn, at)
        self.outage.answered()

    def _update_status(self) -> None:
        if self._too_old:
            raise self._too_old
        super()._update_status()
        self.status.bucket_error = str(error) if (error := self._bucket_outage.error) else None
        self.status.assignments = len(self._pool.running)
        if spool := self._uploader.spool:
            self.status.spool_bytes, self.status.spool_limit = spool.size, spool.limit

    def _report(self, loop: str, error: Exception | None) -> None:
        if isinstance(error, TooOld):
            self._too_old = error
        elif isinstance(error, BucketAway):
            self._bucket_outage.failed(error)
        else:
            super()._report(loop, error)

    def _allocate(self) -> None:
        """Work on the shared runs whose sources this worker can load, and publish the idle ones."""
        self.status.stepped_at, draining = time.monotonic(), self.status.draining
        for running in self._pool.running if draining else ():
            running.wind_down()
        if self._allocator.collect() | self._publisher.collect(stopping=draining):
            self._uploading.wake()
            self.dispatching.wake()
        if draining:
            return
        self._pool.keep_spare(Partition(scrapes=self._options.roles == ["scrape"]))
        with self._quick.read() as conn:
            shared = shared_runs.leased_since(conn, now(conn) - RESUMABLE_SECONDS)
        # A run that no worker can load loses its lease, and is queued again.
        self._active = [
            ActiveRun(run, source)
            for run, name, revision in shared
            if (source := self._sources.to_join(run.source_id, name, revision))
        ]
        for idle in self._allocator.allocate(self._active):
            self._publisher.start(idle)

    def _on_end(self, ended: Ended) -> None:
        run, name = ended.assignment.run, ended.assignment.source.name
        if cause := ended.report.lost or (
            ended.death and f"a process of this worker {ended.death}"
        ):
            self.log.say(f"{name}: {cause}", True, source=name, run=run.id)
        if ended.report.error:
            self._sources.record_failure(run.source_id, name, ended.report.error)

    def _upload(self) -> None:
        if self._uploader.work(may_give_up=self.outage.is_long_past):
            self._allocating.wake()
        self._bucket_outage.answered()

    def _listen(self) -> None:
        for was_notified in wakeups.listen(self._quick, POLL_SECONDS):
            if self.status.draining:
                return
            if was_notified:
                self.dispatching.wake()
                self._allocating.wake()

    def _shut_down(self) -> None:
        """Drain. Only other threads call servers, so that one that hangs cannot delay the end."""
        seconds = self._options.drain_seconds
        deadline = time.monotonic() + seconds - min(_EXIT_SECONDS, seconds / 4)
        self.log.say(f"draining, for up to {seconds:g} s")
        for loop in set(self._loops) - {self._allocating, self._uploading}:
            loop.stop()
        try:
            for periodic in set(self._calls()) - set(self._publisher.calls):
                periodic.ask_to_stop()
            self._wait_until_idle(time.monotonic() + seconds * _SHARE_FOR_REQUESTS)
            for child in self._children():
                child.ask_to_stop()
            self._wait_until_idle(deadline)
            ThreadCall(self._leave).outcome(deadline - time.monotonic())
        finally:
            for loop in self._loops:
                loop.stop()
            for child in self._children():
                child.kill()

    def _children(self) -> list[WorkerProcess | ProcessCall[Any]]:
        return [*self._pool.processes, *self._calls()]

    def _wait_until_idle(self, deadline: float) -> None:
        while time.monotonic() < deadline:
            self._allocating.wake()
            time.sleep(_DRAIN_POLL_SECONDS)
            if self._allocator.is_idle and not self._publisher.runs:
                return

    def _leave(self) -> None:
        self._uploading.stop(wait=self._options.drain_seconds)
        try:
            self._uploader.work(may_give_up=False)
        except BucketAway:
            if self._uploader.spool and self._uploader.spool.size:
                self.log.say("its spool is left for the next worker in this home to upload", True)
        super()._leave()
        self._quick.close()


class _RunStarter(Handler):
    """Starts the queued runs whose sources this worker can load, and shares them with the fleet."""

    kinds = RUN_KINDS

    def __init__(
        self, database: Database, cache: SourceCache, log: Log, on_start: Callable[[], None]
    ) -> None:
        self._database, self._cache, self._log, self._on_start = database, cache, log, on_start

    def accepts(self, task: Task) -> bool:
        return self._source_of(task) is not None

    def start(self, task: Task) -> None:
        if not (source := self._source_of(task)):
            return  # the dispatcher puts it back
        with self._database.read() as conn:
            # However long ago it began, a run that was under way until lately is not stale.
            lately = now(conn) - RESUMABLE_SECONDS
            resume = shared_runs.was_dropped_since(conn, task.source_id, lately) or None
        if run := hand_to_fleet(self._database, task, source, task.options, resume=resume):
            self._on_start()
            verb = "resumed" if run.resumed else "started"
            why = "by hand" if task.by_hand else "on schedule"
            line = f"{source.name}: {task.kind} run {run.id} {verb}, {why}"
            self._log.say(line, source=source.name, run=run.id)

    def report(
        self, task: Task, result: TaskResult | None, error: str | None, backoff: float | None
    ) -> None:
        if error:
            self._log.problem(task.source, error)

    def _source_of(self, task: Task) -> Source | None:
        with self._database.read() as conn:
            stored = sources.by_id(conn, task.source_id)
        source = self._cache.to_start(stored.id, stored.name, stored.revision or b"")
        return source if source and source.spec.enabled else None


class _Publisher:
    """Takes over the shared runs that have no work left, and finishes each in a process."""

    def __init__(
        self, home: Home, database: Database, owner: str, cache: SourceCache, log: Log
    ) -> None:
        self._home, self._database, self._owner = home, database, owner
        self._cache, self._log = cache, log
        self._started: dict[Run, tuple[str, ProcessCall[TaskResult | None]]] = {}

    @property
    def runs(self) -> list[Run]:
        return list(self._started)

    @property
    def calls(self) -> list[ProcessCall[Any]]:
        return [call for _, call in list(self._started.values())]

    def start(self, idle: ActiveRun) -> None:
        """Take over the run, unless another worker is first, or it has work or uploads left."""
        run, source = idle
        with self._database.read() as conn:
            if len(self._started) >= _MOST_PUBLICATIONS or segments.unfinished(conn, run.source_id):
                return
        with suppress(runs.LostRun):
            with self._database.write() as conn:
                runs.renew_lease(conn, run)
                if (
                    host_leases.runs_with_work(conn, [run.id])
                    or assignments.current(conn, run.id)
                    or segments.unfinished(conn, run.source_id)
                ):
                    return
                run = shared_runs.hand_over(conn, run, f"{self._owner} {secrets.token_hex(4)}")
            work = partial(finish_shared_run, self._home, run, source.revision)
            self._started[run] = source.name, ProcessCall(work)

    def collect(self, *, stopping: bool = False) -> bool:
        """Log the runs that have ended, and share again the others. Return True if any ended."""
        has_ended = False
        for run, (name, call) in list(self._started.items()):
            if (outcome := call.outcome()) is None:
                continue
            result, error = outcome
            if result:
                has_ended = True
                log_run_end(self._log, name, result)
                self._cache.record_success(run.source_id, name)
            else:
                with suppress(runs.LostRun), self._database.write() as conn:
                    shared_runs.share(conn, run)
            if error and not stopping:
                self._cache.record_failure(run.source_id, name, error)
            del self._started[run]
        return has_ended


def finish_shared_run(home: Home, run: Run, revision: bytes) -> TaskResult | None:
    """Check and publish a run. Return None if it has more work, or is to be tried again."""
    with suppress(Away, runs.LostRun), home.open() as database:
        source = source_cache.load(database, run.source_id, revision)
        with masking_secrets(source):
            with database.write() as conn:
                runs.renew_lease(conn, run)
                history.undo_unfinished(conn, run.source_id)
            if reconcile_frontier(database, source, run):
                return None
            if summary := finish_run(database, home.archive, source, run, Preview()):
                return result_of(summary, source)
    return None
