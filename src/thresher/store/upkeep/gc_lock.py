"""What the machines that may do gc share: one turn, and the sources that are left for later."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, delete, select
from sqlalchemy.exc import DBAPIError

from thresher.model.errors import ThresherError
from thresher.store.database import Database, insert_new
from thresher.store.schema.of_gc import put_off

_KEY = "hashtext('thresher_gc'), hashtext(current_schema())"


@contextmanager
def postgres_turn(database: Database) -> Iterator[Callable[[], None]]:
    """It ends with its connection, so what it yields raises once another gc may have begun."""
    with database.read() as conn:

        def ask(query: str) -> bool:
            answer = conn.exec_driver_sql(query).scalar()
            conn.commit()
            return bool(answer)

        def check() -> None:
            with suppress(DBAPIError):
                if not conn.invalidated and ask("SELECT true"):
                    return
            raise ThresherError("gc lost its lock when the database went away. Run it again.")

        if not ask(f"SELECT pg_try_advisory_lock({_KEY})"):
            raise ThresherError("another gc is at work on this database. Let it end.")
        try:
            yield check
        finally:
            with suppress(DBAPIError):
                if not conn.invalidated:
                    ask(f"SELECT pg_advisory_unlock({_KEY})")


def left_for_later(conn: Connection) -> list[str]:
    return sorted(conn.scalars(select(put_off.c.source)))


def leave_for_later(conn: Connection, names: Collection[str]) -> None:
    conn.execute(delete(put_off))
    insert_new(conn, put_off, [{"source": name} for name in names])
