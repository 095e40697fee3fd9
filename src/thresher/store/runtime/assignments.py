"""Assignments: which worker processes work on which run. Only a live assignment can commit."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from thresher.model.errors import ThresherError
from thresher.model.job import Role
from thresher.model.run import Run
from thresher.store import leases, runs
from thresher.store.database import now
from thresher.store.leases import Lease
from thresher.store.pages import segments
from thresher.store.queue import host_leases
from thresher.store.schema.runtime_tables import assignments

_LEASE_UNTIL = leases.expiry_column(leases.resource_column("assignment", assignments.c.owner))
_ALL = select(assignments, _LEASE_UNTIL)
_COUNT_PEERS = select(func.count()).where(
    assignments.c.run_id == bindparam("run"),
    assignments.c.role == bindparam("the_role"),
    bindparam("at") < _LEASE_UNTIL,
)


class LostAssignment(ThresherError):
    """Raised in a worker process whose assignment has lapsed or been ended."""

    def __init__(self) -> None:
        super().__init__("this worker was stalled past its lease, so others have its pages")


class StoredAssignment(NamedTuple):
    """An assignment's row. Its `owner` id begins with that of the node or run that made it."""

    owner: str
    run_id: int
    role: Role
    saturated: bool
    lease_until: float


def add(conn: Connection, owner: str, run_id: int, role: Role) -> None:
    """Store a new assignment, with its lease."""
    conn.execute(insert(assignments).values(owner=owner, run_id=run_id, role=role, saturated=False))
    leases.grant(conn, _lease(owner))


def renew(conn: Connection, owner: str, run: Run, role: Role, at: float) -> int:
    """Renew an assignment's lease, or raise LostAssignment.

    Return how many live assignments share the run's hosts in this role, itself included.
    """
    # A local run that wakes from Ctrl-Z or sleep has no other machine to have taken its work.
    if not leases.renew(conn, _lease(owner), at, unless_lapsed=run.is_shared):
        raise LostAssignment
    return int(conn.execute(_COUNT_PEERS, {"run": run.id, "the_role": role, "at": at}).one()[0])


def renew_on_behalf(conn: Connection, owners: Collection[str], at: float) -> None:
    """Renew the leases of these assignments and of their hosts, for processes too busy to."""
    if owners:
        leases.renew_without_waiting(conn, list(map(_lease, owners)), at, unless_lapsed=True)
        host_leases.renew_on_behalf(conn, owners, at)


def set_saturated(conn: Connection, owner: str, saturated: bool) -> None:
    """Store whether an assignment's process can take on no more, so that others join its run."""
    own = update(assignments).where(assignments.c.owner == owner)
    conn.execute(own.values(saturated=saturated))


def current(conn: Connection, run_id: int | None = None) -> list[StoredAssignment]:
    """List the assignments that have not been ended, of one run or of all. Some may have lapsed."""
    query = _ALL if run_id is None else _ALL.where(assignments.c.run_id == run_id)
    return [StoredAssignment(*row) for row in conn.execute(query)]


def end(conn: Connection, owner: str, run_id: int, *, unless_after: float | None = None) -> None:
    """End an assignment, so that it commits no more, and free its hosts and its segments.

    With `unless_after`, it is left alone if its lease has been renewed to end after that time.
    """
    runs.lock(conn, run_id)
    if unless_after is not None:
        stored = {row.owner: row.lease_until for row in current(conn, run_id)}
        if stored.get(owner, 0) > unless_after:
            return
    conn.execute(delete(assignments).where(assignments.c.owner == owner))
    leases.forget(conn, _lease(owner).resource)
    host_leases.reclaim(conn, [owner], now(conn))
    segments.seal_owned_by(conn, owner)


def _lease(owner: str) -> Lease:
    return Lease(f"assignment {owner}", owner)
