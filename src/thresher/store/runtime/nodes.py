"""The workers of a fleet, as they last reported."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from thresher.store import leases
from thresher.store.database import insert_or_replace, now
from thresher.store.schema.runtime_tables import workers

# Until then one that died without a word is still listed, so that it is noticed.
_FORGOTTEN_SECONDS = 3600


class StoredWorker(NamedTuple):
    owner: str
    kinds: str
    allows_parsers: bool
    version: str
    started_at: float
    lease_until: float = 0

    def is_alive(self, at: float) -> bool:
        return self.lease_until > at and not leases.is_dead(self.owner)


def beat(conn: Connection, worker: StoredWorker) -> None:
    renewed = worker._replace(lease_until=now(conn) + leases.LEASE_SECONDS)
    insert_or_replace(conn, workers, [renewed._asdict()])


def leave(conn: Connection, owner: str) -> None:
    long_dead = workers.c.lease_until < now(conn) - _FORGOTTEN_SECONDS
    conn.execute(delete(workers).where((workers.c.owner == owner) | long_dead))


def every_one(conn: Connection) -> list[StoredWorker]:
    recent = select(workers).where(workers.c.lease_until > now(conn) - _FORGOTTEN_SECONDS)
    return [StoredWorker(*row) for row in conn.execute(recent.order_by(workers.c.started_at))]


def alive(conn: Connection) -> set[str]:
    at = now(conn)
    return {worker.owner for worker in every_one(conn) if worker.is_alive(at)}
