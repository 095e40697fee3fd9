"""Walk the jobs newest first, for a bounded time.

An index for every filter would slow every commit. So a list reads windows of ids, passes over
those that no wanted run has jobs in, and says where it stopped if its time runs out.
"""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, func, select

from thresher.model.limits import LARGEST_ID
from thresher.store.schema import jobs, runs

SECONDS = 0.06
WINDOW = 10_000
FEW = 1_000  # this many jobs are simply looked up


class Stretch(NamedTuple):
    """A part of an index that is in order of id: the conditions that pick it, and its columns."""

    conditions: Sequence[Any] = ()
    columns: Sequence[Any] = ()


class Scanned(NamedTuple):
    rows: list[Any]
    next: int | None  # ids below this are still to be read
    cut_short: bool = False


def keep_to_indexes(conn: Connection) -> None:
    """Under a LIMIT, PostgreSQL expects an early match, though a run's jobs all lie together."""
    if conn.dialect.name != "sqlite":
        settings = ("enable_seqscan", "enable_bitmapscan", "jit")
        conn.execute(select(*(func.set_config(name, "off", True) for name in settings)))


def counted(rows: Select[Any], most: int) -> Any:
    """How many there are, up to `most`."""
    return select(func.count()).select_from(rows.limit(most).subquery()).scalar_subquery()


def among_few(
    conn: Connection, query: Select[Any], narrow: Sequence[Any], after: int | None, limit: int
) -> Scanned | None:
    """The whole answer, if one of the `narrow` queries, each on an index, gives only a few ids."""
    for some in narrow:
        ids = conn.scalars(some.limit(FEW + 1)).all()
        if len(ids) <= FEW:
            older = [id for id in ids if after is None or id < after]
            chosen = query.where(jobs.c.id.in_(older)).order_by(jobs.c.id.desc())
            return _page(list(conn.execute(chosen.limit(limit + 1))), limit)
    return None


def scan(
    conn: Connection,
    query: Select[Any],
    stretch: Stretch,
    of_runs: Sequence[Any],
    after: int | None,
    limit: int,
) -> Scanned:
    """`of_runs` are conditions that every run with a matching job meets."""
    deadline, spans = time.monotonic() + SECONDS, _spans(conn, of_runs)
    order = [column.desc() for column in (*stretch.columns, jobs.c.id)]
    below = (*stretch.conditions, jobs.c.id <= bindparam("top"))
    newest = select(jobs.c.id).where(*below).order_by(*order).limit(1)
    window = query.where(*below, jobs.c.id >= bindparam("bottom")).order_by(*order).limit(limit + 1)
    rows: list[Any] = []
    bottom, has_begun = LARGEST_ID if after is None else after, False
    while len(rows) <= limit:
        while spans and spans[-1][0] >= bottom:
            spans.pop()
        top = conn.scalar(newest, {"top": min(spans[-1][1], bottom - 1)}) if spans else None
        if top is None:
            break
        if has_begun and time.monotonic() > deadline:
            return Scanned(rows, bottom, cut_short=len(rows) < limit)
        bottom, has_begun = top - WINDOW + 1, True
        rows += conn.execute(window, {"top": top, "bottom": bottom})
    return _page(rows, limit)


def _spans(conn: Connection, of_runs: Sequence[Any]) -> list[tuple[int, int]]:
    """The ids that those runs' jobs lie between, by their upper ends."""
    if not of_runs:
        return [(0, LARGEST_ID)]
    query = select(runs.c.jobs_from, runs.c.jobs_to, runs.c.ended_at).where(*of_runs)
    spans = (
        (low or 0, LARGEST_ID if high is None or ended_at is None else high)
        for low, high, ended_at in conn.execute(query)
    )
    return sorted(spans, key=lambda span: span[1])


def _page(rows: list[Any], limit: int) -> Scanned:
    return Scanned(rows[:limit], rows[limit - 1].id if len(rows) > limit else None)
