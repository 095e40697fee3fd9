"""A webhook's message, and the reading of the outbox that both formats share."""

from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

from thresher.model import events as types
from thresher.model.ids import digest
from thresher.model.table import Row
from thresher.publish import changes
from thresher.store.database import Database
from thresher.store.outbox import consumers
from thresher.store.outbox.consumers import Cursor, Event

RepairOf = Callable[[int], Row | None]  # from a run's id


class Message(NamedTuple):
    """One request to a webhook."""

    cursor: Cursor  # where the cursor stands once it is delivered
    id: str = ""
    about: str = ""
    body: bytes = b""  # without one, it only moves the cursor


def new_message(event: Event, cursor: Cursor, body: bytes, part: object = "") -> Message:
    """Make the message for an event, or for one `part` of it.

    Its id is the same on every attempt, and the event's time tells two databases' events apart.
    """
    id = digest(str(event.id), repr(event.at), str(part)).hex()
    what = f"{event.type} of {event.source}" if event.source else event.type
    return Message(cursor, f"msg_{id}", f"event {event.id} ({what})", body)


def events_after(database: Database, cursor: Cursor) -> Iterator[Event]:
    """Yield the events after a cursor, holding no transaction between batches."""
    while True:
        with database.read() as conn:
            events = consumers.read(conn, cursor)
        if not events:
            return
        yield from events
        cursor = events[-1].passed


def with_repair(event: Event, repair_of: RepairOf) -> Event:
    """Add the proposed repair to a `run.held`, which is written before there is one."""
    if event.type != types.RUN_HELD or event.run is None:
        return event
    return event._replace(data=event.data | {"repair": repair_of(event.run)})


def changes_of(database: Database, event: Event) -> Generator[Row, None, None]:
    """Yield the changed records behind a `records.changed`, always in the same order."""
    with database.read() as conn:
        yield from changes.of_publication(conn, event.source_id, event.data["publication"])
