"""Schedules: when each source and each periodic task runs next, and what is queued."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, exists, func, select

from thresher.model.errors import UsageError
from thresher.queries import times
from thresher.runtime import definitions, firings
from thresher.runtime.periodic_tasks import PeriodicTask
from thresher.runtime.timetable import Timetable, format_interval
from thresher.store import properties, runs, schema
from thresher.store.database import now
from thresher.store.runtime import nodes, periodic_tasks, schedules, tasks
from thresher.store.runtime.periodic_tasks import LastRun
from thresher.store.schema import runtime_tables, sources
from thresher.store.schema.runtime_tables import timetables
from thresher.store.sources import StoredSource


@dataclass(frozen=True)
class Cadence:
    """When one kind of run of a source fires."""

    kind: str
    schedule: str
    next: datetime | None
    last: datetime | None


@dataclass(frozen=True)
class SourceSchedule:
    """A source that is scheduled, queued, running, paused or broken."""

    source: str
    schedule: str | None
    next: datetime | None
    last: datetime | None
    last_run: int | None
    queued: str | None
    running: bool
    paused: bool
    enabled: bool
    error: str | None
    retry_at: datetime | None
    cadences: list[Cadence]


@dataclass(frozen=True)
class TaskSchedule:
    """A periodic task, such as gc."""

    chore: str
    schedule: str
    next: datetime | None
    last: datetime | None
    running: bool
    error: str | None


@dataclass(frozen=True)
class Schedules:
    """One page of sources by name, and every periodic task."""

    items: list[SourceSchedule]
    next: str | None
    chores: list[TaskSchedule]
    scheduler_alive: bool


def list_schedules(
    conn: Connection,
    periodic: Sequence[PeriodicTask],
    *,
    after: str | None = None,
    limit: int | None = None,
    reread: bool = False,
) -> Schedules:
    """Return the sources that are scheduled, queued, paused or broken, and the periodic tasks.

    It goes by the timetables that a scheduler last stored. `reread` loads every definition instead,
    which is slower, but sees an edit that no scheduler has read yet.
    """
    at, alive = now(conn), nodes.alive(conn, "scheduler", "worker")
    done = periodic_tasks.last_runs(conn)
    from_files = not properties.get(conn, properties.HAS_WORKERS)
    last_run = select(func.max(schema.runs.c.id)).where(schema.runs.c.source_id == sources.c.id)
    query = (
        select(sources, timetables.c.timetable.is_not(None), last_run.scalar_subquery())
        .outerjoin(timetables, timetables.c.source_id == sources.c.id)
        .where(sources.c.revision.is_not(None), sources.c.name > (after or ""))
    )
    if not reread:
        queue = runtime_tables.tasks.c
        query = query.where(
            timetables.c.timetable.is_(None)
            | timetables.c.timetable.contains('"rule"')
            | timetables.c.error.is_not(None)
            | sources.c.paused.is_(True)
            | exists().where(queue.source_id == sources.c.id, queue.kind.in_(tasks.RUN_KINDS))
        )
    rows = conn.execute(query.order_by(sources.c.name).limit(limit and limit + 1)).all()
    found = []
    for *source, is_stored, run_id in rows[:limit]:
        from_file = None if is_stored and not reread else from_files
        found.append(_of_source(conn, StoredSource(*source), run_id, alive, at, from_file))
    return Schedules(
        [s for s in found if s.schedule or s.queued or s.running or s.paused or s.error],
        rows[limit - 1].name if limit and rows[limit:] else None,
        [_of_task(task, done.get(task.name, LastRun(task.name)), alive, at) for task in periodic],
        bool(alive),
    )


def _of_source(
    conn: Connection,
    source: StoredSource,
    last_run: int | None,
    alive: set[str],
    at: float,
    from_file: bool | None,
) -> SourceSchedule:
    """Describe a source by its file, by its stored definition, or with None by its timetable."""
    state = schedules.state(conn, source.id)
    timetable, error = Timetable.decode(state.timetable), state.error
    try:
        if from_file is not None:
            timetable = Timetable.of(definitions.current(conn, source, from_file=from_file))
            error = state.error if state.failures or not from_file else None
    except UsageError as problem:
        error = str(problem)
    fires = timetable.enabled and not source.paused
    cadences = [
        Cadence(
            cadence.kind,
            str(cadence),
            times.utc(firing.next_at) if fires else None,
            times.utc(firing.last_at),
        )
        for cadence, firing in firings.outlook(conn, source.id, timetable, at)
    ]
    by_state = {task.state: task for task in tasks.unended(conn, tasks.RUN_KINDS, source.id)}
    taken = by_state.get("running")
    shared = runs.find(conn, taken.run_id) if taken and taken.run_id else None
    running = taken if taken and (taken.owner in alive or (shared and shared.owner)) else None
    queued = by_state.get("waiting") or (None if running else taken)
    return SourceSchedule(
        source=source.name,
        schedule="; ".join(f"{cadence.kind} {cadence.schedule}" for cadence in cadences) or None,
        next=min((cadence.next for cadence in cadences if cadence.next), default=None),
        last=max((cadence.last for cadence in cadences if cadence.last), default=None),
        last_run=last_run,
        queued=queued.kind if queued else None,
        running=running is not None,
        paused=bool(source.paused),
        enabled=timetable.enabled,
        error=error,
        retry_at=times.utc(state.retry_at) if queued and state.retry_at > at else None,
        cadences=cadences,
    )


def _of_task(task: PeriodicTask, stored: LastRun, alive: set[str], at: float) -> TaskSchedule:
    return TaskSchedule(
        chore=task.name,
        schedule=f"every {format_interval(task.every)}",
        next=times.utc(task.next_due(stored, at)),
        last=times.utc(stored.last_at),
        running=stored.owner in alive,
        error=stored.error,
    )
