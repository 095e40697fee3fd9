"""Keep the index's list of pages in step with the database, by following the outbox.

The cursor is in the index's own file. So each console has one, none holds back the pruning of the
outbox, and a file that is restored brings its own. If the cursor is lost, every source is compared.
"""

import sqlite3
import time

import msgspec

from thresher.search import findable, main_text
from thresher.search.findable import Origin, Position
from thresher.search.writer import IndexWriter
from thresher.store.accounts import privacy
from thresher.store.database import Database

_FULL_SYNC_SECONDS = 3600  # gc forgets pages without an event
_BATCH = 2_000
_PAST_EVERY_ID = b"\xff" * 17


class SyncState(msgspec.Struct, frozen=True):
    """How far the index has followed the outbox. It is stored in the index as JSON."""

    position: Position | None = None
    compared_at: float = 0  # the index knows of all that was committed by then
    swept_at: float = 0
    readers: frozenset[str] = frozenset()


def sync_state(index: sqlite3.Connection) -> SyncState:
    """Read an index's state. One that is missing or damaged is the state of an empty index."""
    row = index.execute("SELECT value FROM facts WHERE name = 'mark'").fetchone()
    try:
        return msgspec.json.decode(row[0], type=SyncState) if row else SyncState()
    except (msgspec.DecodeError, TypeError):
        return SyncState()


def has_changes(database: Database, state: SyncState, account: str | None = None) -> bool:
    """Return True if a source that the account may see has changed. None is any account."""
    names = _changed_sources(database, state)[1]
    if names is None or account is None:
        return names != set()
    own = privacy.name_for(account)
    return any(name == own or not name.startswith(privacy.PREFIX) for name in names)


def needs_full_sync(state: SyncState) -> bool:
    """Return True if every source is due to be compared, whatever the outbox says."""
    has_new_readers = not main_text.readers() <= state.readers
    return has_new_readers or abs(time.time() - state.swept_at) > _FULL_SYNC_SECONDS


def sync_pages(database: Database, index: sqlite3.Connection) -> None:
    """Compare the changed sources with the index: drop what has gone, and mark the rest due."""
    state, writer, at = sync_state(index), IndexWriter(index), time.time()
    position, names = _changed_sources(database, state)
    if needs_full_sync(state):
        names = None
    elif names == set() and position == state.position:
        return
    with database.read() as conn:
        origins = findable.origins(conn, names)
    if names is None:
        with index:
            for name in set(writer.sources()) - {origin.name for origin in origins}:
                writer.drop_missing(name, b"", _PAST_EVERY_ID, ())
    for origin in origins:
        _sync_source(database, index, origin)
    with index:
        for origin in origins:
            if origin.name not in position.unannounced:  # its run has ended, and so its uploads
                writer.retry_postponed(origin.name)
        if state.position and not main_text.readers() <= state.readers:
            writer.reindex_all()
        swept_at = at if names is None else state.swept_at
        writer.store_state(SyncState(position, at, swept_at, state.readers | main_text.readers()))


def _changed_sources(database: Database, state: SyncState) -> tuple[Position, set[str] | None]:
    """Return the outbox's position, and the sources changed since `state`. None stands for all."""
    with database.read() as conn:
        position = findable.current_position(conn)
        return position, state.position and findable.changed_sources(conn, state.position, position)


def _sync_source(database: Database, index: sqlite3.Connection, origin: Origin) -> None:
    writer, after = IndexWriter(index), b""
    while after != _PAST_EVERY_ID:
        with database.read() as conn:
            found = findable.pages_after(conn, origin, after, _BATCH)
        last = found[-1].page if len(found) == _BATCH else _PAST_EVERY_ID
        with index:
            writer.drop_missing(origin.name, after, last, {row.page for row in found})
            writer.add_pages(origin, found)
        after = last
