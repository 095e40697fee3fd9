"""Sources: their status and runs, and what can be done with them."""

from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, ConfigDict

from thresher.api import decisions, scheduling, workers
from thresher.console.context import Context
from thresher.console.dependencies import Limit, SourceDep, SourceOrTableDep
from thresher.console.responses import Done
from thresher.console.routes.errands import recent_errands
from thresher.model.summary import Summary
from thresher.queries import runs, sources
from thresher.queries.filters import PAGE_SIZE, Id, Page, ShortText
from thresher.queries.record_filter import published_tables
from thresher.queries.sources import Overview, SourceDetail, SourceStatus
from thresher.queries.tasks import Errand
from thresher.store.sources import StoredSource

api = APIRouter(tags=["sources"])
pages = APIRouter(include_in_schema=False)


class Quarantine(BaseModel):
    """Whether the source is to be in quarantine, and why."""

    model_config = ConfigDict(extra="forbid")  # a misspelt `on: false` must not turn it on

    on: bool = True
    reason: ShortText = ""


@api.get("/api/overview")
def get_overview(ctx: Context) -> Overview:
    """What needs attention, most urgent first, and the status of every source and shared table."""
    return ctx.query(sources.get_overview)


@api.get("/api/sources")
def list_sources(ctx: Context) -> list[SourceStatus]:
    """The status of every source, by name."""
    return get_overview(ctx).sources


@api.get("/api/sources/{name}")
def get_source(ctx: Context, source: SourceDep) -> SourceDetail:
    """A source's status, and what its table keeps in doubt."""
    return ctx.query(sources.get_source, source)


@api.get("/api/sources/{name}/runs")
def list_runs(
    ctx: Context, source: SourceDep, after: Id | None = None, limit: Limit = PAGE_SIZE
) -> Page[Summary, int]:
    """A source's runs, the newest first."""
    return ctx.query(runs.list_runs, source, limit, after)


@api.post("/api/sources/{name}/run", status_code=202)
def run_source(ctx: Context, source: SourceDep) -> Done:
    """Queue a full run, as `thresher enqueue` does."""
    asked = scheduling.enqueue(source.name, home=ctx.home.folder)
    message = "A run was already queued." if asked.coalesced else "A run is queued."
    if not asked.scheduler_alive:
        message += " Nothing is running to take it. Start: thresher worker"
    return Done(message)


@api.post("/api/sources/{name}/cancel")
def cancel_source(ctx: Context, source: SourceDep) -> Done:
    """Stop its run, and drop one that is queued."""
    found = workers.cancel(source.name, home=ctx.home.folder)
    message = [f"Run {found.run} is stopped."] * bool(found.run)
    message += ["The queued run is dropped."] * found.was_queued
    return Done(" ".join(message) or "Nothing was running or queued.")


@api.post("/api/sources/{name}/replay", status_code=202)
def replay_source(ctx: Context, source: SourceDep) -> Errand:
    """Extract again from the archive. Follow it at /api/errands/{id}."""
    return ctx.start_task(source, "replay", [])


@api.post("/api/sources/{name}/pause")
def pause_source(ctx: Context, source: SourceDep) -> Done:
    """Stop a source's scheduled runs."""
    scheduling.pause(source.name, home=ctx.home.folder)
    return Done(f"{source.name} is paused. It still runs when asked to.")


@api.post("/api/sources/{name}/resume")
def resume_source(ctx: Context, source: SourceDep) -> Done:
    """Schedule a paused source again."""
    scheduling.resume(source.name, home=ctx.home.folder)
    return Done(f"{source.name} keeps to its schedule again.")


@api.post("/api/sources/{name}/quarantine")
def quarantine_source(ctx: Context, source: SourceDep, asked: Quarantine) -> Done:
    """Put a source in quarantine, or take it out. There it still runs, but each run is held."""
    decisions.quarantine(source.name, asked.on, reason=asked.reason, home=ctx.home.folder)
    effect = "in quarantine: its runs are held" if asked.on else "out of quarantine"
    return Done(f"{source.name} is {effect}.")


@pages.get("/")
def overview_page(ctx: Context) -> Response:
    found = get_overview(ctx)
    return ctx.render("sources/overview.html", overview=found, errands=recent_errands(ctx))


@pages.get("/sources/{name}")
def runs_page(ctx: Context, source: SourceOrTableDep, after: Id | None = None) -> Response:
    if not source.revision:  # a shared table has no runs
        return RedirectResponse(f"/sources/{quote(source.name)}/records")
    found = list_runs(ctx, source, after, limit=30)
    return ctx.render("sources/runs.html", **tab_context(ctx, source), runs=found)


def tab_context(ctx: Context, source: StoredSource, table: str | None = None) -> dict[str, Any]:
    """Return what every tab of a source or a shared table shows around its own content."""
    tables = ctx.query(published_tables, source)
    shown = {"name": source.name, "tables": tables, "table": table or next(iter(tables), None)}
    if source.revision:
        status, recent = get_source(ctx, source), recent_errands(ctx, source.name)
        return shown | {"source": status, "shared": None, "errands": recent}
    shared = ctx.query(sources.get_shared_table, source)
    return shown | {"source": None, "shared": shared, "errands": []}
