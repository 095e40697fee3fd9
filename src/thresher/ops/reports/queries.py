"""The SQL of the reports: what they are made from, and the stored ones."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, case, distinct, exists, func, insert, select

from thresher.model import jsontext
from thresher.model.table import Row
from thresher.store import runs
from thresher.store.database import insert_or_replace, now, stream
from thresher.store.schema import (
    NO_LOOK,
    extractions,
    jobs,
    pages,
    parts,
    published_pages,
    queues,
    skips,
    versions,
)
from thresher.store.schema.report_tables import quality_reports, snapshots
from thresher.store.sources import StoredSource


class CheckedRecord(NamedTuple):
    """A published record, with the last time at which the site was seen to give it."""

    key: str
    url: str
    data: str
    stale: bool
    provenance: str | None
    checked_at: float


def _published(table: Any, source: StoredSource) -> tuple[Any, ...]:
    lasts = table.c.until.is_(None) | (table.c.until > source.publication)
    return table.c.source_id == source.id, table.c.since <= source.publication, lasts


def checked_records(conn: Connection, source: StoredSource, table: str) -> Iterator[CheckedRecord]:
    """Stream the published records of one table."""
    page = published_pages
    # A later check counts only if it found what is published: it may be held, or unreadable.
    confirmed = case((pages.c.extraction_id == page.c.extraction_id, pages.c.checked_at))
    at = func.max(func.coalesce(confirmed, extractions.c.fetched_at))
    checks = (
        select(parts.c.record_id, at.label("at"))
        .select_from(page)
        .join(extractions, extractions.c.id == page.c.extraction_id)
        .join(parts, parts.c.extraction_id == page.c.extraction_id)
        .outerjoin(pages, (pages.c.source_id == page.c.source_id) & (pages.c.id == page.c.page))
        .where(*_published(page, source), parts.c.table_name == table, parts.c.data.is_not(None))
        .group_by(parts.c.record_id)
        .subquery()
    )
    query = (
        select(*(versions.c[name] for name in CheckedRecord._fields[:-1]))
        .add_columns(func.coalesce(checks.c.at, versions.c.fetched_at))
        .outerjoin(checks, (checks.c.record_id == versions.c.record_id) & ~versions.c.stale)
        .where(*_published(versions, source), versions.c.table_name == table)
        .order_by(versions.c.record_id)
    )
    return map(CheckedRecord._make, stream(conn, query))


def count_pages(conn: Connection, source: StoredSource) -> int:
    """Count the pages that the published records come from."""
    query = select(func.count(distinct(published_pages.c.page)))
    query = query.where(published_pages.c.is_look.is_(None))
    return int(conn.scalar(query.where(*_published(published_pages, source))) or 0)


def save_quality(conn: Connection, source_id: int, report: Row) -> None:
    """Store a quality report."""
    values = {"source_id": source_id, "at": now(conn), "report": jsontext.dumps(report)}
    conn.execute(insert(quality_reports), values)


def past_quality(conn: Connection, source_id: int) -> Iterator[Row]:
    """Stream a source's stored quality reports, oldest first."""
    query = select(quality_reports.c.report).where(quality_reports.c.source_id == source_id)
    return (_decoded(text) for (text,) in stream(conn, query.order_by(quality_reports.c.at)))


def save_snapshot(conn: Connection, source_id: int, day: int, snapshot: Row) -> bool:
    """Store a day's snapshot. Return True if it is the day's first with a regression.

    The caller has locked the source.
    """
    today = (snapshots.c.source_id == source_id, snapshots.c.day == day)
    was_announced = bool(conn.scalar(select(snapshots.c.announced).where(*today)))
    should_announce = bool(snapshot["regressions"]) and not was_announced
    row = {"source_id": source_id, "day": day, "snapshot": jsontext.dumps(snapshot)}
    insert_or_replace(conn, snapshots, [row | {"announced": was_announced or should_announce}])
    return should_announce


def snapshot_before(conn: Connection, source_id: int, day: int) -> Row | None:
    """Return the last snapshot from before that day."""
    query = select(snapshots.c.snapshot).where(
        snapshots.c.source_id == source_id, snapshots.c.day < day
    )
    text = conn.scalar(query.order_by(snapshots.c.day.desc()).limit(1))
    return _decoded(text) if text else None


def past_snapshots(conn: Connection, source_id: int) -> Iterator[Row]:
    """Stream a source's stored snapshots, oldest first."""
    query = select(snapshots.c.snapshot).where(snapshots.c.source_id == source_id)
    return (_decoded(text) for (text,) in stream(conn, query.order_by(snapshots.c.day)))


def _decoded(text: str) -> Row:
    """Parse a stored report, with its shares as floats again."""
    report: Row = jsontext.loads(text)
    for table in report["tables"].values():
        table["fill"] = {name: float(share) for name, share in table["fill"].items()}
    return report


def _is_unknown(source_id: int, page: Any) -> Any:
    return ~exists().where(pages.c.source_id == source_id, pages.c.id == page)


def pending_urls(
    conn: Connection, source_id: int, run_ids: list[int]
) -> Iterator[tuple[str, str | None]]:
    """Stream the URLs that these runs left untried, each with why its host was given up, if so."""
    left = jobs.c.outcome.is_(None) | (jobs.c.outcome == "unarchived")
    query = (
        select(func.min(jobs.c.url), func.max(queues.c.given_up))
        .outerjoin(queues, (queues.c.run_id == jobs.c.run_id) & (queues.c.host == jobs.c.host))
        .where(jobs.c.run_id.in_(run_ids), NO_LOOK, left, _is_unknown(source_id, jobs.c.page))
        .group_by(jobs.c.page)
        .order_by(func.min(jobs.c.id))
    )
    return stream(conn, query)


def skipped_urls(
    conn: Connection, source_id: int, run_ids: list[int], reason: str
) -> Iterator[str]:
    """Stream the URLs that these runs skipped for that reason, and that no run has fetched."""
    has_job = exists().where(jobs.c.run_id.in_(run_ids), jobs.c.page == skips.c.page, NO_LOOK)
    query = select(skips.c.url).where(skips.c.run_id.in_(run_ids), skips.c.reason == reason)
    query = query.where(~has_job, _is_unknown(source_id, skips.c.page))
    return (url for (url,) in stream(conn, query.distinct().order_by(skips.c.url)))


def pages_in_reach(conn: Connection, source_id: int) -> Iterator[Any]:
    """Stream the pages of the last complete run, those met since, and those set aside."""
    in_reach = (pages.c.seen_run >= runs.last_complete(conn, source_id)) | pages.c.set_aside
    query = select(pages).where(pages.c.source_id == source_id, in_reach)
    return stream(conn, query.order_by(pages.c.url))
