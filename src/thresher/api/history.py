"""What became of a source's pages and records: their changes, due times and traces."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from thresher.api import lookup
from thresher.api.lookup import Folder, SourceName
from thresher.home import Home
from thresher.model import jsontext, urls
from thresher.model.errors import ThresherError, UsageError
from thresher.model.limits import LARGEST_ID
from thresher.model.table import Row
from thresher.publish import page_diff
from thresher.publish.changes import of_publications, record_ids, stored_definition
from thresher.queries import pages as page_queries
from thresher.queries import record_trace, times
from thresher.queries.changes import tables_meant
from thresher.queries.page_trace import PageTracer
from thresher.queries.times import When
from thresher.source.source import Source
from thresher.store import sources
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
        _check_limit(limit)
        _check_run(conn, found, run)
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
        _check_limit(limit)
        _check_run(conn, found, run)
        definition = stored_definition(conn, found.name, found.revision)
        moves = page_queries.list_changes(conn, found.id, run_id=run, after=after, limit=limit)
        yield from page_diff.describe_changes(conn, archive, moves, definition)


def _after(since: When | None) -> float | None:
    return None if since is None else times.parse(since).timestamp()


def _check_limit(limit: int | None) -> None:
    if limit is not None and not 0 < limit <= LARGEST_ID:
        raise UsageError(f"a limit of {limit} is out of range. Give a count from 1, or none.")


def _check_run(conn: Connection, source: StoredSource, run: int | None) -> None:
    if run is not None and not (0 < run <= LARGEST_ID and store.knows_run(conn, source.id, run)):
        raise UsageError(f"{source.name} has no run {run}. See: thresher runs {source.name}")


def pages(
    source: SourceName, *, due: bool = False, limit: int | None = None, home: Folder = None
) -> Iterator[Row]:
    """List the pages that are still reached, soonest due first. `due` keeps those due now."""
    _check_limit(limit)
    return _list_pages(source, due or None, limit, home)


def next_to_fall_due(source: SourceName, home: Folder = None) -> Row | None:
    """Return the first of the pages that are not due yet."""
    return next(_list_pages(source, False, 1, home), None)


def _list_pages(
    source: SourceName, due: bool | None, limit: int | None, home: Folder
) -> Iterator[Row]:
    with lookup.reading(source, home) as (conn, stored):
        loaded = source if isinstance(source, Source) else None
        definition = loaded or lookup.present_definition(conn, stored, home)
        return page_queries.list_pages(conn, stored.id, definition, due=due, limit=limit)


def trace(url: str, source: SourceName | None = None, *, home: Folder = None) -> Row:
    """Return `{url, pages}`, with a page for each source that knows the URL and each request."""
    url = asked = urls.without_credentials(lookup.web_url(jsontext.storable(url)))
    place = Home.find(home)
    chosen = [] if source is None else [lookup.find_stored(source, home)]
    traces: list[Row] = []
    if place.exists:
        with place.open() as database, database.read() as conn:
            for stored in chosen or sources.all_defined(conn):
                definition = lookup.present_definition(conn, stored, home)
                # Stored URLs have `${NAME}` in place of a secret, and so must all that is shown.
                mask = definition.secrets.mask if definition else str
                traces += PageTracer(conn, place.archive, stored, definition).trace(mask(asked))
                url = mask(url)
    if not traces:
        who = f"{chosen[0].name} has not" if chosen else f"no source in {place.folder} has"
        name = chosen[0].name if chosen else "SOURCE"
        raise ThresherError(f"{who} met {url}. See the URLs that were met: thresher urls {name}")
    return {"url": url, "pages": traces}


def trace_record(
    source: SourceName, key: Any, table: str | None = None, *, home: Folder = None
) -> Row:
    """Return the record as it stands, or last stood, with the pages that gave each field."""
    with lookup.reading(source, home) as (conn, stored):
        return record_trace.trace_record(conn, Home.find(home).archive, stored, key, table)
