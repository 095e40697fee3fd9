"""What the environment says of how this machine works. A wrong value is a UsageError."""

import os
from collections.abc import Callable
from typing import TypeVar

from thresher.model import keyfile
from thresher.model.errors import UsageError
from thresher.source import values

T = TypeVar("T")

_MOST_WORKERS = 8


def check() -> None:
    for read in (most_workers, spool_limit, outage_wait, keyfile.passphrase):
        read()


def most_workers() -> int:
    written = os.environ.get("THRESHER_WORKERS")
    if not written:
        affinity = getattr(os, "sched_getaffinity", None)
        return min(len(affinity(0)) if affinity else os.cpu_count() or 1, _MOST_WORKERS)
    if not written.strip().isdecimal() or not 1 <= int(written) <= 255:
        raise UsageError("THRESHER_WORKERS is the most worker processes. Set it from 1 to 255.")
    return int(written)


def spool_limit() -> int:
    return _read("THRESHER_SPOOL_SIZE", "2GB", values.size)


def outage_wait() -> float:
    """How long `run` waits for a server without which it can do nothing."""
    return _read("THRESHER_OUTAGE_WAIT", "60s", values.seconds)


def _read(name: str, default: str, parse: Callable[[str], T]) -> T:
    written = os.environ.get(name, "").strip() or default
    try:
        return parse(written)
    except ValueError as error:
        raise UsageError(f'{name} is "{written}": {error}') from None
