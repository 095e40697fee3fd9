"""Keys, login links and sessions. Secrets come here only as digests."""

from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from thresher.store.database import now
from thresher.store.schema.account_tables import keys, login_links, sessions

_IS_ACTIVE = keys.c.revoked_at.is_(None)


def add_key(conn: Connection, **values: Any) -> Row[Any]:
    return conn.execute(insert(keys).values(created_at=now(conn), **values).returning(keys)).one()


def all_keys(conn: Connection) -> list[Row[Any]]:
    return list(conn.execute(select(keys).order_by(keys.c.id)))


def active_key(conn: Connection, digest: str) -> Row[Any] | None:
    return conn.execute(select(keys).where(keys.c.digest == digest, _IS_ACTIVE)).first()


def record_use(conn: Connection, key_id: int, at: float) -> None:
    conn.execute(update(keys).where(keys.c.id == key_id).values(used_at=at))


def revoke(conn: Connection, key_id: int) -> Row[Any]:
    conn.execute(update(keys).where(keys.c.id == key_id, _IS_ACTIVE).values(revoked_at=now(conn)))
    return conn.execute(select(keys).where(keys.c.id == key_id)).one()


def add_link(conn: Connection, digest: str, seconds: float) -> None:
    conn.execute(delete(login_links).where(login_links.c.expires_at <= now(conn)))
    conn.execute(insert(login_links).values(digest=digest, expires_at=now(conn) + seconds))


def has_link(conn: Connection, digest: str) -> bool:
    return conn.scalar(select(login_links.c.digest).where(*_live_link(conn, digest))) is not None


def consume_link(conn: Connection, digest: str) -> bool:
    return conn.execute(delete(login_links).where(*_live_link(conn, digest))).rowcount == 1


def _live_link(conn: Connection, digest: str) -> tuple[Any, Any]:
    return login_links.c.digest == digest, login_links.c.expires_at > now(conn)


def add_session(conn: Connection, seconds: float, **values: Any) -> None:
    conn.execute(delete(sessions).where(sessions.c.expires_at <= now(conn)))
    conn.execute(insert(sessions).values(expires_at=now(conn) + seconds, **values))


def session(conn: Connection, digest: str) -> Row[Any] | None:
    """One that was opened with a key lasts no longer than the key."""
    with_keys = sessions.outerjoin(keys, keys.c.id == sessions.c.key_id)
    live = sessions.c.digest == digest, sessions.c.expires_at > now(conn), _IS_ACTIVE
    return conn.execute(select(sessions).select_from(with_keys).where(*live)).first()


def end_session(conn: Connection, digest: str) -> None:
    conn.execute(delete(sessions).where(sessions.c.digest == digest))


def end_all_sessions(conn: Connection) -> int:
    conn.execute(delete(login_links))
    conn.execute(delete(sessions).where(sessions.c.expires_at <= now(conn)))
    return conn.execute(delete(sessions)).rowcount
