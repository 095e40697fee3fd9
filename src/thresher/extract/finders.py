"""A source's way of finding a value, made into a function."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, filterfalse, islice
from typing import Any, Literal, NamedTuple

from thresher.extract import jsondata, main_content, structured_data
from thresher.extract.document import BadPage, Document
from thresher.extract.jsondata import JsonText, as_text
from thresher.extract.jsonld import Graph
from thresher.extract.markup import Element, Markup, Node, collapse
from thresher.extract.numbers import read_decimal, read_json_number
from thresher.extract.regexes import Regex
from thresher.extract.tables.reader import TableRow, read_table
from thresher.model import urls
from thresher.model.errors import Unreadable
from thresher.source.fields import Each, FieldFinder, Finder
from thresher.source.selectors import relative_xpath, split_css

# Several images or authors are listed with the main one first. Offers and variants have no order.
_OF_AN_OFFER = re.compile(r"(?i)offer|price|hasVariant")
_AMOUNT = re.compile(r"(?:[^\W\d]{1,3} |[^\w\s] ?)?\d[\d.,' ]*(?: [^\W\d]{1,3}|[^\w\s])?")
_VOCABULARY = re.compile(r"\A(?:https?://(?:www\.)?schema\.org/|schema:)")

# What to take from an element: itself, its text, its href or src, its HTML, and so on.
# "searched" is its text for a regex, and "searched number" for one that is to find one number.
ValueKind = Literal[
    "node", "text", "url", "html", "date", "number", "flag", "searched", "searched number"
]
_SEARCHED = ("searched", "searched number")

# These are true by being there, with or without a value.
_FLAGS = frozenset({"checked", "disabled", "hidden", "open", "readonly", "required", "selected"})
_ONLY_A_FRACTION = re.compile(r"-?[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,})")


def _is_about_offers(path: str) -> bool:
    return _OF_AN_OFFER.search(path) is not None


def _require_one_value(values: list[Any], path: str) -> list[Any]:
    """The values that are not blank. Raises Unreadable if they differ."""
    filled = [value for value in values if as_text(value).strip()]
    if len(filled) > 1 and len(set(map(_meaning, filled))) > 1:
        raise Unreadable(
            f"has several values that differ. Pick one, as '{path}[0]' does, or set `many: true`",
            found=[str(value) if isinstance(value, str) else value for value in filled],
        )
    return filled


def _meaning(value: Any) -> object:
    """The same for 5, "5.00" and "$5", and for "InStock" with or without its vocabulary."""
    text = as_text(value).strip()
    is_json = isinstance(value, JsonText) or not isinstance(value, str)
    if is_json and (number := read_json_number(text)) is not None:
        return number
    if _AMOUNT.fullmatch(text):
        with suppress(Unreadable):
            return read_decimal(text, None)
    return _VOCABULARY.sub("", text).casefold()


_OF_THE_PAGE: dict[str, Callable[[Document], Any]] = {
    "url": lambda document: _without_tracking(document.response.url),
    "title": main_content.title_of,
    "text": main_content.main_text,
    "markdown": main_content.main_markdown,
    "metadata": structured_data.metadata,
}


class SearchScope(NamedTuple):
    """Where to look: the page, or one of its rows."""

    document: Document
    row: Any = None

    @property
    def node(self) -> Node:
        if type(self.row) is Element:
            return self.row
        return self.document.markup.root if self.row_node is None else self.row_node

    @property
    def row_node(self) -> Node | None:
        row = self.row.node if isinstance(self.row, TableRow) else self.row
        return row if isinstance(row, Node) else None


CompiledFinder = Callable[[SearchScope], Iterable[Any]]


def _without_tracking(url: str) -> str:
    """As a key, a page's URL must not depend on the campaign or the session that led to it."""
    address, _, query = urls.without_session(url).partition("?")
    kept = [pair for pair in query.split("&") if not pair or urls.canonical(f"?{pair}")]
    return f"{address}?{'&'.join(kept)}" if any(kept) else address


