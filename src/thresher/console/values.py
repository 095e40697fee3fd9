"""A record's values as text, and how two of them differ."""

import re

from markupsafe import Markup

from thresher.publish.export.text import as_text

_CONTEXT = 40
_IN_TICKS = re.compile("`([^`]+)`")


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
