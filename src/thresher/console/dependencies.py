"""What a route's parameters name, found or refused: a source, a run, a page of a list."""

from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Query, Request

from thresher.console.context import Context
from thresher.queries import runs, sources
from thresher.queries.filters import Id, ShortText
from thresher.queries.runs import SourceRun
from thresher.source.suggestions import choices
from thresher.store.sources import StoredSource

T = TypeVar("T")

Limit = Annotated[int, Query(ge=1, le=500)]
Offset = Annotated[int, Query(ge=0, le=1_000_000)]


def or_404(found: T | None, message: str) -> T:
    """Return what was found, or answer 404 with the message."""
    if found is None:
        raise HTTPException(404, message)
    return found


def find_source_or_table(ctx: Context, name: ShortText) -> StoredSource:
    """Return the source or shared table with that name, or answer 404."""
    found = ctx.query(sources.find, name)
    return or_404(found, f'There is no source or shared table "{name}".')


def find_source(ctx: Context, name: ShortText) -> StoredSource:
    """Return the source with that name, or answer 404, as for a shared table."""
    if (found := find_source_or_table(ctx, name)).revision is None:
        raise HTTPException(404, f'"{name}" is a shared table. Name a source that feeds it.')
    return found


def find_run(ctx: Context, id: Id) -> SourceRun:
    """Return the run with that id and its source, or answer 404."""
    return or_404(ctx.query(runs.find, id), f"There is no run {id}.")


def refuse_unknown_parameters(request: Request) -> None:
    """Answer 400 for a query parameter that an API route lacks, as a misspelt filter gives all.

    It goes by the OpenAPI description. Pages are not in that, and take any address.
    """
    if not (request.query_params and request.scope["path"].startswith("/api/")):
        return
    operations = request.app.openapi()["paths"].get(request.scope["route"].path_format, {})
    described = operations.get(request.method.lower(), {}).get("parameters", ())
    known = [parameter["name"] for parameter in described if parameter["in"] == "query"]
    for name in request.query_params:
        if name not in known:
            remedy = choices(name, known) if known else "It takes none."
            raise HTTPException(400, f'This route has no parameter "{name[:80]}". {remedy}')


SourceOrTableDep = Annotated[StoredSource, Depends(find_source_or_table)]
SourceDep = Annotated[StoredSource, Depends(find_source)]
RunDep = Annotated[SourceRun, Depends(find_run)]
