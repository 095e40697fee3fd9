"""What is left to follow once a run's frontier is empty."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, exists, func, select, update

from thresher.model.extraction import Reading
from thresher.model.job import Job
from thresher.model.run import Run
from thresher.store import rows, staging
from thresher.store.database import batches
from thresher.store.schema import extractions, jobs, pages, published_pages

_BATCH = 500
_REDIRECTED = jobs.c.outcome == "redirected"


def _published(run: Run, page: Any) -> Any:
    same_page = (published_pages.c.source_id == run.source_id) & (published_pages.c.page == page)
    return same_page & published_pages.c.until.is_(None)


def settle_redirects(conn: Connection, run_id: int) -> list[Job]:
    """A redirect is as good as the page it ends at. Returns those that lead round in a circle."""
    target = jobs.alias("target")
    is_target = (
        (target.c.run_id == run_id)
        & (target.c.page == jobs.c.target_page)
        & (target.c.page_kind == jobs.c.target_kind)
    )
    unsettled = (jobs.c.run_id == run_id, _REDIRECTED, ~jobs.c.whole)
    arrived = update(jobs).where(*unsettled, exists().where(is_target, target.c.whole))
    while conn.execute(arrived.values(whole=True)).rowcount:
        pass
    onward = select(jobs, target.c.id.label("next_id")).join(target, is_target)
    left = {
        row.id: row
        for row in conn.execute(onward.where(*unsettled, target.c.outcome == "redirected"))
    }
    while ends := [id for id, row in left.items() if row.next_id not in left]:
        for id in ends:
            del left[id]
    return [rows.job_in(row) for row in left.values()]


def ids_with_unread_pages(conn: Connection, run: Run) -> Iterator[Sequence[int]]:
    ended = (jobs.c.run_id == run.id, jobs.c.outcome.is_not(None))
    query = select(jobs.c.id).where(*ended, ~jobs.c.whole, ~jobs.c.carried)
    return batches(conn.scalars(query).all(), _BATCH)


def earlier_readings(conn: Connection, run: Run, ids: Sequence[int]) -> list[tuple[Job, Reading]]:
    """What these jobs' pages said when last published. It is handed out once."""
    conn.execute(update(jobs).where(jobs.c.id.in_(ids)).values(carried=True))
    query = (
        select(jobs, *rows.READING_COLUMNS)
        .join(published_pages, _published(run, jobs.c.page))
        .join(extractions, extractions.c.id == published_pages.c.extraction_id)
    )
    return _readings(conn, query.where(jobs.c.id.in_(ids)))


def ids_found_nearer(conn: Connection, run_id: int) -> Iterator[Sequence[int]]:
    """Jobs that were reached by a shorter path after their links were followed."""
    query = select(jobs.c.id).where(jobs.c.run_id == run_id, jobs.c.depth < jobs.c.followed_depth)
    return batches(conn.scalars(query).all(), _BATCH)


def own_readings(conn: Connection, ids: Sequence[int]) -> list[tuple[Job, Reading]]:
    conn.execute(update(jobs).where(jobs.c.id.in_(ids)).values(followed_depth=jobs.c.depth))
    query = select(jobs, *rows.READING_COLUMNS).join(
        extractions, extractions.c.id == jobs.c.extraction_id
    )
    return _readings(conn, query.where(jobs.c.id.in_(ids)))


def _readings(conn: Connection, query: Any) -> list[tuple[Job, Reading]]:
    found = [(rows.job_in(row), rows.reading_in(row)) for row in conn.execute(query)]
    return [(job, reading) for job, reading in found if reading]


def pages_off_the_path(
    conn: Connection, run: Run, after_run: int, published_too: bool
) -> Iterator[staging.KnownPage]:
    """Pages with no job that were fetched after that run, and perhaps all that are published."""
    has_job = exists().where(jobs.c.run_id == run.id, jobs.c.page == pages.c.id)
    matters = pages.c.seen_run > after_run
    if published_too:
        matters |= exists().where(_published(run, pages.c.id))
    return staging.known_pages(conn, run.source_id, ~has_job, matters)


def has_new_failure(conn: Connection, run: Run, kinds: Collection[str]) -> bool:
    """Whether a page of these kinds failed on first sight, so that its links are unknown."""
    same_page = (pages.c.source_id == run.source_id) & (pages.c.id == jobs.c.page)
    query = (
        select(jobs.c.id)
        .outerjoin(pages, same_page)
        .where(jobs.c.run_id == run.id, jobs.c.outcome == "failed", jobs.c.page_kind.in_(kinds))
        .where(func.coalesce(pages.c.streak, 1) <= 1, ~exists().where(_published(run, jobs.c.page)))
    )
    return conn.execute(query.limit(1)).first() is not None
