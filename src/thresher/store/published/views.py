"""Each clean table as a typed SQL view, which always shows the visible publication.

A view is the user's to build on, so a change of fields keeps whatever they have attached to it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import count

from sqlalchemy import Connection, delete, insert, select, update
from sqlalchemy.exc import DBAPIError

from thresher.model.table import Column, Table
from thresher.store.published.view_dialects import (
    PostgresViews,
    SqliteViews,
    ViewDialect,
    ViewInUse,
    identifier,
)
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
    """Return the name of each of a source's views, by its table."""
    rows = conn.execute(select(views).where(views.c.source_id == source_id))
    return {row.table_name: row.name for row in rows}


def refresh(
    conn: Connection,
    source_id: int,
    source: str,
    tables: Mapping[str, Table],
    inherited: Collection[str] = (),
) -> list[str]:
    """Create, change and drop a source's views to fit its tables.

    Other sources have the `inherited` tables too, so none of them gets a view of the bare name.
    Return a note for each view that is not as the user would expect it.
    """
    known, existing = names(conn, source_id), _dialect(conn).own()
    notes = []
    for table in sorted({*known, *tables}):
        name = known.get(table)
        try:
            with conn.begin_nested():
                if table not in tables:
                    _remove(conn, known[table], exists=name in existing)
                elif name in existing:
                    notes += _change(conn, known[table], source_id, tables[table])
                else:
                    notes += _make(conn, name, source_id, source, tables[table], table in inherited)
        except ViewInUse as error:
            notes.append(f'The SQL view "{name}" stays without its table, as {error}.')
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            state = "keeps its old columns" if name in existing else "could not be made"
            notes.append(
                f'The SQL view "{name or table}" {state}: {cause}. The next run tries again.'
            )
    return notes


def rebuild(conn: Connection, source_id: int, source: str, tables: Mapping[str, Table]) -> None:
    """Create a source's views after a restore, which brings only their names."""
    old = names(conn, source_id)
    conn.execute(delete(views).where(views.c.source_id == source_id))
    for table in sorted(old.keys() & tables.keys()):
        _make(conn, old[table], source_id, source, tables[table])


def transfer(conn: Connection, name: str, source_id: int) -> None:
    """Give a view, with its grants, to that source's table of the same name. Then `refresh`."""
    new_owner = {"source_id": source_id, "table_name": name}
    conn.execute(update(views).where(views.c.name == name).values(new_owner))


def _dialect(conn: Connection) -> ViewDialect:
    return SqliteViews(conn) if conn.dialect.name == "sqlite" else PostgresViews(conn)


def _make(
    conn: Connection,
    former: str | None,
    source_id: int,
    source: str,
    table: Table,
    is_inherited: bool = False,
) -> list[str]:
    conn.execute(delete(views).where(views.c.name == former))
    dialect = _dialect(conn)
    taken = {name.lower() for name in (*dialect.taken(), *conn.scalars(select(views.c.name)))}
    name = next(
        name
        for name in _candidates(former, source, table.name.lstrip("_"), is_inherited)
        if name and name.lower() not in taken
        if not name.lower().startswith(("thresher_", "sqlite_"))
    )
    definition = _definition(conn, source_id, table)
    dialect.create(name, definition)
    view = {"source_id": source_id, "table_name": table.name, "definition": definition}
    conn.execute(insert(views).values(name=name, **view))
    if former in (None, name):
        return []
    return [f'Something else is named "{former}" now, so the SQL view is "{name}".']


def _candidates(
    former: str | None, source: str, table: str, is_inherited: bool
) -> Iterator[str | None]:
    def cut(name: str) -> str:
        return name.encode()[:_LONGEST_NAME].decode(errors="ignore")

    yield former
    yield None if is_inherited and table != source else cut(table)
    yield cut(f"{source}_{table}")
    yield from (f"{cut(f'clean_{source}_{table}')}_{number}" for number in count(1))


def _change(conn: Connection, name: str, source_id: int, table: Table) -> list[str]:
    definition = _definition(conn, source_id, table)
    if definition == conn.scalar(select(views.c.definition).where(views.c.name == name)):
        return []
    dialect, notes = _dialect(conn), []
    try:
        with conn.begin_nested():
            dialect.replace(name, definition)
    except ViewInUse as error:
        present = dialect.columns(name, table)
        added = [
            column for column in table.columns if column.name not in {old.name for old in present}
        ]
        longer = _definition(conn, source_id, replace(table, columns=(*present, *added)))
        dialect.extend(name, longer)
        if stale := ", ".join(
            f'"{column.name}"' for column in present if column not in table.columns
        ):
            definition = longer  # so that the next run tries again
            notes.append(
                f'The SQL view "{name}" keeps {stale} as before, NULL where no value fits, '
                f"as {error}. Change that, and run again."
            )
    conn.execute(update(views).where(views.c.name == name).values(definition=definition))
    return notes


def _remove(conn: Connection, name: str, *, exists: bool) -> None:
    if exists:
        _dialect(conn).drop(name)
    conn.execute(delete(views).where(views.c.name == name))


def _definition(conn: Connection, source_id: int, table: Table) -> str:
    """Return the query behind a table's view."""
    if conn.dialect.name == "sqlite":
        values = [_sqlite_value(column) for column in table.columns]
    else:
        wide = _has_long_numbers(conn, source_id, table.name)
        values = [_postgres_value(column, wide) for column in table.columns]
    pairs = zip(values, table.columns, strict=True)
    columns = ", ".join(f"{value} AS {identifier(column.name)}" for value, column in pairs)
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


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
