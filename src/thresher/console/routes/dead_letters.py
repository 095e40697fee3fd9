"""Dead letters: the groups, one group, and one letter."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from thresher.api.dead_letters import dismiss_letters
from thresher.console.context import Context
from thresher.console.dependencies import Limit, Offset, find_source, or_404
from thresher.console.responses import Done, exact_decimals
from thresher.console.routes.errands import recent_errands
from thresher.model.extraction import Stage
from thresher.model.jsontext import storable
from thresher.queries import captures, dead_letters
from thresher.queries.dead_letters import (
    Letter,
    LetterDetail,
    LetterFilter,
    LetterGroup,
    LetterState,
)
from thresher.queries.filters import PAGE_SIZE, CountedPage, Id, ShortText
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
    ctx: Context,
    source: ShortText | None = None,
    state: LetterState = "open",
    stage: Stage | None = None,
    reason: Reason | None = None,
) -> LetterFilter:
    chosen = [find_source(ctx, source)] if source else ctx.query(sources.all_defined)
    return LetterFilter([stored.id for stored in chosen], state, stage, reason)


FilterDep = Annotated[LetterFilter, Depends(_filter)]


@exact_decimals(api.get("/api/dead"))
def list_letters(
    ctx: Context, wanted: FilterDep, after: Id | None = None, limit: Limit = PAGE_SIZE
) -> CountedPage[Letter]:
    """Dead letters, the oldest first. `reason` must match whole."""
    return ctx.query(dead_letters.list_letters, wanted, after or 0, limit)


@exact_decimals(api.get("/api/dead-groups"))
def list_groups(
    ctx: Context, wanted: FilterDep, offset: Offset = 0, limit: Limit = PAGE_SIZE
) -> CountedPage[LetterGroup]:
    """Groups of letters by source, stage and reason, the largest first. `total` counts letters."""
    return ctx.query(dead_letters.list_groups, wanted, offset, limit)


@api.post("/api/dead-groups/retry", status_code=202)
def retry_group(ctx: Context, group: Group) -> Errand:
    """Try the pages of a group's letters again. Follow it at /api/errands/{id}."""
    source, ids = _open_letters(ctx, group)
    return ctx.start_task(source, "retry", ids)


@api.post("/api/dead-groups/dismiss")
def dismiss_group(ctx: Context, group: Group) -> Done:
    """Close a group's letters. That believes a gap, and accepts a suspect's new value."""
    source, ids = _open_letters(ctx, group)
    return _dismiss(ctx, source.name, ids)


@exact_decimals(api.get("/api/dead/{id}"))
def get_letter(ctx: Context, id: Id) -> LetterDetail:
    """A letter with its row, its attempts and its capture."""
    return or_404(ctx.query(dead_letters.get_letter, id), f"There is no dead letter {id}.")


@api.post("/api/dead/{id}/retry", status_code=202)
def retry_letter(ctx: Context, id: Id) -> Errand:
    """Try a letter's page again. Follow it at /api/errands/{id}."""
    if (letter := get_letter(ctx, id).letter).state == "resolved":
        raise HTTPException(409, f"Dead letter {id} is already resolved.")
    source = find_source(ctx, letter.source)
    return ctx.start_task(source, "retry", [id])


@api.post("/api/dead/{id}/dismiss")
def dismiss_letter(ctx: Context, id: Id) -> Done:
    """Close a letter. That believes a gap, and accepts a suspect's new value."""
    if (letter := get_letter(ctx, id).letter).state != "open":
        raise HTTPException(409, f"Dead letter {id} is already {letter.state}.")
    return _dismiss(ctx, letter.source, [id])


@pages.get("/dead")
def dead_page(
    ctx: Context,
    wanted: FilterDep,
    source: ShortText | None = None,
    offset: Offset = 0,
    after: Id | None = None,
) -> Response:
    errands = recent_errands(ctx, source)
    shown: dict[str, Any] = {"wanted": wanted, "source": source or None, "errands": errands}
    if wanted.reason is not None:
        letters = list_letters(ctx, wanted, after)
        return ctx.render("dead_letters/group.html", **shown, letters=letters)
    groups, names = list_groups(ctx, wanted, offset), ctx.query(sources.names)
    return ctx.render("dead_letters/groups.html", **shown, groups=groups, names=names)


@pages.get("/dead/{id}")
def letter_page(ctx: Context, id: Id) -> Response:
    found = get_letter(ctx, id)
    suspect, recent = found.letter.suspect, recent_errands(ctx, found.letter.source)
    ids = (suspect.old_capture, suspect.new_capture) if suspect else ()
    kept = ctx.query(captures.archived_among, ids)
    return ctx.render("dead_letters/letter.html", found=found, errands=recent, kept=kept)


def _open_letters(ctx: Context, group: Group) -> tuple[StoredSource, list[int]]:
    source = find_source(ctx, group.source)
    wanted = LetterFilter([source.id], "open", group.stage, group.reason)
    if not (ids := ctx.query(dead_letters.ids, wanted)):
        raise HTTPException(409, f"{source.name} has no such open dead letters.")
    return source, ids


def _dismiss(ctx: Context, source: str, ids: list[int]) -> Done:
    return Done(" ".join(dismiss_letters(source, ids, home=ctx.home.folder).in_words()))
