"""Limit the open files that a process's requests hold at once, and serve waiting hosts in turn."""

import asyncio
import math
import time
from collections.abc import Callable

from thresher.fetch import connector
from thresher.model import open_files
from thresher.model.open_files import OutOfFiles

_PAUSE_SECONDS, _GIVE_UP_SECONDS = 0.1, 5


class FileLimiter:
    """Lets requests use a share of the process's limit on open files.

    The rest is for idle connections, second addresses and the process's own files. If the system
    runs out all the same, the share is halved, and grows back as requests end.
    """

    def __init__(self) -> None:
        self._full = self._most = open_files.limit() * 3 // 8
        self._held = 0
        self._waiting: dict[Callable[[], None], None] = {}  # in the order that they came
        self._is_paused = False
        self._short_since: float | None = None
        self.held_back_at = -math.inf

    def has_room_or_wait(self, wake: Callable[[], None]) -> bool:
        """Return True if a request may start, or else call `wake` in its turn."""
        if not (has_room := self._has_room()):
            self._waiting[wake], self.held_back_at = None, time.monotonic()
        return has_room

    def acquire(self, files: int) -> None:
        """Count the files that a starting request may open."""
        self._held += files

    def release(self, files: int) -> None:
        """Count a request's files as closed, and wake those that wait."""
        self._held -= files
        if not self._is_paused:  # so this request did not run out
            self._short_since, self._most = None, min(self._most + 1, self._full)
        self._wake_waiting()

    def on_shortage(self) -> None:
        """Make room and pause. Raises OutOfFiles once nothing has been sent for too long."""
        self._short_since = self._short_since or time.monotonic()
        if time.monotonic() - self._short_since > _GIVE_UP_SECONDS:
            raise OutOfFiles
        if not self._is_paused:
            self._is_paused, self._most = True, max(self._held // 2, 1)
            connector.close_idle()
            asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._resume)

    def _resume(self) -> None:
        self._is_paused = False
        self._wake_waiting()

    def _has_room(self) -> bool:
        return self._held < self._most and not self._is_paused

    def _wake_waiting(self) -> None:
        while self._waiting and self._has_room():
            del self._waiting[wake := next(iter(self._waiting))]
            wake()
