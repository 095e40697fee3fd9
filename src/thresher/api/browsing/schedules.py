"""Schedules a page at a time, as the schedulers know them. `thresher schedules` reads each file."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from thresher.api import scheduling
from thresher.api.periodic_tasks import all_periodic_tasks
from thresher.store import facts
from thresher.store.database import Database, now
from thresher.store.reporting import schedule_lists
from thresher.store.runtime import schedulers
from thresher.store.runtime.schedulers import StoredChore


@dataclass(frozen=True)
class Cadence:
    kind: str
    schedule: str
    next: datetime | None
    last: datetime | None


@dataclass(frozen=True)
class Schedule:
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
class PeriodicTask:
    chore: str
    schedule: str
    next: datetime | None
    last: datetime | None
    running: bool
    error: str | None


@dataclass(frozen=True)
class Schedules:
    items: list[Schedule]
    next: str | None
    chores: list[PeriodicTask]
    scheduler_alive: bool


def by_name(database: Database, after: str | None, limit: int) -> Schedules:
    """The sources that are scheduled, queued, paused or broken."""
    with database.read() as conn:
        at, alive = now(conn), schedulers.alive_or_working(conn)
        done, from_files = (
            schedulers.all_periodic_tasks(conn),
            not facts.find(conn, facts.HAS_WORKERS),
        )
        found = schedule_lists.candidates(conn, after, limit + 1)
        last_runs = schedule_lists.last_runs(conn, [one.id for one, _ in found])
        rows = [
            scheduling.of_source(conn, one, alive, at, None if is_read else from_files)
            | {"last_run": last_runs.get(one.id)}
            for one, is_read in found[:limit]
        ]
    chores = [
        scheduling.of_chore(one, done.get(one.name, StoredChore(one.name)), alive, at)
        for one in all_periodic_tasks()
    ]
    return Schedules(
        msgspec.convert(list(filter(scheduling.is_notable, rows)), list[Schedule]),
        found[limit - 1][0].name if len(found) > limit else None,
        msgspec.convert(chores, list[PeriodicTask]),
        bool(alive),
    )
