"""One statement for many rows, handed straight to the driver.

SQLAlchemy takes longer to prepare a row than SQLite takes to write it. Both drivers
take our column types as they are, so nothing is lost by going round it.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, Dialect

Row = dict[str, Any]


class _Prepared(NamedTuple):
    sql: str
    constants: Row  # the statement's own values, and the defaults of its columns
    in_order: Callable[[Row], Any] | None  # for a driver that takes them by position


@lru_cache(maxsize=128)
def _prepare(statement: Any, dialect: Dialect, keys: tuple[str, ...]) -> _Prepared:
    compiled = statement.compile(dialect=dialect, column_keys=keys, for_executemany=True)
    constants = {name: value for name, value in compiled.params.items() if name not in keys}
    constants |= {column.key: column.default.arg for column in compiled.insert_prefetch}
    names = compiled.positiontup if compiled.positional else None
    return _Prepared(str(compiled), constants, names and _picker(names))


def _picker(names: Sequence[str]) -> Callable[[Row], tuple[Any, ...]]:
    return itemgetter(*names) if len(names) > 1 else lambda row: (row[names[0]],)


def execute(conn: Connection, statement: Any, rows: Sequence[Row]) -> None:
    """It is compiled once for each object, so keep the statement."""
    sql, constants, in_order = _prepare(statement, conn.dialect, tuple(rows[0]))
    whole = [row | constants for row in rows] if constants else rows
    conn.exec_driver_sql(sql, list(map(in_order, whole) if in_order else whole))
