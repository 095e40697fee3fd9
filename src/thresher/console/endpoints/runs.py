"""A run, and what can be decided of it."""

from fastapi import APIRouter, HTTPException, Response

from thresher.api import decisions, errands
from thresher.api.browsing import runs
from thresher.api.errands import Errand
from thresher.console import downloading
from thresher.console.context import ServedDep, ViewerDep
from thresher.console.exact import exactly
from thresher.console.subjects import ARun, Done, Word

router = APIRouter(tags=["runs"])


@router.get("/api/runs/{id}")
def get_run(served: ServedDep, found: ARun) -> runs.RunInFull:
    with served.database.read() as conn:
        return runs.in_full(conn, *found)


@exactly(router.get("/api/runs/{id}/comparison"))
def compare_run(served: ServedDep, found: ARun) -> runs.Comparison:
    """Some of a held run's records, each beside the one that is published."""
    with served.database.read() as conn:
        return runs.compare(conn, *found)


@router.get("/api/runs/{id}/download", response_class=Response, responses=downloading.RESPONSES)
def download_held_rows(
    served: ServedDep, found: ARun, table: Word | None = None, format: downloading.Format = "csv"
) -> Response:
    """All the valid rows of a held run."""
    rows = runs.staged(served.database, *found, table)
    return downloading.Download(rows, format, f"{rows.table.name}-run-{rows.run_id}")


@router.post("/api/runs/{id}/publish", status_code=202)
def publish_run(served: ServedDep, viewer: ViewerDep, found: ARun) -> Errand:
    """Publish a held run as it is. Follow it at /api/errands/{id}."""
    source, run = found
    runs.require_held(run)
    return errands.start(served.home, served.database, source, "publish", [run.id], viewer.name)


@router.post("/api/runs/{id}/discard")
def discard_run(served: ServedDep, found: ARun) -> Done:
    run = runs.require_held(found[1]).run
    decisions.discard(run, home=served.home.folder)
    return Done(f"Run {run} is discarded. The table stands as it was.")


@router.post("/api/runs/{id}/rollback", status_code=202)
def roll_back_run(served: ServedDep, viewer: ViewerDep, found: ARun) -> Errand:
    """Undo a source's latest publication, and quarantine it. Follow it at /api/errands/{id}."""
    source, run = found
    if not (run.summary and run.summary.published):
        raise HTTPException(409, f"Run {run.id} is not published, so there is nothing to undo.")
    return errands.start(served.home, served.database, source, "rollback", [run.id], viewer.name)
