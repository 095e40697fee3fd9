"""Events for programs: a JSON object for each, and a publication's changes in batches."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice

from thresher.events.webhooks import derived, settings
from thresher.events.webhooks.messages import (
    Message,
    RepairOf,
    changes_of,
    events_after,
    message,
    moment,
    with_repair,
)
from thresher.model import events, jsontext
from thresher.model.table import Row
from thresher.store.database import Database
from thresher.store.outbox.consumers import Cursor, Event
from thresher.store.outbox.webhooks import Webhook

_MOST_CHANGES = 100
_MOST_BYTES = 64_000


def shown(event: Event) -> Row:
    about = {"event": event.id, "source": event.source or None, "run": event.run}
    return {"type": event.type, "timestamp": moment(event.at), **about, "data": event.data}


def notice(type: str, text: str) -> bytes:
    about = dict.fromkeys(("event", "source", "run"))
    when = moment(time.time())
    return jsontext.encode({"type": type, "timestamp": when, **about, "data": {"message": text}})


def messages(
    database: Database, hook: Webhook, cursor: Cursor, _: bool, repair_of: RepairOf
) -> Generator[Message, None, None]:
    types = settings.types_of(hook.events)
    saved = cursor
    for event in events_after(database, cursor):
        if not hook.sources or event.source in hook.sources:
            if event.type == events.RECORDS_CHANGED and settings.RECORD_CHANGED in types:
                yield from _changes(database, event, cursor)
            for told, passed in derived.of(database, event, types, cursor, repair_of):
                yield message(told, passed, jsontext.encode(shown(told)), told.type)
            if event.type in types:
                saved = event.passed
                yield message(event, saved, jsontext.encode(shown(with_repair(event, repair_of))))
        cursor = event.passed
    if cursor != saved:
        yield Message(cursor)


def _changes(database: Database, event: Event, cursor: Cursor) -> Iterator[Message]:
    about = {name: event.data.get(name) for name in ("publication", "rollback")}
    with closing(changes_of(database, event)) as every:
        for batch in _batches(islice(every, cursor.item, None)):
            cursor = cursor._replace(item=cursor.item + len(batch))
            part = event._replace(type=settings.RECORD_CHANGED, data=about | {"changes": batch})
            yield message(part, cursor, jsontext.encode(shown(part)), cursor.item)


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
