"""Keep an indexer at work for as long as the index is behind."""

import time
from collections.abc import Callable
from functools import partial

from thresher.home import Home
from thresher.model.errors import ThresherError
from thresher.runtime.calls import ProcessCall, stop_all
from thresher.search import indexer, sync
from thresher.search.index import Damaged, IndexFile
from thresher.store.database import Database

_POLL_SECONDS = 0.05
_LONGEST_REST_SECONDS = 60


class Feeder:
    def __init__(
        self,
        home: Home,
        database: Database,
        *,
        linger: float = 0,
        read_seconds: float = indexer.READ_SECONDS,
    ) -> None:
        self._database, self._file = database, IndexFile(home.folder)
        self._work = partial(indexer.work, home, linger, read_seconds)
        self._child: ProcessCall[None] | None = None
        self._failures, self._rest_until = 0, 0.0
        self.error: str | None = None  # why the last indexer failed

    def step(self) -> str | None:
        """Start an indexer if one is wanted, and never wait. Returns `error`."""
        if not self._is_at_work() and self._left(time.time()) != 0:
            self._start()
        return self.error

    def catch_up(self, seconds: float, tell: Callable[[int], None] | None = None) -> bool:
        """Whether all that is committed now was indexed in time. `tell` gets how much is left."""
        since, deadline = time.time(), time.monotonic() + seconds
        try:
            while (left := self._left(since)) != 0 and time.monotonic() < deadline:
                if not self._is_at_work():
                    if time.monotonic() < self._rest_until:
                        break
                    self._start()
                if tell and left:
                    tell(left)
                time.sleep(_POLL_SECONDS if (left or 0) < 100 else 10 * _POLL_SECONDS)
        finally:
            stop_all(self.children, 1)
        return left == 0

    @property
    def children(self) -> list[ProcessCall[None]]:
        return [self._child] if self._child else []

    def _start(self) -> None:
        if time.monotonic() >= self._rest_until and not self._file.is_being_written():
            self._child = ProcessCall(self._work)

    def _is_at_work(self) -> bool:
        if self._child and (outcome := self._child.outcome()):
            self._child, self.error = None, outcome[1]
            # A death that a page caused is no reason to rest: that page has only so many tries.
            self._failures = self._failures + 1 if self.error and not self._has_a_suspect() else 0
            if self._failures > 1:
                rest = min(2 ** min(self._failures, 10), _LONGEST_REST_SECONDS)
                self._rest_until = time.monotonic() + rest
        return self._child is not None

    def _has_a_suspect(self) -> bool:
        query = "SELECT 1 FROM pages WHERE due_at IS NOT NULL AND tries"
        is_a_death = (self.error or "").startswith("its process ended with signal")
        try:
            with self._file.reading() as index:
                return is_a_death and index.execute(query).fetchone() is not None
        except ThresherError:
            return False

    def _left(self, since: float) -> int | None:
        """How many pages are due. None if none is, but there is news from before that time."""
        try:
            with self._file.reading() as index:
                mark = sync.mark_of(index)
                query = "SELECT count(*) FROM pages WHERE due_at <= ?"
                due: int = index.execute(query, (since,)).fetchone()[0]
        except Damaged:
            return None
        if due or since <= mark.compared_at <= time.time():
            return due
        is_stale = sync.is_time_to_sweep(mark) or sync.has_news(self._database, mark)
        return None if is_stale else 0
