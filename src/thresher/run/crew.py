"""A run's worker processes: one for a small crawl, one for each core once it is CPU-bound."""

import os
import secrets
import select
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from thresher.model.errors import ThresherError, UsageError
from thresher.model.job import ARCHIVE_HOST
from thresher.model.run import Run
from thresher.run.home import Home
from thresher.run.process import WorkerProcess
from thresher.run.reader import FATAL_CRASHES
from thresher.run.worker import Assignment
from thresher.source.source import Source
from thresher.store import frontier, journal, leases, runs, segments
from thresher.store.database import Database

_MOST_WORKERS = 8
_CPU_BOUND = 0.6
_STOP_SECONDS = 3
_UNEXPLAINED_DEATHS = 5


def most_workers() -> int:
    written = os.environ.get("THRESHER_WORKERS")
    if not written:
        affinity = getattr(os, "sched_getaffinity", None)
        return min(len(affinity(0)) if affinity else os.cpu_count() or 1, _MOST_WORKERS)
    if not written.strip().isdecimal() or not 1 <= int(written) <= 255:
        raise UsageError("THRESHER_WORKERS is the most worker processes. Set it from 1 to 255.")
    return int(written)


class Crew:
    def __init__(self, home: Home, database: Database, source: Source, run: Run, *, fork: bool):
        self._home, self._database, self._source, self._run = home, database, source, run
        self._fork, self._most = fork, most_workers()
        self._workers: list[WorkerProcess] = []
        self._cpu: dict[bool, tuple[float, float]] = {}
        self._unexplained_deaths = 0

    def __len__(self) -> int:
        return len(self._workers)

    def grow_if_needed(self, hosts_with_work: list[str]) -> None:
        for scrapes in (False, True):
            hosts = sum(host.startswith(ARCHIVE_HOST) == scrapes for host in hosts_with_work)
            team = self._team(scrapes)
            if len(team) < min(hosts, self._most) and (not team or self._is_cpu_bound(scrapes)):
                self._hire(scrapes)

    def watch(self, seconds: float) -> None:
        """Wait that long, or until a worker ends."""
        spoke, _, _ = select.select([worker.socket for worker in self._workers], [], [], seconds)
        for worker in [one for one in self._workers if one.socket in spoke or one.has_ended()]:
            if message := self._bury(worker):
                raise ThresherError(message)
            if self._unexplained_deaths >= _UNEXPLAINED_DEATHS:
                raise ThresherError(
                    "the workers keep being killed. Check that memory is not short."
                )

    def vouch_for_busy_workers(self, conn: Connection, at: float) -> None:
        """A worker cannot renew its leases while it extracts a slow page."""
        for worker in self._workers:
            if worker.beacon.job_id:
                leases.renew(conn, worker.assignment.owner, at)

    def dismiss(self) -> None:
        for worker in self._workers:
            worker.ask_to_stop()
        deadline = time.monotonic() + _STOP_SECONDS
        try:
            while time.monotonic() < deadline and not all(w.has_ended() for w in self._workers):
                time.sleep(0.01)
        finally:
            for worker in self._workers:
                worker.kill()
            endings = [(worker, worker.wait()) for worker in self._workers]
            self._workers = []
        for worker, _ in endings:
            self._take_back(worker)

    def _team(self, scrapes: bool) -> list[WorkerProcess]:
        return [worker for worker in self._workers if worker.assignment.scrapes == scrapes]

    def _is_cpu_bound(self, scrapes: bool) -> bool:
        team, now = self._team(scrapes), time.monotonic()
        used = sum(worker.cpu_seconds() for worker in team)
        then, before = self._cpu.get(scrapes, (now, used))
        self._cpu[scrapes] = (now, used)
        return used - before > _CPU_BOUND * (now - then) * len(team) > 0.05

    def _hire(self, scrapes: bool) -> None:
        run, name = self._run, secrets.token_hex(4)
        segment = f"{run.source_id}/{run.id}-{name}.warc"
        with self._database.write() as conn:
            runs.hold(conn, run)
            segments.register(conn, run.source_id, segment)
        assignment = Assignment(
            self._home, self._source, run, f"{run.owner} {name}", segment, scrapes
        )
        if self._fork:
            self._database.close()
        try:
            with _deaf_to_interrupts():
                worker = WorkerProcess(assignment, fork=self._fork, siblings=self._workers)
                self._workers.append(worker)
        except OSError as error:
            raise ThresherError(f"cannot start a worker process: {error.strerror}") from error
        self._announce_size()

    def _announce_size(self) -> None:
        for worker in self._workers:
            worker.tell_crew_size(len(self._team(worker.assignment.scrapes)))

    def _bury(self, worker: WorkerProcess) -> str:
        self._workers.remove(worker)
        code, job_id, message = worker.wait()
        self._announce_size()
        if message:
            return message
        self._take_back(worker)
        hung = code == -signal.SIGALRM
        how = "ran out of time" if hung else f"ended with {_describe(code)}"
        if job_id or code:
            with self._database.write() as conn:
                at = runs.hold(conn, self._run)
                journal.note(conn, self._run.id, f"A worker {how}. Another takes its pages.")
                if job_id:
                    weight = FATAL_CRASHES if hung else 1
                    frontier.note_crash(conn, job_id, f"extraction {how}", weight, at)
            self._unexplained_deaths += job_id is None
        return ""

    def _take_back(self, worker: WorkerProcess) -> None:
        assignment = worker.assignment
        with self._database.write() as conn:
            leases.reclaim(conn, [assignment.owner], runs.hold(conn, self._run))
            size = segments.unclosed(conn, self._run.source_id)[assignment.segment]
            self._home.archive.cut(assignment.segment, size)
            segments.close(conn, assignment.segment)


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """A worker inherits this for life: Ctrl-C reaches a whole group, and the supervisor decides."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _describe(code: int) -> str:
    return f"exit code {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"
