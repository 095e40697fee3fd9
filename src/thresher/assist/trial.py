"""Try candidate definitions on pages, with the extractor's own readers."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from thresher.extract.document import BadPage, Document
from thresher.extract.fields import FieldsReader
from thresher.extract.finders import CompiledFinder, SearchScope, compile_finder
from thresher.extract.markup import Element
from thresher.model import jsontext
from thresher.model.errors import Unreadable
from thresher.source.fields import Field
from thresher.source.finders import Each, FieldFinder
from thresher.source.links import Follow
from thresher.source.load import load_stored
from thresher.source.selectors import split_css
from thresher.source.source import Source

Definition = dict[str, Any]  # a finder or a field, with the keys that it has in YAML
OWN_TEXT = re.compile(r"/text\(\)(\[[^/]*\])*$")
_CANNOT_READ = (BadPage, Unreadable, TimeoutError, ValueError, RecursionError)


class Candidate(NamedTuple):
    """`cost` is how little a careful person would like it: about 1 for an id or structured data,
    2 for a class, 3 for a label, 4 to 7 for bare tags, and from `POSITIONAL` up for positions."""

    definition: Definition
    cost: float


POSITIONAL = 8


@dataclass(frozen=True)
class Failed:
    """In place of a value that is there but unreadable."""

    reason: str


def best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Each definition once, at its least cost."""
    kept: dict[str, Candidate] = {}
    for one in sorted(candidates, key=lambda one: one.cost):
        kept.setdefault(repr(one.definition), one)
    return list(kept.values())


@lru_cache(maxsize=32)
def _bare_source(locale: str | None, timezone: str | None) -> Source:
    given = {"locale": locale, "timezone": timezone}
    spec = {"start": "http://localhost/", "pages": {"page": {"follow": "a"}}}
    return load_stored("trial", jsontext.dumps(spec | {k: v for k, v in given.items() if v}), {})


def element_at(definition: Definition, spot: SearchScope) -> Element | None:
    """The one that this finder reads, if it reads markup."""
    if fallbacks := definition.get("first"):
        return next(filter(None, (element_at(one, spot) for one in fallbacks)), None)
    if not definition.keys().isdisjoint({"jsonld", "microdata", "meta", "json", "page"}):
        return None
    where: Definition = {key: definition[key] for key in ("column", "from") if key in definition}
    if css := split_css(definition.get("css", ":scope")).selector:
        where["css"] = css
    if xpath := definition.get("xpath"):
        where["xpath"] = OWN_TEXT.sub("", xpath)
    with suppress(*_CANNOT_READ):
        found = next(iter(_compiled(jsontext.dumps(where))(spot)), None)
        return found if isinstance(found, Element) else None
    return None


@lru_cache(maxsize=2_000)
def _compiled(finder: str) -> CompiledFinder:
    return compile_finder(FieldFinder.model_validate(jsontext.loads(finder)), "node")


class Trial:
    """Reads pages as a source with this locale and timezone would. Nothing here raises."""

    def __init__(self, locale: str | None = None, timezone: str | None = None) -> None:
        self.locale = locale
        self._source = _bare_source(locale, timezone)
        self._readers: dict[str, FieldsReader] = {}

    def rows(self, document: Document, each: Mapping[str, Any] | None) -> list[SearchScope]:
        """The rows that `each` finds. With None, the page is the one row."""
        if each is None:
            return [SearchScope(document)]
        try:
            find = compile_finder(Each.model_validate(each), "node", every_match=True)
            return [SearchScope(document, row) for row in find(SearchScope(document))]
        except _CANNOT_READ:
            return []

    def value(self, field: Mapping[str, Any], spot: SearchScope) -> Any:
        """The typed value, None (or [] with `many`) where there is none, or else `Failed`."""
        return self.values(field, [spot])[0]

    def values(self, field: Mapping[str, Any], spots: Iterable[SearchScope]) -> list[Any]:
        try:
            reader = self._reader(field)
        except ValueError as error:
            return [Failed(str(error)) for _ in spots]
        return [_read(reader, spot) for spot in spots]

    def element(self, field: Mapping[str, Any], spot: SearchScope) -> Element | None:
        """As `element_at`, but of the fallback that gives a value, and a label for its text."""
        for finder in field.get("first") or [field]:
            path = re.sub(r"/following-sibling::text\(\).*", "", finder.get("xpath", ""))
            found = element_at({**finder, "xpath": path}, spot)
            if found is not None and ("first" not in field or self.value(finder, spot)):
                return found
        return None

    def links(self, follow: Mapping[str, Any], spot: SearchScope) -> list[str]:
        """The whole URLs that a `follow` or `join` finder gives, in order."""
        try:
            find = compile_finder(Follow.model_validate(follow), "url", every_match=True)
            found = [spot.document.resolve(one) for one in find(spot) if isinstance(one, str)]
        except _CANNOT_READ:
            return []
        return [url for url in found if url]

    def _reader(self, field: Mapping[str, Any]) -> FieldsReader:
        if (key := repr(field)) not in self._readers:
            optional = Field.model_validate({**field, "required": False})
            self._readers[key] = FieldsReader({"value": optional}, self._source)
        return self._readers[key]


def _read(reader: FieldsReader, spot: SearchScope) -> Any:
    try:
        row, faults = reader.read(spot)
    except _CANNOT_READ as error:
        return Failed(str(error))
    return Failed(faults[0].reason) if faults else row["value"]
