"""Periodic tasks, which the commands call chores. One node runs each when it is due."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from thresher.home import Home
from thresher.model import events, jsontext
from thresher.runtime.calls import ProcessCall, ThreadCall
from thresher.runtime.status import Log
from thresher.store.database import Database, now
from thresher.store.outbox import producer
from thresher.store.runtime import nodes, periodic_tasks
from thresher.store.runtime.periodic_tasks import LastRun

DELIVERY = "webhooks"  # the task that would have to carry the alert of its own failure
_LIGHT_SECONDS = 60  # a task that comes round this soon is not worth a process
_RETRY_SECONDS = 900


class PeriodicTask(NamedTuple):
    """Upkeep to be done every so often. The layers above the runtime define them."""

    name: str
    every: float  # seconds
    work: Callable[[Home], object]  # a module's own function; it may raise ThresherError

    def next_due(self, last: LastRun, at: float) -> float:
        """Return when it is next due: now if it has never run, and sooner after a failure."""
        if last.last_at is None:
            return at
        return last.last_at + (min(self.every, _RETRY_SECONDS) if last.error else self.every)


class PeriodicResult(NamedTuple):
    """What a periodic task may return, to log what it did even if a part of it failed."""

    did: str = ""
    error: str | None = None


class _Started(NamedTuple):
    call: ThreadCall[PeriodicResult] | ProcessCall[PeriodicResult]
    at: float
    last_error: str | None


class PeriodicRunner:
    """Runs frequent tasks in threads, side by side, and the others in processes, one at a time."""

    def __init__(self, home: Home, database: Database, owner: str, log: Log) -> None:
        self._home, self._database, self._owner, self._log = home, database, owner, log
        self._started: dict[str, _Started] = {}

    @property
    def is_idle(self) -> bool:
        """True if it has collected every task that it started."""
        return not self._started

    @property
    def calls(self) -> list[ProcessCall[Any]]:
        """The processes of the tasks that are running here."""
        calls = (started.call for started in list(self._started.values()))
        return [call for call in calls if isinstance(call, ProcessCall)]

    def start_due(self, wanted: Sequence[PeriodicTask], *, in_threads: bool = False) -> None:
        """Start those of these tasks that are due, and that no live node is running."""
        with self._database.read() as conn:
            known, at = periodic_tasks.last_runs(conn), now(conn)
            others = nodes.alive(conn) - {self._owner}
        for task in wanted:
            last = known.get(task.name, LastRun(task.name))
            is_heavy = task.every > _LIGHT_SECONDS and not in_threads
            is_running = task.name in self._started or last.owner in others
            if is_running or task.next_due(last, at) > at or (is_heavy and self.calls):
                continue
            with self._database.write() as conn:
                is_claimed = periodic_tasks.claim(conn, last, self._owner)
            if is_claimed:
                work = partial(_run, task, self._home)
                call = ProcessCall(work) if is_heavy else ThreadCall(work)
                self._started[task.name] = _Started(call, at, last.error)

    def collect(self, *, stopping: bool = False) -> None:
        """Store and log the outcome of each task that has ended, unless it was only stopped."""
        for name, (call, at, last_error) in list(self._started.items()):
            outcome = call.outcome()
            if outcome is None or (stopping and outcome[1]):
                continue
            did, error = outcome[0] or PeriodicResult(error=outcome[1])
            error = error and jsontext.storable(error)
            with self._database.write() as conn:
                periodic_tasks.finish(conn, name, self._owner, at, error)
                if error and error != last_error and name != DELIVERY:
                    data = {"chore": name, "error": error}
                    producer.emit(conn, producer.NO_SOURCE, None, events.CHORE_FAILED, data)
            del self._started[name]
            if did:
                self._log.say(f"chore {name}: {did}")
            self._log.problem(f"chore {name}", error)


def _run(task: PeriodicTask, home: Home) -> PeriodicResult:
    returned = task.work(home)
    return returned if isinstance(returned, PeriodicResult) else PeriodicResult()
