"""Flows: the list, one flow's tree of jobs, and its retry."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Response

from thresher.api import requeue
from thresher.console import flow_graph
from thresher.console.context import Context
from thresher.console.dependencies import or_404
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
def list_flows(ctx: Context, wanted: FlowQuery) -> Scan[Flow]:
    """Flows, newest first, and paged as jobs are."""
    return ctx.query(flows.list_flows, ctx.viewer.owner, wanted)


@api.get("/{flow_id}")
def show_flow(ctx: Context, flow_id: Id, part: SubtreeQuery) -> FlowTree:
    """A flow, by any of its jobs. To open a `fold`, pass its node as `at`, and `after`."""
    return or_404(ctx.query(flows.get_tree, ctx.viewer.owner, flow_id, part), _NO_SUCH_FLOW)


@api.post("/{flow_id}/retry", status_code=202)
def retry_flow(ctx: Context, flow_id: Id) -> requeue.Requeued:
    """Do its dead and unfinished jobs, or else its first, in a new run. 409 while it is busy."""
    done = requeue.flow(ctx.service, ctx.viewer.owner, flow_id, ctx.viewer.name)
    return or_404(done, _NO_SUCH_FLOW)


@pages.get("/flows")
def flows_page(ctx: Context, wanted: FlowQuery) -> Response:
    return ctx.render(
        "jobs/flows.html",
        found=list_flows(ctx, wanted),
        sources=ctx.query(jobs.source_names),
        outcomes=get_args(FlowOutcome),
    )


@pages.get("/flows/{flow_id}")
def flow_page(ctx: Context, flow_id: Id, part: SubtreeQuery) -> Response:
    flow = show_flow(ctx, flow_id, part)
    return ctx.render(
        "jobs/flow.html",
        flow=flow,
        part=part,
        graph=flow_graph.lay_out(flow.nodes),
        box_size=(flow_graph.WIDTH, flow_graph.HEIGHT),
        errand=ctx.query(tasks.last_about, "retry_flow", flow.id),
    )
