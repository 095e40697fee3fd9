"""Claim the next jobs of a leased host, within the run's limit on pages, or return them."""

from collections import namedtuple
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, bindparam, exists, func, select, text, update

from thresher.model import limits
from thresher.model.job import (
    LEAST_INDEX_PRIORITY,
    Job,
    PageState,
    RecrawlSchedule,
    Role,
)
from thresher.model.run import Run
from thresher.store import rows
from thresher.store.database import batches
from thresher.store.schema import (
    UNREAD_INDEX,
    captures,
    extractions,
    jobs,
    pages,
    queues,
    runs,
)

_DISCOVERY_POLL_SECONDS = 0.2

_SOME_JOBS = update(jobs).where(jobs.c.id.in_(bindparam("ids", expanding=True)))
_ADMITTED = select(runs.c.admitted).where(runs.c.id == bindparam("run"))
_ADMIT = update(runs).where(runs.c.id == bindparam("run"))
_ON_HOST = (jobs.c.run_id == bindparam("run"), jobs.c.host == bindparam("on_host"))
_other = jobs.alias("other")
# PostgreSQL takes a run or source that is new to its statistics to have one row, and would read all
# of its rows for each job. It does not once their key seems to depend on the job.
_ZERO = jobs.c.id - jobs.c.id
_SAME_PAGE = (pages.c.source_id == bindparam("source") + _ZERO) & (pages.c.id == jobs.c.page)
# Of a page's jobs only the first fetches it. The others wait, and read its capture.
_IS_FIRST = ~exists().where(
    _other.c.run_id == jobs.c.run_id + _ZERO,
    _other.c.page == jobs.c.page,
    _other.c.id < jobs.c.id,
    _other.c.host == jobs.c.host,
    _other.c.outcome.is_(None),
    _other.c.kind != "scrape",
)
_DUE = (
    select(jobs, pages.c.outcome.label("last_outcome"), pages.c.checked_at)
    .add_columns(pages.c.error, pages.c.seen_run, pages.c.lastmod, pages.c.streak)
    .add_columns(pages.c.sent, pages.c.page_kind.label("last_kind"))
    .add_columns(
        *(pages.c[name].label(f"page_{name}") for name in RecrawlSchedule.__struct_fields__)
    )
    .add_columns(*rows.CAPTURE_COLUMNS, *rows.READING_COLUMNS)
    .outerjoin(pages, _SAME_PAGE)
    .outerjoin(captures, captures.c.id == pages.c.capture_id)
    .outerjoin(extractions, extractions.c.id == pages.c.extraction_id)
    .where(*_ON_HOST, jobs.c.due_at <= bindparam("at"), _IS_FIRST)
    .order_by(jobs.c.priority.desc(), jobs.c.id)
    .limit(bindparam("most"))
)
# SQLAlchemy's rows are slow to read by name, and these have seventy columns.
_Due = namedtuple("_Due", _DUE.selected_columns.keys())  # type: ignore[misc]
_named: Any = _Due._make
_WAITING = select(jobs.c.due_at).where(*_ON_HOST, jobs.c.due_at.is_not(None), _IS_FIRST)
_IS_INDEX = jobs.c.priority > LEAST_INDEX_PRIORITY
_DUE_INDEX = (
    select(jobs.c.id).where(*_ON_HOST, jobs.c.due_at <= bindparam("at"), _IS_INDEX).limit(1)
)
_UNREAD_INDEX = (
    select(jobs.c.id).where(jobs.c.run_id == bindparam("run"), text(UNREAD_INDEX)).limit(1)
)


@cache
def _due(role: Role, *, has_room: bool, only_indexes: bool) -> Any:
    due = _DUE if has_room else _DUE.where(jobs.c.admitted)
    if only_indexes:  # by a range of the index, since millions of pages may wait behind them
        due = due.where(_IS_INDEX)
    return due.where(jobs.c.kind == role) if role in ("crawl", "download") else due


def count_admitted(conn: Connection, run_id: int) -> int:
    """Return how many pages the run has started on, as its limit counts them."""
    return conn.scalar(_ADMITTED, {"run": run_id}) or 0


def _is_discovering(conn: Connection, run_id: int, limit: int) -> bool:
    """Return True while pages must wait for sitemaps and feeds, so a limit keeps the best."""
    return limit < limits.PAGES and conn.execute(_UNREAD_INDEX, {"run": run_id}).first() is not None


