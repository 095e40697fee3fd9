"""The near matches of shared tables: list them, and decide."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

from sqlalchemy import Connection

from thresher.api import lookup
from thresher.api.lookup import Folder
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.table import Row
from thresher.publish.sharing.near_matches import load_unions
from thresher.publish.sharing.publication import load_schema
from thresher.publish.sharing.updates import update
from thresher.queries.matches import stream_matches
from thresher.source.suggestions import choices
from thresher.store.published import matches as store
from thresher.store.published import sharing
from thresher.store.published.matches import State
from thresher.store.published.sharing import SharedTable


def matches(
    table: str | None = None, *, decided: bool = False, home: Folder = None
) -> Iterator[Row]:
    """List the near matches that wait, most similar first; or those that were decided."""
    tables: dict[str, SharedTable] = lookup.query(home, sharing.tables_by_name, {})
    if table is not None and table not in tables:
        remedy = choices(table, tables) if tables else "Give a record `shared: NAME`, and run it."
        raise UsageError(f'there is no shared table "{table}". {remedy}')
    states: tuple[State, ...] = ("accepted", "refused") if decided else ("waiting",)
    chosen = [candidate for name, candidate in tables.items() if table in (None, name)]
    return (row for shared in chosen for row in _stream(Home.find(home), shared, states))


def accept_matches(*ids: int, home: Folder = None) -> list[str]:
    """Merge each pair of records, now and in later runs. Returns notes on what changed."""
    return _decide(ids, "accepted", Home.find(home))


def refuse_matches(*ids: int, home: Folder = None) -> list[str]:
    """Keep each pair apart, even if it was accepted before. Returns notes on what changed."""
    return _decide(ids, "refused", Home.find(home))


def _stream(place: Home, shared: SharedTable, states: tuple[State, ...]) -> Iterator[Row]:
    with place.open() as database, database.read() as conn, database.read() as reader:
        yield from map(asdict, stream_matches(conn, reader, shared, states))


def _decide(ids: Iterable[int], state: State, place: Home) -> list[str]:
    """Record the decision on all of the matches or on none, and update their tables."""
    if not place.exists:
        raise UsageError(f"no source has run in {place.folder}, so there are no matches.")
    with place.open() as database:
        with database.write() as conn:
            by_table: dict[int, list[int]] = {}
            for id in ids:
                if (match := store.find(conn, id)) is None:
                    raise UsageError(f"there is no match {id}. See them: thresher matches")
                by_table.setdefault(match.shared_id, []).append(id)
            tables = [
                table for table in sharing.tables_by_name(conn).values() if table.id in by_table
            ]
            for shared in tables:
                _decide_in(conn, shared, by_table[shared.id], state)
        return [note for shared in tables for note in update(database, shared.name)]


def _decide_in(conn: Connection, shared: SharedTable, ids: list[int], state: State) -> None:
    load_schema(conn, shared)  # while its feeders clash, no decision could apply
    sharing.count_decision(conn, shared.id)
    before = load_unions(conn, shared.id).suspended
    for id in ids:
        store.decide(conn, id, state)
    for id, why in load_unions(conn, shared.id).suspended.items():
        if id not in before and state == "accepted":
            raise UsageError(
                f"nothing is accepted, as match {id} could not then stand: {why}. "
                "Leave one out, or reverse an earlier decision: thresher matches --decided"
            )
