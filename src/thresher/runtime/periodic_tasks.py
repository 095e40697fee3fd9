"""Chores: each is due by the database, and done by one scheduler at a time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from thresher.home import Home
from thresher.model import events, jsontext
from thresher.runtime.calls import ProcessCall, ThreadCall
from thresher.runtime.status import Log
from thresher.store.database import Database, now
from thresher.store.outbox import producer
from thresher.store.runtime import schedulers
from thresher.store.runtime.schedulers import StoredChore


class PeriodicTask(NamedTuple):
    name: str
    every: float  # seconds
    work: Callable[[Home], object]  # a module's own function; it may raise ThresherError


DELIVERY = "webhooks"  # the chore that would have to carry the alert of its own failure
_LIGHT_SECONDS = 60  # a chore that comes round this soon is not worth a process
_RETRY_SECONDS = 900


class PeriodicResult(NamedTuple):
    """A chore may return one, to have the log say what it did, even if a part of it failed."""

    did: str = ""
    error: str | None = None


def next_due(chore: PeriodicTask, stored: StoredChore, at: float) -> float:
    if stored.last_at is None:
        return at
    return stored.last_at + (min(chore.every, _RETRY_SECONDS) if stored.error else chore.every)


def _do(chore: PeriodicTask, home: Home) -> PeriodicResult:
    returned = chore.work(home)
    return returned if isinstance(returned, PeriodicResult) else PeriodicResult()


class _Begun(NamedTuple):
    task: ThreadCall[PeriodicResult]
    at: float
    last_error: str | None


class Upkeep:
    """Light chores run in threads, side by side. Heavy ones run in processes, one at a time."""

    def __init__(self, home: Home, database: Database, owner: str, log: Log) -> None:
        self._home, self._database, self._owner, self._log = home, database, owner, log
        self.begun: dict[str, _Begun] = {}

    @property
    def children(self) -> list[ProcessCall[PeriodicResult]]:
        return [one.task for one in self.begun.values() if isinstance(one.task, ProcessCall)]

    def start(self, chores: Sequence[PeriodicTask], *, in_threads: bool = False) -> None:
        with self._database.read() as conn:
            known, at = schedulers.all_periodic_tasks(conn), now(conn)
            alive = schedulers.alive_or_working(conn)
        for chore in chores:
            stored = known.get(chore.name, StoredChore(chore.name))
            is_heavy = chore.every > _LIGHT_SECONDS and not in_threads
            is_busy = chore.name in self.begun or stored.owner in alive - {self._owner}
            if is_busy or next_due(chore, stored, at) > at or (is_heavy and self.children):
                continue
            with self._database.write() as conn:
                claimed = schedulers.claim_chore(conn, stored, self._owner)
            if claimed:
                work = partial(_do, chore, self._home)
                task = ProcessCall(work) if is_heavy else ThreadCall(work)
                self.begun[chore.name] = _Begun(task, at, stored.error)

    def collect(self, *, stopping: bool = False) -> None:
        for name, (task, at, last_error) in list(self.begun.items()):
            outcome = task.outcome()
            if outcome is None or (stopping and outcome[1]):
                continue
            did, error = outcome[0] or PeriodicResult(error=outcome[1])
            error = error and jsontext.storable(error)
            with self._database.write() as conn:
                schedulers.end_chore(conn, name, self._owner, at, error)
                if error and error != last_error and name != DELIVERY:
                    data = {"chore": name, "error": error}
                    producer.emit(conn, producer.NO_SOURCE, None, events.CHORE_FAILED, data)
            del self.begun[name]
            if did:
                self._log.say(f"chore {name}: {did}")
            self._log.problem(f"chore {name}", error)
