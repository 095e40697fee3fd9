"""What a held run read, and how that is undone when it is not published."""

from typing import Any

from sqlalchemy import Connection, exists, func, select, update

from thresher.store.published.history import is_published
from thresher.store.schema import (
    NO_LOOK,
    extractions,
    jobs,
    pages,
    parts,
    published_pages,
    versions,
)


def records_only_in(conn: Connection, source_id: int, run_id: int, newer_id: int) -> int:
    """Count the records that a run read, and that are neither published nor in a newer run."""

    def read_by(id: int) -> Any:
        read = select(parts.c.table_name, parts.c.record_id).select_from(jobs)
        read = read.join(parts, parts.c.extraction_id == jobs.c.extraction_id)
        return read.where(jobs.c.run_id == id, parts.c.data.is_not(None), NO_LOOK)

    only = read_by(run_id).except_(read_by(newer_id)).subquery()
    same = (versions.c.table_name == only.c.table_name, versions.c.record_id == only.c.record_id)
    is_published = exists().where(
        versions.c.source_id == source_id, *same, versions.c.until.is_(None)
    )
    return int(conn.scalar(select(func.count()).select_from(only).where(~is_published)) or 0)


def revert_pages(conn: Connection, source_id: int, run_id: int) -> None:
    """Put the pages that the run read back on their published captures, for replays to read."""
    _revert(conn, source_id, pages.c.read_run == run_id)


def revert_failed_pages(conn: Connection, source_id: int, run_id: int) -> None:
    """Put the pages that a run could not fetch back on their published captures.

    They may still have a capture from a held run that this one supersedes.
    """
    _revert(conn, source_id, pages.c.seen_run == run_id, pages.c.error.is_not(None))


def _revert(conn: Connection, source_id: int, *which: Any) -> None:
    page = published_pages
    is_its_extraction = extractions.c.id == page.c.extraction_id

    def published(column: Any) -> Any:
        query = select(column).join_from(page, extractions, is_its_extraction)
        query = query.where(is_published(source_id, pages.c.id)).correlate(pages)
        return query.order_by(page.c.since.desc(), page.c.extraction_id).limit(1).scalar_subquery()

    conn.execute(
        update(pages)
        .where(pages.c.source_id == source_id, *which)
        .values(
            capture_id=published(extractions.c.capture_id),
            extraction_id=published(extractions.c.id),
            fingerprint=published(extractions.c.fingerprint),
            lastmod=None,
        )
    )
