"""The scheduler: it queues the runs that are due, and starts periodic tasks.

For as long as no worker is alive, it also does the runs, each in a process of its own.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from thresher.home import Home
from thresher.model.errors import AlreadyRunning, Terminated, ThresherError
from thresher.model.summary import Summary
from thresher.runtime import definitions, firings
from thresher.runtime.calls import ProcessCall
from thresher.runtime.dispatcher import Handler, TaskResult, masking_secrets
from thresher.runtime.local_run import Caller, execute
from thresher.runtime.periodic_tasks import PeriodicRunner, PeriodicTask
from thresher.runtime.service import POLL_SECONDS, Service
from thresher.runtime.status import Log
from thresher.runtime.timetable import format_interval
from thresher.source.source import Source
from thresher.store import clock, properties, sources
from thresher.store.database import now
from thresher.store.runtime import nodes, tasks
from thresher.store.runtime.tasks import RUN_KINDS, Task

_ONCE_POLL_SECONDS, _OUTAGE_POLL_SECONDS = 0.05, 2.0


class Scheduler(Handler):
    """Makes a service a scheduler. With a `concurrency` of 0 it leaves every run to workers.

    On a worker it is a fallback, which acts only while no scheduler is alive.
    """

    kinds = RUN_KINDS

    def __init__(
        self, service: Service, periodic: Sequence[PeriodicTask], concurrency: int
    ) -> None:
        self._service, self._database, self._log = service, service.database, service.log
        self._periodic, self.concurrency = periodic, concurrency
        self._runner = PeriodicRunner(service.home, self._database, service.node.owner, self._log)
        self._watcher = definitions.Watcher(self._database)
        self._follows_files = self._has_no_workers = False
        # For `run_once`, which tries each source once and takes nothing that is asked for later.
        self._asked_by: float | None = None
        self._tried: set[int] = set()
        self._all_succeeded = True

    def attach(self) -> None:
        """Add its loop and its handler to the service, before that runs."""
        service, most = self._service, self.concurrency
        runs = f"for up to {most} runs at a time" if most else "for workers"
        service.purpose = service.purpose or runs
        service.launchers.append(self._runner)
        service.dispatcher.handlers += [self] if most else []
        service.repeat("scheduling", self._step, POLL_SECONDS)

    def run_once(self, stop: threading.Event) -> bool:
        """Do the runs and periodic tasks that are due now. Return True if every run succeeded."""

        def runs_are_over() -> bool:
            self._service.dispatch()
            return not self._service.dispatcher.calls

        def periodic_task_is_over() -> bool:
            self._runner.collect()
            return self._runner.is_idle

        self._queue_due_runs()
        self._service.dispatcher.reclaim(trust_leases=True)
        with self._database.read() as conn:
            self._asked_by = now(conn)
        self._poll_until(runs_are_over, stop)
        with self._database.read() as conn:
            left = tasks.ready(conn, self._asked_by) if self.concurrency else []
        for task in filter(self._is_wanted, left):
            self._log.say(f"{task.source}: it is already running, so its request stays queued")
        for periodic in self._periodic:
            self._runner.start_due([periodic], in_threads=True)
            self._poll_until(periodic_task_is_over, stop)
        return self._all_succeeded

    def accepts(self, task: Task) -> bool:
        """Take a run while no worker is alive, unless its parser is code from the database."""
        return self._is_wanted(task) and task.source_id not in self._watcher.with_stored_parsers

    def start(self, task: Task) -> ProcessCall[TaskResult | None]:
        """Do the run in a process of its own, with this one's environment and working folder."""
        call = ProcessCall(
            partial(run_task, self._service.home, task, from_file=self._follows_files)
        )
        why = "by hand" if task.by_hand else "on schedule"
        self._log.say(f"{task.source}: {task.kind} run started, {why}", source=task.source)
        return call

    def report(
        self, task: Task, result: TaskResult | None, error: str | None, backoff: float | None
    ) -> None:
        """Log how a run ended."""
        name = task.source
        self._all_succeeded &= result.state == "done" if result else not error
        (self._tried.discard if result else self._tried.add)(task.source_id)
        if backoff is None and not result:
            self._log.say(f"{name}: the run was cancelled")
            return
        if result or error:
            self._log.problem(name, error)
        if result:
            log_run_end(self._log, name, result)
        elif error:
            after = f" for {format_interval(backoff)}" if backoff else ""
            self._log.say(f"{name}: the run failed, and is back in the queue{after}", bad=True)
        else:
            how = "was stopped" if self._service.status.draining else "is put off"
            self._log.say(f"{name}: the run {how}, and is back in the queue")

    def _is_wanted(self, task: Task) -> bool:
        if self._asked_by and (task.asked_at > self._asked_by or task.source_id in self._tried):
            return False
        return self._has_no_workers

    def _step(self) -> None:
        is_fallback = self._service.node.role == "worker"
        if not is_fallback:
            # /healthz then notices if either this loop or the dispatcher's hangs.
            self._service.status.stepped_at = self._service.dispatched_at
        self._runner.collect()
        with self._database.read() as conn:
            if is_fallback and nodes.alive(conn, "scheduler"):
                return
        self._queue_due_runs()
        self._service.dispatching.wake()
        self._runner.start_due(self._periodic)

    def _queue_due_runs(self) -> None:
        """Take up edits to sources, and queue a run for each schedule that is due."""
        clock.handle_jumps(self._database)
        with self._database.read() as conn:
            workers, at = nodes.recent(conn, "worker"), now(conn)
            self._follows_files = bool(self.concurrency) and not properties.get(
                conn, properties.HAS_WORKERS
            )
        for name, problem in self._watcher.refresh(from_files=self._follows_files):
            # A worker logs under the same name why it cannot run a source, which has not changed.
            if problem or self._service.node.role != "worker":
                self._log.problem(name, problem)
        firings.queue_due_runs(self._database)
        are_dead = self._service.trusts_leases and not any(node.is_alive(at) for node in workers)
        self._has_no_workers = not workers or are_dead
        self._service.status.ticks += 1

    def _poll_until(self, is_over: Callable[[], bool], stop: threading.Event) -> None:
        while True:
            self._service.status.stepped_at, pause = time.monotonic(), _ONCE_POLL_SECONDS
            try:
                if is_over():
                    return
            except ThresherError as error:  # only the database raises here
                self._service.outage.failed(error)
                pause = _OUTAGE_POLL_SECONDS
            if stop.wait(pause):
                raise Terminated


