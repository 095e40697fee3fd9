"""Host leases. At most one worker holds a host, and it alone sends to it and ends its jobs.

A run has a queue for each of its hosts. Other runs that want the same host are its rivals.
"""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    case,
    exists,
    func,
    select,
    text,
    update,
)

from thresher.model.job import ARCHIVE_HOST, Role
from thresher.store import leases
from thresher.store.database import execute_many, unlocked
from thresher.store.runs import HAS_OWNER, LEASE_UNTIL
from thresher.store.schema import hosts, jobs, queues, runs
from thresher.store.schema.job_tables import DUE_DOWNLOAD

# A host is leased a little before its next send, so that the send is not late.
_LEAD_SECONDS = 0.25
_YIELD_SECONDS = 0.3  # for which a run stands back, so that a rival run gets the host
_LIVE = queues.c.ready_at.is_not(None) & queues.c.given_up.is_(None)


class HostLease(msgspec.Struct):
    """A leased host's state, which its holder keeps in memory and writes back."""

    host: str
    epoch: int
    next_send_at: float
    interval: float  # this run's own; a rival's may be longer
    strikes: int = 0
    reason: str | None = None
    deferrals: int = 0
    setup_failures: int = 0
    deferred_since: float | None = None
    given_up: str | None = None


class Pace(NamedTuple):
    """The least seconds between requests to a host, and the most requests at once."""

    interval: float
    concurrency: int


class WaitingHost(NamedTuple):
    """A host for which a run has work, and when it may next be sent to."""

    host: str
    interval: float
    next_send_at: float
    reason: str | None
    deferred_since: float | None


# A holder whose lease ran out may have sent at its last moment.
_LAPSE = hosts.c.lease_until + hosts.c.interval
_NEXT_SEND = case((hosts.c.next_send_at < _LAPSE, _LAPSE), else_=hosts.c.next_send_at)
_FREE = (
    select(queues, _NEXT_SEND.label("next_send_at"), hosts.c.strikes, hosts.c.reason)
    .add_columns((hosts.c.epoch + 1).label("epoch"))
    .join(hosts, hosts.c.name == queues.c.host)
    .where(queues.c.run_id == bindparam("run"), _LIVE, queues.c.ready_at <= bindparam("at"))
    .where(hosts.c.lease_until < bindparam("at"), hosts.c.next_send_at <= bindparam("soon"))
    .order_by(queues.c.ready_at, queues.c.host)
    .limit(bindparam("most"))
    .with_for_update(of=hosts, key_share=True, skip_locked=True)
)
_ONE_HOST = update(hosts).where(hosts.c.name == bindparam("the_host"))
_ONE_QUEUE = update(queues).where(
    queues.c.run_id == bindparam("the_run"), queues.c.host == bindparam("the_host")
)
_TAKE = _ONE_HOST.values(epoch=hosts.c.epoch + 1)
_LONGER = bindparam("longer", type_=hosts.c.interval.type)
_SLOW_DOWN = _ONE_HOST.where(hosts.c.interval < _LONGER).values(interval=_LONGER)
_RENEW = (
    update(hosts).where(hosts.c.owner == bindparam("holder")).returning(hosts.c.name, hosts.c.epoch)
)
_RIVALS = (
    select(queues.c.host, func.max(queues.c.interval), func.min(queues.c.concurrency))
    .select_from(hosts)
    .join(queues, queues.c.host == hosts.c.name)
    .join(runs, runs.c.id == queues.c.run_id)
    .where(hosts.c.owner == bindparam("holder"), queues.c.run_id != bindparam("run"), _LIVE)
    .where(HAS_OWNER, bindparam("at") < LEASE_UNTIL)
    .group_by(queues.c.host)
)
_WAITING = (
    select(queues.c.host, queues.c.interval, hosts.c.next_send_at, hosts.c.reason)
    .add_columns(queues.c.deferred_since)
    .join(hosts, hosts.c.name == queues.c.host)
    .where(_LIVE)
)
_WAITING_IN_RUN = _WAITING.where(queues.c.run_id == bindparam("run"))
_OF_RUNS = queues.c.run_id.in_(bindparam("runs", expanding=True))
_DEFERRED = _WAITING.add_columns(queues.c.run_id).where(
    _OF_RUNS, hosts.c.owner.is_(None), hosts.c.next_send_at > bindparam("at")
)


