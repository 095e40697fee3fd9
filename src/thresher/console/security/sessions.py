"""Browser sessions and their cookies: from a key, a link or a cookie to a viewer."""

import time
from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response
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
    """Return the account of a key. It goes by name, so that a new key can keep the saved pages."""
    return f"key:{key_name}"


class Sessions:
    """Identifies viewers, and begins and ends their browser sessions."""

    def __init__(self, database: Database, rules: str = "") -> None:
        """`rules` stands for the OIDC settings that are in force."""
        self._database, self._rules = database, rules
        self._noting: dict[int, ThreadCall[None]] = {}

    def of_key(self, secret: str) -> Viewer | None:
        """Return the viewer that an API key stands for, or None if it is unknown or revoked."""
        with self._database.read() as conn:
            key = access.active_key(conn, digest(secret))
        if key is None:
            return None
        self._note_use(key)
        return Viewer(owner_of(key.name), key.name, key.is_admin, key_id=key.id)

    def of_cookie(self, cookie: str) -> Viewer | None:
        """Return a session's viewer, or None if it has ended, or the OIDC rules have changed."""
        with self._database.read() as conn:
            found = access.session(conn, digest(cookie))
        if found is None or found.rules not in (None, self._rules):
            return None
        token = digest(f"csrf:{cookie}")
        return Viewer(found.account, found.name, found.is_admin, token, found.key_id)

    def log_in(self, secret: str) -> str | None:
        """Return a new session's cookie, for a key or for a link, which this spends."""
        if holder := self.of_key(secret):
            return self.begin(holder)
        with self._database.read() as conn:  # a stranger's guesses take no write lock
            if not access.has_link(conn, digest(secret)):
                return None
        with self._database.write() as conn:
            is_ours = access.consume_link(conn, digest(secret))
        return self.begin(OPERATOR) if is_ours else None

    def begin(self, who: Viewer, seconds: float = SECONDS, *, by_rules: bool = False) -> str:
        """Start a session, and return its cookie. One begun `by_rules` ends when they change."""
        cookie = new_secret()
        about = {"account": who.owner, "name": who.name, "is_admin": who.is_admin}
        origin = {"key_id": who.key_id, "rules": self._rules if by_rules else None}
        with self._database.write() as conn:
            access.add_session(conn, seconds, digest=digest(cookie), **about, **origin)
            if who.is_admin:
                properties.put(conn, properties.HAS_HAD_AN_ADMIN, "yes")
        return cookie

    def end(self, cookie: str) -> None:
        """End the session with this cookie."""
        with self._database.write() as conn:
            access.end_session(conn, digest(cookie))

    def _note_use(self, key: Row[Any]) -> None:
        """Record a key's use in a thread, as a publication may hold SQLite's write lock a while."""

        def note() -> None:
            with self._database.write() as conn:
                access.record_use(conn, key.id, time.time())

        earlier = self._noting.get(key.id)
        is_stale = time.time() - (key.used_at or 0) > _USE_NOTED_EVERY
        if is_stale and (earlier is None or earlier.outcome()):
            self._noting[key.id] = ThreadCall(note)


@dataclass(frozen=True)
class Cookie:
    """One of the console's cookies, which no script can read."""

    purpose: str

    def read(self, request: Request) -> str:
        """Return the value that the browser sent, or an empty string."""
        return request.cookies.get(self._name(request), "")

    def write(self, request: Request, reply: Response, value: str, seconds: int) -> None:
        """Set the cookie for that many seconds, as a secure one over HTTPS."""
        is_secure = request.scope["scheme"] == "https"
        reply.set_cookie(
            self._name(request), value, seconds, secure=is_secure, httponly=True, samesite="lax"
        )

    def clear(self, request: Request, reply: Response) -> None:
        """Have the browser drop the cookie."""
        self.write(request, reply, "", 0)

    def _name(self, request: Request) -> str:
        """Name the cookie by its port, as ports share cookies. The prefix stops sibling domains."""
        prefix = "__Host-" if request.scope["scheme"] == "https" else ""
        port = request.headers["host"].rpartition(":")[2]
        return f"{prefix}thresher_{self.purpose}{f'_{port}' if port.isdecimal() else ''}"


SESSION = Cookie("session")
OIDC_LOGIN = Cookie("oidc")
