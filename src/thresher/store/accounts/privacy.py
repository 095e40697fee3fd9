"""The sources that fetch saved pages. All that is theirs is for one account's eyes."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from thresher.model.ids import digest
from thresher.store.schema import captures
from thresher.store.schema.account_tables import private_sources

PREFIX = "saved:"  # no file can give its source a name with a colon


def name_for(account: str) -> str:
    return PREFIX + digest(account).hex()[:16]


def is_private(conn: Connection, source_id: int) -> bool:
    return account_of(conn, source_id) is not None


def account_of(conn: Connection, source_id: int) -> str | None:
    query = select(private_sources.c.account).where(private_sources.c.source_id == source_id)
    found: str | None = conn.scalar(query)
    return found


def hidden_from(account: str | None) -> Any:
    """The ids of the private sources of everybody else, as a query. None stands for nobody."""
    return select(private_sources.c.source_id).where(private_sources.c.account != (account or ""))


def visible_to(account: str | None, source_id: ColumnElement[Any]) -> ColumnElement[bool]:
    return source_id.not_in(hidden_from(account))


def may_see_capture(conn: Connection, account: str, capture_id: bytes) -> bool:
    query = select(captures.c.id).where(
        captures.c.id == capture_id, visible_to(account, captures.c.source_id)
    )
    return conn.scalar(query) is not None
