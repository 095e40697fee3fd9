"""Read the tables in a PDF that have the wanted columns, over all of its pages."""

import re
from contextlib import suppress
from functools import partial

from thresher.extract.document import BadPage
from thresher.extract.pdf import pdf_text
from thresher.extract.tables.columns import Columns, Wanted, normalize
from thresher.extract.tables.grid import Line, check_size
from thresher.extract.tables.pdf import ruled, unruled
from thresher.extract.tables.pdf.headers import text_of
from thresher.extract.tables.pdf.pages import Page, read_pages
from thresher.extract.tables.pdf.parts import Part, Score, to_cell
from thresher.model.errors import Unreadable, UsageError

_PAGES = re.compile(r"pages? +(\d{1,6})(?: *([-–]) *(\d{1,6})?)?", re.IGNORECASE)
_SHOWN = 10


def read_pdf_tables(body: bytes, table: str, wanted: Wanted) -> list[Part]:
    """Return each page's part of the tables. `table` may name the pages, as "pages 2-9" does."""
    with suppress(Unreadable):  # it refuses damage and excess, of which pdfplumber says nothing
        pdf_text(body)
    try:
        pages = list(read_pages(body, _page_numbers(table)))
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # on bad input pdfminer raises errors of every kind
        raise BadPage("the PDF is malformed", None, type(error).__name__) from error
    score = partial(_score, wanted)
    parts: list[Part] = []
    scans = []
    for page in pages:
        found = _parts_on(page, score, parts[-1] if parts else None)
        if page.may_be_scan and not any(part.body for part in found):
            scans.append(page.number)
        for part in found:
            if part.continues_row and parts[-1].body:
                _join(parts[-1].body[-1], part.body.pop(0))
            parts.append(part)
    if scans:
        reason = (
            "the PDF has pages that may be scans, whose rows cannot be read. "
            'If they have none, name the other pages, as in `table: "pages 2-9"`'
        )
        raise BadPage(reason, f"page {', '.join(map(str, scans[:_SHOWN]))}")
    if not parts:
        raise BadPage(
            "the PDF has no table with the record's columns", _likely_header(pages, wanted)
        )
    check_size(sum(len(line.cells) for part in parts for line in part.body))
    return parts


def _page_numbers(table: str) -> range | None:
    if not (named := _PAGES.fullmatch(table.strip())):
        return None
    first = int(named[1])
    return range(first, (int(named[3] or 10**6) if named[2] else first) + 1)


def _score(wanted: Wanted, head: list[Line]) -> int:
    """Count a record's columns in a header that has most of them, so that a renamed one shows."""
    columns = Columns(head)
    counts = ((columns.count(record), len(record)) for record in wanted)
    return max((found for found, asked in counts if 2 * found > asked), default=0)


def _parts_on(page: Page, score: Score, previous: Part | None) -> list[Part]:
    """Read a page by its ruled cells, unless its text alone shows more columns or rows."""
    boxed = ruled.read_parts(page, score, previous)
    aligned = unruled.read_parts(page, score, previous)
    best = (max((score(part.head) for part in parts), default=0) for parts in (boxed, aligned))
    return boxed if next(best) >= next(best) else aligned


def _join(start: Line, rest: Line) -> None:
    """Add to a row the rest of it, from the next page."""
    for column, more in enumerate(rest.cells):
        cell = start.cells[column]
        if more and not (cell and isinstance(cell.value, Unreadable)):
            is_plain = cell and isinstance(more.value, str)
            start.cells[column] = to_cell([cell.text, more.text]) if cell and is_plain else more


def _likely_header(pages: list[Page], wanted: Wanted) -> str:
    """Describe the line that has the most of the wanted names, or else the most columns."""
    names = {normalize(name) for record in wanted for field in record for name in field}
    lines = [list(map(text_of, line.phrases)) for page in pages for line in page.lines]
    best = max(
        lines, key=lambda line: (len(names & set(map(normalize, line))), len(line)), default=[]
    )
    return f"its likeliest header is {' | '.join(best)}" if best else "those pages have no text"