def _in_role(role: Role) -> ColumnElement[bool]:
    is_archive = queues.c.host.startswith(ARCHIVE_HOST)
    if role in ("fetch", "scrape"):
        return is_archive if role == "scrape" else ~is_archive
    waits = DUE_DOWNLOAD if role == "download" else "due_at IS NOT NULL AND kind = 'crawl'"
    has_jobs = exists().where(jobs.c.run_id == queues.c.run_id, jobs.c.host == queues.c.host)
    # The jobs that a lost holder had claimed wait for nobody until the host is leased again.
    return ~is_archive & (queues.c.leased | has_jobs.where(text(waits)))


@cache
def _free(role: Role) -> Any:
    return _FREE.where(_in_role(role))


@cache
def _count_live(role: Role) -> Any:
    counts = select(func.count(), func.count().filter(_in_role(role))).select_from(queues)
    return counts.where(queues.c.run_id == bindparam("run"), _LIVE)


@cache
def _count_due(role: Role) -> Any:
    by = bindparam("by", type_=hosts.c.next_send_at.type)
    is_due = queues.c.leased | ((queues.c.ready_at <= by) & (hosts.c.next_send_at <= by))
    return (
        select(queues.c.run_id, func.count())
        .join(hosts, hosts.c.name == queues.c.host)
        .where(_OF_RUNS, _LIVE, _in_role(role), is_due)
        .group_by(queues.c.run_id)
        .order_by(func.min(queues.c.ready_at))
    )


def acquire(
    conn: Connection, run_id: int, owner: str, most: int, at: float, role: Role = "fetch"
) -> list[HostLease]:
    """Lease up to `most` free hosts that have due jobs. Jobs left by a lost holder are requeued."""
    found = {"run": run_id, "at": at, "soon": at + _LEAD_SECONDS, "most": most}
    rows = conn.execute(_free(role), found).all() if most > 0 else []
    taken = {"owner": owner, "lease_until": at + leases.LEASE_SECONDS}
    execute_many(
        conn, _TAKE, [{"the_host": row.host, "interval": row.interval, **taken} for row in rows]
    )
    keys = [{"the_run": run_id, "the_host": row.host} for row in rows]
    execute_many(conn, _ONE_QUEUE, [key | {"leased": True} for key in keys])
    for row in rows:
        if row.leased:
            _requeue_abandoned(conn, run_id, row.host, at)
    return [msgspec.convert(row, HostLease, from_attributes=True) for row in rows]


def _requeue_abandoned(conn: Connection, run_id: int, host: str, at: float) -> None:
    is_claimed = jobs.c.state.in_(("claimed", "running"))
    abandoned = update(jobs).where(jobs.c.run_id == run_id, jobs.c.host == host, is_claimed)
    conn.execute(abandoned.values(state="pending", due_at=at))


def renew(conn: Connection, owner: str, at: float) -> dict[str, int]:
    """Renew a worker's leases. Return the epoch of each host, as it may commit for no other."""
    renewed = conn.execute(_RENEW, {"holder": owner, "lease_until": at + leases.LEASE_SECONDS})
    return {row.name: row.epoch for row in renewed}


def save(conn: Connection, run_id: int, lease: HostLease) -> None:
    """Write a lease's state to its host and to the run's queue."""
    host: dict[str, Any] = {"the_host": lease.host}
    of_host = ("next_send_at", "interval", "strikes", "reason")
    of_queue = ("interval", "deferrals", "setup_failures", "deferred_since", "given_up")
    conn.execute(_ONE_HOST, host | {name: getattr(lease, name) for name in of_host})
    conn.execute(_ONE_QUEUE, host | {"the_run": run_id} | {n: getattr(lease, n) for n in of_queue})


def release(
    conn: Connection,
    run_id: int,
    lease: HostLease,
    ready_at: float | None,
    *,
    to_rival: bool = False,
) -> None:
    """Give up a lease. `ready_at` is when the run next has a job there, or None for never."""
    save(conn, run_id, lease)
    if to_rival and ready_at is not None:
        ready_at = max(ready_at, lease.next_send_at) + _YIELD_SECONDS
    host = {"the_host": lease.host}
    conn.execute(_ONE_HOST, host | {"owner": None, "lease_until": 0})
    conn.execute(_ONE_QUEUE, host | {"the_run": run_id, "leased": False, "ready_at": ready_at})


def rival_paces(conn: Connection, run_id: int, owner: str, at: float) -> dict[str, Pace]:
    """Return the strictest pace of the other live runs that want each of a worker's hosts."""
    rows = conn.execute(_RIVALS, {"holder": owner, "run": run_id, "at": at})
    return {host: Pace(interval, concurrency) for host, interval, concurrency in rows}


