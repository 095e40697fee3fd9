"""The schedulers that are alive, and the chores that they share."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from thresher.store import leases
from thresher.store.database import insert_new, insert_or_replace, now
from thresher.store.runtime import nodes
from thresher.store.schema.runtime_tables import chores, schedulers

_FORGOTTEN_SECONDS = 24 * 3600


class StoredChore(NamedTuple):
    name: str
    last_at: float | None = None
    owner: str | None = None
    error: str | None = None


def beat(conn: Connection, owner: str) -> None:
    until = now(conn) + leases.LEASE_SECONDS
    insert_or_replace(conn, schedulers, [{"owner": owner, "lease_until": until}])


def leave(conn: Connection, owner: str) -> None:
    long_dead = schedulers.c.lease_until < now(conn) - _FORGOTTEN_SECONDS
    conn.execute(delete(schedulers).where((schedulers.c.owner == owner) | long_dead))


def alive(conn: Connection) -> set[str]:
    leased = select(schedulers.c.owner).where(schedulers.c.lease_until > now(conn))
    return {owner for owner in conn.scalars(leased) if not leases.is_dead(owner)}


def alive_or_working(conn: Connection) -> set[str]:
    """With the workers, which also take requests and do chores."""
    return alive(conn) | nodes.alive(conn)


def all_periodic_tasks(conn: Connection) -> dict[str, StoredChore]:
    return {row.name: StoredChore(*row) for row in conn.execute(select(chores))}


def claim_chore(conn: Connection, seen: StoredChore, owner: str) -> bool:
    """It fails if another scheduler has taken or done the chore since it was seen."""
    insert_new(conn, chores, [{"name": seen.name}])
    unmoved = update(chores).where(
        chores.c.name == seen.name, chores.c.owner == seen.owner, chores.c.last_at == seen.last_at
    )
    return bool(conn.execute(unmoved.values(owner=owner)).rowcount)


def end_chore(conn: Connection, name: str, owner: str, at: float, error: str | None) -> None:
    own = update(chores).where(chores.c.name == name, chores.c.owner == owner)
    conn.execute(own.values(owner=None, last_at=at, error=error))
