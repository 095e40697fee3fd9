"""Work that goes on beside a service's loop, in a process or a thread of its own."""

import fcntl
import os
import pickle
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import wait
from typing import Any, Generic, TypeVar

from thresher.model.errors import Terminated, ThresherError
from thresher.runtime import processes

T = TypeVar("T")
Outcome = tuple[T | None, str | None]  # what it returned, or why it failed

STOP_SECONDS = 6
_LONGEST_MESSAGE = 1500  # so that a reply fits a socket's buffer


def describe(error: BaseException) -> str:
    if isinstance(error, ThresherError):
        return str(error).strip()[:_LONGEST_MESSAGE]
    trace = "".join(traceback.format_exception(error)).strip()
    return f"it failed unexpectedly:\n{trace[-_LONGEST_MESSAGE:]}"


def _attempt(work: Callable[[], T]) -> Outcome[T]:
    try:
        return work(), None
    except (Exception, SystemExit) as error:
        return None, describe(error)


class ThreadCall(Generic[T]):
    """In a thread, which cannot be stopped and does not outlive the program."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._outcome: Outcome[T] | None = None
        threading.Thread(target=self._work, args=(work,), daemon=True).start()

    def _work(self, work: Callable[[], T]) -> None:
        self._outcome = _attempt(work)

    def outcome(self) -> Outcome[T] | None:
        """None while it works."""
        return self._outcome


class ProcessCall(ThreadCall[T]):
    """In a process, which gives its memory back. It stops when its parent says so, or dies."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._outcome = None
        self._socket, theirs = socket.socketpair()
        try:
            with theirs:
                self._process = processes.Process(partial(_serve, work), theirs.fileno())
        except (OSError, pickle.PicklingError, AttributeError) as error:
            self._socket.close()
            self._outcome = None, f"cannot start a process: {error}"

    def outcome(self) -> Outcome[T] | None:
        if self._outcome is None and (code := self._process.poll()) is not None:
            self._kill_group()
            how = f"signal {-code}" if code < 0 else f"exit code {code}"
            self._outcome = None, f"its process ended with {how}. Check that memory is not short."
            with self._socket, suppress(OSError, EOFError, pickle.UnpicklingError):
                self._outcome = pickle.loads(self._socket.recv(65_536, socket.MSG_DONTWAIT))
        return self._outcome

    def ask_to_stop(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        if self.outcome() is None:
            self._process.kill()  # it may not have made its group yet
            self._kill_group()
            self._process.wait()

    def _kill_group(self) -> None:
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)


def wait_for(tasks: Sequence[ThreadCall[Any]], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not all(task.outcome() for task in tasks):
        time.sleep(0.01)


def stop_all(children: Sequence[ProcessCall[Any]], seconds: float) -> None:
    """Those that have not stopped within that time, or by a second Ctrl-C, are killed."""
    for child in children:
        child.ask_to_stop()
    try:
        wait_for(children, seconds)
    finally:
        for child in children:
            child.kill()


def _serve(work: Callable[[], object], socket_file: int) -> int:
    # In a group of its own: Ctrl-C is the scheduler's, and one kill takes its workers.
    os.setsid()
    parent = socket.socket(fileno=socket_file)

    def stop_if_alone(*_: object) -> None:
        if wait([parent], 0):
            signal.signal(signal.SIGIO, signal.SIG_IGN)
            signal.alarm(STOP_SECONDS)  # in case stopping hangs, and nobody is left to kill it
            terminate()

    def terminate(*_: object) -> None:
        # An object that this leaves half made would print a traceback as it is freed.
        sys.unraisablehook = lambda _: None
        raise Terminated

    def obey() -> object:
        # A signal, because a thread that waited here would keep a run from forking its server.
        signal.signal(signal.SIGIO, stop_if_alone)
        fcntl.fcntl(parent, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent, fcntl.F_SETFL, fcntl.fcntl(parent, fcntl.F_GETFL) | os.O_ASYNC)
        stop_if_alone()
        return work()

    try:
        signal.signal(signal.SIGTERM, terminate)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, processes.INTERRUPTS)
        outcome = _attempt(obey)
    except KeyboardInterrupt:
        outcome = None, "its process was told to stop"
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    with suppress(OSError):
        parent.sendall(pickle.dumps(outcome))
    processes.stop_server()
    return 0


_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 2.0


class Repeater:
    """After each round `tell` gets what went wrong, or None. Failures make it back off."""

    def __init__(
        self, step: Callable[[], object], seconds: float, tell: Callable[[Exception | None], None]
    ) -> None:
        self._step, self._seconds, self._tell = step, seconds, tell
        self._due, self._over = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._due.set()

    def stop(self, wait: float = 0) -> None:
        """Waits no longer than that for the round under way."""
        self._over.set()
        self._due.set()
        if self._thread.is_alive():
            self._thread.join(max(wait, 0))

    def _repeat(self) -> None:
        wait = _FIRST_WAIT_SECONDS
        while not self._over.is_set():
            self._due.clear()
            try:
                self._step()
            except Exception as error:
                self._tell(error)
                self._over.wait(wait)
                wait = min(2 * wait, _LONGEST_WAIT_SECONDS)
            else:
                self._tell(None)
                wait = _FIRST_WAIT_SECONDS
                if not self._over.is_set():
                    self._due.wait(self._seconds)
