"""Private sources: each fetches one account's saved pages, and only that account may see it."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from thresher.model.ids import digest
from thresher.store.schema import captures
from thresher.store.schema.account_tables import private_sources

PREFIX = "saved:"  # no file can give its source a name with a colon


def name_for(account: str) -> str:
    """Return the name of an account's private source."""
    return PREFIX + digest(account).hex()[:16]


def is_private(conn: Connection, source_id: int) -> bool:
    """Return True if the source belongs to an account."""
    return account_of(conn, source_id) is not None


def account_of(conn: Connection, source_id: int) -> str | None:
    """Return the account that owns a source, or None if it is not private."""
    query = select(private_sources.c.account).where(private_sources.c.source_id == source_id)
    found: str | None = conn.scalar(query)
    return found


def hidden_from(account: str | None) -> Any:
    """Return a query for the ids of other accounts' sources, or with None of all private ones."""
    return select(private_sources.c.source_id).where(private_sources.c.account != (account or ""))


def visible_to(account: str | None, source_id: ColumnElement[Any]) -> ColumnElement[bool]:
    """Return a condition on a column of source ids that leaves out other accounts' sources."""
    return source_id.not_in(hidden_from(account))


def may_see_capture(conn: Connection, account: str, capture_id: bytes) -> bool:
    """Return True if the capture exists, and is not another account's."""
    query = select(captures.c.id).where(
        captures.c.id == capture_id, visible_to(account, captures.c.source_id)
    )
    return conn.scalar(query) is not None
