"""The near matches of shared tables."""

from fastapi import APIRouter, Response

from thresher.api.matches import accept_matches, refuse_matches
from thresher.console.context import Context
from thresher.console.dependencies import Limit, Offset, or_404
from thresher.console.responses import Done, exact_decimals
from thresher.queries import matches
from thresher.queries.filters import PAGE_SIZE, Id, ShortText
from thresher.store.published import matches as store
from thresher.store.published.matches import State

api = APIRouter(tags=["matches"])
pages = APIRouter(include_in_schema=False)


@exact_decimals(api.get("/api/matches"))
def list_matches(
    ctx: Context,
    table: ShortText | None = None,
    state: State = "waiting",
    offset: Offset = 0,
    limit: Limit = PAGE_SIZE,
) -> matches.Matches:
    """Near matches, the most similar first."""
    found = ctx.query(matches.list_matches, table, state, offset, limit)
    return or_404(found, f'There is no shared table "{table}".')


@api.post("/api/matches/{id}/accept")
def accept_match(ctx: Context, id: Id) -> Done:
    """Merge the two records, now and in later runs."""
    notes = accept_matches(_existing(ctx, id), home=ctx.home.folder)
    return Done(" ".join(["The two are now one record.", *notes]))


@api.post("/api/matches/{id}/refuse")
def refuse_match(ctx: Context, id: Id) -> Done:
    """Keep the two apart, even if the match was accepted before."""
    notes = refuse_matches(_existing(ctx, id), home=ctx.home.folder)
    return Done(" ".join(["The two are kept apart.", *notes]))


@pages.get("/matches")
def matches_page(
    ctx: Context, table: ShortText | None = None, state: State = "waiting", offset: Offset = 0
) -> Response:
    found = list_matches(ctx, table, state, offset, limit=25)
    return ctx.render("matches.html", matches=found, state=state)


def _existing(ctx: Context, id: int) -> int:
    return or_404(ctx.query(store.find, id), f"There is no match {id}.").id
