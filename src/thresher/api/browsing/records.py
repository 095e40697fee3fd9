"""Read a clean table a page at a time, and a record with its past."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from thresher.api import dead_letters
from thresher.api.browsing import letters
from thresher.model.errors import ThresherError, UsageError
from thresher.model.ids import shown_key
from thresher.model.table import Column, Row, Table
from thresher.publish.changes import of_publications
from thresher.publish.clean_table import CleanTable, SharedCleanTable, choose_table
from thresher.queries import times
from thresher.queries.gaps import Doubting, OpenGap
from thresher.source.suggestions import choices
from thresher.store.database import Database
from thresher.store.published import changes, history
from thresher.store.published.history import Version
from thresher.store.reporting import record_lists
from thresher.store.reporting.record_lists import Change, Choice, Place, Test
from thresher.store.sources import StoredSource

_START_OF_A_TIME = re.compile(r"\d{4}(-\d\d(-\d\d(T\d\d\S*)?)?)?", re.ASCII | re.IGNORECASE)
_MOST_HISTORY = 100
_FILL_PUBLICATIONS = 30


@dataclass(frozen=True)
class Wanted:
    """Which records, as a user says it."""

    table: str | None = None
    field: str | None = None
    test: Test = "contains"
    value: str = ""
    sort: str | None = None
    descending: bool = False
    stale: bool = False


@dataclass(frozen=True)
class Record:
    id: str
    key: Any
    fields: Row
    provenance: Row
    """As `export --provenance` gives it."""


@dataclass(frozen=True)
class Records:
    table: Table
    items: list[Record]
    next: str | None


@dataclass(frozen=True)
class RecordChange:
    id: str
    """Its record's."""
    table: str
    key: Any
    change: Change
    fields: dict[str, list[Any]]
    """For each field, the old value and the new."""
    url: str
    at: datetime
    run: int
    rollback: bool
    why: str | None = None
    """What showed that a removed record had gone."""


@dataclass(frozen=True)
class Changes:
    items: list[RecordChange]
    next: str | None


@dataclass(frozen=True)
class RecordHistory:
    table: Table
    record: Record
    removed: bool
    changes: list[RecordChange]
    """The latest 100, newest first."""
    gaps: list[OpenGap]
    """Those that keep it in doubt."""
    withheld: letters.Letter | None
    """The dead letter of its new values, if they are suspect."""


@dataclass(frozen=True)
class Fill:
    run: int
    at: datetime | None
    records: int
    fill: dict[str, float | None]


@dataclass(frozen=True)
class _Chosen(CleanTable):
    read: Callable[[Connection], Iterator[Version]] = lambda _: iter(())

    def versions(self) -> Iterator[Version]:
        with self.database.read() as conn:
            yield from self.read(conn)


class _ChosenOfShared(_Chosen, SharedCleanTable):
    pass


def tables(conn: Connection, source: StoredSource) -> dict[str, Table]:
    """By the names that users know."""
    found = history.tables_of(conn, source.publication)
    return {name.lstrip("_"): choose_table(source.name, found, name.lstrip("_")) for name in found}


def place(conn: Connection, source: StoredSource, table: str | None) -> Place:
    """Without a name, the first table."""
    if not (known := tables(conn, source)):
        raise ThresherError(f"{source.name} has published no records.")
    if table is not None and table not in known:
        raise UsageError(f'{source.name} has no table "{table}". {choices(table, known)}')
    return Place(source.id, known[table or next(iter(known))], source.publication)


def records(
    database: Database, source: StoredSource, wanted: Wanted, after: str | None, limit: int
) -> Records:
    """`after` names its publication, so later pages keep to the table as the first one saw it."""
    last = None
    with database.read() as conn:
        if after:
            publication, last = _cursor(conn, source, after)
            source = source._replace(publication=publication)
        where = place(conn, source, wanted.table)
        found = list(
            record_lists.chosen(conn, where, _choice(where.table, wanted), last, limit + 1)
        )
    items = _records(database, source, where.table, found[:limit])
    onward = f"{source.publication}.{items[-1].id}" if found[limit:] else None
    return Records(where.table, items, onward)


def clean_table(
    database: Database, source: StoredSource, wanted: Wanted, *, provenance: bool
) -> CleanTable:
    """All that are wanted, to export."""
    with database.read() as conn:
        where = place(conn, source, wanted.table)
    choice = _choice(where.table, wanted)
    kind = _Chosen if source.revision else _ChosenOfShared
    return kind(
        database,
        source,
        where.table,
        provenance,
        lambda conn: record_lists.chosen(conn, where, choice),
    )


