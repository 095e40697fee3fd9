"""Find a stored row again in its page, and trace how each of its fields is read."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from thresher.extract.document import BadPage, Document
from thresher.extract.fields import FieldsReader
from thresher.extract.finders import CompiledFinder, SearchScope, compile_finder
from thresher.extract.jsondata import JsonText, as_text
from thresher.extract.lazy_property import lazy_property
from thresher.extract.markup import Element
from thresher.extract.rows import NestedRows
from thresher.extract.tracing.data_trace import DataTrace
from thresher.extract.tracing.element_trace import ElementTrace
from thresher.extract.tracing.trace import UNREADABLE, FoundValue, Trace
from thresher.model import jsontext
from thresher.model.errors import Unreadable
from thresher.model.ids import key_of
from thresher.model.table import Row
from thresher.source.fields import Field
from thresher.source.finders import Finder
from thresher.source.records import Record
from thresher.source.selectors import split_css, split_xpath
from thresher.source.source import Source

F = TypeVar("F", bound=Finder)

READ_ERRORS = (BadPage, Unreadable, TimeoutError, RecursionError, ValueError, ArithmeticError)
_MAX_MATCHES = 20
_CUTS = ("regex", "replace", "map")  # the steps that change the text that was found


def _is_traceable(field: Field) -> bool:
    """Return True if the field's value stands at some place in the page, and is quick to find."""
    return not (field.near_duplicate_of or field.is_derived or field.fields) and not any(
        finder.input
        or finder.var
        or finder.entry
        or getattr(finder, "page", None) not in (None, "title", "url")
        for finder in field.with_fallbacks()
    )


class _Fallback:
    """One of a field's fallbacks, with each of its steps compiled apart."""

    def __init__(self, finder: Finder, field: Field, source: Source) -> None:
        self.finder = finder
        self.find = compile_finder(finder, "text")
        self.find_uncut = compile_finder(_without(finder, *_CUTS), "text")
        self.find_elements: CompiledFinder | None = None
        self._field, self._source = field, source
        if finder.json_ or finder.places not in ([], ["css"], ["xpath"]):
            return
        css, xpath = split_css(finder.css or ""), split_xpath(finder.xpath or "")
        place = {"css": css.selector or None, "xpath": xpath.selector or None}
        bare = _without(finder, "attr", *_CUTS).model_copy(update=place)
        self.find_elements = compile_finder(bare, "node")
        self.attr = finder.attr or css.attr or xpath.attr
        steps = {key: getattr(finder, key) or getattr(field, key) for key in _CUTS}
        steps |= {"attr": self.attr, "required": False}
        places = ("css", "xpath", "first", "column", "file", "from_", "default")
        within_match = _without(field, *places).model_copy(update=steps)
        self.read_match = partial(_stored_value, FieldsReader({"": within_match}, source), "")

    def in_html(self, scope: SearchScope) -> "tuple[_Fallback, SearchScope] | None":
        """Return its selector alone, and the HTML that it searches, if that is within JSON."""
        if not ((self.finder.css or self.finder.xpath) and scope.document.holds_json):
            return None
        found = _take(self._find_html, scope, 1)
        if not (found and isinstance(found[0], JsonText)):
            return None
        return self._selector_alone, SearchScope(scope.document.fragment(found[0]))

    @lazy_property
    def _find_html(self) -> CompiledFinder:
        return compile_finder(_without(self.finder, "css", "xpath", "attr", *_CUTS), "text")

    @lazy_property
    def _selector_alone(self) -> "_Fallback":
        keys = ("json_", "column", "file", "from_")
        return _Fallback(_without(self.finder, *keys), _without(self._field, *keys), self._source)


