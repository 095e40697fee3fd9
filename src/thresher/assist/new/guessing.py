"""Guess a row's fields without examples, by giving each of its own values a name and a type."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from importlib.util import find_spec

from thresher.assist.new.columns import Column, has_value
from thresher.assist.new.examples import (
    CURRENCY,
    MONEY,
    Example,
    Reading,
    example,
    readings_of,
)
from thresher.assist.new.field_names import fellows
from thresher.assist.new.offers import offers
from thresher.assist.new.search import best_column
from thresher.assist.new.subject import is_article
from thresher.assist.places import Place, places
from thresher.assist.trial import Trial
from thresher.extract import truncation
from thresher.extract.finders import SearchScope
from thresher.extract.layout.captions import as_label
from thresher.extract.markup import Element

_MOST_FIELDS = 12
_MOST_COLUMNS = 40


def guess_columns(trial: Trial, spots: Sequence[SearchScope]) -> list[Column]:
    """The fields of these rows or pages. Their values are in the order of the spots."""
    columns: list[Column] = []
    is_page = spots[0].row is None and spots[0].document.format != "json"
    is_data = not is_page and not isinstance(spots[0].row, Element)
    fullest = sorted(range(len(spots)), key=lambda at: -len(places(spots[at])))
    for at in dict.fromkeys([0, *fullest[: 0 if is_page else 2]]):
        ordered = [spots[at], *spots[:at], *spots[at + 1 :]]
        for place, name in list(offers(spots[at]))[: _MOST_COLUMNS * 2 if is_data else 30]:
            if len(columns) >= (_MOST_COLUMNS if is_data else _MOST_FIELDS):
                break
            for guess in _as_examples(trial, place, name, spots[at]):
                if _is_known(guess, place, columns, at, is_data and not place.element):
                    continue
                if is_page and any(one.name == guess.name for one in columns):
                    continue
                column = best_column(trial, guess, ordered, among=[place])
                is_needed = name == "title" or not (
                    is_page or _free_name(name, columns).endswith(("_3", "_4"))
                )
                is_fragile = column and column.cost > 5.2 and not is_needed
                if column and not is_fragile and _is_worth_it(column, place, is_data):
                    column.values = trial.values(column.definition, spots)
                    if is_data or _adds_something(column, columns):
                        columns.append(replace(column, name=_free_name(column.name, columns)))
    has_text = is_page and is_article(spots[0]) and find_spec("trafilatura")
    if has_text and has_value(text := trial.value({"page": "text"}, spots[0])):
        columns.append(Column(_free_name("text", columns), {"page": "text"}, [text], 1))
    return columns


def _is_known(
    example: Example, place: Place, columns: list[Column], at: int, by_name: bool
) -> bool:
    if by_name:
        named = place.finder.definition.items() if place.finder else ()
        return any(one.definition.items() >= dict(named).items() for one in columns)
    known = [
        v
        for one in columns
        for v in (one.values[at] if isinstance(one.values[at], list) else [one.values[at]])
    ]
    cut = truncation.ELLIPSIS.sub("", place.text)
    if cut != place.text and any(str(one).startswith(cut) for one in known):
        return True
    firsts = [one.value[0] if one.rules.get("many") else one.value for one in example.readings]
    is_small = (
        isinstance(firsts[0], int) and len(columns[0].values if columns else ()) > 1 and at == 0
    )
    return not is_small and any(one in known for one in firsts)


def _is_worth_it(column: Column, place: Place, is_data: bool) -> bool:
    values = [one for one in column.values if has_value(one)]
    if is_data and not place.attr:
        return True
    is_constant = len(values) > 2 and all(one == values[0] for one in values)
    is_button = place.element is not None and place.element.closest("a, button") is not None
    is_named = (
        column.cost < 2.6
        and not is_button
        and (
            len(values) < len(column.values)
            or re.search(r"(?i)stock|avail|status|price", str(column.definition))
        )
    )
    return (not is_constant or bool(is_named)) and column.penalty < 19


def _adds_something(column: Column, columns: list[Column]) -> bool:
    """Not another field again, the marked-up part of some rows' titles, or a stray neighbour."""
    if any(one.values == column.values for one in columns):
        return False
    rows = [at for at, is_filled in enumerate(column.filled) if is_filled]
    if column.definition.get("xpath", "").startswith("following-sibling"):
        return len(rows) > len(column.values) / 4
    if len(rows) == len(column.values) or "type" in column.definition:
        return True
    titles = [one.values for one in columns if one.name == "title"]
    return not any(all(str(column.values[at]) in str(one[at]) for at in rows) for one in titles)


