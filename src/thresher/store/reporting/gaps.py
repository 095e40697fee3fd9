"""The URLs that a source knows of and has not read, or has not read lately."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, exists, func, select

from thresher.store import runs
from thresher.store.database import stream
from thresher.store.schema import NO_LOOK, jobs, pages, queues, skips


def _is_unknown(source_id: int, page: Any) -> Any:
    return ~exists().where(pages.c.source_id == source_id, pages.c.id == page)


def pending(
    conn: Connection, source_id: int, run_ids: list[int]
) -> Iterator[tuple[str, str | None]]:
    """URLs that these runs left and no run has tried, and any reason for giving up their host."""
    left = jobs.c.outcome.is_(None) | (jobs.c.outcome == "unarchived")
    query = (
        select(func.min(jobs.c.url), func.max(queues.c.given_up))
        .outerjoin(queues, (queues.c.run_id == jobs.c.run_id) & (queues.c.host == jobs.c.host))
        .where(jobs.c.run_id.in_(run_ids), NO_LOOK, left, _is_unknown(source_id, jobs.c.page))
        .group_by(jobs.c.page)
        .order_by(func.min(jobs.c.id))
    )
    return stream(conn, query)


def skipped(conn: Connection, source_id: int, run_ids: list[int], reason: str) -> Iterator[str]:
    has_job = exists().where(jobs.c.run_id.in_(run_ids), jobs.c.page == skips.c.page, NO_LOOK)
    query = select(skips.c.url).where(skips.c.run_id.in_(run_ids), skips.c.reason == reason)
    query = query.where(~has_job, _is_unknown(source_id, skips.c.page))
    return (url for (url,) in stream(conn, query.distinct().order_by(skips.c.url)))


def pages_in_reach(conn: Connection, source_id: int) -> Iterator[Any]:
    """Those of the last complete run, all that were met since, and those set aside."""
    in_reach = (pages.c.seen_run >= runs.last_complete(conn, source_id)) | pages.c.set_aside
    query = select(pages).where(pages.c.source_id == source_id, in_reach)
    return stream(conn, query.order_by(pages.c.url))
