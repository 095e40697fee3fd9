"""Merge old versions in which no tracked field changed into the version before them.

Of several such versions in a row the last stays, since it is the old side of the next change.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select, update

from thresher.store.database import batches, stream
from thresher.store.maintenance import gc_roots
from thresher.store.maintenance.pruning import Pruner
from thresher.store.published import sharing
from thresher.store.schema import publications, runs, versions

_BATCH = 1_000


def compact_versions(pruner: Pruner, source_id: int, since: float) -> int:
    """Compact a source's or shared table's versions from before that time. Return how many went."""
    record = (
        versions.c.source_id == source_id,
        versions.c.table_name == bindparam("table"),
        versions.c.record_id == bindparam("record"),
    )
    drop = delete(versions).where(*record, versions.c.since == bindparam("dropped"))
    # No one reading stands behind it any more, which also tells a rollback not to go there.
    extend = (
        update(versions)
        .where(*record, versions.c.since == bindparam("kept"), versions.c.until < bindparam("end"))
        .values(until=bindparam("end"), extraction_id=b"")
    )
    count = 0
    with pruner.database.read() as reading:
        redundant = _redundant_versions(reading, source_id, since)
        for batch in batches(redundant, _BATCH):
            count += len(batch)
            if pruner.write:
                with pruner.write() as conn:
                    conn.execute(drop, batch)
                    conn.execute(extend, batch)
    return count


def _redundant_versions(conn: Connection, source_id: int, since: float) -> Iterator[dict[str, Any]]:
    edits = _edits(conn, source_id)
    order = (versions.c.table_name, versions.c.record_id, versions.c.since)
    query = (
        select(*order, versions.c.until, versions.c.change, versions.c.url, versions.c.stale)
        .where(versions.c.source_id == source_id)
        .where(versions.c.since < _horizon(conn, source_id, since))
        .order_by(*order)
    )
    for (table, record), history in groupby(
        stream(conn, query), attrgetter("table_name", "record_id")
    ):
        kept = before = None
        for version, after in pairwise(history):
            if kept and _is_redundant(before, version, after, edits):
                key = {"table": table, "record": record, "kept": kept.since}
                yield key | {"dropped": version.since, "end": version.until}
            else:
                kept = version
            before = version


def _is_redundant(before: Any, version: Any, after: Any, edits: Sequence[int]) -> bool:
    return (
        version.change is None
        and after.change is None
        and (before.until, after.since) == (version.since, version.until)
        and (before.url, before.stale) == (version.url, version.stale)
        and bisect_left(edits, version.since) == bisect_left(edits, version.until)
    )


def _horizon(conn: Connection, source_id: int, since: float) -> int:
    """Return the first publication to leave alone. What was visible just before it stays too."""
    # A shared table that lags still names the versions that it was built from.
    bases = (table.basis.publications for table in sharing.tables_by_name(conn).values())
    in_use = [basis[source_id] + 1 for basis in bases if source_id in basis]
    return min([gc_roots.first_to_undo(conn, source_id, since), *in_use])


def _edits(conn: Connection, source_id: int) -> list[int]:
    """Return the publications that may track other fields than before. Their versions stay."""
    is_shared = any(table.id == source_id for table in sharing.tables_by_name(conn).values())
    definers = (
        {feeder.source_id for feeder in sharing.declarations(conn)} if is_shared else {source_id}
    )
    query = (
        select(publications.c.id, publications.c.source_id, publications.c.undoes, runs.c.revision)
        .outerjoin_from(publications, runs, runs.c.id == publications.c.run_id)
        .where(publications.c.source_id.in_({source_id, *definers}))
        .where(publications.c.published_at.is_not(None))
        .order_by(publications.c.published_at, publications.c.id)
    )
    found, is_edited = [], False
    last: dict[int, object] = {}
    for row in stream(conn, query):
        if row.source_id in definers:
            is_edited |= last.get(row.source_id) != (row.revision, row.undoes)
            last[row.source_id] = row.revision, row.undoes
        if row.source_id == source_id and is_edited:
            found.append(row.id)
            is_edited = False
    return sorted(found)
