"""Parse a date or a time in any supported form. Text that could mean two moments is refused.

Nothing here reads the clock or the process's locale, so a replay gives what the first run gave.
"""

import re
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal

from thresher.extract.dates.formats import (
    FORMAT_MISMATCH,
    SERIAL_FORMAT,
    is_serial,
    read_formatted,
    read_serial,
)
from thresher.extract.dates.free_text import LABEL, read_free_text
from thresher.extract.dates.vocabulary import date_vocabulary, fold, squeeze
from thresher.extract.dates.zones import load_zone, with_zone
from thresher.model.errors import Unreadable

MAX_LENGTH = 200

_ISO = re.compile(
    r"(?:\d{4}-\d\d-\d\d|(?:19|20)\d{6}|\d{4}-?w\d\d-?\d)"
    r"(?P<time>(?:t\d\d(?::?\d\d)?| \d\d:\d\d(?=:|z|\+|$))(?::?\d\d(?:[.,]\d+)?)?"
    r"(?:z|[+-]\d\d(?::?[0-5]\d)?)?)?"
)
_RFC_2822 = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun), ?)?\d\d? (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov"
    r"|dec) \d{2,4} \d\d:\d\d(?::\d\d)? (?:[+-]\d{4}|gmt|ut|[ecmp][sd]t)"
)
_UNIX = re.compile(r"-?\d{1,16}(?:\.\d{1,9})?")
_MICROSECONDS = {"unix": 1_000_000, "unix_ms": 1_000}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_IMPOSSIBLE = "there is no such date or time; check `locale` and `format`"
_MAY_BE_SERIAL = "the number may be a spreadsheet's count of days; if so, set `format: excel`"


def read_date(
    text: str, *, locale: str | None, timezone: str | None, format: str | None, now: datetime
) -> date:
    """Return the day as written. For relative text and Unix times, it is the day in `timezone`."""
    return _read(text, locale, timezone, format, now)[0].date()


def read_datetime(
    text: str, *, locale: str | None, timezone: str | None, format: str | None, now: datetime
) -> datetime:
    """Return the moment in UTC. A day without a time is that day's start in `timezone`."""
    moment, is_wall_time = _read(text, locale, timezone, format, now)
    if is_wall_time and moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise Unreadable(
            "the time is ambiguous: the clocks changed in that hour; select one with an offset"
        )
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise Unreadable(_IMPOSSIBLE) from None


def _read(
    text: str, locale: str | None, timezone: str | None, format: str | None, now: datetime
) -> tuple[datetime, bool]:
    """Return the moment in its own zone, and whether the text gave it as a wall-clock time."""
    if len(text) > MAX_LENGTH:
        raise Unreadable("the text is too long to be a date; narrow the selector")
    text, source_zone = fold(text), load_zone(timezone)
    try:
        if format in _MICROSECONDS:
            return _read_unix(text, format).astimezone(source_zone), False
        if format in (None, SERIAL_FORMAT) and is_serial(text):
            if not format:
                raise Unreadable(_MAY_BE_SERIAL)
            wall = read_serial(text)
            return wall.replace(tzinfo=source_zone), wall.time() != time()
        if format and format != SERIAL_FORMAT:
            wall, zone = read_formatted(text, format, locale)
            territory = date_vocabulary(locale).territory
            return with_zone(wall, zone, source_zone, territory), wall.time() != time()
        if iso := _ISO.fullmatch(text):
            moment = datetime.fromisoformat(text.upper())
            return moment.replace(tzinfo=moment.tzinfo or source_zone), bool(iso["time"])
        if _RFC_2822.fullmatch(text):
            locale = "en-US"  # the standard's own names and zones, whatever the site's language
        return _read_words(text, locale, source_zone, now.replace(tzinfo=now.tzinfo or UTC))
    except Unreadable:
        raise
    except (ValueError, OverflowError):
        raise Unreadable(_IMPOSSIBLE) from None


def _read_unix(text: str, format: str) -> datetime:
    if not _UNIX.fullmatch(text):
        raise Unreadable(FORMAT_MISMATCH)
    # Seconds taken for milliseconds would all land, without a sound, in early 1970.
    if format == "unix_ms" and 10**8 <= Decimal(text) < 10**10:
        raise Unreadable("the Unix time seems to be in seconds; set `format: unix`")
    return _EPOCH + timedelta(microseconds=int(Decimal(text) * _MICROSECONDS[format]))


def _read_words(
    text: str, locale: str | None, source_zone: tzinfo, now: datetime
) -> tuple[datetime, bool]:
    now = now.astimezone(source_zone)
    if moment := _read_relative(text, locale, now):
        return moment, False
    day, clock, zone = read_free_text(text, locale, now.date())
    wall = datetime.combine(day, clock or time())
    return with_zone(wall, zone, source_zone, date_vocabulary(locale).territory), clock is not None


def _read_relative(text: str, locale: str | None, now: datetime) -> datetime | None:
    if label := LABEL.match(text):
        text = text[label.end() :]
    text = re.sub(r"^(?:an?|one) (?=\w+ ago)", "1 ", text.removeprefix("about "))
    counts = re.findall(r"\d+", text)
    shifts = date_vocabulary(locale).shifts.get(squeeze(re.sub(r"\d+", "{0}", text)))
    # A dot before the digits would make ".5 hours" five.
    if not shifts or re.search(r"\.\d|\{", text):
        return None
    if len(shifts) > 1:
        raise Unreadable("the unit of time is ambiguous; select an exact date")
    unit, sign = min(shifts)
    count = sign * int(counts[0]) if counts else 0
    if unit in ("month", "year"):
        months = now.year * 12 + now.month - 1 + count * (12 if unit == "year" else 1)
        year, month = months // 12, months % 12 + 1
        return now.replace(year, month, min(now.day, monthrange(year, month)[1]))
    step = timedelta(**{f"{unit}s": count})
    # Days go by the calendar and hours by time elapsed. They differ when the clocks change.
    if unit in ("day", "week"):
        return now + step
    return (now.astimezone(UTC) + step).astimezone(now.tzinfo)
