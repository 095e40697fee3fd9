"""The events that carry fetch attempts and page changes to the ClickHouse sink.

One event holds all of a commit's rows, whole, so that nothing else has to be kept for the sink.
"""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select

from thresher.model import jsontext, urls
from thresher.model.events import BULK
from thresher.model.job import Result
from thresher.model.run import Run
from thresher.model.table import Row
from thresher.store.accounts import privacy
from thresher.store.outbox import consumers, producer
from thresher.store.outbox.consumers import Cursor, Event
from thresher.store.schema import events, outbox_tables

SINK = "clickhouse"  # its name as a consumer
FETCHES, CHANGES = "fetch_log", "page_changes"

_LONGEST_ERROR = 500
_NAME = outbox_tables.consumers.c.name
_SINK = select(_NAME).where(_NAME == SINK)


def emit(conn: Connection, run: Run, results: Sequence[Result], at: float) -> None:
    """Add one event with the rows of a worker's commit, if the database has a sink."""
    if not results or conn.execute(_SINK).first() is None:
        return
    if privacy.is_private(conn, run.source_id):
        return
    rows = {
        FETCHES: [_fetch(result) for result in results if result.level],
        CHANGES: [change for result in results if (change := _change(result, at))],
    }
    if any(rows.values()):
        txid = producer.txid(conn)
        about = {"txid": txid, "at": at, "source_id": run.source_id, "run_id": run.id}
        conn.execute(insert(events).values(type=BULK, data=jsontext.dumps(rows), **about))


def backlog(conn: Connection, cursor: Cursor) -> consumers.Backlog:
    """Count the batches that lie past the sink's cursor."""
    return consumers.backlog(conn, cursor, [BULK])


def delete_sent(conn: Connection, sent: Sequence[Event]) -> None:
    """Delete the batches of rows that the sink has taken, since no other consumer wants them."""
    conn.execute(delete(events).where(events.c.id.in_([e.id for e in sent if e.type == BULK])))


def remove_sink(conn: Connection) -> int:
    """Remove the sink's consumer and its batches. Return how many were never sent."""
    consumers.remove(conn, SINK)
    return conn.execute(delete(events).where(events.c.type == BULK)).rowcount


def _page(result: Result) -> Row:
    job = result.job
    url = jsontext.storable(job.request.url)
    return {"job": job.id, "url": url, "host": urls.host_of(url), "page": job.page_kind}


def _fetch(result: Result) -> Row:
    reason = result.failure.reason if result.failure else ""
    return _page(result) | {
        "level": result.level,
        "outcome": result.fetched_as or result.outcome,
        "status": result.status or 0,
        "seconds": round(result.seconds, 4),
        "credits": result.credits,
        "error": jsontext.storable(reason[:_LONGEST_ERROR]),
    }


def _change(result: Result, at: float) -> Row | None:
    known, recrawl = result.job.known, result.recrawl
    if not (known and result.reading and recrawl and recrawl.changed_at == at):
        return None
    before, after = known.recrawl.fingerprint or b"", recrawl.fingerprint or b""
    return _page(result) | {"old_fingerprint": before.hex(), "new_fingerprint": after.hex()}
