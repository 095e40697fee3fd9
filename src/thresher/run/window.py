"""Pages that a worker has started and not yet committed: what a crash makes it repeat.

It also bounds memory and the length of a commit, so a page with many links takes many places.
"""

import asyncio
import time
from contextlib import suppress

from thresher.model.context import SITEMAP
from thresher.model.job import Job, Result

_PLACES = 60
_LINKS_A_PLACE = 500
_SITEMAP_PLACES = 20  # until its links are known
# Slow requests hold no place, or a worker could start only so many in the time that each takes.
_SLOW_SECONDS = 0.05


def places_of(result: Result) -> int:
    return 1 + len(result.reading.links) // _LINKS_A_PLACE if result.reading else 1


class Window:
    def __init__(self) -> None:
        self.uncommitted = 0  # places
        self._started: dict[int, tuple[float, int]] = {}  # by job, when and with how many places
        self._in_flight = 0
        self._commit_due = asyncio.Event()
        self._error: BaseException | None = None

    def has_room(self) -> bool:
        if self.uncommitted + self._in_flight >= _PLACES:
            recent = time.monotonic() - _SLOW_SECONDS
            for id in [id for id, (at, _) in self._started.items() if at <= recent]:
                self._forget(id)
        return self.uncommitted + self._in_flight < _PLACES

    def started(self, job: Job) -> None:
        self._forget(job.id)
        places = _SITEMAP_PLACES if job.page_kind == SITEMAP else 1
        self._started[job.id] = time.monotonic(), places
        self._in_flight += places

    def finished(self, result: Result) -> None:
        self._forget(result.job.id)
        self.uncommitted += places_of(result)
        self.changed()

    def _forget(self, job_id: int) -> None:
        self._in_flight -= self._started.pop(job_id, (0, 0))[1]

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
        """Returns within `seconds`. Raises what went wrong in any lane."""
        await asyncio.sleep(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._commit_due.wait()
        self._commit_due.clear()
        if self._error:
            raise self._error
