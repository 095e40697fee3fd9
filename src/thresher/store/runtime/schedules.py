"""Each source's timetable and firings, and the past runs that they are reckoned from."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, Text, cast, delete, func, insert, or_, select, update

from thresher.model.context import FEED, SITEMAP
from thresher.store.clock import TOLERANCE
from thresher.store.database import execute_many, insert_new, now
from thresher.store.runs import LEASE_UNTIL, last_complete
from thresher.store.runtime.tasks import Kind
from thresher.store.schema import pages, runs
from thresher.store.schema.runtime_tables import firings, timetables


class ScheduleState(NamedTuple):
    """A source's stored timetable, and the backoff of its queued runs."""

    timetable: str | None = None
    failures: int = 0
    retry_at: float = 0
    error: str | None = None


class Firing(NamedTuple):
    """When one cadence of a source last fired, and fires next."""

    cadence: str
    rule: str
    counted_to: float | None = None
    next_at: float | None = None
    last_at: float | None = None
    owed: bool = False


class PastRun(NamedTuple):
    """A run that a schedule counts from."""

    id: int
    started_at: float
    by_hand: bool


def _state_query(source_id: int) -> Any:
    columns = (timetables.c[name] for name in ScheduleState._fields)
    return select(*columns).where(timetables.c.source_id == source_id)


def state(conn: Connection, source_id: int) -> ScheduleState:
    """Read a source's schedule state, without locking it."""
    return ScheduleState(*conn.execute(_state_query(source_id)).first() or ())


def lock(conn: Connection, source_id: int) -> ScheduleState:
    """Lock a source's firings and tasks until the transaction ends, and return its state."""
    insert_new(conn, timetables, [{"source_id": source_id}])
    return ScheduleState(*conn.execute(_state_query(source_id).with_for_update()).one())


def change(conn: Connection, source_id: int, **values: object) -> None:
    """Set columns of a source's timetable row. The scheduler then plans the source again."""
    own = update(timetables).where(timetables.c.source_id == source_id)
    conn.execute(own.values({"planned_on": None} | values))


def _newest_run_mark(source_id: Any) -> Any:
    mark = cast(runs.c.id, Text) + runs.c.status
    newest = select(mark).where(runs.c.source_id == source_id).order_by(runs.c.id.desc())
    return func.coalesce(newest.limit(1).scalar_subquery(), "")


def newest_run_mark(conn: Connection, source_id: int) -> str:
    """Return a text that changes whenever a run of the source starts or ends."""
    return str(conn.scalar(select(_newest_run_mark(source_id))))


def sources_to_plan(conn: Connection, at: float) -> list[int]:
    """List the sources that are due, or that have changed or run since they were planned."""
    moved = timetables.c.planned_on.is_distinct_from(_newest_run_mark(timetables.c.source_id))
    query = select(timetables.c.source_id).where(or_(timetables.c.next_at <= at, moved))
    return list(conn.scalars(query.order_by(timetables.c.source_id)))


def firings_of(conn: Connection, source_id: int) -> dict[str, Firing]:
    """Return a source's firings, by cadence."""
    query = select(*(firings.c[name] for name in Firing._fields))
    rows = conn.execute(query.where(firings.c.source_id == source_id))
    return {row.cadence: Firing(*row) for row in rows}


def save_firings(conn: Connection, source_id: int, planned: Iterable[Firing]) -> None:
    """Replace a source's firings."""
    conn.execute(delete(firings).where(firings.c.source_id == source_id))
    rows = [firing._asdict() | {"source_id": source_id} for firing in planned]
    execute_many(conn, insert(firings), rows)


def mark_firings_missed(conn: Connection, source_id: int, since: float) -> None:
    """Record that the firings since this time were dropped, so that they fire on `resume`."""
    fired = update(firings).where(firings.c.source_id == source_id, firings.c.last_at >= since)
    conn.execute(fired.values(owed=True))


def last_run(
    conn: Connection, source_id: int, kind: Kind, alive_at: float | None = None
) -> PastRun | None:
    """Return the newest run that did this kind of work to its end, or is doing it at `alive_at`.

    A run that began in the future had a wrong clock, or we have, and is left out.
    """
    # Options are stored without their defaults, and the default kind is full.
    has = runs.c.options.contains
    does_the_work = {
        "full": ~has('"kind"') & ~has('"only_due"'),
        "crawl": ~has('"kind"'),
        "discover": ~has('"kind"') | has('"discover"'),
    }[kind]
    counts: Any = runs.c.ended_at.is_not(None)
    if alive_at is not None:
        counts |= alive_at < LEASE_UNTIL
    query = select(runs.c.id, runs.c.started_at, ~has('"scheduled"')).where(
        runs.c.source_id == source_id,
        runs.c.status != "aborted",
        runs.c.started_at <= now(conn) + TOLERANCE,
        ~has('"rehearsal"'),
        does_the_work,
        counts,
    )
    row = conn.execute(query.order_by(runs.c.id.desc()).limit(1)).first()
    return PastRun(*row) if row else None


def first_index_due(conn: Connection, source_id: int) -> float | None:
    """Return when the first of the source's feeds and sitemaps is next due."""
    query = select(func.min(pages.c.due_at)).where(
        pages.c.source_id == source_id,
        pages.c.page_kind.in_((FEED, SITEMAP)),
        pages.c.seen_run >= last_complete(conn, source_id),
        pages.c.set_aside.is_not(True),
        pages.c.lastmod.is_(None),  # one with a date is read when its index says so
    )
    due: float | None = conn.scalar(query)
    return due
