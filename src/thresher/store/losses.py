"""A segment that never reached the archive: its captures are forgotten, and fetched again."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, or_, select, update

from thresher.model import urls
from thresher.model.context import FILE
from thresher.store import frontier, journal
from thresher.store.database import batches
from thresher.store.schema import (
    captures,
    extractions,
    jobs,
    pages,
    published_pages,
    runs,
    segments,
)


def forget_segment(conn: Connection, name: str, at: float) -> bool:
    """False if it has been closed meanwhile."""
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
    conn.execute(delete(captures).where(*lost))
    for some in batches(page_ids):
        _fall_back(conn, source_id, some)
        for run_id in run_ids:
            _fetch_again(conn, run_id, some, at)
    for run_id in run_ids if page_ids else ():
        said = f"The spool with {name} is lost, so {len(page_ids):,} pages are fetched again."
        journal.note(conn, run_id, said)
    return True


def _fall_back(conn: Connection, source_id: int, page_ids: Sequence[bytes]) -> None:
    """Each page stands on the capture that was last published, if it has one, and is due."""
    published = (
        select(extractions.c.id, extractions.c.capture_id)
        .join(published_pages, published_pages.c.extraction_id == extractions.c.id)
        .join(captures, captures.c.id == extractions.c.capture_id)
        .where(published_pages.c.source_id == source_id, published_pages.c.page == pages.c.id)
        .where(published_pages.c.until.is_(None))
        .order_by(extractions.c.id.desc())
        .limit(1)
    )
    earlier = {
        "extraction_id": published.with_only_columns(extractions.c.id).scalar_subquery(),
        "capture_id": published.with_only_columns(extractions.c.capture_id).scalar_subquery(),
    }
    unchecked = {"checked_at": None, "lastmod": None, "error": None, "due_at": 0}
    some = update(pages).where(pages.c.source_id == source_id, pages.c.id.in_(page_ids))
    conn.execute(some.values(earlier | unchecked))


def _fetch_again(conn: Connection, run_id: int, page_ids: Sequence[bytes], at: float) -> None:
    was_fetched = jobs.c.outcome.is_not(None) | jobs.c.fetched_as.is_not(None)
    query = select(jobs).where(jobs.c.run_id == run_id, jobs.c.page.in_(page_ids), was_fetched)
    frontier.undo(
        conn,
        run_id,
        [
            (job.id, "download" if job.page_kind == FILE else "crawl", urls.host_of(job.url))
            if job.fetched_as  # it had been handed over to be read
            else (job.id, job.kind, job.host)
            for job in conn.execute(query)
        ],
        at,
    )
