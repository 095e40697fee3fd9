"""When each periodic task last ran, and which node is running it now."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from thresher.store.database import insert_new
from thresher.store.schema.runtime_tables import periodic_tasks, put_off


class LastRun(NamedTuple):
    """The stored state of a periodic task."""

    name: str
    last_at: float | None = None
    owner: str | None = None
    error: str | None = None


def last_runs(conn: Connection) -> dict[str, LastRun]:
    """Return the state of each periodic task that has ever started, by name."""
    return {row.name: LastRun(*row) for row in conn.execute(select(periodic_tasks))}


def claim(conn: Connection, seen: LastRun, owner: str) -> bool:
    """Take a periodic task. Return False if another node has taken or run it since it was seen."""
    insert_new(conn, periodic_tasks, [{"name": seen.name}])
    row = periodic_tasks.c
    unchanged = (row.name == seen.name, row.owner == seen.owner, row.last_at == seen.last_at)
    return bool(conn.execute(update(periodic_tasks).where(*unchanged).values(owner=owner)).rowcount)


def finish(conn: Connection, name: str, owner: str, started_at: float, error: str | None) -> None:
    """Store how this node's run of a periodic task went, and free the task."""
    own = (periodic_tasks.c.name == name, periodic_tasks.c.owner == owner)
    result = {"owner": None, "last_at": started_at, "error": error}
    conn.execute(update(periodic_tasks).where(*own).values(result))


def sources_for_gc_retry(conn: Connection) -> list[str]:
    """List the sources that the last periodic gc skipped because they were running."""
    return sorted(conn.scalars(select(put_off.c.source)))


def set_sources_for_gc_retry(conn: Connection, names: Collection[str]) -> None:
    """Replace the list of sources that gc has to come back to."""
    conn.execute(delete(put_off))
    insert_new(conn, put_off, [{"source": name} for name in names])
