"""Start child processes. All are forked by a fork server, so that none imports thresher again."""

import atexit
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path

import psutil

from thresher.model import open_files
from thresher.runtime import fork_server

INTERRUPTS = {signal.SIGINT, signal.SIGTERM}
PRELOADED = ["thresher.runtime.preloaded"]

_STDERR = 2
_START_SECONDS, _SILENT_SERVER_SECONDS = 60, 5
_START_ATTEMPTS = 5  # as many deaths as a run allows its workers
_PRELOADED_FOR_POSTGRES = ("psycopg", "sqlalchemy.dialects.postgresql")
# Python, the C library or aiohttp reads these once, when it starts or is imported.
_VARIABLES_READ_ONCE = ("PYTHON", "LANG", "LC_", "TZ", "SSL")
_LIMITS = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]


class Process:
    """A child that calls `work` with its copies of these open files, and exits with the result.

    `work` is pickled. The child has this process's environment, folder and stderr, and starts with
    `INTERRUPTS` blocked, since Ctrl-C reaches a whole group and the parent decides what stops.
    Raises OSError or OutOfFiles if it cannot be started.
    """

    def __init__(self, work: Callable[..., int], *files: int) -> None:
        if open_files.hard_limit() < open_files.MINIMUM:
            raise open_files.OutOfFiles
        self._code: int | None = None
        self._lock = threading.Lock()
        for _ in range(_START_ATTEMPTS - 1):
            with suppress(ConnectionError):  # the server ended just now, and will be replaced
                self._start(work, files)
                return
        self._start(work, files)

    def _start(self, work: Callable[..., int], files: tuple[int, ...]) -> None:
        server = _current_server()
        self._server, theirs = Pipe()
        # Open until the answer has come, as macOS loses a file that is closed while in flight.
        with theirs, _stderr() as stderr:
            answer = server.ask(self._server, [theirs.fileno(), stderr, *files])
        if isinstance(answer, OSError):
            raise answer
        self.pid, self._process = answer, None
        with suppress(ConnectionError, psutil.Error):  # it has died, which `poll` will tell
            self._process = psutil.Process(self.pid)
            self._server.send(fork_server.CallerContext.current())
            self._server.send(work)

    def poll(self) -> int | None:
        """Return its exit code, which is negative for a signal, or None while it runs."""
        with self._lock:
            if self._code is None and self._server.poll():
                with self._server:
                    self._code = self._read_code()
            return self._code

    def wait(self) -> int:
        """Wait until it has ended, and return its exit code."""
        while (code := self.poll()) is None:
            was_dead = not self._is_running()
            with suppress(OSError):  # another thread has just read the code
                if not self._server.poll(_SILENT_SERVER_SECONDS) and was_dead:
                    self._code = -signal.SIGKILL  # the server is frozen, and cannot say
        return code

    def kill(self) -> None:
        """Send it SIGKILL, unless it has ended."""
        with suppress(psutil.Error):
            if self._process:
                self._process.kill()  # which checks that the id has not been reused

    def _read_code(self) -> int:
        try:
            code: int = self._server.recv()
        except (ConnectionError, EOFError):  # with the server gone, nobody could say how it ends
            self.kill()
            while self._is_running():
                time.sleep(0.005)
            return -signal.SIGKILL
        return code

    def _is_running(self) -> bool:
        with suppress(psutil.Error):
            return self._process is not None and self._process.status() != psutil.STATUS_ZOMBIE
        return False


