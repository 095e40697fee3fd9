"""Call a function in the background: once in a thread or a process, or again and again."""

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
from thresher.runtime.processes import ConnectedProcess

T = TypeVar("T")
Outcome = tuple[T | None, str | None]  # what it returned, or why it failed

STOP_SECONDS = 6
_LONGEST_MESSAGE = 1500  # so that a reply fits a socket's buffer
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 0.25, 2.0


def describe(error: BaseException) -> str:
    """Return an error as text for a user: its message if it is ours, else its traceback's end."""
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
    """A call in a thread, which cannot be stopped and does not outlive the program."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._outcome: Outcome[T] | None = None
        self._thread = threading.Thread(target=self._work, args=(work,), daemon=True)
        self._thread.start()

    def _work(self, work: Callable[[], T]) -> None:
        self._outcome = _attempt(work)

    def outcome(self, wait: float = 0) -> Outcome[T] | None:
        """Return the result or the error, or None if it is still running after `wait` seconds."""
        self._thread.join(max(wait, 0))
        return self._outcome


class ProcessCall(Generic[T]):
    """A call in a process, which gives its memory back. It stops if its parent asks, or dies."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._outcome: Outcome[T] | None = None
        self.was_killed = False  # by a signal, once it has an outcome
        try:
            self._process = ConnectedProcess(partial(_call_and_reply, work))
        except (OSError, pickle.PicklingError, AttributeError) as error:
            self._outcome = None, f"cannot start a process: {error}"

    def outcome(self) -> Outcome[T] | None:
        """Return the result or the error, or None while it is still running."""
        if self._outcome is None and (code := self._process.poll()) is not None:
            self._kill_group()
            self.was_killed = code < 0
            how = f"signal {-code}" if self.was_killed else f"exit code {code}"
            outcome = None, f"its process ended with {how}. Check that memory is not short."
            with self._process.socket as reply, suppress(OSError, EOFError, pickle.UnpicklingError):
                outcome = pickle.loads(reply.recv(65_536, socket.MSG_DONTWAIT))
            self._outcome = outcome
        return self._outcome

    def has_ended(self) -> bool:
        """Return True once the call has an outcome."""
        return self.outcome() is not None

    def ask_to_stop(self) -> None:
        """Have `Terminated` raised in the process."""
        if self._outcome is None:
            self._process.ask_to_stop()

    def kill(self) -> None:
        """Kill the process, with every process that it started."""
        if not self.has_ended():
            self._process.kill()  # it may not have made its group yet
            self._kill_group()
            self._process.wait()

    def _kill_group(self) -> None:
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)


def stop_all(children: Sequence[ProcessCall[Any] | ConnectedProcess], seconds: float) -> None:
    """Ask processes to stop, and kill those left after that time or at a second Ctrl-C."""
    for child in children:
        child.ask_to_stop()
    deadline = time.monotonic() + seconds
    try:
        while time.monotonic() < deadline and not all(child.has_ended() for child in children):
            time.sleep(0.002)
    finally:
        for child in children:
            child.kill()


def _call_and_reply(work: Callable[[], object], socket_file: int) -> int:
    # In a group of its own, so that Ctrl-C reaches only its parent, and one kill takes its workers.
    os.setsid()
    parent = socket.socket(fileno=socket_file)

    def stop_if_parent_closed(*_: object) -> None:
        if wait([parent], 0):
            signal.signal(signal.SIGIO, signal.SIG_IGN)
            signal.alarm(STOP_SECONDS)  # in case stopping hangs, and nobody is left to kill it
            terminate()

    def terminate(*_: object) -> None:
        # An object that this leaves half made would print a traceback as it is freed.
        sys.unraisablehook = lambda _: None
        raise Terminated

    def work_until_stopped() -> object:
        # A signal, because a thread that waited here would keep a run from forking its server.
        signal.signal(signal.SIGIO, stop_if_parent_closed)
        fcntl.fcntl(parent, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent, fcntl.F_SETFL, fcntl.fcntl(parent, fcntl.F_GETFL) | os.O_ASYNC)
        stop_if_parent_closed()
        return work()

    try:
        signal.signal(signal.SIGTERM, terminate)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, processes.INTERRUPTS)
        outcome = _attempt(work_until_stopped)
    except KeyboardInterrupt:
        outcome = None, "its process was told to stop"
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    with suppress(OSError):
        parent.sendall(pickle.dumps(outcome))
    processes.stop_server()
    return 0


class Repeater:
    """Calls `step` again and again in a thread, and backs off while it fails.

    After each call, `report` gets the exception that it raised, or None.
    """

    def __init__(
        self, step: Callable[[], object], seconds: float, report: Callable[[Exception | None], None]
    ) -> None:
        self._step, self._seconds, self._report = step, seconds, report
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)

    def start(self) -> None:
        """Start the thread, which makes the first call at once."""
        self._thread.start()

    def wake(self) -> None:
        """Make the next call now, without waiting for the interval to pass."""
        self._woken.set()

    def stop(self, wait: float = 0) -> None:
        """Make no further call, and wait up to `wait` seconds for the one under way."""
        self._stopped.set()
        self._woken.set()
        if self._thread.is_alive():
            self._thread.join(max(wait, 0))

    def _repeat(self) -> None:
        backoff = _FIRST_BACKOFF_SECONDS
        while not self._stopped.is_set():
            self._woken.clear()
            try:
                self._step()
            except Exception as error:
                self._report(error)
                self._stopped.wait(backoff)
                backoff = min(2 * backoff, _LONGEST_BACKOFF_SECONDS)
            else:
                self._report(None)
                backoff = _FIRST_BACKOFF_SECONDS
                if not self._stopped.is_set():
                    self._woken.wait(self._seconds)
