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
from contextlib import suppress
from typing import NoReturn

import psutil
import uvloop

from thresher.model.errors import ThresherError
from thresher.run.beacon import Beacon
from thresher.run.worker import Assignment, Worker

_STDOUT, _STDERR = 1, 2


class WorkerProcess:
    """Forking saves half a second of imports. It is safe only in a program with one thread."""

    def __init__(self, assignment: Assignment, *, fork: bool, siblings: list["WorkerProcess"]):
        self.assignment = assignment
        self.socket, theirs = socket.socketpair()
        self._beacon_file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `wait`)
        self.beacon = Beacon(self._beacon_file.fileno())
        self._child: subprocess.Popen[bytes] | None = None
        with theirs:
            if not fork:
                self.pid = self._spawn(theirs)
            elif pid := os.fork():
                self.pid = pid
            else:
                for worker in (self, *siblings):
                    worker.socket.close()
                _serve(assignment, theirs, self.beacon)

    def _spawn(self, theirs: socket.socket) -> int:
        files = (theirs.fileno(), self._beacon_file.fileno())
        path = os.pathsep.join(filter(None, sys.path))
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *map(str, files)],
            stdin=subprocess.PIPE,
            pass_fds=files,
            env=os.environ | {"PYTHONPATH": path},
        )
        assert self._child.stdin is not None
        with suppress(BrokenPipeError), self._child.stdin as pipe:
            pipe.write(pickle.dumps(self.assignment))
        return self._child.pid

    def tell_crew_size(self, workers: int) -> None:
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

    def wait(self) -> tuple[int, int | None, str]:
        """Its exit code, the job that it was extracting, and its last words."""
        if self._child:
            code = self._child.wait()
        else:
            code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        message = b""
        with self.socket, self._beacon_file:
            with suppress(OSError):
                message = self.socket.recv(65_536, socket.MSG_DONTWAIT)
            return code, self.beacon.job_id, message.decode(errors="replace")


def _serve(assignment: Assignment, supervisor: socket.socket, beacon: Beacon) -> NoReturn:
    code = 1
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        os.dup2(_STDERR, _STDOUT)
        sys.stdout = sys.stderr = sys.__stderr__
        gc.freeze()
        gc.set_threshold(20_000)
        uvloop.run(_work(assignment, supervisor, beacon))
        code = 0
    except BaseException as error:
        fault = f"a worker failed, which is a bug in thresher:\n{traceback.format_exc()}"
        message = str(error) if isinstance(error, ThresherError) else fault
        supervisor.send(assignment.source.secrets.mask(message).encode(errors="replace")[-60_000:])
    finally:
        os._exit(code)


async def _work(assignment: Assignment, supervisor: socket.socket, beacon: Beacon) -> None:
    worker = Worker(assignment, beacon)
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

    listen()  # the first word is the size of the crew, which decides this worker's share
    loop.add_reader(supervisor.fileno(), listen)
    await worker.work()


if __name__ == "__main__":
    _socket, _beacon = map(int, sys.argv[1:])
    _serve(pickle.load(sys.stdin.buffer), socket.socket(fileno=_socket), Beacon(_beacon))