def _free_name(name: str, columns: list[Column]) -> str:
    taken = {one.name for one in columns}
    return next(one for n in range(1, 99) if (one := name + f"_{n}" * (n > 1)) not in taken)


def _as_examples(trial: Trial, place: Place, name: str, spot: SearchScope) -> list[Example]:
    """One, or several for a line such as "Kettle – $12.99"."""
    parts = re.split(" [–—|·•-] ", place.text)
    if place.element and not place.attr and len(parts) > 1 and any(map(MONEY.fullmatch, parts)):
        names = [
            "price" if MONEY.fullmatch(one) else "text" if at else "title"
            for at, one in enumerate(parts)
        ]
        return [example(*pair, trial, spot.document) for pair in zip(names, parts, strict=True)]
    return [_as_example(trial, place, name, spot)]


def _as_example(trial: Trial, place: Place, name: str, spot: SearchScope) -> Example:
    text, element = place.text, place.element
    readings = list(readings_of(name, text, trial, spot.document))
    if place.attr in ("href", "src", "data-src") or (name in ("url", "image") and "/" in text):
        readings = [Reading(spot.document.resolve(text), {"type": "url"})]
    elif element is None and place.finder:
        found = trial.value(place.finder.definition | {"type": "json"}, spot)
        if isinstance(found, list):
            rules = readings[0].rules | {"many": True}
            readings = [Reading(trial.value(place.finder.definition | rules, spot), rules)]
        elif isinstance(found, Decimal):
            readings = [Reading(found, {"type": "decimal"})]
        elif isinstance(found, str):
            readings[-1] = readings[-1]._replace(value=found)
    elif element is not None and not place.attr:
        items = [spot.document.markup.text(one) for one in fellows(element)]
        is_amount = re.search(CURRENCY, text) and len(text) < 25
        if len(items) > 1 and not place.piece and not is_amount:
            readings = [Reading(items, {"many": True})]
        elif is_amount and re.search(r"\d \| \d\d\D*$", spot.document.markup.number_text(element)):
            readings = [Reading(Decimal(re.sub(r"\D", "", text)) / 100, {"type": "decimal"})]
        elif len(readings) == 1 and name != "title" and not place.finder:
            readings = [*_inside(trial, text, name, spot), readings[0]._replace(cost=3.3)]
    return Example(name, text, tuple(readings))


def _inside(trial: Trial, text: str, name: str, spot: SearchScope) -> Iterator[Reading]:
    """The value in "12 reviews", "From $5" or "SKU: A-1"."""
    label, _, rest = text.partition(": ")
    if rest and as_label(label) and len(label.split()) < 3:
        yield from readings_of(name, rest, trial, spot.document)
    elif re.fullmatch(r"(\w+ )?\D{0,3}\d[\d.,]*( ?[^\W\d]{1,12}| ?[%€])?( [^\W\d]+)?", text):
        is_counted = re.match(r"\d[\d.,]* [a-z]", text) and not re.search(
            r"ago\b|(?i:st|rd|ave)\b", text
        )
        kind = "decimal" if re.search(rf"{CURRENCY}|\d[.,]\d\d?\b", text) else "integer"
        value = trial.value({"type": kind}, SearchScope(spot.document, text))
        if has_value(value) and (is_counted or re.search(CURRENCY, text)):
            yield Reading(value, {"type": kind})
