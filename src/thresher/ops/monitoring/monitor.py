"""What /healthz and /metrics say, for whichever server serves them."""

import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from prometheus_client import generate_latest
from prometheus_client.core import Metric
from sqlalchemy import Connection

from thresher.home import Home
from thresher.model.errors import ThresherError, UsageError
from thresher.ops.monitoring.metrics import gauge, loop_age, of_the_loop, of_the_machine, read
from thresher.runtime.calls import describe
from thresher.runtime.status import ServiceStatus
from thresher.store.database import Database
from thresher.store.reporting import metrics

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


CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
LOGGER = logging.getLogger("thresher.monitoring")

_STUCK_SECONDS = 60
_QUERY_SECONDS = 20
_MOST_SOURCES = 200


@dataclass
class _Collected:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


class Monitor:
    """Any thread may call it, and gets an answer in a few seconds whatever the database does."""

    def __init__(self, home: Home, pulse: ServiceStatus | None = None) -> None:
        self._home, self._pulse, self._most_sources = home, pulse, _most_sources()
        self._database = Database(home.database_url)
        self._ping = Probe(self._ask_for_a_sign, fresh=0.5)
        self._fleet = Probe(self._ask_for_figures, fresh=5, stale=120)
        self._logged: str | None = None

    def health(self) -> dict[str, Any]:
        """`ok` says whether it is healthy, and `reason` why not."""
        pulse = self._pulse or ServiceStatus("")
        age, database = loop_age(pulse), self._ping.answer().error or pulse.database_error
        reason = database
        if not reason and age > _STUCK_SECONDS:
            reason = f"its loop has not come round for {age:.0f} s"
        if not reason and pulse.bucket_error and 0 < pulse.spool_limit <= pulse.spool_bytes:
            reason = f"the spool is full, and the bucket is away: {pulse.bucket_error}"
        well = "draining" if pulse.draining else "degraded" if pulse.bucket_error else "ok"
        return {
            "ok": not reason,
            "status": "failing" if reason else well,
            "reason": reason,
            "role": pulse.role or None,
            "loop_age": age,
            "database": database or "ok",
            "bucket": pulse.bucket_error or ("ok" if self._home.s3 else None),
            "spool_bytes": pulse.spool_bytes,
            "spool_limit": pulse.spool_limit,
        }

    def metrics(self, *, with_fleet: bool = True) -> bytes:
        """In Prometheus' text format."""
        is_up = self._ping.answer().error is None
        families = [
            gauge("database_up", "1 if the database answers this process.", is_up),
            *(of_the_loop(self._pulse) if self._pulse else ()),
            *of_the_machine(self._home.folder),
        ]
        if with_fleet:
            found = self._figures() if is_up else []
            help = "1 if the figures from the database are in this answer."
            families += [gauge("fleet_figures_up", help, bool(found)), *found]
        return generate_latest(_Collected(families))

    def _figures(self) -> list[Metric]:
        found, error = self._fleet.answer()
        if error and error != self._logged:
            LOGGER.warning("/metrics lacks the fleet's figures: %s", error)
        self._logged = error
        return found or []

    def _ask_for_a_sign(self) -> None:
        with self._connection() as conn:
            metrics.ping(conn)

    def _ask_for_figures(self) -> list[Metric]:
        with self._connection() as conn:
            metrics.limit_time(conn, _QUERY_SECONDS)
            return read(conn, self._most_sources)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        if not self._home.exists:  # to connect would make it
            raise ThresherError(f"there is no database at {self._home.database_url.database} yet")
        try:
            with self._database.read() as conn:
                yield conn
        finally:
            # One that was kept would take a place on the server, and fail once after its restart.
            self._database.close()


def _most_sources() -> int:
    written = os.environ.get("THRESHER_METRICS_SOURCES", "").strip()
    if written and not re.fullmatch(r"[0-9]{1,6}", written):
        raise UsageError(
            "THRESHER_METRICS_SOURCES is the most sources that the metrics name. "
            f"Give a whole number, such as {_MOST_SOURCES}."
        )
    return int(written or _MOST_SOURCES)