def compile_finder(
    finder: Finder, want: ValueKind, *, every_match: bool = False, strict: bool = False
) -> CompiledFinder:
    """The function yields lazily, so a field that wants one value reads one element.

    It yields the preferred match first or, with `every_match`, keeps to the page's order.
    With `strict`, it raises Unreadable for a value that could be read two ways.
    """
    is_number, checks_regex = want == "number", strict and want in ("number", "text", *_SEARCHED)
    path = finder.jsonld or finder.microdata
    if finder.regex and want in ("node", "date", "number", "text"):
        want = "searched number" if is_number and not every_match else "searched"
    find = _place(finder, want, every_match, strict)
    if finder.json_:
        find = _then_json(find, finder)
    if finder.regex:
        pattern = Regex(finder.regex, is_number=is_number, strict=checks_regex)
        find = _then_regex(find, pattern, every_match)
    if finder.map:
        find = _then_map(find, finder.map)
    if path and strict and not every_match and _is_about_offers(path):
        find = _then_agreed(find, path)
    if finder.column:
        find = _in_column(find, finder.column)
    if finder.from_:
        return lambda spot: find(SearchScope(spot.document))
    return find


def _place(finder: Finder, want: ValueKind, every_match: bool, strict: bool) -> CompiledFinder:
    if finder.first:
        inner: ValueKind = "text" if finder.json_ else want
        fallbacks = [
            compile_finder(fallback, inner, every_match=every_match, strict=strict)
            for fallback in finder.first
        ]
        return _first(fallbacks, every_match)
    if finder.value is not None:
        return lambda spot: jsondata.constants(finder.value)
    if name := finder.meta:
        return lambda spot: (
            _attribute("content", value, want)
            for value in spot.document.markup.meta.get(name.lower(), ())
        )
    if pattern := finder.response:
        return lambda spot: _responses(spot.document, pattern, as_text=bool(finder.json_))
    if path := finder.jsonld:
        return lambda spot: _linked_data(spot, path, every_match)
    if item_path := finder.microdata:
        return lambda spot: structured_data.microdata_values(
            spot.document, spot.row_node, item_path, every=every_match
        )
    if entry_key := finder.entry:
        return lambda spot: _listed(spot.document.context.entry.get(entry_key))
    if input_key := finder.input:
        return lambda spot: _listed(spot.document.context.variables.get(input_key))
    if isinstance(finder, Each) and (table := finder.table):
        return lambda spot: read_table(spot.document, table)
    if isinstance(finder, FieldFinder) and finder.page:
        read = _OF_THE_PAGE[finder.page]
        return lambda spot: [read(spot.document)]
    return _in_markup(finder, want, every_match)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _responses(document: Document, pattern: str, *, as_text: bool) -> Iterator[Any]:
    for text in document.responses(pattern):
        yield from [text] if as_text else jsondata.spread(document.embedded_json(text))


def _in_column(find: CompiledFinder, header: str) -> CompiledFinder:
    def step(spot: SearchScope) -> Iterable[Any]:
        if not isinstance(spot.row, TableRow):
            raise Unreadable("has a `column`, but its `each` is not a table")
        cell = spot.row.cell(header)
        return () if cell is None else find(SearchScope(spot.document, cell))

    return step


def _first(fallbacks: list[CompiledFinder], every_match: bool) -> CompiledFinder:
    def find(spot: SearchScope) -> Iterable[Any]:
        failures: list[Exception] = []
        for fallback in fallbacks:
            try:
                values = filterfalse(_is_blank, fallback(spot))
                # A fault in a later match is none of a field that takes the first.
                if found := list(islice(values, None if every_match else 1)):
                    return chain(found, values)
            except (BadPage, Unreadable) as failure:
                failures.append(failure)
        # A page need not be JSON for one fallback's sake, but a broken value is not a missing one.
        for failed in failures:
            if isinstance(failed, Unreadable) or len(failures) == len(fallbacks):
                raise failed
        return []

    return find


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value.strip()


def _linked_data(spot: SearchScope, path: str, every: bool) -> list[Any]:
    """A row sees only its own JSON-LD: the page's would give every row the first row's values."""
    document, row = spot
    if row is None or spot.row_node is not None:
        return document.linked_data(spot.row_node).values(path, every=every)
    return Graph([row]).values(path, every=every, page=document.linked_data())


