"""A run, which if it is held is shown beside what is published."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from thresher.console import news
from thresher.console.context import Here
from thresher.console.endpoints import runs
from thresher.console.rendering import render
from thresher.console.subjects import ARun

router = APIRouter(include_in_schema=False)


@router.get("/runs/{id}")
def run_page(request: Request, here: Here, found: ARun) -> HTMLResponse:
    run = runs.get_run(here, found)
    comparison = runs.compare_run(here, found) if run.summary.held else None
    errands = news.of(here, run.summary.source)
    return render(request, "runs/run.html", run=run, comparison=comparison, errands=errands)
