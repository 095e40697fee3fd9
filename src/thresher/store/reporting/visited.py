"""When pages were checked, when they changed, and when they are due."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from thresher.store import runs
from thresher.store.database import stream
from thresher.store.published.changes import ROUNDING
from thresher.store.schema import page_changes, pages


class Visited(NamedTuple):
    url: str
    page_kind: str
    outcome: str
    error: str | None
    streak: int
    seen_run: int
    checked_at: float | None
    changed_at: float | None
    due_at: float | None
    revisit: float | None
    set_aside: bool | None
    capture_id: bytes | None
    extraction_id: bytes | None


class PageChange(NamedTuple):
    url: str
    run_id: int
    at: float
    old_extraction_id: bytes | None
    extraction_id: bytes


def _pages(source_id: int) -> Any:
    columns = (pages.c[name] for name in Visited._fields)
    return select(*columns).where(pages.c.source_id == source_id)


def one(conn: Connection, source_id: int, page: bytes) -> Visited | None:
    row = conn.execute(_pages(source_id).where(pages.c.id == page)).first()
    return Visited(*row) if row else None


def reached(conn: Connection, source_id: int) -> Iterator[Visited]:
    """The pages of the last complete run, and all that were met since."""
    recent = pages.c.seen_run >= runs.last_complete(conn, source_id)
    return map(Visited._make, stream(conn, _pages(source_id).where(recent)))


def changes(
    conn: Connection,
    source_id: int,
    *,
    page: bytes | None = None,
    run_id: int | None = None,
    after: float | None = None,
    limit: int | None = None,
) -> Iterator[PageChange]:
    """Oldest first."""
    moved = page_changes
    query = (
        select(pages.c.url, *(moved.c[name] for name in PageChange._fields[1:]))
        .join_from(moved, pages, (pages.c.source_id == source_id) & (pages.c.id == moved.c.page))
        .where(moved.c.source_id == source_id)
    )
    if page is not None:
        query = query.where(moved.c.page == page)
    if run_id is not None:
        query = query.where(moved.c.run_id == run_id)
    if after is not None:
        query = query.where(moved.c.at >= after + ROUNDING)
    return map(PageChange._make, stream(conn, query.order_by(moved.c.id).limit(limit)))
