"""Each clean table as a typed SQL view, which always shows the visible publication."""

from collections.abc import Iterator, Mapping
from itertools import count

from sqlalchemy import Connection, delete, insert, inspect, select
from sqlalchemy.exc import DBAPIError

from thresher.model.table import Column, Table
from thresher.store.schema import versions, views

_LONGEST_NAME = 55  # bytes, with room for a number under PostgreSQL's 63
_SQLITE_TYPES = {"integer": "NUMERIC", "decimal": "REAL", "boolean": "INTEGER"}
# A value stored before its field changed type reads as NULL, rather than breaking the view.
_POSTGRES_TYPES = {
    "integer": ("bigint", r"^-?\d+$"),
    "decimal": ("numeric", r"^-?\d+(\.\d+)?(E[+-]?\d+)?$"),
    "boolean": ("boolean", "^(true|false)$"),
    "date": ("date", r"^\d{4}-\d\d-\d\d$"),
    "datetime": ("timestamptz", r"^\d{4}-\d\d-\d\dT[\d:.]+Z$"),
}


def names(conn: Connection, source_id: int) -> dict[str, str]:
    rows = conn.execute(select(views).where(views.c.source_id == source_id))
    return {row.table_name: row.name for row in rows}


def refresh(
    conn: Connection, source_id: int, source: str, tables: Mapping[str, Table]
) -> list[str]:
    """Returns a note for each view that could not be brought up to date."""
    rows = conn.execute(select(views).where(views.c.source_id == source_id))
    old = {row.table_name: row for row in rows}
    notes = []
    for table in sorted({*old, *tables}):
        definition = _definition(conn, source_id, tables[table]) if table in tables else None
        if table in old and old[table].definition == definition:
            continue
        name = old[table].name if table in old else _free_name(conn, source, table.lstrip("_"))
        try:
            with conn.begin_nested():
                _execute(conn, f"DROP VIEW IF EXISTS {_identifier(name)}")
                conn.execute(delete(views).where(views.c.name == name))
                if definition:
                    _create(conn, name, source_id, table, definition)
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            notes.append(f'The SQL view "{name}" keeps its old columns: {cause}.')
    return notes


def rebuild(conn: Connection, source_id: int, source: str, tables: Mapping[str, Table]) -> None:
    """After a restore, which brings the views' names, but perhaps to another kind of database."""
    old = names(conn, source_id)
    conn.execute(delete(views).where(views.c.source_id == source_id))
    for table in sorted(old.keys() & tables.keys()):
        name = old[table]
        if name.lower() in _taken(conn):
            name = _free_name(conn, source, table.lstrip("_"))
        _create(conn, name, source_id, table, _definition(conn, source_id, tables[table]))


def _create(conn: Connection, name: str, source_id: int, table: str, definition: str) -> None:
    _execute(conn, f"CREATE VIEW {_identifier(name)} AS {definition}")
    view = {"source_id": source_id, "table_name": table, "definition": definition}
    conn.execute(insert(views).values(name=name, **view))


def _execute(conn: Connection, sql: str) -> None:
    conn.exec_driver_sql(sql, execution_options={"no_parameters": True})


def _taken(conn: Connection) -> set[str]:
    found = inspect(conn)
    return {name.lower() for name in (*found.get_table_names(), *found.get_view_names())}


def _free_name(conn: Connection, source: str, table: str) -> str:
    taken = _taken(conn) | set(map(str.lower, conn.scalars(select(views.c.name))))
    return next(
        name
        for name in _candidates(source, table)
        if name.lower() not in taken and not name.lower().startswith(("thresher_", "sqlite_"))
    )


def _candidates(source: str, table: str) -> Iterator[str]:
    def cut(name: str) -> str:
        return name.encode()[:_LONGEST_NAME].decode(errors="ignore")

    yield cut(table)
    yield cut(f"{source}_{table}")
    yield from (f"{cut(f'clean_{source}_{table}')}_{number}" for number in count(1))


def _definition(conn: Connection, source_id: int, table: Table) -> str:
    if conn.dialect.name == "sqlite":
        values = [_sqlite_value(column) for column in table.columns]
    else:
        wide = _has_long_numbers(conn, source_id, table.name)
        values = [_postgres_value(column, wide) for column in table.columns]
    pairs = zip(values, table.columns, strict=True)
    columns = ", ".join(f"{value} AS {_identifier(column.name)}" for value, column in pairs)
    return (
        f"SELECT {columns} FROM thresher_versions v JOIN thresher_sources s ON s.id = v.source_id "
        f"WHERE s.id = {source_id} AND v.table_name = {_literal(table.name)} "
        "AND v.since <= s.publication AND (v.until IS NULL OR v.until > s.publication)"
    )


def _sqlite_value(column: Column) -> str:
    if '"' in column.name or "\\" in column.name:
        value = f"(SELECT value FROM json_each(v.data) WHERE key = {_literal(column.name)})"
    else:
        path = f'$."{column.name}"'
        value = f"json_extract(v.data, {_literal(path)})"
    cast = _SQLITE_TYPES.get(column.type)
    if column.many or cast is None:
        return value
    return f"CASE WHEN typeof({value}) <> 'text' THEN CAST({value} AS {cast}) END"


def _postgres_value(column: Column, wide: bool) -> str:
    name = _literal(column.name)
    if column.many or column.type == "json":
        return f"(v.data::jsonb -> {name})"
    value = f"(v.data::json ->> {name})"
    if column.type not in _POSTGRES_TYPES:
        return value
    cast, shape = _POSTGRES_TYPES[column.type]
    cast = "numeric" if wide and cast == "bigint" else cast
    return f"CASE WHEN {value} ~ {_literal(shape)} THEN {value}::{cast} END"


def _has_long_numbers(conn: Connection, source_id: int, table: str) -> bool:
    own = (versions.c.source_id == source_id, versions.c.table_name == table)
    query = select(versions.c.since).where(*own, versions.c.data.regexp_match(r'":-?\d{19}'))
    return conn.execute(query.limit(1)).first() is not None


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
