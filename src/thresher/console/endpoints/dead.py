"""Dead letters."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException
from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from thresher.api import dead_letters, errands
from thresher.api.browsing import letters
from thresher.api.errands import Errand
from thresher.console import subjects, wording
from thresher.console.context import ServedDep, ViewerDep
from thresher.console.exact import exactly
from thresher.console.subjects import PAGE, Done, Id, Limit, MaybeId, Offset, Word
from thresher.model.extraction import Stage
from thresher.model.jsontext import storable
from thresher.store import sources
from thresher.store.reporting import letter_lists
from thresher.store.reporting.letter_lists import Which
from thresher.store.sources import StoredSource

router = APIRouter(tags=["dead letters"])

Reason = Annotated[str, StringConstraints(max_length=10_000), AfterValidator(storable)]


class Group(BaseModel):
    """A source's open letters: all of them, or those of a stage or with this very reason."""

    model_config = ConfigDict(extra="forbid")  # a misspelt key must not widen it to all

    source: Word
    stage: Stage | None = None
    reason: Reason | None = None


def _which(
    served: ServedDep,
    source: Word | None = None,
    state: Literal["open", "dismissed", "confirmed", "resolved"] = "open",
    stage: Stage | None = None,
    reason: Reason | None = None,
) -> Which:
    if source:
        return Which([subjects.source(served, source).id], state, stage, reason)
    with served.database.read() as conn:
        return Which([one.id for one in sources.every_one(conn)], state, stage, reason)


SomeLetters = Annotated[Which, Depends(_which)]


@exactly(router.get("/api/dead"))
def list_letters(
    served: ServedDep, which: SomeLetters, after: MaybeId = None, limit: Limit = PAGE
) -> letters.Letters:
    """The oldest first."""
    with served.database.read() as conn:
        return letters.page(conn, which, after or 0, limit)


@exactly(router.get("/api/dead-groups"))
def list_groups(
    served: ServedDep, which: SomeLetters, offset: Offset = 0, limit: Limit = PAGE
) -> letters.LetterGroups:
    """By source, stage and reason, the largest first."""
    with served.database.read() as conn:
        return letters.groups(conn, which, offset, limit)


@router.post("/api/dead-groups/retry", status_code=202)
def retry_group(served: ServedDep, viewer: ViewerDep, group: Group) -> Errand:
    """Follow it at /api/errands/{id}."""
    source, ids = _open_in(served, group)
    return errands.start(served.home, served.database, source, "retry", ids, viewer.name)


@router.post("/api/dead-groups/dismiss")
def dismiss_group(served: ServedDep, group: Group) -> Done:
    source, ids = _open_in(served, group)
    return _dismiss(served, source.name, ids)


@exactly(router.get("/api/dead/{id}"))
def get_letter(served: ServedDep, id: Id) -> letters.LetterInFull:
    with served.database.read() as conn:
        if found := letters.in_full(conn, id):
            return found
    raise HTTPException(404, f"There is no dead letter {id}.")


@router.post("/api/dead/{id}/retry", status_code=202)
def retry_letter(served: ServedDep, viewer: ViewerDep, id: Id) -> Errand:
    """Follow it at /api/errands/{id}."""
    if (letter := get_letter(served, id).letter).state == "resolved":
        raise HTTPException(409, f"Dead letter {id} is already resolved.")
    source = subjects.source(served, letter.source)
    return errands.start(served.home, served.database, source, "retry", [id], viewer.name)


@router.post("/api/dead/{id}/dismiss")
def dismiss_letter(served: ServedDep, id: Id) -> Done:
    if (letter := get_letter(served, id).letter).state != "open":
        raise HTTPException(409, f"Dead letter {id} is already {letter.state}.")
    return _dismiss(served, letter.source, [id])


def _open_in(served: ServedDep, group: Group) -> tuple[StoredSource, list[int]]:
    source = subjects.source(served, group.source)
    with served.database.read() as conn:
        ids = letter_lists.ids(conn, Which([source.id], "open", group.stage, group.reason))
    if not ids:
        raise HTTPException(409, f"{source.name} has no such open dead letters.")
    return source, ids


def _dismiss(served: ServedDep, source: str, ids: list[int]) -> Done:
    gaps = dead_letters.of_gaps(source, ids, home=served.home.folder)
    suspects = dead_letters.of_suspects(source, ids, home=served.home.folder)
    count = dead_letters.dismiss(source, ids, home=served.home.folder)
    believed = f" For {wording.plural(gaps, 'gap')}, {dead_letters.BELIEVES}." if gaps else ""
    accepted = f" For {wording.plural(suspects, 'suspect record')}, {dead_letters.ACCEPTS}." * bool(
        suspects
    )
    return Done(f"Dismissed {wording.plural(count, 'dead letter')}.{believed}{accepted}")
