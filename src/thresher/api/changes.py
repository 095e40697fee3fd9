"""How a source's records and pages have changed."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from thresher.api import lookup
from thresher.api.lookup import Folder, SourceName
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.limits import LARGEST_ID
from thresher.model.table import Row
from thresher.publish import page_diff
from thresher.publish.changes import of_publications, record_ids, stored_definition
from thresher.queries import pages, times
from thresher.queries.changes import tables_meant
from thresher.queries.times import When
from thresher.store.published import changes as store
from thresher.store.sources import StoredSource


def changes(
    source: SourceName,
    table: str | None = None,
    *,
    run: int | None = None,
    since: When | None = None,
    key: Any = None,
    limit: int | None = None,
    home: Folder = None,
) -> Iterator[Row]:
    """Yield each published change to a record, oldest first. `since` keeps the later ones."""
    after = _after(since)
    with lookup.reading(source, home) as (conn, found):
        _check(conn, found, run, limit)
        ids = None if key is None else record_ids(key)
        records = store.RecordSelection(tables_meant(conn, found, table), ids)
        publications = store.publications_changing(conn, found.id, records, run_id=run, after=after)
        yield from islice(of_publications(conn, publications, records), limit)


def page_changes(
    source: SourceName,
    *,
    run: int | None = None,
    since: When | None = None,
    limit: int | None = None,
    home: Folder = None,
) -> Iterator[Row]:
    """Yield each fetch that changed a page's fingerprint, oldest first, with what differed."""
    after, archive = _after(since), Home.find(home).archive
    with lookup.reading(source, home) as (conn, found):
        _check(conn, found, run, limit)
        definition = stored_definition(conn, found.name, found.revision)
        moves = pages.list_changes(conn, found.id, run_id=run, after=after, limit=limit)
        yield from page_diff.describe_changes(conn, archive, moves, definition)


def _after(since: When | None) -> float | None:
    return None if since is None else times.parse(since).timestamp()


def _check(conn: Connection, source: StoredSource, run: int | None, limit: int | None) -> None:
    if limit is not None and not 0 < limit <= LARGEST_ID:
        raise UsageError(f"a limit of {limit} is out of range. Give a count from 1, or none.")
    if run is not None and not (0 < run <= LARGEST_ID and store.knows_run(conn, source.id, run)):
        raise UsageError(f"{source.name} has no run {run}. See: thresher runs {source.name}")
