"""A question for the database, which callers share and never wait long for."""

import threading
import time
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from thresher.runtime.tasks import describe

T = TypeVar("T")

_WAIT_SECONDS = 2.0
_GIVEN_UP_SECONDS = 30  # a connection that the network lost may hang for hours
# A slow question is asked less often, so that it takes no more than this share of the time.
_SHARE, _LONGEST_REST_SECONDS = 0.05, 45


class Answer(NamedTuple, Generic[T]):
    value: T | None = None
    error: str | None = None


class Probe(Generic[T]):
    """An answer serves for `fresh` seconds, or up to `stale` while the next is slow to come."""

    def __init__(self, ask: Callable[[], T], *, fresh: float, stale: float = 0) -> None:
        self._ask, self._fresh, self._stale = ask, fresh, stale
        self._lock = threading.Lock()
        self._asking: threading.Thread | None = None
        self._asked_at = self._fresh_until = self._stale_until = 0.0
        self._answer = Answer[T]()

    def answer(self) -> Answer[T]:
        with self._lock:
            at = time.monotonic()
            if at < self._fresh_until:
                return self._answer
            if self._asking is None or at - self._asked_at > _GIVEN_UP_SECONDS:
                self._asking, self._asked_at = threading.Thread(target=self._work, daemon=True), at
                self._asking.start()
            asking, deadline = self._asking, self._asked_at + _WAIT_SECONDS
        asking.join(max(deadline - at, 0))
        with self._lock:
            if at <= self._stale_until:  # as it is for any that came meanwhile
                return self._answer
        return Answer(error=f"the database has not answered in {_WAIT_SECONDS:g} s")

    def _work(self) -> None:
        try:
            answer = Answer(self._ask())
        except Exception as error:
            answer = Answer(error=describe(error))
        with self._lock:
            if self._asking is threading.current_thread():
                at = time.monotonic()
                rest = min((at - self._asked_at) / _SHARE, _LONGEST_REST_SECONDS)
                is_costly = self._stale and not answer.error
                self._fresh_until = at + max(self._fresh, rest if is_costly else 0)
                self._answer, self._asking, self._stale_until = answer, None, at + self._stale
