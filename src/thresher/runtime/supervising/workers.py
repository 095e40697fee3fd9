"""A run's worker processes: one for a small crawl, one for each core once it is CPU-bound."""

import secrets
import time
from multiprocessing.connection import wait

from sqlalchemy import Connection

from thresher.crawl.recorder import new_segment
from thresher.crawl.worker.loop import Assignment
from thresher.home import Home
from thresher.model.errors import ThresherError
from thresher.model.job import ARCHIVE_HOST
from thresher.model.run import Run
from thresher.runtime.processes import interrupts_blocked
from thresher.runtime.worker_process import Death, WorkerProcess
from thresher.settings import settings
from thresher.source.source import Source
from thresher.store import runs
from thresher.store.database import Database
from thresher.store.pages import segments
from thresher.store.queue import host_leases
from thresher.store.runtime.assignments import Shift

CPU_BOUND = 0.6
_STOP_SECONDS = 3
_UNEXPLAINED_DEATHS = 5


class Workers:
    def __init__(self, home: Home, database: Database, source: Source, run: Run):
        self._home, self._database, self._source, self._run = home, database, source, run
        self._most = settings.workers
        self._workers: list[WorkerProcess] = []
        self._fallen: list[tuple[Assignment, Death | None]] = []  # yet to be recorded
        self._cpu: dict[bool, tuple[float, float]] = {}
        self._unexplained_deaths = 0

    def __len__(self) -> int:
        return len(self._workers) + len(self._fallen)

    def grow_if_needed(self, hosts_with_work: list[str]) -> None:
        self._take_back()
        for scrapes in (False, True):
            hosts = sum(host.startswith(ARCHIVE_HOST) == scrapes for host in hosts_with_work)
            team = self._team(scrapes)
            if len(team) < min(hosts, self._most) and (not team or self._is_cpu_bound(scrapes)):
                self._add(scrapes)
                self._is_cpu_bound(scrapes)  # from now on

    def watch(self, seconds: float) -> None:
        """Wait that long, or until a worker ends."""
        spoke = wait([worker.socket for worker in self._workers], seconds)
        for worker in [one for one in self._workers if one.socket in spoke or one.has_ended()]:
            self._bury(worker)
            if self._unexplained_deaths >= _UNEXPLAINED_DEATHS:
                raise ThresherError(
                    "the workers keep being killed. Check that memory is not short."
                )

    def vouch_for_busy_workers(self, conn: Connection, at: float) -> None:
        """A worker cannot renew its leases while it extracts a slow page."""
        for worker in self._workers:
            if worker.watchdog.job_id:
                host_leases.renew(conn, worker.assignment.shift.owner, at)

    def stop_all(self) -> None:
        for worker in self._workers:
            worker.ask_to_stop()
        deadline = time.monotonic() + _STOP_SECONDS
        try:
            while time.monotonic() < deadline and not all(w.has_ended() for w in self._workers):
                time.sleep(0.01)
        finally:
            for worker in self._workers:
                worker.kill()
            for worker in self._workers:
                worker.wait()
                self._fallen.append((worker.assignment, None))
            self._workers = []
        self._take_back()

    def _team(self, scrapes: bool) -> list[WorkerProcess]:
        return [one for one in self._workers if (one.assignment.shift.kinds == "scrape") == scrapes]

    def _is_cpu_bound(self, scrapes: bool) -> bool:
        team, now = self._team(scrapes), time.monotonic()
        used = sum(worker.cpu_seconds() for worker in team)
        then, before = self._cpu.get(scrapes, (now, used))
        self._cpu[scrapes] = (now, used)
        return used - before > CPU_BOUND * (now - then) * len(team) > 0.05

    def _add(self, scrapes: bool) -> None:
        run, segment = self._run, new_segment(self._run)
        shift = Shift(
            f"{run.owner} {secrets.token_hex(4)}", run.id, "scrape" if scrapes else "fetch"
        )
        with self._database.write() as conn:
            runs.hold(conn, run)
            segments.register(conn, run.source_id, segment, owner=shift.owner)
        assignment = Assignment(self._home, self._source, run, shift, segment)
        try:
            with interrupts_blocked():
                self._workers.append(WorkerProcess(assignment))
        except OSError as error:
            raise ThresherError(f"cannot start a worker process: {error.strerror}") from error
        self._announce_size()

    def _announce_size(self) -> None:
        for team in map(self._team, (False, True)):
            for worker in team:
                worker.tell_team_size(len(team))

    def _bury(self, worker: WorkerProcess) -> None:
        self._workers.remove(worker)
        death, message = worker.wait()
        self._announce_size()
        has_crashed = not message and (death.job_id or death.code)
        self._fallen.append((worker.assignment, death if has_crashed else None))
        if message:
            raise ThresherError(message)
        self._unexplained_deaths += bool(death.code and not death.job_id)
        self._take_back()

    def _take_back(self) -> None:
        while self._fallen:
            assignment, death = self._fallen[0]
            with self._database.write() as conn:
                at = runs.hold(conn, self._run)
                host_leases.reclaim(conn, [assignment.shift.owner], at)
                segments.seal_owned_by(conn, assignment.shift.owner)
                if death:
                    death.record(conn, self._run.id, at)
            del self._fallen[0]
