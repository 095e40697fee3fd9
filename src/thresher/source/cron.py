"""Check cron lines and find when they fire, as Debian's cron does."""

from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice, pairwise
from statistics import median_low
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from thresher.source.suggestions import choices

_CRON_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day-of-month": "1 to 31 or L",
    "month": "1 to 12 or JAN to DEC",
    "day-of-week": "0 to 7 or SUN to SAT",
}
_ANY_DAY = datetime(2024, 1, 1, tzinfo=UTC)
_NEVER_FIRES = "this cron line never fires. Name a day that its month has."


def looks_like_cron(text: str) -> bool:
    """Return True if a text was meant as a cron line, though it may be a wrong one."""
    return text.lstrip().startswith("@") or "*" in text or len(text.split()) >= len(_FIELDS)


def checked_cron(text: str) -> str:
    """Return a cron line, tidied. A ValueError says what is wrong with it."""
    line = " ".join(text.split())
    if line.startswith("@"):
        if line.lower() not in _CRON_NICKNAMES:
            raise ValueError(f'unknown cron name "{line}". {choices(line, list(_CRON_NICKNAMES))}')
        return line.lower()
    fields = line.split()
    if len(fields) != len(_FIELDS):
        raise ValueError(
            f'a cron line has five fields ({", ".join(_FIELDS)}). Write it like "30 6 * * 1-5".'
        )
    for place, (name, allowed) in enumerate(_FIELDS.items()):
        alone = [field if other == place else "*" for other, field in enumerate(fields)]
        try:
            CronSim(" ".join(alone), _ANY_DAY)
        except (CronSimError, ValueError, AssertionError, TypeError):
            raise ValueError(
                f'"{fields[place]}" is no {name} in a cron line. Give {allowed}: '
                "one, a list (1,3), a rising range (1-5), * or a step (*/2)."
            ) from None
    try:
        next(CronSim(line, _ANY_DAY))
    except (CronSimError, StopIteration):
        raise ValueError(_NEVER_FIRES) from None
    return line


def next_cron_time(line: str, zone: str, moment: float) -> float:
    """Return when a cron line next fires after this moment.

    A fixed time that the clocks skip fires just after. One that they repeat fires once.
    """
    firings = CronSim(
        _CRON_NICKNAMES.get(line, line), datetime.fromtimestamp(moment, ZoneInfo(zone))
    )
    # From within a repeated hour, cronsim offers that hour's first pass, which is over.
    return next((at for time in firings if (at := time.timestamp()) > moment), float("inf"))


@lru_cache(maxsize=256)
def usual_cron_gap(line: str) -> float:
    """Return the median seconds between firings, so that a weekend does not count."""
    firings = islice(CronSim(_CRON_NICKNAMES.get(line, line), _ANY_DAY), 50)
    return median_low([(b - a).total_seconds() for a, b in pairwise(firings)] or [366 * 86_400])
