"""Tables read by their headers."""

from datetime import date, datetime
from decimal import Decimal

from thresher.extract.document import Document
from thresher.extract.markup import Element


class GridRow:
    node: Element | None

    def cell(self, header: str) -> Element | str | Decimal | int | bool | date | datetime | None:
        raise NotImplementedError


def read_grid(document: Document, table: str) -> list[GridRow]:
    raise NotImplementedError


def is_spreadsheet(document: Document) -> bool:
    return False
