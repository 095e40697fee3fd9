"""Read a table's rows, and find their cells by header, so that columns may move."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from thresher.extract import markup
from thresher.extract.document import BadPage, Document
from thresher.extract.markup import Element
from thresher.extract.tables.grid import (
    MAX_CELLS,
    Cell,
    Line,
    Value,
    is_banner,
    is_marked_as_header,
    split_head,
    width_of,
    without_titles,
)
from thresher.extract.tables.html import html_tables
from thresher.extract.tables.xlsx import read_sheets
from thresher.model import limits
from thresher.model.charsets import decode_start
from thresher.model.csvfile import TruncatedCsv, blank_title_lines, detect_delimiter, split_csv
from thresher.model.errors import Unreadable

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SHEET_TYPE = re.compile(r"csv|(comma|tab)-separated|/tsv|excel|spreadsheetml")
_SHEET_NAME = re.compile(r"\.(csv|tsv|xls[xm]?)[\"']?(;|$)", re.IGNORECASE)
_VAGUE_TYPES = ("", "text/plain", "application/octet-stream", "binary/octet-stream")
_MARKUP = re.compile(r"\s*<([!?]|[a-z][\w:]*[\s/>])", re.IGNORECASE)
# Sorting arrows come and go with the order of the rows.
_IGNORED = re.compile(r"[\s\xad\u200b-\u200f\u2060\ufeff▲▼△▽▴▾↑↓↕⇅]+")
_MAX_HEADER_ROWS = 10
_MAX_LISTED = 40


class _Columns:
    """The columns of one table, by the names that its header rows give them."""

    def __init__(self, head: list[Line]) -> None:
        self.width = width_of(head)
        self.labels: list[str] = []
        self._by_full_name: dict[str, set[int]] = {}
        self._by_suffix: dict[str, set[int]] = {}
        self._found: dict[str, list[int]] = {}
        self._descriptions: dict[str, str] = {}
        # A header over every column is a title, which a whole name may leave out.
        titles = int(len(head) > 1 and is_banner(head[0], self.width))
        for column in range(self.width):
            cells = dict.fromkeys(line.at(column) for line in head[-_MAX_HEADER_ROWS:])
            parts = [markup.collapse(cell.text) for cell in cells if cell and _normalize(cell.text)]
            self.labels.append(" ".join(parts))
            for start in range(len(parts)):
                for joint in " />":
                    names = self._by_suffix if start > titles else self._by_full_name
                    names.setdefault(_normalize(joint.join(parts[start:])), set()).add(column)

    def find(self, header: str) -> list[int]:
        if header not in self._found:
            key = _normalize(header)
            self._found[header] = sorted(
                self._by_full_name.get(key) or self._by_suffix.get(key) or ()
            )
        return self._found[header]

    def describe(self, header: str) -> str:
        """List, for a message, the headers that fit this name, or else all. Each row may ask."""
        if header not in self._descriptions:
            columns = self.find(header) or range(self.width)
            labels = [f'"{self.labels[at][:60]}"' for at in columns if self.labels[at]]
            more = ", …" if labels[_MAX_LISTED:] else ""
            self._descriptions[header] = ", ".join(labels[:_MAX_LISTED]) + more
        return self._descriptions[header]


class TableRow:
    """One data row of a table. `node` is its `<tr>`, if it is from HTML."""

    def __init__(self, line: Line, columns: _Columns) -> None:
        self.node: Element | None = line.node
        self._line, self._columns = line, columns

    def cells(self) -> Iterator[tuple[str, Value]]:
        """Yield the header and value of each named cell that can be read."""
        for header in filter(None, self._columns.labels):
            with suppress(Unreadable):
                if (value := self.cell(header)) is not None:
                    yield header, value

    def cell(self, header: str) -> Value:
        """Return the cell under a header. Raise Unreadable unless the header names just one.

        It is None where the row stops short, or a spreadsheet's cell is blank.
        """
        columns = self._columns
        found = columns.find(header)
        if not found:
            every = columns.describe(header)
            raise Unreadable(f'the table has no column "{header}"; its headers are {every}')
        # Past the row's end, one column says as much as all.
        cell, *others = {self._line.at(column) for column in found[: len(self._line.cells) + 1]}
        if others:
            raise Unreadable(f'"{header}" fits several columns: {columns.describe(header)}')
        value = cell.value if cell else None
        if isinstance(value, Unreadable):
            raise Unreadable(*value.args)
        return value


def is_spreadsheet(document: Document) -> bool:
    """Return True if the body is a workbook or CSV, by its content, its type or its name."""
    body = document.response.body
    if body.startswith(_ZIP) and b"xl/workbook" in body:
        return True
    start = decode_start(body, 20_000)
    if _MARKUP.match(start) or body.startswith(b"%PDF-"):  # whatever it is called
        return False
    if _is_named_as_sheet(document):
        return True
    if document.media_type not in _VAGUE_TYPES or start.lstrip().startswith(("{", "[")):
        return False
    if "\0" in start or body.startswith((_ZIP, b"\x1f\x8b")):
        return False
    delimiter = detect_delimiter(start.replace("\r\n", "\n").replace("\r", "\n"))
    lines = [line for line in start.splitlines() if line.strip()]
    delimited = sum(delimiter in line for line in lines) if delimiter else 0
    return delimited > max(1, len(lines) / 2)


def read_table(document: Document, table: str) -> list[TableRow]:
    """Return the data rows of the tables that `table` names: a CSS selector, or a sheet."""
    wanted = document.source.columns_read(table) if document.source else []
    fits = partial(_has_columns, wanted)
    if is_spreadsheet(document):
        headers = {
            _normalize(header) for record in wanted for column in record for header in column
        }
        found = _sheets(document, table, headers, lambda lines: fits(without_titles(lines)))
        return [row for lines in found for row in _data_rows(*split_head(without_titles(lines)))]
    is_markup = _MARKUP.match(decode_start(document.response.body, 1000))
    if document.format in ("binary", "json") and not is_markup:  # many an .xls is HTML
        raise BadPage("the page is not HTML, CSV or xlsx, so it has no table", document.media_type)
    rows: list[TableRow] = []
    waiting: list[Line] = []
    for lines in html_tables(document.markup, table, fits):
        head, body = split_head(lines)
        # A header that stays put while the rows scroll is a table of its own.
        is_headless = head and not is_marked_as_header(head[0])
        if waiting and is_headless and width_of(waiting) == width_of(head):
            head, body = waiting, lines
        waiting = head if head and not body and is_marked_as_header(head[0]) else []
        rows += _data_rows(head, body)
    if not rows and not waiting and _is_named_as_sheet(document):
        raise BadPage("the site sent a web page in place of the spreadsheet")
    return rows


def _has_columns(wanted: list[set[frozenset[str]]], lines: list[Line]) -> bool:
    """Return True if the table has a record's columns, or all but one of many.

    A header that was renamed is then named in a dead letter.
    """
    if not (head := split_head(lines)[0]):
        return False
    columns = _Columns(head)
    counts = (
        (sum(any(map(columns.find, headers)) for headers in record), len(record))
        for record in wanted
    )
    return any(found == asked > 0 or found == asked - 1 >= 3 for found, asked in counts)


def _is_named_as_sheet(document: Document) -> bool:
    response = document.response
    names = (re.split("[?#]", response.url)[0], response.header("content-disposition") or "")
    return bool(_SHEET_TYPE.search(document.media_type)) or any(map(_SHEET_NAME.search, names))


def _sheets(
    document: Document, table: str, headers: set[str], fits: Callable[[list[Line]], bool]
) -> list[list[Line]]:
    body = document.response.body
    if body.startswith(_ZIP):
        return read_sheets(body, table, fits if headers else None)
    if body.startswith(_OLD_EXCEL):
        raise BadPage("the workbook is an old .xls or has a password; only open xlsx is read")
    if document.format == "json" and "json" in document.media_type:
        raise BadPage("the site sent JSON in place of the spreadsheet", document.text[:200])
    try:
        text = blank_title_lines(document.text, lambda cell: _normalize(cell) in headers)
        rows = split_csv(text, max_cells=MAX_CELLS, max_rows=limits.ROWS_PER_PAGE, may_be_cut=True)
    except TruncatedCsv as error:
        raise BadPage(f"the file seems to be cut short: {error}") from error
    except ValueError as error:
        raise BadPage(f"the file is not readable CSV: {error}") from error
    return [[Line([Cell(text, text) if text else None for text in row]) for row in rows]]


def _normalize(text: str) -> str:
    return _IGNORED.sub("", unicodedata.normalize("NFKC", text)).casefold()


def _data_rows(head: list[Line], body: list[Line]) -> list[TableRow]:
    if not head:
        return []
    columns = _Columns(head)
    repeats = {_signature(line) for line in head}
    is_flat = all(is_banner(line, columns.width) for line in head[:-1])
    names = sorted(_signature(head[-1])) if is_flat else None
    width = max((at + 1 for line in head for at, text in enumerate(line.texts) if text), default=0)
    rows: list[TableRow] = []
    for line in body:
        signature = _signature(line)
        if width > 1 and sorted(signature) == names:
            columns = _Columns([*head[:-1], line])  # the header again, perhaps in another order
        elif not (is_banner(line, width) or (width > 1 and signature in repeats)):
            rows.append(TableRow(line, columns))
    return rows


def _signature(line: Line) -> tuple[str, ...]:
    return tuple(cell.text.casefold() for cell in line.filled)
