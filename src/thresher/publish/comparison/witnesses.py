"""Published values, which show the ways of finding a value that are believed."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

from thresher.extract.tracing import Trace
from thresher.model import jsontext
from thresher.model.suspects import Sign
from thresher.model.table import Row
from thresher.publish.comparison.pages import Pages
from thresher.publish.comparison.ways import aspect
from thresher.publish.sample import MOST_UNCHANGED, Sample


class Witnesses:
    def __init__(self, pages: Pages, table: str, sample: Sample) -> None:
        self._pages, self._table, self._sample = pages, table, sample
        self._unchanged = cache(self._sampled)
        self._further: dict[tuple[str, bool], list[tuple[bytes, Row]]] = {}

    def add(self, name: str, extraction_id: bytes, row: Row, *, is_present: bool) -> None:
        """Note a changed record's field that is the same, or else that field as it was."""
        known = self._further.setdefault((name, is_present), [])
        known += [(extraction_id, row)] if len(known) < MOST_UNCHANGED else []

    def traces(self, name: str) -> Iterator[Trace]:
        """Yield those on the run's own pages first."""
        read, others = self._unchanged()
        present, earlier = (self._further.get((name, one), []) for one in (True, False))
        for id, row in (*read, *present, *earlier, *others):
            page = self._pages.holder(id, self._table, name) if row.get(name) else None
            if page and (trace := self._pages.trace(page, self._table, row, name)):
                yield trace

    def count(self, name: str, sign: Sign, wanted: object, enough: int) -> int:
        """Count those that were found with this aspect, and stop at `enough`."""
        alike = (trace for trace in self.traces(name) if aspect(sign, trace) == wanted)
        return sum(1 for _ in islice(alike, enough))

    def _sampled(self) -> tuple[list[tuple[bytes, Row]], ...]:
        lost = [(old.extraction_id, old.data) for old in self._sample.lost[:MOST_UNCHANGED]]
        groups = self._sample.unchanged, [*self._sample.unread, *lost]
        return tuple([(id, jsontext.loads(data)) for id, data in group] for group in groups)
