"""The clean tables of sources, and shared tables."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Response

from thresher.api.browsing import records
from thresher.console import downloading
from thresher.console.context import ServedDep
from thresher.console.exact import exactly
from thresher.console.subjects import PAGE, Limit, MaybeId, SomeRecords, SourceOrTable, Word
from thresher.model.table import Table
from thresher.store.reporting.record_lists import Change

router = APIRouter(tags=["records"])

RecordId = Annotated[str, Path(pattern="^([0-9a-f]{2}){1,100}$")]


@router.get("/api/sources/{name}/tables")
def list_tables(served: ServedDep, source: SourceOrTable) -> dict[str, Table]:
    with served.database.read() as conn:
        return records.tables(conn, source)


@exactly(router.get("/api/sources/{name}/records"))
def list_records(
    served: ServedDep,
    source: SourceOrTable,
    wanted: SomeRecords,
    after: Word | None = None,
    limit: Limit = PAGE,
) -> records.Records:
    """Give `next` as `after` for the next page, which shows the table as the first page saw it."""
    return records.records(served.database, source, wanted, after, limit)


@exactly(router.get("/api/sources/{name}/records/{id}"))
def get_record(
    served: ServedDep, source: SourceOrTable, id: RecordId, table: Word | None = None
) -> records.RecordHistory:
    """A record with its provenance and its changes, even if it has been removed."""
    if found := records.record(served.database, source, table, bytes.fromhex(id)):
        return found
    raise HTTPException(404, f"{source.name} has never had this record.")


@router.get(
    "/api/sources/{name}/download", response_class=Response, responses=downloading.RESPONSES
)
def download_records(
    served: ServedDep,
    source: SourceOrTable,
    wanted: SomeRecords,
    format: downloading.Format = "csv",
    provenance: bool = False,
    raw: bool = False,
) -> Response:
    """The file that `thresher export` writes, of the records that pass the filter."""
    table = records.clean_table(served.database, source, wanted, provenance=provenance)
    return downloading.Download(table, format, table.table.name.lstrip("_"), raw=raw)


@exactly(router.get("/api/sources/{name}/changes"))
def list_changes(
    served: ServedDep,
    source: SourceOrTable,
    table: Word | None = None,
    change: Change | None = None,
    run: MaybeId = None,
    after: Word | None = None,
    limit: Limit = PAGE,
) -> records.Changes:
    """The newest first."""
    with served.database.read() as conn:
        return records.latest_changes(conn, source, table, change, run, after, limit)


@router.get("/api/sources/{name}/fill")
def get_fill(
    served: ServedDep, source: SourceOrTable, table: Word | None = None
) -> list[records.Fill]:
    """The share of records with a value in each field, after each of the last 30 publications."""
    with served.database.read() as conn:
        return records.fill(conn, source, table)
