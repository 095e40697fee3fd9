"""What the machines that may do gc share: one turn, and the sources that are left for later."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, delete, select
from sqlalchemy.exc import DBAPIError

from thresher.model.errors import ThresherError
from thresher.store.database import Database, insert_new
from thresher.store.schema.runtime_tables import put_off

_KEY = "hashtext('thresher_gc'), hashtext(current_schema())"
_MAY_IDLE = "SET LOCAL idle_in_transaction_session_timeout = 0"


@contextmanager
def postgres_turn(database: Database) -> Iterator[Callable[[], None]]:
    """Hold the one turn. What it yields raises once another gc may have begun.

    The lock is a transaction's, since a pooler keeps a session for no longer. That transaction
    writes nothing and keeps no snapshot, so it holds up neither vacuum nor the outbox.
    """
    with database.read() as conn:

        def check() -> None:
            with suppress(DBAPIError):
                if not conn.invalidated:
                    conn.exec_driver_sql(_MAY_IDLE)
                    return
            raise ThresherError("gc lost its lock when the database went away. Run it again.")

        conn.exec_driver_sql(_MAY_IDLE)
        if not conn.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({_KEY})").scalar():
            raise ThresherError("another gc is at work on this database. Let it end.")
        try:
            yield check
        finally:
            with suppress(DBAPIError):
                conn.rollback()


def left_for_later(conn: Connection) -> list[str]:
    return sorted(conn.scalars(select(put_off.c.source)))


def leave_for_later(conn: Connection, names: Collection[str]) -> None:
    conn.execute(delete(put_off))
    insert_new(conn, put_off, [{"source": name} for name in names])
