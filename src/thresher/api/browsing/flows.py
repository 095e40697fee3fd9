"""Flows: a job and the jobs that it gave rise to, listed, and as a tree that is folded to fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection

from thresher.api.browsing import jobs
from thresher.api.browsing.queue import Count
from thresher.store.database import Database
from thresher.store.reporting import flows
from thresher.store.reporting.flows import Filter as Filter

Outcome = Literal["running", "ok", "partial", "failed", "stopped"]

NODES = 60  # a flow of up to this many jobs is shown whole
_UNDER_THE_TOP, _UNDER_OTHERS = 25, 4  # children shown in a larger one
_COUNTED_IN_A_LIST, _COUNTED_ALONE = 1_000, 100_000


@dataclass(frozen=True)
class Flow:
    id: int
    outcome: Outcome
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
class Flows:
    items: list[Flow]
    next: int | None
    cut_short: bool
    """The search ran out of time at `next`, and older flows may match."""


@dataclass(frozen=True)
class Fold:
    """Children that are left out. They are shown with `at` their parent, and this `after`."""

    hidden: Count
    after: int | None


@dataclass(frozen=True)
class Node(jobs.Job):
    generation: int
    """How far it is below the first node."""
    rows: int | None
    rejected: int
    fold: Fold | None


@dataclass(frozen=True)
class Tree(Flow):
    nodes: list[Node]
    """Each job, and then all that it led to."""


def matching(
    database: Database, account: str, wanted: Filter, after: int | None, limit: int
) -> Flows:
    """Newest first, with ids below `after`."""
    with database.read() as conn:
        found = flows.matching(conn, account, wanted, after, limit)
        rows = flows.by_id(conn, [row.id for row in found.rows], _COUNTED_IN_A_LIST)
    return Flows([_flow(row, _COUNTED_IN_A_LIST) for row in rows], found.next, found.cut_short)


def tree(
    database: Database, account: str, id: int, at: int | None = None, after: int = 0
) -> Tree | None:
    """The flow that job `id` is in, from its first job or from `at`, with children past `after`."""
    with database.read() as conn:
        first = flows.of_job(conn, account, id)
        if first is None or (at and flows.of_job(conn, account, at) != first):
            return None
        if not (rows := flows.by_id(conn, [first], _COUNTED_ALONE)):
            return None
        flow = _flow(rows[0], _COUNTED_ALONE)
        return Tree(**vars(flow), nodes=_nodes(conn, flow, at or first, after))


def _flow(row: Any, most: int) -> Flow:
    job = jobs.job_in(row)
    left = row.left + row.unarchived + (row.outcome in (None, "unarchived"))
    return Flow(
        id=job.id,
        outcome=row.flow_outcome,
        url=job.url,
        page_kind=job.page_kind,
        source=job.source,
        run=job.run,
        jobs=Count(most, True) if row.others == most else Count(row.others + 1),
        dead=Count(row.dead + (job.state == "dead"), row.dead == most),
        unfinished=Count(left, most in (row.left, row.unarchived)),
        started_at=job.ended_at,
    )


def _nodes(conn: Connection, flow: Flow, top: int, after: int) -> list[Node]:
    children, folds = _unfold(conn, flow, top, after)
    order = list(_in_order(children, top, 0))
    found = flows.with_readings(conn, [id for id, _ in order])
    return [
        Node(
            **vars(jobs.job_in(row)),
            generation=generation,
            rows=row.row_count,
            rejected=len(jobs.rejections_in(row)),
            fold=folds.get(id),
        )
        for id, generation in order
        if (row := found.get(id))  # gc may have taken it meanwhile
    ]


def _unfold(
    conn: Connection, flow: Flow, top: int, after: int
) -> tuple[dict[int, list[int]], dict[int, Fold]]:
    """A generation at a time, until there are NODES."""
    children: dict[int, list[int]] = {}
    folds: dict[int, Fold] = {}
    generation, room, widest, most = [top], NODES - 1, _UNDER_THE_TOP, _COUNTED_ALONE
    while generation:
        counts = flows.count_children(conn, flow.id, generation, after, most)
        for parent in generation:
            count = counts.get(parent, 0)
            wanted = room if flow.jobs.count <= NODES else min(widest, room)
            shown = flows.children(conn, flow.id, parent, after, wanted) if count and room else []
            children[parent], room = shown, room - len(shown)
            if count > len(shown):
                hidden = Count(count - len(shown), count == most)
                folds[parent] = Fold(hidden, shown[-1] if shown else None)
        generation = [child for parent in generation for child in children[parent]]
        after, widest, most = 0, _UNDER_OTHERS, _COUNTED_IN_A_LIST
    return children, folds


def _in_order(
    children: dict[int, list[int]], id: int, generation: int
) -> Iterator[tuple[int, int]]:
    yield id, generation
    for child in children[id]:
        yield from _in_order(children, child, generation + 1)
