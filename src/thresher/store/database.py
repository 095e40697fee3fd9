"""Connections and transactions, and the little that differs between SQLite and PostgreSQL."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import (
    URL,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Table,
    create_engine,
    event,
    make_url,
    select,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.util import LRUCache

from thresher.model.errors import ThresherError, UsageError
from thresher.store import checkpoints, driver_errors
from thresher.store.postgres import connections
from thresher.store.schema.base import prepare_for_postgres

T = TypeVar("T")
_Row = dict[str, Any]

_LOCK_SECONDS = 300
_LOCK_POLL_SECONDS = 0.002
_POSTGRES_NOW = text("SELECT extract(epoch FROM clock_timestamp())::float8")
_BULK_ROWS = 4
_STREAMS = "open streams"
_MOST_WRITERS = 4  # threads, and so connections, for one event loop
# A frozen worker must not keep its locks for ever. Its statements all go by a key, and a plan that
# scans a table while that is small would be kept as it grows.
_WORKER_SETTINGS = (
    "SELECT set_config('idle_in_transaction_session_timeout', '10min', true),"
    " set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)"
)


def database_url(written: str) -> URL:
    """Parse THRESHER_DATABASE_URL, which names PostgreSQL or an SQLite file."""
    if connections.is_postgres(written := written.strip()):
        return connections.parse_url(written)
    try:
        url = make_url(written)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise UsageError(
        "THRESHER_DATABASE_URL is not understood. "
        "Write it like postgresql://user:password@host/database or sqlite:///file.db"
    )


class Database:
    """A pool of connections, whose errors are ThresherErrors with a remedy.

    With `durable` off, a power cut may undo SQLite's last commits, though it damages none.
    PostgreSQL's are always durable, since a worker may outlive the server's crash.
    """

    def __init__(self, url: URL, *, durable: bool = True, name: str = "thresher") -> None:
        self.url = url
        self.is_sqlite = url.drivername == "sqlite"
        self._durable = durable
        self._writers: ThreadPoolExecutor | None = None
        if self.is_sqlite:
            self._log = checkpoints.log_of(url.database or "")
            options = {"isolation_level": None, "timeout": _LOCK_SECONDS}
        else:
            prepare_for_postgres()
            # SQLAlchemy would read the ports of several hosts in a way of its own.
            url, options = url.set(query={}), connections.driver_arguments(url, name)
        self._engine = create_engine(
            url,
            connect_args=options,
            execution_options={"compiled_cache": _COMPILED_CACHE},
            hide_parameters=True,
            pool_size=_MOST_WRITERS,
            max_overflow=-1,
        )
        prepare = self._prepare_sqlite if self.is_sqlite else connections.detect_pooler
        event.listen(self._engine, "connect", prepare, insert=not self.is_sqlite)

    def _prepare_sqlite(self, connection: sqlite3.Connection, _: object) -> None:
        # On macOS a plain fsync leaves the data in the drive's cache. Elsewhere these do nothing.
        connection.execute("PRAGMA fullfsync = ON")
        connection.execute("PRAGMA checkpoint_fullfsync = ON")
        for _attempt in self._lock_attempts():
            # Two processes that make one new file do not wait for each other here.
            if _unless_locked(connection, "PRAGMA journal_mode = WAL"):
                break
            time.sleep(_LOCK_POLL_SECONDS)
        connection.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'NORMAL'}")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA cache_size = -32000")
        checkpoints.turn_off_automatic(connection)

    def close(self) -> None:
        """Close the connections, as must be done before a fork. The next use opens new ones."""
        if self._writers:
            self._writers.shutdown()
            self._writers = None
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Yield a connection on which nothing is committed."""
        with (
            self._explain_errors(),
            driver_errors.preserving_interrupts(),
            self._engine.connect() as conn,
        ):
            streams = conn.info[_STREAMS] = set()
            try:
                yield conn
            except BaseException:
                # The traceback would keep them open until after their connection has closed.
                for result in list(streams):
                    result.close()
                raise

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Yield a transaction that commits as the block ends. On SQLite it is the only writer."""
        with self.read() as conn:
            for _ in self._lock_attempts():
                if self._begin(conn):
                    break
                time.sleep(_LOCK_POLL_SECONDS)
            yield conn
            self._commit(conn)

    async def transact(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a write transaction, and let the event loop run while it waits."""
        if not self.is_sqlite:
            self._writers = self._writers or ThreadPoolExecutor(_MOST_WRITERS)
            return await asyncio.wrap_future(self._writers.submit(self._transact, work))
        # In a thread, each statement would queue for the GIL while it holds the only write lock.
        with self.read() as conn:
            for _ in self._lock_attempts():
                if self._begin(conn):
                    break
                await asyncio.sleep(_LOCK_POLL_SECONDS)
            result = work(conn)
            self._commit(conn)
            return result

    def _transact(self, work: Callable[[Connection], T]) -> T:
        with self.write() as conn:
            conn.exec_driver_sql(_WORKER_SETTINGS)
            return work(conn)

    def _begin(self, conn: Connection) -> bool:
        if not self.is_sqlite:
            return True
        driver: Any = conn.connection.driver_connection
        driver.execute("PRAGMA busy_timeout = 0")
        try:
            begun = _unless_locked(driver, "BEGIN IMMEDIATE")
        finally:
            driver.execute(f"PRAGMA busy_timeout = {_LOCK_SECONDS * 1000}")
        if begun:
            conn.begin()
        return begun

    def _commit(self, conn: Connection) -> None:
        conn.commit()
        if self.is_sqlite:
            checkpoints.run_if_due(conn, self._log)

    def _lock_attempts(self) -> Iterator[None]:
        deadline = time.monotonic() + _LOCK_SECONDS
        while time.monotonic() < deadline:
            yield
        raise ThresherError(f"another program keeps {self.url.database} locked. Close it.")

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            raise driver_errors.explain(error, self.url) from error


