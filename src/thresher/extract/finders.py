"""Compile a source's finders (`css`, `xpath`, `json`, `jsonld` and the rest) into functions."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, filterfalse, islice
from typing import Any, Literal

from thresher.extract import jsondata, main_content, members, structured_data
from thresher.extract.document import BadPage, Document
from thresher.extract.json_steps import JsonStep
from thresher.extract.jsondata import JsonText, as_text
from thresher.extract.jsonld import Graph
from thresher.extract.markup import Element, Markup, collapse
from thresher.extract.numbers import read_decimal, read_json_number
from thresher.extract.regexes import Regex, Replacements
from thresher.extract.scope import CompiledFinder as CompiledFinder
from thresher.extract.scope import SearchScope as SearchScope
from thresher.extract.tables import arrays
from thresher.extract.tables.columns import TableRow
from thresher.extract.tables.reader import read_table
from thresher.model import urls
from thresher.model.errors import Unreadable
from thresher.source.finders import Each, FieldFinder, Finder
from thresher.source.selectors import relative_xpath, split_css

# Values at these paths must agree. Of images or authors the first is the main one, but offers and
# variants have no order.
_ABOUT_OFFERS = re.compile(r"(?i)offer|price|hasVariant")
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


_PAGE_PARTS: dict[str, Callable[[Document], Any]] = {
    "url": lambda document: _without_tracking(document.response.url),
    "title": main_content.title_of,
    "text": main_content.main_text,
    "markdown": partial(main_content.main_text, markdown=True),
    "metadata": structured_data.metadata,
}


def _without_tracking(url: str) -> str:
    """Drop campaign and session parameters, which must not change a key made of the URL."""
    address, _, query = urls.without_session(url).partition("?")
    kept = [pair for pair in query.split("&") if not pair or urls.canonical(f"?{pair}")]
    return f"{address}?{'&'.join(kept)}" if any(kept) else address


def compile_finder(
    finder: Finder, want: ValueKind, *, every_match: bool = False, strict: bool = False
) -> CompiledFinder:
    """Return a function that lazily yields what the finder finds in a scope.

    It yields the preferred match first or, with `every_match`, keeps to the page's order. With
    `strict`, it raises Unreadable for a value that could be read two ways.
    """
    is_number, checks_regex = want == "number", strict and want in ("number", "text", *_SEARCHED)
    path = finder.jsonld or finder.microdata
    if finder.regex and want in ("node", "date", "number", "text"):
        want = "searched number" if is_number and not every_match else "searched"
    elif finder.replace and want == "node":
        want = "text"
    finds_rows = isinstance(finder, Each) or bool(getattr(finder, "fields", None))
    find = locate = _compile_location(finder, want, every_match, strict)
    if finder.json_:
        takes_one = strict and not (every_match or finder.regex or finds_rows)
        single = getattr(finder, "type", None) if takes_one else None
        step = JsonStep(finder.json_, every=every_match, finds_rows=finds_rows, single_type=single)
        find = _with_json(locate, step, finder, want, every_match)
    if finder.regex:
        pattern = Regex(finder.regex, is_number=is_number, strict=checks_regex)
        find = _then_regex(find, pattern, every_match)
        if finder.json_ and finder.places in ([], ["css"], ["xpath"]):
            find = step.within_matches(locate, finder.regex, find)
    if finder.replace:
        find = _then_replace(find, Replacements(finder.replace))
    if finder.map:
        find = _then_map(find, finder.map)
    if path and strict and not every_match and _ABOUT_OFFERS.search(path):
        find = _then_single_value(find, path)
    if finder.column:
        find = _in_column(find, finder.column, is_list=every_match and not finder.json_)
    if finder.file:
        find = members.in_named_files(find, finder, finder.file)
    elif isinstance(finder, Each):
        find = members.in_fitting_files(find, finder)
    if finder.from_ == "parent":
        return lambda scope: find(scope.parent or SearchScope(scope.document))
    if finder.from_:
        return lambda scope: find(SearchScope(scope.document))
    return find


def _with_json(
    locate: CompiledFinder, step: JsonStep, finder: Finder, want: ValueKind, every_match: bool
) -> CompiledFinder:
    """Add `json` to the key that says where to look. On JSON, it comes before a selector."""
    if not (finder.places or finder.attr):
        return step.alone
    selector = finder.model_copy(update={"json_": None, "response": None})
    if selector.places not in (["css"], ["xpath"], ["table"]):
        return step.after(locate)
    select = _compile_location(selector, want, every_match, False)
    if finder.response:
        return step.between(locate, select)
    return step.before(select, step.after(locate))


def _compile_location(
    finder: Finder, want: ValueKind, every_match: bool, strict: bool
) -> CompiledFinder:
    """Compile the key that says where to look, before `json`, `regex` and `map` apply."""
    if finder.first:
        inner: ValueKind = "text" if finder.json_ else want
        fallbacks = [
            compile_finder(fallback, inner, every_match=every_match, strict=strict)
            for fallback in finder.first
        ]
        return _with_fallbacks(fallbacks, every_match)
    if finder.value is not None:
        return lambda scope: jsondata.constant_items(finder.value)
    if name := finder.meta:
        return lambda scope: (
            _attribute_value("content", value, want)
            for value in scope.document.markup.meta.get(name.lower(), ())
        )
    if pattern := finder.response:
        return lambda scope: _responses(scope.document, pattern, as_text=bool(finder.json_))
    if path := finder.jsonld:
        return lambda scope: _json_ld_values(scope, path, every_match)
    if item_path := finder.microdata:
        return lambda scope: structured_data.microdata_values(
            scope.document, scope.row_node, item_path, every=every_match
        )
    if entry_key := finder.entry:
        return lambda scope: as_list(scope.document.context.entry.get(entry_key))
    if variable := finder.input or finder.var:
        return lambda scope: as_list(scope.document.context.variables.get(variable))
    if isinstance(finder, Each) and (table := finder.table):
        return lambda scope: read_table(scope.document, table)
    if isinstance(finder, FieldFinder) and finder.page:
        read = _PAGE_PARTS[finder.page]
        return lambda scope: [read(scope.document)]
    return _in_markup(finder, want, every_match)


def as_list(value: Any) -> list[Any]:
    """Return a list as it is, None as no items, and any other value as one item."""
    return value if isinstance(value, list) else [] if value is None else [value]


def _responses(document: Document, pattern: str, *, as_text: bool) -> Iterator[Any]:
    for text in document.responses(pattern):
        yield from [text] if as_text else jsondata.as_items(document.embedded_json(text))


def _in_column(find: CompiledFinder, header: str, *, is_list: bool) -> CompiledFinder:
    def step(scope: SearchScope) -> Iterable[Any]:
        document, row = scope.document, scope.row
        if isinstance(row, TableRow):
            cell: Any = row.cell(header)
        elif isinstance(row, list):
            cell = arrays.cell_of(document, row, header)
        else:
            raise Unreadable("has a `column`, but its row is not a table's or a list. Try `json`")
        if is_list and isinstance(cell, list):
            items = (SearchScope(document, item) for item in jsondata.as_items(cell))
            return chain.from_iterable(map(find, items))
        return () if cell is None else find(SearchScope(document, cell))

    return step


def _with_fallbacks(fallbacks: list[CompiledFinder], every_match: bool) -> CompiledFinder:
    def find(scope: SearchScope) -> Iterable[Any]:
        failures: list[Exception] = []
        for fallback in fallbacks:
            try:
                values = filterfalse(_is_blank, fallback(scope))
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


def _json_ld_values(scope: SearchScope, path: str, every: bool) -> list[Any]:
    """Return the values at a JSON-LD path.

    A row sees only its own JSON-LD: the page's would give every row the first row's values.
    """
    document, row = scope.document, scope.row
    if row is None or scope.row_node is not None:
        return document.linked_data(scope.row_node).values(path, every=every)
    return Graph([row]).values(path, every=every, page=document.linked_data())


def _in_markup(finder: Finder, want: ValueKind, every_match: bool) -> CompiledFinder:
    selector, attr, text_only = split_css(finder.css) if finder.css else ("", None, False)
    attr = attr or finder.attr
    raw = bool(finder.json_)
    if (text_only and want not in ("number", *_SEARCHED)) or (want == "date" and finder.map):
        want = "text"
    whole, in_row = finder.xpath or "", relative_xpath(finder.xpath or "")
    select = Markup.select if every_match else Markup.preferred
    xpath = Markup.xpath if every_match else Markup.preferred_by_xpath

    def candidates(scope: SearchScope) -> Iterable[Any]:
        if selector or finder.xpath:
            document, node = scope.tree
            if selector:
                return select(document.markup, node, selector)
            return xpath(document.markup, node, whole if scope.row_node is None else in_row)
        if scope.row is None:
            return [scope.document.text]
        return [scope.row if scope.row_node is None else scope.row_node]

    def find(scope: SearchScope) -> Iterator[Any]:
        for found in candidates(scope):
            if isinstance(found, Element):
                if attr is not None:
                    value = found.attr(attr)
                    value = value if value is None or raw else _attribute_value(attr, value, want)
                else:
                    value = found.text if raw else _element_value(found, want, scope.tree[0])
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

    def addresses(scope: SearchScope) -> Iterable[Any]:
        """Find the URLs of plain links: a fast path, as a page has them by the hundred."""
        document, node = scope.tree
        markup = document.markup
        elements = markup.select(node, selector)
        found = [element.attr("href") or markup.address(element) for element in elements]
        return [address for address in found if address is not None] if None in found else found

    def values(scope: SearchScope) -> Iterator[Any]:
        """Find the values of a plain selector: a fast path, as most fields have one."""
        document, node = scope.tree
        for element in select(document.markup, node, selector):
            if (value := _element_value(element, want, document)) is not None:
                yield value

    return addresses if want == "url" and every_match else values


def _attribute_value(name: str, value: str, want: ValueKind) -> str:
    if want == "url":
        return value
    if want == "flag" and name.lower() in _FLAGS:
        return "true"
    value = collapse(value)
    # Programs write these, with a decimal point in every locale.
    return JsonText(value) if name == "content" or _ONLY_A_FRACTION.fullmatch(value) else value


def _element_value(element: Element, want: ValueKind, document: Document) -> Any:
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
        return _attribute_value("content", value, want)
    if want == "number":
        return document.markup.number_text(element)
    if want in _SEARCHED:
        return document.markup.marked_text(element, is_number=want == "searched number")
    return document.markup.text(element)


def _then_regex(find: CompiledFinder, pattern: Regex, every_match: bool) -> CompiledFinder:
    def step(scope: SearchScope) -> Iterator[str]:
        for found in find(scope):
            yield from islice(pattern.search(found), None if every_match else 1)

    return step


def _then_replace(find: CompiledFinder, replacements: Replacements) -> CompiledFinder:
    return lambda scope: map(replacements.apply, find(scope))


def _then_map(find: CompiledFinder, replacements: dict[str, Any]) -> CompiledFinder:
    def step(scope: SearchScope) -> Iterator[Any]:
        for found in find(scope):
            text = as_text(found)
            if text not in replacements:
                yield found
            else:
                yield from jsondata.constant_items(replacements[text]) or [""]

    return step


def _then_single_value(find: CompiledFinder, path: str) -> CompiledFinder:
    """Drop blank values, and raise Unreadable if those that remain differ."""

    def step(scope: SearchScope) -> list[Any]:
        filled = [value for value in find(scope) if as_text(value).strip()]
        if len(filled) > 1 and len(set(map(_comparable, filled))) > 1:
            raise Unreadable(
                f"has several values that differ. Pick one, as '{path}[0]' does, "
                "or set `many: true`",
                found=[str(value) if isinstance(value, str) else value for value in filled],
            )
        return filled

    return step


def _comparable(value: Any) -> object:
    """Return a form in which 5, "5.00" and "$5" are equal, as are "InStock" and its full URL."""
    text = as_text(value).strip()
    is_json = isinstance(value, JsonText) or not isinstance(value, str)
    if is_json and (number := read_json_number(text)) is not None:
        return number
    if _AMOUNT.fullmatch(text):
        with suppress(Unreadable):
            return read_decimal(text, None)
    return _VOCABULARY.sub("", text).casefold()
