"""A run: what a held one would change, its proposed repair, and the decisions on it."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, StringConstraints

from thresher.api import decisions, proposals
from thresher.api.proposals import Proposal
from thresher.console.context import Context
from thresher.console.dependencies import RunDep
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
def get_run(ctx: Context, found: RunDep) -> runs.RunDetail:
    """A run's summary and its log."""
    return ctx.query(runs.get_run, *found)


@exact_decimals(api.get("/comparison"))
def compare_run(ctx: Context, found: RunDep) -> held_runs.Comparison:
    """Some of a held run's records, each beside the one that is published."""
    return ctx.query(held_runs.compare, *found)


@api.get("/download", response_class=Response, responses=DOWNLOADS)
def download_held_rows(
    ctx: Context, found: RunDep, table: ShortText | None = None, format: Format = "csv"
) -> Response:
    """All the valid rows of a held run."""
    runs.require_held(found.run)
    rows = runs.staged_table(ctx.database, *found, table, default_to_first=True)
    return Download(rows, format, f"{rows.table.name}-run-{rows.run_id}")


@api.post("/publish", status_code=202)
def publish_run(ctx: Context, found: RunDep) -> Errand:
    """Publish a held run as it is. Follow it at /api/errands/{id}."""
    source, run = found
    runs.require_held(run)
    return ctx.start_task(source, "publish", [run.id])


@api.post("/discard")
def discard_run(ctx: Context, found: RunDep) -> Done:
    """Drop a held run, and keep the table as it is."""
    runs.require_held(found.run)
    decisions.discard(found.run.id, home=ctx.home.folder)
    return Done(f"Run {found.run.id} is discarded. The table stands as it was.")


@api.post("/rollback", status_code=202)
def roll_back_run(ctx: Context, found: RunDep) -> Errand:
    """Undo a source's latest publication, and quarantine it. Follow it at /api/errands/{id}."""
    source, run = found
    if not (run.summary and run.summary.published):
        raise HTTPException(409, f"Run {run.id} is not published, so there is nothing to undo.")
    return ctx.start_task(source, "rollback", [run.id])


@api.get("/repair")
def get_repair(ctx: Context, found: RunDep) -> Proposal:
    """The repair for a run that is held or lacks valid records. Ask again while `working`."""
    return proposals.get_proposal(ctx.home, ctx.database, *found)


@api.post("/repair", status_code=202)
def accept_repair(ctx: Context, found: RunDep, body: Acceptance) -> Errand:
    """Write the proposal with this digest, then replay or run. Follow it at /api/errands/{id}."""
    return proposals.accept(ctx.service, *found, body.digest, ctx.viewer.name)


@pages.get("/runs/{id}")
def run_page(ctx: Context, found: RunDep) -> Response:
    recent = recent_errands(ctx, found.source.name)
    # Read again, lest an errand seem to be over and to have done nothing.
    found = ctx.query(runs.find, found.run.id) or found
    run = get_run(ctx, found)
    summary = run.summary
    examples = [example for report in summary.suspects for example in report.examples[:1]]
    ids = [id for example in examples for id in (example.old_capture, example.new_capture)]
    return ctx.render(
        "runs/run.html",
        run=run,
        comparison=compare_run(ctx, found) if summary.held else None,
        proposal=get_repair(ctx, found),
        errands=recent,
        findings=merge_findings(summary.checks, summary.suspects),
        accepts_values=any(hold.doubts_values for hold in summary.checks) and summary.suspects,
        kept=ctx.query(captures.archived_among, ids),
    )
