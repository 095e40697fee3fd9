"""Events derived from `run.ended` as it is sent: `gap.opened` and `records.withheld`."""

from collections.abc import Collection, Iterator
from dataclasses import asdict

import msgspec
from sqlalchemy import Connection

from thresher.events.webhooks.messages import RepairOf
from thresher.events.webhooks.settings import GAP_OPENED, RECORDS_WITHHELD
from thresher.model import events
from thresher.model.coverage import Cause
from thresher.model.summary import MENDABLE, GapReport, Summary, SuspectReport
from thresher.model.table import Row
from thresher.store import runs
from thresher.store.database import Database
from thresher.store.outbox.consumers import Cursor, Event

_RUNS_SEARCHED = 200


def derived_events(
    database: Database, event: Event, types: Collection[str], cursor: Cursor, repair_of: RepairOf
) -> Iterator[tuple[Event, Cursor]]:
    """Yield each wanted and unsent event that this one gives rise to, with the cursor after it.

    Only a published run has any: a held run has its own event, and a failed one changes the
    source's health.
    """
    if event.type != events.RUN_ENDED or event.run is None:
        return
    for item, (type, derive) in enumerate(
        ((GAP_OPENED, _gap_opened), (RECORDS_WITHHELD, _records_withheld)), 1
    ):
        is_due = type in types and cursor.item < item and event.data.get("published")
        if is_due and (data := derive(database, event, event.run, repair_of)):
            yield event._replace(type=type, data=data), cursor._replace(item=item)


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


def _gap_opened(database: Database, event: Event, run_id: int, repair_of: RepairOf) -> Row | None:
    data = event.data
    gaps = msgspec.convert(data.get("gaps", []), list[GapReport])
    if data.get("kind") not in ("full", "replay"):  # it was not meant to reach every page
        gaps = [gap for gap in gaps if gap.cause != Cause.PENDING]
    if not gaps:
        return None
    with database.read() as conn:
        earlier = _published_before(conn, event.source_id, run_id)
        known = {gap.cause for summary in earlier for gap in summary.gaps}
    if not (new := [gap for gap in gaps if gap.cause not in known]):
        return None
    repair = repair_of(run_id) if any(gap.cause in MENDABLE for gap in new) else None
    return {"gaps": list(map(asdict, new)), "in_doubt": data["in_doubt"], "repair": repair}


def _records_withheld(
    database: Database, event: Event, run_id: int, repair_of: RepairOf
) -> Row | None:
    if not (withheld := event.data.get("withheld")):
        return None
    reports = msgspec.convert(event.data["suspects"], list[SuspectReport])
    with database.read() as conn:
        new = new_suspects(conn, event.source_id, run_id, reports)
    if not new:
        return None
    return {"suspects": list(map(asdict, new)), "withheld": withheld, "repair": repair_of(run_id)}


def _published_before(conn: Connection, source_id: int, run_id: int) -> Iterator[Summary]:
    """Yield the summaries of earlier publications, back to the last that covered the site."""
    for run in runs.newest_first(conn, source_id, _RUNS_SEARCHED, before=run_id):
        if run.summary and run.summary.published:
            yield run.summary
            if run.options.covers_the_site:
                return
