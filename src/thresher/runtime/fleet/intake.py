"""From requests to shared runs."""

from collections.abc import Callable

from thresher.model.errors import AlreadyRunning, Away
from thresher.runtime.calls import describe
from thresher.runtime.lifecycle.start import RESUMABLE_SECONDS, start_run
from thresher.runtime.lifecycle.summaries import aborted_summary
from thresher.runtime.scheduling import doing
from thresher.runtime.source_cache import SourceCache
from thresher.runtime.status import Log, Outage
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.database import Database, now
from thresher.store.runtime import requests, schedules, shared_runs
from thresher.store.runtime.requests import Request


class Intake:
    def __init__(
        self,
        database: Database,
        owner: str,
        source_cache: SourceCache,
        log: Log,
        outage: Outage,
        on_begun: Callable[[], None],
    ) -> None:
        self._database, self._owner, self._source_cache = database, owner, source_cache
        self._log, self._outage, self._on_begun = log, outage, on_begun

    def step(self) -> None:
        database = self._database
        doing.reclaim(database, self._owner, trust_leases=self._outage.is_long_past)
        for waiting in doing.startable(database):
            with database.read() as conn:
                stored = sources.by_id(conn, waiting.source_id)
            source = self._source_cache.to_begin(stored.id, stored.name, stored.revision or b"")
            if not (source and source.spec.enabled):
                continue
            if request := doing.take_that_of(database, self._owner, stored.id):
                self._try_to_begin(source, request)

    def _try_to_begin(self, source: Source, request: Request) -> None:
        error = None
        try:
            self._begin(source, request)
            return
        except Away:
            raise
        except AlreadyRunning:
            pass
        except Exception as failure:
            self._log.problem(source.name, error := source.secrets.mask(describe(failure)))
        with self._database.write() as conn:
            doing.settle(conn, request, error=error)

    def _begin(self, source: Source, request: Request) -> None:
        with self._database.read() as conn:
            # However long ago it began, a run that was under way until lately is not stale.
            lately = now(conn) - RESUMABLE_SECONDS
            resume = shared_runs.was_dropped_since(conn, request.source_id, lately) or None
        run = start_run(self._database, source, request.options, None, resume)
        with self._database.write() as conn:
            schedules.lock(conn, request.source_id)
            if not requests.leave_to_run(conn, request, run.id):  # it was cancelled meanwhile
                runs.put_down(conn, run.id, aborted_summary(conn, source.name, run))
                return
            shared_runs.share(conn, run)
        self._on_begun()
        how = f"{'resumed' if run.resumed else 'started'}, "
        how += "by hand" if request.by_hand else "on schedule"
        line = f"{source.name}: {request.kind} run {run.id} {how}"
        self._log.say(line, source=source.name, run=run.id)
