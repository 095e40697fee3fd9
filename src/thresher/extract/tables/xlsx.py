"""Read the sheets of an .xlsx workbook, with openpyxl."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any

from thresher.extract.dates.formats import DAY_ZERO
from thresher.extract.tables.grid import Cell, Line, check_size
from thresher.extract.tables.sheets import DAY_ZERO_OF_1904, Sheet, merge_cells, to_cell
from thresher.model.errors import Unreadable, import_extra

_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s[^<>]*?ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")
_NOT_CALCULATED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^<>]*t="str")[^<>]*><f\b[^<>]*>(?:[^<>]*</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_FROM_1904 = re.compile(rb"date1904=[\"'](1|true)")


@contextmanager
def open_sheets(body: bytes) -> Iterator[list[Sheet]]:
    """Open the workbook's sheets."""
    openpyxl = import_extra("openpyxl", "xlsx", "Reading an xlsx file")
    with zipfile.ZipFile(io.BytesIO(body)) as archive, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and other extras
        # Only when read-only does it leave merged ranges, however vast, unexpanded.
        book = openpyxl.load_workbook(
            io.BytesIO(body), read_only=True, data_only=True, keep_links=False
        )

        def read(sheet: Any, max_rows: int | None) -> list[Line]:
            lines = _lines(sheet, max_rows)
            _apply_formulas_and_merges(
                lines, archive.read(sheet._worksheet_path), openpyxl.utils.range_boundaries
            )
            return lines

        yield [
            Sheet(sheet.title, sheet.sheet_state == "visible", partial(read, sheet))
            for sheet in book.worksheets
        ]


def day_zero(body: bytes) -> datetime | None:
    """Return the day from which the workbook counts its dates, or None if the body is none."""
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive, archive.open("xl/workbook.xml") as file:
            is_from_1904 = _FROM_1904.search(file.read(65536))
    except (zipfile.BadZipFile, KeyError):
        return None
    return DAY_ZERO_OF_1904 if is_from_1904 else DAY_ZERO


def _lines(sheet: Any, max_rows: int | None) -> list[Line]:
    sheet.reset_dimensions()  # the stated size is often wrong, and rows beyond it would be lost
    lines: list[Line] = []
    size = 0
    for row in islice(sheet.iter_rows(), max_rows):
        size += len(row) + 1
        check_size(size)
        lines.append(Line([to_cell(cell.value, cell.number_format) for cell in row]))
    return lines


def _apply_formulas_and_merges(lines: list[Line], source: bytes, bounds: Any) -> None:
    """Add what openpyxl does not tell: formulas that have no result, and merged cells."""
    for reference in _NOT_CALCULATED.findall(source):
        column, row, _, _ = bounds(reference.decode())
        problem = Unreadable("the cell is a formula that was saved without its result")
        if row <= len(lines):
            lines[row - 1].cells[column - 1] = Cell(problem, "=")
    corners = (bounds(reference.decode()) for reference in _MERGED.findall(source))
    merge_cells(lines, ((top - 1, end, left - 1, right) for left, top, right, end in corners))
