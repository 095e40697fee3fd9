"""A run's redirects, each with what is known of its page and of its target."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, and_, delete, exists, func, select, update

from thresher.model.coverage import Cause
from thresher.model.job import Job
from thresher.model.run import Run
from thresher.store import rows
from thresher.store.database import batches
from thresher.store.published.history import is_published
from thresher.store.schema import NO_LOOK, attempts, extractions, jobs, published_pages


class Redirect(NamedTuple):
    """A job that was redirected, with facts about its page and about its target's job."""

    job: Job
    status: int
    had_rows: bool  # when its page was last published
    had_context: bool  # and some of those rows were read with one, as a join's are
    target_id: int | None
    target_parent: int | None
    target_outcome: str | None
    target_is_whole: bool  # it was read, and leaves no gap
    target_verdict: str | None
    target_rows: int | None
    target_has_other_context: bool  # a link with another context, as another row's, leads there
    target_is_shared: bool  # so does one with this context, whose job it also is


def of_run(conn: Connection, run: Run) -> dict[int, Redirect]:
    """Return a run's redirects, by the id of their job."""
    target, read, old = jobs.alias("target"), extractions.alias("read"), extractions.alias("old")
    is_target = and_(
        target.c.run_id == run.id,
        target.c.page == jobs.c.target_page,
        target.c.page_kind == jobs.c.target_kind,
        target.c.context_id == jobs.c.context_id,
    )
    was_published = (
        is_published(run.source_id, jobs.c.page),
        old.c.id == published_pages.c.extraction_id,
    )
    had_rows = exists().where(*was_published, old.c.row_count > 0)
    facts = (
        extractions.c.status,
        had_rows,
        had_rows.where(published_pages.c.context_id != b""),
        target.c.id,
        target.c.parent_id,
        target.c.outcome,
        target.c.outcome.is_not(None) & target.c.gap.is_(None),
        read.c.verdict,
        read.c.row_count,
        _target_has_other_context(run),
        _target_is_shared(run, target),
    )
    query = (
        select(*(fact.label(f"fact_{number}") for number, fact in enumerate(facts)), jobs)
        .select_from(jobs)
        .join(extractions, extractions.c.id == jobs.c.extraction_id)
        .outerjoin(target, is_target)
        .outerjoin(read, read.c.id == target.c.extraction_id)
        .where(jobs.c.run_id == run.id, jobs.c.outcome == "redirected", NO_LOOK)
    )
    return {row.id: Redirect(rows.to_job(row), *row[: len(facts)]) for row in conn.execute(query)}


def end_detours(conn: Connection, ids: Sequence[int]) -> None:
    """Clear the gaps of redirects whose target was read, and so stands in for their page."""
    for some in batches(ids):
        conn.execute(
            update(jobs).where(jobs.c.id.in_(some), jobs.c.gap == Cause.DETOUR).values(gap=None)
        )


def _is_linked_directly(job: Any) -> Any:
    return ~func.coalesce(job.c.trail, "").contains('"via"')


def _published_target(run: Run) -> tuple[Any, Any]:
    there = published_pages.alias("there")
    same_page = (there.c.source_id == run.source_id, there.c.page == jobs.c.target_page)
    return there, exists().where(*same_page, there.c.until.is_(None))


def _target_has_other_context(run: Run) -> Any:
    other, own_or_none = jobs.alias("other"), [b"", jobs.c.context_id]
    is_linked = exists().where(
        other.c.run_id == run.id,
        other.c.page == jobs.c.target_page,
        other.c.context_id.not_in(own_or_none),
        other.c.look.is_(None),
        _is_linked_directly(other),
    )
    if run.options.covers_the_site:
        return is_linked
    # A retry has no job for the other row. But a row's context changes whenever its listing does.
    there, was_there = _published_target(run)
    own = published_pages.alias("own")
    was_its_own = exists().where(
        own.c.source_id == run.source_id,
        own.c.page == jobs.c.page,
        own.c.context_id == there.c.context_id,
    )
    return is_linked | was_there.where(
        there.c.context_id.not_in(own_or_none),
        there.c.is_look.is_(None),
        ~was_its_own.correlate_except(own),
    )


def _target_is_shared(run: Run, target: Any) -> Any:
    """Return the condition that a link with the same context leads to the target.

    A redirect may get there before the link does, so what was published counts too.
    """
    there, was_there = _published_target(run)
    return _is_linked_directly(target) | was_there.where(there.c.context_id == jobs.c.context_id)


def drop_target(conn: Connection, redirect: Redirect) -> None:
    """Delete the job of a redirect's target, so that what was read there is not published."""
    flow = redirect.job.flow or redirect.job.id
    children = (jobs.c.flow_id == flow, jobs.c.parent_id == redirect.target_id)
    conn.execute(update(jobs).where(*children).values(parent_id=redirect.job.id))
    conn.execute(delete(attempts).where(attempts.c.job_id == redirect.target_id))
    conn.execute(delete(jobs).where(jobs.c.id == redirect.target_id))
