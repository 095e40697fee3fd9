"""Each account's recent searches."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from thresher.store.database import insert_or_replace, now
from thresher.store.schema.account_tables import searches

_KEPT = 20


class Search(NamedTuple):
    """A query, when it was last made, and how many results it had."""

    query: str
    at: float
    results: int


def add(conn: Connection, account: str, query: str, results: int) -> None:
    """Record a search, and delete all but the account's most recent."""
    row = {"account": account, "query": query, "at": now(conn), "results": results}
    insert_or_replace(conn, searches, [row])
    oldest_kept = recent(conn, account)[-1].at
    conn.execute(delete(searches).where(searches.c.account == account, searches.c.at < oldest_kept))


def recent(conn: Connection, account: str) -> list[Search]:
    """Return an account's searches, newest first."""
    query = select(*(searches.c[name] for name in Search._fields))
    query = query.where(searches.c.account == account).order_by(searches.c.at.desc())
    return list(map(Search._make, conn.execute(query.limit(_KEPT))))


def clear(conn: Connection, account: str) -> None:
    """Delete an account's searches."""
    conn.execute(delete(searches).where(searches.c.account == account))
