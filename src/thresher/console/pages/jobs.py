"""The pages of jobs and flows."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response

from thresher.api.browsing.flows import Outcome
from thresher.api.browsing.jobs import Ending, source_names
from thresher.api.browsing.queue import Period
from thresher.api.errands import requeue
from thresher.console import flow_graph
from thresher.console.context import Here, Who
from thresher.console.endpoints import flows, jobs
from thresher.console.rendering import render
from thresher.console.subjects import Id
from thresher.model.job import JobKind

router = APIRouter(include_in_schema=False)


class Shown(jobs.Wanted):
    period: Period = "24h"


@router.get("/jobs")
def list_jobs(
    request: Request, here: Here, who: Who, wanted: Annotated[Shown, Query()]
) -> Response:
    span = jobs.Span(source=wanted.source, period=wanted.period)
    return render(
        request,
        "jobs/list.html",
        wanted=wanted,
        found=jobs.list_jobs(here, who, wanted),
        queue=jobs.count_jobs(here, who, wanted),
        throughput=jobs.job_throughput(here, who, span),
        sources=source_names(here.database),
        kinds=get_args(JobKind),
        outcomes=get_args(Ending),
        periods=get_args(Period),
    )


@router.get("/jobs/{job_id}")
def show_job(request: Request, here: Here, who: Who, job_id: Id) -> Response:
    job = jobs.show_job(here, who, job_id)
    errand = requeue.last_asked(here.database, "requeue", job.id)
    return render(request, "jobs/job.html", job=job, errand=errand)


@router.get("/flows")
def list_flows(
    request: Request, here: Here, who: Who, wanted: Annotated[flows.Wanted, Query()]
) -> Response:
    return render(
        request,
        "jobs/flows.html",
        found=flows.list_flows(here, who, wanted),
        sources=source_names(here.database),
        outcomes=get_args(Outcome),
    )


@router.get("/flows/{flow_id}")
def show_flow(
    request: Request, here: Here, who: Who, flow_id: Id, part: Annotated[flows.Part, Query()]
) -> Response:
    flow = flows.show_flow(here, who, flow_id, part)
    return render(
        request,
        "jobs/flow.html",
        flow=flow,
        part=part,
        graph=flow_graph.lay_out(flow.nodes),
        box_size=(flow_graph.WIDTH, flow_graph.HEIGHT),
        errand=requeue.last_asked(here.database, "retry_flow", flow.id),
    )
