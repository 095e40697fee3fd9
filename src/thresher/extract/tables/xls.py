"""Read the sheets of an .xls workbook, with xlrd."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from types import ModuleType
from typing import Any

from thresher.extract.dates.formats import DAY_ZERO
from thresher.extract.document import BadPage
from thresher.extract.tables.grid import Cell, Line, check_size
from thresher.extract.tables.sheets import DAY_ZERO_OF_1904, Sheet, merge_cells, to_cell
from thresher.model.errors import import_extra

_ENCRYPTED_XLSX = "EncryptedPackage".encode("utf-16-le")
_DURATION = re.compile(r"\[[hms]+\]", re.IGNORECASE)
_HAS_PASSWORD = "the workbook has a password"


@contextmanager
def open_sheets(body: bytes) -> Iterator[list[Sheet]]:
    """Open the workbook's sheets."""
    with _open(body) as book:
        yield [
            Sheet(sheet.name, not sheet.visibility, partial(_lines, sheet))
            for sheet in book.sheets()
        ]


def day_zero(body: bytes) -> datetime:
    """Return the day from which the workbook counts its dates."""
    with _open(body) as book:
        return DAY_ZERO_OF_1904 if book.datemode else DAY_ZERO


def _xlrd() -> ModuleType:
    return import_extra("xlrd", "xlsx", "Reading an .xls file")


def _open(body: bytes) -> Any:
    if _ENCRYPTED_XLSX in body:  # which is kept in the container of the old format
        raise BadPage(_HAS_PASSWORD)
    options = {"formatting_info": True, "ragged_rows": True, "on_demand": True}
    try:
        return _xlrd().open_workbook(file_contents=body, logfile=io.StringIO(), **options)
    except _xlrd().XLRDError as error:
        if "encrypted" in str(error):
            raise BadPage(_HAS_PASSWORD) from error
        raise


def _lines(sheet: Any, max_rows: int | None) -> list[Line]:
    rows = range(sheet.nrows)[:max_rows]
    check_size(sum(map(sheet.row_len, rows)))
    xlrd = _xlrd()
    lines = [Line([_cell(cell, sheet.book, xlrd) for cell in sheet.row(row)]) for row in rows]
    merge_cells(lines, sheet.merged_cells)
    return lines


def _cell(cell: Any, book: Any, xlrd: ModuleType) -> Cell | None:
    value, kind = cell.value, cell.ctype
    if kind in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
        return None
    known = book.format_map.get(book.xf_list[cell.xf_index].format_key)
    number_format = (known and known.format_str) or ""
    if kind == xlrd.XL_CELL_BOOLEAN:
        value = bool(value)
    elif kind == xlrd.XL_CELL_ERROR:
        value = xlrd.error_text_from_code[value]
    elif kind == xlrd.XL_CELL_DATE and _DURATION.search(number_format):
        value = timedelta(days=value)
    elif kind == xlrd.XL_CELL_DATE and 0 <= value < 3_000_000:
        moment = xlrd.xldate_as_datetime(value, book.datemode)
        value = moment if value >= 1 else moment.time()
    return to_cell(value, number_format)
