"""Assign runs to the processes of a pool, and clean up after each assignment that ends.

A fleet's worker and `thresher run` use the same allocator. Allocators on different machines
coordinate only through the table of assignments.
"""

import secrets
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection

from thresher.crawl.jobs.reader import FATAL_CRASHES
from thresher.crawl.recorder import new_segment
from thresher.crawl.worker.loop import Assignment
from thresher.home import Home
from thresher.model.job import Role
from thresher.model.run import Run
from thresher.runtime import progress
from thresher.runtime.pool import Ended, Partition, Pool
from thresher.runtime.status import Outage
from thresher.source.source import Source
from thresher.store import clock, leases, run_log, runs
from thresher.store.database import Database, now
from thresher.store.pages import segments
from thresher.store.queue import frontier, host_leases
from thresher.store.runtime import assignments
from thresher.store.runtime.assignments import StoredAssignment

# An assignment is made a little before its host may be sent to.
_LEAD_SECONDS = 1
# So many machines join a run unasked. More processes join only while all are saturated.
_SPREAD = 4
_TURN_SECONDS = 10
# A browser, or a process of its own, takes the memory of several runs.
_BROWSER_WEIGHT, _PARSER_WEIGHT = 8, 4


class ActiveRun(NamedTuple):
    """A run that an allocator may work on, with its loaded source."""

    run: Run
    source: Source


class _Demand(NamedTuple):
    """A run's need for processes in one role."""

    run: Run
    source: Source
    role: Role
    hosts: int  # that could be worked now


