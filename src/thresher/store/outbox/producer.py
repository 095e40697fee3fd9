"""Write events to the outbox."""

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Text,
    cast,
    func,
    insert,
)

from thresher.model import jsontext
from thresher.model.events import RUN_ENDED
from thresher.model.summary import Summary
from thresher.store.accounts import privacy
from thresher.store.database import now
from thresher.store.outbox import counters
from thresher.store.schema import events

NO_SOURCE = 0  # the `source_id` of an event that is about none


def txid(conn: Connection) -> ColumnElement[int] | int:
    """Return the current transaction's id, by which the outbox is ordered. On SQLite it is 0."""
    if conn.dialect.name == "sqlite":
        return 0
    return cast(cast(func.pg_current_xact_id(), Text), BigInteger)


def emit(conn: Connection, source_id: int, run_id: int | None, type: str, data: object) -> None:
    """Add an event and count it, in the caller's transaction. A private source has no events."""
    if privacy.is_private(conn, source_id):
        return
    conn.execute(
        insert(events).values(
            txid=txid(conn),
            at=now(conn),
            type=type,
            source_id=source_id,
            run_id=run_id,
            data=jsontext.dumps(data),
        )
    )
    counters.add_event(conn, type)
    if type == RUN_ENDED and isinstance(data, Summary):
        counters.add_run_end(conn, source_id, data)
