"""Whether the short last row of a CSV file is a row that was cut off, or a footer."""

import re
from collections.abc import Sequence

_DIGIT = re.compile(r"\d")
_LABEL = re.compile(
    r"[#*©(\[=]|--|[^:]*:(\s|$)"
    r"|((grand |sub)?tota(ls?|le|al|ux)|summ?[ae]?|gesamt|count|end of"
    r"|(export|generat|print|creat|updat|download)ed)\b",
    re.IGNORECASE,
)


def is_cut_off(last: Sequence[str], above: Sequence[Sequence[str]], width: int) -> bool:
    """`above` are the rows between it and the header, which has `width` cells.

    It is cut off if it alone is short, and starts as they do.
    """
    if len(last) >= width or not above or any(len(row) < width for row in above):
        return False
    first, firsts = last[0], [row[0] for row in above]
    if _is_label(first) and not any(map(_is_label, firsts)):
        return False
    if len(last) == 1 and not _has_figures(firsts):
        # Under a column of words, a few more words could as well be a note.
        return any(one.startswith(first) for one in firsts)
    return all(
        _fits(cell, [row[at] for row in above if row[at]], is_whole=at < len(last) - 1)
        for at, cell in enumerate(last)
    )


def _is_label(cell: str) -> bool:
    """A row of totals may also leave its first cell blank."""
    return not cell or _LABEL.match(cell) is not None


def _has_figures(column: Sequence[str]) -> bool:
    return any(column) and all(_DIGIT.search(value) for value in column if value)


def _fits(cell: str, column: Sequence[str], *, is_whole: bool) -> bool:
    """Anything fits among words. Among codes, numbers or dates, only one more of them does."""
    if not cell or not _has_figures(column):
        return True
    if _DIGIT.search(cell):
        return len(cell.split()) <= max(len(value.split()) for value in column)
    return not is_whole and any(value.startswith(cell) for value in column)
