"""Workers, schedulers and the other processes at work."""

from fastapi import APIRouter, Response

from thresher.console.context import Context
from thresher.queries.filters import Listing
from thresher.queries.workers import Process, list_processes

api = APIRouter(tags=["workers"])
pages = APIRouter(include_in_schema=False)


@api.get("/api/admin/workers")
def list_workers(ctx: Context) -> Listing[Process]:
    """Workers, schedulers, and processes that own a run."""
    return ctx.query(list_processes, ctx.viewer.owner)


@pages.get("/workers")
def workers_page(ctx: Context) -> Response:
    return ctx.render("workers.html", found=list_workers(ctx).items)