def _in_markup(finder: Finder, want: ValueKind, every_match: bool) -> CompiledFinder:
    selector, attr, text_only = split_css(finder.css) if finder.css else ("", None, False)
    attr = attr or finder.attr
    raw = bool(finder.json_)
    if (text_only and want not in ("number", *_SEARCHED)) or (want == "date" and finder.map):
        want = "text"
    in_row = relative_xpath(finder.xpath or "")
    select = Markup.select if every_match else Markup.preferred
    xpath = Markup.xpath if every_match else Markup.preferred_by_xpath

    def candidates(spot: SearchScope) -> Iterable[Any]:
        if selector:
            return select(spot.document.markup, spot.node, selector)
        if finder.xpath:
            path = finder.xpath if spot.row_node is None else in_row
            return xpath(spot.document.markup, spot.node, path)
        if spot.row is None:
            return [spot.document.json if raw else spot.document.text]
        return [spot.row if spot.row_node is None else spot.row_node]

    def find(spot: SearchScope) -> Iterator[Any]:
        for found in candidates(spot):
            if isinstance(found, Element):
                if attr is not None:
                    value = found.attr(attr)
                    value = value if value is None or raw else _attribute(attr, value, want)
                else:
                    value = found.text if raw else _read(found, want, spot.document)
                if value is not None:
                    yield value
            elif not finder.xpath:
                yield found
            elif isinstance(found, str):
                if found.strip():
                    yield found if raw or want == "url" else collapse(found)
            elif found == found:  # XPath's number() of a word is NaN
                yield found

    if not selector or attr is not None or raw:
        return find

    def addresses(spot: SearchScope) -> Iterable[Any]:
        """The same for plain links, which a page has by the hundred."""
        markup = spot.document.markup
        elements = markup.select(spot.node, selector)
        found = [element.attr("href") or markup.address(element) for element in elements]
        return [address for address in found if address is not None] if None in found else found

    def values(spot: SearchScope) -> Iterator[Any]:
        """And for a plain selector, as most fields are."""
        document = spot.document
        for element in select(document.markup, spot.node, selector):
            if (value := _read(element, want, document)) is not None:
                yield value

    return addresses if want == "url" and every_match else values


def _attribute(name: str, value: str, want: ValueKind) -> str:
    if want == "url":
        return value
    if want == "flag" and name.lower() in _FLAGS:
        return "true"
    value = collapse(value)
    # Programs write these, with a decimal point in every locale.
    return JsonText(value) if name == "content" or _ONLY_A_FRACTION.fullmatch(value) else value


def _read(element: Element, want: ValueKind, document: Document) -> Any:
    if want == "text" and element.tag != "meta":
        return document.markup.text(element)
    if want == "node":
        return element
    if want == "url":
        return document.markup.address(element)
    if want == "html":
        return document.markup.html(element)
    if want == "date" and element.tag == "time" and (written := element.attr("datetime")):
        return written
    if element.tag == "meta" and (value := element.attr("content")) is not None:
        return _attribute("content", value, want)
    if want == "number":
        return document.markup.number_text(element)
    if want in _SEARCHED:
        return document.markup.marked_text(element, is_a_number=want == "searched number")
    return document.markup.text(element)


def _then_json(find: CompiledFinder, finder: Finder) -> CompiledFinder:
    search = jsondata.searcher(finder.json_ or "")

    def step(spot: SearchScope) -> Iterator[Any]:
        in_markup = finder.places or finder.attr or isinstance(spot.row, Node)
        for found in find(spot):
            is_text = in_markup and isinstance(found, str)
            data = spot.document.embedded_json(str(found)) if is_text else found
            yield from jsondata.spread(search(data))

    return step


def _then_regex(find: CompiledFinder, pattern: Regex, every_match: bool) -> CompiledFinder:
    def step(spot: SearchScope) -> Iterator[str]:
        for found in find(spot):
            yield from islice(pattern.search(found), None if every_match else 1)

    return step


def _then_agreed(find: CompiledFinder, path: str) -> CompiledFinder:
    return lambda spot: _require_one_value(list(find(spot)), path)


def _then_map(find: CompiledFinder, replacements: dict[str, Any]) -> CompiledFinder:
    def step(spot: SearchScope) -> Iterator[Any]:
        for found in find(spot):
            text = as_text(found)
            if text not in replacements:
                yield found
            else:
                yield from jsondata.constants(replacements[text]) or [""]

    return step
