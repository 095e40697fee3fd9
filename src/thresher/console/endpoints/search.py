"""Search, its counts, and an archived page to read."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query

from thresher.api import search as searching
from thresher.api.browsing import reading, searchable
from thresher.api.search import Found
from thresher.console.context import ServedDep, ViewerDep
from thresher.model.errors import ThresherError
from thresher.queries import times
from thresher.store.accounts import searches

router = APIRouter(tags=["search"])

DEEPEST = 10_000
Offset = Annotated[int, Query(ge=0, le=DEEPEST)]
PageId = Annotated[str, Path(pattern="^[0-9]{1,18}-[0-9a-f]{32}$")]


@dataclass(frozen=True)
class Search:
    query: str
    at: datetime
    results: int


@dataclass(frozen=True)
class Searches:
    items: list[Search]


@router.get("/api/search")
def search(
    served: ServedDep,
    viewer: ViewerDep,
    q: Annotated[str, Query(description='Words, "a phrase" and domain:example.com.')] = "",
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    offset: Offset = 0,
) -> Found:
    """The best pages by BM25; or for a domain alone, its newest. Any text is a valid query."""
    found = searching.look_up(served.home, served.database, q, viewer.owner, limit, offset)
    if found.query and not offset:
        # The answer matters more than the note of it.
        with suppress(ThresherError), served.database.write() as conn:
            searches.remember(conn, viewer.owner, found.query, found.total)
    return found


@router.get("/api/searches")
def recent_searches(served: ServedDep, viewer: ViewerDep) -> Searches:
    """Your own, newest first."""
    with served.database.read() as conn:
        found = searches.recent(conn, viewer.owner)
    return Searches([Search(one.query, times.utc(one.at), one.results) for one in found])


@router.delete("/api/searches", status_code=204)
def forget_searches(served: ServedDep, viewer: ViewerDep) -> None:
    with served.database.write() as conn:
        searches.forget(conn, viewer.owner)


@router.get("/api/stats")
def stats(served: ServedDep, viewer: ViewerDep) -> searchable.Stats:
    """What you can search: crawled pages, and those that you saved."""
    return searchable.stats(served.home, served.database, viewer.owner)


@router.get("/api/pages/{page_id}")
def page(served: ServedDep, viewer: ViewerDep, page_id: PageId) -> reading.Page:
    """Its main text, its versions and its flow."""
    source, _, id = page_id.partition("-")
    if found := reading.page(
        served.home, served.database, viewer.owner, int(source), bytes.fromhex(id)
    ):
        return found
    raise HTTPException(404, "There is no such page. It may have been removed.")
