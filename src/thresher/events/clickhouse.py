"""Feed ClickHouse from the outbox. Its cursor moves only past rows that the server has taken."""

import base64
import os
import re
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from thresher.home import Home
from thresher.model import jsontext, trust_store
from thresher.model.errors import Away, ThresherError, UsageError
from thresher.model.events import BULK
from thresher.source.environment import read_environment
from thresher.store import clock
from thresher.store.database import Database, now
from thresher.store.outbox import consumers, fetch_log
from thresher.store.outbox.consumers import Consumer, Event, LostLease
from thresher.store.outbox.fetch_log import CHANGES, FETCHES, SINK

VARIABLE = "THRESHER_CLICKHOUSE_URL"
_PORTS = {"http": 8123, "https": 8443}
_PARTS = {"user": "USER", "password": "PASSWORD", "database": "DATABASE"}
_NOT_UNDERSTOOD = (
    f"{VARIABLE} is not understood. Write it like http://user:password@host:8123/database, "
    "with any / ? # or % in the password escaped, or put that in THRESHER_CLICKHOUSE_PASSWORD."
)


@dataclass(frozen=True)
class Address:
    is_secure: bool
    host: str
    port: int
    database: str  # safe between quotes in SQL
    user: str
    password: str = field(repr=False)

    def __str__(self) -> str:
        return f"ClickHouse at {self.host}:{self.port}"


def is_configured() -> bool:
    return bool(read_environment(None).get(VARIABLE, "").strip())


def configured_address() -> Address:
    """No error repeats the URL, which may hold a password."""
    environment = read_environment(None)
    if not (url := environment.get(VARIABLE, "").strip()):
        raise UsageError(f"{VARIABLE} is not set. Set it like http://localhost:8123/thresher")
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        port, query = parts.port or _PORTS[parts.scheme], dict(parse_qsl(parts.query))
    except (KeyError, ValueError):
        raise UsageError(_NOT_UNDERSTOOD) from None
    is_whole = parts.scheme in _PORTS and not parts.fragment and "@" not in parts.path
    if not is_whole or not re.fullmatch(r"[\w.:-]+", host) or query.keys() - set(_PARTS):
        raise UsageError(_NOT_UNDERSTOOD)
    in_url = (parts.username, parts.password, parts.path.strip("/"))
    user, password, database = (
        environment.get(f"THRESHER_CLICKHOUSE_{_PARTS[name]}")
        or unquote(written or "")
        or query.get(name, "")
        for name, written in zip(_PARTS, in_url, strict=True)
    )
    if not re.fullmatch(r"[\w-]{0,100}", database, re.ASCII):
        raise UsageError("the name of ClickHouse's database has letters, digits, _ and - only.")
    is_secure = parts.scheme == "https"
    return Address(is_secure, host, port, database or "thresher", user or "default", password)


TIMEOUT = 20
_LONGEST_REPLY = 1 << 16
_REFUSAL = re.compile(r"Code: (\d+)[.,] (?:.*?DB::Exception: )?(.*?)(?:, e\.what\(\).*)?$", re.M)
_REMEDIES = {
    **dict.fromkeys(("192", "193", "194", "195", "516"), "Check its user and password."),
    **dict.fromkeys(("164", "291", "497"), "Let its user create, read and write the tables."),
}


class SinkAway(Away):
    """What comes before the first ": " of its message stays the same while its cause does."""


