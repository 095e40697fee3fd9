"""The `json` format of webhooks: an object for each event, and changed records in batches."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice

from thresher.events.webhooks import settings
from thresher.events.webhooks.subscription import Message, Subscription
from thresher.model import events, jsontext
from thresher.model.table import Row
from thresher.store.outbox.consumers import Cursor, Event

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


def messages(subscription: Subscription, cursor: Cursor) -> Generator[Message, None, None]:
    """Yield the messages that a webhook is owed after `cursor`."""
    saved, types = cursor, subscription.types
    for event in subscription.events_after(cursor):
        if subscription.covers(event):
            if event.type == events.RECORDS_CHANGED and settings.RECORD_CHANGED in types:
                yield from _change_messages(subscription, event, cursor)
            for derived, after in subscription.derived(event, cursor):
                yield _message(derived, after, derived.type)
            if event.type in types:
                saved = event.passed
                yield _message(subscription.with_repair(event), saved)
        cursor = event.passed
    if cursor != saved:
        yield Message(cursor)


def _message(event: Event, cursor: Cursor, part: object = "") -> Message:
    return Message.of(event, cursor, jsontext.encode(payload(event)), part)


def _change_messages(subscription: Subscription, event: Event, cursor: Cursor) -> Iterator[Message]:
    about = {name: event.data.get(name) for name in ("publication", "rollback")}
    with closing(subscription.changes(event)) as changes:
        for batch in _batches(islice(changes, cursor.item, None)):
            cursor = cursor._replace(item=cursor.item + len(batch))
            part = event._replace(type=settings.RECORD_CHANGED, data=about | {"changes": batch})
            yield _message(part, cursor, cursor.item)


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
