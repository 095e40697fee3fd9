"""What every form of webhook is made from."""

from collections.abc import Callable, Generator, Iterator
from datetime import UTC, datetime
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
    passed: Cursor  # where the cursor stands once it is delivered
    id: str = ""
    about: str = ""
    body: bytes = b""  # without one, it only moves the cursor


def message(event: Event, passed: Cursor, body: bytes, part: object = "") -> Message:
    """Its id is the same on every attempt, and its time tells two databases' events apart."""
    id = digest(str(event.id), repr(event.at), str(part)).hex()
    what = f"{event.type} of {event.source}" if event.source else event.type
    return Message(passed, f"msg_{id}", f"event {event.id} ({what})", body)


def events_after(database: Database, cursor: Cursor) -> Iterator[Event]:
    while True:
        with database.read() as conn:
            events = consumers.read(conn, cursor)
        if not events:
            return
        yield from events
        cursor = events[-1].passed


def with_repair(event: Event, repair_of: RepairOf) -> Event:
    """A held run's event is written before there is any, and gets it as it is sent."""
    if event.type != types.RUN_HELD or event.run is None:
        return event
    return event._replace(data=event.data | {"repair": repair_of(event.run)})


def changes_of(database: Database, event: Event) -> Generator[Row, None, None]:
    """Those that a `records.changed` stands for, always in one order."""
    with database.read() as conn:
        yield from changes.of_publication(conn, event.source_id, event.data["publication"])


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
