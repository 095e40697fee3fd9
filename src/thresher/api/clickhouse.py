"""Feed the ClickHouse sink by hand, look at it, or retire it."""

from datetime import UTC, datetime

from thresher.api.lookup import Folder
from thresher.events import clickhouse
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.table import Row
from thresher.store.outbox import consumers, fetch_log


def sync_clickhouse(seconds: float = 60, home: Folder = None) -> list[str]:
    """Start the sink if it is new, and send what waits. Returns the problems."""
    clickhouse.configured_address()
    place = Home.find(home)
    clickhouse.subscribe(place)
    return clickhouse.deliver(place, seconds)


def clickhouse_status(home: Folder = None) -> Row | None:
    """Return the sink's backlog, in batches, and its last error. None if there is no sink."""
    place = Home.find(home)
    if not place.exists:
        return None
    with place.open() as database, database.read() as conn:
        if (state := consumers.find(conn, fetch_log.SINK)) is None:
            return None
        batches, since = fetch_log.backlog(conn, state.cursor)
    return {
        "backlog": batches,
        "waiting_since": since and datetime.fromtimestamp(since, UTC),
        "failures": state.failures,
        "last_error": state.error,
        "last_error_at": state.error_at and datetime.fromtimestamp(state.error_at, UTC),
    }


def remove_clickhouse(home: Folder = None) -> int:
    """Stop logging for the sink, and drop its backlog, whose size is returned."""
    if clickhouse_status(home) is None:
        raise UsageError("there is no ClickHouse sink to remove.")
    with Home.find(home).open() as database, database.write() as conn:
        return fetch_log.remove_sink(conn)
