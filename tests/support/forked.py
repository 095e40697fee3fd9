"""Commands and scripts as real processes that skip a second of imports: the fork server's."""

import os
import runpy
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from thresher.runtime import processes

THRESHER = [sys.executable, "-m", "thresher"]


class Forked:
    """As much of `subprocess.Popen` as the tests use, for `python -m MODULE` or `python FILE`."""

    def __init__(self, args, *, stdout=None, stderr=None, text=False, cwd=None, **setup):
        self.args, self._mode = list(map(str, args)), "r" if text else "rb"
        with ExitStack() as theirs:
            self.stdout, out = self._stream(stdout, 1, theirs)
            self.stderr, err = (None, out) if stderr == STDOUT else self._stream(stderr, 2, theirs)
            work = partial(_python, self.args[1:], cwd=cwd or Path.cwd(), **setup)
            self._process = processes.Process(work, out, err)
        self.pid, self._reading = self._process.pid, None

    def _stream(self, given, default, theirs):
        """Our end, if it is a pipe, and the number of the child's."""
        if given not in (PIPE, DEVNULL):
            return None, default if given is None else given.fileno()
        reading, writing = os.pipe() if given == PIPE else (None, os.open(os.devnull, os.O_WRONLY))
        theirs.callback(os.close, writing)
        return reading and os.fdopen(reading, self._mode), writing

    def poll(self):
        return self._process.poll()

    returncode = property(poll)

    def wait(self, timeout=None):
        deadline = time.monotonic() + (timeout or float("inf"))
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.005)
        return self.returncode

    def communicate(self, input=None, timeout=None):
        if self._reading is None:
            readers = ThreadPoolExecutor()
            self._reading = [readers.submit(_drain, pipe) for pipe in (self.stdout, self.stderr)]
            readers.shutdown(wait=False)
        self.wait(timeout)
        return tuple(reading.result(timeout) for reading in self._reading)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.communicate()


def _drain(pipe):
    if pipe:
        with pipe:
            return pipe.read()
    return None


def _python(words, out, err, *, cwd, env=None, start_new_session=False, preexec_fn=None):
    """In the child: set it up as Popen would, then do as the interpreter does with these words."""
    if start_new_session:
        os.setsid()
    if preexec_fn:
        preexec_fn()
    if env is not None:
        os.environ.clear()
        os.environ.update(env)
    os.chdir(cwd)
    for number, file in ((1, out), (2, err)):
        os.dup2(file, number)
        os.close(file)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", 1, closefd=False)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, processes.INTERRUPTS)
    try:
        if words[0] == "-m":
            sys.argv[:] = words[1:]
            runpy.run_module(words[1], run_name="__main__")
        else:
            sys.argv[:] = words
            _fork_commands_too()
            runpy.run_path(words[0], run_name="__main__")
    except SystemExit as exit:
        if isinstance(exit.code, int | None):
            return exit.code or 0
        print(exit.code, file=sys.stderr)
        return 1
    finally:
        sys.stdout.flush()
        processes.stop_server()
    return 0


def _fork_commands_too():
    """The commands that a script starts are forked as well."""
    processes.prepare(may_fork=True)
    real = subprocess.Popen
    subprocess.Popen = lambda args, **options: (Forked if args[:3] == THRESHER else real)(
        args, **options
    )
