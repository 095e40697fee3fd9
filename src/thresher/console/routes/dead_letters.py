"""Dead letters: the groups, one group, and one letter."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from thresher.api import console_tasks
from thresher.api.dead_letters import ACCEPTS, BELIEVES, dismiss_letters
from thresher.console.context import ServedDep, ViewerDep
from thresher.console.dependencies import Limit, Offset, find_source, or_404
from thresher.console.formatting import plural
from thresher.console.rendering import render
from thresher.console.responses import Done, exact_decimals
from thresher.console.routes.errands import recent_errands
from thresher.model.extraction import Stage
from thresher.model.jsontext import storable
from thresher.queries import captures, dead_letters
from thresher.queries.dead_letters import (
    LetterDetail,
    LetterFilter,
    LetterGroups,
    Letters,
    LetterState,
)
from thresher.queries.filters import PAGE_SIZE, Id, ShortText
from thresher.queries.tasks import Errand
from thresher.store import sources
from thresher.store.sources import StoredSource

api = APIRouter(tags=["dead letters"])
pages = APIRouter(include_in_schema=False)

Reason = Annotated[str, StringConstraints(max_length=10_000), AfterValidator(storable)]


class Group(BaseModel):
    """A source's open letters: all of them, or those of a stage or with this very reason."""

    model_config = ConfigDict(extra="forbid")  # a misspelt key must not widen it to all

    source: ShortText
    stage: Stage | None = None
    reason: Reason | None = None


def _filter(
    served: ServedDep,
    source: ShortText | None = None,
    state: LetterState = "open",
    stage: Stage | None = None,
    reason: Reason | None = None,
) -> LetterFilter:
    chosen = [find_source(served, source)] if source else served.query(sources.all_defined)
    return LetterFilter([stored.id for stored in chosen], state, stage, reason)


FilterDep = Annotated[LetterFilter, Depends(_filter)]


@exact_decimals(api.get("/api/dead"))
def list_letters(
    served: ServedDep, wanted: FilterDep, after: Id | None = None, limit: Limit = PAGE_SIZE
) -> Letters:
    """Dead letters, the oldest first. `reason` must match whole."""
    return served.query(dead_letters.list_letters, wanted, after or 0, limit)


@exact_decimals(api.get("/api/dead-groups"))
def list_groups(
    served: ServedDep, wanted: FilterDep, offset: Offset = 0, limit: Limit = PAGE_SIZE
) -> LetterGroups:
    """Dead letters grouped by source, stage and reason, the largest group first."""
    return served.query(dead_letters.list_groups, wanted, offset, limit)


@api.post("/api/dead-groups/retry", status_code=202)
def retry_group(served: ServedDep, viewer: ViewerDep, group: Group) -> Errand:
    """Try the pages of a group's letters again. Follow it at /api/errands/{id}."""
    source, ids = _open_letters(served, group)
    return console_tasks.start(served.service, source, "retry", ids, viewer.name)


@api.post("/api/dead-groups/dismiss")
def dismiss_group(served: ServedDep, group: Group) -> Done:
    """Close a group's letters. That believes a gap, and accepts a suspect's new value."""
    source, ids = _open_letters(served, group)
    return _dismiss(served, source.name, ids)


@exact_decimals(api.get("/api/dead/{id}"))
def get_letter(served: ServedDep, id: Id) -> LetterDetail:
    """A letter with its row, its attempts and its capture."""
    return or_404(served.query(dead_letters.get_letter, id), f"There is no dead letter {id}.")


@api.post("/api/dead/{id}/retry", status_code=202)
def retry_letter(served: ServedDep, viewer: ViewerDep, id: Id) -> Errand:
    """Try a letter's page again. Follow it at /api/errands/{id}."""
    if (letter := get_letter(served, id).letter).state == "resolved":
        raise HTTPException(409, f"Dead letter {id} is already resolved.")
    source = find_source(served, letter.source)
    return console_tasks.start(served.service, source, "retry", [id], viewer.name)


@api.post("/api/dead/{id}/dismiss")
def dismiss_letter(served: ServedDep, id: Id) -> Done:
    """Close a letter. That believes a gap, and accepts a suspect's new value."""
    if (letter := get_letter(served, id).letter).state != "open":
        raise HTTPException(409, f"Dead letter {id} is already {letter.state}.")
    return _dismiss(served, letter.source, [id])


@pages.get("/dead")
def dead_page(
    request: Request,
    served: ServedDep,
    wanted: FilterDep,
    source: ShortText | None = None,
    offset: Offset = 0,
    after: Id | None = None,
) -> Response:
    shown = {"wanted": wanted, "source": source or None, "errands": recent_errands(served, source)}
    if wanted.reason is not None:
        letters = list_letters(served, wanted, after)
        return render(request, "dead_letters/group.html", shown, letters=letters)
    groups, names = list_groups(served, wanted, offset), served.query(sources.names)
    return render(request, "dead_letters/groups.html", shown, groups=groups, names=names)


@pages.get("/dead/{id}")
def letter_page(request: Request, served: ServedDep, id: Id) -> Response:
    found = get_letter(served, id)
    suspect, recent = found.letter.suspect, recent_errands(served, found.letter.source)
    ids = (suspect.old_capture, suspect.new_capture) if suspect else ()
    kept = served.query(captures.archived_among, ids)
    return render(request, "dead_letters/letter.html", found=found, errands=recent, kept=kept)


def _open_letters(served: ServedDep, group: Group) -> tuple[StoredSource, list[int]]:
    source = find_source(served, group.source)
    wanted = LetterFilter([source.id], "open", group.stage, group.reason)
    if not (ids := served.query(dead_letters.ids, wanted)):
        raise HTTPException(409, f"{source.name} has no such open dead letters.")
    return source, ids


def _dismiss(served: ServedDep, source: str, ids: list[int]) -> Done:
    count, gaps, suspects = dismiss_letters(source, ids, home=served.home.folder)
    message = f"Dismissed {plural(count, 'dead letter')}."
    if gaps:
        message += f" For {plural(gaps, 'gap')}, {BELIEVES}."
    if suspects:
        message += f" For {plural(suspects, 'suspect record')}, {ACCEPTS}."
    return Done(message)
