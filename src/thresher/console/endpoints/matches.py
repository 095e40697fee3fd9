"""The near matches of shared tables."""

from fastapi import APIRouter, HTTPException

from thresher.api import matches
from thresher.api.browsing.matches import Matches, page
from thresher.console.context import ServedDep
from thresher.console.exact import exactly
from thresher.console.subjects import PAGE, Done, Id, Limit, Offset, Word
from thresher.store.published import matches as store
from thresher.store.published.matches import State

router = APIRouter(tags=["matches"])


@exactly(router.get("/api/matches"))
def list_matches(
    served: ServedDep,
    table: Word | None = None,
    state: State = "waiting",
    offset: Offset = 0,
    limit: Limit = PAGE,
) -> Matches:
    """The most similar first."""
    with served.database.read() as conn:
        if found := page(conn, table, state, offset, limit):
            return found
    raise HTTPException(404, f'There is no shared table "{table}".')


@router.post("/api/matches/{id}/accept")
def accept_match(served: ServedDep, id: Id) -> Done:
    """Merge the two records, now and in later runs."""
    notes = matches.accept_matches(_known(served, id), home=served.home.folder)
    return Done(" ".join(["The two are now one record.", *notes]))


@router.post("/api/matches/{id}/refuse")
def refuse_match(served: ServedDep, id: Id) -> Done:
    """Keep the two apart, even if the match was accepted before."""
    notes = matches.refuse_matches(_known(served, id), home=served.home.folder)
    return Done(" ".join(["The two are kept apart.", *notes]))


def _known(served: ServedDep, id: int) -> int:
    with served.database.read() as conn:
        if store.find(conn, id) is None:
            raise HTTPException(404, f"There is no match {id}.")
    return id
