"""What is left to follow once a run's frontier is empty."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, and_, delete, exists, func, select, update

from thresher.model.extraction import Reading
from thresher.model.job import Job
from thresher.model.run import Run
from thresher.store import rows
from thresher.store.database import batches
from thresher.store.pages import staging
from thresher.store.runs import is_of_kind
from thresher.store.schema import attempts, extractions, jobs, pages, published_pages, runs
from thresher.store.schema import dead_letters as letters

_BATCH = 500
_REDIRECTED = jobs.c.outcome == "redirected"


def _published(run: Run, page: Any) -> Any:
    same_page = (published_pages.c.source_id == run.source_id) & (published_pages.c.page == page)
    return same_page & published_pages.c.until.is_(None)


class Redirect(NamedTuple):
    job: Job
    status: int
    had_rows: bool  # when its page was last published
    had_context: bool  # and some of those rows were read with one, as a join's are
    target_id: int | None
    target_parent: int | None
    target_outcome: str | None
    target_whole: bool
    target_verdict: str | None
    target_rows: int | None
    target_is_anothers: bool  # a link with another context, as another row's, leads straight there
    target_is_shared: bool  # so does one with this context, whose job it also is


def redirects(conn: Connection, run: Run) -> dict[int, Redirect]:
    target, read, old = jobs.alias("target"), extractions.alias("read"), extractions.alias("old")
    is_target = and_(
        target.c.run_id == run.id,
        target.c.page == jobs.c.target_page,
        target.c.page_kind == jobs.c.target_kind,
        target.c.context_id == jobs.c.context_id,
    )
    was_published = (_published(run, jobs.c.page), old.c.id == published_pages.c.extraction_id)
    had_rows = exists().where(*was_published, old.c.row_count > 0)
    facts = (
        extractions.c.status,
        had_rows,
        had_rows.where(published_pages.c.context_id != b""),
        target.c.id,
        target.c.parent_id,
        target.c.outcome,
        target.c.whole,
        read.c.verdict,
        read.c.row_count,
        _target_is_anothers(run),
        _target_is_shared(run, target),
    )
    query = (
        select(*(fact.label(f"fact_{number}") for number, fact in enumerate(facts)), jobs)
        .select_from(jobs)
        .join(extractions, extractions.c.id == jobs.c.extraction_id)
        .outerjoin(target, is_target)
        .outerjoin(read, read.c.id == target.c.extraction_id)
        .where(jobs.c.run_id == run.id, _REDIRECTED)
    )
    return {row.id: Redirect(rows.job_in(row), *row[: len(facts)]) for row in conn.execute(query)}


def _is_straight(job: Any) -> Any:
    return ~func.coalesce(job.c.trail, "").contains('"via"')


def _published_target(run: Run) -> tuple[Any, Any]:
    there = published_pages.alias("there")
    same_page = (there.c.source_id == run.source_id, there.c.page == jobs.c.target_page)
    return there, exists().where(*same_page, there.c.until.is_(None))


def _target_is_anothers(run: Run) -> Any:
    other, not_others = jobs.alias("other"), [b"", jobs.c.context_id]
    is_linked = exists().where(
        other.c.run_id == run.id,
        other.c.page == jobs.c.target_page,
        other.c.context_id.not_in(not_others),
        _is_straight(other),
    )
    if run.options.covers_the_site:
        return is_linked
    # A retry has no job for the other row. But a row's context changes whenever its listing does.
    there, is_published = _published_target(run)
    own = published_pages.alias("own")
    was_its_own = exists().where(
        own.c.source_id == run.source_id,
        own.c.page == jobs.c.page,
        own.c.context_id == there.c.context_id,
    )
    return is_linked | is_published.where(
        there.c.context_id.not_in(not_others), ~was_its_own.correlate_except(own)
    )


def _target_is_shared(run: Run, target: Any) -> Any:
    """A redirect may get there before the link does, so what was published counts too."""
    there, is_published = _published_target(run)
    return _is_straight(target) | is_published.where(there.c.context_id == jobs.c.context_id)


def drop_target(conn: Connection, redirect: Redirect) -> None:
    """What was read there is not published."""
    flow = redirect.job.flow or redirect.job.id
    children = (jobs.c.flow_id == flow, jobs.c.parent_id == redirect.target_id)
    conn.execute(update(jobs).where(*children).values(parent_id=redirect.job.id))
    conn.execute(delete(attempts).where(attempts.c.job_id == redirect.target_id))
    conn.execute(delete(jobs).where(jobs.c.id == redirect.target_id))


def mark_whole(conn: Connection, ids: Sequence[int], *, whole: bool = True) -> None:
    for some in batches(ids):
        conn.execute(update(jobs).where(jobs.c.id.in_(some)).values(whole=whole))


def ids_with_unread_pages(conn: Connection, run: Run) -> Iterator[Sequence[int]]:
    ended = (jobs.c.run_id == run.id, jobs.c.outcome.is_not(None))
    query = select(jobs.c.id).where(*ended, ~jobs.c.whole, ~jobs.c.fell_back)
    return batches(conn.scalars(query).all(), _BATCH)


def earlier_readings(conn: Connection, run: Run, ids: Sequence[int]) -> list[tuple[Job, Reading]]:
    """What these jobs' pages said when last published. It is handed out once."""
    conn.execute(update(jobs).where(jobs.c.id.in_(ids)).values(fell_back=True))
    query = (
        select(jobs, *rows.READING_COLUMNS)
        .join(published_pages, _published(run, jobs.c.page))
        .join(extractions, extractions.c.id == published_pages.c.extraction_id)
    )
    return _readings(conn, query.where(jobs.c.id.in_(ids)))


