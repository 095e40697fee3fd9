"""Near matches: pairs of a shared table's records that may be one, most similar first."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from thresher.model import jsontext
from thresher.model.ids import shown_key
from thresher.model.table import Row
from thresher.publish.sharing.feeders import Feeder, feeders_of
from thresher.publish.sharing.near_matches import load_unions
from thresher.store.published import matches, members, sharing
from thresher.store.published.matches import State
from thresher.store.published.sharing import SharedTable


@dataclass(frozen=True)
class Match:
    """Two records, each with what every source says of it, and the decision on them."""

    id: int
    table: str
    state: State
    similarity: float
    records: list[Row]
    suspended: str | None


@dataclass(frozen=True)
class Matches:
    """One page of matches, and the name of every shared table."""

    tables: list[str]
    items: list[Match]
    next: int | None


def list_matches(
    conn: Connection, table: str | None, state: State, offset: int, limit: int
) -> Matches | None:
    """Return a page of one shared table's matches, or of all. None if there is no such table."""
    tables = sharing.tables_by_name(conn)
    if table and table not in tables:
        return None
    chosen = [shared for shared in tables.values() if not table or shared.name == table]
    found = matches.page(conn, [shared.id for shared in chosen], state, offset, limit + 1)
    by_id = {
        match.id: match
        for shared in chosen
        for match in _describe(conn, shared, [row for row in found if row.shared_id == shared.id])
    }
    onward = offset + limit if found[limit:] else None
    return Matches(list(tables), [by_id[row.id] for row in found[:limit]], onward)


def stream_matches(
    conn: Connection, reader: Connection, shared: SharedTable, states: Collection[State]
) -> Iterator[Match]:
    """Yield all of a table's matches in those states. The stream keeps `reader` busy."""
    return _describe(conn, shared, matches.in_state(reader, shared.id, states))


def _describe(
    conn: Connection, shared: SharedTable, rows: Iterable[matches.Match]
) -> Iterator[Match]:
    feeders = {feeder.id: feeder for feeder in feeders_of(conn, shared.name)}
    suspended = load_unions(conn, shared.id).suspended
    for row in rows:
        records = [_record(conn, shared, feeders, key) for key in (row.one, row.other)]
        yield Match(row.id, shared.name, row.state, row.similarity, records, suspended.get(row.id))


def _record(conn: Connection, shared: SharedTable, feeders: dict[int, Feeder], key: str) -> Row:
    tables = {id: feeder.table.name for id, feeder in feeders.items()}
    found = members.contributions(conn, shared.id, tables, key)
    versions = {part.source_id: part.version for part in found}
    sources = [
        {
            "source": feeder.name,
            "key": shown_key(version.key),
            "url": version.url,
            "values": {name: jsontext.loads(version.data).get(name) for name in feeder.matches_by},
        }
        for id, feeder in feeders.items()
        if (version := versions.get(id))
    ]
    return {"key": shown_key(key), "sources": sources}
