"""Dead letters."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException
from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from thresher.api import dead, errands
from thresher.api.browsing import letters
from thresher.api.errands import Errand
from thresher.console import subjects, wording
from thresher.console.context import Here, Who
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
    here: Here,
    source: Word | None = None,
    state: Literal["open", "dismissed", "confirmed", "resolved"] = "open",
    stage: Stage | None = None,
    reason: Reason | None = None,
) -> Which:
    if source:
        return Which([subjects.source(here, source).id], state, stage, reason)
    with here.database.read() as conn:
        return Which([one.id for one in sources.every_one(conn)], state, stage, reason)


SomeLetters = Annotated[Which, Depends(_which)]


@exactly(router.get("/api/dead"))
def list_letters(
    here: Here, which: SomeLetters, after: MaybeId = None, limit: Limit = PAGE
) -> letters.Letters:
    """The oldest first."""
    with here.database.read() as conn:
        return letters.page(conn, which, after or 0, limit)


@exactly(router.get("/api/dead-groups"))
def list_groups(
    here: Here, which: SomeLetters, offset: Offset = 0, limit: Limit = PAGE
) -> letters.LetterGroups:
    """By source, stage and reason, the largest first."""
    with here.database.read() as conn:
        return letters.groups(conn, which, offset, limit)


@router.post("/api/dead-groups/retry", status_code=202)
def retry_group(here: Here, who: Who, group: Group) -> Errand:
    """Follow it at /api/errands/{id}."""
    source, ids = _open_in(here, group)
    return errands.start(here.home, here.database, source, "retry", ids, who.name)


@router.post("/api/dead-groups/dismiss")
def dismiss_group(here: Here, group: Group) -> Done:
    source, ids = _open_in(here, group)
    return _dismiss(here, source.name, ids)


@exactly(router.get("/api/dead/{id}"))
def get_letter(here: Here, id: Id) -> letters.LetterInFull:
    with here.database.read() as conn:
        if found := letters.in_full(conn, id):
            return found
    raise HTTPException(404, f"There is no dead letter {id}.")


@router.post("/api/dead/{id}/retry", status_code=202)
def retry_letter(here: Here, who: Who, id: Id) -> Errand:
    """Follow it at /api/errands/{id}."""
    if (letter := get_letter(here, id).letter).state == "resolved":
        raise HTTPException(409, f"Dead letter {id} is already resolved.")
    source = subjects.source(here, letter.source)
    return errands.start(here.home, here.database, source, "retry", [id], who.name)


@router.post("/api/dead/{id}/dismiss")
def dismiss_letter(here: Here, id: Id) -> Done:
    if (letter := get_letter(here, id).letter).state != "open":
        raise HTTPException(409, f"Dead letter {id} is already {letter.state}.")
    return _dismiss(here, letter.source, [id])


def _open_in(here: Here, group: Group) -> tuple[StoredSource, list[int]]:
    source = subjects.source(here, group.source)
    with here.database.read() as conn:
        ids = letter_lists.ids(conn, Which([source.id], "open", group.stage, group.reason))
    if not ids:
        raise HTTPException(409, f"{source.name} has no such open dead letters.")
    return source, ids


def _dismiss(here: Here, source: str, ids: list[int]) -> Done:
    gaps = dead.of_gaps(source, ids, home=here.home.folder)
    suspects = dead.of_suspects(source, ids, home=here.home.folder)
    count = dead.dismiss(source, ids, home=here.home.folder)
    believed = f" For {wording.plural(gaps, 'gap')}, {dead.BELIEVES}." if gaps else ""
    accepted = f" For {wording.plural(suspects, 'suspect record')}, {dead.ACCEPTS}." * bool(
        suspects
    )
    return Done(f"Dismissed {wording.plural(count, 'dead letter')}.{believed}{accepted}")
