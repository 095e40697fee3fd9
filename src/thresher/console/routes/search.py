"""Search, its counts, and the reading view of an archived page."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from thresher.console.context import ServedDep, ViewerDep
from thresher.console.dependencies import or_404
from thresher.console.rendering import render
from thresher.model.errors import ThresherError
from thresher.queries import reading_view
from thresher.queries import search as queries
from thresher.queries.search import Hit, PastSearches, SearchResults, SearchStats
from thresher.store.accounts import searches

api = APIRouter(tags=["search"])
pages = APIRouter(include_in_schema=False)

_DEEPEST, _SHOWN = 10_000, 20

Offset = Annotated[int, Query(ge=0, le=_DEEPEST)]
PageId = Annotated[str, Path(pattern="^[0-9]{1,18}-[0-9a-f]{32}$")]


@api.get("/api/search")
def search(
    served: ServedDep,
    viewer: ViewerDep,
    q: Annotated[str, Query(description='Words, "a phrase" and domain:example.com.')] = "",
    limit: Annotated[int, Query(ge=1, le=100)] = _SHOWN,
    offset: Offset = 0,
) -> SearchResults:
    """The best pages by BM25; or for a domain alone, its newest. Any text is a valid query."""
    found = queries.look_up(served.home, served.database, q, viewer.owner, limit, offset)
    if found.query and not offset:
        # The answer matters more than the note of it.
        with suppress(ThresherError), served.database.write() as conn:
            searches.add(conn, viewer.owner, found.query, found.total)
    return found


@api.get("/api/searches")
def recent_searches(served: ServedDep, viewer: ViewerDep) -> PastSearches:
    """Your own searches, newest first."""
    return served.query(queries.past_searches, viewer.owner)


@api.delete("/api/searches", status_code=204)
def forget_searches(served: ServedDep, viewer: ViewerDep) -> None:
    """Forget your own searches."""
    with served.database.write() as conn:
        searches.clear(conn, viewer.owner)


@api.get("/api/stats")
def stats(served: ServedDep, viewer: ViewerDep) -> SearchStats:
    """What you can search: crawled pages, and those that you saved."""
    return queries.stats(served.home, served.database, viewer.owner)


@api.get("/api/pages/{page_id}")
def page(served: ServedDep, viewer: ViewerDep, page_id: PageId) -> reading_view.ArchivedPage:
    """A page's main text, its versions and its flow."""
    source, _, id = page_id.partition("-")
    asked = (int(source), bytes.fromhex(id))
    found = served.query(reading_view.get_page, served.home, viewer.owner, *asked)
    return or_404(found, "There is no such page. It may have been removed.")


@pages.get("/search")
def search_page(
    request: Request, served: ServedDep, viewer: ViewerDep, q: str = "", offset: Offset = 0
) -> Response:
    if not q.strip():
        recent = recent_searches(served, viewer).items
        return render(request, "search/start.html", stats=stats(served, viewer), recent=recent)
    found, onward = search(served, viewer, q, _SHOWN, offset), offset + _SHOWN
    return render(
        request,
        "search/results.html",
        found=found,
        pieces=_split_at_marks,
        next=onward if onward < min(found.total, _DEEPEST) else None,
        previous=max(offset - _SHOWN, 0) if offset else None,
    )


@pages.get("/pages/{page_id}")
def reading_page(
    request: Request, served: ServedDep, viewer: ViewerDep, page_id: PageId, version: str = ""
) -> Response:
    found = page(served, viewer, page_id)
    chosen = next((old for old in found.versions if old.capture == version), None)
    return render(request, "search/page.html", page=found, chosen=chosen)


@pages.get("/opensearch.xml")
def opensearch(request: Request) -> Response:
    """Describe the search to browsers, which can then offer it in their address bar."""
    base = str(request.base_url).rstrip("/")
    body = render(request, "search/opensearch.xml", base=base).body
    return Response(body, media_type="application/opensearchdescription+xml")


def _split_at_marks(hit: Hit) -> Iterator[tuple[str, str]]:
    """Yield the snippet in pairs: the text before a match, and that match."""
    at = 0
    for start, end in hit.marks:
        yield hit.snippet[at:start], hit.snippet[start:end]
        at = end
    yield hit.snippet[at:], ""
