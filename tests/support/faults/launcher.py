"""A process under the shim that has thresher imported, and forks for each command."""

import ctypes
import gc
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

_SET_CHILD_SUBREAPER = 36
# What commands would otherwise import, each for itself.
_FUNCTIONS = ("run", "export", "publish", "gc", "backup", "verify_archive")
_MODULES = (
    *("thresher.cli", "rich.console", "rich.table", "sqlalchemy.dialects.sqlite"),
    *("alembic.command", "psycopg", "sqlalchemy.dialects.postgresql", "obstore.store"),
)
# Times, digests and ids.
_VARYING = re.compile(r"\d+T\d+Z|\b(?!db\b)[0-9a-f]{2,}\b|(?<=/)db\b|\d+")


class Write(NamedTuple):
    role: str  # command or worker
    verb: str
    path: str
    detail: str

    @property
    def is_on_disk(self):
        return self.path not in ("postgresql", "s3")

    @property
    def pattern(self):
        """What it has in common with the same write of another run."""
        return f"{self.role} {self.verb} {shape_of(self.path)}"


def shape_of(path):
    return _VARYING.sub("*", path)


class Fault(NamedTuple):
    kind: str
    pattern: str
    nth: int

    def __str__(self):
        return f"{self.kind} at {self.pattern} #{self.nth}"


NO_FAULT = Fault("", "", 0)


class Outcome(NamedTuple):
    code: int
    said: str
    writes: list[Write]  # those that were let through
    was_struck: bool


class Launcher:
    def __init__(self, compiler, folder):
        self._folder, shim = folder, folder / "shim.so"
        code = Path(__file__).with_name("shim.c")
        subprocess.run([compiler, "-shared", "-fPIC", "-o", shim, code, "-ldl"], check=True)
        self._shim = {"LD_PRELOAD": str(shim)}
        self._process = None

    def run(self, root, arguments, fault=NO_FAULT):
        """A command in that folder, until the last of its processes has ended."""
        said, log, counter = (self._folder / name for name in ("said", "log", "counter"))
        log.write_bytes(b"")
        counter.write_bytes(bytes(8))
        plan = {"ROOT": root, "LOG": log, "COUNTER": counter}
        plan |= {"KIND": fault.kind, "AT": fault.pattern, "NTH": fault.nth}
        variables = {f"FAULT_{name}": str(value) for name, value in plan.items()}
        variables |= self._shim | {"TMPDIR": str(root / "tmp")}
        code = self._ask([list(map(str, arguments)), os.environ | variables, str(said)])
        lines = [line.split("\t") for line in log.read_text().splitlines()]
        writes = [Write(*what.split(" ", 2), detail) for what, detail in lines if what != "struck"]
        return Outcome(code, said.read_text(), writes, len(writes) < len(lines))

    def _ask(self, order):
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | self._shim,
            text=True,
        )
        leader = None
        try:
            print(json.dumps(order), file=self._process.stdin, flush=True)
            leader = int(self._process.stdout.readline())
            return int(self._process.stdout.readline())
        except BaseException:  # the test has timed out
            if leader:
                with suppress(ProcessLookupError):
                    os.killpg(leader, signal.SIGKILL)
            self.close()
            raise

    def close(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


def _serve():
    for name in _FUNCTIONS:
        getattr(import_module("thresher"), name)
    for name in _MODULES:
        import_module(name)
    from thresher.publish import streams

    assert streams._BATCH
    streams._BATCH = 2  # so that a few records take several transactions
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # to wait for orphaned workers
    gc.freeze()
    for line in sys.stdin:
        if not (leader := os.fork()):
            os._exit(_command(*json.loads(line)))
        print(leader, flush=True)
        _, status = os.waitpid(leader, 0)
        with suppress(ChildProcessError):
            while True:
                os.wait()
        print(os.waitstatus_to_exitcode(status), flush=True)


def _command(arguments, variables, said):
    from thresher.cli import main

    os.setsid()
    os.environ.clear()
    os.environ.update(variables, FAULT_LEADER=str(os.getpid()))
    os.chdir(variables["FAULT_ROOT"])
    tempfile.tempdir = variables["TMPDIR"]  # or a fault would only make it choose another
    os.dup2(os.open(said, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    os.dup2(1, 2)
    sys.argv[1:] = arguments
    ctypes.CDLL(None).fault_arm()
    try:
        main()
    except SystemExit as exit:
        return exit.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
    return 0


if __name__ == "__main__":
    _serve()
