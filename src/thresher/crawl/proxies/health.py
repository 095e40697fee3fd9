"""The health of a source's proxies: which of them rest, and for how long."""

import time
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from thresher.fetch import retry
from thresher.source.proxies import Proxy
from thresher.store.queue.proxy_state import EVERY_HOST, Health

_BACKOFFS_IN_FIRST_REST = 10
_SHORTEST_REST, _LONGEST_REST = 3, 900


class PoolHealth:
    """One worker's view of its proxies. Its times are on the monotonic clock."""

    def __init__(self, proxies: Sequence[Proxy], backoff: float) -> None:
        self.names = {proxy.session: proxy.name for proxy in proxies}
        self._first_rest = max(_BACKOFFS_IN_FIRST_REST * backoff, _SHORTEST_REST)
        self._struck: dict[tuple[str, str], Health] = {}  # by proxy and host
        self._changed: dict[tuple[str, str], Health] = {}
        self._counts: dict[str, Health] = {}

    def rest_left(self, session: int, host: str) -> float:
        """Return the seconds for which a session's proxy still rests from a host, or 0."""
        ends = [health.resting_until for health in self._strikes(session, host)]
        return max(max(ends) - time.monotonic(), 0) if ends else 0

    def is_struck(self, session: int, host: str) -> bool:
        """Return True if a proxy has been rested, and has not worked since."""
        return bool(self._strikes(session, host))

    def count(self, session: int, *, requests: int = 0, failures: int = 0) -> None:
        """Add to a proxy's totals."""
        name = self.names[session]
        counts = self._counts.setdefault(name, Health(name, EVERY_HOST))
        counts.requests += requests
        counts.failures += failures

    def rest(self, session: int, host: str, reason: str, at_least: float = 0) -> None:
        """Rest a proxy from one host or from EVERY_HOST, twice as long as the last time."""
        self.count(session, failures=1)
        key, now = (self.names[session], host), time.monotonic()
        health = self._struck.setdefault(key, Health(*key))
        if health.resting_until <= now:  # requests that were in flight together are one strike
            health.strikes += 1
            seconds = min(retry.backoff(self._first_rest, health.strikes), _LONGEST_REST)
            health.resting_until, health.reason = now + max(seconds, at_least), reason
            self._changed[key] = health

    def recover(self, session: int, host: str) -> None:
        """Clear the strikes of a proxy that has worked on this host."""
        for health in self._strikes(session, host):
            key = (health.proxy, health.host)
            del self._struck[key]
            self._changed[key] = Health(*key)

    def take_counts(self) -> list[Health]:
        """Return what has been counted since the last call."""
        counts, self._counts = self._counts, {}
        return list(counts.values())

    def take_changed(self) -> list[Health]:
        """Return copies of the rests that have begun or ended since the last call."""
        changed, self._changed = self._changed, {}
        return [replace(health) for health in changed.values()]

    def adopt(self, stored: Iterable[Health]) -> None:
        """Take in what other workers and earlier runs have found, unless this one knows better."""
        for health in stored:
            if (key := (health.proxy, health.host)) not in self._changed:
                self._struck.pop(key, None)
                self._struck |= {key: health} if health.strikes else {}

    def _strikes(self, session: int, host: str) -> list[Health]:
        keys = ((self.names[session], EVERY_HOST), (self.names[session], host))
        return [self._struck[key] for key in keys if key in self._struck]