def _unless_locked(connection: sqlite3.Connection, statement: str) -> bool:
    try:
        connection.execute(statement)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def now(conn: Connection) -> float:
    """Return the time by the database's clock, which is the one that a fleet agrees on."""
    if conn.dialect.name == "sqlite":
        return time.time()
    return float(conn.execute(_POSTGRES_NOW).scalar_one())


def unlocked(key: Column[Any], *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """Return a condition for the matching rows that no other transaction has locked."""
    free = select(key).where(*conditions).with_for_update(key_share=True, skip_locked=True)
    return key.in_(free.correlate(None))


def upsert(dialect: str, table: Table) -> Any:
    """Return the dialect's INSERT, which takes ON CONFLICT."""
    if dialect == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


@cache
def _insert_ignoring(dialect: str, table: Table) -> Any:
    return upsert(dialect, table).on_conflict_do_nothing()


@cache
def _insert_updating(dialect: str, table: Table, *, adds: bool) -> Any:
    insert = upsert(dialect, table)
    new = {column: insert.excluded[column.name] for column in table.c if not column.primary_key}
    values = {old.name: old + new[old] if adds else new[old] for old in new}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)


def insert_new(conn: Connection, table: Table, rows: Sequence[_Row]) -> None:
    """Insert rows, leaving those that are there already as they are."""
    execute_many(conn, _insert_ignoring(conn.dialect.name, table), rows)


def insert_or_replace(conn: Connection, table: Table, rows: Sequence[_Row]) -> None:
    """Insert rows, overwriting those with the same primary key."""
    execute_many(conn, _insert_updating(conn.dialect.name, table, adds=False), rows)


def insert_or_add(conn: Connection, table: Table, rows: Sequence[_Row]) -> None:
    """Insert rows of totals, adding each to the row with the same primary key if there is one."""
    execute_many(conn, _insert_updating(conn.dialect.name, table, adds=True), rows)


def execute_many(conn: Connection, statement: Any, rows: Sequence[_Row]) -> None:
    """Execute a statement for each row. Reuse the statement object, as each is compiled anew."""
    if len(rows) >= _BULK_ROWS:
        _execute_in_bulk(conn, statement, rows)
    elif rows:
        conn.execute(statement, rows)


def run_as_written(conn: Connection, *sql: str) -> None:
    """Execute SQL that holds a user's names, in which % and : must not be taken for parameters."""
    for statement in sql:
        conn.exec_driver_sql(statement, execution_options={"no_parameters": True}).close()


def stream(conn: Connection, query: Any, at_a_time: int = 1000) -> Iterator[Any]:
    """Yield the rows of a query, in flat memory."""
    with conn.execute(query.execution_options(yield_per=at_a_time)) as result:
        (streams := conn.info.get(_STREAMS, set())).add(result)
        try:
            for some in result.partitions():
                yield from some
        finally:
            streams.discard(result)


def batches(items: Iterable[T], size: int = 1000) -> Iterator[list[T]]:
    """Split items into lists of at most `size`."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


class _Compiled(NamedTuple):
    sql: str
    constants: _Row  # the statement's own values, and the defaults of its columns
    in_order: Callable[[_Row], Any] | None  # for a driver that takes them by position


@lru_cache(maxsize=128)
def _compile(statement: Any, dialect: Dialect, keys: tuple[str, ...]) -> _Compiled:
    compiled = statement.compile(dialect=dialect, column_keys=keys, for_executemany=True)
    constants = {name: value for name, value in compiled.params.items() if name not in keys}
    constants |= {column.key: column.default.arg for column in compiled.insert_prefetch}
    names = compiled.positiontup if compiled.positional else None
    return _Compiled(str(compiled), constants, names and _picker(names))


def _picker(names: Sequence[str]) -> Callable[[_Row], tuple[Any, ...]]:
    return itemgetter(*names) if len(names) > 1 else lambda row: (row[names[0]],)


def _execute_in_bulk(conn: Connection, statement: Any, rows: Sequence[_Row]) -> None:
    """Hand a statement and its rows straight to the driver.

    SQLAlchemy takes longer to prepare a row than SQLite takes to write it. Both drivers take our
    column types as they are, so nothing is lost by going round it.
    """
    sql, constants, in_order = _compile(statement, conn.dialect, tuple(rows[0]))
    whole = [row | constants for row in rows] if constants else rows
    conn.exec_driver_sql(sql, list(map(in_order, whole) if in_order else whole))


class _SharedCache(LRUCache[Any, Any]):
    """One cache of compiled SQL for all the engines of a process.

    SQLAlchemy keeps one for each engine, and every call of the API opens an engine of its own.
    Compiling the same statements again would be a third of what a small run costs its caller.
    """

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(_for_any_engine(key), default)

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(_for_any_engine(key), value)


def _for_any_engine(key: tuple[Any, ...]) -> tuple[Any, ...]:
    """Replace the engine's own dialect in a cache key by its server's name and version."""
    return tuple(
        (part.name, part.server_version_info) if isinstance(part, Dialect) else part for part in key
    )


_COMPILED_CACHE = _SharedCache(1000)
