"""The optional ClickHouse sink: a copy of the fetch log and of page changes, fed from the outbox.

Its SQL suits ClickHouse 18.16, which has no TTL, as well as current versions.
"""

import base64
import os
import re
import socket
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from thresher.events.destination import DeliveryFailed, Progress, feed
from thresher.home import Home
from thresher.model import jsontext, trust_store
from thresher.model.errors import ThresherError, UsageError
from thresher.model.events import BULK
from thresher.settings import settings
from thresher.store import clock
from thresher.store.database import Database, now
from thresher.store.outbox import consumers, fetch_log
from thresher.store.outbox.consumers import Consumer, Event
from thresher.store.outbox.fetch_log import CHANGES, FETCHES, SINK

VARIABLE = "THRESHER_CLICKHOUSE_URL"
_PORTS = {"http": 8123, "https": 8443}
_URL_PARTS = ("user", "password", "database")
_NOT_UNDERSTOOD = (
    f"{VARIABLE} is not understood. Write it like http://user:password@host:8123/database, "
    "with any / ? # or % in the password escaped, or put that in THRESHER_CLICKHOUSE_PASSWORD."
)

_TIMEOUT = 20
_LONGEST_REPLY = 1 << 16
_REFUSAL = re.compile(r"Code: (\d+)[.,] (?:.*?DB::Exception: )?(.*?)(?:, e\.what\(\).*)?$", re.M)
_REMEDIES = {
    **dict.fromkeys(("192", "193", "194", "195", "516"), "Check its user and password."),
    **dict.fromkeys(("164", "291", "497"), "Let its user create, read and write the tables."),
}

_KEPT_DAYS = 400

_COMMON_COLUMNS = (
    "time DateTime('UTC'), source String, run Int64, job Int64, "
    "url String, host String, page String"
)
_COLUMNS = {
    FETCHES: "level String, outcome String, status Int32, seconds Float64, "
    "credits Int64, error String",
    CHANGES: "old_fingerprint String, new_fingerprint String",
}
_WEEK = "toYYYYMMDD(toMonday(time))"
# A fleet's month of fetches could be over the size that ClickHouse agrees to drop.
_PARTITIONS = {FETCHES: _WEEK, CHANGES: "toYYYYMM(time)"}
_VIEW_FILTERS = {FETCHES: f"WHERE time >= now() - {_KEPT_DAYS * 86_400}", CHANGES: ""}

_EVENTS_AT_ONCE = 500


@dataclass(frozen=True)
class Address:
    """Where a ClickHouse server is, and how to log in to it."""

    is_secure: bool
    host: str
    port: int
    database: str  # safe between quotes in SQL
    user: str
    password: str = field(repr=False)

    def __str__(self) -> str:
        return f"ClickHouse at {self.host}:{self.port}"


def is_configured() -> bool:
    """Return True if THRESHER_CLICKHOUSE_URL is set, even to something wrong."""
    return bool(settings.clickhouse.url.strip())


def configured_address() -> Address:
    """Parse the sink's settings. No error repeats the URL, which may hold a password."""
    given = settings.clickhouse
    if not (url := given.url.strip()):
        raise UsageError(f"{VARIABLE} is not set. Set it like http://localhost:8123/thresher")
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        port, query = parts.port or _PORTS[parts.scheme], dict(parse_qsl(parts.query))
    except (KeyError, ValueError):
        raise UsageError(_NOT_UNDERSTOOD) from None
    is_whole = parts.scheme in _PORTS and not parts.fragment and "@" not in parts.path
    if not is_whole or not re.fullmatch(r"[\w.:-]+", host) or query.keys() - set(_URL_PARTS):
        raise UsageError(_NOT_UNDERSTOOD)
    in_url = (parts.username, parts.password, parts.path.strip("/"))
    user, password, database = (
        getattr(given, name) or unquote(written or "") or query.get(name, "")
        for name, written in zip(_URL_PARTS, in_url, strict=True)
    )
    if not re.fullmatch(r"[\w-]{0,100}", database, re.ASCII):
        raise UsageError("the name of ClickHouse's database has letters, digits, _ and - only.")
    is_secure = parts.scheme == "https"
    return Address(is_secure, host, port, database or "thresher", user or "default", password)


