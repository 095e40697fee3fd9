"""API keys, login links and sessions of the console. Secrets come here only as digests."""

from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from thresher.store.database import now
from thresher.store.schema.account_tables import keys, login_links, sessions

_IS_ACTIVE = keys.c.revoked_at.is_(None)


def add_key(conn: Connection, **values: Any) -> Row[Any]:
    """Store an API key, and return its row."""
    return conn.execute(insert(keys).values(created_at=now(conn), **values).returning(keys)).one()


def all_keys(conn: Connection) -> list[Row[Any]]:
    """Return every API key, revoked ones too, oldest first."""
    return list(conn.execute(select(keys).order_by(keys.c.id)))


def active_key(conn: Connection, digest: str) -> Row[Any] | None:
    """Return the API key with this digest, unless it is revoked."""
    return conn.execute(select(keys).where(keys.c.digest == digest, _IS_ACTIVE)).first()


def record_use(conn: Connection, key_id: int, at: float) -> None:
    """Set the time at which a key was last used."""
    conn.execute(update(keys).where(keys.c.id == key_id).values(used_at=at))


def revoke(conn: Connection, key_id: int) -> Row[Any]:
    """Revoke a key, unless it is revoked already, and return its row."""
    conn.execute(update(keys).where(keys.c.id == key_id, _IS_ACTIVE).values(revoked_at=now(conn)))
    return conn.execute(select(keys).where(keys.c.id == key_id)).one()


def add_link(conn: Connection, digest: str, seconds: float) -> None:
    """Store a login link that lasts that long, and delete the expired ones."""
    conn.execute(delete(login_links).where(login_links.c.expires_at <= now(conn)))
    conn.execute(insert(login_links).values(digest=digest, expires_at=now(conn) + seconds))


def has_link(conn: Connection, digest: str) -> bool:
    """Return True if the login link is unused and has not expired."""
    return conn.scalar(select(login_links.c.digest).where(*_live_link(conn, digest))) is not None


def consume_link(conn: Connection, digest: str) -> bool:
    """Use up a login link. Return False if it was used already, or has expired."""
    return conn.execute(delete(login_links).where(*_live_link(conn, digest))).rowcount == 1


def _live_link(conn: Connection, digest: str) -> tuple[Any, Any]:
    return login_links.c.digest == digest, login_links.c.expires_at > now(conn)


def add_session(conn: Connection, seconds: float, **values: Any) -> None:
    """Store a session that lasts that long, and delete the expired ones."""
    conn.execute(delete(sessions).where(sessions.c.expires_at <= now(conn)))
    conn.execute(insert(sessions).values(expires_at=now(conn) + seconds, **values))


def session(conn: Connection, digest: str) -> Row[Any] | None:
    """Return the live session with this digest. One that a key opened ends with the key."""
    with_keys = sessions.outerjoin(keys, keys.c.id == sessions.c.key_id)
    live = sessions.c.digest == digest, sessions.c.expires_at > now(conn), _IS_ACTIVE
    return conn.execute(select(sessions).select_from(with_keys).where(*live)).first()


def end_session(conn: Connection, digest: str) -> None:
    """Delete a session."""
    conn.execute(delete(sessions).where(sessions.c.digest == digest))


def end_all_sessions(conn: Connection) -> int:
    """Delete all sessions and login links. Return how many sessions were live."""
    conn.execute(delete(login_links))
    conn.execute(delete(sessions).where(sessions.c.expires_at <= now(conn)))
    return conn.execute(delete(sessions)).rowcount
