"""Search the main text of archived pages, in the index as it stands, and count what it holds."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from sqlalchemy import Connection

from thresher.home import Home
from thresher.queries import times
from thresher.queries.filters import Listing
from thresher.search import findable, reader, sync
from thresher.search.index import IndexDamaged, IndexFile
from thresher.search.query import Query
from thresher.search.reader import Match
from thresher.store.accounts import saved, searches
from thresher.store.database import Database

T = TypeVar("T")
# Saved pages and searches have an owner. Everyone who logs in with a link shares this one.
OPERATOR = "operator"
_LISTED = 20  # the most domains, and the most unreadable pages, that `stats` names


@dataclass(frozen=True)
class Hit:
    """A page that matches a query."""

    url: str
    title: str
    snippet: str  # plain text
    score: float
    marks: list[tuple[int, int]]  # the start and end of each match in the snippet, in code points
    page: str  # its id
    source: str | None  # None for a saved page
    fetched_at: datetime


@dataclass(frozen=True)
class IndexLag:
    """How far the index is behind the archive."""

    behind: bool  # pages are waiting, or the archive has changes that the indexer has not seen
    waiting: int  # pages that the indexer has found, and has yet to read
    unreadable: int  # pages that it has given up on


@dataclass(frozen=True)
class SearchResults:
    """The best pages for a query."""

    query: str
    results: list[Hit]
    total: int  # the matches that were ranked, of which `results` is one page
    more: bool  # there are too many to rank, so all but the `total` newest were left out
    index: IndexLag


@dataclass(frozen=True)
class Domain:
    """A domain, with its number of indexed pages."""

    name: str
    pages: int


@dataclass(frozen=True)
class UnreadablePage:
    """A page whose text could not be read."""

    url: str
    reason: str


@dataclass(frozen=True)
class SearchStats:
    """What one owner can search, in figures."""

    pages: int
    domains: int
    top_domains: list[Domain]
    saved: dict[str, int]  # by state
    searches: int
    index: IndexLag
    some_unreadable: list[UnreadablePage]


@dataclass(frozen=True)
class PastSearch:
    """A query that was searched for, and its number of results."""

    query: str
    at: datetime
    results: int


def look_up(
    home: Home, database: Database, typed: str, owner: str, limit: int, offset: int = 0
) -> SearchResults:
    """Parse the text of a query, and return the best matches that the owner may see."""
    query = Query.parse(typed)

    def read(index: sqlite3.Connection) -> SearchResults:
        best, total, more = reader.find_matches(index, query, owner, limit, offset)
        hits = _current_hits(database, best)
        total -= len(best) - len(hits)
        return SearchResults(query.text, hits, total, more, _lag(database, index, owner))

    return from_index(home, read)


def stats(home: Home, database: Database, owner: str) -> SearchStats:
    """Count the pages that the owner can search."""
    with database.read() as conn:
        by_state, recent = saved.counts(conn, owner), searches.recent(conn, owner)

    def read(index: sqlite3.Connection) -> SearchStats:
        domains = reader.count_by_domain(index, owner)
        unreadable = reader.unreadable_pages(index, owner, _LISTED)
        return SearchStats(
            domains.total(),
            len(domains),
            [Domain(*domain) for domain in domains.most_common(_LISTED)],
            by_state,
            len(recent),
            _lag(database, index, owner),
            [UnreadablePage(page["url"], page["problem"]) for page in unreadable],
        )

    return from_index(home, read)


def past_searches(conn: Connection, owner: str) -> Listing[PastSearch]:
    """Return the owner's recent searches."""
    recent = searches.recent(conn, owner)
    return Listing([PastSearch(row.query, times.utc(row.at), row.results) for row in recent])


def from_index(home: Home, read: Callable[[sqlite3.Connection], T]) -> T:
    """Open the search index, and return what `read` makes of it.

    Finding the index damaged deletes it, so `read` is then called again, on an empty one.
    """
    file = IndexFile(home.folder)
    try:
        with file.reading() as index:
            return read(index)
    except IndexDamaged:
        with file.reading() as index:
            return read(index)


def _lag(database: Database, index: sqlite3.Connection, owner: str) -> IndexLag:
    waiting, unreadable = (
        reader.count_pages(index, owner, state) for state in ("due", "unreadable")
    )
    behind = bool(waiting) or sync.has_changes(database, sync.sync_state(index), owner)
    return IndexLag(behind, waiting, unreadable)


def page_id(source_id: int, page: bytes) -> str:
    """Return the ID in /pages/ID, where the console shows an archived page's text."""
    return f"{source_id}-{page.hex()}"


def _current_hits(database: Database, matches: Sequence[Match]) -> list[Hit]:
    """Turn matches into hits, without the pages that have changed or gone since indexing."""
    ids = {}
    with database.read() as conn:
        for origin in findable.origins(conn, {match.page["source"] for match in matches}):
            own = [match.page["page"] for match in matches if match.page["source"] == origin.name]
            for found in findable.pages_among(conn, origin, own):
                ids[origin.name, found.page, found.digest] = page_id(origin.id, found.page)
    return [
        Hit(
            page["url"],
            page["title"] or page["url"],
            snippet.text,
            float(f"{score:.6g}"),
            snippet.marks,
            id,
            None if page["account"] else page["source"],
            times.utc(page["fetched_at"]),
        )
        for page, snippet, score in matches
        if (id := ids.get((page["source"], page["page"], page["digest"])))
    ]
