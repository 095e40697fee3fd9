"""Times as users write them in a filter, and as results show them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import overload

from thresher.model.errors import UsageError
from thresher.source.values import parse_duration

When = datetime | date | str | float

_UNIX = re.compile(r"[0-9]+(\.[0-9]+)?")


def parse(given: When, *, end_of_day: bool = False) -> datetime:
    """Read a time as UTC, the zone of one that names none. A date alone is its day's start."""
    try:
        read = given if isinstance(given, date) else _read(str(given).strip())
        if not isinstance(read, datetime):
            read = datetime.combine(read, time.max if end_of_day else time.min)
        return read.replace(tzinfo=read.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise UsageError(
            f'"{str(given)[:80]}" is not a time. Write it like 2026-01-31, 2026-01-31T09:30:00Z, '
            "1769851800 (Unix seconds) or 3d (that long ago)."
        ) from None


def _read(text: str) -> date:
    # Python would take some ten digits for a date and two that it ignores.
    if _UNIX.fullmatch(text) and len(text) != len("20260131"):
        return datetime.fromtimestamp(float(text), UTC)
    for kind in (date, datetime):
        with suppress(ValueError):
            return kind.fromisoformat(text.upper())
    if _UNIX.fullmatch(text):
        return datetime.fromtimestamp(float(text), UTC)
    return datetime.now(UTC) - timedelta(seconds=parse_duration(text.removesuffix("ago")))


@overload
def utc(stored: float) -> datetime: ...
@overload
def utc(stored: None) -> None: ...
def utc(stored: float | None) -> datetime | None:
    """Turn a stored time into a datetime in UTC, to the second."""
    return None if stored is None else datetime.fromtimestamp(int(stored), UTC)
