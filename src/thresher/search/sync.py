"""Follow the outbox: compare each source that it names with the index, and note what differs.

The cursor is in the index's own file. So each console has one, none holds back the pruning of the
outbox, and a file that is restored brings its own. Where the cursor is lost, all is compared.
"""

import sqlite3
import time

import msgspec

from thresher.search import main_text
from thresher.search.writer import Writer
from thresher.store.accounts import privacy
from thresher.store.database import Database
from thresher.store.reporting import findable
from thresher.store.reporting.findable import Origin, Position

_SWEEP_SECONDS = 3600  # gc forgets pages without an event
_BATCH = 2_000
_PAST_EVERY_ID = b"\xff" * 17


class Mark(msgspec.Struct, frozen=True):
    position: Position | None = None
    compared_at: float = 0  # the index knows of all that was committed by then
    swept_at: float = 0
    readers: frozenset[str] = frozenset()


def mark_of(index: sqlite3.Connection) -> Mark:
    row = index.execute("SELECT value FROM facts WHERE name = 'mark'").fetchone()
    try:
        return msgspec.json.decode(row[0], type=Mark) if row else Mark()
    except (msgspec.DecodeError, TypeError):
        return Mark()


def has_news(database: Database, mark: Mark, account: str | None = None) -> bool:
    """For that account, or for any."""
    names = _news(database, mark)[1]
    if names is None or account is None:
        return names != set()
    own = privacy.name_for(account)
    return any(name == own or not name.startswith(privacy.PREFIX) for name in names)


def is_time_to_sweep(mark: Mark) -> bool:
    return (
        abs(time.time() - mark.swept_at) > _SWEEP_SECONDS or not main_text.readers() <= mark.readers
    )


def follow(database: Database, index: sqlite3.Connection) -> None:
    mark, writer, at = mark_of(index), Writer(index), time.time()
    position, names = _news(database, mark)
    if is_time_to_sweep(mark):
        names = None
    elif names == set() and position == mark.position:
        return
    with database.read() as conn:
        origins = findable.origins(conn, names)
    if names is None:
        with index:
            for name in set(writer.sources()) - {origin.name for origin in origins}:
                writer.drop_others(name, b"", _PAST_EVERY_ID, ())
    for origin in origins:
        _compare(database, index, origin)
    with index:
        for origin in origins:
            if origin.name not in position.unannounced:  # its run has ended, and so its uploads
                writer.try_again(origin.name)
        if mark.position and not main_text.readers() <= mark.readers:
            writer.read_all_again()
        swept_at = at if names is None else mark.swept_at
        writer.remember("mark", Mark(position, at, swept_at, mark.readers | main_text.readers()))


def _news(database: Database, mark: Mark) -> tuple[Position, set[str] | None]:
    with database.read() as conn:
        position = findable.position(conn)
        return position, mark.position and findable.news(conn, mark.position, position)


def _compare(database: Database, index: sqlite3.Connection, origin: Origin) -> None:
    writer, after = Writer(index), b""
    while after != _PAST_EVERY_ID:
        with database.read() as conn:
            found = findable.after(conn, origin, after, _BATCH)
        last = found[-1].page if len(found) == _BATCH else _PAST_EVERY_ID
        with index:
            writer.drop_others(origin.name, after, last, {one.page for one in found})
            writer.note(origin, found)
        after = last
