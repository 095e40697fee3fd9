"""A scheduler: it decides, starts runs and chores, and sees them end. It does neither itself."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from thresher.home import Home
from thresher.model.errors import Terminated, ThresherError
from thresher.runtime import firings
from thresher.runtime.calls import STOP_SECONDS, ProcessCall, ThreadCall, stop_all, wait_for
from thresher.runtime.definitions import Watcher
from thresher.runtime.periodic_tasks import PeriodicTask, Upkeep
from thresher.runtime.scheduling import doing
from thresher.runtime.scheduling.doing import Ran
from thresher.runtime.status import Log, Outage, ServiceStatus
from thresher.runtime.timetable import length
from thresher.store import clock, leases, properties, sources
from thresher.store.database import Database, now
from thresher.store.runtime import nodes, requests, schedulers
from thresher.store.runtime.requests import Request

_STEP_SECONDS, _ONCE_STEP_SECONDS, _OUTAGE_SECONDS = 0.5, 0.05, 2.0
_BEAT_SECONDS = leases.LEASE_SECONDS / 5
_FAREWELL_SECONDS = 2


class _Running(NamedTuple):
    name: str
    request: Request
    child: ProcessCall[Ran | None]


class Scheduler:
    def __init__(
        self,
        home: Home,
        database: Database,
        chores: Sequence[PeriodicTask],
        concurrency: int,
        stop: threading.Event,
        pulse: ServiceStatus,
    ) -> None:
        """With no `concurrency` it leaves every run to workers."""
        self._home, self._database, self._chores = home, database, chores
        self._concurrency, self._stop, self._pulse = concurrency, stop, pulse
        self._owner, self._log, self._watcher = leases.new_owner(), Log(), Watcher(database)
        self._upkeep = Upkeep(home, database, self._owner, self._log)
        self._running: dict[int, _Running] = {}
        self._unrun: set[int] = set()  # sources whose last request went back to the queue
        self._all_succeeded = True
        self._next_beat = 0.0
        self._outage = Outage("database", self._log.say)
        self._is_alone = self._has_no_workers = False

    def serve(self) -> None:
        """Until it is interrupted, which it raises."""

        def step() -> bool:
            self._collect()
            self._decide()
            self._start_runs()
            self._upkeep.start(self._chores)
            return True

        runs = f"for up to {self._concurrency} runs at a time"
        self._log.say(f"scheduler started, {runs if self._concurrency else 'for workers'}")
        try:
            self._repeat(step, _STEP_SECONDS)
        finally:
            self._shut_down()
            self._log.say("scheduler stopped")

    def once(self) -> bool:
        """Do what is due now. Returns whether every run succeeded."""

        def runs_go_on() -> bool:
            self._collect()
            self._start_runs(self._unrun, asked_by)
            return bool(self._running)

        def chore_goes_on() -> bool:
            self._collect()
            return bool(self._upkeep.begun)

        try:
            self._beat()
            self._decide()
            with self._database.read() as conn:
                asked_by = now(conn)
            self._repeat(runs_go_on, _ONCE_STEP_SECONDS)
            self._name_those_left(asked_by)
            for chore in self._chores:
                self._upkeep.start([chore], in_threads=True)
                self._repeat(chore_goes_on, _ONCE_STEP_SECONDS)
        finally:
            self._shut_down()
        return self._all_succeeded

    def _repeat(self, step: Callable[[], bool], seconds: float) -> None:
        """Until the step says False. Only the database raises here, and it is waited for."""
        while True:
            self._pulse.stepped_at = time.monotonic()
            try:
                self._beat()
                goes_on = step()
            except ThresherError as error:
                self._outage.failed(error)
                self._next_beat, self._pulse.database_error = 0, str(error)
            else:
                self._outage.answered()
                self._pulse.database_error = None
                if not goes_on:
                    return
            if self._stop.wait(_OUTAGE_SECONDS if self._pulse.database_error else seconds):
                raise Terminated

    def _beat(self) -> None:
        if time.monotonic() >= self._next_beat:
            with self._database.write() as conn:
                schedulers.beat(conn, self._owner)
            self._next_beat = time.monotonic() + _BEAT_SECONDS

    def _decide(self) -> None:
        clock.handle_jumps(self._database)
        with self._database.read() as conn:
            known, at = nodes.every_one(conn), now(conn)
            is_a_fleet = properties.get(conn, properties.HAS_WORKERS)
        # Just after an outage, a worker's lapsed lease does not say that it died.
        is_calm = self._outage.is_long_past or not self._outage.has_happened
        self._has_no_workers = not known or (is_calm and not any(w.is_alive(at) for w in known))
        self._is_alone = not is_a_fleet and self._concurrency > 0
        for name, problem in self._watcher.refresh(from_files=self._is_alone):
            self._log.problem(name, problem)
            self._beat()  # hundreds of files take longer to read than a lease lasts
        for source_id in doing.reclaim(
            self._database, self._owner, self._running, trust_leases=is_calm
        ):
            self._log.problem(self._name(source_id), doing.ABANDONED)
        firings.tick(self._database)
        self._pulse.ticks += 1

    def _start_runs(self, skip: set[int] | None = None, asked_by: float | None = None) -> None:
        while self._has_no_workers and len(self._running) < self._concurrency:
            passed_over = {*self._running, *(skip or ()), *self._watcher.with_stored_parsers}
            request = doing.take(self._database, self._owner, passed_over, asked_by)
            if request is None:
                return
            name = self._name(request.source_id)
            child = ProcessCall(
                partial(doing.perform, self._home, request, from_file=self._is_alone)
            )
            self._running[request.source_id] = _Running(name, request, child)
            why = "by hand" if request.by_hand else "on schedule"
            self._log.say(f"{name}: {request.kind} run started, {why}", source=name)

    def _collect(self, *, stopping: bool = False) -> None:
        for source_id, (name, request, child) in list(self._running.items()):
            if (outcome := child.outcome()) is None:
                continue
            ran, error = outcome[0], None if stopping else outcome[1]
            with self._database.write() as conn:
                wait = doing.settle(conn, request, ran, error)
            del self._running[source_id]
            self._all_succeeded &= ran.succeeded if ran else not error
            (self._unrun.discard if ran else self._unrun.add)(source_id)
            if ran or error:
                self._log.problem(name, error)
            if ran:
                self._log.say(
                    f"{name}: run {ran.run} ended {ran.account}",
                    not ran.succeeded,
                    source=name,
                    run=ran.run,
                )
            elif error:
                after = f" for {length(wait)}" if wait else ""
                self._log.say(f"{name}: the run failed, and is back in the queue{after}", bad=True)
            else:
                how = "was stopped" if stopping else "is put off"
                self._log.say(f"{name}: the run {how}, and is back in the queue")
        self._upkeep.collect(stopping=stopping)

    def _name_those_left(self, asked_by: float) -> None:
        if not (self._has_no_workers and self._concurrency):
            return
        with self._database.read() as conn:
            left = [one for one in requests.ready(conn, asked_by) if one.first_at <= asked_by]
        for name in (self._name(one.source_id) for one in left if one.source_id not in self._unrun):
            self._log.say(f"{name}: it is already running, so its request stays queued")

    def _name(self, source_id: int) -> str:
        with self._database.read() as conn:
            return sources.by_id(conn, source_id).name

    def _shut_down(self) -> None:
        runs = [one.child for one in self._running.values()]
        stop_all([*runs, *self._upkeep.children], STOP_SECONDS)
        # The database may be locked or away. If so, the next scheduler finds the lease dead.
        wait_for([ThreadCall(self._leave)], _FAREWELL_SECONDS)

    def _leave(self) -> None:
        self._collect(stopping=True)
        with self._database.write() as conn:
            schedulers.leave(conn, self._owner)
