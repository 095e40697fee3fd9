"""Read a row again, to learn how each of its values was found. It is kept off the hot path."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from thresher.extract.document import BadPage, Document
from thresher.extract.fields import FieldsReader
from thresher.extract.finders import CompiledFinder, SearchScope, compile_finder
from thresher.extract.jsondata import as_text
from thresher.extract.markup import Element
from thresher.extract.records import RecordReader
from thresher.extract.tracing.data_trace import DataTrace
from thresher.extract.tracing.element_trace import ElementTrace
from thresher.extract.tracing.trace import UNREADABLE, FoundValue, Trace
from thresher.model import jsontext
from thresher.model.errors import Unreadable
from thresher.model.ids import key_of
from thresher.model.table import Row
from thresher.source.fields import Field, Finder
from thresher.source.selectors import split_css, split_xpath
from thresher.source.source import Source
from thresher.source.spec import Record

F = TypeVar("F", bound=Finder)

READ_ERRORS = (BadPage, Unreadable, TimeoutError, RecursionError, ValueError, ArithmeticError)
_MOST_MATCHES = 20


def _is_traceable(field: Field) -> bool:
    """Whether its value stands at some place in the page, and is quick to find again."""
    return not field.near_duplicate_of and not any(
        finder.input or finder.entry or getattr(finder, "page", None) not in (None, "title", "url")
        for finder in field.with_fallbacks()
    )


class _Fallback:
    """One of a field's fallbacks, taken apart."""

    def __init__(self, finder: Finder, field: Field, source: Source) -> None:
        self.finder = finder
        self.find = compile_finder(finder, "text")
        self.find_uncut = compile_finder(_without(finder, "regex", "map"), "text")
        self.find_elements: CompiledFinder | None = None
        if finder.json_ or finder.places not in ([], ["css"], ["xpath"]):
            return
        css, xpath = split_css(finder.css or ""), split_xpath(finder.xpath or "")
        place = {"css": css.selector or None, "xpath": xpath.selector or None}
        bare = _without(finder, "attr", "regex", "map").model_copy(update=place)
        self.find_elements = compile_finder(bare, "node")
        self.attr = finder.attr or css.attr or xpath.attr
        steps = {"attr": self.attr, "regex": finder.regex or field.regex, "required": False}
        in_a_match = _without(field, "css", "xpath", "first", "column", "from_", "default")
        in_a_match = in_a_match.model_copy(update=steps | {"map": finder.map or field.map})
        self.read_match = partial(_value, FieldsReader({"": in_a_match}, source), "")


class Tracer:
    """Traces one field."""

    def __init__(self, name: str, field: Field, source: Source) -> None:
        self._name, self._field = name, field
        reader = FieldsReader({name: field.model_copy(update={"required": False})}, source)
        self.value = partial(_value, reader, name)
        self._ways = [
            _Fallback(way, field, source) for way in field.with_fallbacks() if not way.first
        ]

    def trace(self, spot: SearchScope) -> Trace:
        """Trace the first of its fallbacks that finds something, or else the first."""
        finding = (way for way in self._ways if self._ways[1:] and any(_some(way.find, spot)))
        way, value = next(finding, self._ways[0]), self.value(spot)
        document, found = spot.document, _some(way.find_uncut, spot, 1)
        text = "" if found[:1] in ([], [None]) else as_text(found[0])
        own = SearchScope(document) if way.finder.from_ or self._field.from_ else spot
        origin = FoundValue(self._name, self._field, way.finder, own, value, text)
        if not way.find_elements or document.format == "binary" or document.holds_json:
            return DataTrace(origin)
        elements = [one for one in _some(way.find_elements, spot) if isinstance(one, Element)]
        if not elements and own.row is not None and own.row_node is None:
            return DataTrace(origin)
        matches = {element: way.read_match(SearchScope(document, element)) for element in elements}
        return ElementTrace(origin, matches, way.attr)


def build_tracers(fields: Mapping[str, Field], source: Source) -> dict[str, Tracer]:
    """Return a tracer for each of the fields that can have one."""
    traceable = {name: field for name, field in fields.items() if _is_traceable(field)}
    return {name: Tracer(name, field, source) for name, field in traceable.items()}


def _value(reader: FieldsReader, name: str, spot: SearchScope) -> Any:
    """Return the value as it is stored, or UNREADABLE."""
    with suppress(*READ_ERRORS):
        row, faults = reader.read(spot)
        return UNREADABLE if faults else jsontext.loads(jsontext.dumps(row[name]))
    return UNREADABLE


def _without(finder: F, *keys: str) -> F:
    return finder.model_copy(update=dict.fromkeys(keys))


def _some(find: CompiledFinder, spot: SearchScope, most: int = _MOST_MATCHES) -> list[Any]:
    with suppress(*READ_ERRORS):
        return list(islice(find(spot), most))
    return []


class RowLocator:
    """The rows of one `record`, or the one row that a joined page completes."""

    def __init__(self, source: Source, kind: str, record: Record | None) -> None:
        self.fields = record.fields if record else source.spec.pages[kind].fields
        self.tracers: dict[str, Tracer] = build_tracers(self.fields, source)
        self._reader = RecordReader(record, source) if record and record.each else None
        key = source.key_of(record) if record else ()
        self._key = [name for name in key if name in self.tracers] or list(self.tracers)

    def by_key(self, document: Document) -> dict[str, list[SearchScope]]:
        """Return the page's rows, by those of their key's values that the page itself shows."""
        found: dict[str, list[SearchScope]] = {}
        for spot in self._reader.row_scopes(document) if self._reader else [SearchScope(document)]:
            values = {name: self.tracers[name].value(spot) for name in self._key if self._reader}
            if UNREADABLE not in values.values():
                found.setdefault(self.key_of(values), []).append(spot)
        return found

    def key_of(self, row: Row) -> str:
        return key_of([row.get(name) for name in self._key]) if self._reader else ""
