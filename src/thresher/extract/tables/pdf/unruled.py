"""Read the tables of a PDF's page whose columns are only aligned, below their header."""

import re
from bisect import bisect
from collections import Counter
from itertools import chain, pairwise
from statistics import median
from typing import NamedTuple

from thresher.extract.tables.grid import Cell, Line
from thresher.extract.tables.pdf import headers
from thresher.extract.tables.pdf.headers import Span
from thresher.extract.tables.pdf.pages import Font, Page, Phrase, TextLine
from thresher.extract.tables.pdf.parts import (
    OVERRUN,
    Part,
    Score,
    figure_columns,
    is_figure,
    to_cell,
)
from thresher.extract.tables.pdf.rows import Row, RowFinder, SplitLine
from thresher.model.errors import Unreadable

_PAGE_NUMBER = re.compile(
    r"\b(page|seite|p[aá]gina|sida|side|strona) \d+( ?\S{1,4} ?\d+)?$"
    r"|^[-–— ]*\d+( ?/ ?\d+)?[-–— ]*$",
    re.IGNORECASE,
)
_UNSURE = Unreadable("a wrapped line in the PDF may belong to this row or to the one beside it")
_FAR = 1.8  # times the distance between rows


class _Layout(NamedTuple):
    spans: list[Span]
    header_font: Font
    font: Font | None = None  # of its rows
    figures: frozenset[int] = frozenset()
    last_row: Row | None = None
    has_ended: bool = False


def read_parts(page: Page, score: Score, previous: Part | None) -> list[Part]:
    """Return the page's tables that have the header, or that go on from the previous page."""
    found = list(headers.find_headers(page.lines, score))
    starts = [*(header.start for header in found), len(page.lines)]
    before = previous.layout if previous and isinstance(previous.layout, _Layout) else None
    parts = []
    if previous and before and not before.has_ended:
        part = _read(previous.head, page.lines[: starts[0]], before, page, has_header=False)
        # Above a repeated header, whatever does not fill most of a row is the page's title.
        has_rows = any(2 * len(row.filled) > len(row.cells) for row in part.body)
        parts += [part] if has_rows or not found else []
    for header, end in zip(found, starts[1:], strict=True):
        layout = _Layout(header.spans, page.lines[header.start].font)
        if before and not parts and len(before.spans) == len(header.spans):
            layout = before._replace(spans=header.spans, has_ended=False)
        lines = page.lines[header.end : end]
        parts.append(_read([header.line], lines, layout, page, has_header=True))
    return parts


def _read(
    head: list[Line], lines: list[TextLine], layout: _Layout, page: Page, *, has_header: bool
) -> Part:
    edges = _outer_lines(page.lines)
    lines = [line for line in lines if not (line in edges and _has_page_number(line, layout))]
    fonts = Counter(line.font for line in lines[:12] if line.phrases[1:]).most_common(1)
    font = layout.font or (fonts[0][0] if fonts else None)
    layout = layout._replace(font=font)
    split = _split(lines, layout, has_header)
    figures = layout.figures or figure_columns([line.texts for line in split if line.is_wide][:50])
    layout = layout._replace(figures=frozenset(figures))
    end = next((at for at in range(len(split)) if _starts_other_table(split, at, layout)), None)
    kept = _without_margins(split[:end], layout, has_header)
    split = _split([line.line for line in kept], layout, has_header)
    split = [line for line in split if not _is_remark(line, layout)]
    rows, continues_row = RowFinder(split, layout.figures, page.rules).find(layout.last_row)
    layout = layout._replace(last_row=rows[-1] if rows else None, has_ended=end is not None)
    return Part(head, list(map(_to_row, rows)), layout, continues_row)


def _outer_lines(lines: list[TextLine]) -> set[TextLine]:
    """Return the first and last lines of a page, but for a number that may be in a cell."""
    joined = {line for pair in pairwise(lines) if headers.is_close(*pair) for line in pair}
    outer = {*lines[:2], *lines[-2:]}
    return {line for line in outer if line not in joined or not line.text.isdecimal()}


def _has_page_number(line: TextLine, layout: _Layout) -> bool:
    ends = [line.text] if len(line.phrases) < max(len(layout.spans), 3) else []
    named = [text for text in map(headers.text_of, line.phrases) if ends and text[0].isalpha()]
    is_row = len(line.phrases) > 1 and not named
    return not is_row and any(map(_PAGE_NUMBER.search, ends + named))


def _split(lines: list[TextLine], layout: _Layout, has_header: bool) -> list[SplitLine]:
    own = [line for line in lines if line.font == layout.font]
    borders = headers.find_borders(headers.widen(layout.spans, own, keep=has_header), own)
    split = [SplitLine(line, [[] for _ in layout.spans]) for line in lines]
    for line in split:
        for word in chain(*line.line.phrases):
            first, last = bisect(borders, word.left), bisect(borders, word.right)
            line.cells[first].append(word)
            line.overrun.update(range(first, last + 1) if first < last else ())
        _mark_overflows(line, borders)
    columns = zip(*(line.cells for line in split), strict=True)
    edges = [Counter(chain(*map(_edges_of, cells))) for cells in columns]
    for line in split:
        _mark_cut_phrases(line, edges)
    return split


