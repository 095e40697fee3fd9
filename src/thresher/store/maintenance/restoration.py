"""Fill an empty database from a dump, in one transaction, and make it this server's own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    Connection,
    column,
    delete,
    func,
    insert,
    literal_column,
    select,
    table,
    text,
    tuple_,
    update,
)

from thresher.store import leases, migrations, schema, sources
from thresher.store.maintenance import dump
from thresher.store.pages import lost_segments
from thresher.store.published import history, views
from thresher.store.runtime import tasks
from thresher.store.schema import events, segments
from thresher.store.schema.outbox_tables import consumers, webhooks

# What workers and schedulers write while they wait for their first source.
_IDLE_TABLES = {
    f"{dump.PREFIX}{name}"
    for name in (
        *("nodes", "assignments", "leases", "periodic_tasks", "hosts", "robots"),
        *("events", "consumers", "counters", "event_counts", "put_off", "facts"),
        *("login_links", "sessions", "searches"),
    )
}
_FROM_THE_ENVIRONMENT = "${THRESHER_WEBHOOK_URL}"


def tables_with_data(conn: Connection) -> list[str]:
    """Return the tables that hold more than idle processes write, which a restore would replace."""

    def has_rows(name: str) -> bool:
        query: Any = select(literal_column("1")).select_from(table(name)).limit(1)
        if name == webhooks.name:  # they also store the one that their variables define
            query = query.where(column("url") != _FROM_THE_ENVIRONMENT)
        return conn.scalar(query) is not None

    return sorted(filter(has_rows, set(dump.table_names(conn)) - _IDLE_TABLES))


def lock(conn: Connection) -> None:
    """Shut all other writers out until the transaction ends, and lift its time limits."""
    migrations.lock(conn)
    if conn.dialect.name != "sqlite":
        conn.exec_driver_sql("SET LOCAL statement_timeout = 0")
        conn.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        names = ", ".join(stored.name for stored in schema.metadata.sorted_tables)
        conn.exec_driver_sql(f"LOCK TABLE {names} IN EXCLUSIVE MODE")


def was_deadlock(error: Exception) -> bool:
    """Return True if PostgreSQL ended the transaction to break a deadlock."""
    return getattr(getattr(error.__cause__, "orig", None), "sqlstate", None) == "40P01"


def clear(conn: Connection, revision: str) -> None:
    """Leave empty tables of that revision. At this release's, they keep their grants."""
    if revision == migrations.REVISIONS[-1]:
        for stored in reversed(schema.metadata.sorted_tables):
            conn.execute(delete(stored))
        return
    schema.metadata.drop_all(conn)
    conn.exec_driver_sql(f"DROP TABLE {migrations.VERSION_TABLE}")
    migrations.upgrade(conn, revision)


def fill(
    conn: Connection, name: str, columns: Sequence[str], batches: Iterable[Sequence[Sequence[Any]]]
) -> int:
    """Insert batches of rows into a table, and return how many rows it then has."""
    target = table(name, *map(column, columns))
    for batch in batches:
        conn.execute(insert(target), [dict(zip(columns, row, strict=True)) for row in batch])
    return dump.count(conn, target)


def restore_sequences(conn: Connection, last_ids: Mapping[str, int]) -> None:
    """Set each table's next id, so that none is reused and new events come after every cursor."""
    if conn.dialect.name == "sqlite":
        for name, last in last_ids.items():
            given = {"name": name, "last": max(last, _highest_id(conn, name))}
            conn.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), given)
            conn.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), given)
        return
    set_to = text("SELECT setval(CAST(:sequence AS regclass), :last)")
    for name, sequence in dump.sequences(conn).items():
        if last := max(last_ids.get(name, 0), _highest_id(conn, name)):
            conn.execute(set_to, {"sequence": sequence, "last": last})


def _highest_id(conn: Connection, name: str) -> int:
    return int(conn.scalar(select(func.max(table(name, column("id")).c.id))) or 0)


def reorder_outbox(conn: Connection) -> None:
    """Order the restored events by id, since their transaction ids were the old server's.

    Where the two orders differ at a cursor, an event is sent again rather than lost.
    """
    newest = conn.scalar(select(func.max(events.c.id))) or 0
    for consumer in conn.execute(select(consumers)).all():
        waiting = select(events.c.id).where(
            tuple_(events.c.txid, events.c.id) > (consumer.txid, consumer.event_id)
        )
        lowest = conn.scalar(waiting.order_by(events.c.id).limit(1))
        next_id = conn.scalar(waiting.order_by(events.c.txid, events.c.id).limit(1))
        cursor = {
            "txid": 0,
            "event_id": max(newest, consumer.event_id) if lowest is None else lowest - 1,
            "item": consumer.item if lowest is not None and lowest == next_id else 0,
        }
        conn.execute(update(consumers).where(consumers.c.name == consumer.name).values(cursor))
    conn.execute(update(events).where(events.c.txid != 0).values(txid=0))


def release_all(conn: Connection) -> None:
    """Release every lease of the old installation's processes, and queue their tasks again."""
    tasks.release_all(conn)
    leases.forget_all_but(conn, "run")
    for stored in schema.metadata.sorted_tables:
        if "owner" not in stored.c:
            continue
        if not stored.c.owner.nullable:
            conn.execute(delete(stored))
            continue
        free: dict[str, Any] = {"owner": None}
        is_held: Any = stored.c.owner.is_not(None)
        if "lease_until" in stored.c:
            free["lease_until"], is_held = 0, is_held | (stored.c.lease_until > 0)
        conn.execute(update(stored).where(is_held).values(free))


def close_segments(conn: Connection, absent: Iterable[str], at: float) -> None:
    """Close all segments. Those that the backup lacks are given up, like a lost spool."""
    for name in absent:
        conn.execute(update(segments).where(segments.c.name == name).values(state="sealed"))
        lost_segments.forget_segment(conn, name, at)
    conn.execute(update(segments).where(segments.c.state != "closed").values(state="closed"))


def rebuild_views(conn: Connection) -> None:
    """Create every source's SQL views, which a backup does not hold."""
    for source_id in conn.scalars(select(schema.views.c.source_id).distinct()).all():
        source = sources.by_id(conn, source_id)
        views.rebuild(conn, source_id, source.name, history.tables_of(conn, source.publication))


def analyze(conn: Connection) -> None:
    """Analyze all tables, or PostgreSQL would plan the first run's queries as for empty ones."""
    if conn.dialect.name != "sqlite":
        for stored in schema.metadata.sorted_tables:
            conn.exec_driver_sql(f"ANALYZE {stored.name}")
