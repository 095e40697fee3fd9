"""The shape of a clean table, and the typed values in its rows."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

FieldType = Literal[
    "text", "integer", "decimal", "boolean", "date", "datetime", "url", "html", "file", "json"
]
Row = dict[str, Any]

# Before a field's name, the key under which a part carries what near-duplicates are found by.
SKETCH = "_sketch "
_NOT_IN_JSON = ("decimal", "date", "datetime")


@dataclass(frozen=True)
class Column:
    """A column's name and type. With `many` it holds a list, and with `fields`, objects."""

    name: str
    type: FieldType = "text"
    many: bool = False
    fields: tuple["Column", ...] = ()

    @property
    def is_ordered(self) -> bool:
        """True if a greater value is a later one. As text, "9" is greater than "10"."""
        return not self.many and self.type in ("integer", "decimal", "date", "datetime")


@dataclass(frozen=True)
class Table:
    """A clean table's name, its columns, and the names of those that are its key."""

    name: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()

    def typed_row(self, stored: Row) -> Row:
        """Return a stored row with exactly this table's columns, in their Python types.

        A value stored before its field changed type stays as it is.
        """
        row = {column.name: stored.get(column.name) for column in self.columns}
        for column in self.columns:
            if column.type in _NOT_IN_JSON or column.fields:
                row[column.name] = _typed(row[column.name], column)
        return row


# Each file that a `type: file` field led to. Users call it `files`.
FILES = Table(
    "_files",
    (
        Column("url", "url"),
        Column("name"),
        Column("mime_type"),
        Column("size", "integer"),
        Column("sha256"),
        Column("pages", "url", many=True),
        Column("metadata", "json"),
    ),
    ("url",),
)


def _typed(value: Any, column: Column) -> Any:
    if isinstance(value, list):
        return [_typed(item, column) for item in value]
    if column.fields and isinstance(value, dict):
        return {field.name: _typed(value.get(field.name), field) for field in column.fields}
    if column.type == "decimal" and type(value) is int:
        return Decimal(value)
    if column.type in ("date", "datetime") and isinstance(value, str):
        try:
            return (date if column.type == "date" else datetime).fromisoformat(value)
        except ValueError:
            return value
    return value
