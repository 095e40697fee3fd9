"""Read the sheets of an OpenDocument workbook, with odfdo."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any

from thresher.extract.dates.formats import DAY_ZERO
from thresher.extract.document import BadPage
from thresher.extract.tables.grid import Cell, Line, check_size
from thresher.extract.tables.sheets import Sheet, merge_cells, to_cell
from thresher.model.errors import Unreadable, import_extra

_PADDED = re.compile(r"0[\d -]*\d")


@contextmanager
def open_sheets(body: bytes) -> Iterator[list[Sheet]]:
    """Open the workbook's sheets."""
    book = _open(body)
    yield [
        Sheet(table.name, book.get_table_displayed(table.name), partial(_lines, table))
        for table in book.body.get_elements("table:table")
    ]


def day_zero(body: bytes) -> datetime:
    """Return the day from which the workbook counts its dates."""
    stated = _open(body).body.xpath("table:calculation-settings/table:null-date/@table:date-value")
    return datetime.fromisoformat(stated[0]) if stated else DAY_ZERO


def _open(body: bytes) -> Any:
    odfdo = import_extra("odfdo", "xlsx", "Reading an .ods file")
    book = odfdo.Document(io.BytesIO(body))
    if b"encryption-data" in book.container.get_part("META-INF/manifest.xml"):
        raise BadPage("the workbook has a password")
    return book


def _lines(table: Any, max_rows: int | None) -> list[Line]:
    """Expand repeated rows and cells, but not the million empty ones that end a sheet."""
    lines: list[Line] = []
    merged: list[tuple[int, int, int, int]] = []
    top = size = 0
    for row in islice(table.get_elements("descendant::table:table-row"), max_rows):
        cells: list[Cell | None] = []
        left, repeats = 0, row.repeated or 1
        for element in row.children:
            count = element.repeated or 1
            if cell := _cell(element):
                check_size(size + top + (left + count) * repeats)
                cells += [None] * (left - len(cells))
                cells += [Cell(cell.value, cell.text) for _ in range(count)]
                down, across = (_span(element, way) for way in ("rows", "columns"))
                merged += [(top, top + down, left, left + across)] * (down * across > 1)
            left += count
        if cells:
            size += len(cells) * repeats
            lines += [Line([]) for _ in range(top - len(lines))]
            lines += [Line(list(cells)) for _ in range(repeats)]
        top += repeats
    merge_cells(lines, merged)
    return lines


def _span(element: Any, way: str) -> int:
    return int(element.get_attribute(f"table:number-{way}-spanned") or 1)


def _cell(element: Any) -> Cell | None:
    shown = "\n".join(line.inner_text for line in element.get_elements("text:p"))
    kind = element.get_attribute("office:value-type")
    if kind is None and not shown and element.get_attribute("table:formula"):
        return Cell(Unreadable("the cell is a formula that was saved without its result"), "=")
    if kind in (None, "string"):  # an error is a string with no value but what it shows
        return to_cell(shown or element.get_attribute_string("office:string-value"), None)
    value = element.value
    if type(value) is int and _PADDED.fullmatch(shown) and int(re.sub("[ -]", "", shown)) == value:
        value = shown
    elif isinstance(value, Decimal):
        value = float(value)
    elif isinstance(value, timedelta) and timedelta() <= value < timedelta(days=1):
        value = (datetime.min + value).time()
    elif shown in ("TRUE", "FALSE"):
        value = bool(value)
    return to_cell(value, "hh" if ":" in shown else None)
