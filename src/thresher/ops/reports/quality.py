"""How good a source's published tables are: fill, outliers, duplicates and staleness."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection

from thresher.model import jsontext
from thresher.model.ids import digest, key_of, shown_key
from thresher.model.table import FILES, Row, Table
from thresher.ops.reports import queries
from thresher.ops.reports.outliers import NumberSample, UsualRange
from thresher.ops.reports.queries import CheckedRecord
from thresher.store.database import now
from thresher.store.disk_collections import DiskDict, disk_dict
from thresher.store.published import history
from thresher.store.sources import StoredSource

_SAMPLES = 5
_AGES = {"hour": 3600, "day": 86_400, "week": 7 * 86_400, "month": 30 * 86_400}


def is_empty(value: Any) -> bool:
    """Return True if a field has no value."""
    return value in (None, "", [])


def shown_name(table: str, tables: dict[str, Table]) -> str:
    """Return a table's name in reports: `_files` is `files`, unless the source has such a table."""
    plain = table.lstrip("_")
    return table if plain in tables else plain


class FillCounter:
    """Counts how many of a table's records have a value in each field."""

    def __init__(self, table: Table) -> None:
        self._names = [column.name for column in table.columns]
        self._filled: Counter[str] = Counter()
        self._records = 0

    def add(self, row: Row) -> None:
        """Count one record."""
        self._records += 1
        self._filled.update(name for name in self._names if not is_empty(row.get(name)))

    def report(self) -> Row:
        """Return the number of records, and the share of them that has each field."""
        names = self._names if self._records else ()
        shares = {name: round(self._filled[name] / self._records, 6) for name in names}
        return {"records": self._records, "fill": shares}


def quality_report(conn: Connection, source: StoredSource) -> Row:
    """Return the quality report of a source's published tables."""
    at, tables = now(conn), history.tables_of(conn, source.publication)
    return {
        "source": source.name,
        "at": datetime.fromtimestamp(int(at), UTC).isoformat().replace("+00:00", "Z"),
        "tables": {
            shown_name(name, tables): _table_report(conn, source, table, at)
            for name, table in tables.items()
        },
    }


def _table_report(conn: Connection, source: StoredSource, table: Table, at: float) -> Row:
    others = [column for column in table.columns if column.name not in table.key]
    numbers = {
        column.name: NumberSample() for column in others if column.type in ("integer", "decimal")
    }
    fill, staleness, conflicts = FillCounter(table), _Staleness(at), 0
    with disk_dict(tuple[str, str]) as by_values:
        for number, record in enumerate(queries.checked_records(conn, source, table.name)):
            row = jsontext.loads(record.data)
            fill.add(row)
            staleness.add(record)
            conflicts += record.provenance is not None
            for name, value in _numbers_in(row, numbers):
                numbers[name].add(float(Decimal(value)))
            values = (
                [row["sha256"]] if table == FILES else [row.get(column.name) for column in others]
            )
            if not all(map(is_empty, values)):
                by_values.put(digest(key_of(values)).hex(), (record.key, record.url), number)
        duplicates = _duplicates(by_values)
    ranges = {name: found for name, seen in numbers.items() if (found := seen.usual_range())}
    versions = history.visible(conn, source.id, table.name, source.publication) if ranges else ()
    return fill.report() | {
        "outliers": _outliers(versions, ranges),
        "duplicates": duplicates,
        "conflicts": conflicts,
        "staleness": staleness.report(),
    }


def _duplicates(by_values: DiskDict[tuple[str, str]]) -> Row:
    """Count the groups of records that have the same values, and sample the largest."""
    groups, records, samples = 0, 0, list[Row]()
    for values, size in by_values.repeated_keys():
        groups, records = groups + 1, records + size
        if len(samples) < _SAMPLES:
            first = islice(by_values.get_all(values), _SAMPLES)
            samples.append({"records": size, "members": [_sample(*member) for member in first]})
    return {"groups": groups, "records": records, "samples": samples}


def _outliers(versions: Iterable[history.Version], ranges: dict[str, UsualRange]) -> Row:
    found: dict[str, _TopSamples] = {}
    for version in versions:
        for name, value in _numbers_in(jsontext.loads(version.data), ranges):
            if excess := ranges[name].excess(float(Decimal(value))):
                found.setdefault(name, _TopSamples()).add(
                    excess, version.key, version.url, value=value
                )
    return {
        name: {
            "count": worst.count,
            "low": float(f"{ranges[name].low:.3g}"),
            "high": float(f"{ranges[name].high:.3g}"),
            "samples": worst.samples(),
        }
        for name, worst in found.items()
    }


def _numbers_in(row: Row, names: Iterable[str]) -> Iterator[tuple[str, Any]]:
    for name in names:
        values = row.get(name)
        for value in values if isinstance(values, list) else (values,):
            if type(value) in (int, Decimal):  # a kept record may be from before its type changed
                yield name, value


def _sample(key: str, url: str) -> Row:
    return {"key": shown_key(key), "url": url}


class _TopSamples:
    """Counts records, and keeps the few that score highest."""

    def __init__(self) -> None:
        self.count = 0
        self._kept: list[tuple[float, str, str, Row]] = []

    def add(self, score: float, key: str, url: str, **more: Any) -> None:
        self.count += 1
        self._kept.append((score, key, url, more))
        self._kept.sort(key=itemgetter(0), reverse=True)
        del self._kept[_SAMPLES:]

    def samples(self) -> list[Row]:
        return [_sample(key, url) | more for _, key, url, more in self._kept]


class _Staleness:
    def __init__(self, at: float) -> None:
        self._at, self._stale, self._oldest = at, _TopSamples(), _TopSamples()
        self._ages: Counter[str] = Counter()

    def add(self, record: CheckedRecord) -> None:
        age = max(round(self._at - record.checked_at), 0)
        self._ages[next((name for name, most in _AGES.items() if age <= most), "older")] += 1
        for worst in (self._oldest, self._stale) if record.stale else (self._oldest,):
            worst.add(age, record.key, record.url, age=age)

    def report(self) -> Row:
        return {
            "stale": self._stale.count,
            "samples": self._stale.samples(),
            "ages": {name: self._ages[name] for name in (*_AGES, "older")},
            "oldest": self._oldest.samples(),
        }
