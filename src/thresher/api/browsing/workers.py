"""Who is at work: workers, schedulers, and processes that own a run of their own."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection

from thresher.api import times
from thresher.model.run import FLEET
from thresher.store import runs, sources
from thresher.store.database import Database, now
from thresher.store.leases import LEASE_SECONDS
from thresher.store.reporting import host_lists, job_lists
from thresher.store.runtime import assignments, nodes, schedulers


@dataclass(frozen=True)
class Task:
    source: str
    run: int
    hosts: int
    """That it holds."""
    strained: bool
    """It can take on no more."""


@dataclass(frozen=True)
class Process:
    role: Literal["worker", "scheduler", "run"]
    machine: str
    pid: str
    alive: bool
    tasks: list[Task]
    chores: list[str]
    seen_at: datetime | None = None
    started_at: datetime | None = None
    version: str | None = None
    kinds: list[str] | None = None
    allows_parsers: bool | None = None


def every_one(database: Database, account: str) -> list[Process]:
    """A worker that died without a word is listed for an hour."""
    with database.read() as conn:
        live = job_lists.live_runs(conn, job_lists.seen_by(account))
        at, staff = now(conn), _Staff(conn, live)
        found = [
            Process(
                "worker",
                *_place(one.owner),
                one.is_alive(at),
                *staff.duties(one.owner),
                seen_at=times.at(one.lease_until - LEASE_SECONDS),
                started_at=times.at(one.started_at),
                version=one.version,
                kinds=one.kinds.split(","),
                allows_parsers=one.allows_parsers,
            )
            for one in nodes.every_one(conn)
        ]
        for owner in sorted(schedulers.alive(conn)):
            found.append(Process("scheduler", *_place(owner), True, *staff.duties(owner)))
        for run_id, owner in sorted(live.items()):
            if not owner.startswith(FLEET):
                task = Task(_source_of(conn, run_id), run_id, staff.hosts_of(owner), False)
                found.append(Process("run", *_place(owner), True, [task], []))
        return found


class _Staff:
    """A shift's name begins with that of the process that started it."""

    def __init__(self, conn: Connection, run_ids: Collection[int]) -> None:
        self._conn, self._held, at = conn, host_lists.holders(conn), now(conn)
        self._shifts = [
            one
            for one in assignments.every_one(conn)
            if one.lease_until > at and one.run_id in run_ids
        ]
        self._chores = schedulers.all_periodic_tasks(conn).values()

    def hosts_of(self, owner: str) -> int:
        return sum(count for holder, count in self._held.items() if holder.startswith(owner))

    def duties(self, owner: str) -> tuple[list[Task], list[str]]:
        own = [one for one in self._shifts if one.owner.startswith(owner)]
        tasks = [
            Task(
                _source_of(self._conn, run_id),
                run_id,
                sum(self._held.get(one.owner, 0) for one in own if one.run_id == run_id),
                any(one.strained for one in own if one.run_id == run_id),
            )
            for run_id in sorted({one.run_id for one in own})
        ]
        return tasks, [chore.name for chore in self._chores if chore.owner == owner]


def _source_of(conn: Connection, run_id: int) -> str:
    source_id = runs.source_of(conn, run_id)
    return "" if source_id is None else sources.by_id(conn, source_id).name


def _place(owner: str) -> tuple[str, str]:
    machine, pid = owner.split()[:2]
    return machine.partition("/")[0], pid
