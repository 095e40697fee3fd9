"""A table as a grid of cells, whatever its format, and the rules that find its header rows."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import pairwise

from thresher.extract.document import BadPage
from thresher.extract.markup import Element
from thresher.model.csvfile import find_header
from thresher.model.errors import Unreadable

MAX_CELLS = 5_000_000

Value = Element | str | Decimal | int | bool | date | datetime | None


@dataclass(slots=True, eq=False)
class Cell:
    """One cell. If it spans several places, it is the same object in each."""

    value: Value | Unreadable
    text: str
    is_header: bool = False


@dataclass(slots=True, eq=False)
class Line:
    """One row of the grid, header or data, with its spans expanded."""

    cells: list[Cell | None]
    node: Element | None = None
    in_head: bool = False

    def at(self, column: int) -> Cell | None:
        """Return the cell in a column, or None past the row's end."""
        return self.cells[column] if column < len(self.cells) else None

    @property
    def filled(self) -> list[Cell]:
        """Each cell that has text, once."""
        return list(dict.fromkeys(cell for cell in self.cells if cell and cell.text))

    @property
    def texts(self) -> list[str]:
        """The text in each column."""
        return [cell.text if cell else "" for cell in self.cells]


def check_size(cells: int) -> None:
    """Raise BadPage if a table has too many cells."""
    if cells > MAX_CELLS:
        raise BadPage(f"the table has more than {MAX_CELLS:,} cells")


def without_titles(lines: list[Line]) -> list[Line]:
    """Return a sheet's rows from its header on."""
    start = find_header([line.texts if len(line.filled) > 1 else [] for line in lines[:20]])
    # Merged cells just above the header group its columns, unless they are a title.
    while start and _is_subheader(above := lines[start - 1], lines[start]):
        if len(above.filled) == 1 and above.at(0):
            break
        start -= 1
    return lines[start:]


def width_of(lines: list[Line]) -> int:
    """Return the number of columns in the widest row."""
    return max(len(line.cells) for line in lines)


def is_marked_as_header(line: Line) -> bool:
    """Return True if the markup calls the row a header. Its corner may be a blank `td`."""
    if line.in_head:
        return True
    cells = [cell for cell in line.cells if cell]
    while cells and not cells[0].text:
        del cells[0]
    return bool(cells) and all(cell.is_header for cell in cells)


def is_banner(line: Line, width: int) -> bool:
    """Return True for a title or a section's heading: one cell in place of the whole row."""
    cell = line.at(0)
    if width < 2 or cell is None or any(other not in (cell, None) for other in line.cells):
        return False
    return cell.is_header or line.cells.count(cell) >= width


def split_head(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """Split a table into its header rows and the rest."""
    lines = lines[_header_start(lines) :]
    end = 1
    has_data = not all(map(is_marked_as_header, lines))
    while end < len(lines):
        above, line = lines[end - 1], lines[end]
        if line.in_head or above.in_head:
            is_header = line.in_head
        elif is_banner(line, len(above.cells)):
            is_header = False
        elif is_marked_as_header(above):
            is_header = is_marked_as_header(line) and (
                _is_grouping(above) or (has_data and not _is_numeric(line))
            )
            is_header = is_header or (_is_grouping(above) and _is_subheader(above, line))
        else:
            is_header = _is_subheader(above, line)
        if not is_header:
            break
        end += 1
    head = lines[:end]
    width = width_of(head) if head else 0
    return head[:1] + [line for line in head[1:] if not is_banner(line, width)], lines[end:]


def _header_start(lines: list[Line]) -> int:
    """Return the index at which the header begins, below any rows of a single cell."""
    wide = (at for at, line in enumerate(lines[:50]) if len(set(line.cells) - {None}) > 1)
    start = next(wide, 0)
    if not start or lines[0].node is None:  # a sheet's titles are gone already
        return 0
    marked = [at for at in range(start) if is_marked_as_header(lines[at])]
    if is_marked_as_header(lines[start]):
        return start - (start - 1 in marked and _is_grouping(lines[start - 1]))
    is_data = _is_numeric(lines[start]) or start == len(lines) - 1
    if marked and (is_data or lines[marked[0]].in_head or len(lines[marked[0]].cells) == 1):
        return marked[0]
    return start


def _is_numeric(line: Line) -> bool:
    return any(re.fullmatch(r"[\d\s.,%$€£+-]*\d[\s%$€£]*", cell.text[:40]) for cell in line.filled)


def _is_grouping(line: Line) -> bool:
    return any(left is right and left and left.text for left, right in pairwise(line.cells))


def _is_subheader(above: Line, line: Line) -> bool:
    """Return True if a row that no markup calls a header divides the groups of the one above."""
    if not _is_grouping(above):
        return False
    spans = Counter(above.cells)
    alone = [
        (cell, line.at(column))
        for column, cell in enumerate(above.cells)
        if cell is None or not cell.text or spans[cell] == 1
    ]
    if any(upper is lower and upper for upper, lower in alone):
        return True
    if any(upper and lower and upper.text and lower.text for upper, lower in alone):
        return False
    # Where in doubt it is data: a column that is not found says so, and a lost row does not.
    is_named = any(lower and lower.text and not (upper and upper.text) for upper, lower in alone)
    return not _is_numeric(line) and (is_named or not is_marked_as_header(above))