def record(
    database: Database, source: StoredSource, table: str | None, id: bytes
) -> RecordHistory | None:
    with database.read() as conn:
        shape = place(conn, source, table).table
        if not (last := changes.last_version(conn, source.id, source.publication, shape.name, id)):
            return None
        own = changes.Records([shape.name], [id])
        latest = changes.that_changed(conn, source.id, own)[::-1][:_MOST_HISTORY]
        past = [RecordChange(id.hex(), **one) for one in of_publications(conn, latest, own)]
        gaps = Doubting(conn, source).about_record(shape.name, id) if last[0].stale else []
        letter = dead_letters.withholding(conn, source.id, shape.name, last[0].key)
    found = _records(database, source, shape, [last[0]])[0]
    return RecordHistory(
        shape, found, not last[1], past, gaps, letters.from_row(letter) if letter else None
    )


def latest_changes(
    conn: Connection,
    source: StoredSource,
    table: str | None,
    change: Change | None,
    run: int | None,
    after: str | None,
    limit: int,
) -> Changes:
    """The newest publication first, and within each by key."""
    shape = place(conn, source, table).table
    newest, last = _cursor(conn, source, after) if after else (source.publication, b"")
    busy = changes.that_changed(conn, source.id, changes.Records([shape.name]), run_id=run)

    def each() -> Iterator[tuple[int, RecordChange]]:
        for one in (one for one in reversed(busy) if one.id <= newest):
            where, since = Place(source.id, shape, one.id), last if one.id == newest else b""
            if ids := record_lists.changed_ids(conn, where, change, since, limit + 1):
                rows = list(of_publications(conn, [one], changes.Records([shape.name], ids)))
                for id, row in zip(ids, rows, strict=True):
                    yield one.id, RecordChange(id.hex(), **row)

    found = list(islice(each(), limit + 1))
    onward = f"{found[limit - 1][0]}.{found[limit - 1][1].id}" if found[limit:] else None
    return Changes([one for _, one in found[:limit]], onward)


def fill(conn: Connection, source: StoredSource, table: str | None) -> list[Fill]:
    """The share of records with a value in each field, after each of the latest publications."""
    where = place(conn, source, table)
    names = [column.name for column in where.table.columns]
    return [
        Fill(
            one.run_id,
            times.utc(one.published_at),
            one.rows,
            {n: f / one.rows if one.rows else None for n, f in zip(names, one.filled, strict=True)},
        )
        for one in record_lists.fill(conn, where, _FILL_PUBLICATIONS)
    ]


def _records(
    database: Database, source: StoredSource, table: Table, found: list[Version]
) -> list[Record]:
    kind = _Chosen if source.revision else _ChosenOfShared
    rows = kind(database, source, table, True, lambda _: iter(found)).rows()
    return [
        Record(
            v.record_id.hex(),
            shown_key(v.key),
            {c.name: row.pop(c.name) for c in table.columns},
            row,
        )
        for v, row in zip(found, rows, strict=True)
    ]


def _choice(table: Table, wanted: Wanted) -> Choice:
    columns = {column.name: column for column in table.columns}

    def column(name: str | None) -> Column | None:
        if name and name not in columns:
            raise UsageError(f'{table.name} has no field "{name}". {choices(name, columns)}')
        return columns.get(name or "")

    field, value, test = column(wanted.field), wanted.value.strip(), wanted.test
    if field is None and value and test in ("at_least", "at_most"):
        raise UsageError(f'choose the field that is to be {test.replace("_", " ")} "{value}".')
    if field and value and test in ("is", "at_least", "at_most"):
        _check_comparable(field, value)
    is_asked = value or test in ("empty", "filled")
    order = (column(wanted.sort), wanted.descending)
    return Choice(field, test if is_asked else None, value, *order, wanted.stale)


def _check_comparable(field: Column, value: str) -> None:
    if record_lists.is_numeric(field) and not record_lists.NUMBER.fullmatch(value):
        raise UsageError(f'{field.name} holds numbers, and "{value}" is none. Write it like 12.5')
    if field.type in ("date", "datetime") and not _START_OF_A_TIME.fullmatch(value):
        raise UsageError(f'{field.name} holds dates. Write "{value}" like 2026-03-31')


def _cursor(conn: Connection, source: StoredSource, after: str) -> tuple[int, bytes]:
    number, _, id = after.partition(".")
    try:
        if 0 < int(number) <= source.publication and changes.publication(
            conn, source.id, int(number)
        ):
            return int(number), bytes.fromhex(id)
    except ValueError:
        pass
    raise UsageError("`after` is not the `next` of an earlier page. Start from the first page.")
