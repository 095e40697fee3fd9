"""How a long-running process stands. Its loop writes this, and its /healthz reads it."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from thresher.store.leases import LEASE_SECONDS


@dataclass
class ServiceStatus:
    role: str  # worker or scheduler
    stepped_at: float = field(default_factory=time.monotonic)  # its loop last came round
    ticks: int = 0  # how often it has looked at the schedules
    database_error: str | None = None
    bucket_error: str | None = None
    spool_bytes: int = 0
    spool_limit: int = 0
    shifts: int = 0
    draining: bool = False


class Log:
    def __init__(self, role: str = "scheduler") -> None:
        self._logger = logging.getLogger(f"thresher.{role}")
        self._problems: dict[str, str] = {}

    def say(self, message: str, bad: bool = False, **about: object) -> None:
        """`about` may give a `source` and a `run`, for a log that has fields."""
        self._logger.log(logging.WARNING if bad else logging.INFO, "%s", message, extra=about)

    def problem(self, subject: str, cause: str | None, **about: object) -> None:
        """A cause is told once, for as long as it lasts. None says that it is over."""
        if cause is None:
            self._problems.pop(subject, None)
        elif self._problems.get(subject) != cause:
            self._problems[subject] = cause
            self.say(f"{subject}: {cause}", True, **about)


# Connections from before an outage each fail once, soon after it.
_AFTERSHOCK_SECONDS = 5


class Outage:
    def __init__(self, server: str, say: Callable[[str, bool], object]) -> None:
        """`say` is given a line, and whether it is bad news."""
        self._server, self._say, self._lock = server, say, threading.Lock()
        self.error: Exception | None = None
        self._began_at, self._ended_at = 0.0, -math.inf
        self._answered_at = self._steady_since = time.monotonic()

    def failed(self, error: Exception) -> None:
        with self._lock:
            now = self._steady_since = time.monotonic()
            if self.error is None and now - self._ended_at > _AFTERSHOCK_SECONDS:
                self.error, self._began_at = error, now
                self._say(f"waiting for the {self._server}: {error}", True)

    def answered(self) -> None:
        with self._lock:
            now = time.monotonic()
            if self.error or now - self._answered_at > LEASE_SECONDS / 2:
                self._steady_since = now
            self._answered_at = now
            if self.error:
                self.error, self._ended_at = None, now
                self._say(f"the {self._server} is back", False)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began_at if self.error else 0

    @property
    def has_happened(self) -> bool:
        return self.error is not None or self._ended_at > -math.inf

    @property
    def is_long_past(self) -> bool:
        """Whether others have had the time to renew their leases, so that a lapse is a death."""
        return self.error is None and self._answered_at - self._steady_since > LEASE_SECONDS
