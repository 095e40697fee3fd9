"""Workers, schedulers and the other processes at work."""

from fastapi import APIRouter, Request, Response

from thresher.console.context import ServedDep, ViewerDep
from thresher.console.rendering import render
from thresher.queries.workers import Processes, list_processes

api = APIRouter(tags=["workers"])
pages = APIRouter(include_in_schema=False)


@api.get("/api/admin/workers")
def list_workers(served: ServedDep, viewer: ViewerDep) -> Processes:
    """Workers, schedulers, and processes that own a run."""
    return served.query(list_processes, viewer.owner)


@pages.get("/workers")
def workers_page(request: Request, served: ServedDep, viewer: ViewerDep) -> Response:
    return render(request, "workers.html", found=list_workers(served, viewer).items)
