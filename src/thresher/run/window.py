"""Pages that a worker has started and not yet committed: what a crash makes it repeat."""

import asyncio
import time
from contextlib import suppress

_PAGES = 60
# Slow requests hold no place, or a worker could start only so many in the time that each takes.
_SLOW_SECONDS = 0.05


class Window:
    def __init__(self) -> None:
        self.uncommitted = 0
        self._started: dict[int, float] = {}
        self._commit_due = asyncio.Event()
        self._error: BaseException | None = None

    def has_room(self) -> bool:
        if self.uncommitted + len(self._started) >= _PAGES:
            recent = time.monotonic() - _SLOW_SECONDS
            self._started = {id: at for id, at in self._started.items() if at > recent}
        return self.uncommitted + len(self._started) < _PAGES

    def started(self, job_id: int) -> None:
        self._started[job_id] = time.monotonic()

    def finished(self, job_id: int) -> None:
        self._started.pop(job_id, None)
        self.uncommitted += 1
        self.changed()

    def changed(self) -> None:
        """Commit at half a window, or as soon as nothing else is about to finish."""
        if self.uncommitted >= _PAGES // 2 or not self._started:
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