def run_task(home: Home, task: Task, *, from_file: bool = True) -> TaskResult | None:
    """Do a queued run in this process. Return None if it may not run, or another got in first."""
    with home.open() as database, database.read() as conn:
        stored = sources.by_id(conn, task.source_id)
        source = definitions.current(conn, stored, from_file=from_file)
    if not source.spec.enabled or (not from_file and definitions.is_stored_code(source, stored)):
        return None
    with suppress(AlreadyRunning), masking_secrets(source):
        source.require_secrets()
        source.require_extras()
        return result_of(execute(home, source, task.options, Caller(may_fork=True)), source)
    return None


def result_of(summary: Summary, source: Source) -> TaskResult:
    """Return a run's result, with a one-line account of it for the log."""

    def counted(counts: object) -> str:
        found = (f"{n:,} {name.replace('_', ' ')}" for name, n in vars(counts).items() if n)
        return ", ".join(found) or "none"

    held = f", held ({', '.join(dict.fromkeys(hold.check for hold in summary.checks))})"
    fate = held if summary.held else ", published" if summary.published else ", not published"
    account = (
        f"{summary.status}{fate}; pages: {counted(summary.pages)}; "
        f"records: {counted(summary.records)}; {summary.seconds:.1f} s"
    )
    outcome = source.secrets.mask(account)
    return TaskResult(
        "done" if summary.succeeded else "failed", outcome, summary.run, summary.resumed
    )


def log_run_end(log: Log, name: str, result: TaskResult) -> None:
    """Log that a run of this source has ended, as a warning unless it succeeded."""
    line = f"{name}: run {result.run} ended {result.outcome}"
    log.say(line, result.state != "done", source=name, run=result.run)
