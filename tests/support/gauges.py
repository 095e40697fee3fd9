"""What a process and all that it started hold of the machine."""

from contextlib import suppress
from typing import NamedTuple

import psutil

MB = 2**20


class Use(NamedTuple):
    processes: int = 0
    threads: int = 0
    descriptors: int = 0
    megabytes: float = 0


def use_of(*processes):
    found = []
    for process in processes:
        with suppress(psutil.Error), process.oneshot():
            found.append(
                Use(1, process.num_threads(), process.num_fds(), process.memory_info().rss / MB)
            )
    return Use(*map(sum, zip(*found, strict=True)))


def is_a_zombie(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() == psutil.STATUS_ZOMBIE
    return False


class Tree:
    """It remembers every process that it has seen, so one that is orphaned still counts."""

    def __init__(self, pid):
        self.root = psutil.Process(pid)
        self.seen = {self.root}

    def members(self):
        self.seen.update(self.root.children(recursive=True))
        return [process for process in self.seen if process.is_running()]

    def cpu_seconds(self):
        """With those of the children that have ended."""
        total = 0
        for process in self.members():
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total
