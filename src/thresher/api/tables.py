"""Read and export the clean tables."""

import os
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

from thresher.api import lookup, output_guard
from thresher.api.lookup import Folder, SourceName
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.table import FILES, Row
from thresher.publish import export as formats
from thresher.publish.changes import stored_definition
from thresher.publish.clean_table import CleanTable, SharedCleanTable, means_pages
from thresher.publish.export.files import write_files
from thresher.publish.pages_table import PagesTable
from thresher.queries import times
from thresher.queries.runs import staged_table
from thresher.queries.times import When
from thresher.store import runs
from thresher.store.database import Database
from thresher.store.published import changes, history
from thresher.store.sources import StoredSource


def records(
    source: SourceName,
    table: str | None = None,
    *,
    provenance: bool = False,
    as_of: When | None = None,
    home: Folder = None,
) -> Iterator[Row]:
    """Return the published rows, as dicts of typed values, in the order of their keys."""
    with lookup.stored(source, home) as (database, found):
        clean = _published(database, found, table, provenance, as_of, home)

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
    as_of: When | None = None,
    home: Folder = None,
    _say: Callable[[str], None] | None = None,
) -> int:
    """Write a clean table to a file, or to standard output. Returns how many rows it has.

    It warns if CSV cells were changed lest a spreadsheet run them, which `raw` prevents.
    """
    if staged and as_of is not None:
        raise UsageError("staged rows have no history. Leave out --staged or --as-of.")
    file = None if path is None else Path(path)
    format = formats.choose_format(file, format)
    output_guard.refuse_to_overwrite(file, home, exported=source)
    with lookup.stored(source, home) as (database, found):
        if staged:
            clean: CleanTable | PagesTable = _staged(database, found, table, provenance=provenance)
        else:
            clean = _published(database, found, table, provenance, as_of, home)
        return formats.export(clean.shape, clean.rows, file, format, raw=raw, say=_say)


def publication_at(
    source: SourceName, as_of: datetime, home: Folder = None
) -> changes.Publication | None:
    """Return the publication that readers saw at that time."""
    with lookup.reading(source, home) as (conn, found):
        return changes.visible_at(conn, found.id, as_of.timestamp())


def export_files(source: SourceName, folder: str | os.PathLike[str], *, home: Folder = None) -> int:
    """Write out what the `type: file` fields downloaded. Returns how many files that is."""
    output_guard.refuse_inside_home(Path(folder), home)
    with lookup.stored(source, home) as (database, found):
        with database.read() as conn:
            if FILES.name not in history.tables_of(conn, found.publication):
                raise UsageError(
                    f"{found.name} has published no files. Give a field `type: file`, and run it."
                )
        rows = CleanTable(database, found, FILES).rows()
        return write_files(rows, Home.find(home).archive, Path(folder))


def _published(
    database: Database,
    source: StoredSource,
    table: str | None,
    provenance: bool,
    as_of: When | None,
    home: Folder,
) -> CleanTable | PagesTable:
    with database.read() as conn:
        tables = history.tables_of(conn, source.publication)
    if means_pages(tables, table) and (table or source.publication):
        if as_of is not None:
            raise UsageError(
                "`pages` keeps no history, so leave out --as-of. "
                f"See what changed: thresher changes {source.name} --pages"
            )
        with database.read() as conn:
            definition = stored_definition(conn, source.name, source.revision)
        return PagesTable(database, source, Home.find(home).archive, definition)
    if as_of is None:
        return _reader(source).find(database, source, table, provenance=provenance)
    with database.read() as conn:
        then = changes.visible_at(conn, source.id, times.parse(as_of, end_of_day=True).timestamp())
    publication = then.id if then else 0
    return _reader(source).as_left_by(publication, database, source, table, provenance=provenance)


def _reader(source: StoredSource) -> type[CleanTable]:
    return CleanTable if source.revision else SharedCleanTable


def _staged(
    database: Database, source: StoredSource, table: str | None, *, provenance: bool
) -> CleanTable:
    with database.read() as conn:
        unended = [run for run in runs.unended(conn, source.id) if not run.options.dry_run]
        waiting = [*unended, *runs.held(conn, source.id)]
        if not waiting:
            raise UsageError(f"{source.name} has no run under way or held. Leave out --staged.")
        run = max(waiting, key=lambda run: (run.owner is not None, run.id))
    return staged_table(database, source, run, table, provenance=provenance)


def conflicts(source: SourceName, *, home: Folder = None) -> Iterator[Row]:
    """Yield each field on which a record's pages disagree: the value published, and the others."""
    with lookup.stored(source, home) as (database, found):
        with database.read() as conn:
            tables = history.tables_of(conn, found.publication)
        for table in tables.values():
            yield from _reader(found)(database, found, table).conflicts()
