"""Jobs, and the queue in figures."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from thresher.api.browsing import jobs, queue
from thresher.api.errands import requeue
from thresher.console.context import Here, Who
from thresher.console.list_filters import Filters, Paged
from thresher.console.subjects import Id, Word
from thresher.model.job import JobKind

router = APIRouter(prefix="/api/admin/jobs", tags=["jobs"])

NO_SUCH_JOB = "There is no such job. `thresher gc` prunes those of old runs."


class OfRuns(Filters):
    source: Word | None = None
    run: Id | None = None


class Wanted(OfRuns, Paged):
    state: jobs.State | None = None
    kind: JobKind | None = None
    outcome: jobs.Ending | None = None
    flow: Id | None = None
    host: Word | None = None
    url: Word | None = None
    after: Id | None = None


class Span(Filters):
    source: Word | None = None
    period: queue.Period = "24h"


@router.get("")
def list_jobs(here: Here, who: Who, wanted: Annotated[Wanted, Query()]) -> jobs.Jobs:
    """Newest first. Pass `next` as `after` until it is null, even after an empty page."""
    chosen = jobs.Filter(**wanted.model_dump(include=set(Wanted.model_fields) - {"after", "limit"}))
    return jobs.matching(here.database, who.owner, chosen, wanted.after, wanted.limit)


@router.get("/counts")
def count_jobs(here: Here, who: Who, wanted: Annotated[OfRuns, Query()]) -> queue.Queue:
    """How many are in each state."""
    return queue.figures(here.database, who.owner, wanted.source, wanted.run)


@router.get("/throughput")
def job_throughput(here: Here, who: Who, wanted: Annotated[Span, Query()]) -> queue.Throughput:
    """Attempts over time, oldest first."""
    return queue.attempts_over(here.database, who.owner, wanted.period, wanted.source)


@router.get("/{job_id}")
def show_job(here: Here, who: Who, job_id: Id) -> jobs.WholeJob:
    """With its payload, result, attempts and log lines."""
    if (found := jobs.describe(here.database, who.owner, job_id)) is None:
        raise HTTPException(404, NO_SUCH_JOB)
    return found


@router.post("/{job_id}/requeue", status_code=202)
def requeue_job(here: Here, who: Who, job_id: Id) -> requeue.Requeued:
    """Do its page again in a new run, or in a live run end its wait for a retry. Otherwise 409."""
    if (done := requeue.job(here.home, here.database, who.owner, job_id, who.name)) is None:
        raise HTTPException(404, NO_SUCH_JOB)
    return done
