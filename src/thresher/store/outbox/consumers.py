"""Named readers of the outbox. Each has a durable cursor, and one process at a time serves it.

On PostgreSQL ids commit out of order. So events are read in the order of their transactions, and
only below the oldest that is still open: nothing can then appear behind a cursor.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    Text,
    case,
    cast,
    delete,
    exists,
    func,
    select,
    true,
    tuple_,
    update,
)

from thresher.model import jsontext
from thresher.model.errors import ThresherError
from thresher.model.events import BULK
from thresher.store import leases
from thresher.store.database import insert_new, now
from thresher.store.leases import Lease
from thresher.store.schema import events, sources
from thresher.store.schema.outbox_tables import consumers

# Seconds to wait between reads while an older, open transaction keeps new events from `read`.
REREAD_PAUSES = (0.05, 0.2, 0.5, 1.0)
_LEASE_SECONDS = 60
_ORDER = tuple_(events.c.txid, events.c.id)
# PostgreSQL's id of the oldest open transaction, and one past the newest that has ended.
_OLDEST_OPEN_TXID = cast(cast(func.pg_snapshot_xmin(func.pg_current_snapshot()), Text), BigInteger)
_NEXT_TXID = cast(cast(func.pg_snapshot_xmax(func.pg_current_snapshot()), Text), BigInteger)
_EVENTS = select(
    *(events.c[name] for name in ("txid", "id", "at", "type", "source_id", "run_id")),
    func.coalesce(sources.c.name, ""),
    events.c.data,
).outerjoin(sources, sources.c.id == events.c.source_id)
_LIGHT_EVENTS = _EVENTS.with_only_columns(
    *list(_EVENTS.selected_columns)[:-1],
    case((events.c.type == BULK, "null"), else_=events.c.data).label("data"),
)


class LostLease(ThresherError):
    """The consumer was removed, or another process took it over."""


class Cursor(NamedTuple):
    """A place in the outbox: just after the event with this transaction and id.

    One event may be sent as several messages. `item` counts how much of the next event has been
    sent already: its changed records, or the events that are derived from it.
    """

    txid: int
    event_id: int
    item: int = 0


class Event(NamedTuple):
    """An event in the outbox, with its source's name."""

    txid: int
    id: int
    at: float
    type: str
    source_id: int
    run: int | None
    source: str
    data: Any

    @property
    def passed(self) -> Cursor:
        """The cursor just after this event."""
        return Cursor(self.txid, self.id)


class Consumer(NamedTuple):
    """A reader of the outbox, with its cursor and its recent failures."""

    name: str
    txid: int
    event_id: int
    item: int
    failures: int  # deliveries in a row that failed
    refusals: int  # those of them where the receiver rejected the message itself, as with a 400
    retry_at: float
    skipped: int
    error: str | None
    error_at: float | None
    lease: Lease | None = None  # set by `take`

    @property
    def cursor(self) -> Cursor:
        """How far it has read."""
        return Cursor(self.txid, self.event_id, self.item)


class Backlog(NamedTuple):
    """How many events wait for a consumer, and since when."""

    size: int
    since: float | None


def create(conn: Connection, name: str) -> None:
    """Add a consumer that gets the events from now on. One that exists keeps its cursor."""
    if conn.dialect.name == "sqlite":
        start = {"txid": 0, "event_id": conn.scalar(select(func.max(events.c.id))) or 0}
    else:
        _renumber_restored_txids(conn)
        start = {"txid": conn.scalar(select(_OLDEST_OPEN_TXID)), "event_id": 0}
    insert_new(conn, consumers, [{"name": name, **start}])


def remove(conn: Connection, name: str) -> None:
    """Delete a consumer, which also stops any process that is serving it."""
    conn.execute(delete(consumers).where(consumers.c.name == name))
    leases.forget(conn, _resource(name))


def find(conn: Connection, name: str) -> Consumer | None:
    """Return the consumer of this name."""
    row = conn.execute(select(consumers).where(consumers.c.name == name)).first()
    return Consumer(*row) if row else None


def list_all(conn: Connection) -> list[Consumer]:
    """List the consumers by name."""
    return [Consumer(*row) for row in conn.execute(select(consumers).order_by(consumers.c.name))]


def take(conn: Connection, name: str) -> Consumer | None:
    """Lease a consumer to this process and return it, or return None while another serves it."""
    _renumber_restored_txids(conn)
    row = conn.execute(select(consumers).where(consumers.c.name == name).with_for_update()).first()
    lease = leases.acquire(conn, _resource(name), _LEASE_SECONDS) if row else None
    return Consumer(*row)._replace(lease=lease) if row and lease else None


def advance(conn: Connection, held: Consumer, to: Cursor) -> Consumer:
    """Move a leased consumer's cursor, and clear its failures. Raises LostLease."""
    return _hold(conn, held, **to._asdict(), failures=0, refusals=0, retry_at=0)


def skip(conn: Connection, held: Consumer, to: Cursor, why: str) -> Consumer:
    """Move past an event that cannot be delivered, and record why. Raises LostLease."""
    held = _hold(conn, held, skipped=held.skipped + 1, error=why, error_at=now(conn))
    return advance(conn, held, to)


