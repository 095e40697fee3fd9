"""What a sample of a table's published values are like, and how they were found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache
from itertools import islice, pairwise
from typing import Any

from thresher.extract.jsondata import as_text
from thresher.extract.tracing.trace import Trace
from thresher.model import jsontext
from thresher.model.suspects import Sign
from thresher.model.table import Row
from thresher.publish.comparison.archived_pages import ArchivedPages
from thresher.publish.comparison.findings import is_blank
from thresher.publish.comparison.trace_signs import aspect
from thresher.publish.table_stats import MOST_UNCHANGED, RecordSample

NEARLY_ALL = 0.8


class ValueProfile:
    """The distribution of each field, in a sample of the published records."""

    def __init__(self, sample: Sequence[str]) -> None:
        self._rows = cache(lambda: [jsontext.loads(data) for data in sample])
        self.values, self.is_a_series = cache(self._values), cache(self._is_a_series)
        self.range = cache(self._range)
        self.has_varied_fractions = cache(self._has_varied_fractions)

    def _values(self, name: str) -> Counter[str]:
        values = (row.get(name) for row in self._rows())
        return Counter(plain_text(value) for value in values if not is_blank(value))

    def variety(self, name: str) -> float:
        """Return the share of a field's values that are distinct."""
        return len(self.values(name)) / max(self.values(name).total(), 1)

    def _is_a_series(self, name: str) -> bool:
        """Return True if a field's numbers are evenly spaced, as ranks are, which trade places."""
        numbers = sorted(set(self._numbers(name)))
        gaps = Counter(after - before for before, after in pairwise(numbers))
        return max(gaps.values(), default=0) > max(gaps.total() / 3, 1)

    def _has_varied_fractions(self, name: str) -> bool:
        return len({number % 1 for number in self._numbers(name) if abs(number) < 10**15}) >= 3

    def _numbers(self, name: str) -> list[Decimal]:
        values = (row.get(name) for row in self._rows())
        return [Decimal(value) for value in values if type(value) in (int, Decimal)]

    def _range(self, name: str) -> tuple[Decimal, Decimal] | None:
        """Return the least and the greatest of a field's numbers, if it has enough of them."""
        numbers = self._numbers(name)
        return (min(numbers), max(numbers)) if len(numbers) >= 3 else None

    def share(self, name: str, value: Any) -> float:
        """Return the share of a field's values that are this one."""
        return self.values(name)[plain_text(value)] / max(self.values(name).total(), 1)


def plain_text(value: Any) -> str:
    """Return the value as text, in which 12.50 is 12.5."""
    return as_text(value.normalize() if isinstance(value, Decimal) else value)


class Precedents:
    """The traces of values that are believed, which show that a way of finding one is sound."""

    def __init__(self, pages: ArchivedPages, table: str, sample: RecordSample) -> None:
        self._pages, self._table, self._sample = pages, table, sample
        self._unchanged = cache(self._sampled)
        self._further: dict[tuple[str, bool], list[tuple[bytes, Row]]] = {}

    def add(self, name: str, extraction_id: bytes, row: Row, *, is_present: bool) -> None:
        """Remember a changed record's field that is the same now (`is_present`), or as it was."""
        known = self._further.setdefault((name, is_present), [])
        known += [(extraction_id, row)] if len(known) < MOST_UNCHANGED else []

    def traces(self, name: str) -> Iterator[Trace]:
        """Yield the traces of a field's believed values, those on the run's own pages first."""
        read, others = self._unchanged()
        present, earlier = (
            self._further.get((name, is_present), []) for is_present in (True, False)
        )
        for id, row in (*read, *present, *earlier, *others):
            page = self._pages.page_showing(id, self._table, row, name) if row.get(name) else None
            if page and (trace := self._pages.trace(page, self._table, row, name)):
                yield trace

    def count(self, name: str, sign: Sign, wanted: object, enough: int) -> int:
        """Count the believed values that were found with this aspect, and stop at `enough`."""
        alike = (trace for trace in self.traces(name) if aspect(sign, trace) == wanted)
        return sum(1 for _ in islice(alike, enough))

    def _sampled(self) -> tuple[list[tuple[bytes, Row]], ...]:
        lost = [(old.extraction_id, old.data) for old in self._sample.lost[:MOST_UNCHANGED]]
        groups = self._sample.unchanged, [*self._sample.unread, *lost]
        return tuple([(id, jsontext.loads(data)) for id, data in group] for group in groups)
