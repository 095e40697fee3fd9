"""The commit window: the pages that a worker has started and not yet committed.

It bounds what a crash repeats, and also memory and the length of a commit, so a page with many
links counts as several.
"""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from thresher.model.job import Result

_SIZE = 60
_LINKS_PER_PAGE = 500
# Slow requests do not count, or a worker could start only so many in the time that each takes.
_SLOW_SECONDS = 0.05


def _weight(result: Result) -> int:
    return 1 + len(result.reading.links) // _LINKS_PER_PAGE if result.reading else 1


class CommitWindow:
    """Holds back new jobs while too many are uncommitted, and says when to commit."""

    def __init__(self) -> None:
        self.uncommitted = 0  # in pages, by their weight
        self._started: dict[int, float] = {}
        self._commit_due, self._committed = asyncio.Event(), asyncio.Event()
        self._error: BaseException | None = None

    def has_room(self) -> bool:
        """Return True if another job may start."""
        if self.uncommitted + len(self._started) >= _SIZE:
            recent = time.monotonic() - _SLOW_SECONDS
            self._started = {id: at for id, at in self._started.items() if at > recent}
        return self.uncommitted + len(self._started) < _SIZE

    async def room_to_read(self) -> None:
        """Wait until the window is under half full.

        A sitemap waits here as bytes, which take far less memory than its jobs.
        """
        while self.uncommitted >= _SIZE // 2:
            self.wake()
            await self._committed.wait()

    def started(self, job_id: int) -> None:
        """Count a job whose request is about to go."""
        self._started[job_id] = time.monotonic()

    def finished(self, result: Result) -> None:
        """Count a result that is waiting to be committed."""
        self._started.pop(result.job.id, None)
        self.uncommitted += _weight(result)
        self.wake_if_due()

    def committed(self, left: Iterable[Result]) -> None:
        """Empty the window, but for the results that came during the commit."""
        self.uncommitted = sum(map(_weight, left))
        self._committed.set()
        self._committed.clear()

    def wake_if_due(self) -> None:
        """Ask for a commit at half a window, or if nothing else is about to finish."""
        if self.uncommitted >= _SIZE // 2 or not self._started:
            self.wake()

    def wake(self) -> None:
        """Ask for a commit now."""
        self._commit_due.set()

    def fail(self, error: BaseException) -> None:
        """Pass an error from a host slot to the loop that waits in `until_commit_is_due`."""
        self._error = self._error or error
        self.wake()

    async def until_commit_is_due(self, seconds: float) -> None:
        """Wait for at most `seconds`. Raise the first error of any host slot."""
        await asyncio.sleep(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._commit_due.wait()
        self._commit_due.clear()
        if self._error:
            raise self._error
