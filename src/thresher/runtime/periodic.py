"""A duty that comes round again and again, in a thread of its own."""

import threading
from collections.abc import Callable

_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 2.0


class Periodic:
    """After each round `tell` gets what went wrong, or None. Failures make it back off."""

    def __init__(
        self, step: Callable[[], object], seconds: float, tell: Callable[[Exception | None], None]
    ) -> None:
        self._step, self._seconds, self._tell = step, seconds, tell
        self._due, self._over = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._due.set()

    def stop(self, wait: float = 0) -> None:
        """Waits no longer than that for the round under way."""
        self._over.set()
        self._due.set()
        if self._thread.is_alive():
            self._thread.join(max(wait, 0))

    def _repeat(self) -> None:
        wait = _FIRST_WAIT_SECONDS
        while not self._over.is_set():
            self._due.clear()
            try:
                self._step()
            except Exception as error:
                self._tell(error)
                self._over.wait(wait)
                wait = min(2 * wait, _LONGEST_WAIT_SECONDS)
            else:
                self._tell(None)
                wait = _FIRST_WAIT_SECONDS
                if not self._over.is_set():
                    self._due.wait(self._seconds)
