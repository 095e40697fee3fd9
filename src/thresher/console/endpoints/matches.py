"""The near matches of shared tables."""

from dataclasses import dataclass

from fastapi import APIRouter, HTTPException

from thresher.api import matches
from thresher.console.context import Here
from thresher.console.exact import exactly
from thresher.console.subjects import PAGE, Done, Id, Limit, Offset, Word
from thresher.model.table import Row
from thresher.store.published import matches as store
from thresher.store.published import sharing
from thresher.store.published.matches import State

router = APIRouter(tags=["matches"])


@dataclass(frozen=True)
class Match:
    """As `thresher matches --json` gives it."""

    id: int
    table: str
    state: State
    similarity: float
    records: list[Row]
    suspended: str | None


@dataclass(frozen=True)
class Matches:
    tables: list[str]
    """Every shared table."""
    items: list[Match]
    next: int | None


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
        tables = sharing.every_one(conn)
        if table and table not in tables:
            raise HTTPException(404, f'There is no shared table "{table}".')
        chosen = [one for one in tables.values() if not table or one.name == table]
        found = store.page(conn, [one.id for one in chosen], state, offset, limit + 1)
        rows = {
            row["id"]: Match(**row)
            for shared in chosen
            for row in matches.described(
                conn, shared, [m for m in found if m.shared_id == shared.id]
            )
        }
    onward = offset + limit if found[limit:] else None
    return Matches(list(tables), [rows[one.id] for one in found[:limit]], onward)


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