class _Unavailable(DeliveryFailed):
    """ClickHouse cannot be reached, or refuses a statement."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(f"{cause}: {detail}", steady=True)


class Client:
    """Runs SQL over ClickHouse's HTTP interface, all of it within `seconds` of its creation."""

    def __init__(self, address: Address, seconds: float) -> None:
        self.address = address
        self._deadline = time.monotonic() + seconds

    def version(self) -> str:
        """Return the server's version, which proves that it is ClickHouse.

        Some other server would answer 200 to the rows too, and they would be lost.
        """
        reply_text = self.query("SELECT version()")
        if not re.fullmatch(r"\d+\.\d+[\w.-]*", reply_text):
            raise self._not_clickhouse(200)
        return reply_text

    def execute(self, sql: str, rows: bytes = b"") -> None:
        """Run a statement that has no result. Raises DeliveryFailed."""
        if self.query(sql, rows):
            raise self._not_clickhouse(200)

    def query(self, sql: str, rows: bytes = b"") -> str:
        """Run a statement, and return its result as text. Raises DeliveryFailed."""
        try:
            status, reply_text = self._post(sql, rows)
        except (OSError, HTTPException) as error:
            is_late = isinstance(error, TimeoutError) or time.monotonic() >= self._deadline
            cause = getattr(error, "strerror", None) or "no proper answer"
            raise _Unavailable(
                f"cannot reach {self.address}",
                f"{'no answer in time' if is_late else cause}. "
                f"Check that it is up, and {VARIABLE}.",
            ) from None
        if refusal := _REFUSAL.search(reply_text):
            code, why = refusal[1], jsontext.storable(refusal[2])
            if self.address.password:
                why = why.replace(self.address.password, "…")
            remedy = _REMEDIES.get(code, "See its log.")
            raise _Unavailable(
                f"{self.address} refuses, with code {code}", f"{why[:200]}. {remedy}"
            )
        if status != 200:
            raise self._not_clickhouse(status)
        return reply_text.strip()

    def _not_clickhouse(self, status: int) -> _Unavailable:
        return _Unavailable(
            f"cannot reach {self.address}",
            f"something else answers there, with HTTP {status}. "
            f"Check that {VARIABLE} names its HTTP port.",
        )

    def _post(self, sql: str, rows: bytes) -> tuple[int, str]:
        address, seconds = self.address, min(self._deadline - time.monotonic(), _TIMEOUT)
        if seconds <= 0:
            raise TimeoutError
        login = base64.b64encode(os.fsencode(f"{address.user}:{address.password}")).decode()
        headers = {"Authorization": f"Basic {login}", "User-Agent": "thresher"}
        path = "/?" + urlencode({"query": sql, "wait_end_of_query": 1})
        with closing(_connection(address, seconds)) as connection:
            connection.connect()
            # The socket's own timeout starts again with each byte.
            alarm = threading.Timer(seconds, _shut_down, [connection.sock])
            alarm.daemon = True
            alarm.start()
            try:
                connection.request("POST", path, rows, headers)
                with connection.getresponse() as reply:
                    return reply.status, reply.read(_LONGEST_REPLY).decode(errors="replace")
            finally:
                alarm.cancel()


def _connection(address: Address, seconds: float) -> HTTPConnection:
    if not address.is_secure:
        return HTTPConnection(address.host, address.port, timeout=seconds)
    context = trust_store.context()
    return HTTPSConnection(address.host, address.port, timeout=seconds, context=context)


