"""Whether a server is away, told once however many threads run into it."""

import math
import threading
import time
from collections.abc import Callable

from thresher.store.owners import LEASE_SECONDS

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
