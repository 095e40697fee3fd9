"""The processes at work: workers, schedulers, and those that own a run of their own."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection

from thresher.model.run import FLEET
from thresher.queries import hosts, run_scope, times
from thresher.queries.filters import Listing
from thresher.store import runs, sources
from thresher.store.database import now
from thresher.store.leases import LEASE_SECONDS, machine_and_pid
from thresher.store.runtime import assignments, nodes, periodic_tasks


@dataclass(frozen=True)
class Assignment:
    """A process's share of one run."""

    source: str
    run: int
    hosts: int
    """How many hosts it holds."""
    strained: bool
    """It can take on no more."""


@dataclass(frozen=True)
class Process:
    """A worker, a scheduler or a `thresher run`, and what it is doing."""

    role: Literal["worker", "scheduler", "run"]
    machine: str
    pid: str
    alive: bool
    tasks: list[Assignment]
    chores: list[str]
    seen_at: datetime | None = None
    started_at: datetime | None = None
    version: str | None = None
    kinds: list[str] | None = None
    allows_parsers: bool | None = None


def list_processes(conn: Connection, account: str) -> Listing[Process]:
    """Return every process at work. A worker that died without a word is listed for an hour."""
    at, live = now(conn), run_scope.live_runs(conn, run_scope.visible_to(account))
    held, periodic = hosts.count_by_holder(conn), periodic_tasks.last_runs(conn).values()
    active = [
        row for row in assignments.current(conn) if row.lease_until > at and row.run_id in live
    ]

    def duties(owner: str) -> tuple[list[Assignment], list[str]]:
        # The name of a lease's holder begins with that of the process that started it.
        own = [row for row in active if row.owner.startswith(owner)]
        shares = [
            Assignment(
                _source_name(conn, run_id),
                run_id,
                sum(held.get(row.owner, 0) for row in own if row.run_id == run_id),
                any(row.saturated for row in own if row.run_id == run_id),
            )
            for run_id in sorted({row.run_id for row in own})
        ]
        return shares, [task.name for task in periodic if task.owner == owner]

    found = [
        Process(
            "worker",
            *machine_and_pid(worker.owner),
            worker.is_alive(at),
            *duties(worker.owner),
            seen_at=times.utc(worker.lease_until - LEASE_SECONDS),
            started_at=times.utc(worker.started_at),
            version=worker.version,
            kinds=worker.kinds.split(","),
            allows_parsers=worker.allows_parsers,
        )
        for worker in nodes.recent(conn, "worker")
    ]
    for owner in sorted(nodes.alive(conn, "scheduler")):
        found.append(Process("scheduler", *machine_and_pid(owner), True, *duties(owner)))
    for run_id, owner in sorted(live.items()):
        if not owner.startswith(FLEET):
            count = sum(count for holder, count in held.items() if holder.startswith(owner))
            assignment = Assignment(_source_name(conn, run_id), run_id, count, False)
            found.append(Process("run", *machine_and_pid(owner), True, [assignment], []))
    return Listing(found)


def _source_name(conn: Connection, run_id: int) -> str:
    source_id = runs.source_of(conn, run_id)
    return "" if source_id is None else sources.by_id(conn, source_id).name
