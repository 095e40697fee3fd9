"""How long a host is left alone after it refuses, and when it is given up."""

import time

from thresher.fetch import retry
from thresher.source.fetching import Fetch
from thresher.store.queue.host_leases import HostLease

_MOST_UNTIMED_DEFERRALS = 8


class Backoff:
    """One host's waits.

    It keeps its counts in the lease, so that the host's next holder carries on from there.
    """

    def __init__(self, lease: HostLease, settings: Fetch) -> None:
        self._lease, self._settings = lease, settings
        self.until = 0.0  # on the monotonic clock
        self.is_on = False  # for the rest of this lease
        self.notes: list[str] = []

    def defer(self, cause: str, asked: float | None) -> None:
        """Back off from a host that throttles, for the seconds that it asked for, if any."""
        lease = self._lease
        if not self.is_on:  # requests that were in flight together are one deferral
            lease.strikes += 1
            lease.deferrals += asked is None
        if asked or not self.is_on:
            self._wait(cause, asked, retry.backoff(self._settings.backoff, lease.strikes))
        if lease.deferrals > _MOST_UNTIMED_DEFERRALS:
            lease.given_up = f"it answered {cause} {lease.deferrals} times in a row"

    def setup_failed(self, cause: str, asked: float | None) -> None:
        """Back off from a host whose robots.txt or login has failed, or that no proxy reaches."""
        lease = self._lease
        lease.setup_failures += 1
        if lease.setup_failures > self._settings.retries:
            lease.given_up = cause
        backoff = retry.backoff(self._settings.backoff, lease.setup_failures)
        self._wait(cause, asked, 0 if lease.given_up else backoff)

    def recover(self) -> bool:
        """Reset the counts, as the host has answered. Return True if it had been deferred."""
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
