"""A run's jobs: add them, claim them and end them."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, bindparam, case, func, insert, select, update

from thresher.model import jsontext
from thresher.model.errors import ThresherError
from thresher.model.job import ARCHIVE_HOST, Job, Known, NewJob, Result, Skip
from thresher.model.run import Run
from thresher.store import rows
from thresher.store.database import execute_many, insert_new, upsert
from thresher.store.leases import Pace
from thresher.store.schema import (
    attempts,
    captures,
    extractions,
    hosts,
    jobs,
    pages,
    queues,
    runs,
    skips,
)

JOB_FORMAT = 1
_UNPACED = Pace(0, 1000)
_STATES = {"retry": "failed", "deferred": "pending", "failed": "dead"}

_ONE_JOB = update(jobs).where(jobs.c.id == bindparam("the_job"))
_SOME_JOBS = update(jobs).where(jobs.c.id.in_(bindparam("ids", expanding=True)))
_ONE_RUN = runs.c.id == bindparam("run")
_ON_HOST = (jobs.c.run_id == bindparam("run"), jobs.c.host == bindparam("on_host"))
_DUE = (
    select(jobs, pages.c.outcome.label("last_outcome"), pages.c.checked_at)
    .add_columns(*rows.CAPTURE_COLUMNS, *rows.READING_COLUMNS)
    .outerjoin(pages, (pages.c.source_id == bindparam("source")) & (pages.c.id == jobs.c.page))
    .outerjoin(captures, captures.c.id == pages.c.capture_id)
    .outerjoin(extractions, extractions.c.id == pages.c.extraction_id)
    .where(*_ON_HOST, jobs.c.due_at <= bindparam("at"))
    .order_by(jobs.c.priority.desc(), jobs.c.id)
    .limit(bindparam("most"))
)
_DUE_AND_ADMITTED = _DUE.where(jobs.c.admitted)
_WAITING = select(jobs.c.due_at).where(*_ON_HOST, jobs.c.due_at.is_not(None))


@cache
def _add_jobs(dialect: str) -> Any:
    add = upsert(dialect, jobs)
    return add.on_conflict_do_update(
        index_elements=[jobs.c.run_id, jobs.c.page, jobs.c.page_kind],
        set_={"depth": add.excluded.depth},
        where=add.excluded.depth < jobs.c.depth,
    )


@cache
def _wake_queues(dialect: str) -> Any:
    add = upsert(dialect, queues)
    sooner = case(
        (queues.c.ready_at <= add.excluded.ready_at, queues.c.ready_at), else_=add.excluded.ready_at
    )
    return add.on_conflict_do_update(
        index_elements=[queues.c.run_id, queues.c.host], set_={"ready_at": sooner}
    )


def add(conn: Connection, run_id: int, new: Iterable[NewJob], pace: Pace, at: float) -> None:
    """A page has one job for each kind it is read as, at the least depth it was found."""
    shared = {"run_id": run_id, "format": JOB_FORMAT, "state": "pending", "due_at": at}
    added = [
        {
            "page": job.page,
            "page_kind": job.page_kind,
            "kind": job.kind,
            "host": job.host,
            "priority": job.priority,
            "admitted": bool(job.via),  # a redirect is the same page, against a limit
            "parent_id": job.parent,
            "flow_id": job.flow,
            "depth": job.depth,
            "via": b"".join(job.via) or None,
            **rows.request_columns(job.request),
            **shared,
        }
        for job in new
    ]
    execute_many(conn, _add_jobs(conn.dialect.name), added)
    # A redirect's target may have been found already, and be waiting outside the limit.
    for row in (row for row in added if row["admitted"]):
        same = [jobs.c[name] == row[name] for name in ("run_id", "page", "page_kind")]
        conn.execute(update(jobs).where(*same, ~jobs.c.admitted).values(admitted=True))
    names = sorted({row["host"] for row in added})
    insert_new(conn, hosts, [{"name": name} for name in names])
    paces = {name: _UNPACED if name.startswith(ARCHIVE_HOST) else pace for name in names}
    woken = [{"run_id": run_id, "host": n, "ready_at": at, **paces[n]._asdict()} for n in names]
    execute_many(conn, _wake_queues(conn.dialect.name), woken)


def skip(conn: Connection, run_id: int, skipped: Iterable[Skip]) -> None:
    new = [{"run_id": run_id, "page": s.page, "url": s.url, "reason": s.reason} for s in skipped]
    insert_new(conn, skips, new)


def room(conn: Connection, run_id: int, limit: int) -> int:
    """How many more pages the run may start on."""
    return limit - int(
        conn.execute(select(runs.c.admitted).where(_ONE_RUN), {"run": run_id}).scalar_one()
    )


def claim(
    conn: Connection, run: Run, wanted: dict[str, int], limit: int, at: float
) -> dict[str, list[Job]]:
    """The next jobs of each host. The caller holds their leases."""
    if not wanted:
        return {}
    left = before = room(conn, run.id, limit)
    claimed: dict[str, list[Job]] = {}
    for host, most in wanted.items():
        found = {"run": run.id, "source": run.source_id, "on_host": host, "at": at, "most": most}
        claimed[host] = []
        for row in conn.execute(_DUE if left > 0 else _DUE_AND_ADMITTED, found).all():
            if row.admitted or left > 0:
                left -= not row.admitted
                claimed[host].append(_job(row))
    ids = [job.id for some in claimed.values() for job in some]
    if ids:
        conn.execute(_SOME_JOBS, {"ids": ids, "state": "claimed", "due_at": None, "admitted": True})
    if left != before:
        conn.execute(update(runs).where(_ONE_RUN), {"run": run.id, "admitted": limit - left})
    return claimed


def _job(row: Any) -> Job:
    if row.format > JOB_FORMAT:
        raise ThresherError("this run's jobs are from a newer thresher. Upgrade thresher.")
    if row.last_outcome is None:
        return rows.job_in(row)
    known = Known(row.last_outcome, row.checked_at, rows.capture_in(row), rows.reading_in(row))
    return rows.job_in(row, known)


def mark_running(conn: Connection, ids: Collection[int]) -> None:
    if ids:
        conn.execute(_SOME_JOBS, {"ids": list(ids), "state": "running"})


def put_back(conn: Connection, ids: Collection[int], at: float) -> None:
    if ids:
        conn.execute(_SOME_JOBS, {"ids": list(ids), "state": "pending", "due_at": at})


def next_due(conn: Connection, run_id: int, host: str, limit: int, at: float) -> float | None:
    waiting = _WAITING if room(conn, run_id, limit) > 0 else _WAITING.where(jobs.c.admitted)
    found = {"run": run_id, "on_host": host}
    if conn.execute(waiting.where(jobs.c.due_at <= at).limit(1), found).first():
        return at
    due: float | None = conn.scalar(waiting.with_only_columns(func.min(jobs.c.due_at)), found)
    return due


def finish(conn: Connection, results: Sequence[Result], at: float) -> None:
    execute_many(conn, _ONE_JOB, [_ending(result, at) for result in results])
    execute_many(conn, insert(attempts), [_attempt(result, at) for result in results])


def _ending(result: Result, at: float) -> dict[str, Any]:
    job, target, deferred = result.job, result.target, result.outcome == "deferred"
    reading = result.reading if result.outcome != "failed" else None
    return {
        "the_job": job.id,
        "state": _STATES.get(result.outcome, "success"),
        "outcome": result.outcome if result.is_final else None,
        "due_at": None if result.is_final else at + (0 if deferred else result.wait or 0),
        # One page that always answers 503 must not stand in front of the others.
        "priority": job.priority - deferred,
        "attempts": job.attempts + (not deferred),
        "extraction_id": reading and reading.id,
        "whole": bool(reading and not reading.keyless and reading.verdict != "redirect"),
        "followed_depth": job.depth if reading else None,
        "target_page": target and target.page,
        "target_kind": target and target.page_kind,
        "ended_at": at if result.is_final else None,
    }


def _attempt(result: Result, at: float) -> dict[str, Any]:
    failure, capture = result.failure, result.archived or result.capture
    return {
        "job_id": result.job.id,
        "ended_at": at,
        "seconds": result.seconds,
        "outcome": result.outcome,
        "status": result.status,
        "capture_id": capture and capture.id,
        "errors": failure and jsontext.dumps([failure.reason, *failure.details]),
    }


def note_crash(conn: Connection, job_id: int, reason: str, weight: int, at: float) -> None:
    conn.execute(_ONE_JOB.values(crashes=jobs.c.crashes + weight), {"the_job": job_id})
    crash = {"ended_at": at, "seconds": 0, "outcome": "crashed", "errors": jsontext.dumps([reason])}
    conn.execute(insert(attempts).values(job_id=job_id, **crash))


def history(conn: Connection, job_id: int) -> list[dict[str, Any]]:
    query = select(attempts).where(attempts.c.job_id == job_id).order_by(attempts.c.id)
    return [
        {
            "at": row.ended_at,
            "outcome": row.outcome,
            "status": row.status,
            "errors": jsontext.loads(row.errors or "[]"),
        }
        for row in conn.execute(query)
    ]
