"""A worker does a scheduler's deciding and chores for as long as no scheduler is alive."""

from collections.abc import Sequence

from thresher.runtime import firings
from thresher.runtime.definitions import Watcher
from thresher.runtime.periodic_tasks import PeriodicTask, Upkeep
from thresher.runtime.status import Log, ServiceStatus
from thresher.store.database import Database
from thresher.store.runtime import schedulers


class FallbackScheduler:
    def __init__(
        self,
        database: Database,
        upkeep: Upkeep,
        chores: Sequence[PeriodicTask],
        log: Log,
        pulse: ServiceStatus,
    ) -> None:
        self._database, self._upkeep, self._chores = database, upkeep, chores
        self._watcher, self._log, self._pulse = Watcher(database), log, pulse

    def step(self) -> None:
        self._upkeep.collect()
        with self._database.read() as conn:
            if schedulers.alive(conn):
                return
        for name, problem in self._watcher.refresh(from_files=False):
            if problem:
                self._log.problem(name, problem)
        firings.tick(self._database)
        self._pulse.ticks += 1
        self._upkeep.start(self._chores)