class Client:
    def __init__(self, address: Address, seconds: float) -> None:
        self.address = address
        self._deadline = time.monotonic() + seconds

    def version(self) -> str:
        """Some other server would say 200 to the rows too, and they would be lost."""
        said = self.ask("SELECT version()")
        if not re.fullmatch(r"\d+\.\d+[\w.-]*", said):
            raise self._stranger(200)
        return said

    def tell(self, sql: str, rows: bytes = b"") -> None:
        if self.ask(sql, rows):
            raise self._stranger(200)

    def ask(self, sql: str, rows: bytes = b"") -> str:
        try:
            status, said = self._post(sql, rows)
        except (OSError, HTTPException) as error:
            is_late = isinstance(error, TimeoutError) or time.monotonic() >= self._deadline
            cause = getattr(error, "strerror", None) or "no proper answer"
            raise SinkAway(
                f"cannot reach {self.address}: {'no answer in time' if is_late else cause}. "
                f"Check that it is up, and {VARIABLE}."
            ) from None
        if refusal := _REFUSAL.search(said):
            code, why = refusal[1], jsontext.storable(refusal[2])
            if self.address.password:
                why = why.replace(self.address.password, "…")
            remedy = _REMEDIES.get(code, "See its log.")
            raise SinkAway(f"{self.address} refuses, with code {code}: {why[:200]}. {remedy}")
        if status != 200:
            raise self._stranger(status)
        return said.strip()

    def _stranger(self, status: int) -> SinkAway:
        return SinkAway(
            f"cannot reach {self.address}: something else answers there, with HTTP {status}. "
            f"Check that {VARIABLE} names its HTTP port."
        )

    def _post(self, sql: str, rows: bytes) -> tuple[int, str]:
        address, seconds = self.address, min(self._deadline - time.monotonic(), TIMEOUT)
        if seconds <= 0:
            raise TimeoutError
        login = base64.b64encode(os.fsencode(f"{address.user}:{address.password}")).decode()
        headers = {"Authorization": f"Basic {login}", "User-Agent": "thresher"}
        path = "/?" + urlencode({"query": sql, "wait_end_of_query": 1})
        with closing(_connection(address, seconds)) as connection:
            connection.connect()
            # The socket's own timeout starts again with each byte.
            alarm = threading.Timer(seconds, _cut, [connection.sock])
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


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


KEPT_DAYS = 400

