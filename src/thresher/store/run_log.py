"""The log of each run, which keeps its last thousand lines."""

from sqlalchemy import Connection, delete, insert, select

from thresher.model import jsontext
from thresher.store.database import now
from thresher.store.schema import log

_LINES_A_RUN = 1_000


def write(conn: Connection, run_id: int, message: str) -> None:
    """Add a line to a run's log, and drop the oldest if it is full."""
    conn.execute(
        insert(log).values(run_id=run_id, at=now(conn), message=jsontext.storable(message))
    )
    newest_first = select(log.c.id).where(log.c.run_id == run_id).order_by(log.c.id.desc())
    too_old = newest_first.offset(_LINES_A_RUN).limit(1).scalar_subquery()
    conn.execute(delete(log).where(log.c.run_id == run_id, log.c.id <= too_old))


def write_once(conn: Connection, run_id: int, message: str) -> None:
    """Add a line to a run's log, unless the log has it already."""
    said = select(log.c.id).where(log.c.run_id == run_id, log.c.message == message)
    if conn.execute(said).first() is None:
        write(conn, run_id, message)


def lines_after(conn: Connection, run_id: int, after: int) -> list[tuple[int, str]]:
    """Return the id and message of each line after the one with that id."""
    query = select(log.c.id, log.c.message).where(log.c.run_id == run_id, log.c.id > after)
    return [(row.id, row.message) for row in conn.execute(query.order_by(log.c.id))]


def lines(conn: Connection, run_id: int) -> list[tuple[float, str]]:
    """Return the time and message of each line, oldest first."""
    query = select(log.c.at, log.c.message).where(log.c.run_id == run_id).order_by(log.c.id)
    return [(row.at, row.message) for row in conn.execute(query)]
