"""The greatest published value of a field, from which the next run asks for what is new.

This module works out the value. It moves only after a full run with no gaps, which
`Coverage.moves_the_watermark` in model/coverage.py decides.
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from thresher.extract.jsondata import as_text
from thresher.model import jsontext
from thresher.model.run import Run
from thresher.model.table import Column
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.published import history

_IN_A_SECOND = {"unix": 1, "unix_ms": 1000}
# By a directive, or spelt out as in %H:%M:%SZ.
_NAMES_A_ZONE = re.compile(r"%:?[zZs]|Z(?![a-z])|UTC|GMT|\+00:?00")
# Stored after a mark's value. Release 0.1 stored none, and its marks may be ahead of their runs.
_NOT_AHEAD = "not ahead"


def current(conn: Connection, source: Source) -> str | None:
    """Return the watermark for the next run, or None to ask for everything.

    There is none at first, after any edit to `watermark`, or if the stored one may skip rows.
    """
    stored = sources.find(conn, source.name)
    found = stored and history.watermark_of(conn, stored.publication)
    if not (stored and found and source.spec.watermark):
        return None
    mark = _Mark(source)
    rules, value, *promises = jsontext.loads(found)
    if rules != mark.rules or not all(column.is_ordered for column in mark.columns.values()):
        return None
    if _NOT_AHEAD not in promises and mark.is_a_time:
        values = mark.values(conn, stored.id, stored.publication)
        # Counted, as the rows must be read to their end before the connection is used again.
        if sum(mark.is_after(value, fetched_at) for value, fetched_at in values):
            return None
    return str(value)


def reached(conn: Connection, source: Source, run: Run, publication: int) -> str | None:
    """Return the mark to store with a run's publication.

    A time is never after the run began to fetch: a later one is a wrong date, or an edit made
    during the run, and then an earlier edit may have been to a page that was already read.
    """
    mark = _Mark(source)
    values = (value for value, _ in mark.values(conn, run.source_id, publication))
    try:
        greatest = max((v for v in values if not mark.is_after(v, run.fresh_since)), default=None)
        written = None if greatest is None else mark.written(greatest)
    except (TypeError, OverflowError):  # tables that differ in its type, or a date in the year 1
        return None  # asking for everything again loses nothing
    return None if written is None else jsontext.dumps([mark.rules, written, _NOT_AHEAD])


class _Mark:
    """How a source's watermark is read from its rows, and written for its site."""

    def __init__(self, source: Source) -> None:
        assert source.spec.watermark
        self._source, self._given = source, source.spec.watermark
        self._zone = ZoneInfo(source.spec.timezone or "UTC")
        self._format = self._given.format or ""
        self._per_second = _IN_A_SECOND.get(self._format)
        self._is_wall_time = not (self._per_second or _NAMES_A_ZONE.search(self._format))
        self.columns = {
            table.name: column
            for table in source.tables.values()
            for column in table.columns
            if column.name == self._given.field
        }
        self._types = {column.type for column in self.columns.values()}
        self.is_a_time = bool(self._per_second or self._types & {"date", "datetime"})

    @property
    def rules(self) -> dict[str, Any]:
        """The settings that a mark is written by. They name the zone only if it alters the mark."""
        needs_zone = self._format and ("datetime" if self._is_wall_time else "date") in self._types
        has_zone = needs_zone and self._zone.key not in ("UTC", "Etc/UTC")
        return self._given.model_dump() | ({"timezone": self._zone.key} if has_zone else {})

    def values(
        self, conn: Connection, source_id: int, publication: int
    ) -> Iterator[tuple[Any, float]]:
        """Yield each published value that can be a mark, and when it was fetched."""
        for name, column in self.columns.items():
            table = self._source.tables[name]
            for version in history.visible(conn, source_id, name, publication):
                value = table.typed_row(jsontext.loads(version.data))[column.name]
                if _is_of_its_type(value, column):
                    yield value, version.fetched_at

    def is_after(self, value: Any, moment: float) -> bool:
        """Return True if a value is a time after `moment`. A number such as an id never is."""
        if isinstance(value, datetime):
            return value.timestamp() > moment
        if isinstance(value, date):
            return value > datetime.fromtimestamp(moment, self._zone).date()
        return bool(self._per_second and value > moment * self._per_second)

    def written(self, value: Any) -> str:
        """Format a value as the site expects it."""
        if not isinstance(value, date) or not self._format:
            return as_text(value).replace("+00:00", "Z")
        if isinstance(value, datetime):
            moment = _on_the_clock(value, self._zone) if self._is_wall_time else value
        else:
            moment = datetime.combine(value, time(), self._zone)
        if self._per_second:
            return str(int(moment.timestamp() * self._per_second))
        return (moment if self._is_wall_time else moment.astimezone(UTC)).strftime(self._format)


def _is_of_its_type(value: Any, column: Column) -> bool:
    """Return False for a value that was published before its field changed type."""
    if column.type == "datetime":
        return isinstance(value, datetime) and value.tzinfo is not None
    if column.type == "date":
        return isinstance(value, date)
    return column.is_ordered and type(value) in (int, Decimal)


def _on_the_clock(moment: datetime, zone: ZoneInfo) -> datetime:
    """Return the time in that zone or, in an hour that comes twice, one from before that hour.

    A site may take such a time for the later of the two, or compare clock times as they are.
    """
    local = moment.astimezone(zone)
    first, second = (local.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    return local - (first - second)
