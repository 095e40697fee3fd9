"""Search, History and the reading view."""

from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from thresher.api.saving import State
from thresher.api.search import Hit
from thresher.console.context import ServedDep, ViewerDep
from thresher.console.endpoints import history, search
from thresher.console.rendering import render
from thresher.store.accounts import saved

router = APIRouter(include_in_schema=False)

_SHOWN = 20


@router.get("/search")
def search_page(
    request: Request, served: ServedDep, viewer: ViewerDep, q: str = "", offset: search.Offset = 0
) -> HTMLResponse:
    if not q.strip():
        stats, recent = search.stats(served, viewer), search.recent_searches(served, viewer).items
        return render(request, "search/start.html", stats=stats, recent=recent)
    found = search.search(served, viewer, q, _SHOWN, offset)
    onward = offset + _SHOWN
    return render(
        request,
        "search/results.html",
        found=found,
        pieces=_pieces,
        next=onward if onward < min(found.total, search.DEEPEST) else None,
        previous=max(offset - _SHOWN, 0) if offset else None,
    )


def _pieces(hit: Hit) -> Iterator[tuple[str, str]]:
    """The snippet, as what comes before each match and that match."""
    at = 0
    for start, end in hit.marks:
        yield hit.snippet[at:start], hit.snippet[start:end]
        at = end
    yield hit.snippet[at:], ""


@router.get("/history")
def history_page(
    request: Request,
    served: ServedDep,
    viewer: ViewerDep,
    state: State | None = None,
    after: history.After = None,
) -> HTMLResponse:
    with served.database.read() as conn:
        counts = saved.counts(conn, viewer.owner)
    listed = history.history(served, viewer, state, after)
    return render(request, "search/history.html", history=listed, counts=counts)


@router.get("/pages/{page_id}")
def reading_view(
    request: Request,
    served: ServedDep,
    viewer: ViewerDep,
    page_id: search.PageId,
    version: str = "",
) -> HTMLResponse:
    page = search.page(served, viewer, page_id)
    chosen = next((one for one in page.versions if one.capture == version), None)
    return render(request, "search/page.html", page=page, chosen=chosen)


@router.get("/opensearch.xml")
def opensearch(request: Request) -> Response:
    base = str(request.base_url).rstrip("/")
    body = render(request, "search/opensearch.xml", base=base).body
    return Response(body, media_type="application/opensearchdescription+xml")
