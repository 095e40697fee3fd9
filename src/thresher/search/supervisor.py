"""Keep an indexer process running for as long as the index is behind."""

import time
from collections.abc import Callable
from functools import partial

from thresher.home import Home
from thresher.model.errors import ThresherError
from thresher.runtime.calls import ProcessCall, stop_all
from thresher.search import indexer, sync
from thresher.search.index import IndexDamaged, IndexFile
from thresher.store.database import Database

_POLL_SECONDS = 0.05
_LONGEST_WAIT = 60


class IndexerSupervisor:
    """Starts and restarts the indexer, and backs off while it keeps failing."""

    def __init__(
        self,
        home: Home,
        database: Database,
        *,
        linger: float = 0,
        read_seconds: float = indexer.READ_SECONDS,
    ) -> None:
        self._database, self._file = database, IndexFile(home.folder)
        self._work = partial(indexer.run_indexer, home, linger, read_seconds)
        self._child: ProcessCall[None] | None = None
        self._failures, self._retry_at = 0, 0.0
        self.error: str | None = None  # why the last indexer failed

    def step(self) -> str | None:
        """Start an indexer if one is needed, without waiting. Return why the last one failed."""
        if not self._is_running() and self._pages_due(time.time()) != 0:
            self._start()
        return self.error

    def catch_up(self, seconds: float, on_progress: Callable[[int], None] | None = None) -> bool:
        """Index what is committed by now, for up to `seconds`. Return True if that was done.

        `on_progress` is told how many pages are left.
        """
        since, deadline = time.time(), time.monotonic() + seconds
        try:
            while (left := self._pages_due(since)) != 0 and time.monotonic() < deadline:
                if not self._is_running():
                    if time.monotonic() < self._retry_at:
                        break
                    self._start()
                if on_progress and left:
                    on_progress(left)
                time.sleep(_POLL_SECONDS if (left or 0) < 100 else 10 * _POLL_SECONDS)
        finally:
            stop_all(self.calls, 1)
        return left == 0

    @property
    def calls(self) -> list[ProcessCall[None]]:
        """The indexer's process, if one has been started."""
        return [self._child] if self._child else []

    def collect(self, *, stopping: bool = False) -> None:
        """Do nothing: an indexer keeps its own state, in the index."""

    def _start(self) -> None:
        if time.monotonic() >= self._retry_at and not self._file.is_being_written():
            self._child = ProcessCall(self._work)

    def _is_running(self) -> bool:
        if self._child and (outcome := self._child.outcome()):
            # A death that a page caused is no reason to back off: that page has only so many tries.
            died_on_a_page = self._child.was_killed and self._has_unfinished_try()
            self._child, self.error = None, outcome[1]
            self._failures = self._failures + 1 if self.error and not died_on_a_page else 0
            if self._failures > 1:
                wait = min(2 ** min(self._failures, 10), _LONGEST_WAIT)
                self._retry_at = time.monotonic() + wait
        return self._child is not None

    def _has_unfinished_try(self) -> bool:
        query = "SELECT 1 FROM pages WHERE due_at IS NOT NULL AND tries"
        try:
            with self._file.reading() as index:
                return index.execute(query).fetchone() is not None
        except ThresherError:
            return False

    def _pages_due(self, since: float) -> int | None:
        """Count the pages due by `since`. Return None if there is none but a sync is needed."""
        try:
            with self._file.reading() as index:
                state = sync.sync_state(index)
                query = "SELECT count(*) FROM pages WHERE due_at <= ?"
                due: int = index.execute(query, (since,)).fetchone()[0]
        except IndexDamaged:
            return None
        if due or since <= state.compared_at <= time.time():
            return due
        is_stale = sync.needs_full_sync(state) or sync.has_changes(self._database, state)
        return None if is_stale else 0
