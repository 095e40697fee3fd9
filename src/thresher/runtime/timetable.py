"""Work out when a schedule fires next. Nothing here reads a clock or a database."""

import math

import msgspec

from thresher.source.cron import next_cron_time
from thresher.source.schedule import Rule
from thresher.source.source import Source
from thresher.store.clock import TOLERANCE
from thresher.store.runtime.schedules import Firing, PastRun
from thresher.store.runtime.tasks import RunKind

# A scheduled run that starts this soon after its firing is on time, and does not move the next.
_ON_TIME_SHARE, _ON_TIME_SECONDS = 0.1, 5.0


class Cadence(msgspec.Struct, frozen=True):
    """One line of a schedule."""

    name: str  # every, full or discover
    kind: RunKind
    rule: Rule
    zone: str
    bounds: tuple[float, float] | None = None  # within which it follows feeds and sitemaps

    def __str__(self) -> str:
        if isinstance(self.rule, str):
            return f"{self.rule} {self.zone}"
        return f"every {format_interval(self.rule)}"


class Timetable(msgspec.Struct, frozen=True):
    """A source's schedule, as it is stored so that firing it needs no file."""

    cadences: tuple[Cadence, ...] = ()
    enabled: bool = True

    @classmethod
    def of(cls, source: Source) -> "Timetable":
        """Make the timetable of a source."""
        spec, schedule = source.spec, source.spec.schedule
        if schedule is None:
            return cls((), spec.enabled)
        zone, cadences = schedule.timezone or spec.timezone or "UTC", []
        if rule := schedule.every or schedule.cron:
            crawls = any(kind.every for kind in spec.pages.values())
            cadences.append(Cadence("every", "crawl" if crawls else "full", rule, zone))
        if schedule.full:
            cadences.append(Cadence("full", "full", schedule.full, zone))
        if usual := schedule.discover:
            bounds = schedule.revisit.bounded(0, usual), schedule.revisit.bounded(math.inf, usual)
            adapts = spec.feeds or spec.sitemaps
            cadences.append(
                Cadence("discover", "discover", usual, zone, bounds if adapts else None)
            )
        return cls(tuple(cadences), spec.enabled)

    @classmethod
    def decode(cls, text: str | None) -> "Timetable":
        """Read a stored timetable. One that is not stored yet is empty."""
        return msgspec.json.decode(text, type=cls) if text else cls()

    def encode(self) -> str:
        """Return the JSON to store."""
        return msgspec.json.encode(self).decode()


def format_interval(seconds: float) -> str:
    """Write a number of seconds as a source would, such as `6h`."""
    units = (("d", 86_400), ("h", 3600), ("m", 60))
    unit, size = next((unit for unit in units if seconds % unit[1] == 0), ("s", 1))
    return f"{seconds / size:.10g}{unit}"


def carried_over(cadence: Cadence, stored: Firing | None, at: float) -> Firing:
    """Bring a stored firing up to date with its cadence and the clock.

    A new or edited cron line counts from now, and an interval from the last run.
    """
    if stored and max(stored.counted_to or 0, stored.last_at or 0) > at + TOLERANCE:
        # The clock has gone back, so nobody knows how long ago it fired.
        has_fired = stored.last_at is not None
        stored = stored._replace(counted_to=at, last_at=at if has_fired else None, owed=has_fired)
    if stored and stored.rule == str(cadence):
        return stored
    counted_to = at if isinstance(cadence.rule, str) else None
    return Firing(cadence.name, str(cadence), counted_to, None, stored.last_at if stored else None)


def next_firing(
    cadence: Cadence, firing: Firing, run: PastRun | None, index_due: float | None, at: float
) -> float:
    """Return when a cadence is next due, given the last run that did its work."""
    rule, since = cadence.rule, firing.counted_to
    if firing.owed:
        return firing.last_at or at
    if isinstance(rule, str):
        return next_cron_time(rule, cadence.zone, at if since is None else since)
    if run:
        is_own = not (run.by_hand or cadence.bounds)
        grace = max(rule * _ON_TIME_SHARE, _ON_TIME_SECONDS) if is_own else 0
        since = run.started_at if since is None or run.started_at > since + grace else since
    if since is None:
        return at
    if cadence.bounds and index_due is not None:
        least, most = cadence.bounds
        return min(max(index_due, since + least), since + most)
    return since + rule


def fired(cadence: Cadence, firing: Firing, at: float) -> Firing:
    """Return a firing once it has fired, for all that was due. An interval does not drift."""
    counted_to = at
    if not isinstance(cadence.rule, str) and not cadence.bounds and firing.next_at is not None:
        counted_to -= (at - firing.next_at) % cadence.rule
    return firing._replace(counted_to=counted_to, last_at=at, owed=False)
