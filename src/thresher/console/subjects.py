"""What a request names, found or refused: a source, a run, some records."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Query
from pydantic import AfterValidator, Field, StringConstraints

from thresher.api.browsing import overview, runs
from thresher.api.browsing.records import Wanted
from thresher.console.context import ServedDep
from thresher.model.jsontext import storable
from thresher.model.limits import LARGEST_ID
from thresher.store.reporting.record_lists import Test
from thresher.store.runs import StoredRun
from thresher.store.sources import StoredSource

T = TypeVar("T")
PAGE = 50

Word = Annotated[str, StringConstraints(max_length=500), AfterValidator(storable)]
Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]
MaybeId = Id | None
Limit = Annotated[int, Query(ge=1, le=500)]
Offset = Annotated[int, Query(ge=0, le=1_000_000)]


@dataclass(frozen=True)
class Done:
    message: str


def or_404(found: T | None, message: str) -> T:
    """Return what was found, or answer 404 with the message."""
    if found is None:
        raise HTTPException(404, message)
    return found


def source_or_table(served: ServedDep, name: Word) -> StoredSource:
    with served.database.read() as conn:
        found = overview.public(conn, name)
    if found is None:
        raise HTTPException(404, f'There is no source or shared table "{name}".')
    return found


def source(served: ServedDep, name: Word) -> StoredSource:
    if (found := source_or_table(served, name)).revision is None:
        raise HTTPException(404, f'"{name}" is a shared table. Name a source that feeds it.')
    return found


def _run(served: ServedDep, id: Id) -> tuple[StoredSource, StoredRun]:
    with served.database.read() as conn:
        found = runs.find(conn, id)
    if found is None:
        raise HTTPException(404, f"There is no run {id}.")
    return found


def _wanted(
    table: Word | None = None,
    field: Annotated[Word | None, Query(description="Without it, any field may pass.")] = None,
    test: Test = "contains",
    value: Word = "",
    sort: Annotated[Word | None, Query(description="A field. Without it, the key.")] = None,
    descending: bool = False,
    stale: Annotated[bool, Query(description="Only the stale records.")] = False,
) -> Wanted:
    return Wanted(table, field, test, value, sort, descending, stale)


SourceOrTable = Annotated[StoredSource, Depends(source_or_table)]
ASource = Annotated[StoredSource, Depends(source)]
ARun = Annotated[tuple[StoredSource, StoredRun], Depends(_run)]
SomeRecords = Annotated[Wanted, Depends(_wanted)]
