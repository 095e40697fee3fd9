"""Read and export the clean tables."""

import os
from collections.abc import Iterator
from pathlib import Path

from thresher.api import lookup
from thresher.api.lookup import Folder, SourceName
from thresher.model.errors import UsageError
from thresher.model.table import Row
from thresher.publish import export as formats
from thresher.publish.clean_table import CleanTable, StagedTable, choose_table
from thresher.source.load import load_stored
from thresher.store import history, runs, sources
from thresher.store.database import Database
from thresher.store.sources import StoredSource


def records(
    source: SourceName, table: str | None = None, *, provenance: bool = False, home: Folder = None
) -> Iterator[Row]:
    """The published rows, as dicts of typed values, in the order of their keys."""
    with lookup.stored(source, home) as (database, found):
        clean = CleanTable.find(database, found, table, provenance=provenance)

    def rows() -> Iterator[Row]:
        try:
            yield from clean.rows()
        finally:
            database.close()

    return rows()


def export(
    source: SourceName,
    path: str | os.PathLike[str] | None = None,
    *,
    table: str | None = None,
    format: str | None = None,
    provenance: bool = False,
    raw: bool = False,
    staged: bool = False,
    home: Folder = None,
) -> int:
    """Write a clean table to a file, or to standard output. Returns how many rows it has."""
    file = None if path is None else Path(path)
    format = formats.choose_format(file, format)
    with lookup.stored(source, home) as (database, found):
        choose = _staged if staged else CleanTable.find
        clean = choose(database, found, table, provenance=provenance)
        return formats.export(clean.shape, clean.rows, file, format, raw=raw)


def _staged(
    database: Database, source: StoredSource, table: str | None, *, provenance: bool
) -> CleanTable:
    with database.read() as conn:
        unended = [run for run in runs.unended(conn, source.id) if not run.options.rehearsal]
        if not unended:
            raise UsageError(f"{source.name} has no run under way. Leave out --staged.")
        tables = load_stored(source.name, *sources.revision(conn, unended[-1].revision)).tables
    shape = choose_table(source.name, tables, table)
    return StagedTable(database, source, shape, provenance, unended[-1].id)


def conflicts(source: SourceName, *, home: Folder = None) -> Iterator[Row]:
    """Each field on which a record's pages disagree: the value published, and the others."""
    with lookup.stored(source, home) as (database, found):
        with database.read() as conn:
            tables = history.tables_of(conn, found.publication)
        for table in tables.values():
            yield from CleanTable(database, found, table).conflicts()
