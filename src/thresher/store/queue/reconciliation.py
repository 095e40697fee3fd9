"""The queries that find what a run has still to follow once its frontier is empty."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, exists, select, update

from thresher.model.extraction import Reading
from thresher.model.job import Job
from thresher.model.run import Run
from thresher.store import rows
from thresher.store.database import batches
from thresher.store.pages import staging
from thresher.store.published.history import is_published
from thresher.store.runs import is_of_kind
from thresher.store.schema import NO_LOOK, extractions, jobs, pages, published_pages, runs

_BATCH = 500


def ids_with_unread_pages(conn: Connection, run: Run) -> Iterator[Sequence[int]]:
    """Return, in batches, the jobs with a gap whose old links are not followed yet."""
    ended = (jobs.c.run_id == run.id, jobs.c.outcome.is_not(None))
    query = select(jobs.c.id).where(*ended, jobs.c.gap.is_not(None), ~jobs.c.fell_back)
    return batches(conn.scalars(query).all(), _BATCH)


def earlier_readings(conn: Connection, run: Run, ids: Sequence[int]) -> list[tuple[Job, Reading]]:
    """Return what these jobs' pages said when last published, and mark them followed."""
    conn.execute(update(jobs).where(jobs.c.id.in_(ids)).values(fell_back=True))
    query = (
        select(jobs, *rows.READING_COLUMNS)
        .join(published_pages, is_published(run.source_id, jobs.c.page))
        .join(extractions, extractions.c.id == published_pages.c.extraction_id)
    )
    return _readings(conn, query.where(jobs.c.id.in_(ids)))


def ids_found_nearer(conn: Connection, run_id: int) -> Iterator[Sequence[int]]:
    """Return, in batches, the jobs whose links are to be followed again.

    They were reached by a shorter path after their links were followed, or `drop_jobs` marked them.
    """
    query = select(jobs.c.id).where(jobs.c.run_id == run_id, jobs.c.depth < jobs.c.followed_depth)
    return batches(conn.scalars(query).all(), _BATCH)


def own_readings(conn: Connection, ids: Sequence[int]) -> list[tuple[Job, Reading]]:
    """Return what these jobs read, and mark their links as followed at their present depth."""
    conn.execute(update(jobs).where(jobs.c.id.in_(ids)).values(followed_depth=jobs.c.depth))
    query = select(jobs, *rows.READING_COLUMNS).join(
        extractions, extractions.c.id == jobs.c.extraction_id
    )
    return _readings(conn, query.where(jobs.c.id.in_(ids)))


def _readings(conn: Connection, query: Any) -> list[tuple[Job, Reading]]:
    found = [(rows.to_job(row), rows.to_reading(row)) for row in conn.execute(query)]
    return [(job, reading) for job, reading in found if reading]


def unlinked_pages(
    conn: Connection, run: Run, after_run: int, *, appends: bool
) -> Iterator[staging.KnownPage]:
    """Return the pages that a replay must read, though it has no job for them.

    They were fetched after that run. With no such run, or in append mode, all published pages
    count.
    """
    has_job = exists().where(jobs.c.run_id == run.id, jobs.c.page == pages.c.id, NO_LOOK)
    matters = pages.c.seen_run > after_run
    if not appends:  # what a crawl found by a link has since been withdrawn
        matters &= exists().where(runs.c.id == pages.c.seen_run, is_of_kind("url", "retry"))
    if appends or not after_run:
        matters |= exists().where(is_published(run.source_id, pages.c.id))
    return staging.known_pages(conn, run.source_id, ~has_job, matters)


def pages_only_held(conn: Connection, run: Run) -> Iterator[staging.KnownPage]:
    """Return the pages that a held run read, and for which this run has no job."""
    held = select(runs.c.id).where(runs.c.source_id == run.source_id, runs.c.held)
    read = select(jobs.c.page).where(
        jobs.c.run_id.in_(held), jobs.c.extraction_id.is_not(None), NO_LOOK
    )
    has_job = exists().where(jobs.c.run_id == run.id, jobs.c.page == pages.c.id, NO_LOOK)
    return staging.known_pages(conn, run.source_id, pages.c.id.in_(read), ~has_job)
