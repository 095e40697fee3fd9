"""The `json` format of webhooks: an object for each event, and changed records in batches."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice

from thresher.events.webhooks import derived, settings
from thresher.events.webhooks.messages import (
    Message,
    RepairOf,
    changes_of,
    events_after,
    new_message,
    with_repair,
)
from thresher.model import events, jsontext
from thresher.model.table import Row
from thresher.store.database import Database
from thresher.store.outbox.consumers import Cursor, Event
from thresher.store.outbox.webhooks import Webhook

_MOST_CHANGES = 100
_MOST_BYTES = 64_000


def payload(event: Event) -> Row:
    """Return an event as the JSON object that a receiver gets."""
    about = {"event": event.id, "source": event.source or None, "run": event.run}
    at = datetime.fromtimestamp(event.at, UTC)
    return {"type": event.type, "timestamp": at, **about, "data": event.data}


def notice(type: str, text: str) -> bytes:
    """Return the body of a message about the webhook itself, which no event stands behind."""
    about, at = dict.fromkeys(("event", "source", "run")), datetime.now(UTC)
    return jsontext.encode({"type": type, "timestamp": at, **about, "data": {"message": text}})


def messages(
    database: Database, hook: Webhook, cursor: Cursor, _: bool, repair_of: RepairOf
) -> Generator[Message, None, None]:
    """Yield the messages that the webhook is owed after `cursor`."""
    types = settings.types_of(hook.events)
    saved = cursor
    for event in events_after(database, cursor):
        if not hook.sources or event.source in hook.sources:
            if event.type == events.RECORDS_CHANGED and settings.RECORD_CHANGED in types:
                yield from _change_messages(database, event, cursor)
            for extra, after in derived.derived_events(database, event, types, cursor, repair_of):
                yield new_message(extra, after, jsontext.encode(payload(extra)), extra.type)
            if event.type in types:
                saved = event.passed
                yield new_message(
                    event, saved, jsontext.encode(payload(with_repair(event, repair_of)))
                )
        cursor = event.passed
    if cursor != saved:
        yield Message(cursor)


def _change_messages(database: Database, event: Event, cursor: Cursor) -> Iterator[Message]:
    about = {name: event.data.get(name) for name in ("publication", "rollback")}
    with closing(changes_of(database, event)) as changes:
        for batch in _batches(islice(changes, cursor.item, None)):
            cursor = cursor._replace(item=cursor.item + len(batch))
            part = event._replace(type=settings.RECORD_CHANGED, data=about | {"changes": batch})
            yield new_message(part, cursor, jsontext.encode(payload(part)), cursor.item)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(jsontext.encode(row))
        if len(batch) == _MOST_CHANGES or size >= _MOST_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
