"""Records: a clean table a page at a time, one record with its past, and how full fields are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, func, select

from thresher.model.ids import shown_key
from thresher.model.table import Row, Table
from thresher.publish.clean_table import CleanTable, SharedCleanTable
from thresher.queries import dead_letters, times
from thresher.queries.changes import RecordChange, of_record
from thresher.queries.gaps import GapFinder, OpenGap
from thresher.queries.record_filter import (
    FieldSql,
    RecordFilter,
    parse_cursor,
    select_records,
    table_state,
)
from thresher.store.database import Database, stream
from thresher.store.published import changes
from thresher.store.published.history import Version
from thresher.store.schema import publications, versions
from thresher.store.sources import StoredSource

_MOST_HISTORY = 100
_FILL_PUBLICATIONS = 30


@dataclass(frozen=True)
class Record:
    """A row of a clean table."""

    id: str
    key: Any
    fields: Row
    provenance: Row
    """As `export --provenance` gives it."""


@dataclass(frozen=True)
class Records:
    """One page of a table's records."""

    table: Table
    items: list[Record]
    next: str | None


@dataclass(frozen=True)
class RecordDetail:
    """A record as it stands, or last stood, with its changes and any doubt about it."""

    table: Table
    record: Record
    removed: bool
    changes: list[RecordChange]
    """The latest 100, newest first."""
    gaps: list[OpenGap]
    """Those that keep it in doubt."""
    withheld: dead_letters.Letter | None
    """The dead letter of its new values, if they are suspect."""


@dataclass(frozen=True)
class Fill:
    """The share of records that had a value in each field, after one publication."""

    run: int
    at: datetime | None
    records: int
    fill: dict[str, float | None]


@dataclass(frozen=True)
class _Selection(CleanTable):
    """A clean table that has only the versions which `read` gives."""

    read: Callable[[], Iterable[Version]] = tuple

    def versions(self) -> Iterator[Version]:
        yield from self.read()


class _SharedSelection(_Selection, SharedCleanTable):
    pass


def list_records(
    database: Database, source: StoredSource, wanted: RecordFilter, after: str | None, limit: int
) -> Records:
    """Return a page of the records that pass the filter.

    `after` names its publication, so later pages keep to the table as the first one saw it.
    """
    last = None
    with database.read() as conn:
        if after:
            publication, last = parse_cursor(conn, source, after)
            source = source._replace(publication=publication)
        state = table_state(conn, source, wanted.table)
        query = select_records(conn, state, wanted, last).limit(limit + 1)
        found = list(map(Version._make, conn.execute(query)))
    items = _records(database, source, state.table, found[:limit])
    onward = f"{source.publication}.{items[-1].id}" if found[limit:] else None
    return Records(state.table, items, onward)


def filtered_table(
    database: Database, source: StoredSource, wanted: RecordFilter, *, provenance: bool
) -> CleanTable:
    """Return all the records that pass the filter, as a table to export."""
    with database.read() as conn:
        state = table_state(conn, source, wanted.table)
        query = select_records(conn, state, wanted)

    def read() -> Iterator[Version]:
        with database.read() as conn:
            yield from map(Version._make, stream(conn, query))

    kind = _Selection if source.revision else _SharedSelection
    return kind(database, source, state.table, provenance, read)


def get_record(
    database: Database, source: StoredSource, table: str | None, id: bytes
) -> RecordDetail | None:
    """Return a record with its past, even if it was removed. None if the table never had it."""
    with database.read() as conn:
        shape = table_state(conn, source, table).table
        if not (last := changes.last_version(conn, source.id, source.publication, shape.name, id)):
            return None
        version, stands = last
        past = of_record(conn, source.id, shape.name, id, _MOST_HISTORY)
        gaps = GapFinder(conn, source).about_record(shape.name, id) if version.stale else []
        letter = dead_letters.withholding(conn, source.id, shape.name, version.key)
    [record] = _records(database, source, shape, [version])
    return RecordDetail(shape, record, not stands, past, gaps, letter)


def fill(conn: Connection, source: StoredSource, table: str | None) -> list[Fill]:
    """Return the fill after each of the latest publications, oldest first, from one pass."""
    state, own = table_state(conn, source, table), publications.c
    shown = select(own.id, own.run_id, own.published_at).where(
        own.source_id == source.id, own.id <= source.publication
    )
    latest = conn.execute(shown.order_by(own.id.desc()).limit(_FILL_PUBLICATIONS)).all()[::-1]
    fields, columns = FieldSql(conn), state.table.columns
    span = versions.c.since, versions.c.until
    filled = (func.count().filter(fields.is_filled(column)) for column in columns)
    lasted = versions.c.until.is_(None) | (versions.c.until > latest[0].id)
    query = select(*span, func.count(), *filled).where(*state.all_versions, lasted)
    spans, found = conn.execute(query.group_by(*span)).all(), []
    for id, run_id, at in latest:
        stood = [row[2:] for row in spans if row.since <= id < (row.until or id + 1)]
        rows, *counts = map(sum, zip([0] * (len(columns) + 1), *stood, strict=True))
        shares = {c.name: n / rows if rows else None for c, n in zip(columns, counts, strict=True)}
        found.append(Fill(run_id, times.utc(at), rows, shares))
    return found


def _records(
    database: Database, source: StoredSource, table: Table, found: list[Version]
) -> list[Record]:
    kind = _Selection if source.revision else _SharedSelection
    rows = kind(database, source, table, True, lambda: found).rows()
    return [
        Record(
            version.record_id.hex(),
            shown_key(version.key),
            {column.name: row.pop(column.name) for column in table.columns},
            row,
        )
        for version, row in zip(found, rows, strict=True)
    ]