_SHARED = (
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
_SHOWN = {FETCHES: f"WHERE time >= now() - {KEPT_DAYS * 86_400}", CHANGES: ""}


class Tables:
    """A row that is sent again has the same key, and the views show one row for each key."""

    def __init__(self, client: Client) -> None:
        self._client, self._database = client, client.address.database

    def create(self) -> None:
        """Only what is missing, so that its user need not keep the right to."""
        client, database = self._client, self._database
        client.version()
        found = client.ask(f"SELECT name FROM system.tables WHERE database = '{database}'").split()
        if not (found or client.ask(f"SELECT 1 FROM system.databases WHERE name = '{database}'")):
            client.tell(f"CREATE DATABASE IF NOT EXISTS `{database}`")
        for name, columns in _COLUMNS.items():
            if f"{name}_raw" not in found:
                client.tell(
                    f"CREATE TABLE IF NOT EXISTS {self._raw(name)} "
                    f"({_SHARED}, {columns}, event Int64, item UInt32) "
                    f"ENGINE = ReplacingMergeTree() PARTITION BY {_PARTITIONS[name]} "
                    "ORDER BY (source, time, event, item)"
                )
            if name not in found:
                client.tell(
                    f"CREATE VIEW IF NOT EXISTS `{database}`.{name} "
                    f"AS SELECT * FROM {self._raw(name)} FINAL {_SHOWN[name]}"
                )

    def insert(self, events: Sequence[Event]) -> None:
        for name in _COLUMNS:
            lines = [line for one in events if one.type == BULK for line in _lines(one, name)]
            if lines:
                sql = f"INSERT INTO {self._raw(name)} FORMAT JSONEachRow"
                self._client.tell(sql, b"\n".join(lines))

    def expire(self, at: float) -> None:
        """Drop each week of the fetch log that is wholly too old at that time."""
        last = datetime.fromtimestamp(at, UTC).date() - timedelta(KEPT_DAYS)
        monday, table = last - timedelta(last.weekday()), self._raw(FETCHES)
        start = f"toDateTime('{monday} 00:00:00', 'UTC')"
        old = f"SELECT DISTINCT {_WEEK} FROM {table} WHERE time < {start}"
        for week in filter(str.isdecimal, self._client.ask(old).split()):
            self._client.tell(f"ALTER TABLE {table} DROP PARTITION {week}")

    def _raw(self, name: str) -> str:
        return f"`{self._database}`.{name}_raw"


def _lines(event: Event, table: str) -> list[bytes]:
    about = {"time": int(event.at), "source": event.source, "run": event.run, "event": event.id}
    rows = enumerate(event.data[table])
    return [jsontext.encode(about | row | {"item": item}) for item, row in rows]


_EVENTS_AT_ONCE = 500
_FIRST_WAIT, _LONGEST_WAIT = 2, 60


def subscribe(home: Home) -> None:
    """From now on every run logs its fetches, even if the URL has yet to be mended."""
    if is_configured():
        with home.open() as database:
            _subscribed(database)


def feed(home: Home, seconds: float = 5) -> list[str]:
    """Send what waits, starting no batch after that long. Returns the problems, in words."""
    if not (is_configured() and home.exists):
        return []
    with home.open() as database:
        _subscribed(database)
        with database.read() as conn:
            asked_at = now(conn)  # other runs may go on adding rows for ever
        deadline, pauses = time.monotonic() + seconds, iter(consumers.SETTLING)
        try:
            _take_turn(database, seconds)
            while _waiting(database, asked_at) and (left := deadline - time.monotonic()) > 0:
                time.sleep(min(next(pauses, 1), left))
                _take_turn(database, max(left, 1))
        except (SinkAway, UsageError) as error:
            return [f"{error} Nothing is lost. To send what waits: thresher clickhouse sync"]
        if _waiting(database, asked_at):
            return ["Rows still wait for ClickHouse. To send them: thresher clickhouse sync"]
    return []


def feed_due(home: Home) -> None:
    """It raises one same error for as long as a failure lasts, so that it is logged once."""
    if not is_configured():
        return
    with home.open() as database:
        sink = _subscribed(database)
        with database.read() as conn:
            has_work = sink.failures or consumers.is_behind(conn, sink.cursor)
            is_due = has_work and sink.retry_at <= now(conn)
        if is_due:
            with suppress(SinkAway):
                _take_turn(database, TIMEOUT)
            sink = _subscribed(database)
    if sink.failures:
        raise ThresherError(f"{sink.error} Its rows wait in the outbox.")


def _subscribed(database: Database) -> Consumer:
    with database.read() as conn:
        if sink := consumers.find(conn, SINK):
            return sink
    with database.write() as conn:
        consumers.create(conn, SINK)
        sink = consumers.find(conn, SINK)
    assert sink is not None
    return sink


def _waiting(database: Database, before: float) -> bool:
    with database.read() as conn:
        sink = consumers.find(conn, SINK)
        since = sink and fetch_log.backlog(conn, sink.cursor).since
    return since is not None and since <= before


def _take_turn(database: Database, seconds: float) -> None:
    """It does nothing while another process has its turn."""
    deadline = time.monotonic() + seconds
    tables = Tables(Client(configured_address(), seconds + min(seconds, TIMEOUT)))
    with database.write() as conn:
        held = consumers.take(conn, SINK)
    if held is None:
        return
    with suppress(LostLease):
        try:
            tables.create()
            while time.monotonic() < deadline:
                with database.read() as conn:
                    events = consumers.read(conn, held.cursor, _EVENTS_AT_ONCE, bulk=True)
                if events:
                    tables.insert(events)
                    with database.write() as conn:
                        held = fetch_log.passed(conn, held, events)
                if len(events) < _EVENTS_AT_ONCE:  # ClickHouse wants few inserts, and large
                    break
            clock.watch(database)
            with database.read() as conn:
                at = now(conn) - clock.doubted_seconds(conn)
            tables.expire(at)
            with database.write() as conn:
                consumers.advance(conn, held, held.cursor)
        except SinkAway as error:
            _note_failure(database, held, str(error))
            raise
        finally:
            with database.write() as conn:
                consumers.release(conn, held)


def _note_failure(database: Database, held: Consumer, error: str) -> None:
    last = held.error if held.failures else None
    if last and last.partition(": ")[0] == error.partition(": ")[0]:
        error = last
    wait = min(_FIRST_WAIT * 2 ** min(held.failures, 10), _LONGEST_WAIT)
    with database.write() as conn:
        consumers.fail(conn, held, error, wait, refused=False)
