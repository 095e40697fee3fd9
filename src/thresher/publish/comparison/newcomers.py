"""Evidence against new records, which have no earlier value and are set against other records."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from thresher.extract import units
from thresher.extract.tracing import Trace
from thresher.model.suspects import Evidence, Sign
from thresher.model.table import Row
from thresher.publish.comparison import texts
from thresher.publish.comparison.usual import Usual, plain
from thresher.publish.comparison.ways import aspect, is_stated
from thresher.publish.comparison.weighing import Entry
from thresher.publish.comparison.witnesses import Witnesses

_FEWEST, _SAMPLED = 3, 20
# Any new product may have its own box or variants. These say what the value is.
_TELLING = (Sign.CURRENCY, Sign.UNIT, Sign.LABEL, Sign.FORMER)


class Newcomers:
    """One field of the new records."""

    def __init__(
        self,
        table: str,
        name: str,
        rows: Mapping[Entry, Row],
        trace: Callable[[Entry], Trace | None],
        witnesses: Witnesses,
    ) -> None:
        self._table, self._name, self._rows = table, name, rows
        self._trace, self._witnesses = trace, witnesses

    def judge(self, of_changed: set[Evidence], usual: Usual) -> None:
        """Give the entries their evidence. `of_changed` is that against this field's changes."""
        ways = {one for one in of_changed if one.sign in _TELLING} or set(self._new_ways())
        alike = {one.now: one for one in of_changed if one.sign == Sign.ONE_VALUE}
        for entry, row in self._rows.items():
            value, trace = row.get(self._name), self._trace(entry) if ways else None
            if texts.is_a_placeholder(value) and not any(
                map(texts.is_a_placeholder, usual.values(self._name))
            ):
                entry.evidence = Evidence(self._table, self._name, Sign.PLACEHOLDER)
            shown = (way for way in ways if trace and self._is_found_so(trace, row, way))
            entry.evidence = entry.evidence or next(shown, None) or alike.get(plain(value))

    def mark_adverts(self) -> None:
        """Doubt rows that are marked as paid for, unless published ones are too."""
        listed = (entry for entry in self._rows if entry.page_rows > 1)
        paid = [
            entry for entry in listed if (trace := self._trace(entry)) and trace.is_in_an_advert
        ]
        published = self._witnesses.traces(self._name) if paid else ()
        for entry in paid if {trace.is_in_an_advert for trace in published} == {False} else ():
            entry.evidence = Evidence(self._table, self._name, Sign.ADVERT)

    def _is_found_so(self, trace: Trace, row: Row, way: Evidence) -> bool:
        name_in = {Sign.CURRENCY: units.currency_in, Sign.UNIT: units.unit_in}.get(way.sign)
        is_in_the_row = name_in and is_stated(row, name_in, way.now.rpartition(" ")[2])
        return aspect(way.sign, trace) == way.now and not is_in_the_row

    def _new_ways(self) -> Iterator[Evidence]:
        """Yield each way in which all the new values are found, and none of the published ones."""
        first = self._trace(next(iter(self._rows))) if len(self._rows) >= _FEWEST else None
        if not first or not (usual := next(self._witnesses.traces(self._name), None)):
            return
        for sign in _TELLING:
            then, now = str(aspect(sign, usual)), str(aspect(sign, first))
            is_gained = not then and sign != Sign.FORMER
            is_renamed = sign == Sign.LABEL and not first.has_label(then)
            if now in ("", then) or is_gained or is_renamed:
                continue
            sampled = (self._trace(entry) for entry in islice(self._rows, _SAMPLED))
            if all(aspect(sign, trace) == now for trace in sampled):
                published = [aspect(sign, trace) for trace in self._witnesses.traces(self._name)]
                if len(published) >= _FEWEST and set(published) == {then}:
                    yield Evidence(self._table, self._name, sign, then, now)
