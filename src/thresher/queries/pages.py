"""A source's pages: when each was checked, when it changed, and when it is next due."""

import heapq
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, select

from thresher.crawl import recrawl
from thresher.model.table import Row
from thresher.publish.page_diff import PageChange
from thresher.queries import times
from thresher.source.source import Source
from thresher.store import runs
from thresher.store.database import now, stream
from thresher.store.published.changes import ROUNDING
from thresher.store.schema import page_changes, pages

# What `describe` would say of a page that has no row yet.
NEVER_VISITED: Row = dict.fromkeys(("error", "checked_at", "changed_at", "due_at", "every")) | {
    "due": False,
    "failures": 0,
    "set_aside": False,
}

_COLUMNS = """url page_kind outcome error streak seen_run checked_at changed_at due_at revisit
    set_aside capture_id extraction_id"""
_PAGES = select(*(pages.c[name] for name in _COLUMNS.split()))


def list_pages(
    conn: Connection,
    source_id: int,
    definition: Source | None,
    *,
    due: bool | None = None,
    limit: int | None = None,
) -> Iterator[Row]:
    """Return the pages of the last complete run and all met since, soonest due first.

    `due` keeps only those that are due now, or with False only those that are not.
    """
    at, is_reached = now(conn), pages.c.seen_run >= runs.last_complete(conn, source_id)
    rows = stream(conn, _PAGES.where(pages.c.source_id == source_id, is_reached))
    if due is not None:
        rows = (page for page in rows if (_due_at(definition, page) <= at) == due)

    def order(page: Any) -> tuple[float, str]:
        return _due_at(definition, page), page.url

    chosen = heapq.nsmallest(limit, rows, order) if limit else sorted(rows, key=order)
    return (describe(definition, page, at) for page in chosen)


def find_row(conn: Connection, source_id: int, page: bytes) -> Any:
    """Return the row that `describe` reads, or None if the page was never visited."""
    return conn.execute(_PAGES.where(pages.c.source_id == source_id, pages.c.id == page)).first()


def describe(definition: Source | None, page: Any, at: float) -> Row:
    """Describe a page. `due_at` is None for one that is always due, and for one set aside."""
    due_at = _due_at(definition, page)
    return {
        "url": page.url,
        "kind": page.page_kind,
        "outcome": page.outcome,
        "error": page.error,
        "checked_at": times.utc(page.checked_at),
        "changed_at": times.utc(page.changed_at),
        "due_at": times.utc(due_at) if due_at else None,
        "due": due_at <= at,
        "every": page.revisit,
        "failures": page.streak,
        "set_aside": bool(page.set_aside),
    }


def list_changes(
    conn: Connection,
    source_id: int,
    *,
    page: bytes | None = None,
    run_id: int | None = None,
    after: float | None = None,
    limit: int | None = None,
) -> Iterator[PageChange]:
    """Return the fetches that changed a page's fingerprint, oldest first."""
    own = page_changes.c
    query = (
        select(pages.c.url, *(own[name] for name in PageChange._fields[1:]))
        .join_from(page_changes, pages, (pages.c.source_id == source_id) & (pages.c.id == own.page))
        .where(own.source_id == source_id)
    )
    if page is not None:
        query = query.where(own.page == page)
    if run_id is not None:
        query = query.where(own.run_id == run_id)
    if after is not None:
        query = query.where(own.at >= after + ROUNDING)
    return map(PageChange._make, stream(conn, query.order_by(own.id).limit(limit)))


def _due_at(definition: Source | None, page: Any) -> float:
    if definition is None:
        return page.due_at or 0
    return recrawl.next_due(
        definition, page.page_kind, page.checked_at, page.revisit, page.due_at, page.streak
    )
