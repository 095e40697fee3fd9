"""What the formats of workbooks share: sheets, the types of cells, and merged cells."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from thresher.extract.tables.grid import Cell, Line, Value, check_size

DAY_ZERO_OF_1904 = datetime(1904, 1, 1)

_PADDED = re.compile(r"0[0 -]*0")
_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|\\.')


class Sheet(NamedTuple):
    """One sheet. `read` returns its rows, empty ones included: all, or up to a number."""

    name: str
    is_visible: bool
    read: Callable[[int | None], list[Line]]


def merge_cells(lines: list[Line], ranges: Iterable[tuple[int, int, int, int]]) -> None:
    """Spread the first cell of each range over it. A range is a slice of rows, then of columns."""
    width = max((len(line.cells) for line in lines), default=0)
    size = 0
    for top, bottom, left, right in ranges:
        right = min(right, width)
        if top < len(lines) and (cell := lines[top].at(left)):
            for line in lines[top:bottom]:
                size += max(right - len(line.cells), right - left)
                check_size(size)
                line.cells += [None] * (right - len(line.cells))
                line.cells[left:right] = [cell] * (right - left)


def to_cell(value: Any, number_format: str | None) -> Cell | None:
    """Return a cell with the value that its format shows, or None if it is blank."""
    typed = _typed(value, number_format or "")
    return None if typed is None else Cell(typed, str(typed))


def _typed(value: Any, number_format: str) -> Value:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return value.replace("_x000D_", "").strip() or None
    if isinstance(value, datetime):
        shows_time = re.search("[hs]", _LITERALS.sub("", number_format), re.IGNORECASE)
        return value if shows_time or value.time() != time() else value.date()
    if isinstance(value, time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, float):
        # Excel keeps fifteen digits; the rest is noise from binary arithmetic.
        value = int(value) if value.is_integer() and abs(value) < 1e15 else Decimal(f"{value:.15g}")
    if isinstance(value, int) and value >= 0:
        pattern = re.sub(r'[\\"]', "", number_format.partition(";")[0])
        if _PADDED.fullmatch(pattern):
            return _padded(value, pattern)
    typed: Value = value
    return typed


def _padded(number: int, pattern: str) -> str:
    digits = list(str(number).zfill(pattern.count("0")))
    shown = [digits.pop() if mark == "0" else mark for mark in reversed(pattern)]
    return "".join(digits + shown[::-1])
