"""Where a run's worker processes come from."""

from thresher.model.errors import ThresherError
from thresher.run import settings
from thresher.run.worker.loop import Assignment
from thresher.run.worker.process import WorkerProcess, deaf_to_interrupts
from thresher.store.database import Database


class Launcher:
    """A bucket's client has threads, so with one, all forking is done before it is first used."""

    def __init__(self, database: Database, *, may_fork: bool, has_bucket: bool) -> None:
        self._database, self._fork = database, may_fork
        self._spares: list[WorkerProcess] = []
        if may_fork and has_bucket:
            for _ in range(settings.most_workers()):
                self._spares.append(self._start([]))
            self._fork = False

    def launch(self, assignment: Assignment, siblings: list[WorkerProcess]) -> WorkerProcess:
        worker = self._spares.pop() if self._spares else self._start(siblings)
        worker.assign(assignment)
        return worker

    def close(self) -> None:
        while self._spares:
            spare = self._spares.pop()
            spare.kill()
            spare.wait()

    def _start(self, siblings: list[WorkerProcess]) -> WorkerProcess:
        if self._fork:
            self._database.close()
        try:
            with deaf_to_interrupts():
                return WorkerProcess(fork=self._fork, siblings=[*siblings, *self._spares])
        except OSError as error:
            raise ThresherError(f"cannot start a worker process: {error.strerror}") from error
