"""The stored side of recrawling: pages that changed, and those that are made due early."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, Exists, exists, func, insert, select, update

from thresher.model.job import Job, Result
from thresher.model.run import Run
from thresher.store import rows
from thresher.store.database import batches
from thresher.store.published.history import is_published
from thresher.store.schema import NO_LOOK, extractions, jobs, page_changes, pages, published_pages


def save_changes(conn: Connection, run: Run, results: Sequence[Result], at: float) -> None:
    """Log each page that changed in this commit, with its old and its new extraction."""
    for result in results:
        job, known = result.job, result.job.known
        if not (known and result.reading and result.recrawl and result.recrawl.changed_at == at):
            continue
        # A page that is read by a scrape job has lost its last extraction by now.
        published = select(published_pages.c.extraction_id).where(
            is_published(run.source_id, job.page)
        )
        last = known.reading
        is_sound = last and last.fingerprint == known.recrawl.fingerprint
        old = last.id if last and is_sound else conn.scalar(published.limit(1))
        change = {"page": job.page, "old_extraction_id": old, "extraction_id": result.reading.id}
        conn.execute(
            insert(page_changes).values(source_id=run.source_id, run_id=run.id, at=at, **change)
        )


def count_changes(conn: Connection, run: Run) -> int:
    """Count the pages that a run found changed."""
    own = (page_changes.c.source_id == run.source_id, page_changes.c.run_id == run.id)
    return int(conn.scalar(select(func.count()).where(*own)) or 0)


def count_backed_off(conn: Connection, run: Run) -> int:
    """Count the pages that a run did not ask for because they keep failing."""
    passed_over = (jobs.c.outcome == "not_due", jobs.c.extraction_id.is_(None))
    query = select(func.count(jobs.c.page.distinct())).where(jobs.c.run_id == run.id, *passed_over)
    failing = exists().where(
        pages.c.source_id == run.source_id, pages.c.id == jobs.c.page, pages.c.streak > 0
    )
    return int(conn.scalar(query.where(failing)) or 0)


def make_due(conn: Connection, source_id: int, run_id: int) -> None:
    """Make the pages that a run fetched due at once, since what it read is in doubt."""
    read = (
        pages.c.source_id == source_id,
        pages.c.streak == 0,
        _has_job(run_id, "fetched", "not_modified"),
    )
    conn.execute(update(pages).where(*read).values(due_at=0))


def clear_backoff(conn: Connection, run: Run) -> None:
    """End the backoff of a run's failed pages, for when the whole site was down."""
    failed = (pages.c.source_id == run.source_id, _has_job(run.id, "failed"))
    conn.execute(update(pages).where(*failed).values(due_at=0, revisit=None, set_aside=None))


def _has_job(run_id: int, *outcomes: str) -> Exists:
    return exists().where(
        jobs.c.run_id == run_id, jobs.c.page == pages.c.id, jobs.c.outcome.in_(outcomes), NO_LOOK
    )


def longest_unchecked(conn: Connection, run: Run, most: int) -> list[Job]:
    """Return a run's jobs whose pages have rows but were not due, oldest check first."""
    query = (
        select(jobs)
        .join(extractions, extractions.c.id == jobs.c.extraction_id)
        .join(pages, (pages.c.source_id == run.source_id) & (pages.c.id == jobs.c.page))
        .where(jobs.c.run_id == run.id, jobs.c.outcome == "not_due", extractions.c.row_count > 0)
        .where(jobs.c.kind == "crawl")
    )
    found = conn.execute(query.order_by(pages.c.checked_at, jobs.c.id).limit(most))
    return [rows.to_job(row) for row in found]


def published_lastmods(
    conn: Connection, run: Run, ids: Collection[bytes]
) -> dict[bytes, str | None]:
    """Return the published pages among these, with the lastmod each was fetched under."""
    query = select(pages.c.id, pages.c.lastmod).where(
        pages.c.source_id == run.source_id, exists().where(is_published(run.source_id, pages.c.id))
    )
    found = (conn.execute(query.where(pages.c.id.in_(some))) for some in batches(ids))
    return {row.id: row.lastmod for some in found for row in some}


def published_among(conn: Connection, run: Run, ids: Sequence[bytes]) -> set[bytes]:
    """Return those of the pages that are published."""
    page = published_pages.c.page
    queries = (
        select(page).where(is_published(run.source_id, page), page.in_(some))
        for some in batches(ids)
    )
    return {id for query in queries for id in conn.scalars(query)}
