"""The frontier: add a run's jobs, record their attempts and outcomes, requeue and drop them."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, case, delete, exists, insert, select, update

from thresher.model import jsontext
from thresher.model.context import FILE
from thresher.model.coverage import Cause
from thresher.model.job import (
    ARCHIVE_HOST,
    INDEX_PRIORITY,
    Job,
    JobKind,
    JobMeta,
    NewJob,
    Result,
    Skip,
    archive_host,
)
from thresher.store import rows
from thresher.store.database import batches, execute_many, insert_new, stream, upsert
from thresher.store.queue.host_leases import Pace
from thresher.store.schema import (
    attempts,
    hosts,
    jobs,
    queues,
    runs,
    skips,
)

_UNPACED = Pace(0, 1000)
_KEPT = ("climbed", "failed_over")  # by its worker, which sends it again at once
_STATES = {"retry": "failed", "failed": "dead"} | dict.fromkeys(_KEPT, "claimed")

_GAPS = {"disallowed": Cause.DISALLOWED, "unarchived": Cause.PENDING}

_ONE_JOB = update(jobs).where(jobs.c.id == bindparam("the_job"))
_IS_TURNED = jobs.c.trail.contains('"turned"')
_ADD_ATTEMPTS = insert(attempts)
_KNOWN_HOSTS = select(hosts.c.name).where(hosts.c.name.in_(bindparam("names", expanding=True)))


@cache
def _add_jobs(dialect: str) -> Any:
    add = upsert(dialect, jobs)
    return add.on_conflict_do_update(
        index_elements=[jobs.c.run_id, jobs.c.page, jobs.c.page_kind, jobs.c.context_id],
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
    """Add jobs, and wake their hosts.

    A page has one job for each kind and context that it is read as, at the least depth it was
    found.
    """
    shared = {"run_id": run_id, "state": "pending", "due_at": at}
    added = [
        {
            "page": job.page,
            "page_kind": job.page_kind,
            "kind": job.kind,
            "host": job.host,
            "priority": job.priority,
            # Against a limit, a redirect or a look is the same page.
            "admitted": bool(job.meta.via or job.meta.look) or job.priority >= INDEX_PRIORITY,
            "parent_id": job.parent,
            "flow_id": job.flow,
            "depth": job.depth,
            "trail": rows.meta_column(job.meta),
            "context": job.context or None,
            "context_id": job.context_id,
            "look": job.meta.look or None,
            "level": job.level,
            "refusal": job.refusal,
            **rows.request_columns(job.request),
            **shared,
        }
        for job in new
    ]
    execute_many(conn, _add_jobs(conn.dialect.name), added)
    # A redirect's target may have been found already, and be waiting outside the limit.
    for row in (row for row in added if row["admitted"] and not row["look"]):
        same = [jobs.c[name] == row[name] for name in ("run_id", "page")]
        conn.execute(update(jobs).where(*same, ~jobs.c.admitted).values(admitted=True))
    _wake(conn, run_id, sorted({row["host"] for row in added}), pace, at)


def _wake(conn: Connection, run_id: int, names: list[str], pace: Pace, at: float) -> None:
    """Make these hosts' queues ready by `at`, creating those that are new."""
    # To insert one that is there would wait for its holder's commit, which may wait for this.
    known = {n for some in batches(names) for n in conn.scalars(_KNOWN_HOSTS, {"names": some})}
    insert_new(conn, hosts, [{"name": name} for name in names if name not in known])
    paces = {name: _UNPACED if name.startswith(ARCHIVE_HOST) else pace for name in names}
    woken = [{"run_id": run_id, "host": n, "ready_at": at, **paces[n]._asdict()} for n in names]
    execute_many(conn, _wake_queues(conn.dialect.name), woken)


def save_skips(conn: Connection, run_id: int, skipped: Iterable[Skip]) -> None:
    """Record links that are not followed. The first reason for each is kept."""
    new = [{"run_id": run_id, "page": s.page, "url": s.url, "reason": s.reason} for s in skipped]
    insert_new(conn, skips, new)


def save_results(conn: Connection, run_id: int, results: Sequence[Result], at: float) -> None:
    """Record an attempt for each result, and end its job or set when it is next due."""
    execute_many(conn, _ONE_JOB, [_job_columns(result, at) for result in results])
    execute_many(conn, _ADD_ATTEMPTS, [_attempt_columns(result, at) for result in results])
    handed_over = [
        {
            "the_job": result.job.id,
            "kind": "scrape",
            "host": archive_host(result.job.page),
            "fetched_as": result.fetched_as,
        }
        for result in results
        if result.outcome == "handed_over"
    ]
    execute_many(conn, _ONE_JOB, handed_over)
    _wake(conn, run_id, sorted({str(row["host"]) for row in handed_over}), _UNPACED, at)


def first_kind(job: Job) -> JobKind:
    """Return the kind that a job had before it was handed over to be read as a `scrape`."""
    if job.fetched_as is None:
        return job.kind
    return "download" if job.page_kind == FILE else "crawl"


def requeue(conn: Connection, run_id: int, job: Job, meta: JobMeta, at: float) -> None:
    """Reset a job, with this metadata, so that it is done from the start at `at`."""
    kind = first_kind(job)
    host = msgspec.structs.replace(job, kind=kind).host
    reset = {"state": "pending", "due_at": at, "attempts": 0, "trail": rows.meta_column(meta)}
    cleared = dict.fromkeys(("outcome", "fetched_as", "extraction_id", "ended_at", "gap"))
    conn.execute(_ONE_JOB, {"the_job": job.id, "kind": kind, "host": host, **reset, **cleared})
    _wake(conn, run_id, [host], _UNPACED, at)  # its queue is there already, with its pace


