"""A bounded log for each run, and the outbox through which other parts learn of runs."""

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Text,
    cast,
    delete,
    func,
    insert,
    select,
)

from thresher.model import jsontext
from thresher.model.events import RUN_ENDED
from thresher.model.summary import Summary
from thresher.store.accounts import privacy
from thresher.store.database import now
from thresher.store.outbox import counters
from thresher.store.schema import events, log

NO_SOURCE = 0  # the `source_id` of an event that is about none
_LINES_A_RUN = 1_000


def note(conn: Connection, run_id: int, message: str) -> None:
    conn.execute(
        insert(log).values(run_id=run_id, at=now(conn), message=jsontext.storable(message))
    )
    newest_first = select(log.c.id).where(log.c.run_id == run_id).order_by(log.c.id.desc())
    too_old = newest_first.offset(_LINES_A_RUN).limit(1).scalar_subquery()
    conn.execute(delete(log).where(log.c.run_id == run_id, log.c.id <= too_old))


def note_once(conn: Connection, run_id: int, message: str) -> None:
    said = select(log.c.id).where(log.c.run_id == run_id, log.c.message == message)
    if conn.execute(said).first() is None:
        note(conn, run_id, message)


def notes_after(conn: Connection, run_id: int, after: int) -> list[tuple[int, str]]:
    query = select(log.c.id, log.c.message).where(log.c.run_id == run_id, log.c.id > after)
    return [(row.id, row.message) for row in conn.execute(query.order_by(log.c.id))]


def lines(conn: Connection, run_id: int) -> list[tuple[float, str]]:
    query = select(log.c.at, log.c.message).where(log.c.run_id == run_id).order_by(log.c.id)
    return [(row.at, row.message) for row in conn.execute(query)]


def txid(conn: Connection) -> ColumnElement[int] | int:
    """An event's, by which the outbox is ordered."""
    if conn.dialect.name == "sqlite":
        return 0
    return cast(cast(func.pg_current_xact_id(), Text), BigInteger)


def announce(conn: Connection, source_id: int, run_id: int | None, type: str, data: object) -> None:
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
        counters.add_ending(conn, source_id, data)
