"""Leases: the right to use a resource, which lapses unless its owner renews it.

Runs, nodes, assignments, outbox consumers, shared tables and gc are all leased here. Hosts have
leases of their own, which also carry their pace: see `store/queue/host_leases.py`.

An owner's id is never used twice, so it is also the fencing token: a write that first renews its
lease in the same transaction cannot land after a takeover. The id names a machine and a process, so
that a process on that machine can see that an owner is dead without waiting for its lease to lapse.
"""

import os
import secrets
import socket
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    Text,
    bindparam,
    cast,
    delete,
    func,
    select,
    update,
)

from thresher.store.database import insert_new, insert_or_replace, now, unlocked
from thresher.store.schema.runtime_tables import leases

LEASE_SECONDS = 15.0

_RENEW = update(leases).where(
    leases.c.resource == bindparam("the_resource"), leases.c.owner == bindparam("the_owner")
)
_RENEW_UNLESS_LAPSED = _RENEW.where(leases.c.lease_until > bindparam("at"))


class Lease(NamedTuple):
    """One owner's claim on a resource, which is named by its kind and key, such as `run 7`."""

    resource: str
    owner: str


def acquire(conn: Connection, resource: str, seconds: float) -> Lease | None:
    """Lease the resource to this process. Return None if it has a live owner."""
    insert_new(conn, leases, [{"resource": resource, "lease_until": 0}])
    row = conn.execute(select(leases).where(leases.c.resource == resource).with_for_update()).one()
    if is_live(row.owner, row.lease_until, now(conn)):
        return None
    grant(conn, lease := Lease(resource, new_owner()), seconds)
    return lease


def grant(conn: Connection, lease: Lease, seconds: float = LEASE_SECONDS) -> None:
    """Give the resource to this owner, whoever had it."""
    insert_or_replace(conn, leases, [lease._asdict() | {"lease_until": now(conn) + seconds}])


def renew(
    conn: Connection,
    lease: Lease,
    at: float,
    seconds: float = LEASE_SECONDS,
    *,
    unless_lapsed: bool = False,
) -> bool:
    """Extend the lease, and lock it until the transaction ends. Return False if it is lost.

    By default a lease that has lapsed is still its owner's, as long as nobody else has taken it.
    """
    values = {"the_resource": lease.resource, "the_owner": lease.owner, "lease_until": at + seconds}
    if unless_lapsed:
        return bool(conn.execute(_RENEW_UNLESS_LAPSED, values | {"at": at}).rowcount)
    return bool(conn.execute(_RENEW, values).rowcount)


def renew_without_waiting(
    conn: Connection, held: Collection[Lease], at: float, *, unless_lapsed: bool = False
) -> None:
    """Extend these leases, but skip the locked ones, whose own transactions are renewing them."""
    if held:
        resources, owners = zip(*held, strict=True)
        which: list[Any] = [leases.c.resource.in_(resources), leases.c.owner.in_(owners)]
        which += [leases.c.lease_until > at] if unless_lapsed else []
        renewed = update(leases).where(unlocked(leases.c.resource, *which))
        conn.execute(renewed.values(lease_until=at + LEASE_SECONDS))


def is_held(conn: Connection, lease: Lease) -> bool:
    """Return True if nobody else has taken the resource. It writes and locks nothing."""
    owner = conn.scalar(select(leases.c.owner).where(leases.c.resource == lease.resource))
    return bool(owner == lease.owner)


def lock(conn: Connection, resource: str) -> None:
    """Lock a lease until the transaction ends, waiting for any that has just renewed it."""
    conn.execute(select(leases.c.owner).where(leases.c.resource == resource).with_for_update())


def release(conn: Connection, resource: str, owner: str | None = None) -> None:
    """Free the resource, if this owner has it, or with no `owner` whoever has it.

    Its row stays, and `lease_until` then tells when it was last in use.
    """
    which = [leases.c.resource == resource, *([leases.c.owner == owner] if owner else [])]
    conn.execute(update(leases).where(*which).values(owner=None))


def forget(conn: Connection, resource: str) -> None:
    """Delete the lease of a resource that no longer exists."""
    conn.execute(delete(leases).where(leases.c.resource == resource))


def forget_all_but(conn: Connection, kind: str) -> None:
    """Delete the leases of every other kind of resource."""
    conn.execute(delete(leases).where(~leases.c.resource.startswith(f"{kind} ")))


def resource_column(kind: str, key: ColumnElement[Any]) -> ColumnElement[str]:
    """Return the SQL that names the resource of each row of a table, from the row's key."""
    return f"{kind} " + cast(key, Text)


def owner_column(resource: ColumnElement[str]) -> ColumnElement[Any]:
    """Return the SQL for a resource's owner, who may be dead. It is null if there is none."""
    return _column(leases.c.owner, resource)


def expiry_column(resource: ColumnElement[str]) -> ColumnElement[Any]:
    """Return the SQL for the time at which a resource's lease lapses."""
    return _column(leases.c.lease_until, resource)


def keys_in_use(kind: str, or_since: float | None = None) -> Select[Any]:
    """Return a query of the integer keys of this kind's resources that have an owner.

    With `or_since`, it also has those whose lease lasted past that time.
    """
    is_in_use: ColumnElement[bool] = leases.c.owner.is_not(None)
    if or_since is not None:
        is_in_use |= leases.c.lease_until > or_since
    key = cast(func.substr(leases.c.resource, len(kind) + 2), BigInteger)
    return select(key).where(is_in_use, leases.c.resource.startswith(f"{kind} "))


def _column(column: Any, resource: ColumnElement[str]) -> ColumnElement[Any]:
    query = select(column).where(leases.c.resource == resource).correlate_except(leases)
    return query.scalar_subquery().label(column.name)


def new_owner() -> str:
    """Return a new owner id for this process."""
    return f"{_machine()} {os.getpid()} {_started(psutil.Process())} {secrets.token_hex(4)}"


def machine_and_pid(owner: str) -> tuple[str, str]:
    """Return the host name and the process id that an owner id holds."""
    machine, pid = owner.split()[:2]
    return machine.partition("/")[0], pid


def is_live(owner: str | None, until: float | None, at: float) -> bool:
    """Return True if a lease has an owner, has not lapsed by `at`, and its process may be alive."""
    return owner is not None and (until or 0) > at and not is_dead(owner)


def is_dead(owner: str) -> bool:
    """Return True if the owner's process is certain to have ended, which only its machine knows."""
    machine, pid, started = owner.split()[:3]
    if machine != _machine():
        return False
    try:
        process = psutil.Process(int(pid))
        # Elsewhere than on Linux, a process's age since the boot shifts when the clock is set.
        is_another = psutil.LINUX and abs(_started(process) - int(started)) > 2
        return is_another or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.Error:
        return False


def _started(process: psutil.Process) -> int:
    return round(process.create_time() - psutil.boot_time())


@cache
def _machine() -> str:
    """Name this machine's process table. Containers may share a host name and a kernel."""
    marks = [socket.gethostname().replace(" ", "_")]
    with suppress(OSError):
        marks.append(Path("/proc/sys/kernel/random/boot_id").read_text()[:8])
        marks.append(str(Path("/proc/self/ns/pid").stat().st_ino))
    return "/".join(marks)
