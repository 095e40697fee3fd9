"""The SQL of doctor's checks, over connections that cannot change the database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, inspect, select, text

from thresher.model.capture import Capture
from thresher.model.ids import timed_id
from thresher.store import rows, schema
from thresher.store.accounts import privacy
from thresher.store.database import Database
from thresher.store.runs import LEASE_UNTIL, OWNER
from thresher.store.schema import attempts, captures, hosts, jobs, queues, runs, segments, sources
from thresher.store.schema.runtime_tables import timetables

_TIMEOUT_MS = 8_000
_SERVER = text("""
    SELECT current_setting('server_version_num')::int / 10000,
           current_setting('max_connections')::int
               - current_setting('superuser_reserved_connections')::int,
           (SELECT sum(numbackends)::int FROM pg_stat_database),
           pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool,
           current_setting('server_encoding')
""")
_INVALID_INDEXES = text("""
    SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE NOT indisvalid AND starts_with(relname, 'thresher_') AND pg_table_is_visible(oid)
""")


class ReadOnlyDatabase(Database):
    """A database that cannot be written, waits briefly for locks, and keeps its journal mode."""

    def _prepare_sqlite(self, connection: sqlite3.Connection, _: object) -> None:
        connection.execute(f"PRAGMA busy_timeout = {_TIMEOUT_MS}")
        connection.execute("PRAGMA query_only = ON")

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Yield a read-only transaction in which each statement has a time limit."""
        with super().read() as conn:
            if not self.is_sqlite:
                conn.exec_driver_sql("SET TRANSACTION READ ONLY")
                conn.exec_driver_sql(f"SET LOCAL statement_timeout = {_TIMEOUT_MS}")
            yield conn


class PostgresServer(NamedTuple):
    """The version, capacity and state of a PostgreSQL server."""

    version: int
    most_connections: int
    connections: int
    is_read_only: bool
    encoding: str


class OpenRun(NamedTuple):
    """A run that has not ended, or is held."""

    id: int
    source: str
    started_at: float
    ended_at: float | None
    owner: str | None
    lease_until: float | None
    held: bool | None


class ScheduleState(NamedTuple):
    """When a source is next due, and why its last queued run did not start."""

    source: str
    next_at: float | None
    failures: int
    error: str | None


def postgres_server(conn: Connection) -> PostgresServer:
    """Describe the PostgreSQL server."""
    return PostgresServer(*conn.execute(_SERVER).one())


def invalid_indexes(conn: Connection) -> list[str]:
    """Return the names of thresher's indexes that PostgreSQL marks invalid."""
    return list(conn.scalars(_INVALID_INDEXES))


def sqlite_damage(conn: Connection, *, read_it_all: bool) -> str | None:
    """Return SQLite's first complaint about the file. `read_it_all` checks every page."""
    inspect(conn).get_table_names()
    found = conn.scalar(text("PRAGMA quick_check(1)")) if read_it_all else "ok"
    return None if found == "ok" else " ".join(str(found).split())


def missing_tables(conn: Connection) -> list[str]:
    """Return the tables of the schema that the database lacks."""
    return sorted(schema.metadata.tables.keys() - set(inspect(conn).get_table_names()))


def last_start(conn: Connection) -> float | None:
    """Return when the newest run started."""
    at: float | None = conn.scalar(select(runs.c.started_at).order_by(runs.c.id.desc()).limit(1))
    return at


def recent_captures(conn: Connection, limit: int, *, only_closed: bool) -> list[Capture]:
    """Return the newest archived captures. `only_closed` leaves out those of unclosed segments."""
    query = select(*rows.CAPTURE_COLUMNS).where(captures.c.segment.is_not(None))
    if only_closed:
        named = segments.c.name.in_([captures.c.segment, captures.c.body_segment])
        query = query.where(~exists().where(named, segments.c.state != "closed"))
    found = conn.execute(query.order_by(captures.c.id.desc()).limit(limit))
    return [capture for row in found if (capture := rows.to_capture(row))]


def is_unchanged(conn: Connection, capture: Capture) -> bool:
    """Return True if gc has neither moved nor deleted a capture since it was read."""
    row = conn.execute(select(*rows.CAPTURE_COLUMNS).where(captures.c.id == capture.id)).first()
    return row is not None and rows.to_capture(row) == capture


def segments_written_since(conn: Connection, at: float) -> set[str]:
    """Return the names of the segments that got a capture after that time."""
    return set(
        conn.scalars(select(captures.c.segment).where(captures.c.id > timed_id(at)).distinct())
    )


def open_runs(conn: Connection) -> list[OpenRun]:
    """Return the runs that have not ended or are held, except those of saved pages."""
    known = {**runs.c, "owner": OWNER, "lease_until": LEASE_UNTIL}
    columns = (known[name] for name in OpenRun._fields[2:])
    query = select(runs.c.id, sources.c.name, *columns).join_from(runs, sources)
    query = query.where(runs.c.ended_at.is_(None) | runs.c.held).order_by(runs.c.id)
    query = query.where(privacy.visible_to(None, runs.c.source_id))  # the console tends those
    return [OpenRun(*row) for row in conn.execute(query)]


def has_worked_since(conn: Connection, run_id: int, at: float) -> bool:
    """Return True if one of a run's attempts ended after that time."""
    own = (jobs.c.run_id == run_id, attempts.c.job_id == jobs.c.id)
    return bool(conn.scalar(select(exists().where(*own, attempts.c.ended_at > at))))


def waits_for_hosts(conn: Connection, run_id: int, at: float) -> bool:
    """Return True if a run has work left, but only for hosts that must still be left alone."""
    later = (queues.c.ready_at > at) | (hosts.c.next_send_at > at)
    query = select(func.count(), func.count().filter(later)).where(
        queues.c.run_id == run_id, queues.c.ready_at.is_not(None), hosts.c.name == queues.c.host
    )
    with_work, waiting = conn.execute(query).one()
    return bool(0 < with_work == waiting)


def schedule_states(conn: Connection) -> list[ScheduleState]:
    """Return the state of the schedule of each source that is not paused."""
    query = select(
        sources.c.name, *(timetables.c[name] for name in ScheduleState._fields[1:])
    ).where(sources.c.id == timetables.c.source_id, sources.c.paused.is_not(True))
    return [ScheduleState(*row) for row in conn.execute(query.order_by(sources.c.name))]
