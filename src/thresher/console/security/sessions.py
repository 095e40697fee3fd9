"""From a key, a link or a cookie to a viewer."""

import time
from typing import Any

from sqlalchemy import Row

from thresher.api.keys import digest, new_secret
from thresher.console.context import Viewer
from thresher.store import access
from thresher.store.database import Database

SECONDS = 30 * 86400
OPERATOR = Viewer("operator", "Operator", is_admin=True)

_USE_NOTED_EVERY = 60


def of_key(database: Database, secret: str) -> Viewer | None:
    key = _key(database, secret)
    return key and _holder(key)


def of_cookie(database: Database, cookie: str, rules: str = "") -> Viewer | None:
    with database.read() as conn:
        found = access.session(conn, digest(cookie))
    if found is None or found.rules not in (None, rules):
        return None
    return Viewer(found.account, found.name, found.is_admin, digest(f"csrf:{cookie}"))


def log_in(database: Database, secret: str) -> str | None:
    """A new session's cookie, for a key or for a link, which this spends."""
    if key := _key(database, secret):
        return begin(database, _holder(key), key_id=key.id)
    with database.read() as conn:  # a stranger's guesses take no write lock
        if not access.has_link(conn, digest(secret)):
            return None
    with database.write() as conn:
        is_ours = access.spend_link(conn, digest(secret))
    return begin(database, OPERATOR) if is_ours else None


def begin(database: Database, who: Viewer, seconds: float = SECONDS, **origin: object) -> str:
    cookie = new_secret()
    about = {"account": who.owner, "name": who.name, "is_admin": who.is_admin}
    with database.write() as conn:
        access.add_session(conn, seconds, digest=digest(cookie), **about, **origin)
    return cookie


def end(database: Database, cookie: str) -> None:
    with database.write() as conn:
        access.end_session(conn, digest(cookie))


def _key(database: Database, secret: str) -> Row[Any] | None:
    with database.read() as conn:
        key = access.key_in_force(conn, digest(secret))
    if key and time.time() - (key.used_at or 0) > _USE_NOTED_EVERY:
        with database.write() as conn:
            access.note_use(conn, key.id, time.time())
    return key


def _holder(key: Row[Any]) -> Viewer:
    return Viewer(f"key:{key.name}", key.name, key.is_admin)
