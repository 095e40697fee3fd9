"""Search the main text of archived pages."""

import sqlite3
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from thresher.api.lookup import Folder
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.queries import times
from thresher.search import findable, reader, sync
from thresher.search.index import IndexDamaged, IndexFile
from thresher.search.query import Query
from thresher.search.reader import Match
from thresher.search.supervisor import IndexerSupervisor
from thresher.store.database import Database

T = TypeVar("T")
OPERATOR = "operator"  # the owner of what is saved by somebody who came in by a login link
MOST_RESULTS = 1_000


@dataclass(frozen=True)
class Hit:
    url: str
    title: str
    snippet: str  # plain text
    score: float
    marks: list[tuple[int, int]]  # the start and end of each match in the snippet, in code points
    page: str  # its id
    source: str | None  # None for a saved page
    fetched_at: datetime


@dataclass(frozen=True)
class Lag:
    behind: bool
    waiting: int  # pages that are known to be due
    unreadable: int


@dataclass(frozen=True)
class Found:
    query: str
    results: list[Hit]
    total: int
    more: bool  # so many match that only the last `total` to be indexed were ranked
    index: Lag


def search(
    query: str, *, limit: int = 20, wait: float = 60, owner: str = OPERATOR, home: Folder = None
) -> list[dict[str, Any]]:
    """The best pages, as dicts of `url`, `title`, `snippet`, `score` and more.

    It first brings the index up to date, for at most `wait` seconds, and warns if that fell short.
    """
    found, problem = caught_up(query, limit=limit, wait=wait, owner=owner, home=home)
    if problem:
        warnings.warn(problem, stacklevel=2)
    if found.more:
        warnings.warn(too_many(found), stacklevel=2)
    return list(map(as_row, found.results))


def too_many(found: Found) -> str:
    return f"Over {found.total:,} pages match, and only the newest of them are ranked. Add a word."


def as_row(hit: Hit) -> dict[str, Any]:
    return {name: value for name, value in vars(hit).items() if name != "marks"}


def caught_up(
    query: str,
    *,
    limit: int,
    wait: float,
    owner: str,
    rebuild: bool = False,
    tell: Callable[[int], None] | None = None,
    home: Folder = None,
) -> tuple[Found, str | None]:
    """What is found, and why that may not be all."""
    if not 1 <= limit <= MOST_RESULTS:
        raise UsageError(f"--limit is a number of results, from 1 to {MOST_RESULTS:,}.")
    if not wait >= 0:
        raise UsageError("--wait is a number of seconds. Give 0 or more.")
    if not (place := Home.find(home)).exists:
        return Found(query, [], 0, False, Lag(False, 0, 0)), None
    owner = owner.encode(errors="replace").decode()
    with place.open() as database:
        if rebuild:
            IndexFile(place.folder).discard()
        indexer = IndexerSupervisor(place, database)
        for _ in range(2):  # the search itself may find the file damaged, and throw it away
            is_done = indexer.catch_up(wait, tell)
            found = look_up(place, database, query, owner, limit)
            if not is_done or (is_done := IndexFile(place.folder).path.exists()):
                break
    if is_done and not found.index.waiting:
        return found, None
    left = f" by {found.index.waiting:,} pages" * (found.index.waiting > 1)
    remedy = f"Indexing failed: {indexer.error}" if indexer.error else "Search again to go on."
    return found, f"The index is still behind{left}, so results may be missing. {remedy}"


def look_up(
    home: Home, database: Database, typed: str, owner: str, limit: int, offset: int = 0
) -> Found:
    """In the index as it stands."""
    query = Query.parse(typed)

    def read(index: sqlite3.Connection) -> Found:
        best, total, more = reader.find_matches(index, query, owner, limit, offset)
        hits = _still_true(database, best)
        total -= len(best) - len(hits)
        return Found(query.text, hits, total, more, lag(database, index, owner))

    return from_index(home, read)


def from_index(home: Home, read: Callable[[sqlite3.Connection], T]) -> T:
    """A damaged index is thrown away, and is then as one that is yet to be made."""
    file = IndexFile(home.folder)
    try:
        with file.reading() as index:
            return read(index)
    except IndexDamaged:
        with file.reading() as index:
            return read(index)


def lag(database: Database, index: sqlite3.Connection, owner: str) -> Lag:
    waiting, unreadable = (
        reader.count_pages(index, owner, state) for state in ("due", "unreadable")
    )
    behind = bool(waiting) or sync.has_changes(database, sync.sync_state(index), owner)
    return Lag(behind, waiting, unreadable)


def page_id(source_id: int, page: bytes) -> str:
    return f"{source_id}-{page.hex()}"


def _still_true(database: Database, matches: Sequence[Match]) -> list[Hit]:
    """However far behind the index is, a page that has changed or gone since is left out."""
    ids = {}
    with database.read() as conn:
        for origin in findable.origins(conn, {one.page["source"] for one in matches}):
            own = [one.page["page"] for one in matches if one.page["source"] == origin.name]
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