def fail(conn: Connection, held: Consumer, error: str, wait: float, *, refused: bool) -> Consumer:
    """Record a failed delivery, to be tried again after `wait` seconds. Raises LostLease."""
    at = now(conn)
    counts = {"failures": held.failures + 1, "refusals": held.refusals + refused}
    return _hold(conn, held, **counts, error=error, error_at=at, retry_at=at + wait)


def release(conn: Connection, held: Consumer) -> None:
    """Give up the lease that `take` gave."""
    if held.lease:
        leases.release(conn, *held.lease)


def read(conn: Connection, cursor: Cursor, limit: int = 500, *, bulk: bool = False) -> list[Event]:
    """Return the events after a cursor, in an order that later commits cannot change.

    Events of type BULK are large, and only the ClickHouse sink wants them. Unless `bulk` is true,
    they come with no data, so that the caller can still move its cursor past them.
    """
    query = (_EVENTS if bulk else _LIGHT_EVENTS).where(_after(conn, cursor)).limit(limit)
    if conn.dialect.name == "sqlite":
        return _events(conn, query.order_by(events.c.id))
    settled = query.where(events.c.txid < _OLDEST_OPEN_TXID)
    return _events(conn, settled.order_by(events.c.txid, events.c.id))


def is_settled(conn: Connection) -> Any:
    """Return the SQL condition that no other event can still appear before an event."""
    return true() if conn.dialect.name == "sqlite" else events.c.txid < _OLDEST_OPEN_TXID


def is_of_this_server(conn: Connection) -> Any:
    """Return the SQL condition that an event was not restored from another server."""
    return true() if conn.dialect.name == "sqlite" else events.c.txid <= _NEXT_TXID


def is_behind(conn: Connection, cursor: Cursor) -> bool:
    """Return True if there are events after the cursor, even if `read` cannot give them yet."""
    return bool(conn.scalar(select(exists().where(_after(conn, cursor))))) or _was_restored(conn)


def backlog(
    conn: Connection, cursor: Cursor, types: Collection[str], names: Collection[str] = ()
) -> Backlog:
    """Count the events after a cursor, of these types and sources."""
    waiting = _EVENTS.where(_after(conn, cursor), *_only(types, names))
    totals = waiting.with_only_columns(func.count(), func.min(events.c.at))
    return Backlog(*conn.execute(totals).one())


def latest(
    conn: Connection, types: Collection[str], names: Collection[str], limit: int
) -> list[Event]:
    """Return the newest events of these types and sources, newest first."""
    query = _EVENTS.where(events.c.type != BULK, *_only(types, names))
    return _events(conn, query.order_by(events.c.id.desc()).limit(limit))


def prune(conn: Connection, before: float) -> int:
    """Delete the events from before that time that every consumer has passed."""
    awaited = exists().where(tuple_(consumers.c.txid, consumers.c.event_id) < _ORDER)
    return conn.execute(delete(events).where(events.c.at < before, ~awaited)).rowcount


def _after(conn: Connection, cursor: Cursor) -> Any:
    if conn.dialect.name == "sqlite":
        return events.c.id > cursor.event_id
    return tuple_(cast(cursor.txid, BigInteger), cast(cursor.event_id, BigInteger)) < _ORDER


def _only(types: Collection[str], names: Collection[str]) -> list[Any]:
    filters = ((events.c.type, types), (sources.c.name, names))
    return [column.in_(wanted) for column, wanted in filters if wanted]


def _events(conn: Connection, query: Any) -> list[Event]:
    return [Event._make((*row[:-1], jsontext.loads(row.data))) for row in conn.execute(query)]


def _resource(name: str) -> str:
    return f"consumer {name}"


def _hold(conn: Connection, held: Consumer, **values: Any) -> Consumer:
    """Set these columns and renew the lease. Raising LostLease rolls the change back."""
    conn.execute(update(consumers).where(consumers.c.name == held.name).values(values))
    if not (held.lease and leases.renew(conn, held.lease, now(conn), _LEASE_SECONDS)):
        raise LostLease(f"{held.name} was removed, or another process took it over")
    return held._replace(**values)


def _was_restored(conn: Connection) -> bool:
    """Return True if the outbox has transaction numbers that this server has not reached."""
    if conn.dialect.name == "sqlite":
        return False
    return any(
        conn.scalar(select(func.max(table.c.txid) > _NEXT_TXID)) for table in (consumers, events)
    )


def _renumber_restored_txids(conn: Connection) -> None:
    """Renumber the transaction ids that a restore brought from another PostgreSQL server.

    Events are read in order of transaction id. This server's ids may be lower than the restored
    ones, so new events would sort behind the cursors and never be read. Shifting the restored ids
    below zero keeps their order, and puts them before every new one.

    The two servers' ids may overlap, so restored events are recognised by their lower event ids.
    All cursors count as restored, since `create` and `take` call this before they touch one.
    """
    if not _was_restored(conn):
        return
    unreached = conn.scalar(select(func.max(events.c.id)).where(events.c.txid > _NEXT_TXID))
    last_old = max(unreached or 0, conn.scalar(select(func.max(consumers.c.event_id))) or 0)
    for table, is_old in ((consumers, true()), (events, events.c.id <= last_old)):
        conn.execute(
            update(table).where(is_old, table.c.txid >= 0).values(txid=table.c.txid - 2**48)
        )
