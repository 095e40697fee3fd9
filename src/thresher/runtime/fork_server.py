"""The fork server: a process that has imported thresher, and forks a child for each request.

It has one thread and opens no database or connection, so it can fork safely whatever the program
that started it does. `processes` is its client.

A request is one byte with open files: a connection, the stderr to write to, and those for the
child. The child reads its `CallerContext` and its work from that connection. The server writes the
child's id there, and later its exit code.
"""

import gc
import os
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module, invalidate_caches
from multiprocessing.connection import Connection, wait
from typing import NamedTuple, NoReturn

from thresher.model import open_files

_STDIN, _STDOUT, _STDERR = 0, 1, 2
_MOST_FILES = 8
_SIGNALS = {signal.SIGCHLD, signal.SIGTERM}


class CallerContext(NamedTuple):
    """What a child takes from its caller at the time of the call, and not from the server."""

    environment: dict[str, str]
    path: list[str]
    folder: str

    @classmethod
    def current(cls) -> "CallerContext":
        """Read the calling process's environment, import path and folder."""
        folder = "/"
        with suppress(OSError):  # it has been deleted
            folder = os.getcwd()  # noqa: PTH109
        return cls(dict(os.environ), list(filter(None, sys.path)), folder)

    def adopt(self) -> None:
        """Make them this process's own."""
        os.environ.clear()
        os.environ.update(self.environment)
        tempfile.tempdir = None
        sys.path[:] = self.path
        invalidate_caches()  # an extra may have been installed since the server started
        with suppress(OSError):
            os.chdir(self.folder)


def serve(requests: socket.socket, modules: list[str]) -> NoReturn:
    """Import these modules, then fork children on request.

    Once `requests` is closed, or on SIGTERM, it takes no more and ends with its last child.
    """
    try:
        open_files.raise_limit()
        gc.disable()  # imports make many objects and no garbage
        for module in modules:
            import_module(module)
        gc.freeze()
        gc.enable()
        _detach_from_caller()
        _ForkServer(requests).serve()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _detach_from_caller() -> None:
    """Release the caller's folder and pipes, whose readers would otherwise wait for the server."""
    os.chdir("/")
    with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
        for stream in (_STDIN, _STDOUT, _STDERR):
            os.dup2(nothing.fileno(), stream)


class _ForkServer:
    def __init__(self, requests: socket.socket) -> None:
        self._requests = requests
        self._callers: dict[int, Connection] = {}  # by their child's id
        self._signals, self._wakeup = socket.socketpair()

    def serve(self) -> None:
        self._wakeup.setblocking(False)
        signal.set_wakeup_fd(self._wakeup.fileno())
        for number in _SIGNALS:
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        while (is_open := self._requests.fileno() >= 0) or self._callers:
            ready = wait([self._signals, self._requests] if is_open else [self._signals])
            if self._signals in ready:
                if signal.SIGTERM in self._signals.recv(4096):
                    self._requests.close()
                self._report_ended_children()
            else:
                request, files, _, _ = socket.recv_fds(self._requests, 1, _MOST_FILES)
                if request:
                    self._fork(Connection(files[0]), files[1:])
                else:
                    self._requests.close()

    def _fork(self, caller: Connection, files: list[int]) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})  # as a child starts
        try:
            pid = os.fork()
        except OSError as error:
            with caller, suppress(OSError):
                caller.send(error)
        else:
            if not pid:
                self._close()
                _run_child(caller, *files)
            self._callers[pid] = caller
            with suppress(OSError):
                caller.send(pid)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
        for file in files:
            os.close(file)

    def _report_ended_children(self) -> None:
        while self._callers and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            with self._callers.pop(pid) as caller, suppress(OSError):
                caller.send(os.waitstatus_to_exitcode(status))

    def _close(self) -> None:
        signal.set_wakeup_fd(-1)
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        for own in (self._requests, self._signals, self._wakeup):
            own.close()
        for caller in self._callers.values():
            caller.close()


def _run_child(caller: Connection, stderr: int, *files: int) -> NoReturn:
    code = 1
    try:
        for stream in (_STDOUT, _STDERR):  # stdout is for the caller's data
            os.dup2(stderr, stream)
        os.close(stderr)
        sys.stdout = sys.stderr = os.fdopen(_STDERR, "w", 1, errors="replace", closefd=False)
        for file in files:
            os.set_inheritable(file, False)
        code = int(_receive_work(caller)(*files))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _receive_work(caller: Connection) -> Callable[..., int]:
    try:
        with caller:
            caller.recv().adopt()
            work: Callable[..., int] = caller.recv()
    except (EOFError, OSError):  # the caller was interrupted before it had said what to do
        os._exit(0)
    return work


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
