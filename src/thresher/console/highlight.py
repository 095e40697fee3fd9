"""Mark where an archived page shows a value. Of several places, it takes that nearest a key."""

import re
from html import escape
from typing import NamedTuple

from turbohtml import Element, Node

from thresher.extract.layout.tree import children

MARKED = "thresher-marked"  # the class of each place, and the id of the first
STYLE = (
    f".{MARKED}{{background:#ffe58a!important;color:#111!important;"
    "outline:2px solid #b8860b!important;scroll-margin:9rem}"
)
_MOST_PLACES = 2_000
_UNSHOWN = ("head", "script", "style", "template")


class Highlight(NamedTuple):
    """The value to mark, and the key of the record that has it."""

    value: str = ""
    key: str = ""  # of the record that has the value


def mark_in_page(root: Node, wanted: Highlight) -> None:
    """Mark the elements that show the value nearest the key, or all if there is no key.

    Without a value, the key is marked.
    """
    places, keys = _showing(root, wanted.value or wanted.key), _showing(root, wanted.key)
    lines = (reversed([key, *key.ancestors]) for key in keys)
    depths = {outer: depth for line in lines for depth, outer in enumerate(line)}

    def nearness(place: Element) -> int:
        return next((depths[outer] for outer in (place, *place.ancestors) if outer in depths), 0)

    nearest = max(map(nearness, places), default=0)
    for number, place in enumerate(place for place in places if nearness(place) == nearest):
        place.add_class(MARKED)
        if not number:
            place.attrs["id"] = MARKED


def marked_text(text: str, wanted: Highlight) -> str:
    """Return a plain text as HTML, with the occurrence of the value nearest the key marked."""
    value, keys = wanted.value or wanted.key, _occurrences(text, wanted.key)[:1]

    def distance(place: int) -> tuple[bool, int]:
        between = text[min(place, keys[0]) : max(place, keys[0])] if keys else ""
        leaves_the_row = "}" in between or ("\n" in between and text[:1] not in "{[")
        return leaves_the_row, len(between)

    start = min(_occurrences(text, value), key=distance, default=None)
    if start is None:
        return escape(text)
    mark = f'<mark id="{MARKED}" class="{MARKED}">{escape(value)}</mark>'
    return escape(text[:start]) + mark + escape(text[start + len(value) :])


def _occurrences(text: str, wanted: str) -> list[int]:
    """Return where it stands, but not as a part of a longer word or number."""
    whole = re.finditer(rf"(?<![\w.]){re.escape(wanted)}(?!\w|\.\d)", text) if wanted else ()
    return [found.start() for _, found in zip(range(_MOST_PLACES), whole, strict=False)]


def _showing(root: Node, text: str) -> list[Element]:
    """Return the innermost elements that have the text: those with nothing else, if any."""
    wanted = _squeezed(text)
    found: list[Element] = []
    waiting = [root] if wanted else []
    while waiting and len(found) < _MOST_PLACES:
        node = waiting.pop()
        inner = [part for part in children(node) if wanted in _squeezed(part.text)]
        waiting += reversed([part for part in inner if part.tag not in _UNSHOWN])
        if isinstance(node, Element) and not inner:
            found.append(node)
    return [element for element in found if _squeezed(element.text) == wanted] or found


def _squeezed(text: str) -> str:
    return "".join(text.split())
