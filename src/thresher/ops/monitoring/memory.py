"""How much memory is used, against the limit that would be reached first."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

# By a line's controllers in /proc/self/cgroup, which are none in version 2: the mount, the files
# of the limit and the use, and the part of that use which is cache and can be taken back.
_VERSIONS = {
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


class Memory(NamedTuple):
    """Bytes in use, and the most that may be."""

    used: int
    limit: int


def fullest(root: Path = Path("/")) -> Memory:
    """Return the memory of the machine or of a cgroup around this process, whichever is fullest."""
    machine = psutil.virtual_memory()
    whole = Memory(machine.total - machine.available, machine.total)
    limited = (memory for memory in cgroup_memory(root) if 0 < memory.limit < machine.total)
    return max([whole, *limited], key=lambda memory: memory.used / memory.limit)


def cgroup_memory(root: Path) -> Iterator[Memory]:
    """Yield the memory of each cgroup around this process that has a limit."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers in _VERSIONS:
                mount, *names = _VERSIONS[controllers]
                # A container may see its own group at the top, whatever the path says.
                own = PurePosixPath(path.lstrip("/"))
                for group in (own, *own.parents):
                    with suppress(OSError, ValueError):  # it is not there, or its limit is "max"
                        yield _read(root / "sys/fs/cgroup" / mount / group, *names)


def _read(folder: Path, limit: str, used: str, cache: str) -> Memory:
    stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
    in_use = int((folder / used).read_text()) - int(stats.get(cache, 0))
    return Memory(max(in_use, 0), int((folder / limit).read_text()))


def process_tree_bytes() -> int:
    """Return the resident memory of this process and its descendants."""
    total, own = 0, psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total
