"""Read a whole database as of one moment, at whichever revision it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, MetaData, Table, func, inspect, select, text

from thresher.store import migrations, schema
from thresher.store.database import Database, stream

PREFIX = "thresher_"


@contextmanager
def snapshot(database: Database) -> Iterator[Connection]:
    """Yield a connection that sees the database as of one moment, and holds up no writer."""
    with database.read() as conn:
        if database.is_sqlite:
            conn.exec_driver_sql("BEGIN")
        else:
            conn.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            conn.exec_driver_sql("SET LOCAL statement_timeout = 0")
            conn.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield conn


def table_names(conn: Connection) -> list[str]:
    """Return the names of thresher's tables as they exist, but for the migrations' own."""
    found = inspect(conn).get_table_names()
    return [name for name in found if name.startswith(PREFIX) and name != migrations.VERSION_TABLE]


def tables(conn: Connection) -> list[Table]:
    """Return the tables of the database's revision, each after those that it refers to."""
    if migrations.revision_of(conn) == migrations.REVISIONS[-1]:
        return schema.metadata.sorted_tables
    older = MetaData()
    older.reflect(conn, only=table_names(conn))
    return older.sorted_tables


def rows(conn: Connection, table: Table) -> Iterator[tuple[Any, ...]]:
    """Yield all rows of a table."""
    return map(tuple, stream(conn, select(table)))


def count(conn: Connection, table: Any) -> int:
    """Count a table's rows."""
    return int(conn.scalar(select(func.count()).select_from(table)) or 0)


def last_ids(conn: Connection) -> dict[str, int]:
    """Return the highest id that each table has given out, though its row may be gone."""
    if conn.dialect.name == "sqlite":
        own, given = table_names(conn), conn.execute(text("SELECT name, seq FROM sqlite_sequence"))
        return {row.name: row.seq for row in given if row.name in own}
    last_of = text("SELECT pg_sequence_last_value(CAST(:name AS regclass))")
    found = {
        name: conn.scalar(last_of, {"name": sequence}) for name, sequence in sequences(conn).items()
    }
    return {name: last for name, last in found.items() if last}


def sequences(conn: Connection) -> dict[str, str]:
    """Return the sequence behind each table's ids, on PostgreSQL."""
    inspector = inspect(conn)
    found = {
        name: conn.scalar(select(func.pg_get_serial_sequence(name, "id")))
        for name in table_names(conn)
        if any(column["name"] == "id" for column in inspector.get_columns(name))
    }
    return {name: sequence for name, sequence in found.items() if sequence}
