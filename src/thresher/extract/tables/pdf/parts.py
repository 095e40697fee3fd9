"""The part of a table that is on one page, and what its cells' text says about them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from thresher.extract.tables.grid import Cell, Line
from thresher.model.errors import Unreadable

# How many of the wanted columns a header has, or 0 if it is another table's.
Score = Callable[[list[Line]], int]

OVERRUN = Unreadable("the cell's text runs into the next column of the PDF")

_FIGURE = re.compile(r"\S*\d\S*|(?:\S{1,3} )?[-+−]?\d[\d\s.,']*(?: ?\S{1,3})?")
_BROKEN_AT_HYPHEN = re.compile(r"(?<=\w-)\n")


@dataclass
class Part:
    """A table's rows on one page, with its header, which may be from an earlier page."""

    head: list[Line]
    body: list[Line]
    layout: Any  # what its reader needs to go on with it on the next page
    continues_row: bool = False  # its first row is the rest of the last row of the part before


def to_cell(lines: Iterable[str]) -> Cell | None:
    """Return a cell with these lines of text joined, or None if it is blank."""
    text = " ".join(_BROKEN_AT_HYPHEN.sub("", "\n".join(filter(None, lines))).split())
    if "(cid:" in text:
        return Cell(Unreadable("the PDF's font does not say which letters the cell has"), text)
    return Cell(text, text) if text else None


def is_figure(text: str) -> bool:
    """Return True for a number, a code or a date in digits, which is never wrapped."""
    return _FIGURE.fullmatch(text[:100]) is not None


def figure_columns(rows: Sequence[Sequence[str]]) -> set[int]:
    """Return the columns in which most texts are figures."""
    filled = ([text for text in column if text] for column in zip(*rows, strict=False))
    return {at for at, texts in enumerate(filled) if 2 * sum(map(is_figure, texts)) > len(texts)}
