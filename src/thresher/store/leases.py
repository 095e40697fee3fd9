"""Who holds a lease, written so that another process on the machine can tell that it died."""

import os
import secrets
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

LEASE_SECONDS = 15.0


def new_owner() -> str:
    return f"{_machine()} {os.getpid()} {_started(psutil.Process())} {secrets.token_hex(4)}"


def is_dead(owner: str) -> bool:
    """True only where it is certain. Elsewhere the lease has to run out."""
    machine, pid, started = owner.split()[:3]
    if machine != _machine():
        return False
    try:
        process = psutil.Process(int(pid))
        # Elsewhere than on Linux, a process's age since the boot shifts when the clock is set.
        is_another = psutil.LINUX and abs(_started(process) - int(started)) > 2
        return is_another or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.Error:
        return False


def _started(process: psutil.Process) -> int:
    return round(process.create_time() - psutil.boot_time())


@cache
def _machine() -> str:
    """Containers may share a name and a kernel, and still not see each other's processes."""
    marks = [socket.gethostname().replace(" ", "_")]
    with suppress(OSError):
        marks.append(Path("/proc/sys/kernel/random/boot_id").read_text()[:8])
        marks.append(str(Path("/proc/self/ns/pid").stat().st_ino))
    return "/".join(marks)
