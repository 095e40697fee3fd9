"""The dispatcher: it claims the tasks that its node has handlers for, and stores how they ended.

Every node has one. A task runs in a process of its own, or its run is handed to the fleet's
workers. It stays in the queue until it is done, so that another node can take it up after a death.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Connection

from thresher.model import events, jsontext
from thresher.model.errors import AlreadyRunning, Away, ThresherError
from thresher.model.run import Options, Run
from thresher.runtime.calls import Outcome, ProcessCall, describe
from thresher.runtime.lifecycle.start import Seeds, start_run
from thresher.runtime.lifecycle.summaries import aborted_summary
from thresher.runtime.status import Log
from thresher.source.source import Source
from thresher.store import leases, runs
from thresher.store.database import Database, now
from thresher.store.outbox import producer
from thresher.store.runtime import nodes, schedules, shared_runs, tasks
from thresher.store.runtime.tasks import CONSOLE_KINDS, RUN_KINDS, Kind, State, Task

ABANDONED = "its scheduler died during the run"
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 30, 3600


class TaskResult(NamedTuple):
    """How a task ended. A task that gives None in place of one did not run, and waits again."""

    state: State
    outcome: str  # in words
    run: int | None = None
    resumed: bool = False


class Handler:
    """Does the tasks of some kinds, with at most `concurrency` of them in processes at a time."""

    kinds: Collection[Kind] = ()
    concurrency = 4

    def accepts(self, task: Task) -> bool:
        """Return False to leave a task in the queue, for later or for another node."""
        return True

    def start(self, task: Task) -> ProcessCall[TaskResult | None] | None:
        """Start a claimed task in a process, or `hand_to_fleet` its run and return None.

        A task for which it does neither is settled as one that did not run.
        """
        raise NotImplementedError

    def report(
        self, task: Task, result: TaskResult | None, error: str | None, backoff: float | None
    ) -> None:
        """Hear how a task ended here. `backoff` is what `settle` returned."""


class _Started(NamedTuple):
    task: Task
    handler: Handler
    call: ProcessCall[TaskResult | None]


class Dispatcher:
    """Takes tasks from the queue for the node `owner`, which must keep up its heartbeat."""

    def __init__(self, database: Database, owner: str, log: Log) -> None:
        self._database, self._owner, self._log = database, owner, log
        self._started: dict[int, _Started] = {}  # by task
        self.handlers: list[Handler] = []
        self.is_closed = False  # once set, it starts no more tasks

    @property
    def calls(self) -> list[ProcessCall[Any]]:
        """The processes of the tasks that are running here."""
        return [started.call for started in list(self._started.values())]

    def step(self, *, trust_leases: bool = True) -> None:
        """Settle the tasks that have ended or lost their node, and start those that are ready."""
        self.collect()
        if not self.reclaim(trust_leases=trust_leases):
            return
        for handler in self.handlers:
            with self._database.read() as conn:
                ready = tasks.ready(conn, now(conn), handler.kinds)
            for task in ready:
                busy = sum(started.handler is handler for started in self._started.values())
                if busy >= handler.concurrency or self.is_closed:
                    break
                is_ours = task.owner in (None, self._owner) and handler.accepts(task)
                if is_ours and (claimed := claim(self._database, task, self._owner)):
                    self._start(claimed, handler)

    def collect(self, *, stopping: bool = False) -> None:
        """Settle the tasks whose processes have ended. One that is `stopping` has not failed."""
        for task, handler, call in list(self._started.values()):
            if outcome := call.outcome():
                self._settle(task, handler, outcome[0], None if stopping else outcome[1])

    def _start(self, task: Task, handler: Handler) -> None:
        try:
            if call := handler.start(task):
                self._started[task.id] = _Started(task, handler, call)
        except Away:
            raise  # `reclaim` puts the task back
        except AlreadyRunning:
            self._settle(task, handler, None, None)
        except Exception as error:
            self._settle(task, handler, None, describe(error))

    def _settle(
        self, task: Task, handler: Handler, result: TaskResult | None, error: str | None
    ) -> None:
        with self._database.write() as conn:
            backoff = settle(conn, task, result, error)
        self._started.pop(task.id, None)
        handler.report(task, result, error, backoff)

    def reclaim(self, *, trust_leases: bool) -> bool:
        """Settle the tasks whose node has died, or whose run the fleet has ended or dropped.

        Without `trust_leases`, as just after an outage, a lapsed lease does not count as a death.
        Return False if the queue was empty.
        """
        with self._database.read() as conn:
            if not (unended := tasks.unended(conn)):
                return False
            # After the tasks, as a node is alive before it takes one.
            alive = nodes.alive(conn)
            suspects = [t for t in unended if self._verdict(conn, t, alive, trust_leases)]
        for task in suspects:
            with self._database.write() as conn:
                schedules.lock(conn, task.source_id)
                # Much may have changed while this waited for the lock.
                verdict = self._verdict(conn, task, nodes.alive(conn), trust_leases)
                if not verdict or tasks.find(conn, task.id) != task:
                    continue
                settle(conn, task, *verdict)
            if error := verdict[1]:
                self._log.problem(task.source, error)
        return True

    def _verdict(
        self, conn: Connection, task: Task, alive: Collection[str], trust_leases: bool
    ) -> Outcome[TaskResult] | None:
        """Return how to settle a task that nobody is doing, or None to leave it as it is."""
        if task.run_id:
            run = runs.find(conn, task.run_id)
            if run and run.ended and run.summary and run.summary.status != "aborted":
                return TaskResult("done", "", run.id, run.summary.resumed), None
            return None if run and (run.owner or not trust_leases) else (None, None)
        if task.owner == self._owner:
            # One that is running and was never started lost the reply to its claim.
            return None if task.id in self._started or task.state == "waiting" else (None, None)
        if not task.owner or task.owner in alive:
            return None
        if not (trust_leases or leases.is_dead(task.owner)):
            return None
        return (
            (None, ABANDONED) if task.kind in RUN_KINDS else (TaskResult("interrupted", ""), None)
        )


def claim(database: Database, task: Task, owner: str) -> Task | None:
    """Take a ready task for a node. Return None if it cannot start yet, or is no longer needed."""
    with database.read() as conn:
        if any(run.owner for run in runs.unended(conn, task.source_id)):
            return None
    with database.write() as conn:
        schedules.lock(conn, task.source_id)
        # Another node, or a pause, may have come between the look and the lock.
        if task not in tasks.ready(conn, now(conn), [task.kind], task.source_id):
            return None
        if task.kind in RUN_KINDS and _was_done_meanwhile(conn, task):
            tasks.remove(conn, task)
            schedules.change(conn, task.source_id, failures=0, error=None)
            return None
        return tasks.claim(conn, task, owner)


def _was_done_meanwhile(conn: Connection, task: Task) -> bool:
    run = schedules.last_run(conn, task.source_id, task.kind)
    return bool(run and run.started_at >= task.last_asked_at and run.by_hand >= task.by_hand)


def settle(
    conn: Connection, task: Task, result: TaskResult | None = None, error: str | None = None
) -> float | None:
    """Store how a claimed task ended. Return its seconds of backoff, or None if it was cancelled.

    A console task is kept, for its asker to read, and is never retried after an error. A run is
    queued again until it has been done. `saved_urls` asks again for any URL that is still queued.
    """
    failures = schedules.lock(conn, task.source_id).failures + 1
    if task.kind in CONSOLE_KINDS:
        if result := TaskResult("failed", error) if error else result:
            tasks.end(conn, task, result.state, result.outcome, result.run)
        else:
            tasks.change(conn, task, state="waiting", ended_at=None)
        return 0
    if not tasks.remove(conn, task):
        return None
    if task.kind not in RUN_KINDS:
        return 0
    # What ran may have been an interrupted crawl, which does not do for a full run.
    last = schedules.last_run(conn, task.source_id, task.kind)
    if result is None or (result.resumed and not (last and last.id >= (result.run or 0))):
        tasks.requeue_run(conn, task)
    if error is None:
        schedules.change(conn, task.source_id, **({"failures": 0, "error": None} if result else {}))
        return 0
    # One death may be chance, so the first retry does not wait.
    doubled = _FIRST_BACKOFF_SECONDS << min(failures - 2, 20) if failures > 1 else 0
    backoff, error = min(doubled, _LONGEST_BACKOFF_SECONDS), jsontext.storable(error)
    if failures == 2:
        producer.emit(conn, task.source_id, None, events.RUN_STUCK, {"error": error})
    retry_at = now(conn) + backoff
    schedules.change(conn, task.source_id, failures=failures, retry_at=retry_at, error=error)
    return backoff


def hand_to_fleet(
    database: Database,
    task: Task,
    source: Source,
    options: Options,
    seeds: Seeds | None = None,
    resume: bool | None = None,
) -> Run | None:
    """Start a task's run and share it with the workers. Return None if it was just cancelled."""
    with masking_secrets(source):
        run = start_run(database, source, options, seeds, resume)
    with database.write() as conn:
        schedules.lock(conn, task.source_id)
        if not tasks.change(conn, task, owner=None, run_id=run.id):
            runs.suspend(conn, run.id, aborted_summary(conn, source.name, run))
            return None
        shared_runs.share(conn, run)
    return run


@contextmanager
def masking_secrets(source: Source) -> Iterator[None]:
    """Raise a failure again as a ThresherError with the source's secrets masked, fit for a log."""
    try:
        yield
    except (AlreadyRunning, runs.LostRun):
        raise
    except Exception as error:
        masked = source.secrets.mask(describe(error))
        raise (type(error) if isinstance(error, Away) else ThresherError)(masked) from None
