"""Write Excel workbooks. What a typed cell would round or shift is written as text."""

import re
import shutil
from collections.abc import Iterable
from datetime import UTC, date, datetime
from decimal import Decimal
from types import ModuleType
from typing import Any, BinaryIO

from thresher.archive import disk
from thresher.model.errors import ThresherError, import_extra
from thresher.model.table import Row, Table
from thresher.publish.export.text import as_text

SHEET_ROWS = 1_048_575  # below the header
_SHEET_COLUMNS = 16_384
_CELL_LENGTH = 32_767  # in UTF-16 units
_NUMBER_DIGITS = 15
# Excel has no earlier years, and counts a 29 February 1900 that never was.
_FIRST_DAY = date(1900, 3, 1)
_OTHER_FORMATS = "Export as csv, jsonl or parquet"


def library() -> ModuleType:
    """Import XlsxWriter, or raise an error that names the extra."""
    return import_extra("xlsxwriter", "xlsx", "Writing xlsx")


def write(table: Table, rows: Iterable[Row], out: BinaryIO) -> int:
    """Write the rows on as many sheets as they need, and return how many rows there were."""
    if len(table.columns) > _SHEET_COLUMNS:
        raise ThresherError(f"xlsx holds at most {_SHEET_COLUMNS:,} columns. {_OTHER_FORMATS}")
    xlsxwriter = library()
    # Built aside: a zip is finished by seeking, and a failure must leave no row files behind.
    with disk.temporary_folder() as scratch:
        built = scratch / "export.xlsx"
        options = {"constant_memory": True, "tmpdir": str(scratch), "use_zip64": True}
        workbook = xlsxwriter.Workbook(str(built), options)
        try:
            count = _Sheets(workbook, table).fill(rows)
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from error
        finally:
            # Short of zipping a workbook that has failed, nothing public closes these.
            for sheet in workbook.worksheets():
                sheet.row_data_fh.close()
        with built.open("rb") as file:
            shutil.copyfileobj(file, out)
    return count


class _Sheets:
    def __init__(self, workbook: Any, table: Table) -> None:
        self._workbook = workbook
        self._table = table
        self._header = workbook.add_format({"bold": True})
        self._date = workbook.add_format({"num_format": "yyyy-mm-dd"})
        self._datetime = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._integer = workbook.add_format({"num_format": "0"})
        # The text format keeps "=1+1" text even after someone edits the cell.
        self._text = workbook.add_format({"num_format": "@"})
        self._sheet = self._add_sheet()

    def fill(self, rows: Iterable[Row]) -> int:
        count = 0
        for row in rows:
            if count and count % SHEET_ROWS == 0:
                self._sheet = self._add_sheet()
            for place, column in enumerate(self._table.columns):
                value = row.get(column.name)
                if value is not None and not self._put(count % SHEET_ROWS + 1, place, value):
                    raise ThresherError(
                        f'"{column.name}" in row {count + 1} is longer than the '
                        f"{_CELL_LENGTH:,} characters that an xlsx cell holds. {_OTHER_FORMATS}"
                    )
            count += 1
        return count

    def _add_sheet(self) -> Any:
        number = len(self._workbook.worksheets()) + 1
        sheet = self._workbook.add_worksheet(_sheet_name(self._table.name, number))
        sheet.freeze_panes(1, 0)
        for place, column in enumerate(self._table.columns):
            sheet.set_column(place, place, max(20, min(len(column.name) + 2, 60)))
            sheet.write_string(0, place, column.name, self._header)
        return sheet

    def _put(self, line: int, place: int, value: object) -> bool:
        """Write one cell. Return False if it is too long."""
        if isinstance(value, bool):
            self._sheet.write_boolean(line, place, value)
        elif isinstance(value, int | Decimal) and _fits_number(value):
            style = self._integer if isinstance(value, int) else None
            self._sheet.write_number(line, place, float(value), style)
        elif isinstance(value, datetime) and _fits_datetime(value):
            moment = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
            self._sheet.write_datetime(line, place, moment, self._datetime)
        elif type(value) is date and value >= _FIRST_DAY:
            self._sheet.write_datetime(line, place, value, self._date)
        else:
            text = as_text(value)
            if len(text.encode("utf-16-le")) > 2 * _CELL_LENGTH:
                return False
            # Excel shows a long value in the text format as "####".
            self._sheet.write_string(line, place, text, self._text if len(text) < 256 else None)
        return True


def _fits_number(value: int | Decimal) -> bool:
    number = Decimal(value)
    if not number.is_finite() or not -300 < number.adjusted() < _NUMBER_DIGITS:
        return False
    return not any(number.as_tuple().digits[_NUMBER_DIGITS:])


def _fits_datetime(value: datetime) -> bool:
    # A day's margin at each end leaves room for the shift to UTC. Excel keeps milliseconds.
    return _FIRST_DAY < value.date() < date.max and value.microsecond % 1000 == 0


def _sheet_name(table: str, number: int) -> str:
    suffix = f" ({number})" if number > 1 else ""
    name = re.sub(r"[^\w .-]|[^\x00-\uffff]", "_", table) or "rows"
    if name.lower() == "history":  # reserved by Excel
        name += "_"
    return name[: 31 - len(suffix)] + suffix
