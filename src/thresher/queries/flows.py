"""Flows: a job and all the jobs that it led to, as a list and as a tree that is folded to fit.

A flow is known by the id of its first job, which has no parent and no `flow_id`.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, case, func, select, text

from thresher.model import jsontext
from thresher.queries import job_scan, run_scope
from thresher.queries.filters import PAGE_SIZE, Filter, Id, PageSize, ShortText
from thresher.queries.job_scan import MOST_COUNTED, Count, IndexRange, Scan, count_up_to
from thresher.queries.jobs import (
    Job,
    job_from_row,
    select_jobs,
    select_with_extractions,
    url_contains,
)
from thresher.queries.run_scope import RunFilter
from thresher.store.database import stream
from thresher.store.schema import NO_LOOK, jobs, runs
from thresher.store.schema.job_tables import UNDONE

FlowOutcome = Literal["running", "ok", "partial", "failed", "stopped"]

NODES = 60  # a flow of up to this many jobs is shown whole
_UNDER_THE_TOP, _UNDER_OTHERS = 25, 4  # children shown in a larger one
_COUNTED_IN_A_LIST = 1_000

_other = jobs.alias("other")
_FIRST_JOBS = IndexRange(
    (jobs.c.flow_id.is_(None), jobs.c.parent_id.is_(None)), (jobs.c.flow_id, jobs.c.parent_id)
)
_MEMBERS = select(1).select_from(_other).where(_other.c.flow_id == jobs.c.id).correlate(jobs)
# A look that fails, such as one past the end of a list, leaves no page undone.
_UNDONE = _MEMBERS.where(text(UNDONE), _other.c.look.is_(None))
_UNFINISHED = _UNDONE.where(_other.c.outcome.is_(None))
_UNARCHIVED = _UNDONE.where(_other.c.outcome == "unarchived")
_DEAD = _UNDONE.where(_other.c.outcome == "failed")


class FlowFilter(RunFilter):
    """Which flows to list."""

    outcome: FlowOutcome | None = None
    url: ShortText | None = None
    after: Id | None = None
    limit: PageSize = PAGE_SIZE


class Subtree(Filter):
    """Which part of a flow to show: from the job `at`, its children with ids past `after`."""

    at: Id | None = None
    after: Id | None = None


@dataclass(frozen=True)
class Flow:
    """A first job, with counts of all the jobs that it led to."""

    id: int
    outcome: FlowOutcome
    url: str
    page_kind: str
    source: str
    run: int
    jobs: Count
    dead: Count
    unfinished: Count
    started_at: datetime | None
    """When its first job ended."""


@dataclass(frozen=True)
class Fold:
    """Children that are left out. They are shown with `at` their parent, and this `after`."""

    hidden: Count
    after: int | None


@dataclass(frozen=True)
class Node(Job):
    """A job in the tree of a flow."""

    generation: int
    """How far it is below the first node."""
    rows: int | None
    rejected: int
    fold: Fold | None


@dataclass(frozen=True)
class FlowTree(Flow):
    """A flow with its jobs: each job, and then all that it led to."""

    nodes: list[Node]


def list_flows(conn: Connection, account: str, wanted: FlowFilter) -> Scan[Flow]:
    """Return a page of the flows that pass the filter, newest first."""
    job_scan.force_index_scans(conn)
    of_runs = wanted.run_conditions()
    ids = select(jobs.c.id).where(run_scope.jobs_in_window(account, *of_runs))
    if wanted.url:
        ids = ids.where(url_contains(conn, wanted.url))
    if wanted.outcome:
        ids = ids.where(_outcome(conn) == wanted.outcome)
    if wanted.outcome == "running":
        of_runs.append(runs.c.id.in_(run_scope.live_runs(conn)))
    found = job_scan.scan(conn, ids, _FIRST_JOBS, of_runs, wanted.after, wanted.limit)
    return Scan(by_id(conn, found.items, _COUNTED_IN_A_LIST), found.next, found.cut_short)


def get_tree(conn: Connection, account: str, job_id: int, part: Subtree) -> FlowTree | None:
    """Return the flow that a job is in, or None if there is no such job, or `at` is not in it."""
    first = of_job(conn, account, job_id)
    if first is None or (part.at and of_job(conn, account, part.at) != first):
        return None
    for flow in by_id(conn, [first], MOST_COUNTED):
        return FlowTree(**vars(flow), nodes=_nodes(conn, flow, part.at or first, part.after or 0))
    return None


def by_id(conn: Connection, ids: Collection[int], most: int) -> list[Flow]:
    """Return those flows, newest first, with counts that stop at `most`."""
    job_scan.force_index_scans(conn)
    groups = {"others": _MEMBERS, "dead": _DEAD, "left": _UNFINISHED, "unarchived": _UNARCHIVED}
    counts = (count_up_to(rows, most).label(name) for name, rows in groups.items())
    query = select_jobs(_outcome(conn).label("flow_outcome"), *counts)
    found = conn.execute(query.where(jobs.c.id.in_(ids)).order_by(jobs.c.id.desc()))
    return [_flow_from_row(row, most) for row in found]


def of_job(conn: Connection, account: str, job_id: int) -> int | None:
    """Return the id of a job's flow, or None if there is no job that the account may see."""
    query = select(func.coalesce(jobs.c.flow_id, jobs.c.id)).where(jobs.c.id == job_id)
    found: int | None = conn.scalar(query.where(run_scope.jobs_in_window(account)))
    return found


