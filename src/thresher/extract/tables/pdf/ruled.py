"""Read the tables of a PDF's page that have lines around their cells."""

from bisect import bisect_left
from typing import NamedTuple

from thresher.extract.tables.grid import Cell, Line, is_banner, split_head, width_of, without_titles
from thresher.extract.tables.pdf.pages import Grid, Page
from thresher.extract.tables.pdf.parts import (
    OVERRUN,
    Part,
    Score,
    figure_columns,
    is_figure,
    to_cell,
)


class _Layout(NamedTuple):
    figures: set[int]  # the columns that have figures
    is_last: bool  # no other table follows it on its page


def read_parts(page: Page, score: Score, previous: Part | None) -> list[Part]:
    """Return the page's tables that have the header, or that go on from the previous page."""
    parts: list[Part] = []
    grids = [
        (grid, lines) for grid in page.grids if (lines := _lines(grid)) and width_of(lines) > 1
    ]
    before = previous if previous and isinstance(previous.layout, _Layout) else None
    for grid, lines in grids:
        head, body = split_head(without_titles(lines))
        is_first = not parts and before is not None and before.layout.is_last
        if not (head and score(head)):
            if not (before and is_first and _goes_on(before, lines)):
                continue
            head, body = before.head, lines
        if not body or _has_several_rows_in_one(grid):
            return []  # its lines do not part its rows
        figures = figure_columns([line.texts for line in body])
        part = Part(head, body, _Layout(figures, _is_last(grid, page)))
        if before and is_first and width_of(before.head) == width_of(head):
            part.layout.figures.update(before.layout.figures)
            halves = (body[0], before.body[-1])
            is_whole = [_is_whole(half, part.layout.figures) for half in halves]
            is_heading = any(is_banner(half, width_of(head)) for half in halves)
            part.continues_row = not all(is_whole) and not is_heading
        parts.append(part)
    return parts


def _lines(grid: Grid) -> list[Line]:
    """Lay ruled cells out as rows. One that spans several places is in each."""
    lefts, tops = (sorted({box[side] for box in grid}) for side in (0, 1))
    lines = [Line([None] * len(lefts)) for _ in tops]
    for (left, top, right, bottom), text in grid.items():
        cell = Cell(OVERRUN, "?") if text is None else to_cell([text])
        start, end = bisect_left(lefts, left), bisect_left(lefts, right)
        for line in lines[bisect_left(tops, top) : bisect_left(tops, bottom)]:
            line.cells[start:end] = [cell] * (end - start)
    return [line for line in lines if line.filled]


def _is_last(grid: Grid, page: Page) -> bool:
    """Return True if no table of several rows is below it. A footer may be a box of one row."""
    top = min(box[1] for box in grid)
    heights = ({box[1] for box in other} for other in page.grids)
    return not any(len(tops) > 1 and min(tops) > top for tops in heights)


def _goes_on(before: Part, lines: list[Line]) -> bool:
    """Return True if a table has as many columns as the last, and no header of its own."""
    if width_of(lines) != width_of(before.head):
        return False
    first = lines[0]
    has_figures = any(character.isdigit() for text in first.texts for character in text)
    return has_figures or not before.layout.figures or len(first.filled) < len(first.cells)


def _has_several_rows_in_one(grid: Grid) -> bool:
    """Return True if some row has several lines in every cell, and only figures in one of them."""
    rows: dict[float, list[list[str]]] = {}
    for box, text in grid.items():
        rows.setdefault(box[1], []).extend([text.splitlines()] if text else [])
    return any(
        len(cells) > 1
        and sum(len(lines) > 1 for lines in cells) >= max(2, len(cells) - 1)
        and any(len(lines) > 1 and all(map(is_figure, lines)) for lines in cells)
        for cells in rows.values()
    )


def _is_whole(line: Line, figures: set[int]) -> bool:
    return any(line.at(column) for column in figures or [0])
