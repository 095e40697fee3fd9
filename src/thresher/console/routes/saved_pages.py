"""Saved URLs. Each owner sees only their own."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from thresher.api import saved_pages
from thresher.api.saved_pages import SavedPage, State
from thresher.console.context import Context
from thresher.console.dependencies import or_404
from thresher.model import limits
from thresher.queries.filters import Page
from thresher.store.accounts import saved

api = APIRouter(tags=["saved pages"])
pages = APIRouter(include_in_schema=False)

SavedId = Annotated[int, Path(ge=1, lt=2**53)]
After = Annotated[str | None, Query(pattern=r"^[0-9]{1,12}\.[0-9]{1,17}_[0-9]{1,18}$")]


class Address(BaseModel):
    """The URL to save."""

    url: Annotated[str, Field(max_length=limits.URL_LENGTH, examples=["https://saved.invalid/a"])]


@api.post("/api/history", status_code=202)
def save_url(ctx: Context, address: Address) -> SavedPage:
    """Queue a URL to be fetched, archived and indexed. One that you have is fetched again."""
    return saved_pages.save(
        ctx.home, ctx.database, ctx.viewer.owner, address.url, ctx.allowed_hosts
    )


@api.get("/api/history")
def history(
    ctx: Context,
    state: State | None = None,
    after: After = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> Page[SavedPage, str]:
    """The URLs that you saved, newest first."""
    return saved_pages.history(ctx.home, ctx.database, ctx.viewer.owner, state, after, limit)


@api.get("/api/history/{saved_id}")
def saved_page(ctx: Context, saved_id: SavedId) -> SavedPage:
    """One URL that you saved."""
    found = ctx.query(_own, ctx.viewer.owner, saved_id)
    return saved_pages.describe_all(ctx.home, ctx.viewer.owner, [found])[0]


@api.delete("/api/history/{saved_id}", status_code=204)
def remove_saved_page(ctx: Context, saved_id: SavedId) -> None:
    """Take a URL out of History and search at once. It leaves the archive by `gc`, in time."""
    with ctx.database.write() as conn:
        saved.remove(conn, _own(conn, ctx.viewer.owner, saved_id))


@pages.get("/history")
def history_page(ctx: Context, state: State | None = None, after: After = None) -> Response:
    counts, listed = ctx.query(saved.counts, ctx.viewer.owner), history(ctx, state, after)
    return ctx.render("search/history.html", history=listed, counts=counts)


def _own(conn: Connection, owner: str, saved_id: int) -> saved.SavedUrl:
    return or_404(saved.find(conn, owner, saved_id), "You have saved no such page.")
