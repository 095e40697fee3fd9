"""Extract a page's metadata: microdata, OpenGraph, JSON-LD and meta tags.

turbohtml's own readers lose values: its `microdata()` ignores `content` except on `<meta>` and
includes the text of scripts, and its `opengraph()` keeps one value of each `og:` property.
"""

import io
import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import compress
from typing import Any

from thresher.extract.document import BadPage, Document
from thresher.extract.jsondata import ShownText
from thresher.extract.jsonld import Graph
from thresher.extract.layout.visibility import Rank
from thresher.extract.lazy_property import lazy_property
from thresher.extract.main_content import title_of
from thresher.extract.markup import Element, Node, collapse
from thresher.extract.pdf import is_pdf, pdf_metadata
from thresher.model.jsontext import storable

MICRODATA_DEPTH = 50
MICRODATA_STEPS = 200_000  # by `itemref`, a small page can describe an enormous tree
JSON_LD_DEPTH = 100

Item = dict[str, Any]

_OPENGRAPH = frozenset({"og", "article", "book", "music", "product", "profile", "video"})
_PREFIX = re.compile(r"(?<![\w-])([\w-]++):\s++https?://(?:ogp\.me|www\.facebook\.com)/")
_ADDRESS = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("audio", "embed", "iframe", "img", "source", "track", "video"), "src"),
    "object": "data",
}
_VALUE = {"data": "value", "meter": "value", "time": "datetime"}
_NUMERIC = re.compile(r"(price|value|count|amount|rating)\Z", re.IGNORECASE)


class _LinkedItem(dict[str, Any]):
    """An item that holds plain strings for the JSON encoder, but gives ShownText to `get`."""

    def __init__(self, values: Item) -> None:
        super().__init__(_storable(values, 0))
        self._as_read = values

    def get(self, key: str, default: Any = None, /) -> Any:
        return self._as_read.get(key, default)


def metadata(document: Document) -> dict[str, Any]:
    """Return the value of `page: metadata`.

    What the page does not say is None or empty. `errors` is there only if there are any.
    """
    if is_pdf(document):
        return pdf_metadata(io.BytesIO(document.response.body))
    properties: dict[str, list[Any]] = {}
    for name, value in opengraph(document):
        properties.setdefault(name, []).append(value)
    language = _attribute(document, "html", "lang") or _meta(document, "content-language")
    language = language or storable(document.response.header("content-language") or "")
    canonical = _attribute(document, "link[rel~=canonical i][href]", "href")
    broken = document.linked_data().broken if document.format == "html" else []
    errors = [f"JSON-LD that is not valid JSON: {storable(collapse(b)[:100])}" for b in broken]
    return {
        "title": title_of(document) or None,
        "description": _meta(document, "description") or _meta(document, "og:description"),
        "language": language or None,
        "canonical": document.resolve(canonical) if canonical else None,
        "opengraph": _unwrap_singles(properties),
        "jsonld": json_ld(document),
        "microdata": microdata(document),
    } | ({"errors": errors} if errors else {})


def json_ld(document: Document) -> list[Any]:
    """Return the JSON-LD objects as written, without blocks that cannot be parsed."""
    if document.format != "html" and document.media_type != "application/ld+json":
        return []
    things = _flattened(document.linked_data().documents)
    return [_storable(thing, 0) for thing in things if thing]


def opengraph(document: Document) -> list[tuple[str, str]]:
    """Return the OpenGraph properties as pairs of name and value, in the page's order."""
    if document.format != "html":
        return []
    markup, prefixes = document.markup, set(_OPENGRAPH)
    for element in markup.select(markup.root, "html[prefix], head[prefix]"):
        prefixes.update(_PREFIX.findall(element.attr("prefix") or ""))
    pairs = []
    for tag in markup.select(markup.root, "meta[content]"):
        name = (tag.attr("property") or tag.attr("name") or "").strip()
        if ":" in name and name.partition(":")[0] in prefixes:
            pairs.append((storable(name), storable(tag.attr("content") or "")))
    return pairs


def microdata(document: Document) -> list[Item]:
    """Return the items as `{type, id, properties}`. A single value is not put in a list."""
    return _MicrodataReader(document, linked=False).items(None)


def microdata_as_linked_data(
    document: Document, within: Node | None, single: Collection[str] = ()
) -> list[Item]:
    """Return the outermost items at or within a node, in the shape of JSON-LD.

    The properties named in `single` lose their hidden and struck values to plain ones.
    """
    return _MicrodataReader(document, linked=True, single=single).items(within)


def microdata_values(
    document: Document, within: Node | None, path: str, *, every: bool
) -> list[Any]:
    """Return the values at a path. An index, as in `offers[1]`, counts hidden ones too."""
    single = () if every else re.findall(r"\.([^.\[\]]++)(?!\[|\.-?\d)", path)
    found = Graph(microdata_as_linked_data(document, within, single)).values(path, every=every)
    if found or not single:
        return found
    return Graph(microdata_as_linked_data(document, within)).values(path, every=every)


