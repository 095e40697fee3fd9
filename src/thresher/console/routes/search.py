"""Search, its counts, and the reading view of an archived page."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from thresher.console.context import Context
from thresher.console.dependencies import or_404
from thresher.model.errors import ThresherError
from thresher.queries import reading_view
from thresher.queries import search as queries
from thresher.queries.filters import Listing
from thresher.queries.search import Hit, PastSearch, SearchResults, SearchStats
from thresher.store.accounts import searches

api = APIRouter(tags=["search"])
pages = APIRouter(include_in_schema=False)

_DEEPEST, _SHOWN = 10_000, 20

Offset = Annotated[int, Query(ge=0, le=_DEEPEST)]
PageId = Annotated[str, Path(pattern="^[0-9]{1,18}-[0-9a-f]{32}$")]


@api.get("/api/search")
def search(
    ctx: Context,
    q: Annotated[str, Query(description='Words, "a phrase" and domain:example.com.')] = "",
    limit: Annotated[int, Query(ge=1, le=100)] = _SHOWN,
    offset: Offset = 0,
) -> SearchResults:
    """The best pages by BM25; or for a domain alone, its newest. Any text is a valid query."""
    found = queries.look_up(ctx.home, ctx.database, q, ctx.viewer.owner, limit, offset)
    if found.query and not offset:
        # The answer matters more than the note of it.
        with suppress(ThresherError), ctx.database.write() as conn:
            searches.add(conn, ctx.viewer.owner, found.query, found.total)
    return found


@api.get("/api/searches")
def recent_searches(ctx: Context) -> Listing[PastSearch]:
    """Your own searches, newest first."""
    return ctx.query(queries.past_searches, ctx.viewer.owner)


@api.delete("/api/searches", status_code=204)
def forget_searches(ctx: Context) -> None:
    """Forget your own searches."""
    with ctx.database.write() as conn:
        searches.clear(conn, ctx.viewer.owner)


@api.get("/api/stats")
def stats(ctx: Context) -> SearchStats:
    """What you can search: crawled pages, and those that you saved."""
    return queries.stats(ctx.home, ctx.database, ctx.viewer.owner)


@api.get("/api/pages/{page_id}")
def page(ctx: Context, page_id: PageId) -> reading_view.ArchivedPage:
    """A page's main text, its versions and its flow."""
    source, _, id = page_id.partition("-")
    asked = (int(source), bytes.fromhex(id))
    found = ctx.query(reading_view.get_page, ctx.home, ctx.viewer.owner, *asked)
    return or_404(found, "There is no such page. It may have been removed.")


@pages.get("/search")
def search_page(ctx: Context, q: str = "", offset: Offset = 0) -> Response:
    if not q.strip():
        recent = recent_searches(ctx).items
        return ctx.render("search/start.html", stats=stats(ctx), recent=recent)
    found, onward = search(ctx, q, _SHOWN, offset), offset + _SHOWN
    return ctx.render(
        "search/results.html",
        found=found,
        pieces=_split_at_marks,
        next=onward if onward < min(found.total, _DEEPEST) else None,
        previous=max(offset - _SHOWN, 0) if offset else None,
    )


@pages.get("/pages/{page_id}")
def reading_page(ctx: Context, page_id: PageId, version: str = "") -> Response:
    found = page(ctx, page_id)
    chosen = next((old for old in found.versions if old.capture == version), None)
    return ctx.render("search/page.html", page=found, chosen=chosen)


@pages.get("/opensearch.xml")
def opensearch(ctx: Context) -> Response:
    """Describe the search to browsers, which can then offer it in their address bar."""
    base = str(ctx.request.base_url).rstrip("/")
    body = ctx.render("search/opensearch.xml", base=base).body
    return Response(body, media_type="application/opensearchdescription+xml")


def _split_at_marks(hit: Hit) -> Iterator[tuple[str, str]]:
    """Yield the snippet in pairs: the text before a match, and that match."""
    at = 0
    for start, end in hit.marks:
        yield hit.snippet[at:start], hit.snippet[start:end]
        at = end
    yield hit.snippet[at:], ""
