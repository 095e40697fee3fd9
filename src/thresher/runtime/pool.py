"""The pool of worker processes: one at first, and up to one for each core under load."""

import pickle
import signal
import socket
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import psutil

from thresher.crawl.watchdog import Watchdog
from thresher.crawl.worker.loop import Assignment
from thresher.home import Home
from thresher.model import open_files
from thresher.model.errors import ThresherError
from thresher.runtime import worker_process
from thresher.runtime.calls import stop_all
from thresher.runtime.processes import ConnectedProcess, interrupts_blocked
from thresher.runtime.worker_process import Finished, Load, WindDown, messages_on
from thresher.settings import settings
from thresher.store.leases import LEASE_SECONDS

_IDLE_SECONDS = 120
_RESTART_DELAY_SECONDS = 1  # after a death that no page explains


class Partition(NamedTuple):
    """A part of the pool. Assignments share a process only within one partition."""

    scrapes: bool = False  # kept apart, so that heavy pages never hold up a request
    only_for: str | None = None  # the name of a source that must not endanger others


class Death(NamedTuple):
    """How a worker process ended, and the job that it was extracting."""

    code: int
    job_id: int | None

    @property
    def is_timeout(self) -> bool:
        """True if the watchdog ended it, because a page took too long."""
        return self.code == -signal.SIGALRM

    def __str__(self) -> str:
        if self.is_timeout:
            return "ran out of time"
        if self.code >= 0:
            return f"ended with exit code {self.code}"
        return f"ended with signal {-self.code} ({signal.strsignal(-self.code)})"


class Ended(NamedTuple):
    """An assignment that is over, with what its process said of it, or how that died."""

    assignment: Assignment
    report: Finished
    death: Death | None = None


@dataclass
class Running:
    """An assignment that a process is working on."""

    assignment: Assignment
    process: "WorkerProcess"
    since: float = field(default_factory=time.monotonic)
    is_winding_down: bool = False

    def wind_down(self) -> None:
        """Have the process finish what is in flight, and end the assignment."""
        if not self.is_winding_down:
            self.is_winding_down = True
            self.process.send(WindDown(self.assignment.owner))


class WorkerProcess(ConnectedProcess):
    """The pool's handle on one worker process."""

    def __init__(
        self, home: Home, partition: Partition, load_seconds: float, on_change: Callable[[], None]
    ) -> None:
        self._watchdog_file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `reap`)
        self._watchdog = Watchdog(self._watchdog_file.fileno())
        serve = partial(worker_process.serve, home, load_seconds)
        super().__init__(serve, self._watchdog_file.fileno())
        self.partition, self.is_saturated, self.is_stopping = partition, False, False
        self.running: dict[str, Running] = {}  # by assignment
        self._heard_at = self._busy_at = time.monotonic()
        self._finished: deque[Finished] = deque()
        self._sender = ThreadPoolExecutor(1)  # a process that is busy must not hold up the rest
        self._listener = threading.Thread(target=self._listen, args=(on_change,), daemon=True)
        self._listener.start()

    def assign(self, assignment: Assignment) -> None:
        """Start an assignment in this process."""
        self.running[assignment.owner] = Running(assignment, self)
        self.send(assignment)

    def send(self, message: Assignment | WindDown) -> None:
        """Send a message, without waiting for the process to read it."""
        self._sender.submit(self.socket.sendall, pickle.dumps(message))

    def ask_to_stop(self) -> None:
        """Have it drop what is in flight, commit what is finished, and exit."""
        self.is_stopping = True
        super().ask_to_stop()

    @property
    def is_extracting(self) -> bool:
        """True while it extracts a page, during which it can renew no lease and send no message."""
        with suppress(OSError, psutil.Error):
            is_stopped = psutil.Process(self.pid).status() == psutil.STATUS_STOPPED
            return bool(self._watchdog.job_id) and not is_stopped
        return False

    def is_silent(self) -> bool:
        """Return True if it has said nothing for two leases, and so is frozen."""
        if time.monotonic() - self._heard_at > 1 and self.is_extracting:
            self._heard_at = time.monotonic()
        return time.monotonic() - self._heard_at > 2 * LEASE_SECONDS

    def is_unused(self) -> bool:
        """Return True if it has had no assignment for a while."""
        return not self.running and time.monotonic() - self._busy_at > _IDLE_SECONDS

    def take_finished(self) -> list[Ended]:
        """Return the assignments that it has reported as over since the last call."""
        ended = []
        while self._finished:
            report, self._busy_at = self._finished.popleft(), time.monotonic()
            ended.append(Ended(self.running.pop(report.owner).assignment, report))
        return ended

    def reap(self) -> list[Ended]:
        """Free what a process that has exited held, and return its remaining assignments."""
        self._listener.join(0.2)  # a parser's own child may keep the socket open
        ended, death = self.take_finished(), Death(self.wait(), self._watchdog.job_id)
        has_crashed = (death.code or death.job_id) and not self.is_stopping
        for owner, running in self.running.items():
            ended.append(Ended(running.assignment, Finished(owner), death if has_crashed else None))
        with self.socket, self._watchdog_file, suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self._sender.shutdown(wait=False)
        return ended

    def _listen(self, on_change: Callable[[], None]) -> None:
        for message in messages_on(self.socket):
            self._heard_at = time.monotonic()
            if isinstance(message, Finished):
                self._finished.append(message)
                on_change()
            elif isinstance(message, Load) and message.is_saturated != self.is_saturated:
                self.is_saturated = message.is_saturated
                on_change()
        on_change()


