"""Notice when the database's clock has been set back or forward, and keep work going.

The database remembers the last time that it saw. If that is still to come, the clock has gone back,
and the times that work waits for are moved back with it. Times in history are never changed, since
it may be the present clock that is wrong.
"""

from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, case, func, select, update

from thresher.model import jsontext
from thresher.store import properties, schema
from thresher.store.database import Database, now
from thresher.store.leases import LEASE_SECONDS
from thresher.store.schema import account_tables, runtime_tables
from thresher.store.schema.account_tables import saved
from thresher.store.schema.outbox_tables import consumers
from thresher.store.schema.runtime_tables import periodic_tasks, tasks, timetables

TOLERANCE = 60  # seconds: a smaller step back is waited out
_NOTED_EVERY = 3
# A longer gap may be a clock that is fast. It counts once the clock has run on for a day.
_LEAP, _PROBATION = 7 * 86_400, 86_400
_PROPERTY = "clock"

# Runs' leases come first, as a worker locks its run before anything else.
_LEASES = (runtime_tables.leases, schema.hosts, schema.segments)
_WAITS = (
    *(schema.hosts.c.next_send_at, schema.queues.c.ready_at, schema.queues.c.deferred_since),
    *(schema.jobs.c.due_at, schema.pages.c.due_at, schema.logins.c.busy_until),
    *(schema.providers.c.throttled_until, schema.providers.c.off_until),
    *(timetables.c.retry_at, consumers.c.retry_at),
    *(schema.runs.c.fresh_since, schema.cookies.c.set_at, schema.proxies.c.resting_until),
    *(account_tables.sessions.c.expires_at, account_tables.login_links.c.expires_at),
)
# What was last done at a time still to come is of unknown age, so it is done again.
_LAST_DONE = (schema.robots.c.fetched_at, schema.levels.c.tried_at, schema.trust.c.sampled_at)


class ClockReading(NamedTuple):
    """The latest time that the database has seen, and the last long gap before it."""

    at: float
    leap: float = 0  # the length of the last long gap between two looks at the clock
    leapt_at: float = 0


def handle_jumps(database: Database) -> None:
    """Record the time, and move waiting work back if the clock has been set back.

    Call it before acting on stored times, and often during long work. It is mostly one read.
    """
    with database.read() as conn:
        stored = _stored(conn)
        if stored and -TOLERANCE <= now(conn) - stored.at < _NOTED_EVERY:
            return
    with database.write() as conn:
        properties.lock(conn, _PROPERTY)
        seen, at = last_seen(conn), now(conn)
        if seen.at > at + TOLERANCE:
            _move_back(conn, seen.at - at, at)
            seen = ClockReading(at)
        elif seen.at and at - seen.at > _LEAP:
            seen = ClockReading(at, at - seen.at, at)
        properties.put(conn, _PROPERTY, jsontext.dumps(list(seen._replace(at=max(seen.at, at)))))


def last_seen(conn: Connection) -> ClockReading:
    """Return the clock's last stored reading, or else the latest time of a run or a task."""
    of_runs = func.coalesce(schema.runs.c.ended_at, schema.runs.c.started_at)
    latest = (select(func.max(times)) for times in (of_runs, periodic_tasks.c.last_at))
    return _stored(conn) or ClockReading(max(conn.scalar(query) or 0 for query in latest))


def doubted_seconds(conn: Connection) -> float:
    """Return how much of the time that has passed may not have. Unattended gc leaves it out."""
    seen = _stored(conn)
    return seen.leap if seen and now(conn) < seen.leapt_at + _PROBATION else 0


def _stored(conn: Connection) -> ClockReading | None:
    text = properties.get(conn, _PROPERTY)
    return ClockReading(*map(float, jsontext.loads(text))) if text else None


def _move_back(conn: Connection, seconds: float, at: float) -> None:
    def move(column: Column[Any], least: float, *only: Any) -> None:
        moved = case((column - seconds > least, column - seconds), else_=least)
        conn.execute(update(column.table).where(column > least, *only).values({column.name: moved}))

    # A holder may be alive, so its lease is left long enough to be renewed.
    for table in _LEASES:
        move(table.c.lease_until, at + LEASE_SECONDS)
    for column in _WAITS:
        move(column, at)
    for column in (tasks.c.asked_at, tasks.c.last_asked_at):
        move(column, at, tasks.c.ended_at.is_(None))
    for column in _LAST_DONE:
        conn.execute(update(column.table).where(column > at).values({column.name: 0}))
    conn.execute(update(periodic_tasks).where(periodic_tasks.c.last_at > at).values(last_at=None))
    unchecked = update(schema.pages).where(schema.pages.c.checked_at > at)
    conn.execute(unchecked.values(checked_at=at - TOLERANCE, due_at=0))
    queued = update(saved).where(saved.c.state == "queued", saved.c.asked_at > at)
    conn.execute(queued.values(asked_at=at))
    conn.execute(update(timetables).values(planned_on=None))
