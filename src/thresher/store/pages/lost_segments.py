"""Undo a segment that never reached the archive: forget its captures, and fetch them again."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, or_, select, update

from thresher.model.run import Run
from thresher.store import rows, run_log
from thresher.store.database import batches
from thresher.store.published.history import is_published
from thresher.store.queue import frontier
from thresher.store.schema import (
    NO_LOOK,
    captures,
    extractions,
    jobs,
    pages,
    published_pages,
    runs,
    segments,
)

_UNCHECKED = {"checked_at": None, "lastmod": None, "error": None, "due_at": 0}


def forget_segment(conn: Connection, name: str, at: float) -> bool:
    """Delete a lost segment and its captures, and requeue the jobs that read them.

    Return False if it has been closed meanwhile.
    """
    source_id = conn.scalar(select(segments.c.source_id).where(segments.c.name == name))
    unended = select(runs.c.id).where(runs.c.source_id == source_id, runs.c.ended_at.is_(None))
    run_ids = conn.scalars(unended.order_by(runs.c.id).with_for_update(key_share=True)).all()
    unclosed = (segments.c.name == name, segments.c.state.in_(("open", "sealed")))
    if not conn.execute(delete(segments).where(*unclosed)).rowcount:
        return False
    lost = (
        captures.c.source_id == source_id,
        or_(captures.c.segment == name, captures.c.body_segment == name),
    )
    on_lost = pages.c.capture_id.in_(select(captures.c.id).where(*lost))
    page_ids = conn.scalars(select(pages.c.id).where(pages.c.source_id == source_id, on_lost)).all()
    looks = select(jobs).join(extractions, extractions.c.id == jobs.c.extraction_id)
    looks = looks.where(extractions.c.capture_id.in_(select(captures.c.id).where(*lost)))
    for row in conn.execute(looks.where(jobs.c.run_id.in_(run_ids), ~NO_LOOK)).all():
        frontier.refetch(conn, row.run_id, rows.to_job(row), at)
    conn.execute(delete(captures).where(*lost))
    for some in batches(page_ids):
        _revert_pages(conn, source_id, some)
        for run_id in run_ids:
            _refetch(conn, run_id, some, at)
    for run_id in run_ids if page_ids else ():
        note = f"The spool with {name} is lost, so {len(page_ids):,} pages are fetched again."
        run_log.write(conn, run_id, note)
    return True


def _revert_pages(conn: Connection, source_id: int, page_ids: Sequence[bytes]) -> None:
    """Put each page back on its last published capture, if it has one, and make it due."""
    published = (
        select(extractions.c.id, extractions.c.capture_id)
        .join(published_pages, published_pages.c.extraction_id == extractions.c.id)
        .join(captures, captures.c.id == extractions.c.capture_id)
        .where(is_published(source_id, pages.c.id))
        .order_by(extractions.c.id.desc())
        .limit(1)
    )
    earlier = {
        "extraction_id": published.with_only_columns(extractions.c.id).scalar_subquery(),
        "capture_id": published.with_only_columns(extractions.c.capture_id).scalar_subquery(),
    }
    some = update(pages).where(pages.c.source_id == source_id, pages.c.id.in_(page_ids))
    conn.execute(some.values(earlier | _UNCHECKED))


def _refetch(conn: Connection, run_id: int, page_ids: Sequence[bytes], at: float) -> None:
    was_fetched = jobs.c.outcome.is_not(None) | jobs.c.fetched_as.is_not(None)
    query = select(jobs).where(jobs.c.run_id == run_id, jobs.c.page.in_(page_ids), was_fetched)
    for row in conn.execute(query).all():
        frontier.refetch(conn, run_id, rows.to_job(row), at)


def drop_dependent_jobs(conn: Connection, run: Run) -> None:
    """Drop the jobs that carry something from a page that was lost and fetched again.

    A join carries half a row from the lost page, and the next pages of a listing may have shifted
    since. The caller then follows every page's links again. No job of the run may be claimed.
    """
    of_run = update(jobs).where(jobs.c.run_id == run.id)
    again = of_run.where(jobs.c.refetched).values(refetched=None).returning(jobs.c.id)
    if not (parents := set(conn.scalars(again))):
        return
    for some in batches(frontier.drop_jobs(conn, run.id, children_of=parents)):
        own = update(pages).where(pages.c.source_id == run.source_id, pages.c.id.in_(some))
        conn.execute(own.values(_UNCHECKED))
