"""Jobs, and the queue in figures."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response

from thresher.api import requeue
from thresher.console.context import ServedDep, ViewerDep
from thresher.console.dependencies import or_404
from thresher.console.rendering import render
from thresher.model.job import JobKind
from thresher.queries import jobs, queue, tasks
from thresher.queries.filters import Id
from thresher.queries.job_scan import Scan
from thresher.queries.jobs import Job, JobDetail, JobFilter, JobOutcome
from thresher.queries.queue import JobCounts, Period, Throughput, ThroughputFilter
from thresher.queries.run_scope import RunFilter

api = APIRouter(prefix="/api/admin/jobs", tags=["jobs"])
pages = APIRouter(include_in_schema=False)

_NO_SUCH_JOB = "There is no such job. `thresher gc` prunes those of old runs."


class _PageFilter(JobFilter, ThroughputFilter):
    """The page shows the list, the counts and the chart by one filter."""


@api.get("")
def list_jobs(
    served: ServedDep, viewer: ViewerDep, wanted: Annotated[JobFilter, Query()]
) -> Scan[Job]:
    """Jobs, newest first. Pass `next` as `after` until it is null, even after an empty page."""
    return served.query(jobs.list_jobs, viewer.owner, wanted)


@api.get("/counts")
def count_jobs(
    served: ServedDep, viewer: ViewerDep, wanted: Annotated[RunFilter, Query()]
) -> JobCounts:
    """How many jobs are in each state."""
    return served.query(queue.count_jobs, viewer.owner, wanted)


@api.get("/throughput")
def job_throughput(
    served: ServedDep, viewer: ViewerDep, wanted: Annotated[ThroughputFilter, Query()]
) -> Throughput:
    """Attempts over time, oldest first."""
    return served.query(queue.throughput, viewer.owner, wanted)


@api.get("/{job_id}")
def show_job(served: ServedDep, viewer: ViewerDep, job_id: Id) -> JobDetail:
    """A job with its payload, result, attempts and log lines."""
    return or_404(served.query(jobs.get_job, viewer.owner, job_id), _NO_SUCH_JOB)


@api.post("/{job_id}/requeue", status_code=202)
def requeue_job(served: ServedDep, viewer: ViewerDep, job_id: Id) -> requeue.Requeued:
    """Do its page again in a new run, or in a live run end its wait for a retry. Otherwise 409."""
    done = requeue.job(served.service, viewer.owner, job_id, viewer.name)
    return or_404(done, _NO_SUCH_JOB)


@pages.get("/jobs")
def jobs_page(
    request: Request, served: ServedDep, viewer: ViewerDep, wanted: Annotated[_PageFilter, Query()]
) -> Response:
    return render(
        request,
        "jobs/list.html",
        wanted=wanted,
        found=list_jobs(served, viewer, wanted),
        queue=count_jobs(served, viewer, wanted),
        throughput=job_throughput(served, viewer, wanted),
        sources=served.query(jobs.source_names),
        kinds=get_args(JobKind),
        outcomes=get_args(JobOutcome),
        periods=get_args(Period),
    )


@pages.get("/jobs/{job_id}")
def job_page(request: Request, served: ServedDep, viewer: ViewerDep, job_id: Id) -> Response:
    job = show_job(served, viewer, job_id)
    errand = served.query(tasks.last_about, "requeue", job.id)
    return render(request, "jobs/job.html", job=job, errand=errand)
