"""Write typed Parquet. A first pass finds the type that holds each column's values exactly."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from types import ModuleType
from typing import Any, BinaryIO

from thresher.model.errors import ThresherError, import_extra
from thresher.model.table import Column, Row, Table
from thresher.publish.export.text import as_text

# A row group is built in memory, so it is bounded by weight as well as by length.
GROUP_ROWS = 50_000
GROUP_BYTES = 16 * 2**20

# Parquet allows wider decimals, but common readers refuse them or turn them into floats.
_MOST_DIGITS = 38
_INT64 = range(-(2**63), 2**63)
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "integer": (int,),
    "decimal": (Decimal, int),
    "boolean": (bool,),
    "date": (date,),
    "datetime": (datetime,),
}


def library() -> tuple[ModuleType, ModuleType]:
    """Import pyarrow and its Parquet module, or raise an error that names the extra."""
    return (
        import_extra("pyarrow", "parquet", "Writing Parquet"),
        import_extra("pyarrow.parquet", "parquet", "Writing Parquet"),
    )


class _ColumnType:
    """The narrowest Arrow type that holds all the values seen in one column."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.fields = {field.name: _ColumnType(field) for field in column.fields}
        self.is_list = column.many
        self.is_text = column.type not in _PYTHON_TYPES and not self.fields
        self.fits_int64, self.whole_digits, self.scale = True, 1, 0

    def see(self, value: Any) -> None:
        if value is None:
            return
        if isinstance(value, list) != self.column.many:
            self.is_list, self.is_text = False, True
        if not self.is_text:
            for item in value if self.is_list else [value]:
                self._see_item(item)

    def _see_item(self, item: Any) -> None:
        if item is None:
            return
        if self.fields:
            self._see_object(item)
        # Exact types: to isinstance, a bool is an int and a datetime is a date.
        elif type(item) not in _PYTHON_TYPES[self.column.type]:
            self.is_text = True
        elif self.column.type in ("integer", "decimal"):
            self._see_number(item)

    def _see_object(self, item: Any) -> None:
        """An object from before its shape changed has only the present fields, as a row has."""
        if not isinstance(item, dict):
            self.is_text = True
            return
        for name, field in self.fields.items():
            field.see(item.get(name))

    def _see_number(self, number: int | Decimal) -> None:
        if isinstance(number, int) and number not in _INT64:
            self.fits_int64 = False
        _, digits, exponent = Decimal(number).as_tuple()
        if not isinstance(exponent, int):  # NaN or infinity
            self.is_text = True
            return
        self.whole_digits = max(self.whole_digits, len(digits) + exponent)
        self.scale = max(self.scale, -exponent)
        if self.whole_digits + self.scale > _MOST_DIGITS:
            self.is_text = True

    def arrow_type(self, arrow: ModuleType) -> Any:
        item = self._item_type(arrow)
        return arrow.list_(item) if self.is_list else item

    def _item_type(self, arrow: ModuleType) -> Any:
        if self.fields and not self.is_text:
            return arrow.struct(_schema(self.fields, arrow))
        match "text" if self.is_text else self.column.type:
            case "integer" if self.fits_int64:
                return arrow.int64()
            case "integer" | "decimal":
                # Two standard widths, so that the schema seldom differs between exports.
                precision = 18 if self.whole_digits + self.scale <= 18 else _MOST_DIGITS
                return arrow.decimal128(precision, self.scale)
            case "boolean":
                return arrow.bool_()
            case "date":
                return arrow.date32()
            case "datetime":
                return arrow.timestamp("us", tz="UTC")
            case _:
                return arrow.string()

    def cell(self, value: Any) -> Any:
        if value is None or not (self.is_text or self.fields):
            return value
        if self.is_list and isinstance(value, list):
            return [None if item is None else self._item(item) for item in value]
        return self._item(value)

    def _item(self, item: Any) -> Any:
        if self.is_text:
            return as_text(item)
        return {name: field.cell(item.get(name)) for name, field in self.fields.items()}


def write(table: Table, rows: Callable[[], Iterator[Row]], out: BinaryIO) -> int:
    """Write the rows, which are read twice, and return how many there were."""
    arrow, parquet = library()
    types = {column.name: _ColumnType(column) for column in table.columns}
    _see_all(types, rows())
    schema = _schema(types, arrow)
    count = 0
    with closing(parquet.ParquetWriter(out, schema, compression="zstd")) as writer:
        for group in _groups(rows()):
            # Arrow would coerce some late arrivals in silence, such as a decimal to an integer.
            _see_all(types, group)
            if _schema(types, arrow) != schema:
                raise ThresherError("the rows changed while they were exported. Export again")
            columns = {name: [types[name].cell(row.get(name)) for row in group] for name in types}
            writer.write_table(arrow.table(columns, schema=schema))
            count += len(group)
    return count


def _see_all(types: dict[str, _ColumnType], rows: Iterable[Row]) -> None:
    for row in rows:
        for name, type_ in types.items():
            type_.see(row.get(name))


def _schema(types: dict[str, _ColumnType], arrow: ModuleType) -> Any:
    return arrow.schema([(name, type_.arrow_type(arrow)) for name, type_ in types.items()])


def _groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    group: list[Row] = []
    weight = 0
    for row in rows:
        group.append(row)
        weight += sum(map(_weight, row.values()))
        if len(group) >= GROUP_ROWS or weight >= GROUP_BYTES:
            yield group
            group, weight = [], 0
    if group:
        yield group


def _weight(value: object) -> int:
    if isinstance(value, list | dict):
        return 64 + sum(map(_weight, value.values() if isinstance(value, dict) else value))
    return 64 + (len(value) if isinstance(value, str) else 0)
