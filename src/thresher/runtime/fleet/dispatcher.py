"""One look at the shared runs, and what this worker does about each."""

from collections.abc import Callable, Mapping, Sequence

from thresher.model.job import Role
from thresher.runtime import progress
from thresher.runtime.fleet.closing import Closing
from thresher.runtime.fleet.staffing import Opening, Staffing
from thresher.runtime.lifecycle.start import RESUMABLE_SECONDS
from thresher.runtime.source_cache import SourceCache
from thresher.source.source import Source
from thresher.store import clock, runs
from thresher.store.database import Database, now
from thresher.store.pages import segments
from thresher.store.queue import host_leases
from thresher.store.runtime import assignments, shared_runs
from thresher.store.runtime.shared_runs import SharedRun

# A shift is begun a little before its host may be sent to.
_LEAD_SECONDS = 1

Served = Mapping[int, tuple[SharedRun, Source]]


class Dispatcher:
    def __init__(
        self,
        database: Database,
        roles: Sequence[Role],
        source_cache: SourceCache,
        staffing: Staffing,
        closing: Closing,
        on_ending: Callable[[], None],
    ) -> None:
        self._database, self._roles, self._source_cache = database, roles, source_cache
        self._staffing, self._closing, self._on_ending = staffing, closing, on_ending
        self.served_owners: list[str] = []

    def collect(self, *, stopping: bool = False) -> None:
        if self._staffing.record_endings() | self._closing.collect(stopping=stopping):
            self._on_ending()

    def step(self) -> None:
        self.collect()
        clock.handle_jumps(self._database)
        with self._database.read() as conn:
            at, every_shift = now(conn), assignments.every_one(conn)
            shared = shared_runs.every_one(conn, at - RESUMABLE_SECONDS)
        self._staffing.end_lost_shifts(every_shift, at)
        # A run that no worker serves loses its lease, and is asked for again.
        served = {
            one.run.id: (one, source)
            for one in shared
            if (source := self._source_cache.to_join(one.run.source_id, one.name, one.revision))
        }
        self.served_owners = [one.run.owner for one, _ in served.values()]
        if served:
            self._staffing.fill(self._openings(served, at), every_shift)
            self._give_up_on_hosts(served, at)
            self._close_those_done(served, {shift.run_id for shift in every_shift})

    def _openings(self, served: Served, at: float) -> list[Opening]:
        with self._database.read() as conn:
            return [
                Opening(served[id][0].run, served[id][1], role, hosts)
                for role in self._roles
                for id, hosts in host_leases.due_host_counts(
                    conn, list(served), role, at + _LEAD_SECONDS
                ).items()
            ]

    def _give_up_on_hosts(self, served: Served, at: float) -> None:
        with self._database.read() as conn:
            put_off = host_leases.deferred_hosts(conn, list(served), at)
        for run_id, host in put_off:
            if reason := progress.past_patience(host, served[run_id][1].spec.fetch, at):
                with self._database.write() as conn:
                    runs.lock(conn, run_id)
                    host_leases.give_up(conn, run_id, host.host, reason)

    def _close_those_done(self, served: Served, attended: set[int]) -> None:
        if not (unattended := served.keys() - attended):
            return
        with self._database.read() as conn:
            done = unattended - host_leases.runs_with_work(conn, list(unattended))
            uploading = {one.source_id for one in segments.unfinished(conn)}
        for shared in (served[id][0] for id in sorted(done)):
            if shared.run.source_id not in uploading:
                self._closing.start(shared)
