"""Run thresher or a peer as a user does, and take its time, CPU and memory."""

import ctypes
import json
import os
import re
import resource
import select
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from figures import require

BIN = Path(sys.executable).parent
PEERS = Path(__file__).parent / "rig" / "peers"
_TIMEOUT = 3600
_SAMPLE_EVERY = 0.25
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Usage:
    started: float
    ended: float
    cpu: float
    peaks: list[float]
    """The peak resident MB of each process, the largest first."""
    stdout: str

    @property
    def wall(self) -> float:
        return self.ended - self.started

    @property
    def summary(self) -> dict:
        return json.loads(self.stdout)


def thresher(*arguments: object) -> Usage:
    return timed(BIN / "thresher", *arguments)


def peer(script: str, *arguments: object) -> Usage:
    return timed(BIN / "uv", "run", "--quiet", PEERS / script, *arguments)


def timed(*command: object) -> Usage:
    words = list(map(str, command))
    # Processes that the command never waits for fall to this one, so that their CPU is counted.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        started = time.time()
        process = subprocess.Popen(words, stdout=out, stderr=log, start_new_session=True)
        try:
            peaks = _peaks_until_exit(process.pid, started + _TIMEOUT)
            ended = time.time()
        finally:
            os.killpg(process.pid, signal.SIGKILL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = code = os.waitstatus_to_exitcode(status)
        usages = [usage]
        with suppress(ChildProcessError):
            while True:
                usages.append(os.wait4(-process.pid, 0)[2])
        out.seek(0)
        log.seek(0)
        require(code == 0, f"{' '.join(words)} exited {code}:\n{log.read()[-2000:]}")
        # The kernel's peak also covers the last moments, but is never less than this process's.
        largest = max(one.ru_maxrss for one in usages)
        if largest > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
            peaks[0] = max(peaks[0], largest / 1024)
        cpu = sum(one.ru_utime + one.ru_stime for one in usages)
        return Usage(started, ended, cpu, peaks, out.read())


def _peaks_until_exit(pid: int, deadline: float) -> list[float]:
    peaks, root = {pid: 0.0}, psutil.Process(pid)
    with os.fdopen(os.pidfd_open(pid)) as exit_:
        while not select.select([exit_], [], [], _SAMPLE_EVERY)[0] and time.time() < deadline:
            for process in (root, *root.children(recursive=True)):
                with suppress(OSError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    if found := re.search(r"VmHWM:\s*(\d+)", status):
                        peaks[process.pid] = int(found[1]) / 1024
    return sorted(peaks.values(), reverse=True)


def disk_mb(folder: Path) -> float:
    return sum(path.stat().st_blocks for path in folder.rglob("*")) * 512 / 2**20


def write_source(folder: Path, name: str, **spec: object) -> Path:
    (file := folder / f"{name}.yaml").write_text(json.dumps(spec))
    return file
