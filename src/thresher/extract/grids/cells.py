"""A table from any kind of file, once its spans are expanded."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from thresher.extract.document import BadPage
from thresher.extract.markup import Element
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
