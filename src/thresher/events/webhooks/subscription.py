"""What a webhook is owed: the outbox's events, and those derived from them as they are sent."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import asdict
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from thresher.events.webhooks.settings import GAP_OPENED, RECORDS_WITHHELD, stored_types, types_of
from thresher.model import events
from thresher.model.coverage import Cause
from thresher.model.ids import digest
from thresher.model.summary import MENDABLE, GapReport, Summary, SuspectReport
from thresher.model.table import Row
from thresher.publish import changes
from thresher.store import runs
from thresher.store.database import Database, now
from thresher.store.outbox import consumers
from thresher.store.outbox.consumers import Cursor, Event
from thresher.store.outbox.webhooks import Webhook

RepairOf = Callable[[int], Row | None]  # from a run's id

_RUNS_SEARCHED = 200


class Message(NamedTuple):
    """One request to a webhook."""

    cursor: Cursor  # where the cursor stands once it is delivered
    id: str = ""
    about: str = ""
    body: bytes = b""  # without one, it only moves the cursor

    @classmethod
    def of(cls, event: Event, cursor: Cursor, body: bytes, part: object = "") -> "Message":
        """Make the message for an event, or for one `part` of it.

        Its id is the same on every attempt, and the event's time tells two databases' events apart.
        """
        id = digest(str(event.id), repr(event.at), str(part)).hex()
        what = f"{event.type} of {event.source}" if event.source else event.type
        return cls(cursor, f"msg_{id}", f"event {event.id} ({what})", body)


class Subscription:
    """One webhook's view of the outbox, from which each format makes its messages."""

    def __init__(
        self, database: Database, hook: Webhook, repair_of: RepairOf, *, patient: bool
    ) -> None:
        self.database, self._repair_of = database, repair_of
        self.hook, self.types = hook, types_of(hook.events)
        self.patient = patient  # another delivery follows soon

    def is_due(self) -> bool:
        """Return True if events wait. A patient delivery also waits out the back-off."""
        with self.database.read() as conn:
            state = consumers.find(conn, self.hook.consumer)
            if state is None or (self.patient and state.retry_at > now(conn)):
                return False
            return consumers.is_behind(conn, state.cursor)

    def backlog(self) -> int:
        """Count the wanted events that wait."""
        with self.database.read() as conn:
            state, types = consumers.find(conn, self.hook.consumer), stored_types(self.hook.events)
            waiting = state and consumers.backlog(conn, state.cursor, types, self.hook.sources)
        return waiting.size if waiting else 0

    def events_after(self, cursor: Cursor) -> Iterator[Event]:
        """Yield every event after a cursor, wanted or not, with no transaction left open."""
        while True:
            with self.database.read() as conn:
                batch = consumers.read(conn, cursor)
            if not batch:
                return
            yield from batch
            cursor = batch[-1].passed

    def covers(self, event: Event) -> bool:
        """Return True if the webhook follows the event's source."""
        return not self.hook.sources or event.source in self.hook.sources

    def with_repair(self, event: Event) -> Event:
        """Add the proposed repair to a `run.held`, which is written before there is one."""
        if event.type != events.RUN_HELD or event.run is None:
            return event
        return event._replace(data=event.data | {"repair": self._repair_of(event.run)})

    def changes(self, event: Event) -> Generator[Row, None, None]:
        """Yield the changed records behind a `records.changed`, always in the same order."""
        with self.database.read() as conn:
            yield from changes.of_publication(conn, event.source_id, event.data["publication"])

    def derived(self, event: Event, cursor: Cursor) -> Iterator[tuple[Event, Cursor]]:
        """Yield a `run.ended`'s unsent `gap.opened` and `records.withheld`, each with its cursor.

        Only a published run has any: a held run has its own event, and a failed one changes the
        source's health.
        """
        if event.type != events.RUN_ENDED or event.run is None or not self.covers(event):
            return
        kinds = (GAP_OPENED, self._new_gaps), (RECORDS_WITHHELD, self._newly_withheld)
        for item, (type, derive) in enumerate(kinds, 1):
            is_due = type in self.types and cursor.item < item and event.data.get("published")
            if is_due and (data := derive(event, event.run)):
                yield event._replace(type=type, data=data), cursor._replace(item=item)

    def _new_gaps(self, event: Event, run_id: int) -> Row | None:
        data = event.data
        gaps = msgspec.convert(data.get("gaps", []), list[GapReport])
        if data.get("kind") not in ("full", "replay"):  # it was not meant to reach every page
            gaps = [gap for gap in gaps if gap.cause != Cause.PENDING]
        if not gaps:
            return None
        with self.database.read() as conn:
            earlier = _published_before(conn, event.source_id, run_id)
            known = {gap.cause for summary in earlier for gap in summary.gaps}
        if not (new := [gap for gap in gaps if gap.cause not in known]):
            return None
        repair = self._repair_of(run_id) if any(gap.cause in MENDABLE for gap in new) else None
        return {"gaps": list(map(asdict, new)), "in_doubt": data["in_doubt"], "repair": repair}

    def _newly_withheld(self, event: Event, run_id: int) -> Row | None:
        if not (withheld := event.data.get("withheld")):
            return None
        reports = msgspec.convert(event.data["suspects"], list[SuspectReport])
        with self.database.read() as conn:
            new = new_suspects(conn, event.source_id, run_id, reports)
        if not new:
            return None
        repair = self._repair_of(run_id)
        return {"suspects": list(map(asdict, new)), "withheld": withheld, "repair": repair}


def new_suspects(
    conn: Connection, source_id: int, run_id: int, reports: list[SuspectReport]
) -> list[SuspectReport]:
    """Return the suspect reports for which the publications before this run's withheld nothing."""
    known = {
        (report.table, report.field, report.sign)
        for summary in _published_before(conn, source_id, run_id)
        for report in summary.suspects
        if summary.withheld
    }
    return [report for report in reports if (report.table, report.field, report.sign) not in known]


def _published_before(conn: Connection, source_id: int, run_id: int) -> Iterator[Summary]:
    """Yield the summaries of earlier publications, back to the last that covered the site."""
    for run in runs.newest_first(conn, source_id, _RUNS_SEARCHED, before=run_id):
        if run.summary and run.summary.published:
            yield run.summary
            if run.options.covers_the_site:
                return
