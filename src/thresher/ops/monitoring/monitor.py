"""What /healthz and /metrics say, for whichever server serves them."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import Metric
from sqlalchemy import Connection

from thresher.home import Home
from thresher.model.errors import ThresherError, UsageError
from thresher.ops.monitoring import fleet, process
from thresher.ops.monitoring.families import gauge
from thresher.ops.monitoring.probe import Probe
from thresher.runtime.pulse import Pulse
from thresher.store.database import Database
from thresher.store.reporting import metrics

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

    def __init__(self, home: Home, pulse: Pulse | None = None) -> None:
        self._home, self._pulse, self._most_sources = home, pulse, _most_sources()
        self._database = Database(home.database_url)
        self._ping = Probe(self._ask_for_a_sign, fresh=0.5)
        self._fleet = Probe(self._ask_for_figures, fresh=5, stale=120)
        self._logged: str | None = None

    def health(self) -> dict[str, Any]:
        """`ok` says whether it is healthy, and `reason` why not."""
        pulse = self._pulse or Pulse("")
        age, database = process.loop_age(pulse), self._ping.answer().error or pulse.database_error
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
            *(process.of_the_loop(self._pulse) if self._pulse else ()),
            *process.of_the_machine(self._home.folder),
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
            return fleet.read(conn, self._most_sources)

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
