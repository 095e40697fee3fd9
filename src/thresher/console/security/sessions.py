"""From a key, a link or a cookie to a viewer."""

import time
from typing import Any

from sqlalchemy import Row

from thresher.api.keys import digest, new_secret
from thresher.console.context import Viewer
from thresher.queries import search
from thresher.runtime.calls import ThreadCall
from thresher.store import properties
from thresher.store.accounts import access
from thresher.store.database import Database

SECONDS = 30 * 86400
OPERATOR = Viewer(search.OPERATOR, "Operator", is_admin=True)

_USE_NOTED_EVERY = 60


def owner_of(key_name: str) -> str:
    """By name, so that a key can be replaced and keep its pages."""
    return f"key:{key_name}"


class Sessions:
    def __init__(self, database: Database, rules: str = "") -> None:
        """`rules` stands for the OIDC settings that are in force."""
        self._database, self._rules = database, rules
        self._noting: dict[int, ThreadCall[None]] = {}

    def of_key(self, secret: str) -> Viewer | None:
        with self._database.read() as conn:
            key = access.active_key(conn, digest(secret))
        if key is None:
            return None
        self._note_use(key)
        return Viewer(owner_of(key.name), key.name, key.is_admin, key_id=key.id)

    def of_cookie(self, cookie: str) -> Viewer | None:
        with self._database.read() as conn:
            found = access.session(conn, digest(cookie))
        if found is None or found.rules not in (None, self._rules):
            return None
        token = digest(f"csrf:{cookie}")
        return Viewer(found.account, found.name, found.is_admin, token, found.key_id)

    def log_in(self, secret: str) -> str | None:
        """A new session's cookie, for a key or for a link, which this spends."""
        if holder := self.of_key(secret):
            return self.begin(holder)
        with self._database.read() as conn:  # a stranger's guesses take no write lock
            if not access.has_link(conn, digest(secret)):
                return None
        with self._database.write() as conn:
            is_ours = access.consume_link(conn, digest(secret))
        return self.begin(OPERATOR) if is_ours else None

    def begin(self, who: Viewer, seconds: float = SECONDS, *, by_rules: bool = False) -> str:
        cookie = new_secret()
        about = {"account": who.owner, "name": who.name, "is_admin": who.is_admin}
        origin = {"key_id": who.key_id, "rules": self._rules if by_rules else None}
        with self._database.write() as conn:
            access.add_session(conn, seconds, digest=digest(cookie), **about, **origin)
            if who.is_admin:
                properties.put(conn, properties.HAS_HAD_AN_ADMIN, "yes")
        return cookie

    def end(self, cookie: str) -> None:
        with self._database.write() as conn:
            access.end_session(conn, digest(cookie))

    def _note_use(self, key: Row[Any]) -> None:
        """Aside, as a run that is publishing may hold SQLite's write lock for a while."""

        def note() -> None:
            with self._database.write() as conn:
                access.record_use(conn, key.id, time.time())

        earlier = self._noting.get(key.id)
        is_stale = time.time() - (key.used_at or 0) > _USE_NOTED_EVERY
        if is_stale and (earlier is None or earlier.outcome()):
            self._noting[key.id] = ThreadCall(note)