def _mark_overflows(line: SplitLine, borders: list[float]) -> None:
    """Mark a text that runs on into a column that has a text of its own."""
    ends = ((bisect(borders, run.left), bisect(borders, run.right)) for run in line.line.runs)
    spans = [range(first, last + 1) for first, last in ends]
    texts = Counter(chain(*spans))
    for span in spans:
        if len(span) > 1 and any(texts[column] > 1 for column in span):
            line.overrun.update(span)


def _mark_cut_phrases(line: SplitLine, edges: list[Counter[tuple[str, int]]]) -> None:
    """Mark a phrase that a border cuts at a space, unless its rest is a whole, aligned cell."""
    starts = {phrase[0] for phrase in line.line.phrases}
    for at, cell in enumerate(line.cells):
        if cell and cell[0] not in starts:
            usual = max(2, *edges[at].values())
            is_aligned = any(edges[at][edge] == usual for edge in _edges_of(cell))
            if not (is_aligned and starts.isdisjoint(cell)):
                line.overrun |= {at - 1, at}


def _edges_of(cell: Phrase) -> list[tuple[str, int]]:
    return [("left", round(cell[0].left)), ("right", round(cell[-1].right))] if cell else []


def _is_like_a_row(line: SplitLine, layout: _Layout) -> bool:
    """Return True if a line fills half of the columns, and has digits where the rows have them."""
    texts = line.texts
    has_digits = [bool(re.search(r"\d", texts[at])) for at in layout.figures if texts[at]]
    is_filled = len(line.filled) >= max(2, len(texts) / 2)
    is_parted = line.is_wide or (not line.overrun and all(texts) and all(has_digits))
    return is_filled and is_parted and (any(has_digits) or not layout.figures)


def _starts_other_table(lines: list[SplitLine], at: int, layout: _Layout) -> bool:
    """Return True if a line looks like a header, and not like the heading of a group of rows."""
    line = lines[at].line
    if not line.phrases[1:] or re.search(r"\d", line.text):
        return False
    if not line.font == layout.header_font != layout.font:
        # With no font to go by, it must stand apart, and no later line may have a row's figures.
        is_apart = not at or not lines[at - 1].is_wide or _is_far(lines[at - 1].line, line)
        figures = ([later.texts[column] for column in layout.figures] for later in lines[at:])
        misfits = [any(text and not is_figure(text) for text in texts) for texts in figures]
        wide = [misfit for misfit, later in zip(misfits, lines[at:], strict=True) if later.is_wide]
        return is_apart and len(layout.figures) > 1 and len(wide) > 1 and all(wide)
    below = lines[at + 1 : at + 3]
    has_rows = any(_is_like_a_row(row, layout) and all(row.texts) for row in below)
    return len(line.phrases) >= len(layout.spans) or not has_rows


def _is_far(above: TextLine, below: TextLine) -> bool:
    return below.bottom - above.bottom > 3 * below.font[1]


def _without_margins(lines: list[SplitLine], layout: _Layout, has_header: bool) -> list[SplitLine]:
    """Leave out what stands apart above the first row and below the last, such as a footer."""
    size = layout.font[1] if layout.font else 0
    rows = [
        at
        for at, line in enumerate(lines)
        if _is_like_a_row(line, layout) and (line.line.font[1] == size or all(line.texts[1:]))
    ]
    if not rows:
        own = [line for line in lines if line.line.font[1] == size]
        return own if len(own) <= 3 or has_header else []
    steps = [lines[b].line.bottom - lines[a].line.bottom for a, b in pairwise(rows) if b == a + 1]
    pitch = median(steps) if steps else 2 * size

    def is_with(inner: SplitLine, outer: SplitLine) -> bool:
        distance = abs(outer.line.bottom - inner.line.bottom)
        reach = _FAR * pitch if outer.is_wide else max(pitch + 1, headers.LEADING * size)
        return outer.line.font[1] == size and distance <= reach

    start, end = rows[0], rows[-1] + 1
    while start and (has_header or is_with(lines[start], lines[start - 1])):
        start -= 1
    while end < len(lines) and is_with(lines[end - 1], lines[end]):
        end += 1
    return lines[start:end]


def _is_remark(line: SplitLine, layout: _Layout) -> bool:
    """Return True for a heading or a sentence: one phrase, in another font or across columns."""
    if line.is_wide or _is_like_a_row(line, layout):
        return False
    is_across = len(line.filled) > 1 and (0 in line.filled or line.line.font != layout.font)
    is_for_figures = line.filled <= layout.figures and not re.search(r"\d|-$", line.line.text)
    is_heading = line.filled == {0} and (line.line.font != layout.font or is_for_figures)
    return is_across or is_heading


def _to_row(lines: list[SplitLine]) -> Line:
    cells = [to_cell(texts) for texts in zip(*(line.texts for line in lines), strict=True)]
    for line in lines:
        for column in line.unsure | line.overrun:
            cells[column] = Cell(OVERRUN if column in line.overrun else _UNSURE, "?")
    return Line(cells)
