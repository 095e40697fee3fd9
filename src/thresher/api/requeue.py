"""Requeue a job or retry a flow from the console, or explain why that would not be sound.

A run that has ended was judged on its jobs, so they are never reopened: a new run does their pages
again. In a live run only a wait can be cut short.
"""

from dataclasses import dataclass

from sqlalchemy import Connection

from thresher.api import console_tasks
from thresher.api.rerun import OUTDATED
from thresher.model.errors import ThresherError
from thresher.queries import flows, jobs, run_scope
from thresher.queries.tasks import Errand, last_about
from thresher.runtime.service import Service
from thresher.store import runs, sources
from thresher.store.accounts import privacy
from thresher.store.queue import reruns
from thresher.store.runtime.tasks import ConsoleKind
from thresher.store.sources import StoredSource

MOST_JOBS = 50_000  # that one retry starts with
_STARTED = "A new run will do it, and publish if it passes the checks."


@dataclass(frozen=True)
class Requeued:
    """What a request to requeue led to."""

    message: str
    errand: Errand | None
    """None where the job's own run takes it up."""


def job(service: Service, account: str, id: int, by: str) -> Requeued | None:
    """Have a job done again. Return None if the account can see no such job."""
    database = service.database
    with database.read() as conn:
        if (found := jobs.find_row(conn, account, id)) is None:
            return None
        is_live = found.run_id in run_scope.live_runs(conn)
    if is_live and found.state == "failed":
        with database.write() as conn:
            if reruns.retry_now(conn, found):
                return Requeued(f"Job {id} is next in turn, at its host's pace.", None)
    if found.look is not None:
        raise ThresherError(f"Job {id} is a second look, which only its own run has a use for.")
    if is_live and found.outcome is None:
        raise ThresherError(f"Job {id} is already queued or running, in run {found.run_id}.")
    with database.read() as conn:
        source = _source_if_free(conn, found.run_id, "requeue", id)
        if reruns.is_outdated(conn, source.id, found):
            raise ThresherError(f"Job {id} {OUTDATED}. Requeue a newer one, or run the source.")
    return Requeued(_STARTED, console_tasks.start(service, source, "requeue", [id], by))


def flow(service: Service, account: str, id: int, by: str) -> Requeued | None:
    """Have a flow's undone jobs done again. Return None if the account can see no such flow."""
    with service.database.read() as conn:
        first = flows.of_job(conn, account, id)
        if first is None or (found := jobs.find_row(conn, account, first)) is None:
            return None
        source = _source_if_free(conn, found.run_id, "retry_flow", first)
        for found_flow in flows.by_id(conn, [first], MOST_JOBS):
            if found_flow.dead.count + found_flow.unfinished.count >= MOST_JOBS:
                raise ThresherError(f"{MOST_JOBS:,} or more jobs are undone. Run {source.name}.")
    return Requeued(_STARTED, console_tasks.start(service, source, "retry_flow", [first], by))


def _source_if_free(conn: Connection, run_id: int, kind: ConsoleKind, id: int) -> StoredSource:
    run, source_id = runs.find(conn, run_id), runs.source_of(conn, run_id)
    if run is None or source_id is None or run.options.dry_run:
        raise ThresherError("That is part of a dry run, which leaves nothing to do again.")
    source = sources.by_id(conn, source_id)
    if run.owner:
        raise ThresherError(f"Run {run_id} is still busy with it. Ask again when that has ended.")
    if privacy.is_private(conn, source_id):
        raise ThresherError("That fetched a saved page. To fetch it again, save its URL again.")
    if not run.ended and run.options.kind == "full":
        raise ThresherError(f"Run {run_id} was interrupted. Run {source.name} to resume it first.")
    if (asked := last_about(conn, kind, id)) and asked.ended_at is None:
        raise ThresherError("It is already being done again. Let that end first.")
    return source
