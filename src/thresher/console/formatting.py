"""Numbers, times, states and the values of records, as the pages show them."""

import re
import time
from datetime import UTC, datetime
from decimal import Decimal

from markupsafe import Markup

from thresher.publish.export.text import as_text

When = datetime | float | str
NOTHING = "–"

JUST_NOW = 5  # seconds, either way
_CONTEXT = 40  # letters around a difference
_IN_TICKS = re.compile("`([^`]+)`")
_TONES = {
    "good": "ok done completed succeeded published created accepted active alive allowed indexed "
    "fetched no_new_content not_modified healthy",
    "warn": "partial degraded retrying delayed deferred stale disallowed late",
    "bad": "failed failing dead blocked error removed rejected lost refused",
    "busy": "running leased working publishing",
    "held": "held schema_change quarantined paused",
}
_TONE_OF = {state: tone for tone, states in _TONES.items() for state in states.split()}


def tone(state: object) -> str:
    """Return the CSS class that colours a state."""
    return _TONE_OF.get(str(state), "idle")


def words(name: object) -> str:
    """Write an identifier with spaces for its underscores."""
    return str(name).replace("_", " ")


def number(value: float | Decimal | None) -> str:
    """Format a number with commas, and a float with at most two decimals."""
    if value is None:
        return NOTHING
    if isinstance(value, float):
        return f"{value:,.2f}".rstrip("0").removesuffix(".")
    return f"{value:,}"


def percent(share: float | None) -> str:
    """Format a share, never rounding to all or to none, which would hide a few missing values."""
    if share is None:
        return NOTHING
    if 0.99 < share < 1:
        return ">99%"
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def duration(seconds: float | None) -> str:
    """Format seconds in their largest unit, such as "2.5 min"."""
    if seconds is None:
        return NOTHING
    for unit, scale in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= scale:
            return f"{number(round(seconds / scale, 1 if seconds < 10 * scale else None))} {unit}"
    return f"{seconds * 1000:.0f} ms"


def _utc(when: When) -> datetime:
    if isinstance(when, str):
        when = datetime.fromisoformat(when)
    if not isinstance(when, datetime):
        return datetime.fromtimestamp(when, UTC)
    return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)


def iso(when: When) -> str:
    """Format a time as ISO 8601, in UTC."""
    return _utc(when).isoformat(timespec="seconds")


def moment(when: When | None, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    """Format a time in UTC, by a pattern of strftime."""
    return NOTHING if when is None else _utc(when).strftime(pattern)


def relative(when: When) -> str:
    """Say how far a time is from now, such as "3 h ago" or "in 5 min"."""
    past = time.time() - _utc(when).timestamp()
    for unit, scale in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if abs(past) >= max(scale, JUST_NOW):
            span = f"{abs(past) // scale:,.0f} {unit}"
            return f"{span} ago" if past > 0 else f"in {span}"
    return "just now"


def cell(value: object, most: int) -> str:
    """Return a record's value as text of at most `most` letters."""
    if value is None:
        return ""
    text = ", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    return text if len(text) <= most else text[: most - 1] + "…"


def differences(old: object, new: object, most: int) -> tuple[Markup, Markup]:
    """Return two values with the part that differs marked. A long text is cut around that."""
    first, other = (cell(value, 2**31) for value in (old, new))
    head = _common_prefix_length(first, other)
    tail = _common_prefix_length(first[head:][::-1], other[head:][::-1])
    is_text = isinstance(old, str | list) and isinstance(new, str | list)

    def marked(text: str) -> Markup:
        if not is_text:
            return Markup("{}").format(cell(text, most))
        before, middle, after = text[:head], text[head : len(text) - tail], text[len(text) - tail :]
        if len(text) > most:
            before, after = cell(before[::-1], _CONTEXT)[::-1], cell(after, _CONTEXT)
        middle = Markup("<mark>{}</mark>").format(cell(middle, most)) if middle else ""
        return Markup("{}{}{}").format(before, middle, after)

    return marked(first), marked(other)


def _common_prefix_length(first: str, other: str) -> int:
    differing = (n for n, (a, b) in enumerate(zip(first, other, strict=False)) if a != b)
    return next(differing, min(len(first), len(other)))


def ticks(message: str) -> Markup:
    """Mark up as code what a message puts `in backticks`."""
    pieces = enumerate(_IN_TICKS.split(message))
    return Markup().join(Markup("<code>{}</code>").format(s) if n % 2 else s for n, s in pieces)