def undone(conn: Connection, flow: int) -> Iterator[Any]:
    """Yield the rows of a flow's jobs that died or were never done."""
    is_undone = jobs.c.outcome.is_(None) | jobs.c.outcome.in_(("failed", "unarchived"))
    yield from conn.execute(select(jobs).where(jobs.c.id == flow, is_undone))
    yield from stream(conn, select(jobs).where(jobs.c.flow_id == flow, text(UNDONE), NO_LOOK))


def _any(rows: Any) -> Any:
    # Not EXISTS, which PostgreSQL may answer by hashing every job.
    return rows.limit(1).scalar_subquery().is_not(None)


def _outcome(conn: Connection) -> Any:
    is_open = func.coalesce(jobs.c.outcome, "unarchived") == "unarchived"
    is_live = jobs.c.run_id.in_(run_scope.live_runs(conn))
    return case(
        (
            is_open | _any(_UNFINISHED) | _any(_UNARCHIVED),
            case((is_live, "running"), else_="stopped"),
        ),
        (jobs.c.outcome == "failed", "failed"),
        (_any(_DEAD), "partial"),
        else_="ok",
    )


def _flow_from_row(row: Any, most: int) -> Flow:
    """Add the first job itself to the row's counts, which are of the others."""
    first = job_from_row(row)
    left = row.left + row.unarchived + (row.outcome in (None, "unarchived"))
    return Flow(
        id=first.id,
        outcome=row.flow_outcome,
        url=first.url,
        page_kind=first.page_kind,
        source=first.source,
        run=first.run,
        jobs=Count(most, True) if row.others == most else Count(row.others + 1),
        dead=Count(row.dead + (first.state == "dead"), row.dead == most),
        unfinished=Count(left, most in (row.left, row.unarchived)),
        started_at=first.ended_at,
    )


def _nodes(conn: Connection, flow: Flow, top: int, after: int) -> list[Node]:
    children, folds = _unfold(conn, flow, top, after)
    order = dict(_depth_first(children, top, 0))
    query = select_with_extractions().where(jobs.c.id.in_(order))
    found = {row.id: row for row in conn.execute(query)}
    return [
        Node(
            **vars(job_from_row(row)),
            generation=generation,
            rows=row.row_count,
            rejected=len(jsontext.loads(row.dead or "[]")),
            fold=folds.get(id),
        )
        for id, generation in order.items()
        if (row := found.get(id))  # gc may have taken it meanwhile
    ]


def _unfold(
    conn: Connection, flow: Flow, top: int, after: int
) -> tuple[dict[int, list[int]], dict[int, Fold]]:
    """Choose each job's children to show, a generation at a time, until there are NODES."""
    children: dict[int, list[int]] = {}
    folds: dict[int, Fold] = {}
    generation, room, widest, most = [top], NODES - 1, _UNDER_THE_TOP, MOST_COUNTED
    while generation:
        later = select(_other.c.id).where(_other.c.flow_id == flow.id, _other.c.id > after)
        counted = count_up_to(later.where(_other.c.parent_id == jobs.c.id).correlate(jobs), most)
        query = select(jobs.c.id, counted).where(jobs.c.id.in_(generation))
        counts: dict[int, int] = dict(conn.execute(query).all())
        for parent in generation:
            count = counts.get(parent, 0)
            wanted = room if flow.jobs.count <= NODES else min(widest, room)
            first = later.where(_other.c.parent_id == parent).order_by(_other.c.id).limit(wanted)
            shown = list(conn.scalars(first)) if count and room else []
            children[parent], room = shown, room - len(shown)
            if count > len(shown):
                hidden = Count(count - len(shown), count == most)
                folds[parent] = Fold(hidden, shown[-1] if shown else None)
        generation = [child for parent in generation for child in children[parent]]
        after, widest, most = 0, _UNDER_OTHERS, _COUNTED_IN_A_LIST
    return children, folds


def _depth_first(
    children: dict[int, list[int]], id: int, generation: int
) -> Iterator[tuple[int, int]]:
    yield id, generation
    for child in children[id]:
        yield from _depth_first(children, child, generation + 1)
