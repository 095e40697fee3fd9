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
_PATIENCE_SECONDS = 120


def refresh(database: Database, source_id: int) -> list[str]:
    """For after a source's publication or rollback has committed. Returns notes for its summary."""
    try:
        declared = declare(database, source_id)
    except ThresherError as error:
        return [f"Its shared tables are not updated: {error}"]
    if declared is None:
        return []
    with database.read() as conn:
        tables = sharing.every_one(conn).values()
    left = {one.name for one in tables if source_id in one.basis.publications}
    notes = []
    for name in sorted(left | {feed.shared for feed in declared.feeds}):
        try:
            notes += update(database, name)
        except ThresherError as error:
            notes.append(str(error))
    return notes


def catch_up(database: Database) -> None:
    """Finish what a crash left undone. A ThresherError lists what still cannot be done."""
    problems = []
    with database.read() as conn:
        every_source = sources.every_one(conn)
    for source in every_source:
        try:
            declare(database, source.id)
        except ThresherError as error:
            problems.append(f"The shared tables of {source.name} are not updated: {error}")
    with database.read() as conn:
        fed = {feed.shared for one in sharing.declarations(conn) for feed in one.feeds}
        names = fed | sharing.every_one(conn).keys()
    for name in sorted(names):
        try:
            update(database, name, patience=0)
        except ThresherError as error:
            problems.append(str(error))
    if problems:
        raise ThresherError("\n".join(problems))


def update(database: Database, name: str, patience: float = _PATIENCE_SECONDS) -> list[str]:
    """Build it until it is current, so that a process that finds it taken may leave."""
    deadline = time.monotonic() + patience
    counts: Counter[str] = Counter()
    notes: list[str] = []
    try:
        while True:
            with database.read() as conn:
                shared = sharing.every_one(conn).get(name)
                if shared and is_current(conn, shared):
                    return [*_said(name, counts, matches.count_waiting(conn, shared.id)), *notes]
            with database.write() as conn:
                held = sharing.take(conn, name)
            if held is None:
                if time.monotonic() >= deadline:
                    return [f'Another process is still updating the shared table "{name}".']
                time.sleep(_POLL_SECONDS)
                continue
            try:
                changed, more = build(database, held)
            finally:
                with database.write() as conn:
                    sharing.release(conn, held)
            counts, notes = counts + changed, notes + more
    except ThresherError as error:
        raise ThresherError(f'The shared table "{name}" is not updated: {error}') from error


def _said(name: str, counts: Counter[str], waiting: int) -> Iterable[str]:
    if counts:
        changes = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        yield f'Shared table "{name}": {changes}.'
    if waiting:
        what = "1 near match waits" if waiting == 1 else f"{waiting:,} near matches wait"
        yield f'{what} in "{name}". Decide: thresher matches'
