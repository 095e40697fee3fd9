"""How long a host is left alone after it refuses, and when it is given up."""

import time

from thresher.fetch import waits
from thresher.source.spec import Fetch
from thresher.store.queue.leases import Lease

DEFERRALS_WITHOUT_A_TIME = 8


class Backoff:
    """It counts in the lease, so that the host's next holder carries on from there."""

    def __init__(self, lease: Lease, settings: Fetch) -> None:
        self._lease, self._settings = lease, settings
        self.until = 0.0  # on the monotonic clock
        self.is_on = False  # for the rest of this lease
        self.notes: list[str] = []

    def defer(self, cause: str, asked: float | None) -> None:
        lease = self._lease
        if not self.is_on:  # requests that were in flight together are one deferral
            lease.strikes += 1
            lease.deferrals += asked is None
        if asked or not self.is_on:
            self._wait(cause, asked, waits.backoff(self._settings.backoff, lease.strikes))
        if lease.deferrals > DEFERRALS_WITHOUT_A_TIME:
            lease.given_up = f"it answered {cause} {lease.deferrals} times in a row"

    def cannot_begin(self, cause: str, asked: float | None) -> None:
        """Its robots.txt, or the login, has failed."""
        lease = self._lease
        lease.setup_failures += 1
        if lease.setup_failures > self._settings.retries:
            lease.given_up = cause
        backoff = waits.backoff(self._settings.backoff, lease.setup_failures)
        self._wait(cause, asked, 0 if lease.given_up else backoff)

    def recover(self) -> bool:
        """The host has answered. Returns whether that is news."""
        lease = self._lease
        was_deferred = lease.reason is not None
        lease.strikes = lease.deferrals = 0
        lease.reason = lease.deferred_since = None
        return was_deferred

    def _wait(self, cause: str, asked: float | None, backoff: float) -> None:
        lease, wait = self._lease, asked or backoff
        lease.reason = f"{cause}, with Retry-After" if asked else cause
        self.until = max(self.until, time.monotonic() + wait)
        if wait and not self.is_on:
            self.notes.append(f"{lease.host}: {lease.reason}. Waiting {wait:,.1f} s.")
        self.is_on = True
