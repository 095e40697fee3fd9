"""Running totals for the metrics. They commit with what they count, and gc leaves them.

A source's totals are written only under the lock on its one live run, so nobody waits for them.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy import Connection, bindparam, insert, select, update

from thresher.model.job import Result
from thresher.model.run import Run
from thresher.model.summary import Summary
from thresher.store.database import insert_or_add
from thresher.store.queue.frontier import first_kind
from thresher.store.schema.report_tables import counters, event_counts

FETCHES = "fetches"  # by level and outcome
DURATIONS = "durations"  # by level, and the least of BOUNDS that the fetch was within
MICROSECONDS = "microseconds"  # by level
CREDITS = "credits"  # by level
JOBS = "jobs"  # by kind and outcome
RECORDS = "records"  # by result
RUNS = "runs"  # by status

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0)
BOUNDS = (*map(str, _SECONDS), "+Inf")

_Amounts = Counter[tuple[str, str, str]]

_FREE_ROW = (
    select(event_counts.c.id)
    .where(event_counts.c.type == bindparam("of_type"))
    .limit(1)
    .with_for_update(skip_locked=True)
)
_ONE_MORE = (
    update(event_counts)
    .where(event_counts.c.id == _FREE_ROW.scalar_subquery())
    .values(total=event_counts.c.total + 1)
)


def add_results(conn: Connection, run: Run, results: Sequence[Result]) -> None:
    """Count the jobs and fetches of a worker's commit, under the lock on the run's row."""
    amounts: _Amounts = Counter()
    for result in results:
        if result.is_final:
            amounts[JOBS, first_kind(result.job), result.outcome] += 1
        if level := result.level:
            is_unread = result.outcome == "handed_over"
            amounts[FETCHES, level, (is_unread and result.fetched_as) or result.outcome] += 1
            amounts[DURATIONS, level, BOUNDS[bisect_left(_SECONDS, result.seconds)]] += 1
            amounts[MICROSECONDS, level, ""] += round(result.seconds * 1e6)
            amounts[CREDITS, level, ""] += result.credits
    _add(conn, run.source_id, amounts)


def add_run_end(conn: Connection, source_id: int, summary: Summary) -> None:
    """Count a run and its records.

    A held run ends a second time if it is published, and only then do its records count.
    """
    if summary.status == "aborted":
        return  # not all are announced, so they are counted from the table of runs
    amounts: _Amounts = Counter()
    is_first = summary.decision is None
    amounts[RUNS, summary.status, ""] += is_first
    for result, count in asdict(summary.records).items():
        if is_first if result == "rejected" else summary.published:
            amounts[RECORDS, result, ""] += count
    _add(conn, source_id, amounts)


def add_event(conn: Connection, type: str) -> None:
    """Count an event. Never waits for a row, since events are emitted under all sorts of locks."""
    if not conn.execute(_ONE_MORE, {"of_type": type}).rowcount:
        conn.execute(insert(event_counts), {"type": type, "total": 1})


def _add(conn: Connection, source_id: int, amounts: _Amounts) -> None:
    rows = [
        {"source_id": source_id, "name": name, "label": label, "sublabel": sublabel, "total": total}
        for (name, label, sublabel), total in sorted(amounts.items())
        if total
    ]
    insert_or_add(conn, counters, rows)
