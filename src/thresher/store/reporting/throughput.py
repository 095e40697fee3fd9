"""Attempts over time: the roll-ups, and the newest attempts, which are not in them yet."""

from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, cast, func, select, union_all

from thresher.store.accounts import privacy
from thresher.store.reporting import job_scan
from thresher.store.schema import attempts, jobs, runs, sources
from thresher.store.schema.report_tables import rollup_marks as marks
from thresher.store.schema.report_tables import rollups

NEWEST = 10_000  # attempts that are read one by one


class Totals(NamedTuple):
    sums: list[tuple[int, str, int]]  # the time at which a bucket begins, an outcome, attempts
    is_whole: bool  # not if older attempts than the newest may await their roll-up


def since(conn: Connection, account: str, first: int, width: int, source: str | None) -> Totals:
    """`first` and `width` are multiples of the roll-ups' own bucket."""
    job_scan.keep_to_indexes(conn)
    wanted = select(sources.c.id).where(privacy.visible_to(account, sources.c.id))
    wanted = wanted if source is None else wanted.where(sources.c.name == source)
    rolled = select(rollups.c.bucket - rollups.c.bucket % width, rollups.c.outcome)
    rolled = rolled.add_columns(rollups.c.attempts).where(
        rollups.c.source_id.in_(wanted), rollups.c.bucket >= first
    )
    floor = (conn.scalar(select(func.max(attempts.c.id))) or 0) - NEWEST
    unrolled = _unrolled(wanted)
    begins = cast(func.floor(attempts.c.ended_at / width), BigInteger) * width
    newest = (
        select(begins, attempts.c.outcome, 1)
        .join(jobs, jobs.c.id == attempts.c.job_id)
        .outerjoin(marks, marks.c.run_id == jobs.c.run_id)
        .where(attempts.c.id > floor, attempts.c.ended_at >= first)
        .where(attempts.c.id > func.coalesce(marks.c.attempt_id, 0))
        .where((jobs.c.run_id + 0).in_(select(unrolled.c.id)))
    )
    # One statement, or a roll-up in between would move attempts out of sight.
    bucket, outcome, count = union_all(rolled, newest).subquery().c
    query = select(bucket, outcome, cast(func.sum(count), BigInteger)).group_by(bucket, outcome)
    older = select(attempts.c.ended_at).where(attempts.c.id <= floor).order_by(attempts.c.id.desc())
    last_unread = conn.scalar(older.limit(1)) or 0
    behind = select(unrolled.c.id).where(
        unrolled.c.mark < floor,
        unrolled.c.started_at <= last_unread,
        unrolled.c.ended_at.is_(None) | (unrolled.c.ended_at >= first),
    )
    is_behind = last_unread >= first and conn.execute(behind.limit(1)).first() is not None
    return Totals(list(conn.execute(query)), not is_behind)


def _unrolled(source_ids: Any) -> Any:
    """The runs that may have attempts past their marks. A dry run leaves no trace."""
    mark = func.coalesce(marks.c.attempt_id, 0).label("mark")
    query = select(runs.c.id, runs.c.started_at, runs.c.ended_at, mark)
    query = query.outerjoin(marks, marks.c.run_id == runs.c.id).where(marks.c.done.is_not(True))
    is_real = ~runs.c.options.contains('"rehearsal"')
    return query.where(is_real, runs.c.source_id.in_(source_ids)).subquery()