class _MicrodataReader:
    def __init__(self, document: Document, *, linked: bool, single: Collection[str] = ()) -> None:
        self._document, self._linked, self._single = document, linked, single
        self._steps = 0
        self._value = cache(self._read_value)
        self._read: set[Element] = set()

    def items(self, within: Node | None) -> list[Item]:
        if self._document.format != "html":
            return []
        markup = self._document.markup
        scopes = markup.select(markup.root if within is None else within, "[itemscope]")
        if isinstance(within, Element) and _is_item(within):
            scopes = [within, *scopes]
        # An item that is marked as a property of nothing is still an item.
        items: dict[Element, Item] = {}
        for scope in sorted(
            scopes, key=lambda scope: bool(_property_names(scope)) and scope != within
        ):
            if scope not in self._read:
                items[scope] = self._item(scope, ())
        return [items[scope] for scope in dict.fromkeys(scopes) if scope in items]

    def _item(self, scope: Element, outer: tuple[Element, ...]) -> Item:
        if len(outer) > MICRODATA_DEPTH:
            raise BadPage(f"the page's microdata is nested more than {MICRODATA_DEPTH} deep")
        self._charge_steps(10)
        self._read.add(scope)
        path = (*outer, scope)
        properties: dict[str, list[Any]] = {}
        ranks: dict[str, list[Rank]] = {}
        for element in self._properties(scope):
            if element not in path:  # an item cannot hold itself
                for name in _property_names(element):
                    value = self._item(element, path) if _is_item(element) else None
                    value = self._value(element, name) if value is None else value
                    self._charge_steps(len(value) // 50)
                    properties.setdefault(name, []).append(value)
                    if name in self._single:
                        ranks.setdefault(name, []).append(self._document.markup.rank(element))
        for name, ranked in ranks.items():
            best = min(ranked)
            properties[name] = list(compress(properties[name], (rank == best for rank in ranked)))
        types = storable(scope.attr("itemtype") or "").split()
        item: Item = {
            "type": types[0] if len(types) == 1 else types,
            "id": storable(scope.attr("itemid") or "").strip(),
        }
        item = {"@" * self._linked + key: value for key, value in item.items() if value}
        if properties:
            values = _unwrap_singles(properties)
            return _LinkedItem(values | item) if self._linked else item | {"properties": values}
        text = self._value(scope, "")
        self._charge_steps(len(text) // 50)
        return item | {"@value" if self._linked else "value": str(text)} if text else item

    def _properties(self, scope: Element) -> Iterator[Element]:
        references = (scope.attr("itemref") or "").split()
        self._charge_steps(len(references))
        referred = [self._by_id[name] for name in references if name in self._by_id]
        stack: list[Node] = [*reversed(referred), *reversed(scope.children)]
        seen: set[Node] = {scope}
        while stack:
            self._charge_steps(1)
            if isinstance(node := stack.pop(), Element) and node not in seen:
                seen.add(node)
                if node.attr("itemprop"):
                    yield node
                if not _is_item(node) and node.tag != "template":
                    stack.extend(reversed(node.children))

    def _charge_steps(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MICRODATA_STEPS + len(self._document.response.body) // 2:
            raise BadPage("the page's microdata is too large once its references are followed")

    @lazy_property
    def _by_id(self) -> dict[str | None, Element]:
        markup = self._document.markup
        return {
            element.attr("id"): element for element in reversed(markup.select(markup.root, "[id]"))
        }

    def _read_value(self, element: Element, name: str) -> Any:
        tag, markup = element.tag, self._document.markup
        if tag in _ADDRESS and (address := element.attr(_ADDRESS[tag])) is not None:
            return self._document.resolve(address.strip()) or storable(address.strip())
        # `content` belongs on <meta> alone, but search engines read it anywhere, so sites use it.
        for attribute in (_VALUE.get(tag, "content"), "content"):
            if (value := element.attr(attribute)) is not None and (value or tag == "meta"):
                return storable(value)
        if tag == "input":
            if name.endswith("-input"):
                required = {"valueRequired": True} if element.attr("required") is not None else {}
                return required | {"valueName": storable(element.attr("name") or "")}
            return storable(element.attr("value") or "")
        if not self._linked:
            return storable(markup.paragraphs(element))
        read = markup.number_text if _NUMERIC.search(name) else markup.text
        return ShownText(storable(read(element)))


def _is_item(element: Element) -> bool:
    return element.attr("itemscope") is not None


def _property_names(element: Element) -> list[str]:
    return list(dict.fromkeys(storable(element.attr("itemprop") or "").split()))


def _unwrap_singles(properties: dict[str, list[Any]]) -> dict[str, Any]:
    return {name: found[0] if len(found) == 1 else found for name, found in properties.items()}


def _meta(document: Document, name: str) -> str | None:
    values = document.markup.meta.get(name, []) if document.format == "html" else []
    return next((storable(collapse(value)) for value in values if value.strip()), None)


def _attribute(document: Document, selector: str, name: str) -> str | None:
    element = document.markup.root.select_one(selector) if document.format == "html" else None
    return None if element is None else storable(element.attr(name) or "").strip()


def _flattened(values: list[Any]) -> Iterator[Any]:
    stack = values[::-1]
    while stack:
        if isinstance(value := stack.pop(), list):
            stack.extend(reversed(value))
        else:
            yield value


def _storable(value: Any, depth: int) -> Any:
    if depth > JSON_LD_DEPTH:
        raise BadPage(f"the page's JSON-LD is nested more than {JSON_LD_DEPTH} deep")
    if type(value) is dict:
        return {storable(key): _storable(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_storable(inner, depth + 1) for inner in value]
    return storable(str(value)) if isinstance(value, str) else value