def save_rival_paces(conn: Connection, paces: Mapping[str, Pace]) -> None:
    """Store the rivals' intervals, which must be waited out if the holder is lost."""
    rows = [{"the_host": host, "longer": pace.interval} for host, pace in paces.items()]
    execute_many(conn, _SLOW_DOWN, rows)


def hosts_with_work(conn: Connection, run_id: int, role: Role = "fetch") -> tuple[int, int]:
    """Count a run's hosts that have work: all, and those for a worker in this role."""
    total, in_role = conn.execute(_count_live(role), {"run": run_id}).one()
    return total, in_role


def close_empty_queues(conn: Connection, run_id: int) -> None:
    """Mark the queues that have no job as having no work.

    A link to a page that already has its job wakes that host, for which no worker need be started.
    """
    has_jobs = exists().where(
        jobs.c.run_id == run_id, jobs.c.host == queues.c.host, jobs.c.due_at.is_not(None)
    )
    idle = update(queues).where(queues.c.run_id == run_id, _LIVE, ~queues.c.leased, ~has_jobs)
    conn.execute(idle.values(ready_at=None))


def runs_with_work(conn: Connection, run_ids: Collection[int]) -> set[int]:
    """Return those of the runs that have work on any host."""
    query = select(queues.c.run_id).where(queues.c.run_id.in_(run_ids), _LIVE)
    return set(conn.scalars(query.distinct()))


def due_host_counts(
    conn: Connection, run_ids: Collection[int], role: Role, by: float
) -> dict[int, int]:
    """Count each run's hosts that are leased or due by then. The longest waiting is first."""
    return dict(conn.execute(_count_due(role), {"runs": list(run_ids), "by": by}).all())


def renew_on_behalf(conn: Connection, holders: Collection[str], at: float) -> None:
    """Renew the leases of workers that are alive, but too busy to commit."""
    held = update(hosts).where(unlocked(hosts.c.name, hosts.c.owner.in_(holders)))
    conn.execute(held.values(lease_until=at + leases.LEASE_SECONDS))


def dead_owners(conn: Connection, at: float) -> list[str]:
    """Return the holders whose leases ran out, or whose process is provably dead."""
    held = select(hosts.c.owner, func.max(hosts.c.lease_until)).where(hosts.c.owner.is_not(None))
    rows = conn.execute(held.group_by(hosts.c.owner)).all()
    return [owner for owner, until in rows if until < at or leases.is_dead(owner)]


def reclaim(conn: Connection, dead: Collection[str], at: float) -> None:
    """Free the hosts of dead holders, and fence those holders out with a new epoch.

    A lost holder may have sent at any moment of its lease, so a whole interval must pass first.
    """
    safe = case((hosts.c.lease_until < at, hosts.c.lease_until), else_=at) + hosts.c.interval
    later = case((hosts.c.next_send_at > safe, hosts.c.next_send_at), else_=safe)
    lost = update(hosts).where(hosts.c.owner.in_(dead))
    conn.execute(
        lost.values(owner=None, lease_until=0, epoch=hosts.c.epoch + 1, next_send_at=later)
    )


def waiting_hosts(conn: Connection, run_id: int) -> list[WaitingHost]:
    """Return the hosts for which a run has work."""
    return [WaitingHost(*row) for row in conn.execute(_WAITING_IN_RUN, {"run": run_id})]


def deferred_hosts(
    conn: Connection, run_ids: Collection[int], at: float
) -> list[tuple[int, WaitingHost]]:
    """Return the hosts that nobody holds and nobody may send to yet, each with its run."""
    rows = conn.execute(_DEFERRED, {"runs": list(run_ids), "at": at})
    return [(run_id, WaitingHost(*host)) for *host, run_id in rows]


def give_up(conn: Connection, run_id: int, host: str, reason: str) -> bool:
    """Give up on a host for this run. Return False if it is leased, and so left to its holder."""
    queue = (queues.c.run_id == run_id, queues.c.host == host)
    free = select(hosts.c.owner).where(hosts.c.name == host).scalar_subquery().is_(None)
    return bool(conn.execute(update(queues).where(*queue, free).values(given_up=reason)).rowcount)


def given_up(conn: Connection, run_id: int) -> dict[str, str]:
    """Return the hosts that a run gave up on, each with the reason."""
    query = select(queues).where(queues.c.run_id == run_id, queues.c.given_up.is_not(None))
    return {row.host: row.given_up for row in conn.execute(query.order_by(queues.c.host))}
