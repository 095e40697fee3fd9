"""Flows. Each is known by the id of its first job, which has no parent and no `flow_id`."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, case, func, select, text

from thresher.store.database import stream
from thresher.store.reporting import job_lists, job_scan
from thresher.store.reporting.job_scan import Scanned, Stretch, counted
from thresher.store.schema import NO_LOOK, extractions, jobs, runs
from thresher.store.schema.job_tables import UNDONE

_other = jobs.alias("other")
_FIRST_JOBS = Stretch(
    (jobs.c.flow_id.is_(None), jobs.c.parent_id.is_(None)), (jobs.c.flow_id, jobs.c.parent_id)
)
_MEMBERS = select(1).select_from(_other).where(_other.c.flow_id == jobs.c.id).correlate(jobs)
# A look that fails, such as one past the end of a list, leaves no page undone.
_UNDONE = _MEMBERS.where(text(UNDONE), _other.c.look.is_(None))
_UNFINISHED = _UNDONE.where(_other.c.outcome.is_(None))
_UNARCHIVED = _UNDONE.where(_other.c.outcome == "unarchived")
_DEAD = _UNDONE.where(_other.c.outcome == "failed")
_CHILDREN = (
    select(jobs.c.id)
    .where(jobs.c.flow_id == bindparam("flow"), jobs.c.parent_id == bindparam("parent"))
    .where(jobs.c.id > bindparam("after"))
    .order_by(jobs.c.id)
    .limit(bindparam("most"))
)


class Filter(NamedTuple):
    outcome: str | None = None
    source: str | None = None
    run: int | None = None
    url: str | None = None


def _any(rows: Any) -> Any:
    # Not EXISTS, which PostgreSQL may answer by hashing every job.
    return rows.limit(1).scalar_subquery().is_not(None)


def _outcome(conn: Connection) -> Any:
    is_open = func.coalesce(jobs.c.outcome, "unarchived") == "unarchived"
    is_live = jobs.c.run_id.in_(job_lists.live_runs(conn))
    return case(
        (
            is_open | _any(_UNFINISHED) | _any(_UNARCHIVED),
            case((is_live, "running"), else_="stopped"),
        ),
        (jobs.c.outcome == "failed", "failed"),
        (_any(_DEAD), "partial"),
        else_="ok",
    )


def by_id(conn: Connection, ids: Collection[int], most: int) -> list[Any]:
    """Newest first. The counts leave out the first job, and stop at `most`."""
    job_scan.keep_to_indexes(conn)
    groups = {"others": _MEMBERS, "dead": _DEAD, "left": _UNFINISHED, "unarchived": _UNARCHIVED}
    figures = (counted(rows, most).label(name) for name, rows in groups.items())
    query = job_lists.described(_outcome(conn).label("flow_outcome"), *figures)
    return list(conn.execute(query.where(jobs.c.id.in_(ids)).order_by(jobs.c.id.desc())))


def matching(
    conn: Connection, account: str, wanted: Filter, after: int | None, limit: int
) -> Scanned:
    """Their ids."""
    job_scan.keep_to_indexes(conn)
    of_runs = job_lists.runs_named(wanted.source, wanted.run)
    query = select(jobs.c.id).where(job_lists.in_runs(account, of_runs))
    if wanted.url:
        query = query.where(job_lists.url_holds(conn, wanted.url))
    if wanted.outcome:
        query = query.where(_outcome(conn) == wanted.outcome)
    if wanted.outcome == "running":
        of_runs.append(runs.c.id.in_(job_lists.live_runs(conn)))
    return job_scan.scan(conn, query, _FIRST_JOBS, of_runs, after, limit)


def of_job(conn: Connection, account: str, job_id: int) -> int | None:
    query = select(func.coalesce(jobs.c.flow_id, jobs.c.id)).where(jobs.c.id == job_id)
    found: int | None = conn.scalar(query.where(job_lists.in_runs(account, [])))
    return found


def children(conn: Connection, flow: int, parent: int, after: int, most: int) -> list[int]:
    found = {"flow": flow, "parent": parent, "after": after, "most": most}
    return list(conn.scalars(_CHILDREN, found))


def count_children(
    conn: Connection, flow: int, parents: Collection[int], after: int, most: int
) -> dict[int, int]:
    """Those with an id past `after`, up to `most` for each parent."""
    own = (_other.c.flow_id == flow, _other.c.parent_id == jobs.c.id, _other.c.id > after)
    rows = select(1).select_from(_other).where(*own).correlate(jobs)
    query = select(jobs.c.id, counted(rows, most)).where(jobs.c.id.in_(parents))
    return dict(conn.execute(query).all())


def with_readings(conn: Connection, ids: Collection[int]) -> dict[int, Any]:
    query = job_lists.described(extractions.c.row_count, extractions.c.dead)
    query = query.outerjoin(extractions, extractions.c.id == jobs.c.extraction_id)
    return {row.id: row for row in conn.execute(query.where(jobs.c.id.in_(ids)))}


def undone(conn: Connection, flow: int) -> Iterator[Any]:
    """Its jobs that died or were never done."""
    is_undone = jobs.c.outcome.is_(None) | jobs.c.outcome.in_(("failed", "unarchived"))
    yield from conn.execute(select(jobs).where(jobs.c.id == flow, is_undone))
    yield from stream(conn, select(jobs).where(jobs.c.flow_id == flow, text(UNDONE), NO_LOOK))
