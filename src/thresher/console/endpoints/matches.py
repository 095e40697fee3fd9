"""The near matches of shared tables."""

from fastapi import APIRouter, HTTPException

from thresher.api import matches
from thresher.api.browsing.matches import Matches, page
from thresher.console.context import Here
from thresher.console.exact import exactly
from thresher.console.subjects import PAGE, Done, Id, Limit, Offset, Word
from thresher.store.published import matches as store
from thresher.store.published.matches import State

router = APIRouter(tags=["matches"])


@exactly(router.get("/api/matches"))
def list_matches(
    here: Here,
    table: Word | None = None,
    state: State = "waiting",
    offset: Offset = 0,
    limit: Limit = PAGE,
) -> Matches:
    """The most similar first."""
    with here.database.read() as conn:
        if found := page(conn, table, state, offset, limit):
            return found
    raise HTTPException(404, f'There is no shared table "{table}".')


@router.post("/api/matches/{id}/accept")
def accept_match(here: Here, id: Id) -> Done:
    """Merge the two records, now and in later runs."""
    notes = matches.accept_matches(_known(here, id), home=here.home.folder)
    return Done(" ".join(["The two are now one record.", *notes]))


@router.post("/api/matches/{id}/refuse")
def refuse_match(here: Here, id: Id) -> Done:
    """Keep the two apart, even if the match was accepted before."""
    notes = matches.refuse_matches(_known(here, id), home=here.home.folder)
    return Done(" ".join(["The two are kept apart.", *notes]))


def _known(here: Here, id: int) -> int:
    with here.database.read() as conn:
        if store.find(conn, id) is None:
            raise HTTPException(404, f"There is no match {id}.")
    return id