def claim(
    conn: Connection, run: Run, wanted: dict[str, int], limit: int, at: float, role: Role = "fetch"
) -> dict[str, list[Job]]:
    """Claim up to the wanted number of due jobs on each host. The caller must hold their leases."""
    if not wanted:
        return {}
    is_discovering = _is_discovering(conn, run.id, limit)
    left = before = 0 if is_discovering else limit - count_admitted(conn, run.id)
    claimed: dict[str, list[Job]] = {}
    for host, most in wanted.items():
        found = {"run": run.id, "source": run.source_id, "on_host": host, "at": at, "most": most}
        claimed[host] = []
        outranked: set[int] = set()
        due = conn.execute(_due(role, has_room=left > 0, only_indexes=is_discovering), found).all()
        if is_discovering and not due and conn.execute(_DUE_INDEX, found).first():
            # It waits behind an earlier job for the same page.
            due = conn.execute(_due(role, has_room=False, only_indexes=False), found).all()
        for row in map(_named, due):
            if not row.admitted and limit < limits.PAGES and row.priority not in outranked:
                outranked.add(row.priority)
                left -= _admit_better(conn, run.id, host, row.priority, left)
            if row.admitted or left > 0:
                left -= not row.admitted
                claimed[host].append(_job(row))
        if limit < limits.PAGES:  # the next host must not admit these again
            _take(conn, claimed[host])
    if limit >= limits.PAGES:
        _take(conn, [job for some in claimed.values() for job in some])
    if left != before:
        conn.execute(_ADMIT, {"run": run.id, "admitted": limit - left})
    return claimed


def _take(conn: Connection, taken: Sequence[Job]) -> None:
    for some in batches([job.id for job in taken]):
        conn.execute(
            _SOME_JOBS, {"ids": some, "state": "claimed", "due_at": None, "admitted": True}
        )


def _admit_better(conn: Connection, run_id: int, host: str, priority: int, most: int) -> int:
    """Give room under a limit to pages of higher priority on other hosts. Return how many."""
    live = (queues.c.run_id == run_id, queues.c.given_up.is_(None), queues.c.ready_at.is_not(None))
    others = select(queues.c.host).where(*live, queues.c.host != host)
    waiting = (jobs.c.run_id == run_id, jobs.c.host.in_(others), jobs.c.due_at.is_not(None))
    better = select(jobs.c.id).where(*waiting, jobs.c.priority > priority, ~jobs.c.admitted)
    ids = conn.scalars(better.order_by(jobs.c.priority.desc(), jobs.c.id).limit(most)).all()
    for some in batches(ids):
        conn.execute(_SOME_JOBS, {"ids": some, "admitted": True})
    return len(ids)


def _job(row: Any) -> Job:
    if row.last_outcome is None:
        return rows.to_job(row)
    previous = rows.to_capture(row)
    if row.look:
        return rows.to_job(row, None, previous)
    known = PageState(
        row.last_outcome,
        row.error,
        row.seen_run,
        row.checked_at,
        row.lastmod,
        previous,
        rows.to_reading(row),
        row.streak,
        RecrawlSchedule(
            row.page_revisit,
            row.page_due_at,
            row.page_fingerprint,
            row.page_changed_at,
            row.page_set_aside,
        ),
        row.sent,
        row.last_kind,
    )
    return rows.to_job(row, known, previous)


def mark_running(conn: Connection, ids: Collection[int]) -> None:
    """Show these claimed jobs as running."""
    if ids:
        conn.execute(_SOME_JOBS, {"ids": list(ids), "state": "running"})


def unclaim(conn: Connection, ids: Collection[int], at: float) -> None:
    """Return claimed jobs to the frontier, to be due at that time."""
    if ids:
        conn.execute(_SOME_JOBS, {"ids": list(ids), "state": "pending", "due_at": at})


def next_due(conn: Connection, run_id: int, host: str, limit: int, at: float) -> float | None:
    """Return when a host next has a job that can be claimed, or None if it has none."""
    waiting = _WAITING if count_admitted(conn, run_id) < limit else _WAITING.where(jobs.c.admitted)
    found = {"run": run_id, "on_host": host}
    if conn.execute(waiting.where(jobs.c.due_at <= at).limit(1), found).first():
        return at + _DISCOVERY_POLL_SECONDS * _is_discovering(conn, run_id, limit)
    due: float | None = conn.scalar(waiting.with_only_columns(func.min(jobs.c.due_at)), found)
    return due
