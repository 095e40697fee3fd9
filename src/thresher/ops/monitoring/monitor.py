"""What /healthz and /metrics say, for whichever server serves them."""

import logging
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
from thresher.model.errors import ThresherError
from thresher.ops.monitoring import queries
from thresher.ops.monitoring.metrics import (
    fleet_metrics,
    gauge,
    loop_age,
    machine_metrics,
    service_metrics,
)
from thresher.runtime.calls import describe
from thresher.runtime.status import ServiceStatus
from thresher.settings import settings
from thresher.store.database import Database

T = TypeVar("T")

_WAIT_SECONDS = 2.0
_GIVEN_UP_SECONDS = 30  # a connection that the network lost may hang for hours
# A slow query is run less often, so that it takes no more than this share of the time.
_SHARE, _LONGEST_REST_SECONDS = 0.05, 45

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
LOGGER = logging.getLogger("thresher.monitoring")

_STUCK_SECONDS = 60
_QUERY_SECONDS = 20


class _Result(NamedTuple, Generic[T]):
    value: T | None = None
    error: str | None = None


class _CachedQuery(Generic[T]):
    """A database query, run in a thread, whose result callers share and never wait long for.

    A result serves for `fresh` seconds, or up to `stale` while the next is slow to come.
    """

    def __init__(self, query: Callable[[], T], *, fresh: float, stale: float = 0) -> None:
        self._query, self._fresh, self._stale = query, fresh, stale
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._started_at = self._fresh_until = self._stale_until = 0.0
        self._result = _Result[T]()

    def result(self) -> _Result[T]:
        with self._lock:
            at = time.monotonic()
            if at < self._fresh_until:
                return self._result
            if self._thread is None or at - self._started_at > _GIVEN_UP_SECONDS:
                self._started_at = at
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()
            thread, deadline = self._thread, self._started_at + _WAIT_SECONDS
        thread.join(max(deadline - at, 0))
        with self._lock:
            if at <= self._stale_until:  # as it is for any that came meanwhile
                return self._result
        return _Result(error=f"the database has not answered in {_WAIT_SECONDS:g} s")

    def _work(self) -> None:
        try:
            result = _Result(self._query())
        except Exception as error:
            result = _Result(error=describe(error))
        with self._lock:
            if self._thread is threading.current_thread():
                at = time.monotonic()
                rest = min((at - self._started_at) / _SHARE, _LONGEST_REST_SECONDS)
                is_costly = self._stale and not result.error
                self._fresh_until = at + max(self._fresh, rest if is_costly else 0)
                self._result, self._thread, self._stale_until = result, None, at + self._stale


@dataclass
class _Collected:
    """Metrics that are already read, as the collector that `generate_latest` takes."""

    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


class Monitor:
    """Answers /healthz and /metrics from any thread, in seconds whatever the database does."""

    def __init__(self, home: Home, status: ServiceStatus | None = None) -> None:
        self._home, self._status, self._most_sources = home, status, settings.metrics_sources
        self._database = Database(home.database_url)
        self._ping = _CachedQuery(self._query_ping, fresh=0.5)
        self._fleet = _CachedQuery(self._query_fleet, fresh=5, stale=120)
        self._logged: str | None = None

    def health(self) -> dict[str, Any]:
        """Return the body of /healthz: `ok` says whether all is well, and `reason` why not."""
        status = self._status or ServiceStatus("")
        age, database = loop_age(status), self._ping.result().error or status.database_error
        reason = database
        if not reason and age > _STUCK_SECONDS:
            reason = f"its loop has not come round for {age:.0f} s"
        if not reason and status.bucket_error and 0 < status.spool_limit <= status.spool_bytes:
            reason = f"the spool is full, and the bucket is away: {status.bucket_error}"
        state = "draining" if status.draining else "degraded" if status.bucket_error else "ok"
        return {
            "ok": not reason,
            "status": "failing" if reason else state,
            "reason": reason,
            "role": status.role or None,
            "loop_age": age,
            "database": database or "ok",
            "bucket": status.bucket_error or ("ok" if self._home.s3 else None),
            "spool_bytes": status.spool_bytes,
            "spool_limit": status.spool_limit,
        }

    def metrics(self, *, with_fleet: bool = True) -> bytes:
        """Return the body of /metrics, in Prometheus' text format."""
        is_up = self._ping.result().error is None
        families = [
            gauge("database_up", "1 if the database answers this process.", is_up),
            *(service_metrics(self._status) if self._status else ()),
            *machine_metrics(self._home.folder),
        ]
        if with_fleet:
            found = self._fleet_metrics() if is_up else []
            help = "1 if the figures from the database are in this answer."
            families += [gauge("fleet_figures_up", help, bool(found)), *found]
        return generate_latest(_Collected(families))

    def _fleet_metrics(self) -> list[Metric]:
        found, error = self._fleet.result()
        if error and error != self._logged:
            LOGGER.warning("/metrics lacks the fleet's figures: %s", error)
        self._logged = error
        return found or []

    def _query_ping(self) -> None:
        with self._connection() as conn:
            queries.ping(conn)

    def _query_fleet(self) -> list[Metric]:
        with self._connection() as conn:
            queries.limit_time(conn, _QUERY_SECONDS)
            return fleet_metrics(conn, self._most_sources)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        if not self._home.exists:  # to connect would make it
            raise ThresherError(f"there is no database at {self._home.database_url.database} yet")
        try:
            with self._database.read() as conn:
                yield conn
        finally:
            # A kept connection would take a place on the server, and fail once after its restart.
            self._database.close()
