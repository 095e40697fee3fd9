"""Tells a supervisor which page its worker was extracting when it hung or crashed."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Beacon:
    def __init__(self, file: int) -> None:
        self._file = file

    @contextmanager
    def extracting(self, job_id: int, seconds: float) -> Iterator[None]:
        """SIGALRM has no handler, so it ends the process even inside code that never returns."""
        os.pwrite(self._file, job_id.to_bytes(8), 0)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
        signal.setitimer(signal.ITIMER_REAL, 0)
        os.pwrite(self._file, bytes(8), 0)

    @property
    def job_id(self) -> int | None:
        return int.from_bytes(os.pread(self._file, 8, 0)) or None
