"""A table from any kind of file, once its spans are expanded."""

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

MOST_CELLS = 5_000_000

Value = Element | str | Decimal | int | bool | date | datetime | None


@dataclass(slots=True, eq=False)
class Cell:
    """One that spans several places is the same object in each."""

    value: Value | Unreadable
    text: str
    is_header: bool = False


@dataclass(slots=True, eq=False)
class Line:
    cells: list[Cell | None]
    node: Element | None = None
    in_head: bool = False

    def at(self, column: int) -> Cell | None:
        return self.cells[column] if column < len(self.cells) else None

    @property
    def filled(self) -> list[Cell]:
        """Each cell that has text, once."""
        return list(dict.fromkeys(cell for cell in self.cells if cell and cell.text))

    @property
    def texts(self) -> list[str]:
        return [cell.text if cell else "" for cell in self.cells]


def check_size(cells: int) -> None:
    if cells > MOST_CELLS:
        raise BadPage(f"the table has more than {MOST_CELLS:,} cells")


def without_titles(lines: list[Line]) -> list[Line]:
    """A sheet from its header on."""
    start = find_header([line.texts if len(line.filled) > 1 else [] for line in lines[:20]])
    # Merged cells just above the header group its columns, unless they are a title.
    while start and _continues(above := lines[start - 1], lines[start]):
        if len(above.filled) == 1 and above.at(0):
            break
        start -= 1
    return lines[start:]


def width_of(lines: list[Line]) -> int:
    return max(len(line.cells) for line in lines)


def is_marked(line: Line) -> bool:
    """Whether the markup calls it a header. Its corner may be a blank `td`."""
    if line.in_head:
        return True
    cells = [cell for cell in line.cells if cell]
    while cells and not cells[0].text:
        del cells[0]
    return bool(cells) and all(cell.is_header for cell in cells)


def is_banner(line: Line, width: int) -> bool:
    """A title, or the heading of a section: one cell in place of the whole row."""
    cell = line.at(0)
    if width < 2 or cell is None or any(other not in (cell, None) for other in line.cells):
        return False
    return cell.is_header or line.cells.count(cell) >= width


def split_head(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """The header rows and the rest."""
    lines = lines[_start(lines) :]
    end = 1
    has_data = not all(map(is_marked, lines))
    while end < len(lines):
        above, line = lines[end - 1], lines[end]
        if line.in_head or above.in_head:
            is_header = line.in_head
        elif is_banner(line, len(above.cells)):
            is_header = False
        elif is_marked(above):
            is_header = is_marked(line) and (
                _is_grouping(above) or (has_data and not _is_numeric(line))
            )
            is_header = is_header or (_is_grouping(above) and _continues(above, line))
        else:
            is_header = _continues(above, line)
        if not is_header:
            break
        end += 1
    head = lines[:end]
    width = width_of(head) if head else 0
    return head[:1] + [line for line in head[1:] if not is_banner(line, width)], lines[end:]


def _start(lines: list[Line]) -> int:
    """Where the header begins, below any rows of a single cell."""
    wide = (at for at, line in enumerate(lines[:50]) if len(set(line.cells) - {None}) > 1)
    start = next(wide, 0)
    if not start or lines[0].node is None:  # a sheet's titles are gone already
        return 0
    marked = [at for at in range(start) if is_marked(lines[at])]
    if is_marked(lines[start]):
        return start - (start - 1 in marked and _is_grouping(lines[start - 1]))
    is_data = _is_numeric(lines[start]) or start == len(lines) - 1
    if marked and (is_data or lines[marked[0]].in_head or len(lines[marked[0]].cells) == 1):
        return marked[0]
    return start


def _is_numeric(line: Line) -> bool:
    return any(re.fullmatch(r"[\d\s.,%$€£+-]*\d[\s%$€£]*", cell.text[:40]) for cell in line.filled)


def _is_grouping(line: Line) -> bool:
    return any(left is right and left and left.text for left, right in pairwise(line.cells))


def _continues(above: Line, line: Line) -> bool:
    """Whether a row that no markup calls a header divides the groups of the one above."""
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
    return not _is_numeric(line) and (is_named or not is_marked(above))
