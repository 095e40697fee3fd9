"""Scan and count the jobs table within bounds, as it may have tens of millions of rows.

An index for every filter would slow every commit. So a list reads windows of ids, passes over
those that no wanted run has jobs in, and says where it stopped if its time runs out.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import Connection, Select, bindparam, func, select

from thresher.model.limits import LARGEST_ID
from thresher.store.schema import jobs, runs

T = TypeVar("T")

SECONDS = 0.06
WINDOW = 10_000
FEW = 1_000  # this many jobs are simply looked up
MOST_COUNTED = 100_000


class IndexRange(NamedTuple):
    """A part of an index that is in order of id: the conditions that pick it, and its columns."""

    conditions: Sequence[Any] = ()
    columns: Sequence[Any] = ()


@dataclass(frozen=True)
class Scan(Generic[T]):
    """One page of jobs or flows, newest first."""

    items: list[T]
    next: int | None
    """Ids below this are still to be read."""
    cut_short: bool
    """The search ran out of time at `next`, and older ones may match."""


@dataclass(frozen=True)
class Count:
    """A number of jobs, which may be only a lower bound."""

    count: int
    at_least: bool = False
    """Counting stopped here."""


def force_index_scans(conn: Connection) -> None:
    """Forbid sequential scans until the transaction ends.

    Under a LIMIT, PostgreSQL expects an early match, though a run's jobs all lie together.
    """
    if conn.dialect.name != "sqlite":
        settings = ("enable_seqscan", "enable_bitmapscan", "jit")
        conn.execute(select(*(func.set_config(name, "off", True) for name in settings)))


def count_up_to(rows: Select[Any], most: int) -> Any:
    """Return a subquery that counts the rows, and stops at `most`."""
    return select(func.count()).select_from(rows.limit(most).subquery()).scalar_subquery()


def look_up_few(
    conn: Connection, ids: Select[Any], narrow: Sequence[Any], after: int | None, limit: int
) -> Scan[int] | None:
    """Return a page of `ids` with no scan, if one of the indexed `narrow` queries has few rows."""
    for candidates in narrow:
        found = conn.scalars(candidates.limit(FEW + 1)).all()
        if len(found) <= FEW:
            older = [id for id in found if after is None or id < after]
            chosen = ids.where(jobs.c.id.in_(older)).order_by(jobs.c.id.desc())
            return _page(list(conn.scalars(chosen.limit(limit + 1))), limit)
    return None


def scan(
    conn: Connection,
    ids: Select[Any],
    index: IndexRange,
    of_runs: Sequence[Any],
    after: int | None,
    limit: int,
) -> Scan[int]:
    """Return a page of `ids`, read a window at a time until it is full or the time is up.

    `of_runs` are conditions that every run with a matching job meets.
    """
    deadline, spans = time.monotonic() + SECONDS, _id_spans(conn, of_runs)
    order = [column.desc() for column in (*index.columns, jobs.c.id)]
    below = (*index.conditions, jobs.c.id <= bindparam("top"))
    newest = select(jobs.c.id).where(*below).order_by(*order).limit(1)
    window = ids.where(*below, jobs.c.id >= bindparam("bottom")).order_by(*order).limit(limit + 1)
    found: list[int] = []
    bottom, has_begun = LARGEST_ID if after is None else after, False
    while len(found) <= limit:
        while spans and spans[-1][0] >= bottom:
            spans.pop()
        top = conn.scalar(newest, {"top": min(spans[-1][1], bottom - 1)}) if spans else None
        if top is None:
            break
        if has_begun and time.monotonic() > deadline:
            return Scan(found, bottom, cut_short=len(found) < limit)
        bottom, has_begun = top - WINDOW + 1, True
        found += conn.scalars(window, {"top": top, "bottom": bottom})
    return _page(found, limit)


def _id_spans(conn: Connection, of_runs: Sequence[Any]) -> list[tuple[int, int]]:
    """Return the ids that those runs' jobs lie between, in the order of their upper ends."""
    if not of_runs:
        return [(0, LARGEST_ID)]
    query = select(runs.c.jobs_from, runs.c.jobs_to, runs.c.ended_at).where(*of_runs)
    spans = (
        (low or 0, LARGEST_ID if high is None or ended_at is None else high)
        for low, high, ended_at in conn.execute(query)
    )
    return sorted(spans, key=lambda span: span[1])


def _page(ids: list[int], limit: int) -> Scan[int]:
    return Scan(ids[:limit], ids[limit - 1] if ids[limit:] else None, cut_short=False)
