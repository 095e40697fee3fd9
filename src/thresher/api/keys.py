"""The console's API keys and login links. Each is shown once: only its digest is stored."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from thresher.model.errors import UsageError
from thresher.queries.times import utc
from thresher.settings import parse_console_url, settings
from thresher.store import properties
from thresher.store.accounts import access
from thresher.store.database import Database

KEY_PREFIX = "thr_"
LONGEST_NAME = 64
LINK_SECONDS = 3600


@dataclass(frozen=True)
class Key:
    """An API key, without its secret."""

    id: int
    name: str
    ending: str
    read_only: bool
    created_at: datetime | None
    used_at: datetime | None
    revoked_at: datetime | None
    made_by: str | None


def new_secret(prefix: str = "") -> str:
    """Return 256 random bits as hex, after the prefix."""
    return prefix + secrets.token_hex(32)


def digest(secret: str) -> str:
    """Hash a secret for storage. A quick hash will do, as 256 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create(
    database: Database, name: str, *, read_only: bool = False, made_by: str = "Operator"
) -> tuple[Key, str]:
    """Make an API key, and return it with its secret."""
    name = name.strip()
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise UsageError(f"give the key a name of 1 to {LONGEST_NAME} printable characters.")
    secret = new_secret(KEY_PREFIX)
    kept = {"digest": digest(secret), "ending": secret[-4:], "is_admin": not read_only}
    with database.write() as conn:
        row = access.add_key(conn, name=name, made_by=made_by, **kept)
    return _key(row), secret


def list_keys(database: Database) -> list[Key]:
    """Return every key, revoked ones too."""
    with database.read() as conn:
        return [_key(row) for row in access.all_keys(conn)]


def revoke(database: Database, key: Key) -> Key:
    """Stop a key from working, and return it as it now stands."""
    with database.write() as conn:
        return _key(access.revoke(conn, key.id))


def find_in_force(database: Database, given: str) -> Key:
    """Return the one key in force with this name or id, or raise UsageError."""
    in_force = [key for key in list_keys(database) if not key.revoked_at]
    found = [key for key in in_force if given in (key.name, str(key.id), f"#{key.id}")]
    if not found:
        raise UsageError("no key in force has that name or id. See: thresher keys list")
    if len(found) > 1:
        ids = ", ".join(f"'#{key.id}'" for key in found)
        raise UsageError(f"that may mean {len(found)} keys. Give one of {ids}.")
    return found[0]


def login_link(database: Database, url: str) -> str:
    """Make a link that logs one browser in as the operator.

    The secret follows a `#`, so that no browser puts it in a request that a proxy could log.
    """
    secret = new_secret()
    with database.write() as conn:
        access.add_link(conn, digest(secret), LINK_SECONDS)
    return f"{url}/login#token={secret}"


def console_url(given: str | None) -> str:
    """Return the URL given, else THRESHER_CONSOLE_URL, as a browser would write its origin."""
    return parse_console_url("--url", given) if given else settings.console_url


def last_console_url(database: Database) -> str | None:
    """Return the URL at which the console was last served, if it ever was."""
    with database.read() as conn:
        return properties.get(conn, properties.CONSOLE_URL)


def has_had_an_admin(database: Database) -> bool:
    """Return True if an admin has ever logged in to the console."""
    with database.read() as conn:
        return properties.get(conn, properties.HAS_HAD_AN_ADMIN) is not None


def log_everyone_out(database: Database) -> int:
    """End every browser session and unused login link. Return the number of sessions."""
    with database.write() as conn:
        return access.end_all_sessions(conn)


def _key(row: Any) -> Key:
    created, used, revoked = map(utc, (row.created_at, row.used_at, row.revoked_at))
    return Key(row.id, row.name, row.ending, not row.is_admin, created, used, revoked, row.made_by)