def ids_found_nearer(conn: Connection, run_id: int) -> Iterator[Sequence[int]]:
    """Jobs that were reached by a shorter path after their links were followed, or marked so."""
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
    conn: Connection, run: Run, after_run: int, *, appends: bool
) -> Iterator[staging.KnownPage]:
    """Pages with no job that were fetched after that run, and perhaps all that are published."""
    has_job = exists().where(jobs.c.run_id == run.id, jobs.c.page == pages.c.id)
    matters = pages.c.seen_run > after_run
    if not appends:  # what a crawl found by a link has since been withdrawn
        matters &= exists().where(runs.c.id == pages.c.seen_run, is_of_kind("url", "retry"))
    if appends or not after_run:
        matters |= exists().where(_published(run, pages.c.id))
    return staging.known_pages(conn, run.source_id, ~has_job, matters)


def pages_only_held(conn: Connection, run: Run) -> Iterator[staging.KnownPage]:
    """Pages with no job here that a held run read."""
    held = select(runs.c.id).where(runs.c.source_id == run.source_id, runs.c.held)
    read = select(jobs.c.page).where(jobs.c.run_id.in_(held), jobs.c.extraction_id.is_not(None))
    has_job = exists().where(jobs.c.run_id == run.id, jobs.c.page == pages.c.id)
    return staging.known_pages(conn, run.source_id, pages.c.id.in_(read), ~has_job)


def published_among(
    conn: Connection, run: Run, ids: Sequence[bytes], *, with_rows: bool = False
) -> set[bytes]:
    found: set[bytes] = set()
    for some in batches(ids):
        query = select(published_pages.c.page).where(
            _published(run, published_pages.c.page), published_pages.c.page.in_(some)
        )
        if with_rows:
            query = query.join(extractions, extractions.c.id == published_pages.c.extraction_id)
            query = query.where(extractions.c.row_count > 0)
        found.update(conn.scalars(query))
    return found


def new_failure(conn: Connection, run: Run, kinds: Collection[str]) -> str | None:
    """A page of these kinds that has come since the last complete run, and was never read."""
    complete = select(runs.c.ended_at).where(runs.c.source_id == run.source_id, runs.c.complete)
    then = conn.scalar(complete.order_by(runs.c.id.desc()).limit(1))
    if then is None:
        return None
    is_old_news = exists().where(
        letters.c.source_id == run.source_id,
        letters.c.page == jobs.c.page,
        (letters.c.first_at <= then) | (letters.c.state == "dismissed"),
    )
    is_unread = jobs.c.outcome.in_(("failed", "not_due")) & jobs.c.extraction_id.is_(None)
    failed = (jobs.c.run_id == run.id, is_unread, jobs.c.page_kind.in_(kinds))
    query = select(jobs.c.url).where(
        *failed, ~is_old_news, ~exists().where(_published(run, jobs.c.page))
    )
    url: str | None = conn.scalar(query.limit(1))
    return url


def newly_gone(conn: Connection, run: Run, kinds: Collection[str]) -> list[str]:
    """Pages of these kinds that are gone, though they were there when last published."""
    was_there = exists().where(
        _published(run, jobs.c.page),
        extractions.c.id == published_pages.c.extraction_id,
        extractions.c.verdict == "ok",
    )
    gone = (jobs.c.run_id == run.id, jobs.c.outcome == "gone", jobs.c.page_kind.in_(kinds))
    return sorted(conn.scalars(select(jobs.c.url).where(*gone, was_there).distinct()))
