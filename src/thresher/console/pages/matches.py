"""The near matches of shared tables."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from thresher.console.context import ServedDep
from thresher.console.endpoints.matches import list_matches
from thresher.console.rendering import render
from thresher.console.subjects import Offset, Word
from thresher.store.published.matches import State

router = APIRouter(include_in_schema=False)


@router.get("/matches")
def matches_page(
    request: Request,
    served: ServedDep,
    table: Word | None = None,
    state: State = "waiting",
    offset: Offset = 0,
) -> HTMLResponse:
    found = list_matches(served, table, state, offset, limit=25)
    return render(request, "matches.html", matches=found, state=state)
