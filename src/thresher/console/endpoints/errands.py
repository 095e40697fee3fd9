"""How a retry, replay, publication or rollback that was asked for here is going."""

from fastapi import APIRouter, HTTPException

from thresher.api import errands
from thresher.api.errands import Errand
from thresher.console import subjects
from thresher.console.context import ServedDep
from thresher.console.subjects import Id, Word

router = APIRouter(tags=["errands"])


@router.get("/api/errands")
def list_errands(served: ServedDep, source: Word | None = None) -> list[Errand]:
    """The newest first. The last 200 are kept."""
    found = subjects.source(served, source) if source else None
    with served.database.read() as conn:
        return errands.newest_first(conn, found)


@router.get("/api/errands/{id}")
def get_errand(served: ServedDep, id: Id) -> Errand:
    """It is over once `ended_at` is set."""
    with served.database.read() as conn:
        if found := errands.find(conn, id):
            return found
    raise HTTPException(404, f"There is no errand {id}.")
