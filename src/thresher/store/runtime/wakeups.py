"""Wake idle workers through LISTEN and NOTIFY, which SQLite lacks."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection

from thresher.model.errors import DatabaseAway
from thresher.store.database import Database
from thresher.store.postgres import connections

_CHANNEL = "thresher"


def send(conn: Connection) -> None:
    """Wake the workers when this transaction commits. It would halve the speed of a crawl's
    commits.
    """
    if conn.dialect.name != "sqlite":
        conn.exec_driver_sql(f"NOTIFY {_CHANNEL}")


def listen(database: Database, seconds: float) -> Iterator[bool]:
    """Yield True at each wake-up, and False whenever `seconds` pass without one.

    Through a pooler it ends at once, as the session that listened would pass to other clients.
    """
    from psycopg import OperationalError

    with database.read() as conn:
        if connections.is_pooled(conn):
            return
        conn.exec_driver_sql(f"LISTEN {_CHANNEL}")
        conn.commit()
        driver: Any = conn.connection.driver_connection
        try:
            yield True  # one may have been missed
            while True:
                yield bool(list(driver.notifies(timeout=seconds, stop_after=1)))
        except OperationalError as error:
            raise DatabaseAway("the database closed the connection.") from error
        finally:
            conn.invalidate()  # it must not go back to the pool listening
