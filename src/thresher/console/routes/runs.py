"""A run: what a held one would change, its proposed repair, and the decisions on it."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, StringConstraints

from thresher.api import console_tasks, decisions, proposals
from thresher.api.proposals import Proposal
from thresher.console.context import ServedDep, ViewerDep
from thresher.console.dependencies import RunDep
from thresher.console.rendering import render
from thresher.console.responses import DOWNLOADS, Done, Download, Format, exact_decimals
from thresher.console.routes.errands import recent_errands
from thresher.model.summary import merge_findings
from thresher.queries import captures, held_runs, runs
from thresher.queries.filters import ShortText
from thresher.queries.tasks import Errand

api = APIRouter(prefix="/api/runs/{id}", tags=["runs"])
pages = APIRouter(include_in_schema=False)


class Acceptance(BaseModel):
    """The digest of the proposal that was shown, so that no other is written."""

    model_config = ConfigDict(extra="forbid")

    digest: Annotated[str, StringConstraints(pattern="^[0-9a-f]{1,128}$")]


@api.get("")
def get_run(served: ServedDep, found: RunDep) -> runs.RunDetail:
    """A run's summary and its log."""
    return served.query(runs.get_run, *found)


@exact_decimals(api.get("/comparison"))
def compare_run(served: ServedDep, found: RunDep) -> held_runs.Comparison:
    """Some of a held run's records, each beside the one that is published."""
    return served.query(held_runs.compare, *found)


@api.get("/download", response_class=Response, responses=DOWNLOADS)
def download_held_rows(
    served: ServedDep, found: RunDep, table: ShortText | None = None, format: Format = "csv"
) -> Response:
    """All the valid rows of a held run."""
    runs.require_held(found.run)
    rows = runs.staged_table(served.database, *found, table, default_to_first=True)
    return Download(rows, format, f"{rows.table.name}-run-{rows.run_id}")


@api.post("/publish", status_code=202)
def publish_run(served: ServedDep, viewer: ViewerDep, found: RunDep) -> Errand:
    """Publish a held run as it is. Follow it at /api/errands/{id}."""
    source, run = found
    runs.require_held(run)
    return console_tasks.start(served.service, source, "publish", [run.id], viewer.name)


@api.post("/discard")
def discard_run(served: ServedDep, found: RunDep) -> Done:
    """Drop a held run, and keep the table as it is."""
    runs.require_held(found.run)
    decisions.discard(found.run.id, home=served.home.folder)
    return Done(f"Run {found.run.id} is discarded. The table stands as it was.")


@api.post("/rollback", status_code=202)
def roll_back_run(served: ServedDep, viewer: ViewerDep, found: RunDep) -> Errand:
    """Undo a source's latest publication, and quarantine it. Follow it at /api/errands/{id}."""
    source, run = found
    if not (run.summary and run.summary.published):
        raise HTTPException(409, f"Run {run.id} is not published, so there is nothing to undo.")
    return console_tasks.start(served.service, source, "rollback", [run.id], viewer.name)


@api.get("/repair")
def get_repair(served: ServedDep, found: RunDep) -> Proposal:
    """The repair for a run that is held or lacks valid records. Ask again while `working`."""
    return proposals.get_proposal(served.home, served.database, *found)


@api.post("/repair", status_code=202)
def accept_repair(served: ServedDep, viewer: ViewerDep, found: RunDep, body: Acceptance) -> Errand:
    """Write the proposal with this digest, then replay or run. Follow it at /api/errands/{id}."""
    return proposals.accept(served.service, *found, body.digest, viewer.name)


@pages.get("/runs/{id}")
def run_page(request: Request, served: ServedDep, found: RunDep) -> Response:
    recent = recent_errands(served, found.source.name)
    # Read again, lest an errand seem to be over and to have done nothing.
    found = served.query(runs.find, found.run.id) or found
    run = get_run(served, found)
    summary = run.summary
    examples = [example for report in summary.suspects for example in report.examples[:1]]
    ids = [id for example in examples for id in (example.old_capture, example.new_capture)]
    return render(
        request,
        "runs/run.html",
        run=run,
        comparison=compare_run(served, found) if summary.held else None,
        proposal=get_repair(served, found),
        errands=recent,
        findings=merge_findings(summary.checks, summary.suspects),
        accepts_values=any(hold.doubts_values for hold in summary.checks) and summary.suspects,
        kept=served.query(captures.archived_among, ids),
    )
