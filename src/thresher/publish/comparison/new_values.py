"""Find evidence against values that have no earlier one, by comparing them with other records'."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from itertools import islice

from thresher.extract import truncation, units
from thresher.extract.tracing.trace import Trace
from thresher.model.mojibake import REPLACEMENT, is_utf8_as_western
from thresher.model.suspects import Evidence, Sign
from thresher.model.table import Row
from thresher.publish.comparison import text_signs
from thresher.publish.comparison.evidence import ValueEntry
from thresher.publish.comparison.published_values import (
    NEARLY_ALL,
    Precedents,
    ValueProfile,
    plain_text,
)
from thresher.publish.comparison.trace_signs import aspect, is_stated

_FEWEST, _SAMPLED = 3, 20
_ENOUGH_FOR_ONE = 10  # published values, against a single new one
# Any new product may have its own box or variants. These say what the value is.
_SIGNS_OF_MEANING = (Sign.CURRENCY, Sign.UNIT, Sign.LABEL, Sign.FORMER)


class NewValues:
    """The values of one field in new records, and in those that had none."""

    def __init__(
        self,
        field: tuple[str, str],
        rows: Mapping[ValueEntry, Row],
        trace: Callable[[ValueEntry], Trace | None],
        precedents: Precedents,
        profile: ValueProfile,
    ) -> None:
        """`field` is the name of a table and the name of a field."""
        self._field, self._name, self._rows = field, field[1], rows
        self._trace, self._precedents, self._profile = trace, precedents, profile
        self._counts = Counter(plain_text(row[self._name]) for row in rows.values())

    def judge(self, known: Collection[Evidence]) -> None:
        """Give the entries their evidence. `known` is that against the field's other values."""
        differences = {evidence for evidence in known if evidence.sign in _SIGNS_OF_MEANING}
        differences.update(self._common_differences())
        for entry, row in self._rows.items():
            trace = self._trace(entry) if differences or self._currency else None
            shown = (
                difference
                for difference in sorted(differences)
                if trace and self._shows(trace, row, difference)
            )
            value = row[self._name]
            alike = (evidence for evidence in sorted(known) if _has_the_shape(value, evidence))
            found = self._currency_evidence(trace, row), *shown, self._value_evidence(value), *alike
            entry.evidence += dict.fromkeys(filter(None, found))

    def mark_adverts(self) -> None:
        """Suspect the rows that are marked as paid for, unless published ones are too."""
        listed = (entry for entry in self._rows if entry.page_rows > 1)
        paid = [entry for entry in listed if aspect(Sign.ADVERT, self._trace(entry))]
        if paid and {trace.is_in_an_advert for trace in self._published()} == {False}:
            for entry in paid:
                entry.evidence.insert(0, Evidence(*self._field, Sign.ADVERT))

    def _published(self) -> Iterator[Trace]:
        return self._precedents.traces(self._name)

    @cached_property
    def _currency(self) -> str:
        """The currency of the first published value."""
        return str(aspect(Sign.CURRENCY, next(self._published(), None)) or "")

    @cached_property
    def _has_one_currency(self) -> bool:
        currencies = [trace.currency for trace in self._published()]
        return len(currencies) >= _ENOUGH_FOR_ONE and set(currencies) == {self._currency}

    def _currency_evidence(self, trace: Trace | None, row: Row) -> Evidence | None:
        if not (trace and self._currency and trace.currency):
            return None
        difference = Evidence(*self._field, Sign.CURRENCY, self._currency, trace.currency)
        is_other = difference.now[-1] != difference.then[-1] and self._shows(trace, row, difference)
        return difference if is_other and self._has_one_currency else None

    def _value_evidence(self, value: object) -> Evidence | None:
        """Return evidence if a value is a placeholder, or the table's first price of 0.

        One new article may be about an error, but several with one such name are not.
        """
        name, text, published = self._name, plain_text(value), self._profile.values(self._name)
        if text in published or published.total() < _FEWEST:
            return None
        if value == 0 and self._currency:
            return Evidence(*self._field, Sign.ONE_VALUE, now="0")
        is_a_name = isinstance(value, str) and self._profile.variety(name) >= NEARLY_ALL
        placeholder = text_signs.placeholder_in(value)
        is_repeated = placeholder == text or self._placeholders[placeholder] > 1
        if placeholder and is_repeated and not self._has_templates:
            return Evidence(*self._field, Sign.PLACEHOLDER, now=placeholder)
        if is_a_name and self._counts[text] > 1 and text_signs.is_no_name(value):
            return Evidence(*self._field, Sign.PLACEHOLDER, now=text)
        return None

    @cached_property
    def _has_templates(self) -> bool:
        return any(map(text_signs.has_templates, self._profile.values(self._name)))

    @cached_property
    def _placeholders(self) -> Counter[str]:
        return Counter(text_signs.placeholder_in(row[self._name]) for row in self._rows.values())

    def _shows(self, trace: Trace, row: Row, difference: Evidence) -> bool:
        """Return True if a value is found in the way that the evidence describes."""
        name_in = {Sign.CURRENCY: units.currency_in, Sign.UNIT: units.unit_in}.get(difference.sign)
        is_in_the_row = name_in and is_stated(row, name_in, difference.now.rpartition(" ")[2])
        return aspect(difference.sign, trace) == difference.now and not is_in_the_row

    def _common_differences(self) -> Iterator[Evidence]:
        """Yield each way in which all the new values are found, and none of the published ones."""
        first = self._trace(next(iter(self._rows))) if len(self._rows) >= _FEWEST else None
        if not first or not (published_trace := next(self._published(), None)):
            return
        for sign in _SIGNS_OF_MEANING:
            then, now = str(aspect(sign, published_trace)), str(aspect(sign, first))
            is_gained = not then and sign != Sign.FORMER
            is_renamed = sign == Sign.LABEL and not first.has_label(then)
            if now in ("", then) or is_gained or is_renamed:
                continue
            sampled = (self._trace(entry) for entry in islice(self._rows, _SAMPLED))
            if all(aspect(sign, trace) == now for trace in sampled):
                published = [aspect(sign, trace) for trace in self._published()]
                if len(published) >= _FEWEST and set(published) == {then}:
                    yield Evidence(*self._field, sign, then, now)


def _has_the_shape(value: object, evidence: Evidence) -> bool:
    """Return True if a value looks like those that this evidence is against."""
    text = plain_text(value)
    if evidence.sign == Sign.CUT:
        return truncation.ELLIPSIS.search(text) is not None
    if evidence.sign == Sign.AFFIX:
        return text.startswith(evidence.now) or text.endswith(evidence.now)
    if evidence.sign == Sign.GARBLED:
        return REPLACEMENT in text or is_utf8_as_western(text)
    if evidence.sign == Sign.PLACEHOLDER:
        return evidence.now in text
    return evidence.sign == Sign.ONE_VALUE and text == evidence.now
