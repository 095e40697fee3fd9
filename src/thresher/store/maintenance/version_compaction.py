"""Fold old quiet versions, in which nothing tracked moved, into the version before them.

Of quiet versions in a row the last stays, since it is the old side of the change that follows.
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
    """Of a source or a shared table, those that ended before then. Returns how many went."""
    record = (
        versions.c.source_id == source_id,
        versions.c.table_name == bindparam("table"),
        versions.c.record_id == bindparam("record"),
    )
    drop = delete(versions).where(*record, versions.c.since == bindparam("quiet"))
    # No one reading stands behind it any more, which also tells a rollback not to go there.
    extend = (
        update(versions)
        .where(*record, versions.c.since == bindparam("kept"), versions.c.until < bindparam("end"))
        .values(until=bindparam("end"), extraction_id=b"")
    )
    count = 0
    with pruner.database.read() as reading:
        folds = _redundant_versions(reading, source_id, since)
        for batch in batches(folds, _BATCH):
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
    for (table, record), its in groupby(stream(conn, query), attrgetter("table_name", "record_id")):
        kept = before = None
        for one, after in pairwise(its):
            if kept and _is_redundant(before, one, after, edits):
                place = {"table": table, "record": record, "kept": kept.since}
                yield place | {"quiet": one.since, "end": one.until}
            else:
                kept = one
            before = one


def _is_redundant(before: Any, one: Any, after: Any, edits: Sequence[int]) -> bool:
    return (
        one.change is None
        and after.change is None
        and (before.until, after.since) == (one.since, one.until)
        and (before.url, before.stale) == (one.url, one.stale)
        and bisect_left(edits, one.since) == bisect_left(edits, one.until)
    )


def _horizon(conn: Connection, source_id: int, since: float) -> int:
    """What was visible just before this publication stays, and all that came later."""
    # A shared table that lags still names the versions that it was built from.
    bases = (one.basis.publications for one in sharing.tables_by_name(conn).values())
    in_use = [basis[source_id] + 1 for basis in bases if source_id in basis]
    return min([gc_roots.first_to_undo(conn, source_id, since), *in_use])


def _edits(conn: Connection, source_id: int) -> list[int]:
    """Its publications that may track other fields than the one before: their versions stay."""
    is_shared = any(one.id == source_id for one in sharing.tables_by_name(conn).values())
    definers = {one.source_id for one in sharing.declarations(conn)} if is_shared else {source_id}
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
