"""Find values beside the one that is read that could as well be the field's, like a sale price."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any

from thresher.assist.places import Place, in_element
from thresher.assist.repair.looks import signs_of_age
from thresher.assist.repair.reading import Reading
from thresher.assist.repair.samples import TimedTrial, rules_in
from thresher.extract.finders import SearchScope
from thresher.extract.layout.tree import ancestors_within

_MOST_NEIGHBOURS = 40


def twins(trial: TimedTrial, reading: Reading, n: int, value: Any) -> Iterator[tuple[Place, Any]]:
    """At the nth sample: what is like the value but not it, and was not on the old page."""
    element, spot = reading.elements[n], reading.history.spots[n]
    if (
        element is None
        or reading.definition.get("many")
        or reading.definition.get("type") in ("url", "file")
    ):
        return
    line = [*ancestors_within(element, spot.node), spot.node]
    around = next((one for one in line if one.text.strip() != element.text.strip()), element)
    old = reading.history.rows[n].spot
    old_text = old.document.markup.text(old.node) if old.document.format == "html" else ""
    as_field = {"json": "@"} | rules_in(reading.definition)
    for neighbour in list(around.iter_elements(include_self=True))[:_MOST_NEIGHBOURS]:
        for place in in_element(neighbour, spot):
            is_whole = place.piece or not neighbour.select_one("*")
            if place.attr or not is_whole or place.text in old_text:
                continue
            other = trial.value(as_field, SearchScope(spot.document, place.text))
            own_text = {"xpath": "./text()"}
            if _is_like(other, value) and not signs_of_age(own_text, neighbour, spot):
                yield place, other


def _is_like(other: Any, value: Any) -> bool:
    if type(other) is not type(value) or other == value:
        return False
    if isinstance(value, int | Decimal):
        return bool(value * 2 <= other * 5 <= value * 12)
    if isinstance(value, str):
        return SequenceMatcher(None, value[:300], other[:300], autojunk=False).ratio() > 0.6
    return isinstance(value, date)
