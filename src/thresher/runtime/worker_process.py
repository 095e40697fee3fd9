"""A worker in a process of its own. It stops when its supervisor closes their socket, or dies."""

import asyncio
import gc
import signal
import socket
import tempfile
import traceback
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import psutil
import uvloop
from sqlalchemy import Connection

from thresher.crawl.jobs.reader import FATAL_CRASHES
from thresher.crawl.watchdog import Watchdog
from thresher.crawl.worker.loop import Assignment, Resources, Worker
from thresher.model import open_files
from thresher.model.errors import DatabaseAway, ThresherError, error_chain
from thresher.runtime.processes import Process
from thresher.source.source import Source
from thresher.store import run_log
from thresher.store.queue import frontier

# A supervisor reads them once its worker has ended, and a socket on macOS holds only 8 KB.
_LAST_WORDS_BYTES = 7000


def settle_in() -> None:
    """The first thing that a process does which is to extract pages."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    gc.set_threshold(20_000)
    # Once a block of this size is freed, glibc keeps twice as much spare (see mallopt's
    # M_MMAP_THRESHOLD), and no longer returns each page's tree to the kernel to fault it in again.
    bytes(4_000_000)


def last_words(error: BaseException, source: Source) -> str:
    """What to tell the user of the error that ended a worker. A long one loses its middle."""
    if open_files.is_shortage_in(error_chain(error)) or open_files.are_used_up():
        error = open_files.OutOfFiles()
    if isinstance(error, ThresherError):
        words = str(error)
    else:  # not before, as formatting it may import modules, which takes files
        trace = "".join(traceback.format_exception(error))
        words = f"a worker failed, which is a bug in thresher:\n{trace}"
    whole, half = source.secrets.mask(words).encode(errors="replace"), _LAST_WORDS_BYTES // 2
    kept = whole if len(whole) <= _LAST_WORDS_BYTES else whole[:half] + b"\n...\n" + whole[-half:]
    return kept.decode(errors="ignore")


class Death(NamedTuple):
    code: int
    job_id: int | None  # that it was extracting

    def record(self, conn: Connection, run_id: int, at: float) -> None:
        run_log.write(conn, run_id, f"A worker {self}. Another takes its pages.")
        if self.job_id:
            weight = FATAL_CRASHES if self.code == -signal.SIGALRM else 1
            frontier.record_crash(conn, self.job_id, f"extraction {self}", weight, at)

    def __str__(self) -> str:
        if self.code == -signal.SIGALRM:
            return "ran out of time"
        if self.code >= 0:
            return f"ended with exit code {self.code}"
        return f"ended with signal {-self.code} ({signal.strsignal(-self.code)})"


class WorkerProcess:
    """The supervisor's handle on one worker. Raises OSError if it cannot be started."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.socket, theirs = socket.socketpair()
        self._watchdog_file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `wait`)
        self.watchdog = Watchdog(self._watchdog_file.fileno())
        with theirs:
            files = theirs.fileno(), self._watchdog_file.fileno()
            self._process = Process(partial(_serve, assignment), *files)

    def tell_team_size(self, workers: int) -> None:
        with suppress(OSError):
            self.socket.send(bytes([workers]))

    def cpu_seconds(self) -> float:
        try:
            return sum(psutil.Process(self._process.pid).cpu_times()[:2])
        except psutil.Error:
            return 0

    def ask_to_stop(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        self._process.kill()

    def has_ended(self) -> bool:
        """A parser's own child may keep the socket open, so the socket alone cannot tell."""
        return self._process.poll() is not None

    def wait(self) -> tuple[Death, str]:
        """How it ended, and its last words."""
        code, message = self._process.wait(), b""
        with self.socket, self._watchdog_file:
            with suppress(OSError):
                message = self.socket.recv(65_536, socket.MSG_DONTWAIT)
            return Death(code, self.watchdog.job_id), message.decode(errors="replace")


def _serve(assignment: Assignment, socket_file: int, watchdog_file: int) -> int:
    settle_in()
    supervisor = socket.socket(fileno=socket_file)
    try:
        uvloop.run(_work(assignment, supervisor, Watchdog(watchdog_file)))
    except DatabaseAway:  # the supervisor waits for it, and starts another
        pass
    except BaseException as error:
        supervisor.send(last_words(error, assignment.source).encode())
        return 1
    return 0


async def _work(assignment: Assignment, supervisor: socket.socket, watchdog: Watchdog) -> None:
    worker = Worker(assignment, Resources(assignment.home, watchdog))
    loop = asyncio.get_running_loop()

    def listen() -> None:
        said = b""
        with suppress(OSError):
            said = supervisor.recv(256)
        if said:
            worker.workers = said[-1]
        else:
            loop.remove_reader(supervisor.fileno())
            worker.stop()

    listen()  # the first word is the size of its team, which decides this worker's share
    loop.add_reader(supervisor.fileno(), listen)
    await worker.work()
