"""The records of a source or a shared table, their changes, and how full their fields are."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Response

from thresher.console.context import Context
from thresher.console.dependencies import Limit, SourceOrTableDep, or_404
from thresher.console.responses import DOWNLOADS, Download, Format, exact_decimals
from thresher.console.routes.sources import tab_context
from thresher.model.errors import UsageError
from thresher.model.table import Table
from thresher.queries import changes, records
from thresher.queries.changes import ChangeKind, RecordChange
from thresher.queries.filters import PAGE_SIZE, Id, Page, ShortText
from thresher.queries.record_filter import RecordFilter, published_tables
from thresher.queries.records import Fill, RecordDetail, Records

api = APIRouter(prefix="/api/sources/{name}", tags=["records"])
pages = APIRouter(prefix="/sources/{name}", include_in_schema=False)

RecordId = Annotated[str, Path(pattern="^([0-9a-f]{2}){1,100}$")]
FilterDep = Annotated[RecordFilter, Depends()]


@api.get("/tables")
def list_tables(ctx: Context, source: SourceOrTableDep) -> dict[str, Table]:
    """The published tables with their columns, by name."""
    return ctx.query(published_tables, source)


@exact_decimals(api.get("/records"))
def list_records(
    ctx: Context,
    source: SourceOrTableDep,
    wanted: FilterDep,
    after: ShortText | None = None,
    limit: Limit = PAGE_SIZE,
) -> Records:
    """A page of records. With `next` as `after`, later pages show the table as the first saw it."""
    return records.list_records(ctx.database, source, wanted, after, limit)


@exact_decimals(api.get("/records/{id}"))
def get_record(
    ctx: Context, source: SourceOrTableDep, id: RecordId, table: ShortText | None = None
) -> RecordDetail:
    """A record with its provenance and its changes, even if it has been removed."""
    found = records.get_record(ctx.database, source, table, bytes.fromhex(id))
    return or_404(found, f"{source.name} has never had this record.")


@api.get("/download", response_class=Response, responses=DOWNLOADS)
def download_records(
    ctx: Context,
    source: SourceOrTableDep,
    wanted: FilterDep,
    format: Format = "csv",
    provenance: bool = False,
    raw: bool = False,
) -> Response:
    """The file that `thresher export` writes, of the records that pass the filter."""
    table = records.filtered_table(ctx.database, source, wanted, provenance=provenance)
    return Download(table, format, table.table.name.lstrip("_"), raw=raw)


@exact_decimals(api.get("/changes"))
def list_changes(
    ctx: Context,
    source: SourceOrTableDep,
    table: ShortText | None = None,
    change: ChangeKind | None = None,
    run: Id | None = None,
    after: ShortText | None = None,
    limit: Limit = PAGE_SIZE,
) -> Page[RecordChange, str]:
    """Changes to a table's records, the newest first."""
    return ctx.query(changes.list_changes, source, table, change, run, after, limit)


@api.get("/fill")
def get_fill(ctx: Context, source: SourceOrTableDep, table: ShortText | None = None) -> list[Fill]:
    """The share of records with a value in each field, after each of the last 30 publications."""
    return ctx.query(records.fill, source, table)


@pages.get("/records")
def records_page(
    ctx: Context, source: SourceOrTableDep, wanted: FilterDep, after: ShortText | None = None
) -> Response:
    tab, found, fault = tab_context(ctx, source, wanted.table), None, None
    try:
        found = list_records(ctx, source, wanted, after) if tab["tables"] else None
    except UsageError as error:
        if tab["table"] not in tab["tables"]:
            raise
        fault = str(error)  # shown with the filter, so that it can be put right
    shown = tab | {"records": found, "wanted": wanted, "fault": fault}
    return ctx.render("sources/records.html", **shown, status=400 if fault else 200)


@pages.get("/records/{id}")
def record_page(
    ctx: Context, source: SourceOrTableDep, id: RecordId, table: ShortText | None = None
) -> Response:
    found = get_record(ctx, source, id, table)
    return ctx.render("sources/record.html", name=source.name, found=found)


@pages.get("/changes")
def changes_page(
    ctx: Context,
    source: SourceOrTableDep,
    table: ShortText | None = None,
    change: ChangeKind | None = None,
    run: Id | None = None,
    after: ShortText | None = None,
) -> Response:
    tab = tab_context(ctx, source, table)
    found = list_changes(ctx, source, table, change, run, after) if tab["tables"] else None
    return ctx.render("sources/changes.html", **tab, changes=found)


@pages.get("/fields")
def fields_page(ctx: Context, source: SourceOrTableDep, table: ShortText | None = None) -> Response:
    tab = tab_context(ctx, source, table)
    fills = get_fill(ctx, source, table) if tab["tables"] else []
    return ctx.render("sources/fields.html", **tab, fills=fills)
