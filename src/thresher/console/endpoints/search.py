"""Search, its counts, and an archived page to read."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query

from thresher.api import searching, times
from thresher.api.browsing import reading, searchable
from thresher.api.searching import Found
from thresher.console.context import Here, Who
from thresher.model.errors import ThresherError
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
    here: Here,
    who: Who,
    q: Annotated[str, Query(description='Words, "a phrase" and domain:example.com.')] = "",
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    offset: Offset = 0,
) -> Found:
    """The best pages by BM25; or for a domain alone, its newest. Any text is a valid query."""
    found = searching.look_up(here.home, here.database, q, who.owner, limit, offset)
    if found.query and not offset:
        # The answer matters more than the note of it.
        with suppress(ThresherError), here.database.write() as conn:
            searches.remember(conn, who.owner, found.query, found.total)
    return found


@router.get("/api/searches")
def recent_searches(here: Here, who: Who) -> Searches:
    """Your own, newest first."""
    with here.database.read() as conn:
        found = searches.recent(conn, who.owner)
    return Searches([Search(one.query, times.at(one.at), one.results) for one in found])


@router.delete("/api/searches", status_code=204)
def forget_searches(here: Here, who: Who) -> None:
    with here.database.write() as conn:
        searches.forget(conn, who.owner)


@router.get("/api/stats")
def stats(here: Here, who: Who) -> searchable.Stats:
    """What you can search: crawled pages, and those that you saved."""
    return searchable.stats(here.home, here.database, who.owner)


@router.get("/api/pages/{page_id}")
def page(here: Here, who: Who, page_id: PageId) -> reading.Page:
    """Its main text, its versions and its flow."""
    source, _, id = page_id.partition("-")
    if found := reading.page(here.home, here.database, who.owner, int(source), bytes.fromhex(id)):
        return found
    raise HTTPException(404, "There is no such page. It may have been removed.")
