"""Numbers, times, states and the values of records, as the pages show them."""

import re
import time
from datetime import UTC, datetime
from decimal import Decimal

from markupsafe import Markup

from thresher.publish.export.text import as_text

When = datetime | float | str
NOTHING = "–"

_CONTEXT = 40  # letters around a difference
_IN_TICKS = re.compile("`([^`]+)`")
_TONES = {
    "good": "ok done completed succeeded published created accepted active alive allowed indexed "
    "fetched no_new_content not_modified",
    "warn": "partial degraded retrying delayed deferred stale disallowed late",
    "bad": "failed failing dead blocked error removed rejected lost refused",
    "busy": "running leased working publishing",
    "held": "held schema_change quarantined paused",
}
_TONE_OF = {state: tone for tone, states in _TONES.items() for state in states.split()}


def tone(state: object) -> str:
    return _TONE_OF.get(str(state), "idle")


def words(name: object) -> str:
    return str(name).replace("_", " ")


def number(value: float | Decimal | None) -> str:
    if value is None:
        return NOTHING
    if isinstance(value, float):
        return f"{value:,.2f}".rstrip("0").removesuffix(".")
    return f"{value:,}"


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def percent(share: float | None) -> str:
    """Never rounded to all or to none, which would hide a few missing values."""
    if share is None:
        return NOTHING
    if 0.99 < share < 1:
        return ">99%"
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def size(count: float | None) -> str:
    if count is None:
        return NOTHING
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count:.0f} B"


def duration(seconds: float | None) -> str:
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
    return _utc(when).isoformat(timespec="seconds")


def moment(when: When | None, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return NOTHING if when is None else _utc(when).strftime(pattern)


def relative(when: When) -> str:
    past = time.time() - _utc(when).timestamp()
    for unit, scale in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if abs(past) >= max(scale, 5):
            span = f"{abs(past) // scale:,.0f} {unit}"
            return f"{span} ago" if past > 0 else f"in {span}"
    return "just now"


def cell(value: object, most: int) -> str:
    if value is None:
        return ""
    text = ", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    return text if len(text) <= most else text[: most - 1] + "…"


def differences(old: object, new: object, most: int) -> tuple[Markup, Markup]:
    """Each with the part that differs marked. A long text is cut around it, so that it shows."""
    one, other = (cell(value, 2**31) for value in (old, new))
    head = _alike_for(one, other)
    tail = _alike_for(one[head:][::-1], other[head:][::-1])
    is_text = isinstance(old, str | list) and isinstance(new, str | list)

    def marked(text: str) -> Markup:
        if not is_text:
            return Markup("{}").format(cell(text, most))
        before, middle, after = text[:head], text[head : len(text) - tail], text[len(text) - tail :]
        if len(text) > most:
            before, after = cell(before[::-1], _CONTEXT)[::-1], cell(after, _CONTEXT)
        middle = Markup("<mark>{}</mark>").format(cell(middle, most)) if middle else ""
        return Markup("{}{}{}").format(before, middle, after)

    return marked(one), marked(other)


def _alike_for(one: str, other: str) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def ticks(message: str) -> Markup:
    """What a message puts `in backticks`, as code."""
    pieces = enumerate(_IN_TICKS.split(message))
    return Markup().join(Markup("<code>{}</code>").format(s) if n % 2 else s for n, s in pieces)
