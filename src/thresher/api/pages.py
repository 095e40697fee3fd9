"""A source's pages, by when they are next due."""

import heapq
from collections.abc import Iterator
from functools import partial

from sqlalchemy import Connection

from thresher.api import lookup
from thresher.api.lookup import Folder, SourceName
from thresher.crawl import recrawl
from thresher.model.errors import UsageError
from thresher.model.table import Row
from thresher.publish.changes import stored_definition
from thresher.queries import times
from thresher.source.source import Source
from thresher.store.database import now
from thresher.store.reporting import visited
from thresher.store.reporting.visited import Visited
from thresher.store.sources import StoredSource

NEVER_VISITED: Row = dict.fromkeys(("error", "checked_at", "changed_at", "due_at", "every")) | {
    "due": False,
    "failures": 0,
    "set_aside": False,
}


def pages(
    source: SourceName, *, due: bool = False, limit: int | None = None, home: Folder = None
) -> Iterator[Row]:
    """The pages that are still reached, soonest due first. `due` keeps those that are due now."""
    if limit is not None and limit < 1:
        raise UsageError(f"a limit of {limit} is out of range. Give a count from 1, or none.")
    with lookup.stored(source, home) as (database, found), database.read() as conn:
        definition = source if isinstance(source, Source) else present_definition(conn, found, home)
        at, reached = now(conn), visited.reached(conn, found.id)
        if due:
            reached = (page for page in reached if _is_due(definition, page, at))
        order = partial(_order, definition)
        chosen = heapq.nsmallest(limit, reached, order) if limit else sorted(reached, key=order)
    return (row_of(definition, page, at) for page in chosen)


def next_to_fall_due(source: SourceName, home: Folder = None) -> Row | None:
    """Of the pages that are not due yet."""
    with lookup.stored(source, home) as (database, found), database.read() as conn:
        definition, at = present_definition(conn, found, home), now(conn)
        later = (
            page for page in visited.reached(conn, found.id) if not _is_due(definition, page, at)
        )
        first = min(later, key=partial(_order, definition), default=None)
    return row_of(definition, first, at) if first else None


def present_definition(conn: Connection, source: StoredSource, home: Folder) -> Source | None:
    """Its file, or while that is broken the revision that last ran."""
    try:
        return lookup.definition(source.name, home)
    except UsageError:
        return stored_definition(conn, source.name, source.revision)


def row_of(source: Source | None, page: Visited, at: float) -> Row:
    """`due_at` is None for a page that is always due, and for one that is set aside."""
    due_at = _due_at(source, page)
    return {
        "url": page.url,
        "kind": page.page_kind,
        "outcome": page.outcome,
        "error": page.error,
        "checked_at": times.utc(page.checked_at),
        "changed_at": times.utc(page.changed_at),
        "due_at": times.utc(due_at) if due_at else None,
        "due": _is_due(source, page, at),
        "every": page.revisit,
        "failures": page.streak,
        "set_aside": bool(page.set_aside),
    }


def _due_at(source: Source | None, page: Visited) -> float:
    if source is None:
        return page.due_at or 0
    return recrawl.next_due(
        source, page.page_kind, page.checked_at, page.revisit, page.due_at, page.streak
    )


def _is_due(source: Source | None, page: Visited, at: float) -> bool:
    return _due_at(source, page) <= at


def _order(source: Source | None, page: Visited) -> tuple[float, str]:
    return _due_at(source, page), page.url
