"""A run, which if it is held is shown beside what is published, with its proposed repair."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from thresher.api.browsing.captures import archived_among
from thresher.api.browsing.runs import find
from thresher.console import news
from thresher.console.context import ServedDep
from thresher.console.endpoints import repairs, runs
from thresher.console.rendering import render
from thresher.console.subjects import ARun
from thresher.model.summary import merge_findings

router = APIRouter(include_in_schema=False)


@router.get("/runs/{id}")
def run_page(request: Request, served: ServedDep, found: ARun) -> HTMLResponse:
    errands = news.of(served, found[0].name)
    with served.database.read() as conn:  # again, lest an errand seem over and to have done nothing
        found = find(conn, found[1].id) or found
    run = runs.get_run(served, found)
    comparison = runs.compare_run(served, found) if run.summary.held else None
    proposal = repairs.get_repair(served, found)
    summary = run.summary
    examples = [example for report in summary.suspects for example in report.examples[:1]]
    with served.database.read() as conn:
        kept = archived_among(conn, (id for e in examples for id in (e.old_capture, e.new_capture)))
    return render(
        request,
        "runs/run.html",
        run=run,
        comparison=comparison,
        proposal=proposal,
        errands=errands,
        findings=merge_findings(summary.checks, summary.suspects),
        accepts_values=any(hold.doubts_values for hold in summary.checks) and summary.suspects,
        kept=kept,
    )
