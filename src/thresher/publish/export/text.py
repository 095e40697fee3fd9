"""Write the text formats: JSON Lines, JSON and CSV, all in UTF-8."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import BinaryIO

from thresher.model import jsontext
from thresher.model.table import Row, Table

# Spreadsheets skip leading space, and some read the full-width signs as the plain ones.
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_MOST_PLAIN_PLACES = 100


def as_text(value: object) -> str:
    """Format a value, with nothing lost, for a cell that can hold only text."""
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal):
        return format(value, "f") if abs(value.adjusted()) <= _MOST_PLAIN_PLACES else str(value)
    encoded = jsontext.dumps(value)
    return encoded.strip('"') if isinstance(value, date) else encoded


def write_jsonl(table: Table, rows: Iterable[Row], out: BinaryIO) -> int:
    """Write one JSON object a line, and return the number of rows."""
    count = 0
    for row in rows:
        out.write(_json_object(table, row) + b"\n")
        count += 1
    return count


def write_json(table: Table, rows: Iterable[Row], out: BinaryIO) -> int:
    """Write one JSON array, and return the number of rows."""
    count = 0
    out.write(b"[")
    for row in rows:
        out.write((b",\n" if count else b"\n") + _json_object(table, row))
        count += 1
    out.write(b"\n]\n" if count else b"]\n")
    return count


def write_csv(
    table: Table, rows: Iterable[Row], out: BinaryIO, *, raw: bool, guarded: Counter[str]
) -> int:
    """Write CSV with a header, and return the number of rows.

    Unless `raw`, text that a spreadsheet would run gets a `'`, and `guarded` counts it by column.
    """

    def cell(name: str, value: object) -> str:
        if not isinstance(value, str):
            return "" if value is None else as_text(value)
        if raw or not _FORMULA.match(value) or _NEGATIVE_NUMBER.fullmatch(value):
            return value
        guarded[name] += 1
        return "'" + value

    names = [column.name for column in table.columns]
    writer = csv.writer(codecs.getwriter("utf-8")(out))
    writer.writerow([cell(name, name) for name in names])
    count = 0
    for row in rows:
        writer.writerow([cell(name, row.get(name)) for name in names])
        count += 1
    return count


def _json_object(table: Table, row: Row) -> bytes:
    return jsontext.encode({column.name: row.get(column.name) for column in table.columns})