class Pool:
    """Starts, stops and watches the worker processes of one worker, or of one local run.

    `on_change` is called, from another thread, when `collect` has news or a load has changed. Each
    process measures its load over `load_seconds`.
    """

    def __init__(self, home: Home, load_seconds: float, on_change: Callable[[], None]) -> None:
        self._new_process = partial(
            WorkerProcess, home, load_seconds=load_seconds, on_change=on_change
        )
        self._most_in_a_partition = settings.workers
        self._may_start_at = 0.0
        self._spare: WorkerProcess | None = None
        self.processes: tuple[WorkerProcess, ...] = ()  # never changed in place: threads read it

    @property
    def running(self) -> list[Running]:
        """The assignments of all its processes."""
        return [each for process in self.processes for each in list(process.running.values())]

    def keep_spare(self, partition: Partition) -> None:
        """Keep one process of a partition even while idle, so that a run need not wait for one."""
        self._spare = next(iter(self._members(partition)), None) or self._start(partition)

    def process_for(
        self, partition: Partition, run_id: int, *, needs_cpu: bool
    ) -> WorkerProcess | None:
        """Return a process that is not yet working on the run, and start one if none has CPU left.

        If the partition is full, return its least busy process, or None for work that `needs_cpu`.
        """
        members = self._members(partition)
        on_the_run = {each.process for each in self.running if each.assignment.run.id == run_id}
        free = (process for process in members if process not in on_the_run)
        best = min(free, key=lambda p: (p.is_saturated, len(p.running)), default=None)
        if best and not best.is_saturated:
            return best
        started = self._start(partition) if len(members) < self._most_in_a_partition else None
        return started or (None if needs_cpu else best)

    def collect(self, *, kill_silent: bool) -> list[Ended]:
        """Return the assignments that have ended, and retire dead, frozen and unused processes."""
        ended = []
        for process in self.processes:
            ended += process.take_finished()
            if process.has_ended():
                self.processes = tuple(other for other in self.processes if other is not process)
                ended += (lost := process.reap())
                if not (process.is_stopping or any(e.death and e.death.job_id for e in lost)):
                    self._may_start_at = time.monotonic() + _RESTART_DELAY_SECONDS
            elif process.is_silent() and kill_silent:
                process.kill()
            elif process.is_unused() and process is not self._spare:
                process.ask_to_stop()
        return ended

    def stop(self) -> None:
        """Stop every process and wait for it. `collect` then returns their assignments."""
        stop_all(self.processes, worker_process.STOP_SECONDS)
        for process in self.processes:
            process.wait()

    def _members(self, partition: Partition) -> list[WorkerProcess]:
        return [p for p in self.processes if p.partition == partition and not p.is_stopping]

    def _start(self, partition: Partition) -> WorkerProcess | None:
        if time.monotonic() < self._may_start_at:
            return None
        try:
            with interrupts_blocked():
                self.processes += (self._new_process(partition),)
        except OSError as error:
            if open_files.is_shortage(error) or open_files.are_used_up():
                raise open_files.OutOfFiles from error
            raise ThresherError(f"cannot start a worker process: {error.strerror}") from error
        return self.processes[-1]
