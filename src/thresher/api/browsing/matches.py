"""The near matches of shared tables, a page at a time."""

from dataclasses import dataclass

from sqlalchemy import Connection

from thresher.api.matches import described
from thresher.model.table import Row
from thresher.store.published import matches, sharing
from thresher.store.published.matches import State


@dataclass(frozen=True)
class Match:
    """As `thresher matches --json` gives it."""

    id: int
    table: str
    state: State
    similarity: float
    records: list[Row]
    suspended: str | None


@dataclass(frozen=True)
class Matches:
    tables: list[str]
    """Every shared table."""
    items: list[Match]
    next: int | None


def page(
    conn: Connection, table: str | None, state: State, offset: int, limit: int
) -> Matches | None:
    """The most similar first. None if there is no such table."""
    tables = sharing.every_one(conn)
    if table and table not in tables:
        return None
    chosen = [one for one in tables.values() if not table or one.name == table]
    found = matches.page(conn, [one.id for one in chosen], state, offset, limit + 1)
    rows = {
        row["id"]: Match(**row)
        for shared in chosen
        for row in described(conn, shared, [one for one in found if one.shared_id == shared.id])
    }
    onward = offset + limit if found[limit:] else None
    return Matches(list(tables), [rows[one.id] for one in found[:limit]], onward)