def refetch(conn: Connection, run_id: int, job: Job, at: float) -> None:
    """Requeue a job whose capture is lost, and mark it so that what it led to is dropped."""
    requeue(conn, run_id, job, job.meta, at)
    conn.execute(_ONE_JOB, {"the_job": job.id, "refetched": True})


def _job_columns(result: Result, at: float) -> dict[str, Any]:
    job, target = result.job, result.target
    failure = result.failure
    was_paid = result.outcome in ("retry", "deferred") and result.credits > 0
    is_postponed = result.outcome in ("deferred", "signed_out")
    reading = result.reading if result.is_final and result.outcome != "failed" else None
    return {
        "the_job": job.id,
        "state": _STATES.get(result.outcome, "success" if result.is_final else "pending"),
        "outcome": result.outcome if result.is_final else None,
        "due_at": None
        if result.is_final or result.outcome in _KEPT
        else at + (0 if is_postponed else result.wait or 0),
        # One page that always answers 503 must not stand in front of the others.
        "priority": job.priority - is_postponed,
        "attempts": job.attempts
        + (not is_postponed and result.outcome not in (*_KEPT, "throttled")),
        "level": result.next_level or result.level or job.level,
        "refusal": failure.reason if failure and (result.next_level or was_paid) else job.refusal,
        "paid_failures": job.paid_failures + was_paid,
        "extraction_id": reading and reading.id,
        "gap": _gap(result),
        "followed_depth": job.depth if reading else None,
        "target_page": target and target.page,
        "target_kind": target and target.page_kind,
        "ended_at": at if result.is_final else None,
    }


def _gap(result: Result) -> Cause | None:
    """Return why the job's reading does not replace what its page said before, if it does not."""
    reading = result.reading
    if not result.is_final or result.job.meta.look:
        return None
    if reading is None or result.outcome == "failed" or result.gap:
        return result.gap or _GAPS.get(result.outcome, Cause.FAILED)
    if reading.verdict == "redirect":  # until it is known where that led
        return Cause.DETOUR
    return Cause.IN_PART if reading.partial else None


def _attempt_columns(result: Result, at: float) -> dict[str, Any]:
    failure, capture = result.failure, result.archived or result.capture
    return {
        "job_id": result.job.id,
        "ended_at": at,
        "seconds": result.seconds,
        "outcome": result.outcome,
        "status": result.status,
        "level": result.level,
        "credits": result.credits,
        "capture_id": capture and capture.id,
        "errors": failure and jsontext.dumps([failure.reason, *failure.details]),
    }


def run_of(conn: Connection, job_id: int | None) -> int | None:
    """Return the id of a job's run, or None if there is no such job."""
    found: int | None = conn.scalar(select(jobs.c.run_id).where(jobs.c.id == job_id))
    return found


def record_crash(conn: Connection, job_id: int, reason: str, weight: int, at: float) -> None:
    """Record that a worker died on this job, and add `weight` to its count of crashes."""
    conn.execute(_ONE_JOB.values(crashes=jobs.c.crashes + weight), {"the_job": job_id})
    crash = {"ended_at": at, "seconds": 0, "outcome": "crashed", "errors": jsontext.dumps([reason])}
    conn.execute(insert(attempts).values(job_id=job_id, **crash))


def drop_jobs(
    conn: Connection, run_id: int, ids: Collection[int] = (), *, children_of: Collection[int] = ()
) -> list[bytes]:
    """Delete jobs, and all that depend on them. Return the pages that paging had led to.

    A job depends on its parent if it carries something of it, or is its next page. Another page may
    lead to the same job, so every page's links are then to be followed again.
    """
    depends_on = case((jobs.c.context.is_not(None) | _IS_TURNED, jobs.c.parent_id))
    query = select(jobs.c.id, depends_on, jobs.c.page, jobs.c.admitted, _IS_TURNED)
    parents, dropped, turned, admitted = set(children_of), [], [], 0
    # A job is younger than its parent, so one pass finds every generation.
    for id, parent, page, was_admitted, is_turned in stream(
        conn, query.where(jobs.c.run_id == run_id).order_by(jobs.c.id)
    ):
        if id in ids or parent in parents:
            parents.add(id)
            dropped.append(id)
            turned += [page] if is_turned else []
            admitted += was_admitted
    for some in batches(dropped):
        conn.execute(delete(attempts).where(attempts.c.job_id.in_(some)))
        conn.execute(delete(jobs).where(jobs.c.id.in_(some)))
    if dropped:
        of_run, other = update(jobs).where(jobs.c.run_id == run_id), jobs.alias()
        fewer = update(runs).values(admitted=runs.c.admitted - admitted)
        conn.execute(fewer.where(runs.c.id == run_id))
        conn.execute(of_run.values(followed_depth=jobs.c.followed_depth + 1, fell_back=False))
        is_orphan = jobs.c.parent_id.is_not(None) & ~exists().where(other.c.id == jobs.c.parent_id)
        conn.execute(of_run.where(is_orphan).values(parent_id=jobs.c.flow_id))
    return turned
