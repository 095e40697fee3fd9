"""The job queue in figures: how many jobs are in each state, and the attempts over time."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import BigInteger, Connection, cast, func, select, text, union_all

from thresher.queries import job_scan, run_scope, times
from thresher.queries.filters import Filter, ShortText
from thresher.queries.job_scan import MOST_COUNTED, Count
from thresher.queries.jobs import AWAITS_RETRY, IS_WAITING, JobState
from thresher.queries.run_scope import RunFilter
from thresher.store.accounts import privacy
from thresher.store.database import now
from thresher.store.schema import attempts, jobs, runs, sources
from thresher.store.schema.job_tables import UNUSUAL
from thresher.store.schema.report_tables import IN_HAND, rollups
from thresher.store.schema.report_tables import rollup_marks as marks

Period = Literal["1h", "6h", "24h", "7d"]

NEWEST = 10_000  # attempts that are read one by one, as they may not be rolled up yet

# How many buckets, and their seconds, which are multiples of the roll-ups' own bucket.
_BUCKETS = {"1h": (12, 300), "6h": (36, 600), "24h": (48, 1800), "7d": (56, 3 * 3600)}
_GROUPS = {"failed": "failed", "crashed": "failed"} | dict.fromkeys(
    ("retry", "deferred", "signed_out", "climbed", "failed_over", "throttled"), "retried"
)


class ThroughputFilter(Filter):
    """Whose attempts to count, and over how long."""

    source: ShortText | None = None
    period: Period = "24h"


@dataclass(frozen=True)
class JobCounts:
    """How many jobs are in each state."""

    states: dict[JobState, Count]
    waiting: Count
    """Pending, or to be retried, in runs that have not ended."""
    runs_under_way: int


@dataclass(frozen=True)
class Bucket:
    """The attempts that ended in one span of time."""

    at: datetime
    done: int
    retried: int
    failed: int


@dataclass(frozen=True)
class Throughput:
    """Attempts over time, oldest first. The last bucket is still filling."""

    bucket_seconds: int
    buckets: list[Bucket]
    whole: bool
    """False while some of the period's attempts may be waiting for the `metrics` chore."""


def count_jobs(conn: Connection, account: str, wanted: RunFilter) -> JobCounts:
    """Count the jobs of those runs by state, up to MOST_COUNTED of each."""
    job_scan.force_index_scans(conn)
    named = wanted.run_conditions()
    of_runs = [*named, run_scope.visible_to(account)]
    is_wanted, has_ended = run_scope.jobs_in_window(account, *named), runs.c.ended_at.is_not(None)
    groups = (
        [run_scope.jobs_by_index(conn, *of_runs)],
        [IS_WAITING, run_scope.jobs_by_index(conn, *of_runs, ~has_ended)],
        [IS_WAITING, run_scope.jobs_by_index(conn, *of_runs, has_ended)],
        [text(IN_HAND), is_wanted, jobs.c.state == "claimed"],
        [text(IN_HAND), is_wanted, jobs.c.state == "running"],
        [*AWAITS_RETRY, is_wanted],
        [text(UNUSUAL), jobs.c.outcome == "failed", is_wanted],
    )
    rows = (select(1).select_from(jobs).where(*conditions) for conditions in groups)
    query = select(*(job_scan.count_up_to(group, MOST_COUNTED) for group in rows))
    total, waiting, left_over, claimed, running, failed, dead = conn.execute(query).one()
    # No index holds the jobs that succeeded, so they are what the other states leave.
    succeeded = total - waiting - left_over - claimed - running - dead
    is_cut = MOST_COUNTED in (waiting, left_over)
    states: dict[JobState, Count] = {
        "pending": Count(max(waiting + left_over - failed, 0), is_cut),
        "claimed": _count(claimed),
        "running": _count(running),
        "success": Count(max(succeeded, 0), total == MOST_COUNTED),
        "failed": _count(failed),
        "dead": _count(dead),
    }
    return JobCounts(states, _count(waiting), len(run_scope.live_runs(conn, *of_runs)))


def throughput(conn: Connection, account: str, wanted: ThroughputFilter) -> Throughput:
    """Sum the period's attempts from the roll-ups, and from the newest that are not in them yet."""
    job_scan.force_index_scans(conn)
    count, width = _BUCKETS[wanted.period]
    first = (int(now(conn)) // width - count + 1) * width
    source_ids = select(sources.c.id).where(privacy.visible_to(account, sources.c.id))
    if wanted.source is not None:
        source_ids = source_ids.where(sources.c.name == wanted.source)
    rolled = select(rollups.c.bucket - rollups.c.bucket % width, rollups.c.outcome)
    rolled = rolled.add_columns(rollups.c.attempts).where(
        rollups.c.source_id.in_(source_ids), rollups.c.bucket >= first
    )
    floor = (conn.scalar(select(func.max(attempts.c.id))) or 0) - NEWEST
    unrolled = _unrolled_runs(source_ids)
    begins = cast(func.floor(attempts.c.ended_at / width), BigInteger) * width
    newest = (
        select(begins, attempts.c.outcome, 1)
        .join(jobs, jobs.c.id == attempts.c.job_id)
        .outerjoin(marks, marks.c.run_id == jobs.c.run_id)
        .where(attempts.c.id > floor, attempts.c.ended_at >= first)
        .where(attempts.c.id > func.coalesce(marks.c.attempt_id, 0))
        .where((jobs.c.run_id + 0).in_(select(unrolled.c.id)))
    )
    is_whole = not _has_unread_attempts(conn, unrolled, floor, first)
    # One statement, or a roll-up in between would move attempts out of sight.
    bucket, outcome, number = union_all(rolled, newest).subquery().c
    query = select(bucket, outcome, cast(func.sum(number), BigInteger)).group_by(bucket, outcome)
    sums: Counter[tuple[int, str]] = Counter()
    for at, ending, total in conn.execute(query):
        if ending != "handed_over":  # it is counted when it has been read
            sums[at, _GROUPS.get(ending, "done")] += total
    buckets = [
        Bucket(times.utc(at), sums[at, "done"], sums[at, "retried"], sums[at, "failed"])
        for at in range(first, first + count * width, width)
    ]
    return Throughput(width, buckets, is_whole)


def _unrolled_runs(source_ids: Any) -> Any:
    """Select the runs that may have attempts past their marks. A dry run leaves no trace."""
    mark = func.coalesce(marks.c.attempt_id, 0).label("mark")
    query = select(runs.c.id, runs.c.started_at, runs.c.ended_at, mark)
    query = query.outerjoin(marks, marks.c.run_id == runs.c.id).where(marks.c.done.is_not(True))
    is_real = ~runs.c.options.contains('"rehearsal"')
    return query.where(is_real, runs.c.source_id.in_(source_ids)).subquery()


def _has_unread_attempts(conn: Connection, unrolled: Any, floor: int, since: int) -> bool:
    """Return True if attempts of the period with ids up to `floor` may await their roll-up."""
    older = select(attempts.c.ended_at).where(attempts.c.id <= floor).order_by(attempts.c.id.desc())
    last_unread = conn.scalar(older.limit(1)) or 0
    behind = select(unrolled.c.id).where(
        unrolled.c.mark < floor,
        unrolled.c.started_at <= last_unread,
        unrolled.c.ended_at.is_(None) | (unrolled.c.ended_at >= since),
    )
    return last_unread >= since and conn.execute(behind.limit(1)).first() is not None


def _count(count: int) -> Count:
    return Count(count, count == MOST_COUNTED)
