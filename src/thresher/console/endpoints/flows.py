"""Flows."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from thresher.api.browsing import flows
from thresher.api.errands import requeue
from thresher.console.context import Here, Who
from thresher.console.list_filters import Filters, Paged
from thresher.console.subjects import Id, Word

router = APIRouter(prefix="/api/admin/flows", tags=["flows"])

NO_SUCH_FLOW = "There is no such flow, or no such job in it. `thresher gc` prunes old runs' jobs."


class Wanted(Paged):
    outcome: flows.Outcome | None = None
    source: Word | None = None
    run: Id | None = None
    url: Word | None = None
    after: Id | None = None


class Part(Filters):
    at: Id | None = None
    after: Id | None = None


@router.get("")
def list_flows(here: Here, who: Who, wanted: Annotated[Wanted, Query()]) -> flows.Flows:
    """Newest first, and paged as jobs are."""
    chosen = flows.Filter(wanted.outcome, wanted.source, wanted.run, wanted.url)
    return flows.matching(here.database, who.owner, chosen, wanted.after, wanted.limit)


@router.get("/{flow_id}")
def show_flow(here: Here, who: Who, flow_id: Id, part: Annotated[Part, Query()]) -> flows.Tree:
    """By the id of any of its jobs. To open a `fold`, pass its node as `at`, with its `after`."""
    if (found := flows.tree(here.database, who.owner, flow_id, part.at, part.after or 0)) is None:
        raise HTTPException(404, NO_SUCH_FLOW)
    return found


@router.post("/{flow_id}/retry", status_code=202)
def retry_flow(here: Here, who: Who, flow_id: Id) -> requeue.Requeued:
    """Do its dead and unfinished jobs, or else its first, in a new run. 409 while it is busy."""
    if (done := requeue.flow(here.home, here.database, who.owner, flow_id, who.name)) is None:
        raise HTTPException(404, NO_SUCH_FLOW)
    return done
