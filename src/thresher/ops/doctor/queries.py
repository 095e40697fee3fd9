"""What `doctor` asks of a database, over connections that cannot change it."""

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
from thresher.store.schema import attempts, captures, hosts, jobs, queues, runs, segments, sources
from thresher.store.schema.runtime_tables import timetables

_PATIENCE_MS = 8_000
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


class ReadOnly(Database):
    """It waits only briefly for a lock, and leaves SQLite's journal mode as it is."""

    def _prepare_sqlite(self, connection: sqlite3.Connection, _: object) -> None:
        connection.execute(f"PRAGMA busy_timeout = {_PATIENCE_MS}")
        connection.execute("PRAGMA query_only = ON")

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with super().read() as conn:
            if not self.is_sqlite:
                conn.exec_driver_sql("SET TRANSACTION READ ONLY")
                conn.exec_driver_sql(f"SET LOCAL statement_timeout = {_PATIENCE_MS}")
            yield conn


class Server(NamedTuple):
    version: int
    most_connections: int
    connections: int
    is_read_only: bool
    encoding: str


class OpenRun(NamedTuple):
    id: int
    source: str
    started_at: float
    ended_at: float | None
    owner: str | None
    lease_until: float | None
    held: bool | None


class Plan(NamedTuple):
    source: str
    next_at: float | None
    failures: int
    error: str | None


def server(conn: Connection) -> Server:
    return Server(*conn.execute(_SERVER).one())


def invalid_indexes(conn: Connection) -> list[str]:
    return list(conn.scalars(_INVALID_INDEXES))


def sqlite_damage(conn: Connection, *, read_it_all: bool) -> str | None:
    inspect(conn).get_table_names()
    found = conn.scalar(text("PRAGMA quick_check(1)")) if read_it_all else "ok"
    return None if found == "ok" else " ".join(str(found).split())


def missing_tables(conn: Connection) -> list[str]:
    return sorted(schema.metadata.tables.keys() - set(inspect(conn).get_table_names()))


def last_start(conn: Connection) -> float | None:
    at: float | None = conn.scalar(select(runs.c.started_at).order_by(runs.c.id.desc()).limit(1))
    return at


def recent_captures(conn: Connection, limit: int, *, only_closed: bool) -> list[Capture]:
    query = select(*rows.CAPTURE_COLUMNS).where(captures.c.segment.is_not(None))
    if only_closed:
        named = segments.c.name.in_([captures.c.segment, captures.c.body_segment])
        query = query.where(~exists().where(named, segments.c.state != "closed"))
    found = conn.execute(query.order_by(captures.c.id.desc()).limit(limit))
    return [capture for row in found if (capture := rows.capture_in(row))]


def still_has(conn: Connection, capture: Capture) -> bool:
    """gc may have moved it, or deleted it."""
    row = conn.execute(select(*rows.CAPTURE_COLUMNS).where(captures.c.id == capture.id)).first()
    return row is not None and rows.capture_in(row) == capture


def segments_written_since(conn: Connection, at: float) -> set[str]:
    return set(
        conn.scalars(select(captures.c.segment).where(captures.c.id > timed_id(at)).distinct())
    )


def open_runs(conn: Connection) -> list[OpenRun]:
    columns = (runs.c[name] for name in OpenRun._fields[2:])
    query = select(runs.c.id, sources.c.name, *columns).join_from(runs, sources)
    query = query.where(runs.c.ended_at.is_(None) | runs.c.held).order_by(runs.c.id)
    query = query.where(privacy.visible_to(None, runs.c.source_id))  # the console tends those
    return [OpenRun(*row) for row in conn.execute(query)]


def has_worked_since(conn: Connection, run_id: int, at: float) -> bool:
    own = (jobs.c.run_id == run_id, attempts.c.job_id == jobs.c.id)
    return bool(conn.scalar(select(exists().where(*own, attempts.c.ended_at > at))))


def waits_for_hosts(conn: Connection, run_id: int, at: float) -> bool:
    """Whether it has work, and each host that this is for must still be left alone."""
    later = (queues.c.ready_at > at) | (hosts.c.next_send_at > at)
    query = select(func.count(), func.count().filter(later)).where(
        queues.c.run_id == run_id, queues.c.ready_at.is_not(None), hosts.c.name == queues.c.host
    )
    with_work, waiting = conn.execute(query).one()
    return bool(0 < with_work == waiting)


def plans(conn: Connection) -> list[Plan]:
    query = select(sources.c.name, *(timetables.c[name] for name in Plan._fields[1:])).where(
        sources.c.id == timetables.c.source_id, sources.c.paused.is_not(True)
    )
    return [Plan(*row) for row in conn.execute(query.order_by(sources.c.name))]
