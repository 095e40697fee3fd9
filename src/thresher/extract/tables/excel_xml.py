"""Read the sheets of a workbook in the XML of Excel 2003, which many sites export as ".xls"."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any

from thresher.extract.body import BadPage
from thresher.extract.dates.formats import DAY_ZERO
from thresher.extract.tables.grid import Line, check_size
from thresher.extract.tables.sheets import DAY_ZERO_OF_1904, Sheet, merge_cells, to_cell

NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"

_SS = f"{{{NAMESPACE}}}"
_TYPES: dict[str | None, Any] = {
    "Number": float,
    "Boolean": lambda text: text == "1",
    "DateTime": datetime.fromisoformat,
}


@contextmanager
def open_sheets(body: bytes) -> Iterator[list[Sheet]]:
    """Open the workbook's sheets."""
    from xml.etree import ElementTree

    if b"<!ENTITY" in body.replace(b"\0", b""):
        raise BadPage("the workbook declares XML entities, which are never expanded")
    book = ElementTree.fromstring(body.lstrip())
    formats = {
        style.get(f"{_SS}ID"): number.get(f"{_SS}Format")
        for style in book.iter(f"{_SS}Style")
        for number in style.iter(f"{_SS}NumberFormat")
    }
    yield [
        Sheet(
            sheet.get(f"{_SS}Name", ""),
            "Hidden" not in sheet.findtext("{*}WorksheetOptions/{*}Visible", ""),
            partial(_lines, sheet, formats),
        )
        for sheet in book.iter(f"{_SS}Worksheet")
    ]


def day_zero(body: bytes) -> datetime:
    """Return the day from which the workbook counts its dates."""
    return DAY_ZERO_OF_1904 if b"<Date1904" in body else DAY_ZERO


def _lines(sheet: Any, formats: dict[Any, Any], max_rows: int | None) -> list[Line]:
    lines: list[Line] = []
    merged = []
    size = 0
    for row in islice(sheet.iter(f"{_SS}Row"), max_rows):
        top = _number(row, "Index", len(lines) + 1) - 1
        check_size(top)
        lines += [Line([]) for _ in range(top + 1 - len(lines))]
        cells = lines[top].cells
        for cell in row.findall(f"{_SS}Cell"):
            left = _number(cell, "Index", len(cells) + 1) - 1
            right = left + 1 + _number(cell, "MergeAcross", 0)
            size += right - len(cells)
            check_size(size)
            cells += [None] * (right - len(cells))
            cells[left] = to_cell(_value(cell), formats.get(cell.get(f"{_SS}StyleID")))
            merged.append((top, top + 1 + _number(cell, "MergeDown", 0), left, right))
    merge_cells(lines, merged)
    return lines


def _number(element: Any, name: str, default: int) -> int:
    return int(element.get(f"{_SS}{name}", default))


def _value(cell: Any) -> Any:
    data = cell.find(f"{_SS}Data")
    text = "" if data is None else "".join(data.itertext())
    return _TYPES.get(data.get(f"{_SS}Type"), str)(text) if text else None
