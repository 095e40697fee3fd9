"""Generate candidate definitions of a field, from a place in a page or from a known value."""

import re
from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from thresher.assist.patterns import patterns
from thresher.assist.places import Place, locate
from thresher.assist.selectors import label_test, selectors_for
from thresher.assist.steps import css_tag, steps, xpath_tag
from thresher.assist.trial import POSITIONAL, Candidate, Trial, best_first
from thresher.extract.finders import SearchScope
from thresher.extract.layout.class_names import is_data_attribute
from thresher.extract.layout.price_labels import STRUCK_TAGS
from thresher.extract.layout.tree import children, is_within
from thresher.extract.markup import Element
from thresher.extract.tables.reader import TableRow

_MOST_PLACES = 40
_FOR_EACH_PLACE = 14
_ATTRIBUTES = {"content": 0.0, "datetime": 0.0, "href": 0.1, "src": 0.1, "value": 0.4, "title": 0.8}


def candidates_for_value(
    trial: Trial,
    spot: SearchScope,
    value: Any,
    rules: Mapping[str, Any],
    among: list[Place] | None = None,
) -> list[Candidate]:
    """Best first, whole fields that give exactly this typed value at this page or row.

    `rules` are the field's keys that are not its finder, such as `type`, `many`, `format` and
    `map`. Every candidate has them. With `many`, the value is a list. `among` names the places to
    try, in place of those that `locate` finds. Which candidates hold elsewhere is yours to try.
    """
    many, kind = bool(rules.get("many")), rules.get("type", "text")
    first = (value[0] if value else None) if many else value
    if first is None:
        return []
    mapped = [text for text, given in (rules.get("map") or {}).items() if given == first]
    if among is None:
        among = locate(spot, first, kind) + [p for text in mapped for p in locate(spot, text)]
    found: list[Candidate] = []
    for place in sorted(among, key=lambda place: len(place.text))[: _MOST_PLACES * 10]:
        ways = list(_ways(trial, place, spot, first, rules))
        if ways and len(found) < _MOST_PLACES * _FOR_EACH_PLACE:
            for one in finders_for(place, spot, kind, every=many):
                found += [
                    Candidate(one.definition | way.definition | dict(rules), one.cost + way.cost)
                    for way in ways
                ]
        if kind == "decimal" and not many:
            found += _split_price(place, spot, rules)
    return [one for one in best_first(found) if trial.value(one.definition, spot) == value]


def _ways(
    trial: Trial, place: Place, spot: SearchScope, value: Any, rules: Mapping[str, Any]
) -> Iterator[Candidate]:
    """What to add to a finder so that the place's text becomes the value."""
    kind, single = rules.get("type", "text"), {**rules, "many": False}

    def gives_it(way: dict[str, Any]) -> bool:
        return bool(
            trial.value({"json": "@"} | way | single, SearchScope(spot.document, place.text))
            == value
        )

    is_exact = isinstance(value, int | Decimal) and re.fullmatch(r"-?\d+(\.\d+)?", place.text)
    if kind in ("html", "json") or (is_exact and Decimal(place.text) == value) or gives_it({}):
        # A number in an address or a class is there by chance more often than not.
        yield Candidate({}, 3 * (place.attr in ("href", "src", "id", "class") and kind != "url"))
        if not isinstance(value, int | Decimal) or is_exact or len(place.text) < 15:
            return
    if isinstance(value, date) and place.text.isdigit() and "format" not in rules:
        formats = [{"format": name} for name in ("unix", "unix_ms")]
        yield from (Candidate(way, 0.5) for way in formats if gives_it(way))
    cuts = [(r"^\S+", 1.0)] if place.attr == "srcset" else patterns(place.text, value)
    ways = [Candidate({"regex": pattern}, cost + len(place.text) / 200) for pattern, cost in cuts]
    yield from [way for way in best_first(ways) if gives_it(way.definition)][:5]


def finders_for(
    place: Place, spot: SearchScope, kind: str = "text", *, every: bool = False
) -> list[Candidate]:
    """Best first, finders for the whole text at a place. They have no `type`, and are untried."""
    element = place.element
    if element is None:
        return [place.finder] if place.finder else []
    if place.finder and isinstance(spot.row, TableRow):
        cell = SearchScope(spot.document, spot.row.cell(place.finder.definition["column"]))
        inside = finders_for(place._replace(finder=None), cell, kind, every=every)
        return [
            Candidate(place.finder.definition | one.definition, one.cost - 0.9) for one in inside
        ]
    if place.piece:
        return best_first(_own_text(element, place.piece, spot))
    found = selectors_for(element, spot, every=every)
    by_position = [one for one in found if one.cost >= POSITIONAL][:4]
    found = [one for one in found if one.cost < POSITIONAL][: _FOR_EACH_PLACE - 4] + by_position
    struck = 6 * (element.closest(STRUCK_TAGS) is not None)
    if place.attr is None:
        return [Candidate(one.definition, one.cost + struck) for one in found]
    is_implied = kind in ("url", "file") and place.attr in ("href", "src")
    is_implied |= kind in ("date", "datetime") and (element.tag, place.attr) == ("time", "datetime")
    extra = struck + _ATTRIBUTES.get(place.attr, 0.2 if is_data_attribute(place.attr) else 1.5)
    return [
        Candidate(
            one.definition | ({} if is_implied and one.definition else {"attr": place.attr}),
            one.cost + extra,
        )
        for one in found
    ]


def _paths_to(element: Element, spot: SearchScope) -> Iterator[tuple[str, float]]:
    if element == spot.node:
        yield ".", 1.5
        return
    yield from ((f"//{step.xpath}", step.cost) for step in steps(element)[:3])
    for one in selectors_for(element, spot):
        if "xpath" in one.definition:
            yield one.definition["xpath"], one.cost
    if element in (same := spot.node.select(css_tag(element))):
        yield f"descendant::{xpath_tag(element)}[{same.index(element) + 1}]", POSITIONAL


def _own_text(element: Element, piece: int, spot: SearchScope) -> Iterator[Candidate]:
    """Text that has no element of its own, as after <b>Price:</b> or a struck price."""
    run = "text()[normalize-space()]"
    for path, cost in _paths_to(element, spot):
        yield Candidate({"xpath": f"{path}/{run}[{piece}]"}, cost + (1.2 if piece == 1 else 5))
    for label in children(element)[:30]:
        before = label.xpath(f"count(preceding-sibling::{run})")
        if before == piece - 1 and (test := label_test(label)):
            starts = ["//"] if is_within(label, spot.node) else ["following-sibling::*[1]//"]
            for start in starts:
                cost = 3.1 if label.text.rstrip().endswith(":") else 5
                yield Candidate({"xpath": f"{start}{test}/following-sibling::{run}[1]"}, cost)


def _split_price(place: Place, spot: SearchScope, rules: Mapping[str, Any]) -> Iterator[Candidate]:
    """As in $12<sup>99</sup>."""
    element = place.element
    if element is None or place.attr or place.piece or len(place.text) > 20:
        return
    if not re.search(r"\d \| \d\d\D*$", spot.document.markup.number_text(element)):
        return
    for path, cost in _paths_to(element, spot):
        digits = f"translate({path}, translate({path}, '0123456789', ''), '')"
        yield Candidate({"xpath": f"{digits} div 100"} | dict(rules), cost + 2)
