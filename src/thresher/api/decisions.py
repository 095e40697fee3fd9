"""Decide what is published: held runs, rollback and quarantine."""

from collections.abc import Iterator
from contextlib import contextmanager

from thresher.api import lookup
from thresher.api.event_delivery import delivering_events
from thresher.api.lookup import Folder, SourceName
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.jsontext import storable
from thresher.model.summary import Summary
from thresher.model.table import Row
from thresher.runtime.lifecycle import decisions, source_state
from thresher.store import sources
from thresher.store.database import Database
from thresher.store.published import sharing


def publish(run: int, *, home: Folder = None) -> Summary:
    """Publish a held run as it is. It becomes the baseline, and lifts an automatic quarantine."""
    with _opened(run, home) as (database, problems):
        summary = decisions.publish(database, Home.find(home).archive, run)
    summary.notes += problems
    return summary


def discard(run: int, *, home: Folder = None) -> Summary:
    """Drop a held run, and keep the table as it is."""
    with _opened(run, home) as (database, _):
        return decisions.discard(database, run)


def rollback(run: int, *, and_later: bool = False, home: Folder = None) -> Row:
    """Undo a source's latest publication, and quarantine the source."""
    with _opened(run, home) as (database, problems):
        summary, records = decisions.roll_back(database, run, and_later=and_later)
    summary.notes += problems
    return {"source": summary.source, "run": run, "records": records, "notes": summary.notes}


def quarantine(
    source: SourceName, on: bool = True, *, reason: str = "", home: Folder = None
) -> None:
    """Put a source in quarantine, or take it out. There it still runs, but each run is held."""
    try:
        with lookup.stored(source, home) as (_, found):
            name, definition = found.name, None
    except lookup.NeverRun:
        definition = lookup.definition(source, home)
        name = definition.name
    place = Home.find(home)
    with delivering_events(place), place.open() as database, database.write() as conn:
        sharing.refuse_as_source(conn, name)
        source_id = sources.lock(conn, name)
        if definition:
            sources.save_revision(conn, source_id, definition)
        why = storable(reason) or "it was set by hand"
        source_state.set_quarantine(conn, source_id, why if on else None, by_hand=True)


@contextmanager
def _opened(run: int, home: Folder) -> Iterator[tuple[Database, list[str]]]:
    place = Home.find(home)
    if not place.exists:
        raise UsageError(f"there is no run {run}: nothing has run in {place.folder}.")
    with delivering_events(place) as problems, place.open() as database:
        yield database, problems
