"""List the places in a page or row that hold a value, and find those that hold a known one."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from thresher.assist import data
from thresher.assist.selectors import rest_of_row
from thresher.assist.trial import POSITIONAL, Candidate
from thresher.extract.document import BadPage
from thresher.extract.finders import SearchScope
from thresher.extract.jsondata import as_text
from thresher.extract.layout.tree import children, nodes_at
from thresher.extract.markup import Element, collapse
from thresher.extract.tables.reader import TableRow

_NO_TEXT = frozenset({"script", "style", "noscript", "template", "svg", "head"})
_NO_VALUE = frozenset({"style", "itemprop", "itemtype", "itemscope", "rel", "target", "d", "type"})
_LONGEST = 50_000
_MOST_PLACES = 200_000
_A_DATE = re.compile(r"\d.*\d|\d.*[^\W\d]{3}|(?i:yesterday|today)")


class Place(NamedTuple):
    """In markup it has an `element`: its text, its `attr`, or its `piece`th run of own text
    (from 1). In structured data or a table it has a ready `finder`."""

    text: str
    element: Element | None = None
    attr: str | None = None
    piece: int | None = None
    finder: Candidate | None = None


def places(spot: SearchScope) -> list[Place]:
    """All of them, at a page (`SearchScope(document)`) or at a row from `Trial.rows`."""
    if spot.row is None or isinstance(spot.row, Element | TableRow):
        return _remembered(spot)
    return list(_in_json(spot.row, Candidate({}, 0.5)))


@lru_cache(maxsize=64)
def _remembered(spot: SearchScope) -> list[Place]:
    try:
        return [place for place, _ in zip(_places(spot), range(_MOST_PLACES), strict=False)]
    except BadPage:
        return []


def _places(spot: SearchScope) -> Iterator[Place]:
    document, row = spot.document, spot.row_node
    if isinstance(spot.row, TableRow):
        yield from _in_columns(spot.row, spot)
        if row is None:
            return
    elif document.format == "json":
        yield from _in_json(document.json, Candidate({}, 0.5))
    if document.format not in ("html", "xml"):
        return
    for syntax, kind, thing in data.things(spot):
        for path, value in data.properties(thing, kind):
            cost = (0.6 if syntax == "jsonld" else 1.1) + POSITIONAL * ("[" in path)
            yield Place(
                as_text(value), finder=Candidate({syntax: path}, cost + path.count(".") / 50)
            )
    for finder, found in data.embedded(spot):
        yield from _in_json(found, finder)
    if row is None:
        for name, values in document.markup.meta.items():
            yield Place(collapse(values[0]), finder=Candidate({"meta": name}, 3.8))
        yield Place(document.markup.title, finder=Candidate({"page": "title"}, 6))
        yield Place(document.response.url, finder=Candidate({"page": "url"}, 3))
    tops = [row, *rest_of_row(row)] if isinstance(row, Element) else children(spot.node)
    for top in tops:
        for element in [top, *document.markup.select(top, "*")] if children(top) else [top]:
            yield from in_element(element, spot)


def _in_json(found: Any, base: Candidate) -> Iterator[Place]:
    for path, value, cost in data.leaves(found):
        finder = Candidate(base.definition | {"json": path or "@"}, base.cost + cost)
        yield Place(as_text(value[0] if isinstance(value, list) else value), finder=finder)


def _in_columns(row: TableRow, spot: SearchScope) -> Iterator[Place]:
    for header, cell in row.cells():
        column = Candidate({"column": header}, 0.5)
        if not isinstance(cell, Element):
            yield Place(as_text(cell), finder=column)
            continue
        yield Place(spot.document.markup.text(cell), finder=column)
        for element in [cell, *cell.select("*")]:
            for place in in_element(element, spot):
                yield place._replace(finder=column)


def in_element(element: Element, spot: SearchScope) -> Iterator[Place]:
    """The element's own places, without those of its children."""
    is_whole_page = element.tag in ("html", "body")
    if element.tag in _NO_TEXT:
        return
    if (
        not is_whole_page
        and len(element.text) < _LONGEST
        and (text := spot.document.markup.text(element))
    ):
        yield Place(text, element)
        if children(element):
            for number, piece in enumerate(nodes_at(element, "text()[normalize-space()]"), 1):
                if own := collapse(piece if isinstance(piece, str) else piece.text):
                    yield Place(own, element, piece=number)
    for name in element.attrs:
        if name not in _NO_VALUE and (value := collapse(element.attr(name) or "")):
            yield Place(value, element, name)


def digits_of(value: int | Decimal) -> str:
    """What every way of writing the number has in it, once all else is left out."""
    text = format(Decimal(value), "f")
    return re.sub(r"\D", "", text.rstrip("0") if "." in text else text).lstrip("0") or "0"


def locate(spot: SearchScope, value: Any, kind: str = "text") -> list[Place]:
    """The places that may hold a value of this type, whole or in part. Only a trial can say.

    An element that holds it only because a child does, among other text, is left out.
    """
    return holding(places(spot), spot, value, kind)


def holding(among: list[Place], spot: SearchScope, value: Any, kind: str) -> list[Place]:
    found = [place for place in among if _may_hold(place, value, kind, spot)]
    texts = {one.element: one.text for one in found if not one.attr and not one.piece}

    def is_a_childs(place: Place) -> bool:
        if place.element is None or place.attr or place.piece or isinstance(value, date):
            return False
        inner = [texts[child] for child in children(place.element) if child in texts]
        return bool(inner) and place.text not in inner and place.text != value and kind != "html"

    return [place for place in found if not is_a_childs(place)]


def _may_hold(place: Place, value: Any, kind: str, spot: SearchScope) -> bool:
    text = place.text
    if kind in ("url", "file"):
        is_address = place.attr or place.element is None or text.startswith("http")
        first = text.partition(" ")[0] if place.attr == "srcset" else text
        return bool(is_address) and value in (text, spot.document.resolve(first))
    if kind == "html" and place.element is not None:
        return not place.attr and spot.document.markup.html(place.element) == value
    if isinstance(value, bool):
        return (
            text.lower()
            in (("true", "yes", "y", "on", "1"), ("false", "no", "n", "off", "0"))[not value]
        )
    if isinstance(value, int | Decimal):
        return len(text) < 300 and digits_of(value) in re.sub(r"\D", "", text)
    if isinstance(value, date):
        year = f"{value.year % 100:02}"
        is_dated = year in text or re.search(
            r"(?i)\d{10}|ago|vor |il y a|hace|yesterday|today", text
        )
        return len(text) < 200 and bool(is_dated and _A_DATE.search(text))
    return collapse(as_text(value)) in (text if place.element is not None else collapse(text))
