"""A worker in a process of its own. It stops when its supervisor closes their socket, or dies."""

import asyncio
import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple, NoReturn

import psutil
import uvloop
from sqlalchemy import Connection

from thresher.model.errors import DatabaseAway, ThresherError
from thresher.run.jobs.reader import FATAL_CRASHES
from thresher.run.jobs.watchdog import Watchdog
from thresher.run.worker.loop import Assignment, Resources, Worker
from thresher.source.source import Source
from thresher.store.outbox import journal
from thresher.store.queue import frontier

_STDOUT, _STDERR = 1, 2


def spawn(module: str, *files: int) -> "subprocess.Popen[bytes]":
    """The module is given the numbers of these open files."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, files)],
        stdin=subprocess.PIPE,
        pass_fds=files,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )


def settle_in() -> None:
    """The first thing that a process does which is to extract pages."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    os.dup2(_STDERR, _STDOUT)
    sys.stdout = sys.stderr = sys.__stderr__
    gc.freeze()
    gc.set_threshold(20_000)


@contextmanager
def deaf_to_interrupts() -> Iterator[None]:
    """A worker inherits this for life: Ctrl-C reaches a whole group, and the supervisor decides."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def last_words(error: BaseException, source: Source) -> str:
    trace = "".join(traceback.format_exception(error))
    fault = f"a worker failed, which is a bug in thresher:\n{trace}"
    return source.secrets.mask(str(error) if isinstance(error, ThresherError) else fault)


class Death(NamedTuple):
    code: int
    job_id: int | None  # that it was extracting

    def record(self, conn: Connection, run_id: int, at: float) -> None:
        journal.note(conn, run_id, f"A worker {self}. Another takes its pages.")
        if self.job_id:
            weight = FATAL_CRASHES if self.code == -signal.SIGALRM else 1
            frontier.note_crash(conn, self.job_id, f"extraction {self}", weight, at)

    def __str__(self) -> str:
        if self.code == -signal.SIGALRM:
            return "ran out of time"
        if self.code >= 0:
            return f"ended with exit code {self.code}"
        return f"ended with signal {-self.code} ({signal.strsignal(-self.code)})"


class WorkerProcess:
    """It waits for its assignment. Forking saves a second of imports, but needs a single thread."""

    assignment: Assignment

    def __init__(self, *, fork: bool, siblings: Iterable["WorkerProcess"]):
        self.socket, theirs = socket.socketpair()
        self._watchdog_file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `wait`)
        self.watchdog = Watchdog(self._watchdog_file.fileno())
        self._child: subprocess.Popen[bytes] | None = None
        with theirs:
            if not fork:
                self._child = spawn(__name__, theirs.fileno(), self._watchdog_file.fileno())
                assert self._child.stdin is not None
                self.pid, self._orders = self._child.pid, self._child.stdin
                return
            reading, writing = os.pipe()
            self._orders = os.fdopen(writing, "wb")
            with os.fdopen(reading, "rb") as orders:
                self.pid = os.fork()
                if not self.pid:
                    for worker in (self, *siblings):
                        worker.socket.close()
                        worker._orders.close()
                    _serve(orders, theirs, self.watchdog)

    def assign(self, assignment: Assignment) -> None:
        self.assignment = assignment
        with suppress(BrokenPipeError), self._orders as pipe:
            pipe.write(pickle.dumps(assignment))

    def tell_team_size(self, workers: int) -> None:
        with suppress(OSError):
            self.socket.send(bytes([workers]))

    def cpu_seconds(self) -> float:
        try:
            return sum(psutil.Process(self.pid).cpu_times()[:2])
        except psutil.Error:
            return 0

    def ask_to_stop(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)

    def has_ended(self) -> bool:
        """A parser's own child may keep the socket open, so the socket alone cannot tell."""
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.Error:
            return True

    def wait(self) -> tuple[Death, str]:
        """How it ended, and its last words."""
        if self._child:
            code = self._child.wait()
        else:
            code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        message = b""
        self._orders.close()
        with self.socket, self._watchdog_file:
            with suppress(OSError):
                message = self.socket.recv(65_536, socket.MSG_DONTWAIT)
            return Death(code, self.watchdog.job_id), message.decode(errors="replace")


def _serve(orders: IO[bytes], supervisor: socket.socket, watchdog: Watchdog) -> NoReturn:
    code = 1
    try:
        settle_in()
        pickled = orders.read()
        code = _do(pickle.loads(pickled), supervisor, watchdog) if pickled else 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _do(assignment: Assignment, supervisor: socket.socket, watchdog: Watchdog) -> int:
    try:
        uvloop.run(_work(assignment, supervisor, watchdog))
    except DatabaseAway:  # the supervisor waits for it, and starts another
        pass
    except BaseException as error:
        supervisor.send(last_words(error, assignment.source).encode(errors="replace")[-60_000:])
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


if __name__ == "__main__":
    _socket, _watchdog = map(int, sys.argv[1:])
    _serve(sys.stdin.buffer, socket.socket(fileno=_socket), Watchdog(_watchdog))
