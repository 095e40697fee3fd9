"""Find the fields whose selectors match several different values in one row."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from thresher.extract.document import Document
from thresher.extract.fields import excerpt
from thresher.extract.finders import SearchScope
from thresher.extract.markup import collapse
from thresher.extract.rows import NestedRows
from thresher.extract.tracing.trace import UNREADABLE, Trace
from thresher.extract.tracing.tracer import READ_ERRORS, build_tracers
from thresher.source.fields import Field
from thresher.source.records import Record
from thresher.source.source import Source

_LONGEST_VALUE = 60


class FieldId(NamedTuple):
    """Names one field of a source."""

    kind: str
    record: int | None  # its position in the kind. None for the fields that complete a join
    name: str


class CellId(NamedTuple):
    """Names one field of one sampled row of a page."""

    record: int
    row: int
    field: str


@dataclass(frozen=True)
class AmbiguousField:
    """A field that takes the first of several values, with counts and an example."""

    field: str
    kind: str
    rows: int
    rows_checked: int
    taken: str
    other: str
    url: str

    @property
    def note(self) -> str:
        """The advice to show the user."""
        rows = f"{self.rows:,} of {self.rows_checked:,} row{'s' * (self.rows_checked != 1)}"
        return (
            f"{self.field}: its selector finds several different values in {rows} checked. "
            f'It takes "{self.taken}" and not "{self.other}", on {self.url}. Narrow the selector, '
            "or keep them all with `many: true`. If the first is meant, give the selector as "
            "`first: [SELECTOR]`."
        )


def first_match_fields(source: Source) -> dict[FieldId, Field]:
    """Return the fields that take one match of a selector, and do not say that it is the first."""
    return {
        FieldId(kind, number, name): field
        for kind in source.spec.pages
        for number, _, fields in _field_groups(source, kind)
        for name, field in fields.items()
        if not field.many and len(field.first or ()) != 1
        if any(finder.css or finder.xpath for finder in field.with_fallbacks())
    }


class AmbiguityChecker:
    """Counts the ambiguous fields over pages of one kind."""

    def __init__(self, source: Source, kind: str, wanted: Collection[FieldId]) -> None:
        self._kind, self._field_groups = kind, []
        for number, record, fields in _field_groups(source, kind):
            own = {name: fields[name] for name in fields if (kind, number, name) in wanted}
            if traced := build_tracers(own, source):
                reader = NestedRows(source.spec.pages[kind], record) if record else None
                self._field_groups.append((reader, traced))
        self._checked: Counter[str] = Counter()
        self._ambiguous: Counter[str] = Counter()
        self._examples: dict[str, tuple[str, str, str]] = {}

    def check(self, document: Document, max_rows: int) -> None:
        """Count the ambiguous fields in up to `max_rows` of the page's rows."""
        for cell, trace in self._traces(document, max_rows):
            self._checked[cell.field] += 1
            with suppress(*READ_ERRORS):
                if trace.value is not UNREADABLE and trace.other_values:
                    self._ambiguous[cell.field] += 1
                    values = _short(trace.value), _short(trace.other_values[0])
                    self._examples.setdefault(cell.field, (*values, document.response.url))

    def values(self, document: Document, max_rows: int) -> dict[CellId, object]:
        """Return the value of each checked field, in up to `max_rows` of the page's rows."""
        return {cell: trace.value for cell, trace in self._traces(document, max_rows)}

    def ambiguous_numbers(self, document: Document, max_rows: int) -> dict[CellId, object]:
        """Return each number that is taken where its selector finds another as well."""
        return {
            cell: trace.value
            for cell, trace in self._traces(document, max_rows)
            if trace.is_number and trace.value is not UNREADABLE and trace.other_values
        }

    def _traces(self, document: Document, max_rows: int) -> Iterator[tuple[CellId, Trace]]:
        """Yield a trace of each checked field, in rows sampled evenly from the page."""
        for group, (reader, traced) in enumerate(self._field_groups):
            with suppress(*READ_ERRORS):
                scopes = reader.on_page(document) if reader else [SearchScope(document)]
                for row, scope in enumerate(scopes[:: (len(scopes) - 1) // max_rows + 1 or 1]):
                    for name, tracer in traced.items():
                        yield CellId(group, row, name), tracer.trace(scope)

    def found(self) -> list[AmbiguousField]:
        """Return the fields that were ambiguous in any page checked so far."""
        return [
            AmbiguousField(name, self._kind, rows, self._checked[name], *self._examples[name])
            for name, rows in self._ambiguous.items()
        ]


def _field_groups(
    source: Source, kind: str
) -> Iterator[tuple[int | None, Record | None, Mapping[str, Field]]]:
    """Yield the fields of each of a kind's records, and those that it gives to joins."""
    rules = source.spec.pages[kind]
    for number, record in enumerate(rules.all_records):
        if record.each or not rules.parser:  # or else the parser gives its values
            yield number, record, record.fields
    yield None, None, rules.fields


def _short(value: object) -> str:
    text = collapse(excerpt(value))
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 1]}…"
