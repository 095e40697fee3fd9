"""Flows: the list, one flow's tree of jobs, and its retry."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response

from thresher.api import requeue
from thresher.console import flow_graph
from thresher.console.context import ServedDep, ViewerDep
from thresher.console.dependencies import or_404
from thresher.console.rendering import render
from thresher.queries import flows, jobs, tasks
from thresher.queries.filters import Id
from thresher.queries.flows import Flow, FlowFilter, FlowOutcome, FlowTree, Subtree
from thresher.queries.job_scan import Scan

api = APIRouter(prefix="/api/admin/flows", tags=["flows"])
pages = APIRouter(include_in_schema=False)

_NO_SUCH_FLOW = "There is no such flow, or no such job in it. `thresher gc` prunes old runs' jobs."

FlowQuery = Annotated[FlowFilter, Query()]
SubtreeQuery = Annotated[Subtree, Query()]


@api.get("")
def list_flows(served: ServedDep, viewer: ViewerDep, wanted: FlowQuery) -> Scan[Flow]:
    """Flows, newest first, and paged as jobs are."""
    return served.query(flows.list_flows, viewer.owner, wanted)


@api.get("/{flow_id}")
def show_flow(served: ServedDep, viewer: ViewerDep, flow_id: Id, part: SubtreeQuery) -> FlowTree:
    """A flow, by any of its jobs. To open a `fold`, pass its node as `at`, and `after`."""
    return or_404(served.query(flows.get_tree, viewer.owner, flow_id, part), _NO_SUCH_FLOW)


@api.post("/{flow_id}/retry", status_code=202)
def retry_flow(served: ServedDep, viewer: ViewerDep, flow_id: Id) -> requeue.Requeued:
    """Do its dead and unfinished jobs, or else its first, in a new run. 409 while it is busy."""
    done = requeue.flow(served.service, viewer.owner, flow_id, viewer.name)
    return or_404(done, _NO_SUCH_FLOW)


@pages.get("/flows")
def flows_page(
    request: Request, served: ServedDep, viewer: ViewerDep, wanted: FlowQuery
) -> Response:
    return render(
        request,
        "jobs/flows.html",
        found=list_flows(served, viewer, wanted),
        sources=served.query(jobs.source_names),
        outcomes=get_args(FlowOutcome),
    )


@pages.get("/flows/{flow_id}")
def flow_page(
    request: Request, served: ServedDep, viewer: ViewerDep, flow_id: Id, part: SubtreeQuery
) -> Response:
    flow = show_flow(served, viewer, flow_id, part)
    return render(
        request,
        "jobs/flow.html",
        flow=flow,
        part=part,
        graph=flow_graph.lay_out(flow.nodes),
        box_size=(flow_graph.WIDTH, flow_graph.HEIGHT),
        errand=served.query(tasks.last_about, "retry_flow", flow.id),
    )
