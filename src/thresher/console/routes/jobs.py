"""Jobs, and the queue in figures."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Response

from thresher.api import requeue
from thresher.console.context import Context
from thresher.console.dependencies import or_404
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
def list_jobs(ctx: Context, wanted: Annotated[JobFilter, Query()]) -> Scan[Job]:
    """Jobs, newest first. Pass `next` as `after` until it is null, even after an empty page."""
    return ctx.query(jobs.list_jobs, ctx.viewer.owner, wanted)


@api.get("/counts")
def count_jobs(ctx: Context, wanted: Annotated[RunFilter, Query()]) -> JobCounts:
    """How many jobs are in each state."""
    return ctx.query(queue.count_jobs, ctx.viewer.owner, wanted)


@api.get("/throughput")
def job_throughput(ctx: Context, wanted: Annotated[ThroughputFilter, Query()]) -> Throughput:
    """Attempts over time, oldest first."""
    return ctx.query(queue.throughput, ctx.viewer.owner, wanted)


@api.get("/{job_id}")
def show_job(ctx: Context, job_id: Id) -> JobDetail:
    """A job with its payload, result, attempts and log lines."""
    return or_404(ctx.query(jobs.get_job, ctx.viewer.owner, job_id), _NO_SUCH_JOB)


@api.post("/{job_id}/requeue", status_code=202)
def requeue_job(ctx: Context, job_id: Id) -> requeue.Requeued:
    """Do its page again in a new run, or in a live run end its wait for a retry. Otherwise 409."""
    done = requeue.job(ctx.service, ctx.viewer.owner, job_id, ctx.viewer.name)
    return or_404(done, _NO_SUCH_JOB)


@pages.get("/jobs")
def jobs_page(ctx: Context, wanted: Annotated[_PageFilter, Query()]) -> Response:
    return ctx.render(
        "jobs/list.html",
        wanted=wanted,
        found=list_jobs(ctx, wanted),
        queue=count_jobs(ctx, wanted),
        throughput=job_throughput(ctx, wanted),
        sources=ctx.query(jobs.source_names),
        kinds=get_args(JobKind),
        outcomes=get_args(JobOutcome),
        periods=get_args(Period),
    )


@pages.get("/jobs/{job_id}")
def job_page(ctx: Context, job_id: Id) -> Response:
    job = show_job(ctx, job_id)
    errand = ctx.query(tasks.last_about, "requeue", job.id)
    return ctx.render("jobs/job.html", job=job, errand=errand)
