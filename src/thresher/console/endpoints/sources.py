"""Sources: how they stand, and what can be done with them."""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from thresher.api import decisions, errands, scheduling, working
from thresher.api.browsing import overview, runs
from thresher.api.errands import Errand
from thresher.console.context import ServedDep, ViewerDep
from thresher.console.subjects import PAGE, ASource, Done, Limit, MaybeId, Word

router = APIRouter(tags=["sources"])


class Quarantine(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `on: false` must not turn it on

    on: bool = True
    reason: Word = ""


@router.get("/api/overview")
def get_overview(served: ServedDep) -> overview.Overview:
    """What needs attention, most urgent first, and how every source and shared table stands."""
    with served.database.read() as conn:
        return overview.overview(conn)


@router.get("/api/sources")
def list_sources(served: ServedDep) -> list[overview.Standing]:
    return get_overview(served).sources


@router.get("/api/sources/{name}")
def get_source(served: ServedDep, source: ASource) -> overview.StandingInFull:
    with served.database.read() as conn:
        return overview.standing(conn, source)


@router.get("/api/sources/{name}/runs")
def list_runs(
    served: ServedDep, source: ASource, after: MaybeId = None, limit: Limit = PAGE
) -> runs.Runs:
    """The newest first."""
    with served.database.read() as conn:
        return runs.latest(conn, source, after, limit)


@router.post("/api/sources/{name}/run", status_code=202)
def run_source(served: ServedDep, source: ASource) -> Done:
    """Queue a full run, as `thresher enqueue` does."""
    asked = scheduling.enqueue(source.name, home=served.home.folder)
    said = "A run was already queued." if asked.coalesced else "A run is queued."
    if not asked.scheduler_alive:
        said += " Nothing is running to take it. Start: thresher worker"
    return Done(said)


@router.post("/api/sources/{name}/cancel")
def cancel_source(served: ServedDep, source: ASource) -> Done:
    """Stop its run, and drop one that is queued."""
    found = working.cancel(source.name, home=served.home.folder)
    said = [f"Run {found.run} is stopped."] * bool(found.run)
    said += ["The queued run is dropped."] * found.was_queued
    return Done(" ".join(said) or "Nothing was running or queued.")


@router.post("/api/sources/{name}/replay", status_code=202)
def replay_source(served: ServedDep, viewer: ViewerDep, source: ASource) -> Errand:
    """Extract again from the archive. Follow it at /api/errands/{id}."""
    return errands.start(served.home, served.database, source, "replay", [], viewer.name)


@router.post("/api/sources/{name}/pause")
def pause_source(served: ServedDep, source: ASource) -> Done:
    scheduling.pause(source.name, home=served.home.folder)
    return Done(f"{source.name} is paused. It still runs when asked to.")


@router.post("/api/sources/{name}/resume")
def resume_source(served: ServedDep, source: ASource) -> Done:
    scheduling.resume(source.name, home=served.home.folder)
    return Done(f"{source.name} keeps to its schedule again.")


@router.post("/api/sources/{name}/quarantine")
def quarantine_source(served: ServedDep, source: ASource, asked: Quarantine) -> Done:
    """In quarantine a source runs, and each run is held."""
    decisions.quarantine(source.name, asked.on, reason=asked.reason, home=served.home.folder)
    effect = "in quarantine: its runs are held" if asked.on else "out of quarantine"
    return Done(f"{source.name} is {effect}.")
