"""Read the rows of a table, in whatever format the page has it."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from thresher.extract.document import BadPage, Document, Member
from thresher.extract.pdf import is_pdf
from thresher.extract.tables import arrays, workbooks
from thresher.extract.tables.columns import Columns, Wanted, normalize
from thresher.extract.tables.columns import TableRow as TableRow
from thresher.extract.tables.grid import (
    MAX_CELLS,
    Cell,
    Line,
    is_banner,
    is_marked_as_header,
    split_head,
    width_of,
    without_titles,
)
from thresher.extract.tables.html import html_tables
from thresher.extract.zips import STARTS as ZIP_STARTS
from thresher.model import limits
from thresher.model.charsets import decode_start
from thresher.model.compression import GZIP_MAGIC
from thresher.model.csvfile import TruncatedCsv, blank_title_lines, detect_delimiter, split_csv

_SHEET_TYPE = re.compile(r"csv|(comma|tab)-separated|/tsv|excel|spreadsheet")
_SHEET_NAME = re.compile(r"\.(csv|tsv|ods|xls[xm]?)[\"']?(;|$)", re.IGNORECASE)
_VAGUE_TYPES = ("", "text/plain", "application/octet-stream", "binary/octet-stream")
_MARKUP = re.compile(r"\s*<([!?]|[a-z][\w:]*[\s/>])", re.IGNORECASE)


def is_spreadsheet(document: Document) -> bool:
    """Return True if the body is a workbook or CSV, by its content, its type or its name."""
    body = document.response.body
    if workbooks.is_workbook(body):
        return True
    start = decode_start(body, 20_000)
    if _MARKUP.match(start) or body.startswith(b"%PDF-"):  # whatever it is called
        return False
    if _is_named_as_sheet(document):
        return True
    if document.media_type not in _VAGUE_TYPES or start.lstrip().startswith(("{", "[")):
        return False
    if "\0" in start or body.startswith((*ZIP_STARTS, GZIP_MAGIC)):
        return False
    delimiter = detect_delimiter(start.replace("\r\n", "\n").replace("\r", "\n"))
    lines = [line for line in start.splitlines() if line.strip()]
    delimited = sum(delimiter in line for line in lines) if delimiter else 0
    return delimited > max(1, len(lines) / 2)


def read_table(document: Document, table: str) -> list[Any]:
    """Return the data rows of the tables that `table` names: a selector, a sheet or a JSON path."""
    wanted = document.source.columns_read(table) if document.source else []
    fits = partial(_has_columns, wanted)
    if is_pdf(document) and not document.is_markup:
        from thresher.extract.tables.pdf.reader import read_pdf_tables

        found = read_pdf_tables(document.response.body, table, wanted)
        return [row for part in found for row in _data_rows(part.head, part.body)]
    is_text_file = isinstance(document, Member) and document.format == "html"
    if is_spreadsheet(document) or (is_text_file and not document.is_markup):
        sheets = _sheets(document, table, wanted)
        return [row for lines in sheets for row in _data_rows(*split_head(without_titles(lines)))]
    if document.holds_json and not document.is_markup:
        return arrays.rows_at(document, table)
    if document.format == "binary" and not document.is_markup:  # many an .xls is HTML
        reason = "the page is not HTML, CSV, JSON, a workbook or a PDF, so it has no table"
        raise BadPage(reason, document.media_type)
    rows = _html_rows(document, table, fits)
    if rows is None and _is_named_as_sheet(document):
        # Such a file has no sheets, and Excel opens its tables as one.
        tables = filter(fits, html_tables(document.markup, "table", fits))
        if not (rows := [row for lines in tables for row in _data_rows(*split_head(lines))]):
            raise BadPage("the site sent a web page in place of the spreadsheet")
    return rows or []


def may_have_table(file: Member, table: str) -> bool:
    """Return True if a file in a zip has a table with at least half of a record's columns.

    One that lacks the others is read, so that they are named in dead letters.
    """
    wanted = file.source.columns_read(table) if file.source else []
    if is_spreadsheet(file):
        sheets = [without_titles(lines) for lines in _sheets(file, table, wanted)]
        counts = [count for lines in sheets for count in _count_columns(wanted, lines)]
        return any(2 * found >= asked for found, asked in counts)
    if file.holds_json:
        return arrays.has_rows_at(file, table)
    return file.is_markup or is_pdf(file)


def _html_rows(
    document: Document, table: str, fits: Callable[[list[Line]], bool]
) -> list[TableRow] | None:
    """Return the rows of HTML tables, or None if there is not even a header."""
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
    return rows if rows or waiting else None


def _has_columns(wanted: Wanted, lines: list[Line]) -> bool:
    """Return True if the table has a record's columns, or all but one of many.

    A header that was renamed is then named in a dead letter.
    """
    counts = _count_columns(wanted, lines)
    return any(found == asked > 0 or found == asked - 1 >= 3 for found, asked in counts)


def _count_columns(wanted: Wanted, lines: list[Line]) -> list[tuple[int, int]]:
    """Return, for each record, how many of its columns the table has, and how many it reads."""
    if not (head := split_head(lines)[0]):
        return []
    columns = Columns(head)
    return [(columns.count(record), len(record)) for record in wanted]


def _is_named_as_sheet(document: Document) -> bool:
    is_named = any(map(_SHEET_NAME.search, document.names))
    return is_named or bool(_SHEET_TYPE.search(document.media_type))


def _sheets(document: Document, table: str, wanted: Wanted) -> list[list[Line]]:
    body = document.response.body
    headers = {normalize(header) for record in wanted for column in record for header in column}
    if workbooks.is_workbook(body):
        fits = (lambda lines: _has_columns(wanted, without_titles(lines))) if headers else None
        is_file_name = isinstance(document, Member) and document.is_named(table)
        return workbooks.read_sheets(body, "*" if is_file_name else table, fits)
    if body.startswith(ZIP_STARTS):
        raise BadPage("the file is not a readable workbook: it is damaged or cut short")
    if document.format == "json" and "json" in document.media_type:
        raise BadPage("the site sent JSON in place of the spreadsheet", document.text[:200])
    try:
        text = blank_title_lines(document.text, lambda cell: normalize(cell) in headers)
        rows = split_csv(text, max_cells=MAX_CELLS, max_rows=limits.ROWS_PER_PAGE, may_be_cut=True)
    except TruncatedCsv as error:
        raise BadPage(f"the file seems to be cut short: {error}") from error
    except ValueError as error:
        raise BadPage(f"the file is not readable CSV: {error}") from error
    return [[Line([Cell(text, text) if text else None for text in row]) for row in rows]]


def _data_rows(head: list[Line], body: list[Line]) -> list[TableRow]:
    if not head:
        return []
    columns = Columns(head)
    repeats = {_signature(line) for line in head}
    is_flat = all(is_banner(line, columns.width) for line in head[:-1])
    names = sorted(_signature(head[-1])) if is_flat else None
    width = max((at + 1 for line in head for at, text in enumerate(line.texts) if text), default=0)
    rows: list[TableRow] = []
    for line in body:
        signature = _signature(line)
        if width > 1 and sorted(signature) == names:
            columns = Columns([*head[:-1], line])  # the header again, perhaps in another order
        elif not (is_banner(line, width) or (width > 1 and signature in repeats)):
            rows.append(TableRow(line, columns))
    return rows


def _signature(line: Line) -> tuple[str, ...]:
    return tuple(cell.text.casefold() for cell in line.filled)
