"""Bring the search index up to date, and search it."""

import warnings
from collections.abc import Callable
from typing import Any

from thresher.api.lookup import Folder
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.queries.search import OPERATOR, Hit, IndexLag, SearchResults, look_up
from thresher.search.index import IndexFile
from thresher.search.supervisor import IndexerSupervisor

MOST_RESULTS = 1_000


def search(
    query: str, *, limit: int = 20, wait: float = 60, owner: str = OPERATOR, home: Folder = None
) -> list[dict[str, Any]]:
    """Return the best pages, as dicts of `url`, `title`, `snippet`, `score` and more.

    It first brings the index up to date, for at most `wait` seconds, and warns if that fell short.
    """
    found, problem = index_and_search(query, limit=limit, wait=wait, owner=owner, home=home)
    if problem:
        warnings.warn(problem, stacklevel=2)
    if found.more:
        warnings.warn(too_many(found), stacklevel=2)
    return list(map(as_row, found.results))


def too_many(found: SearchResults) -> str:
    """Return the warning that only some of the matching pages were ranked."""
    return f"Over {found.total:,} pages match, and only the newest of them are ranked. Add a word."


def as_row(hit: Hit) -> dict[str, Any]:
    """Return a hit as the command and the Python API give it."""
    return {name: value for name, value in vars(hit).items() if name != "marks"}


def index_and_search(
    query: str,
    *,
    limit: int,
    wait: float,
    owner: str,
    rebuild: bool = False,
    tell: Callable[[int], None] | None = None,
    home: Folder = None,
) -> tuple[SearchResults, str | None]:
    """Index new pages for up to `wait` seconds, and return the results and any reason for doubt."""
    if not 1 <= limit <= MOST_RESULTS:
        raise UsageError(f"--limit is a number of results, from 1 to {MOST_RESULTS:,}.")
    if not wait >= 0:
        raise UsageError("--wait is a number of seconds. Give 0 or more.")
    if not (place := Home.find(home)).exists:
        return SearchResults(query, [], 0, False, IndexLag(False, 0, 0)), None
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