class Allocator:
    """Keeps a pool at work on some runs. `owner` begins the id of each assignment that it makes.

    `on_end` is told of each assignment that ends, and `concurrency` is the most runs at a time.
    """

    def __init__(
        self,
        home: Home,
        database: Database,
        owner: str,
        pool: Pool,
        outage: Outage,
        on_end: Callable[[Ended], None],
        roles: Sequence[Role] = ("fetch", "scrape"),
        concurrency: int = 1,
    ) -> None:
        self._home, self._database, self._owner, self._pool = home, database, owner, pool
        self._outage, self._on_end = outage, on_end
        self._roles, self._concurrency = roles, concurrency
        self._unrecorded: deque[Ended] = deque()
        self._last_worked: dict[int, float] = {}  # by source
        self._dangerous: set[str] = set()  # sources whose pages hung or crashed a process

    @property
    def is_idle(self) -> bool:
        """True if it has no assignment, and has stored the end of each that it had."""
        return not (self._pool.running or self._unrecorded)

    def collect(self) -> bool:
        """Store the end of each assignment that is over. Return True if there were any."""
        ended = self._pool.collect(kill_silent=self._outage.is_long_past)
        self._unrecorded += ended
        for each in ended:
            if each.report.outage:
                self._outage.failed(each.report.outage)
            self._on_end(each)
        has_ended = bool(self._unrecorded)
        while self._unrecorded:
            self._record(self._unrecorded[0])
            self._unrecorded.popleft()
        return has_ended

    def allocate(self, active: Sequence[ActiveRun]) -> list[ActiveRun]:
        """Make the assignments that these runs need. Return those that have no work left."""
        by_id = {each.run.id: each for each in active}
        clock.handle_jumps(self._database)
        with self._database.read() as conn:
            at, current = now(conn), assignments.current(conn)
        self._end_lost_assignments(current, at)
        if not active:
            return []
        with self._database.read() as conn:
            demands = [
                _Demand(*by_id[run_id], role, hosts)
                for role in self._roles
                for run_id, hosts in host_leases.due_host_counts(
                    conn, list(by_id), role, at + _LEAD_SECONDS
                ).items()
            ]
            deferred = host_leases.deferred_hosts(conn, list(by_id), at)
            idle = by_id.keys() - {row.run_id for row in current}
            idle -= host_leases.runs_with_work(conn, list(idle)) if idle else set()
        self._meet(demands, current)
        for run_id, host in deferred:
            if reason := progress.reason_to_give_up(host, by_id[run_id].source.spec.fetch, at):
                with self._database.write() as conn:
                    runs.lock(conn, run_id)
                    host_leases.give_up(conn, run_id, host.host, reason)
        return [by_id[run_id] for run_id in sorted(idle)]

    def renew_leases(self, conn: Connection, at: float) -> None:
        """Renew the leases of the processes that are too busy with a slow page to do so."""
        busy = [process for process in self._pool.processes if process.is_extracting]
        assignments.renew_on_behalf(conn, [owner for p in busy for owner in list(p.running)], at)

    def _end_lost_assignments(self, current: Sequence[StoredAssignment], at: float) -> None:
        """End those that have lapsed, and any of ours that a lost commit reply left unstarted."""
        running = {each.assignment.owner for each in self._pool.running}
        for row in current:
            is_unstarted = row.owner.startswith(self._owner) and row.owner not in running
            if is_unstarted or not leases.is_live(row.owner, row.lease_until, at):
                with self._database.write() as conn:
                    assignments.end(conn, row.owner, row.run_id, unless_after=row.lease_until)

    def _meet(self, demands: Sequence[_Demand], current: Sequence[StoredAssignment]) -> None:
        """Serve first the runs that nobody works on, in turns if there is no room for all."""

        def place_in_line(demand: _Demand) -> tuple[bool, float]:
            return bool(_peers(demand, current)), self._last_worked.get(demand.run.source_id, 0)

        waiting = 0
        for demand in sorted(demands, key=place_in_line):
            if self._has_room_for(demand) and not waiting:
                self._assign(demand, _peers(demand, current))
            elif not _peers(demand, current):
                waiting += _weight(demand.source)
        for running in sorted(self._pool.running, key=lambda running: running.since):
            if waiting > 0 and time.monotonic() - running.since > _TURN_SECONDS:
                running.wind_down()
                waiting -= _weight(running.assignment.source)

    def _has_room_for(self, demand: _Demand) -> bool:
        worked = {each.assignment.run.id: each.assignment.source for each in self._pool.running}
        wanted = worked | {demand.run.id: demand.source}
        return len(wanted) == 1 or sum(map(_weight, wanted.values())) <= self._concurrency

    def _is_needed(self, demand: _Demand, peers: Sequence[StoredAssignment]) -> bool:
        if len(peers) >= demand.hosts:
            return False
        # Our own processes say so sooner than their rows do.
        own = {each.assignment.owner: each.process.is_saturated for each in self._pool.running}
        if len(peers) < _SPREAD and not any(peer.owner in own for peer in peers):
            return True
        return all(peer.saturated or own.get(peer.owner) for peer in peers)

    def _assign(self, demand: _Demand, peers: Sequence[StoredAssignment]) -> None:
        run, source, role, _ = demand
        if not self._is_needed(demand, peers):
            return
        is_isolated = run.is_shared and (source.parsers or source.name in self._dangerous)
        partition = Partition(role == "scrape", source.name if is_isolated else None)
        if not (process := self._pool.process_for(partition, run.id, needs_cpu=bool(peers))):
            return
        owner = f"{self._owner} {secrets.token_hex(4)}"
        assignment = Assignment(self._home, source, run, owner, role, new_segment(run))
        with suppress(runs.LostRun):
            with self._database.write() as conn:
                runs.renew_lease(conn, run)
                if not self._is_needed(demand, _peers(demand, assignments.current(conn, run.id))):
                    return
                assignments.add(conn, owner, run.id, role)
                segments.register(conn, run.source_id, assignment.segment, owner=owner)
            process.assign(assignment)

    def _record(self, ended: Ended) -> None:
        """End the assignment, and count a crash against the page that its process died on."""
        run, death = ended.assignment.run, ended.death
        with self._database.write() as conn:
            assignments.end(conn, ended.assignment.owner, run.id)
            if death:
                run_log.write(conn, run.id, f"A worker {death}. Another takes its pages.")
            # A process may have had several runs, of which only one had that page.
            if death and death.job_id and frontier.run_of(conn, death.job_id) == run.id:
                crashes = FATAL_CRASHES if death.is_timeout else 1
                frontier.record_crash(conn, death.job_id, f"extraction {death}", crashes, now(conn))
                self._dangerous.add(ended.assignment.source.name)
        self._last_worked[run.source_id] = time.monotonic()


def _weight(source: Source) -> int:
    if "browser" in source.spec.fetch.levels:
        return _BROWSER_WEIGHT
    return _PARSER_WEIGHT if source.parsers else 1


def _peers(demand: _Demand, current: Sequence[StoredAssignment]) -> list[StoredAssignment]:
    return [row for row in current if (row.run_id, row.role) == (demand.run.id, demand.role)]
