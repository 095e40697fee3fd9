"""A source's pages, by when they are next due."""

from collections.abc import Iterator

from thresher.api import lookup
from thresher.api.lookup import Folder, SourceName
from thresher.model.errors import UsageError
from thresher.model.table import Row
from thresher.queries.pages import list_pages
from thresher.source.source import Source


def pages(
    source: SourceName, *, due: bool = False, limit: int | None = None, home: Folder = None
) -> Iterator[Row]:
    """List the pages that are still reached, soonest due first. `due` keeps those due now."""
    if limit is not None and limit < 1:
        raise UsageError(f"a limit of {limit} is out of range. Give a count from 1, or none.")
    return _list(source, due or None, limit, home)


def next_to_fall_due(source: SourceName, home: Folder = None) -> Row | None:
    """Return the first of the pages that are not due yet."""
    return next(_list(source, False, 1, home), None)


def _list(source: SourceName, due: bool | None, limit: int | None, home: Folder) -> Iterator[Row]:
    with lookup.reading(source, home) as (conn, stored):
        loaded = source if isinstance(source, Source) else None
        definition = loaded or lookup.present_definition(conn, stored, home)
        return list_pages(conn, stored.id, definition, due=due, limit=limit)
