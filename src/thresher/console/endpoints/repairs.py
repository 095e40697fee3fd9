"""The repair that is proposed for a run, and accepting it."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, StringConstraints

from thresher.api import proposals
from thresher.api.errands import Errand
from thresher.api.proposals import Proposal
from thresher.console.context import ServedDep, ViewerDep
from thresher.console.subjects import ARun

router = APIRouter(tags=["runs"])


class Acceptance(BaseModel):
    model_config = ConfigDict(extra="forbid")

    digest: Annotated[str, StringConstraints(pattern="^[0-9a-f]{1,128}$")]


@router.get("/api/runs/{id}/repair")
def get_repair(served: ServedDep, found: ARun) -> Proposal:
    """For a run that is held, or failed for lack of valid records. Ask again while `working`."""
    return proposals.of(served.home, served.database, *found)


@router.post("/api/runs/{id}/repair", status_code=202)
def accept_repair(served: ServedDep, viewer: ViewerDep, found: ARun, body: Acceptance) -> Errand:
    """Write the proposal with this digest, then replay or run. Follow it at /api/errands/{id}."""
    return proposals.accept(served.home, served.database, *found, body.digest, viewer.name)