def _shut_down(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class _Tables:
    """The sink's tables and views.

    A row that is sent again has the same key, and the views show one row for each key.
    """

    def __init__(self, client: Client) -> None:
        self._client, self._database = client, client.address.database

    def create(self) -> None:
        """Create only what is missing, so that the user need not keep the right to create."""
        client, database = self._client, self._database
        client.version()
        found = client.query(
            f"SELECT name FROM system.tables WHERE database = '{database}'"
        ).split()
        if not (found or client.query(f"SELECT 1 FROM system.databases WHERE name = '{database}'")):
            client.execute(f"CREATE DATABASE IF NOT EXISTS `{database}`")
        for name, columns in _COLUMNS.items():
            if f"{name}_raw" not in found:
                client.execute(
                    f"CREATE TABLE IF NOT EXISTS {self._raw_table(name)} "
                    f"({_COMMON_COLUMNS}, {columns}, event Int64, item UInt32) "
                    f"ENGINE = ReplacingMergeTree() PARTITION BY {_PARTITIONS[name]} "
                    "ORDER BY (source, time, event, item)"
                )
            if name not in found:
                client.execute(
                    f"CREATE VIEW IF NOT EXISTS `{database}`.{name} "
                    f"AS SELECT * FROM {self._raw_table(name)} FINAL {_VIEW_FILTERS[name]}"
                )

    def insert(self, events: Sequence[Event]) -> None:
        for name in _COLUMNS:
            lines = [
                line for event in events if event.type == BULK for line in _json_rows(event, name)
            ]
            if lines:
                sql = f"INSERT INTO {self._raw_table(name)} FORMAT JSONEachRow"
                self._client.execute(sql, b"\n".join(lines))

    def expire(self, at: float) -> None:
        """Drop each week of the fetch log that is wholly too old at that time."""
        last = datetime.fromtimestamp(at, UTC).date() - timedelta(_KEPT_DAYS)
        monday, table = last - timedelta(last.weekday()), self._raw_table(FETCHES)
        start = f"toDateTime('{monday} 00:00:00', 'UTC')"
        old = f"SELECT DISTINCT {_WEEK} FROM {table} WHERE time < {start}"
        for week in filter(str.isdecimal, self._client.query(old).split()):
            self._client.execute(f"ALTER TABLE {table} DROP PARTITION {week}")

    def _raw_table(self, name: str) -> str:
        return f"`{self._database}`.{name}_raw"


def _json_rows(event: Event, table: str) -> list[bytes]:
    about = {"time": int(event.at), "source": event.source, "run": event.run, "event": event.id}
    rows = enumerate(event.data[table])
    return [jsontext.encode(about | row | {"item": item}) for item, row in rows]


def subscribe(home: Home) -> None:
    """Start the sink's cursor if its URL is set, even wrongly. Runs then log their fetches."""
    if is_configured():
        with home.open() as database:
            _subscribe(database)


def deliver(home: Home, seconds: float = 5) -> list[str]:
    """Send the rows that wait, starting no batch after `seconds`. Return the problems, in words."""
    if not (is_configured() and home.exists):
        return []
    with home.open() as database:
        _subscribe(database)
        with database.read() as conn:
            asked_at = now(conn)  # other runs may go on adding rows for ever
        deadline, pauses = time.monotonic() + seconds, iter(consumers.REREAD_PAUSES)
        try:
            feed(database, _Sink(database, seconds))
            while _has_backlog(database, asked_at) and (left := deadline - time.monotonic()) > 0:
                time.sleep(min(next(pauses, 1), left))
                feed(database, _Sink(database, max(left, 1)))
        except (DeliveryFailed, UsageError) as error:
            return [f"{error} Nothing is lost. To send what waits: thresher clickhouse sync"]
        if _has_backlog(database, asked_at):
            return ["Rows still wait for ClickHouse. To send them: thresher clickhouse sync"]
    return []


def deliver_due(home: Home) -> None:
    """Send the rows that wait, unless the sink is backing off. The scheduler calls this.

    It raises the same error for as long as a failure lasts, so that it is logged once.
    """
    if not is_configured():
        return
    with home.open() as database:
        state = _subscribe(database)
        with database.read() as conn:
            has_work = state.failures or consumers.is_behind(conn, state.cursor)
            is_due = has_work and state.retry_at <= now(conn)
        if is_due:
            with suppress(DeliveryFailed):
                feed(database, _Sink(database, _TIMEOUT))
            state = _subscribe(database)
    if state.failures:
        raise ThresherError(f"{state.error} Its rows wait in the outbox.")


def _subscribe(database: Database) -> Consumer:
    """Return the sink's consumer, creating it if there is none."""
    with database.read() as conn:
        if state := consumers.find(conn, SINK):
            return state
    with database.write() as conn:
        consumers.create(conn, SINK)
        state = consumers.find(conn, SINK)
    assert state is not None
    return state


def _has_backlog(database: Database, before: float) -> bool:
    with database.read() as conn:
        state = consumers.find(conn, SINK)
        since = state and fetch_log.backlog(conn, state.cursor).since
    return since is not None and since <= before


class _Sink:
    """ClickHouse as a `Destination`, which starts no batch after `seconds`."""

    consumer = SINK
    first_wait, longest_wait = 2.0, 60.0

    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self._deadline = database, time.monotonic() + seconds
        self._tables = _Tables(Client(configured_address(), seconds + min(seconds, _TIMEOUT)))

    def send(self, state: Consumer) -> Generator[Progress, None, None]:
        self._tables.create()
        cursor = state.cursor
        while time.monotonic() < self._deadline:
            with self._database.read() as conn:
                events = consumers.read(conn, cursor, _EVENTS_AT_ONCE, bulk=True)
            if events:
                self._tables.insert(events)
                cursor = events[-1].passed
                yield Progress(cursor, on_commit=partial(fetch_log.delete_sent, sent=events))
            if len(events) < _EVENTS_AT_ONCE:  # ClickHouse wants few inserts, and large
                break
        clock.handle_jumps(self._database)
        with self._database.read() as conn:
            at = now(conn) - clock.doubted_seconds(conn)
        self._tables.expire(at)
        yield Progress(cursor)  # which clears an earlier failure, even if nothing waited
