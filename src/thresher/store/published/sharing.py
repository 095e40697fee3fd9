"""Shared tables, and the sources that feed them. One process at a time builds each."""

from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, exists, select, update

from thresher.model import jsontext
from thresher.model.errors import ThresherError, UsageError
from thresher.store import leases, sources
from thresher.store.database import insert_new, now, upsert
from thresher.store.leases import Lease
from thresher.store.published import changes, rollbacks
from thresher.store.schema import revisions, views
from thresher.store.schema import sources as source_rows
from thresher.store.schema.sharing_tables import feeders, shared_tables

# Nothing renews it while the database sorts.
_LEASE_SECONDS = 300


class Feed(msgspec.Struct, frozen=True):
    """One `shared` section of a source: which of its tables feeds which shared table, and how."""

    shared: str
    table: str
    priority: int
    match: tuple[str, ...]
    untracked: tuple[str, ...]


class Declaration(NamedTuple):
    """The feeds that a source had as of one of its publications."""

    source_id: int
    source: str
    publication: int
    revision: bytes
    feeds: list[Feed]


class Basis(msgspec.Struct, frozen=True):
    """The feeders' publications and the count of decisions that a shared table was built from."""

    publications: dict[int, int] = {}  # by feeder
    decisions: int = 0


class SharedTable(NamedTuple):
    """A table that several sources feed. Its id is that of its row among the sources."""

    id: int
    name: str
    publication: int
    decisions: int
    basis: Basis
    searched: bool
    lease: Lease | None = None  # set by `take`


def tables_by_name(conn: Connection) -> dict[str, SharedTable]:
    """Return all shared tables, by name."""
    query = select(shared_tables, source_rows.c.name, source_rows.c.publication).join(
        source_rows, source_rows.c.id == shared_tables.c.source_id
    )
    return {
        row.name: SharedTable(
            *(row.source_id, row.name, row.publication, row.decisions),
            *(msgspec.json.decode(row.basis, type=Basis), row.searched),
        )
        for row in conn.execute(query.order_by(source_rows.c.name))
    }


def refuse_as_source(conn: Connection, name: str) -> None:
    """Raise UsageError if the name is a shared table's."""
    if name in tables_by_name(conn):
        raise UsageError(
            f'"{name}" is a shared table, not a source. Name one of the sources that feed it. '
            "A source of your own needs another `name`."
        )


def declarations(conn: Connection, source_id: int | None = None) -> list[Declaration]:
    """Return the stored declarations of all sources, or of one."""
    query = select(feeders, source_rows.c.name).join(
        source_rows, source_rows.c.id == feeders.c.source_id
    )
    if source_id is not None:
        query = query.where(feeders.c.source_id == source_id)
    return [
        Declaration(
            *(row.source_id, row.name, row.publication, row.revision),
            msgspec.json.decode(row.feeds, type=list[Feed]),
        )
        for row in conn.execute(query)
    ]


def declare(conn: Connection, declaration: Declaration) -> None:
    """Store a source's declaration, unless one from a later publication is stored already."""
    values = {"publication": declaration.publication, "revision": declaration.revision}
    values["feeds"] = jsontext.dumps(declaration.feeds)
    statement = upsert(conn.dialect.name, feeders).values(source_id=declaration.source_id, **values)
    is_older = feeders.c.publication < declaration.publication
    conn.execute(
        statement.on_conflict_do_update(index_elements=["source_id"], set_=values, where=is_older)
    )


def revision_behind(conn: Connection, source_id: int, publication: int) -> bytes | None:
    """Return the revision that made a publication's records, looking back through rollbacks."""
    found = changes.publication(conn, source_id, publication)
    while found and found.undoes:
        if not (before := rollbacks.previous_publication(conn, source_id, found.undoes)):
            break
        found = changes.publication(conn, source_id, before)
    return found.revision if found else None


def may_share(conn: Connection, revision: bytes) -> bool:
    """Return False if the revision surely feeds no shared table, which spares reading its YAML."""
    says_so = exists().where(revisions.c.id == revision, revisions.c.text.contains("shared"))
    return bool(conn.scalar(select(says_so)))


def take(conn: Connection, name: str) -> SharedTable | None:
    """Lease a shared table, creating it if need be. Return None while another process has it."""
    source_id = sources.lock(conn, name)
    if sources.by_id(conn, source_id).revision is not None:
        raise UsageError("a source has that name. Give `shared` another.")
    insert_new(conn, shared_tables, [{"source_id": source_id}])
    lease = leases.acquire(conn, f"shared {source_id}", _LEASE_SECONDS)
    return lease and tables_by_name(conn)[name]._replace(lease=lease)


def renew_lease(conn: Connection, held: SharedTable, **values: object) -> None:
    """Renew the lease, and set these columns. Every write for a shared table starts here."""
    if not (held.lease and leases.renew(conn, held.lease, now(conn), _LEASE_SECONDS)):
        raise ThresherError("another process took it over while this one was stalled.")
    # With no values this still locks the row, which a decision on a match waits for.
    own = update(shared_tables).where(shared_tables.c.source_id == held.id)
    conn.execute(own.values(values or {"decisions": shared_tables.c.decisions}))


def release(conn: Connection, held: SharedTable) -> None:
    """Give up the lease on a shared table."""
    if held.lease:
        leases.release(conn, *held.lease)


def count_decision(conn: Connection, shared_id: int) -> None:
    """Count a decision on a match. The row's lock makes a table's decisions wait for each other."""
    own = update(shared_tables).where(shared_tables.c.source_id == shared_id)
    conn.execute(own.values(decisions=shared_tables.c.decisions + 1))


def view_holder(conn: Connection, name: str) -> tuple[int, str] | None:
    """Return the source's id and the table that have the SQL view of this name, or None."""
    for row in conn.execute(select(views.c.name, views.c.source_id, views.c.table_name)):
        if row.name.lower() == name.lower():
            return row.source_id, row.table_name
    return None