class ConnectedProcess(Process):
    """A child with a socket to this process, which `work` gets as its first file.

    The child is expected to stop when it reads the end of that socket, as it also does if we die.
    """

    def __init__(self, work: Callable[..., int], *files: int) -> None:
        self.socket, theirs = socket.socketpair()
        try:
            with theirs:
                super().__init__(work, theirs.fileno(), *files)
        except BaseException:
            self.socket.close()
            raise

    def has_ended(self) -> bool:
        """Return True once it has exited. Its own children may keep the socket open for longer."""
        return self.poll() is not None

    def ask_to_stop(self) -> None:
        """Close our side of the socket for writing."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)


def prepare(*, may_fork: bool = False) -> None:
    """Start the fork server, if there is none, so that it is ready when a child is needed.

    With `may_fork` the caller promises that it is thresher's own process and has no database open.
    The server is then a fork of it, where that is safe, which saves importing everything again.
    """
    _current_server(may_fork and sys.platform == "linux" and psutil.Process().num_threads() == 1)


@contextmanager
def interrupts_blocked() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until the block ends."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _stderr() -> Iterator[int]:
    """Yield stderr, or the null device if the program has closed it and reused its number."""
    with open(os.devnull, "wb") as nothing:  # noqa: PTH123
        yield _STDERR if os.get_inheritable(_STDERR) else nothing.fileno()


class _ForkServerClient:
    def __init__(self, by_fork: bool) -> None:
        self._inherited = _inherited()
        _open_closed_streams()
        self._requests, theirs = socket.socketpair()
        self._file = os.fstat(self._requests.fileno())
        modules = [*PRELOADED, *(_PRELOADED_FOR_POSTGRES if "psycopg" in sys.modules else ())]
        with theirs, interrupts_blocked():
            if not by_fork:
                command = [sys.executable, "-P", "-m", fork_server.__name__]
                self._process: psutil.Process = psutil.Popen(
                    [*command, str(theirs.fileno()), *modules],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                )
            elif pid := os.fork():
                self._process = psutil.Process(pid)
            else:
                self._requests.close()
                fork_server.serve(theirs, modules)

    def is_usable(self) -> bool:
        """Return True if the server is alive and a child would inherit the right things from it."""
        return (
            self._has_its_socket()
            and not wait([self._requests], 0)
            and self._inherited == _inherited()
        )

    def ask(self, answers: Connection, files: list[int]) -> int | OSError:
        """Request a child. Returns its id, or why the fork failed."""
        with suppress(OSError, ValueError):  # it has ended, or another thread has let it go
            socket.send_fds(self._requests, [b"\0"], files)
            if not wait([answers, self._requests], _START_SECONDS):
                self._kill()
        if not answers.poll():
            raise ConnectionError(0, "the fork server died, or does not answer")
        answer: int | OSError = answers.recv()
        return answer

    def stop(self) -> None:
        """End it now or, if a thread of ours still has a child at work, with the last of those."""
        self.disconnect()
        with suppress(psutil.Error):
            if not self._process.children():
                self._kill()

    def disconnect(self) -> None:
        if self._has_its_socket():
            self._requests.close()
        self._requests.detach()

    def _kill(self) -> None:
        with suppress(psutil.Error):
            self._process.kill()
            self._process.wait()

    def _has_its_socket(self) -> bool:
        """Return False if the program has closed our socket, as a daemon closes all files."""
        with suppress(OSError):
            return os.path.samestat(os.fstat(self._requests.fileno()), self._file)
        return False


def _open_closed_streams() -> None:
    """Fill closed standard streams, so that no socket takes a number that the server replaces."""
    while (file := os.open(os.devnull, os.O_RDWR)) <= _STDERR:
        os.set_inheritable(file, True)
    os.close(file)


def _inherited() -> object:
    """Return what a child can only inherit, so that the server is replaced if any of it changes."""
    user = os.geteuid(), os.getegid(), os.getgroups(), os.getpgrp(), _umask()
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else None
    limits = [resource.getrlimit(limit) for limit in _LIMITS]
    variables = {k: v for k, v in os.environ.items() if k.startswith(_VARIABLES_READ_ONCE)}
    return user, cores, os.getpriority(os.PRIO_PROCESS, 0), limits, variables


def _umask() -> object:
    """Read the umask: from /proc where possible, as setting it would affect other threads."""
    with suppress(OSError):
        return re.findall(rb"Umask:.*", Path("/proc/self/status").read_bytes())
    os.umask(umask := os.umask(0o077))
    return umask


_server: _ForkServerClient | None = None
_lock = threading.Lock()


def _current_server(by_fork: bool = False) -> _ForkServerClient:
    global _server
    with _lock:
        if _server and not _server.is_usable():
            _server.stop()
            _server = None
        _server = _server or _ForkServerClient(by_fork)
        return _server


@atexit.register
def stop_server() -> None:
    """End the fork server and wait for it, so that its children's CPU time counts as ours."""
    if _server:
        _server.stop()


def _forget_server() -> None:
    global _server, _lock
    if _server:
        _server.disconnect()
    _server, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_forget_server)
