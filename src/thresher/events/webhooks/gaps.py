"""The `gap.opened` that a `run.ended` stands for, if its run has a gap of a new cause."""

from dataclasses import asdict

import msgspec
from sqlalchemy import Connection

from thresher.events.webhooks.messages import RepairOf
from thresher.events.webhooks.settings import GAP_OPENED
from thresher.model import events
from thresher.model.coverage import Cause
from thresher.model.summary import MENDABLE, GapReport
from thresher.store import runs
from thresher.store.database import Database
from thresher.store.outbox.consumers import Event

_RUNS_SEARCHED = 200


def opened(database: Database, event: Event, repair_of: RepairOf) -> Event | None:
    """A held run has its own event, and a failed one changes the source's health."""
    data = event.data
    if event.type != events.RUN_ENDED or event.run is None or not data.get("published"):
        return None
    gaps = msgspec.convert(data.get("gaps", []), list[GapReport])
    if data.get("kind") not in ("full", "replay"):  # it was not meant to reach every page
        gaps = [gap for gap in gaps if gap.cause != Cause.PENDING]
    if not gaps:
        return None
    with database.read() as conn:
        known = _known_causes(conn, event.source_id, event.run)
    if not (new := [gap for gap in gaps if gap.cause not in known]):
        return None
    repair = repair_of(event.run) if any(gap.cause in MENDABLE for gap in new) else None
    told = {"gaps": list(map(asdict, new)), "in_doubt": data["in_doubt"], "repair": repair}
    return event._replace(type=GAP_OPENED, data=told)


def _known_causes(conn: Connection, source_id: int, run_id: int) -> set[str]:
    """Those of the publications before it, back to the last that covered the site."""
    known: set[str] = set()
    for run in runs.newest_first(conn, source_id, _RUNS_SEARCHED, before=run_id):
        if run.summary and run.summary.published:
            known |= {gap.cause for gap in run.summary.gaps}
            if run.options.covers_the_site:
                break
    return known
