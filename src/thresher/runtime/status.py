"""What a long-running process reports: its log, its outages, and its state for /healthz."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from thresher.store.leases import LEASE_SECONDS

# Connections from before an outage each fail once, within this long after it.
_STALE_CONNECTION_SECONDS = 5


@dataclass
class ServiceStatus:
    """The state of a service, which it writes and its /healthz and /metrics read."""

    role: str  # worker or scheduler
    stepped_at: float = field(default_factory=time.monotonic)  # when its main loop last ran
    ticks: int = 0  # how often it has looked at the schedules
    database_error: str | None = None
    bucket_error: str | None = None
    spool_bytes: int = 0
    spool_limit: int = 0
    assignments: int = 0
    draining: bool = False


class Log:
    """Writes to the logger `thresher.ROLE`, and reports a lasting problem only once."""

    def __init__(self, role: str = "scheduler") -> None:
        self._logger = logging.getLogger(f"thresher.{role}")
        self._problems: dict[str, str] = {}

    def say(self, message: str, bad: bool = False, **fields: object) -> None:
        """Log a line, as a warning if it is `bad`. JSON logs also get its `fields`."""
        self._logger.log(logging.WARNING if bad else logging.INFO, "%s", message, extra=fields)

    def problem(self, subject: str, cause: str | None, **fields: object) -> None:
        """Log a problem unless it is the subject's last one. A cause of None marks it as over."""
        if cause is None:
            self._problems.pop(subject, None)
        elif self._problems.get(subject) != cause:
            self._problems[subject] = cause
            self.say(f"{subject}: {cause}", True, **fields)


class Outage:
    """Tracks whether a server is unreachable, and says so once however many threads notice."""

    def __init__(self, server: str, say: Callable[[str, bool], object]) -> None:
        """`say` is called with a line, and with whether that is bad news."""
        self._server, self._say, self._lock = server, say, threading.Lock()
        self.error: Exception | None = None
        self._began_at, self._ended_at = 0.0, -math.inf
        self._steady_since, self._was_disturbed = time.monotonic(), False
        self._answered_at = time.monotonic(), time.time()

    def failed(self, error: Exception) -> None:
        """Record that a call to the server failed, which may begin an outage."""
        with self._lock:
            now = self._steady_since = time.monotonic()
            self._was_disturbed = True
            if self.error is None and now - self._ended_at > _STALE_CONNECTION_SECONDS:
                self.error, self._began_at = error, now
                self._say(f"waiting for the {self._server}: {error}", True)

    def answered(self) -> None:
        """Record that a call to the server succeeded, which ends any outage."""
        with self._lock:
            now = time.monotonic()
            if self.error or self._is_stalled():
                self._steady_since, self._was_disturbed = now, True
            self._answered_at = now, time.time()
            if self.error:
                self.error, self._ended_at = None, now
                self._say(f"the {self._server} is back", False)

    @property
    def seconds(self) -> float:
        """How long the present outage has lasted, or 0."""
        return time.monotonic() - self._began_at if self.error else 0

    @property
    def is_long_past(self) -> bool:
        """True if the server has answered for a whole lease, so that a lapsed one means a death.

        Every lease lapses during an outage or a stall, and its owner needs time to renew it after.
        """
        is_steady = self._answered_at[0] - self._steady_since > LEASE_SECONDS
        return is_steady and self.error is None and not self._is_stalled()

    @property
    def is_absent_or_long_past(self) -> bool:
        """True if that holds, or if nothing has gone wrong since this process started."""
        return self.is_long_past or not (self._was_disturbed or self._is_stalled())

    def _is_stalled(self) -> bool:
        """Return True if no answer has come for a while, as behind a lock or during sleep."""
        monotonic, wall = self._answered_at  # the monotonic clock stops during sleep
        return max(time.monotonic() - monotonic, time.time() - wall) > LEASE_SECONDS / 2
