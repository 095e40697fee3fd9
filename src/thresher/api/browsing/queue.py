"""The queue in figures: how many jobs are in each state, and how many were tried of late."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from thresher.api.browsing.jobs import State
from thresher.store.database import Database, now
from thresher.store.reporting import job_lists, throughput
from thresher.store.reporting.job_lists import MOST_COUNTED

Period = Literal["1h", "6h", "24h", "7d"]

_BUCKETS = {"1h": (12, 300), "6h": (36, 600), "24h": (48, 1800), "7d": (56, 3 * 3600)}
_GROUPS = {"failed": "failed", "crashed": "failed"} | dict.fromkeys(
    ("retry", "deferred", "signed_out", "climbed", "throttled"), "retried"
)


@dataclass(frozen=True)
class Count:
    count: int
    at_least: bool = False
    """Counting stopped here."""


@dataclass(frozen=True)
class Queue:
    states: dict[State, Count]
    waiting: Count
    """Pending, or to be retried, in runs that have not ended."""
    runs_under_way: int


@dataclass(frozen=True)
class Bucket:
    at: datetime
    done: int
    retried: int
    failed: int


@dataclass(frozen=True)
class Throughput:
    bucket_seconds: int
    buckets: list[Bucket]
    whole: bool
    """False while some of the period's attempts may be waiting for the `metrics` chore."""


def figures(database: Database, account: str, source: str | None, run: int | None) -> Queue:
    with database.read() as conn:
        found = job_lists.counts(conn, account, source, run)
        named = job_lists.runs_named(source, run)
        live = job_lists.live_runs(conn, job_lists.seen_by(account), *named)
    unfinished = found.waiting + found.left_over + found.claimed + found.running
    is_cut = MOST_COUNTED in (found.waiting, found.left_over)
    states: dict[State, Count] = {
        "pending": Count(max(found.waiting + found.left_over - found.failed, 0), is_cut),
        "claimed": _count(found.claimed),
        "running": _count(found.running),
        # No index holds these alone, so they are what the other states leave.
        "success": Count(
            max(found.every - unfinished - found.dead, 0), found.every == MOST_COUNTED
        ),
        "failed": _count(found.failed),
        "dead": _count(found.dead),
    }
    return Queue(states, _count(found.waiting), len(live))


def attempts_over(
    database: Database, account: str, period: Period, source: str | None
) -> Throughput:
    """Oldest first. The last bucket is the one that is still filling."""
    count, width = _BUCKETS[period]
    with database.read() as conn:
        first = (int(now(conn)) // width - count + 1) * width
        totals = throughput.since(conn, account, first, width, source)
    sums: Counter[tuple[int, str]] = Counter()
    for begins, outcome, attempts in totals.sums:
        if outcome != "handed_over":  # it is counted when it has been read
            sums[begins, _GROUPS.get(outcome, "done")] += attempts
    buckets = [
        Bucket(
            datetime.fromtimestamp(at, UTC), *(sums[at, n] for n in ("done", "retried", "failed"))
        )
        for at in range(first, first + count * width, width)
    ]
    return Throughput(width, buckets, totals.is_whole)


def _count(count: int) -> Count:
    return Count(count, count == MOST_COUNTED)
