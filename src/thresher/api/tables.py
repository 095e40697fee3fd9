"""Read and export the clean tables."""

import os
from collections.abc import Iterator
from pathlib import Path

from thresher.api import lookup
from thresher.api.lookup import Folder, SourceName
from thresher.model.table import Row
from thresher.publish import export as formats
from thresher.publish.clean_table import CleanTable
from thresher.store import history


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
    home: Folder = None,
) -> int:
    """Write a clean table to a file, or to standard output. Returns how many rows it has."""
    file = None if path is None else Path(path)
    format = formats.choose_format(file, format)
    with lookup.stored(source, home) as (database, found):
        clean = CleanTable.find(database, found, table, provenance=provenance)
        return formats.export(clean.shape, clean.rows, file, format, raw=raw)


def conflicts(source: SourceName, *, home: Folder = None) -> Iterator[Row]:
    """Each field on which a record's pages disagree: the value published, and the others."""
    with lookup.stored(source, home) as (database, found):
        with database.read() as conn:
            tables = history.tables_of(conn, found.publication)
        for table in tables.values():
            yield from CleanTable(database, found, table).conflicts()
