"""Read the sheets of an Excel workbook as grids, with the types that their cells have."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any

from thresher.extract.dates.formats import DAY_ZERO
from thresher.extract.document import BadPage
from thresher.extract.tables.grid import Cell, Line, Value, check_size
from thresher.model.errors import Unreadable, import_extra

_INFLATED_BYTES = 100_000_000
_HEAD_ROWS = 100
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s[^<>]*?ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")
_NOT_CALCULATED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^<>]*t="str")[^<>]*><f\b[^<>]*>(?:[^<>]*</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_FROM_1904 = re.compile(rb"date1904=[\"'](1|true)")
_PADDED = re.compile(r"0[0 -]*0")
_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|\\.')


def read_sheets(
    body: bytes, name: str, fits: Callable[[list[Line]], bool] | None
) -> list[list[Line]]:
    """Return the sheet of this name. For `table` or `*`, each visible one that fits, or the first.

    With nothing to fit, as for a draft, it is the fullest, since the first may be a cover.
    """
    openpyxl = import_extra("openpyxl", "xlsx", "Reading an xlsx file")
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles and other extras
            _check_archive(archive)
            # Only when read-only does it leave merged ranges, however vast, unexpanded.
            book = openpyxl.load_workbook(
                io.BytesIO(body), read_only=True, data_only=True, keep_links=False
            )

            def read(sheet: Any, max_rows: int | None = None) -> list[Line]:
                lines = _lines(sheet, max_rows)
                _apply_formulas_and_merges(
                    lines, archive.read(sheet._worksheet_path), openpyxl.utils.range_boundaries
                )
                return [line for line in lines if line.filled]

            chosen = _sheets_named(book.worksheets, name)
            if len(chosen) > 1 and fits:
                chosen = [sheet for sheet in chosen if fits(read(sheet, _HEAD_ROWS))] or chosen[:1]
            elif len(chosen) > 1:
                chosen = [max(chosen, key=lambda sheet: _count_filled(read(sheet, _HEAD_ROWS)))]
            tables: list[list[Line]] = []
            for sheet in chosen:
                tables.append(read(sheet))
                check_size(sum(len(line.cells) for lines in tables for line in lines))
    except BadPage:
        raise
    except Exception as error:  # a damaged workbook fails in openpyxl in every possible way
        reason = "the file is not a readable xlsx workbook: it is damaged or cut short"
        raise BadPage(reason, None, f"{type(error).__name__}: {error}"[:300]) from error
    return tables


def _count_filled(lines: list[Line]) -> int:
    return sum(len(line.filled) for line in lines if len(line.filled) > 1)


@lru_cache(maxsize=1)
def day_zero(body: bytes) -> datetime | None:
    """Return the day from which a workbook counts its dates, or None if the body is no workbook."""
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive, archive.open("xl/workbook.xml") as file:
            is_from_1904 = _FROM_1904.search(file.read(65536))
    except (zipfile.BadZipFile, KeyError):
        return None
    return datetime(1904, 1, 1) if is_from_1904 else DAY_ZERO


def _check_archive(archive: zipfile.ZipFile) -> None:
    """Raise BadPage for a workbook that could exhaust memory when it is inflated or parsed."""
    members = archive.infolist()
    if sum(member.file_size for member in members) > _INFLATED_BYTES:
        raise BadPage("the workbook inflates to more than 100 MB")
    for member in members:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadPage("the workbook is compressed in a way that Excel does not use")
        # In pieces, so that a member that understates its size fails before it is inflated whole.
        with archive.open(member) as file:
            seen = b""
            while piece := file.read(65536):
                seen = seen[-8:] + piece.replace(b"\0", b"")
                if b"<!ENTITY" in seen and "/media/" not in member.filename:
                    raise BadPage("the workbook declares XML entities, which are never expanded")


def _sheets_named(every: list[Any], name: str) -> list[Any]:
    found = [sheet for sheet in every if sheet.title.strip().casefold() == name.strip().casefold()]
    if not found and name in ("table", "*"):
        found = [sheet for sheet in every if sheet.sheet_state == "visible"]
    return found


def _lines(sheet: Any, max_rows: int | None) -> list[Line]:
    sheet.reset_dimensions()  # the stated size is often wrong, and rows beyond it would be lost
    lines: list[Line] = []
    size = 0
    for row in islice(sheet.iter_rows(), max_rows):
        size += len(row) + 1
        check_size(size)
        values = map(_cell_value, row)
        lines.append(Line([None if value is None else Cell(value, str(value)) for value in values]))
    return lines


def _apply_formulas_and_merges(lines: list[Line], source: bytes, bounds: Any) -> None:
    """Add what openpyxl does not tell: formulas that have no result, and merged cells."""
    for reference in _NOT_CALCULATED.findall(source):
        column, row, _, _ = bounds(reference.decode())
        problem = Unreadable("the cell is a formula that was saved without its result")
        if row <= len(lines):
            lines[row - 1].cells[column - 1] = Cell(problem, "=")
    width = max((len(line.cells) for line in lines), default=0)
    size = 0
    for reference in _MERGED.findall(source):
        left, top, right, bottom = bounds(reference.decode())
        right = min(right, width)
        if top <= len(lines) and (cell := lines[top - 1].at(left - 1)):
            for line in lines[top - 1 : bottom]:
                size += max(right - len(line.cells), right - left + 1)
                check_size(size)
                line.cells += [None] * (right - len(line.cells))
                line.cells[left - 1 : right] = [cell] * (right - left + 1)


def _cell_value(cell: Any) -> Value:
    value = cell.value
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return value.replace("_x000D_", "").strip() or None
    if isinstance(value, datetime):
        shows_time = re.search("[hs]", _LITERALS.sub("", cell.number_format), re.IGNORECASE)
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
        pattern = re.sub(r'[\\"]', "", cell.number_format.partition(";")[0])
        if _PADDED.fullmatch(pattern):
            return _padded(value, pattern)
    typed: Value = value
    return typed


def _padded(number: int, pattern: str) -> str:
    digits = list(str(number).zfill(pattern.count("0")))
    shown = [digits.pop() if mark == "0" else mark for mark in reversed(pattern)]
    return "".join(digits + shown[::-1])
