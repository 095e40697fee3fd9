"""Lay HTML tables out as grids, as a browser would."""

import re
from collections.abc import Callable, Iterable, Iterator

from thresher.extract.markup import Element, Markup
from thresher.extract.tables.grid import Cell, Line, check_size

_WIDEST_SPAN = 1000
_SPAN = re.compile(r"\s*\+?0*(\d{1,6})")
_HIDDEN = '[hidden], [style*="display:none" i], [style*="display: none" i]'
_NOT_TEXT = "a[href], img, input, [data-value]"


def html_tables(
    page: Markup, selector: str, fits: Callable[[list[Line]], bool]
) -> Iterator[list[Line]]:
    """Yield the grid of each table at the selector.

    For a table that only lays the page out, yield those within it that `fits`, or else the first.
    """
    tables: dict[Element, None] = {}
    for match in page.select(page.root, selector):
        part_of = match.closest("table") if match.matches("table, thead, tbody, tr") else None
        tables |= dict.fromkeys(page.select(match, "table") if part_of is None else [part_of])
    for table, lines in _grids(page, tables):
        if lines is not None:
            yield lines
        elif not any(held in tables for held in table.select("table")):
            inner = [grid for _, grid in _grids(page, table.select("table")) if grid is not None]
            yield from list(filter(fits, inner)) or inner[:1]


def _grids(page: Markup, tables: Iterable[Element]) -> Iterator[tuple[Element, list[Line] | None]]:
    """Yield each table with its grid, or with None if it only lays the page out."""
    read: set[Element] = set()
    size = 0
    for table in tables:
        if not read.isdisjoint(table.ancestors):
            continue  # it is the content of a cell
        if _is_layout(table, groups := _row_groups(table)):
            yield table, None
            continue
        read.add(table)
        lines = _lines(page, groups)
        size += sum(len(line.cells) for line in lines)
        check_size(size)
        yield table, lines


def _children(parent: Element, *tags: str) -> list[Element]:
    return [child for child in parent.children if isinstance(child, Element) and child.tag in tags]


def _row_groups(table: Element) -> list[Element]:
    """Return the head and bodies. A footer holds totals, so it counts only if there is no body."""
    bodies = [body for body in _children(table, "tbody") if _children(body, "tr")]
    heads = _children(table, "thead")
    if heads and bodies and _children(table, "thead", "tbody")[0] != heads[0]:
        return heads + bodies
    return _children(table, "thead", "tbody" if bodies else "tfoot")


def _is_layout(table: Element, groups: list[Element]) -> bool:
    """Return True if the table only arranges the page around another table."""
    if table.select_one("table") is None:
        return False
    rows = [_children(row, "td", "th") for group in groups for row in _children(group, "tr")]
    if any(cell.tag == "th" for row in rows for cell in row) or _children(table, "thead"):
        return False
    return sum(len(row) > 1 for row in rows) < 2 or any(
        cell.select_one("table") is not None for cell in rows[0]
    )


def _lines(page: Markup, groups: list[Element]) -> list[Line]:
    lines = _expand_spans(page, groups, with_hidden=True)
    # A hidden cell is a column of its own only if the other rows have it too.
    if _count_widths(lines) > 1 and any(group.select_one(_HIDDEN) is not None for group in groups):
        lines = min(lines, _expand_spans(page, groups, with_hidden=False), key=_count_widths)
    return [line for line in lines if line.filled or _has_content(line)]


def _count_widths(lines: list[Line]) -> int:
    return len({len(line.cells) for line in lines})


def _has_content(line: Line) -> bool:
    return (
        not line.in_head and line.node is not None and line.node.select_one(_NOT_TEXT) is not None
    )


def _expand_spans(page: Markup, groups: list[Element], *, with_hidden: bool) -> list[Line]:
    lines: list[Line] = []
    size = 0
    is_all_head = len(groups) == 1  # as when </thead> is left out
    for group in groups:
        rows = _children(group, "tr")
        block = [Line([], row, group.tag == "thead") for row in rows]
        for number, row in enumerate(rows):
            if number and is_all_head and any(page.text(cell) for cell in _children(row, "td")):
                block[number].in_head = False
            column = 0
            for element in _children(row, "td", "th"):
                if not with_hidden and element.matches(_HIDDEN):
                    continue
                while block[number].at(column):
                    column += 1
                is_filter = group.tag == "thead" and element.select_one("select") is not None
                text = _header_label(page, element) if is_filter else page.text(element)
                cell = Cell(element, text, element.tag == "th")
                end = column + min(_span(element, "colspan") or 1, _WIDEST_SPAN)
                for line in block[number : number + (_span(element, "rowspan") or len(rows))]:
                    size += max(end - len(line.cells), end - column)
                    check_size(size)
                    line.cells += [None] * (end - len(line.cells))
                    line.cells[column:end] = [old or cell for old in line.cells[column:end]]
                column = end
        lines += block
    return lines


def _header_label(page: Markup, header: Element) -> str:
    """Return a header's text without the choices of the menu that filters its column."""
    text = page.text(header)
    for menu in header.select("select"):
        text = "".join(text.rsplit(page.text(menu) or "\0", 1))
    return text.strip()


def _span(cell: Element, name: str) -> int:
    number = _SPAN.match(cell.attr(name) or "")
    return int(number[1]) if number else 1
