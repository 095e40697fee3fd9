"""The overview, and the tabs of a source or a shared table."""

from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from thresher.api.browsing import overview
from thresher.console import news
from thresher.console.context import ServedDep
from thresher.console.endpoints import records, sources
from thresher.console.endpoints.records import RecordId
from thresher.console.rendering import render
from thresher.console.subjects import MaybeId, SomeRecords, SourceOrTable, Word
from thresher.model.errors import UsageError
from thresher.store.reporting.record_lists import Change

router = APIRouter(include_in_schema=False)


@router.get("/")
def overview_page(request: Request, served: ServedDep) -> HTMLResponse:
    found = sources.get_overview(served)
    return render(request, "sources/overview.html", overview=found, errands=news.of(served))


def _frame(served: ServedDep, source: SourceOrTable, table: str | None = None) -> dict[str, Any]:
    """What every tab shows."""
    tables = records.list_tables(served, source)
    frame = {"name": source.name, "tables": tables, "table": table or next(iter(tables), None)}
    if source.revision:
        standing = sources.get_source(served, source)
        return frame | {"source": standing, "shared": None, "errands": news.of(served, source.name)}
    with served.database.read() as conn:
        return frame | {"source": None, "shared": overview.shared(conn, source), "errands": []}


@router.get("/sources/{name}")
def runs_page(
    request: Request, served: ServedDep, source: SourceOrTable, after: MaybeId = None
) -> Response:
    if not source.revision:  # a shared table has no runs
        return RedirectResponse(f"/sources/{quote(source.name)}/records")
    runs = sources.list_runs(served, source, after, limit=30)
    return render(request, "sources/runs.html", runs=runs, **_frame(served, source))


@router.get("/sources/{name}/records")
def records_page(
    request: Request,
    served: ServedDep,
    source: SourceOrTable,
    wanted: SomeRecords,
    after: Word | None = None,
) -> HTMLResponse:
    frame, found, fault = _frame(served, source, wanted.table), None, None
    try:
        found = records.list_records(served, source, wanted, after) if frame["tables"] else None
    except UsageError as error:
        if frame["table"] not in frame["tables"]:
            raise
        fault = str(error)  # shown with the filter, so that it can be put right
    shown = {"records": found, "wanted": wanted, "fault": fault}
    return render(request, "sources/records.html", status=400 if fault else 200, **shown, **frame)


@router.get("/sources/{name}/records/{id}")
def record_page(
    request: Request,
    served: ServedDep,
    source: SourceOrTable,
    id: RecordId,
    table: Word | None = None,
) -> HTMLResponse:
    found = records.get_record(served, source, id, table)
    return render(request, "sources/record.html", name=source.name, found=found)


@router.get("/sources/{name}/changes")
def changes_page(
    request: Request,
    served: ServedDep,
    source: SourceOrTable,
    table: Word | None = None,
    change: Change | None = None,
    run: MaybeId = None,
    after: Word | None = None,
) -> HTMLResponse:
    frame = _frame(served, source, table)
    found = (
        records.list_changes(served, source, table, change, run, after) if frame["tables"] else None
    )
    return render(request, "sources/changes.html", changes=found, **frame)


@router.get("/sources/{name}/fields")
def fields_page(
    request: Request, served: ServedDep, source: SourceOrTable, table: Word | None = None
) -> HTMLResponse:
    frame = _frame(served, source, table)
    fills = records.get_fill(served, source, table) if frame["tables"] else []
    return render(request, "sources/fields.html", fills=fills, **frame)
