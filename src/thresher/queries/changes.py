"""Changes to records: what each publication created, updated and removed."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, Literal

from sqlalchemy import Connection, select

from thresher.model.errors import UsageError
from thresher.model.table import FILES
from thresher.publish.changes import of_publications
from thresher.publish.clean_table import choose_table, means_pages
from thresher.queries.filters import Page
from thresher.queries.record_filter import TableState, parse_cursor, table_state
from thresher.store.published import changes
from thresher.store.schema import versions
from thresher.store.sources import StoredSource

ChangeKind = Literal["created", "updated", "removed"]

_FEW_CHANGES = 2_000


@dataclass(frozen=True)
class RecordChange:
    """What one publication did to the record with this id."""

    id: str
    table: str
    key: Any
    change: ChangeKind
    fields: dict[str, list[Any]]
    """For each field, the old value and the new."""
    url: str
    at: datetime
    run: int
    rollback: bool
    why: str | None = None
    """What showed that a removed record had gone."""


def list_changes(
    conn: Connection,
    source: StoredSource,
    table: str | None,
    kind: ChangeKind | None,
    run: int | None,
    after: str | None,
    limit: int,
) -> Page[RecordChange, str]:
    """Return a page of a table's changes: the newest publication first, and within each by key."""
    state = table_state(conn, source, table)
    name = state.table.name
    newest, last = parse_cursor(conn, source, after) if after else (source.publication, b"")
    publications = changes.publications_changing(
        conn, source.id, changes.RecordSelection([name]), run_id=run
    )

    def each() -> Iterator[tuple[int, RecordChange]]:
        for publication in (found for found in reversed(publications) if found.id <= newest):
            then = state._replace(publication=publication.id)
            start = last if publication.id == newest else b""
            if ids := _changed_ids(conn, then, kind, start, limit + 1):
                rows = list(
                    of_publications(conn, [publication], changes.RecordSelection([name], ids))
                )
                for id, row in zip(ids, rows, strict=True):
                    yield publication.id, RecordChange(id.hex(), **row)

    found = list(islice(each(), limit + 1))
    onward = f"{found[limit - 1][0]}.{found[limit - 1][1].id}" if found[limit:] else None
    return Page([change for _, change in found[:limit]], onward)


def of_record(
    conn: Connection, source_id: int, table: str, id: bytes, most: int
) -> list[RecordChange]:
    """Return the latest changes of one record, newest first."""
    record = changes.RecordSelection([table], [id])
    latest = changes.publications_changing(conn, source_id, record)[::-1][:most]
    return [RecordChange(id.hex(), **row) for row in of_publications(conn, latest, record)]


def tables_meant(conn: Connection, source: StoredSource, name: str | None) -> list[str]:
    """Return the named table, of any that the source ever published; or without a name, all."""
    tables = changes.all_tables(conn, source.id)
    if name is None:
        return sorted(tables.keys() - {FILES.name})
    if means_pages(tables, name):
        raise UsageError(
            f"`pages` has no records. See its changes: thresher changes {source.name} --pages"
        )
    return [choose_table(source.name, tables, name).name]


def _changed_ids(
    conn: Connection, state: TableState, kind: ChangeKind | None, after: bytes, limit: int
) -> list[bytes]:
    """Return the ids of the next records that the publication changed, in order."""
    own, ways = versions.c, []
    if kind != "removed":
        is_of_kind = own.change == kind if kind else own.change.is_not(None)
        ways.append((own.since == state.publication) & is_of_kind)
    if kind in (None, "removed"):
        ways.append((own.until == state.publication) & own.removed.is_not(None) & own.removed)
    ids, found = select(own.record_id), []
    for way in ways:
        # A few are found by the publication's index. Many are soon met in the table's own order.
        of_table = ids.where(way, own.table_name == state.table.name)
        few = conn.scalars(of_table.limit(_FEW_CHANGES)).all()
        if len(few) == _FEW_CHANGES:
            onward = ids.where(*state.all_versions, own.record_id > after, way)
            few = conn.scalars(onward.order_by(own.record_id).limit(limit)).all()
        found += [id for id in few if id > after]
    return sorted(found)[:limit]
