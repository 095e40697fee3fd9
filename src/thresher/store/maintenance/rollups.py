"""Roll attempts up by time, source, level and outcome. The sums outlive the attempts.

Ids commit out of order on PostgreSQL, but not within a run, whose writes lock its row. So each run
has a cursor of its own, which moves in the transaction that adds to the sums.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from sqlalchemy import BigInteger, Connection, cast, func, select, update

from thresher.model.run import Options
from thresher.store.database import insert_new, insert_or_add, stream
from thresher.store.schema import attempts, jobs, runs
from thresher.store.schema.report_tables import rollup_marks as marks
from thresher.store.schema.report_tables import rollups

BUCKET_SECONDS = 300
_SUMMED = ("attempts", "seconds", "credits")


class RollupCursor(NamedTuple):
    """The last of a run's attempts that has been rolled up."""

    run_id: int
    source_id: int
    attempt_id: int
    ended: bool


class Rollup(NamedTuple):
    """The totals of the attempts with one level and outcome, in the span starting at `bucket`."""

    bucket: int
    level: str
    outcome: str
    attempts: int
    seconds: float
    credits: int


def open_cursors(conn: Connection) -> list[RollupCursor]:
    """Return the cursors of the runs that may have new attempts. Dry runs are left out."""
    query = (
        select(runs.c.id, runs.c.source_id, runs.c.ended_at, runs.c.options, marks.c.attempt_id)
        .outerjoin(marks, marks.c.run_id == runs.c.id)
        .where(marks.c.done.is_not(True))
    )
    return [
        RollupCursor(row.id, row.source_id, row.attempt_id or 0, row.ended_at is not None)
        for row in stream(conn, query)
        if not msgspec.json.decode(row.options, type=Options).dry_run
    ]


def sum_after(conn: Connection, cursor: RollupCursor) -> tuple[list[Rollup], int]:
    """Sum the attempts past a cursor, and return the sums with the id of the last attempt."""
    bucket = cast(func.floor(attempts.c.ended_at / BUCKET_SECONDS), BigInteger) * BUCKET_SECONDS
    new = (
        select(bucket.label("bucket"), func.coalesce(attempts.c.level, "").label("level"))
        .add_columns(attempts.c.outcome, attempts.c.seconds, attempts.c.credits, attempts.c.id)
        .join_from(jobs, attempts, attempts.c.job_id == jobs.c.id)
        .where(jobs.c.run_id == cursor.run_id, attempts.c.id > cursor.attempt_id)
        .subquery()
    )
    by = (new.c.bucket, new.c.level, new.c.outcome)
    credits = cast(func.coalesce(func.sum(new.c.credits), 0), BigInteger)
    query = select(*by, func.count(), func.sum(new.c.seconds), credits, func.max(new.c.id))
    rows = conn.execute(query.group_by(*by)).all()
    last = max((row[-1] for row in rows), default=cursor.attempt_id)
    return [Rollup._make(row[:-1]) for row in rows], last


def add(conn: Connection, cursor: RollupCursor, sums: list[Rollup], last: int) -> bool:
    """Add the sums and move the cursor. Do neither and return False if another has moved it."""
    insert_new(conn, marks, [{"run_id": cursor.run_id, "attempt_id": 0, "done": False}])
    unmoved = (
        marks.c.run_id == cursor.run_id,
        marks.c.attempt_id == cursor.attempt_id,
        ~marks.c.done,
    )
    move = update(marks).where(*unmoved).values(attempt_id=last, done=cursor.ended)
    if not conn.execute(move).rowcount:
        return False
    rows = [rollup._asdict() | {"source_id": cursor.source_id} for rollup in sorted(sums)]
    insert_or_add(conn, rollups, rows)
    return True


def read(conn: Connection, source_id: int, since: float, width: int) -> Iterator[Rollup]:
    """Yield a source's sums since that time, oldest first, in buckets of `width` seconds."""
    wider = (rollups.c.bucket - rollups.c.bucket % width).label("begins")
    own = select(wider, rollups).where(rollups.c.source_id == source_id).subquery()
    by = (own.c.begins, own.c.level, own.c.outcome)
    totals = (cast(func.sum(own.c[name]), own.c[name].type) for name in _SUMMED)
    query = select(*by, *totals).where(own.c.begins > int(since) - width)
    return map(Rollup._make, stream(conn, query.group_by(*by).order_by(*by)))
