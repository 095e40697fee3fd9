"""Bring shared tables up to what their feeders have published."""

import time
from collections import Counter
from collections.abc import Iterable

from thresher.model.errors import ThresherError
from thresher.publish.sharing.feeders import declare
from thresher.publish.sharing.publication import build, is_current
from thresher.store import sources
from thresher.store.database import Database
from thresher.store.published import matches, sharing

_POLL_SECONDS = 0.1
_TIMEOUT_SECONDS = 120


def refresh(database: Database, source_id: int) -> list[str]:
    """Update the tables that a source feeds, once it has published. Return notes for its run."""
    try:
        declared = declare(database, source_id)
    except ThresherError as error:
        return [f"Its shared tables are not updated: {error}"]
    if declared is None:
        return []
    with database.read() as conn:
        tables = sharing.tables_by_name(conn).values()
    left = {table.name for table in tables if source_id in table.basis.publications}
    notes = []
    for name in sorted(left | {feed.shared for feed in declared.feeds}):
        try:
            notes += update(database, name)
        except ThresherError as error:
            notes.append(str(error))
    return notes


def catch_up(database: Database) -> None:
    """Update the shared tables that a crash left behind. Raise ThresherError for any that fail."""
    problems = []
    with database.read() as conn:
        every_source = sources.all_defined(conn)
    for source in every_source:
        try:
            declare(database, source.id)
        except ThresherError as error:
            problems.append(f"The shared tables of {source.name} are not updated: {error}")
    with database.read() as conn:
        fed = {feed.shared for declared in sharing.declarations(conn) for feed in declared.feeds}
        names = fed | sharing.tables_by_name(conn).keys()
    for name in sorted(names):
        try:
            update(database, name, timeout=0)
        except ThresherError as error:
            problems.append(str(error))
    if problems:
        raise ThresherError("\n".join(problems))


def update(database: Database, name: str, timeout: float = _TIMEOUT_SECONDS) -> list[str]:
    """Build a shared table until it is current, and return notes.

    A process that finds the table leased may therefore give up after `timeout` seconds.
    """
    deadline = time.monotonic() + timeout
    counts: Counter[str] = Counter()
    notes: list[str] = []
    try:
        while True:
            with database.read() as conn:
                shared = sharing.tables_by_name(conn).get(name)
                if shared and is_current(conn, shared):
                    return [*_notes(name, counts, matches.count_waiting(conn, shared.id)), *notes]
            with database.write() as conn:
                leased = sharing.take(conn, name)
            if leased is None:
                if time.monotonic() >= deadline:
                    return [f'Another process is still updating the shared table "{name}".']
                time.sleep(_POLL_SECONDS)
                continue
            try:
                changed, more = build(database, leased)
            finally:
                with database.write() as conn:
                    sharing.release(conn, leased)
            counts, notes = counts + changed, notes + more
    except ThresherError as error:
        raise ThresherError(f'The shared table "{name}" is not updated: {error}') from error


def _notes(name: str, counts: Counter[str], waiting: int) -> Iterable[str]:
    if counts:
        changes = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        yield f'Shared table "{name}": {changes}.'
    if waiting:
        what = "1 near match waits" if waiting == 1 else f"{waiting:,} near matches wait"
        yield f'{what} in "{name}". Decide: thresher matches'
