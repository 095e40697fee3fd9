"""The archive's segments, and how much of each is committed. Bytes past that are cut.

A segment is `open` while a worker appends to it, `sealed` while it waits on that worker's disk, and
`closed` once it is cut to size and, where there is a bucket, uploaded.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, text, update

from thresher.store.database import now, unlocked
from thresher.store.leases import LEASE_SECONDS
from thresher.store.schema import captures, segments
from thresher.store.schema.page_tables import UNCLOSED

OPEN, SEALED = "open", "sealed"
# A segment that no capture names: gc is still writing it, or has yet to delete its file.
UNUSED = "unused"

_ONE_SEGMENT = update(segments).where(segments.c.name == bindparam("the_name"))


class Segment(NamedTuple):
    """A segment's row, with its committed size."""

    name: str
    source_id: int
    size: int
    state: str
    owner: str | None
    lease_until: float | None


def register(
    conn: Connection, source_id: int, name: str, state: str = OPEN, owner: str | None = None
) -> None:
    """Add a segment's row, which must exist before its file does."""
    conn.execute(insert(segments).values(name=name, source_id=source_id, state=state, owner=owner))


def set_size(conn: Connection, name: str, size: int) -> None:
    """Record how many of a segment's bytes are committed."""
    conn.execute(_ONE_SEGMENT, {"the_name": name, "size": size})


def seal(conn: Connection, name: str) -> None:
    """Mark an open segment as complete, so that it can be closed."""
    _seal(conn, segments.c.name == name)


def seal_owned_by(conn: Connection, owner: str) -> None:
    """Seal a worker's open segments. It must be past committing."""
    _seal(conn, segments.c.owner == owner)


def seal_all(conn: Connection, source_id: int) -> None:
    """Seal a source's open segments. All its workers must be past committing."""
    _seal(conn, segments.c.source_id == source_id)


def _seal(conn: Connection, which: ColumnElement[bool]) -> None:
    still_open = update(segments).where(which, text(UNCLOSED), segments.c.state == OPEN)
    conn.execute(still_open.values(state=SEALED, owner=None, lease_until=now(conn) + LEASE_SECONDS))


def unfinished(conn: Connection, source_id: int | None = None) -> list[Segment]:
    """Return the open and sealed segments, of one source or of all."""
    query = select(segments).where(text(UNCLOSED), segments.c.state != UNUSED)
    if source_id is not None:
        query = query.where(segments.c.source_id == source_id)
    return [Segment(*row) for row in conn.execute(query.order_by(segments.c.name))]


def newest_closed(conn: Connection) -> str | None:
    """Return the closed segment with the newest capture, whose id begins with its time."""
    query = select(segments.c.name).join(captures, captures.c.segment == segments.c.name)
    newest = query.where(segments.c.state == "closed").order_by(captures.c.id.desc())
    found: str | None = conn.scalar(newest.limit(1))
    return found


def renew(conn: Connection, names: Collection[str], at: float) -> None:
    """Extend the time after which these sealed segments are taken for lost."""
    if names:
        free = unlocked(segments.c.name, segments.c.name.in_(names))
        conn.execute(update(segments).where(free).values(lease_until=at + LEASE_SECONDS))


def claim(conn: Connection, seen: Segment, owner: str) -> bool:
    """Take a sealed segment to upload. Return False if another has taken it since it was seen."""
    same = (
        segments.c.name == seen.name,
        segments.c.state == SEALED,
        segments.c.owner == seen.owner,
    )
    return bool(conn.execute(update(segments).where(*same).values(owner=owner)).rowcount)


def sizes(conn: Connection, source_id: int, state: str) -> dict[str, int]:
    """Return the size of each of a source's segments in this state."""
    query = select(segments).where(segments.c.source_id == source_id, segments.c.state == state)
    return {row.name: row.size for row in conn.execute(query)}


def close(conn: Connection, name: str) -> None:
    """Mark a segment as closed, or delete its row if it is empty."""
    conn.execute(delete(segments).where(segments.c.name == name, segments.c.size == 0))
    unclosed = update(segments).where(segments.c.name == name, segments.c.state != UNUSED)
    conn.execute(unclosed.values(state="closed", owner=None, lease_until=None))


def close_unused(conn: Connection, name: str, size: int) -> bool:
    """Close a segment that gc has written. Return False if its row has gone meanwhile."""
    unused = update(segments).where(segments.c.name == name, segments.c.state == UNUSED)
    return bool(conn.execute(unused.values(state="closed", size=size)).rowcount)


def mark_unused(conn: Connection, name: str) -> None:
    """Mark a segment that no capture names any more, so that its file can be deleted."""
    conn.execute(update(segments).where(segments.c.name == name).values(state=UNUSED))


def forget(conn: Connection, name: str) -> bool:
    """Delete an unused segment's row. Return False if there is no such row."""
    unused = (segments.c.name == name, segments.c.state == UNUSED)
    return bool(conn.execute(delete(segments).where(*unused)).rowcount)
