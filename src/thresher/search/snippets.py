"""The stretch of a page's text that shows best why it was found."""

import re
from itertools import islice
from typing import NamedTuple

from thresher.search.words import shown

OPEN, CLOSE = "\x02", "\x03"  # around each match. Stored text holds neither
_MATCH = re.compile(f"{OPEN}([^{CLOSE}]*){CLOSE}")
_LENGTH, _LEAD = 240, 60  # characters in all, and before the first match
_MATCHES_WEIGHED = 200


class Snippet(NamedTuple):
    text: str
    marks: list[tuple[int, int]]  # where each match starts and ends


def cut(marked: str) -> Snippet:
    first = _best_start(marked)
    start = max(first - _LEAD, 0)
    if start and (space := re.search(r"\s", marked[start:first])):
        start += space.end()
    stretch = " ".join(shown(marked[start : start + 5 * _LENGTH]).split())
    is_cut = len(stretch) > _LENGTH or start + 5 * _LENGTH < len(marked)
    if len(stretch) > _LENGTH:
        end = stretch.rfind(" ", _LENGTH - 30, _LENGTH)
        stretch = stretch[: end if end > 0 else _LENGTH]
    text, marks = "…" * bool(start), []
    for number, piece in enumerate(re.split(f"[{OPEN}{CLOSE}]", stretch)):
        if number % 2 and piece:
            marks.append((len(text), len(text) + len(piece)))
        text += piece
    return Snippet(text + "…" * is_cut, marks)


def _best_start(marked: str) -> int:
    """That of the first match which has the most different ones close behind it."""
    found = islice(_MATCH.finditer(marked), _MATCHES_WEIGHED)
    matches = [(one.start(), one[1].lower()) for one in found]

    def variety(number: int) -> int:
        end = matches[number][0] + _LENGTH - _LEAD - 30
        return len({word for at, word in matches[number : number + 12] if at < end})

    return matches[max(range(len(matches)), key=variety)][0] if matches else 0
