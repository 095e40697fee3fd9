"""Open connections to PostgreSQL, directly or through a pooler such as PgBouncer.

A pooler may give each transaction another session of the server. So nothing in thresher may
outlast a transaction: settings are local, advisory locks end with it, and no cursor is held.
Prepared statements and LISTEN do outlast it, and are used only on a direct connection.
"""

from typing import Any

from sqlalchemy import URL, Connection

from thresher.settings import external

# A server that vanishes without a word is given up within half a minute.
_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_IS_POOLED = "is pooled"


def arguments(url: URL, name: str) -> dict[str, Any]:
    """The driver's arguments, but for the host, the database and the login."""
    defaults = dict(_DEFAULTS)
    if "," in (url.host or "") and not external("PGTARGETSESSIONATTRS"):
        defaults["target_session_attrs"] = "read-write"  # libpq would settle for a standby
    return {**defaults, **url.query, "application_name": name}


def adapt(connection: Any, record: Any) -> None:
    """Find out whether a new connection goes through a pooler, and if so prepare no statement."""
    connection.autocommit = True
    (process,) = connection.execute("SELECT pg_backend_pid()").fetchone()
    connection.autocommit = False
    # A pooler makes up the process id that it greets with, as it has no one process to name.
    record.info[_IS_POOLED] = process != connection.info.backend_pid
    if record.info[_IS_POOLED]:
        connection.prepare_threshold = None


def is_pooled(conn: Connection) -> bool:
    return bool(conn.info.get(_IS_POOLED))
