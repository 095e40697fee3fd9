"""Feed ClickHouse from the outbox. Its cursor moves only past rows that the server has taken."""

import time
from contextlib import suppress

from thresher.events.clickhouse import address
from thresher.events.clickhouse.client import TIMEOUT, Client, SinkAway
from thresher.events.clickhouse.tables import Tables
from thresher.home import Home
from thresher.model.errors import ThresherError, UsageError
from thresher.store import clock
from thresher.store.database import Database, now
from thresher.store.outbox import consumers, fetch_log
from thresher.store.outbox.consumers import Consumer, LostLease
from thresher.store.outbox.fetch_log import SINK

_EVENTS_AT_ONCE = 500
_FIRST_WAIT, _LONGEST_WAIT = 2, 60


def subscribe(home: Home) -> None:
    """From now on every run logs its fetches, even if the URL has yet to be mended."""
    if address.is_set():
        with home.open() as database:
            _subscribed(database)


def feed(home: Home, seconds: float = 5) -> list[str]:
    """Send what waits, starting no batch after that long. Returns the problems, in words."""
    if not (address.is_set() and home.exists):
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
    if not address.is_set():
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
    tables = Tables(Client(address.find(), seconds + min(seconds, TIMEOUT)))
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
