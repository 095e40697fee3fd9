"""End the shared runs that have no work left, each in a process, since publishing is heavy."""

import secrets
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from thresher.crawl.frontier import reconcile_frontier
from thresher.home import Home
from thresher.model.errors import Away, ThresherError
from thresher.runtime import source_cache
from thresher.runtime.calls import ProcessCall, describe
from thresher.runtime.lifecycle.finish import Preview, finish_run
from thresher.runtime.scheduling.doing import Ran
from thresher.runtime.source_cache import SourceCache
from thresher.runtime.status import Log
from thresher.store import runs
from thresher.store.database import Database
from thresher.store.pages import segments
from thresher.store.published import history
from thresher.store.queue import host_leases
from thresher.store.runtime import assignments, shared_runs
from thresher.store.runtime.shared_runs import SharedRun

_AT_A_TIME = 4


def close(home: Home, taken: SharedRun) -> Ran | None:
    """None if it has more work, or is to be tried again. What it raises holds no secret."""
    run = taken.run
    with suppress(Away, runs.LostRun), home.open() as database:
        source = source_cache.read(database, run.source_id, taken.revision)
        try:
            with database.write() as conn:
                runs.hold(conn, run)
                history.undo_unfinished(conn, run.source_id)
            if reconcile_frontier(database, source, run):
                return None
            if summary := finish_run(database, home.archive, source, run, Preview()):
                return Ran.of(summary, source)
        except (Away, runs.LostRun):
            raise
        except Exception as error:
            raise ThresherError(source.secrets.mask(describe(error))) from None
    return None


class _Closer(NamedTuple):
    taken: SharedRun
    child: ProcessCall[Ran | None]


class Closing:
    def __init__(
        self, home: Home, database: Database, owner: str, source_cache: SourceCache, log: Log
    ) -> None:
        self._home, self._database, self._owner = home, database, owner
        self._source_cache, self._log = source_cache, log
        self._closers: dict[str, _Closer] = {}  # by the run's owner

    @property
    def owners(self) -> list[str]:
        return list(self._closers)

    @property
    def children(self) -> list[ProcessCall[Ran | None]]:
        return [closer.child for closer in list(self._closers.values())]

    def start(self, shared: SharedRun) -> None:
        """Unless another worker is first, or work has turned up."""
        if len(self._closers) >= _AT_A_TIME:
            return
        run = shared.run
        with suppress(runs.LostRun):
            with self._database.write() as conn:
                runs.hold(conn, run)
                if (
                    host_leases.runs_with_work(conn, [run.id])
                    or assignments.every_one(conn, run.id)
                    or segments.unfinished(conn, run.source_id)
                ):
                    return
                run = shared_runs.take_over(conn, run, f"{self._owner} {secrets.token_hex(4)}")
            taken = shared._replace(run=run)
            self._closers[run.owner] = _Closer(
                taken, ProcessCall(partial(close, self._home, taken))
            )

    def collect(self, *, stopping: bool = False) -> bool:
        """Whether a run has ended."""
        has_ended = False
        for owner, ((run, name, _), child) in list(self._closers.items()):
            if (outcome := child.outcome()) is None:
                continue
            ran, error = outcome
            if ran:
                line, has_ended = f"{name}: run {ran.run} ended {ran.account}", True
                self._log.say(line, not ran.succeeded, source=name, run=ran.run)
                self._source_cache.forgive(run.source_id, name)
            else:
                with suppress(runs.LostRun), self._database.write() as conn:
                    shared_runs.share(conn, run)
            if error and not stopping:
                self._source_cache.blame(run.source_id, name, error)
            del self._closers[owner]
        return has_ended
