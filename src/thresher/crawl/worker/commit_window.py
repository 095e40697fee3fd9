"""Pages that a worker has started and not yet committed: what a crash makes it repeat.

It also bounds memory and the length of a commit, so a page with many links takes many places.
"""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from thresher.model.job import Result

_PLACES = 60
_LINKS_A_PLACE = 500
# Slow requests hold no place, or a worker could start only so many in the time that each takes.
_SLOW_SECONDS = 0.05


def places_of(result: Result) -> int:
    return 1 + len(result.reading.links) // _LINKS_A_PLACE if result.reading else 1


class CommitWindow:
    def __init__(self) -> None:
        self.uncommitted = 0  # places
        self._started: dict[int, float] = {}
        self._commit_due, self._committed = asyncio.Event(), asyncio.Event()
        self._error: BaseException | None = None

    def has_room(self) -> bool:
        if self.uncommitted + len(self._started) >= _PLACES:
            recent = time.monotonic() - _SLOW_SECONDS
            self._started = {id: at for id, at in self._started.items() if at > recent}
        return self.uncommitted + len(self._started) < _PLACES

    async def room_to_read(self) -> None:
        """A sitemap that has come waits as bytes, which take far less memory than its jobs."""
        while self.uncommitted >= _PLACES // 2:
            self.wake()
            await self._committed.wait()

    def started(self, job_id: int) -> None:
        self._started[job_id] = time.monotonic()

    def finished(self, result: Result) -> None:
        self._started.pop(result.job.id, None)
        self.uncommitted += places_of(result)
        self.changed()

    def committed(self, left: Iterable[Result]) -> None:
        self.uncommitted = sum(map(places_of, left))
        self._committed.set()
        self._committed.clear()

    def changed(self) -> None:
        """Commit at half a window, or as soon as nothing else is about to finish."""
        if self.uncommitted >= _PLACES // 2 or not self._started:
            self.wake()

    def wake(self) -> None:
        self._commit_due.set()

    def fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self.wake()

    async def commit_is_due(self, seconds: float) -> None:
        """Returns within `seconds`. Raises what went wrong in any slot."""
        await asyncio.sleep(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._commit_due.wait()
        self._commit_due.clear()
        if self._error:
            raise self._error
