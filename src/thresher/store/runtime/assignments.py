"""Shifts: one process's work on a run that a fleet shares. Only a live shift commits."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from thresher.model.errors import ThresherError
from thresher.model.job import Role
from thresher.store import runs
from thresher.store.database import now, unlocked
from thresher.store.leases import LEASE_SECONDS
from thresher.store.pages import segments
from thresher.store.queue import host_leases
from thresher.store.schema.runtime_tables import shifts

_IS_LIVE = shifts.c.lease_until > bindparam("at")
_RENEW = update(shifts).where(shifts.c.owner == bindparam("holder"), _IS_LIVE)
_PEERS = select(func.count()).where(
    shifts.c.run_id == bindparam("run"), shifts.c.kinds == bindparam("role"), _IS_LIVE
)


class LostShift(ThresherError):
    def __init__(self) -> None:
        super().__init__("this worker was stalled past its lease, so others have its pages")


class Shift(NamedTuple):
    owner: str
    run_id: int
    kinds: Role
    strained: bool = False
    lease_until: float = 0


def begin(conn: Connection, shift: Shift, at: float) -> None:
    conn.execute(insert(shifts), shift._replace(lease_until=at + LEASE_SECONDS)._asdict())


def renew(conn: Connection, shift: Shift, at: float) -> int:
    """Returns how many shifts share its hosts, itself included. Raises LostShift."""
    renewed = {"strained": shift.strained, "lease_until": at + LEASE_SECONDS}
    if not conn.execute(_RENEW, {"holder": shift.owner, "at": at, **renewed}).rowcount:
        raise LostShift
    return int(conn.execute(_PEERS, {"run": shift.run_id, "role": shift.kinds, "at": at}).one()[0])


def vouch(conn: Connection, holders: Collection[str], at: float) -> None:
    """Renew for those that are too busy to."""
    live = unlocked(shifts.c.owner, shifts.c.owner.in_(holders), shifts.c.lease_until > at)
    conn.execute(update(shifts).where(live).values(lease_until=at + LEASE_SECONDS))
    host_leases.renew_on_behalf(conn, holders, at)


def every_one(conn: Connection, run_id: int | None = None) -> list[Shift]:
    query = select(shifts) if run_id is None else select(shifts).where(shifts.c.run_id == run_id)
    return [Shift(*row) for row in conn.execute(query)]


def end(conn: Connection, shift: Shift, *, unless_renewed: bool = False) -> float:
    """Fence it, and pass on its hosts and its segments. Returns the time."""
    runs.lock(conn, shift.run_id)
    at, own = now(conn), delete(shifts).where(shifts.c.owner == shift.owner)
    if unless_renewed:
        own = own.where(shifts.c.lease_until == shift.lease_until)
    if conn.execute(own).rowcount:
        host_leases.reclaim(conn, [shift.owner], at)
        segments.seal_owned_by(conn, shift.owner)
    return at
