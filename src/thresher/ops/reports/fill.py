"""How many of a table's records have a value in each field."""

from collections import Counter
from typing import Any

from thresher.model.table import Row, Table


def is_empty(value: Any) -> bool:
    return value in (None, "", [])


def shown_name(table: str, tables: dict[str, Table]) -> str:
    """The built-in `_files` is `files`, unless the source has a table of that name."""
    plain = table.lstrip("_")
    return table if plain in tables else plain


class Fill:
    def __init__(self, table: Table) -> None:
        self._names = [column.name for column in table.columns]
        self._filled: Counter[str] = Counter()
        self._records = 0

    def add(self, row: Row) -> None:
        self._records += 1
        self._filled.update(name for name in self._names if not is_empty(row.get(name)))

    def report(self) -> Row:
        names = self._names if self._records else ()
        shares = {name: round(self._filled[name] / self._records, 6) for name in names}
        return {"records": self._records, "fill": shares}
