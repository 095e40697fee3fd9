"""Turn schedules into queued runs. It needs only the database, so any node may do it."""

from sqlalchemy import Connection

from thresher.runtime.timetable import (
    Cadence,
    Timetable,
    carried_over,
    fired,
    next_firing,
)
from thresher.store import sources
from thresher.store.database import Database, now
from thresher.store.runtime import schedules, tasks
from thresher.store.runtime.schedules import Firing


def queue_due_runs(database: Database, at: float | None = None) -> None:
    """Queue a run for each schedule that is due. While nothing is, it is one read."""
    with database.read() as conn:
        due = schedules.sources_to_plan(conn, at or now(conn))
    for source_id in due:
        with database.write() as conn:
            plan(conn, source_id, at, fire=True)


def plan(conn: Connection, source_id: int, at: float | None = None, *, fire: bool = False) -> None:
    """Store when the source fires next. With `fire`, first queue what is due."""
    timetable = Timetable.decode(schedules.lock(conn, source_id).timetable)
    # Taken first, so that a run that begins meanwhile has the source planned again.
    newest_run, at = schedules.newest_run_mark(conn, source_id), at or now(conn)
    is_stopped = sources.by_id(conn, source_id).paused or not timetable.enabled
    waiting = tasks.queued_run(conn, source_id)
    if is_stopped and waiting and not (waiting.by_hand and timetable.enabled):
        tasks.remove(conn, waiting)
        schedules.mark_firings_missed(conn, source_id, waiting.asked_at)
    planned = []
    for cadence, firing in outlook(conn, source_id, timetable, at):
        if fire and not is_stopped and firing.next_at is not None and firing.next_at <= at:
            tasks.queue_run(conn, source_id, cadence.kind, False, at)
            firing = _with_next(conn, source_id, cadence, fired(cadence, firing, at), at)
        planned.append(firing)
    schedules.save_firings(conn, source_id, planned)
    coming = [f.next_at for f in planned if f.next_at is not None and not is_stopped]
    planned_on = newest_run if fire else None
    schedules.change(conn, source_id, next_at=min(coming, default=None), planned_on=planned_on)


def outlook(
    conn: Connection, source_id: int, timetable: Timetable, at: float
) -> list[tuple[Cadence, Firing]]:
    """Return each cadence of a source with its next firing, without storing anything."""
    stored = schedules.firings_of(conn, source_id)
    return [
        (c, _with_next(conn, source_id, c, carried_over(c, stored.get(c.name), at), at))
        for c in timetable.cadences
    ]


def _with_next(
    conn: Connection, source_id: int, cadence: Cadence, firing: Firing, at: float
) -> Firing:
    # A crawl by hand puts off `every`, even where that makes full runs.
    work = "crawl" if cadence.name == "every" else cadence.kind
    run = schedules.last_run(conn, source_id, work, alive_at=at)
    index_due = schedules.first_index_due(conn, source_id) if cadence.bounds else None
    return firing._replace(next_at=next_firing(cadence, firing, run, index_due, at))
