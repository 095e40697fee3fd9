"""Read history: which publications there were, and what each did to its records."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, exists, null, select, union_all

from thresher.model.table import Table
from thresher.store.database import stream
from thresher.store.published.history import Version
from thresher.store.schema import publications, runs, versions

# A time is shown to the microsecond, and must still name the publication that it was rounded from.
ROUNDING = 1e-6


class Publication(NamedTuple):
    """A visible publication, with the revision of the source that made it."""

    id: int
    source_id: int
    run_id: int
    published_at: float
    undoes: int | None
    revision: bytes | None  # None for a table that several sources feed


class RecordSelection(NamedTuple):
    """Some records of some tables. Without `ids`, all records of those tables."""

    tables: Collection[str]
    ids: Collection[bytes] | None = None


class VersionChange(NamedTuple):
    """The versions on either side of one change to a record."""

    table: str
    ended: Version | None
    begun: Version | None
    evidence: str | None  # of a removal


def visible_publications(source_id: int) -> Any:
    """Return a query for a source's visible publications, each as a `Publication`."""
    own_run = (runs.c.id == publications.c.run_id) & (runs.c.source_id == source_id)
    return (
        select(*(publications.c[name] for name in Publication._fields[:-1]), runs.c.revision)
        .outerjoin_from(publications, runs, own_run)
        .where(publications.c.source_id == source_id, publications.c.published_at.is_not(None))
    )


def _first(conn: Connection, query: Any) -> Publication | None:
    row = conn.execute(query.limit(1)).first()
    return Publication(*row) if row else None


def publication(conn: Connection, source_id: int, publication_id: int) -> Publication | None:
    """Return a source's publication by its id, or None unless it is visible."""
    return _first(conn, visible_publications(source_id).where(publications.c.id == publication_id))


def visible_at(conn: Connection, source_id: int, at: float) -> Publication | None:
    """Return the publication that readers saw at that time, or None."""
    by_then = visible_publications(source_id).where(publications.c.published_at < at + ROUNDING)
    return _first(conn, by_then.order_by(publications.c.id.desc()))


def publications_changing(
    conn: Connection,
    source_id: int,
    records: RecordSelection,
    *,
    run_id: int | None = None,
    after: float | None = None,
) -> list[Publication]:
    """Return the publications that changed any of these records, oldest first."""
    tests = (_begun(publications.c.id), _removed(publications.c.id))
    among = _among(source_id, records)
    begins, removes = (exists().where(*test, *among) for test in tests)
    query = visible_publications(source_id).where(begins | removes)
    if run_id is not None:
        query = query.where(publications.c.run_id == run_id)
    if after is not None:
        query = query.where(publications.c.published_at >= after + ROUNDING)
    return [Publication(*row) for row in conn.execute(query.order_by(publications.c.id))]


def knows_run(conn: Connection, source_id: int, run_id: int) -> bool:
    """Return True if the run is the source's own, or has fed it as a shared table."""
    ran = exists().where(runs.c.id == run_id, runs.c.source_id == source_id)
    fed = exists().where(publications.c.run_id == run_id, publications.c.source_id == source_id)
    return bool(conn.scalar(select(ran | fed)))


def all_tables(conn: Connection, source_id: int) -> dict[str, Table]:
    """Return every table that the source ever published, each in one of the shapes that it had."""
    return {table.name: table for table in all_table_shapes(conn, source_id)}


def all_table_shapes(conn: Connection, source_id: int) -> list[Table]:
    """Return each shape that any of the source's tables was published in."""
    query = visible_publications(source_id).with_only_columns(publications.c.tables).distinct()
    stored = sorted(conn.scalars(query))
    return [table for text in stored for table in msgspec.json.decode(text, type=list[Table])]


def _begun(publication_id: Any) -> tuple[Any, ...]:
    return versions.c.since == publication_id, versions.c.change.is_not(None)


def _removed(publication_id: Any) -> tuple[Any, ...]:
    return versions.c.until == publication_id, versions.c.removed.is_not(None), versions.c.removed


def _among(source_id: int, records: RecordSelection) -> list[Any]:
    tables = versions.c.table_name.in_(list(records.tables))
    if records.ids is None:
        # Told the source, SQLite would walk all its versions rather than the publication's.
        return [tables]
    return [versions.c.source_id == source_id, tables, versions.c.record_id.in_(list(records.ids))]


def _columns(table: Any, prefix: str) -> list[Any]:
    return [table.c[name].label(prefix + name) for name in Version._fields]


def version_changes(
    conn: Connection, publication: Publication, records: RecordSelection
) -> Iterator[VersionChange]:
    """Yield a publication's changes to these records, by table and record."""
    old, size = versions.alias("old"), len(Version._fields)
    same = [old.c[name] == versions.c[name] for name in ("source_id", "table_name", "record_id")]
    order = (versions.c.table_name.label("in_table"), versions.c.record_id.label("of_record"))
    among = _among(publication.source_id, records)
    begun = (
        select(*order, *_columns(old, "old_"), *_columns(versions, "new_"), old.c.evidence)
        .outerjoin_from(
            versions, old, same[0] & same[1] & same[2] & (old.c.until == publication.id)
        )
        .where(*_begun(publication.id), *among)
    )
    nothing = [null().label(f"new_{name}") for name in Version._fields]
    removed = select(*order, *_columns(versions, "old_"), *nothing, versions.c.evidence)
    removed = removed.where(*_removed(publication.id), *among)
    for row in stream(conn, union_all(begun, removed).order_by("in_table", "of_record")):
        sides = (row[2 : 2 + size], row[2 + size : -1])
        before, after = (None if side[0] is None else Version(*side) for side in sides)
        yield VersionChange(row[0], before, after, row[-1])


def ended_by(conn: Connection, publication: Publication, table: str) -> Iterator[Version]:
    """Yield the versions of a table that a publication replaced or removed."""
    query = select(*_columns(versions, "")).where(
        versions.c.source_id == publication.source_id,
        versions.c.table_name == table,
        versions.c.until == publication.id,
    )
    return map(Version._make, stream(conn, query))


def last_version(
    conn: Connection, source_id: int, publication: int, table: str, record_id: bytes
) -> tuple[Version, bool] | None:
    """Return a record's newest version as of a publication, and whether it was still current."""
    query = select(*_columns(versions, ""), versions.c.until).where(
        *_among(source_id, RecordSelection([table], [record_id])), versions.c.since <= publication
    )
    row = conn.execute(query.order_by(versions.c.since.desc()).limit(1)).first()
    return (Version(*row[:-1]), row.until is None or row.until > publication) if row else None
