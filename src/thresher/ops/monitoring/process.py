"""The metrics of this process and its machine. None needs the database."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from prometheus_client import ProcessCollector
from prometheus_client.core import Metric

from thresher.ops.monitoring import memory
from thresher.ops.monitoring.families import counter, gauge
from thresher.runtime.pulse import Pulse


def of_the_loop(pulse: Pulse) -> Iterator[Metric]:
    yield gauge("role", "What this process is.", {(pulse.role,): 1}, "role")
    yield gauge("loop_age_seconds", "Time since its loop last came round.", loop_age(pulse))
    yield counter("scheduler_ticks", "Times that it has looked at the schedules.", pulse.ticks)
    yield gauge("shifts", "Its processes that work on a run.", pulse.shifts)
    yield gauge("draining", "1 while it is stopping.", pulse.draining)
    yield gauge("bucket_away", "1 while its uploads fail.", pulse.bucket_error is not None)
    yield gauge("spool_bytes", "What its spool holds.", pulse.spool_bytes)
    yield gauge("spool_limit_bytes", "The most that its spool may hold.", pulse.spool_limit)


def loop_age(pulse: Pulse) -> float:
    return round(time.monotonic() - pulse.stepped_at, 3)


def of_the_machine(home: Path) -> Iterator[Metric]:
    with suppress(OSError):
        disk = shutil.disk_usage(next(one for one in (home, *home.parents) if one.exists()))
        yield gauge("disk_free_bytes", "Free on the home's disk.", disk.free)
        # What is kept back for root is of no use to it.
        yield gauge("disk_size_bytes", "Used and free on the home's disk.", disk.used + disk.free)
    tightest = memory.tightest()
    yield gauge("memory_used_bytes", "Used by its cgroup or machine.", tightest.used)
    yield gauge("memory_limit_bytes", "The limit of that cgroup or machine.", tightest.limit)
    help = "Resident in this process and its descendants."
    yield gauge("process_tree_memory_bytes", help, memory.of_the_process_tree())
    yield from ProcessCollector(registry=None).collect()
