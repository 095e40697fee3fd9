"""A worker does a scheduler's deciding and chores for as long as no scheduler is alive."""

from collections.abc import Sequence

from thresher.runtime.chore import Chore
from thresher.runtime.log import Log
from thresher.runtime.pulse import Pulse
from thresher.runtime.scheduling import deciding
from thresher.runtime.scheduling.definitions import Watcher
from thresher.runtime.scheduling.upkeep import Upkeep
from thresher.store.database import Database
from thresher.store.scheduling import schedulers


class FallbackScheduler:
    def __init__(
        self, database: Database, upkeep: Upkeep, chores: Sequence[Chore], log: Log, pulse: Pulse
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
        deciding.tick(self._database)
        self._pulse.ticks += 1
        self._upkeep.start(self._chores)
