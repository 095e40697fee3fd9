"""The sources that a worker can run, loaded from the database's copies."""

import time
from typing import NamedTuple

from thresher.fetch.source_levels import require_usable_level
from thresher.model import events, jsontext
from thresher.model.errors import Away, UsageError
from thresher.runtime import definitions
from thresher.runtime.calls import describe
from thresher.runtime.status import Log
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.database import Database
from thresher.store.outbox import producer
from thresher.store.runtime import schedules

_KEPT_SECONDS, _REFUSED_SECONDS = 600, 10
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 5, 900
_READ_DIFFERENTLY = (
    "this worker reads it otherwise than the one that began its run. "
    "Give every worker the same version and the same variables."
)


def load(database: Database, source_id: int, revision: bytes) -> Source:
    """Load one revision of a source from the database."""
    with database.read() as conn:
        stored, copy = sources.by_id(conn, source_id), sources.revision(conn, revision)
    return definitions.from_copy(stored, copy)


class _Loaded(NamedTuple):
    source: Source | None
    until: float


class SourceCache:
    """Loads sources for a worker. It leaves to others what it cannot run, and logs why once."""

    def __init__(self, database: Database, log: Log, *, allows_parsers: bool) -> None:
        self._database, self._log, self._allows_parsers = database, log, allows_parsers
        self._loaded: dict[bytes, _Loaded] = {}
        self._failures: dict[
            int, tuple[int, float]
        ] = {}  # by source: how many, and when its backoff ends

    def to_start(self, source_id: int, name: str, revision: bytes) -> Source | None:
        """Return a revision of a source, or None if this worker cannot run it now."""
        now = time.monotonic()
        if now < self._failures.get(source_id, (0, 0))[1]:
            return None
        if (loaded := self._loaded.get(revision)) is None or loaded.until < now:
            source = self._load(source_id, name, revision)
            loaded = _Loaded(source, now + (_KEPT_SECONDS if source else _REFUSED_SECONDS))
            fresh = {id: kept for id, kept in self._loaded.copy().items() if kept.until > now}
            self._loaded = fresh | {revision: loaded}
        return loaded.source

    def to_join(self, source_id: int, name: str, revision: bytes) -> Source | None:
        """Return the source of a run under way, or None unless it loads the same way here."""
        source = self.to_start(source_id, name, revision)
        if source and source.revision != revision:
            self._log.problem(name, _READ_DIFFERENTLY, source=name)
            return None
        return source

    def record_failure(self, source_id: int, name: str, error: str) -> None:
        """Log that work on a source failed here, and leave it alone, for longer each time."""
        failures = self._failures.get(source_id, (0, 0))[0] + 1
        backoff = min(_FIRST_BACKOFF_SECONDS << min(failures - 1, 20), _LONGEST_BACKOFF_SECONDS)
        self._failures[source_id] = failures, time.monotonic() + backoff
        self._report(source_id, name, error, is_stuck=failures == 2)

    def record_success(self, source_id: int, name: str) -> None:
        """End a source's backoff, after a run of it has ended here."""
        self._failures.pop(source_id, None)
        self._log.problem(name, None)

    def _load(self, source_id: int, name: str, revision: bytes) -> Source | None:
        try:
            source = load(self._database, source_id, revision)
            if source.parsers and not self._allows_parsers:
                raise UsageError(
                    "it has a parser, which is code from the database. "
                    "To run that, start a worker with --allow-parsers."
                )
            source.require_secrets()
            source.require_extras()
            require_usable_level(source)
        except Away:
            raise
        except Exception as error:  # whatever one source does, the others go on
            self._report(source_id, name, describe(error))
            return None
        return source

    def _report(self, source_id: int, name: str, error: str, *, is_stuck: bool = False) -> None:
        self._log.problem(name, error := jsontext.storable(error), source=name)
        with self._database.write() as conn:
            if schedules.lock(conn, source_id).error != error:
                schedules.change(conn, source_id, error=error)
            if is_stuck:
                producer.emit(conn, source_id, None, events.RUN_STUCK, {"error": error})