class Tracer:
    """Traces one field. `value(scope)` returns its value as it is stored, or UNREADABLE."""

    def __init__(self, name: str, field: Field, source: Source) -> None:
        self._name, self._field = name, field
        reader = FieldsReader({name: field.model_copy(update={"required": False})}, source)
        self.value = partial(_stored_value, reader, name)
        finders = (finder for finder in field.with_fallbacks() if not finder.first)
        self._fallbacks = [_Fallback(finder, field, source) for finder in finders]

    def trace(self, scope: SearchScope) -> Trace:
        """Trace the first of the field's fallbacks that finds something, or else the first."""
        choices = self._fallbacks if self._fallbacks[1:] else []  # a lone one needs no search
        finding = (fallback for fallback in choices if any(_take(fallback.find, scope)))
        fallback, value = next(finding, self._fallbacks[0]), self.value(scope)
        fallback, scope = fallback.in_html(scope) or (fallback, scope)
        document, found = scope.document, _take(fallback.find_uncut, scope, 1)
        text = "" if found[:1] in ([], [None]) else as_text(found[0])
        starts = {"page": SearchScope(document), "parent": scope.parent or SearchScope(document)}
        own = starts.get(fallback.finder.from_ or self._field.from_ or "", scope)
        found_value = FoundValue(self._name, self._field, fallback.finder, own, value, text)
        if not fallback.find_elements or document.format == "binary" or document.holds_json:
            return DataTrace(found_value)
        elements = [
            match for match in _take(fallback.find_elements, scope) if isinstance(match, Element)
        ]
        if not elements and own.row is not None and own.row_node is None:
            return DataTrace(found_value)
        matches = {
            element: fallback.read_match(SearchScope(document, element)) for element in elements
        }
        return ElementTrace(found_value, matches, fallback.attr)


def build_tracers(fields: Mapping[str, Field], source: Source) -> dict[str, Tracer]:
    """Return a tracer for each of the fields that can have one."""
    traceable = {name: field for name, field in fields.items() if _is_traceable(field)}
    return {name: Tracer(name, field, source) for name, field in traceable.items()}


def _stored_value(reader: FieldsReader, name: str, scope: SearchScope) -> Any:
    """Return the value as it is stored, or UNREADABLE."""
    with suppress(*READ_ERRORS):
        row, faults = reader.read(scope)
        return UNREADABLE if faults else jsontext.loads(jsontext.dumps(row[name]))
    return UNREADABLE


def _without(finder: F, *keys: str) -> F:
    return finder.model_copy(update=dict.fromkeys(keys))


def _take(find: CompiledFinder, scope: SearchScope, most: int = _MAX_MATCHES) -> list[Any]:
    with suppress(*READ_ERRORS):
        return list(islice(find(scope), most))
    return []


class RowLocator:
    """Finds by key the rows of one `record`, or the one row that a joined page completes."""

    def __init__(self, source: Source, kind: str, record: Record | None) -> None:
        self.fields = record.fields if record else source.spec.pages[kind].fields
        owners = [record] if record else source.joiners_of(kind)
        self.is_transformed = any(owner.transform for owner in owners)
        found = {n: f for n, f in self.fields.items() if f.finds or not self.is_transformed}
        self.tracers: dict[str, Tracer] = build_tracers(found, source)
        rows = record and NestedRows(source.spec.pages[kind], record)
        self._reader = rows if rows and not rows.is_the_page else None
        key = source.key_of(record) if record else ()
        self._key = [name for name in key if name in self.tracers] or list(self.tracers)

    def scopes(self, document: Document) -> list[SearchScope]:
        """Return the page's rows, in its order."""
        return self._reader.on_page(document) if self._reader else [SearchScope(document.unpacked)]

    def by_key(self, document: Document) -> dict[str, list[SearchScope]]:
        """Return the page's rows, by those of their key's values that the page itself shows."""
        found: dict[str, list[SearchScope]] = {}
        for scope in self.scopes(document):
            values = {name: self.tracers[name].value(scope) for name in self._key if self._reader}
            if UNREADABLE not in values.values():
                found.setdefault(self.key_of(values), []).append(scope)
        return found

    def key_of(self, row: Row) -> str:
        """Return the key under which `by_key` lists a stored row."""
        return key_of([row.get(name) for name in self._key]) if self._reader else ""
