"""Derive other ways to read a field from a few samples, and try them on all samples."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from thresher.assist.fields import candidates_for_value
from thresher.assist.places import locate
from thresher.assist.repair.reading import History, Reading
from thresher.assist.repair.samples import TimedTrial, finder_in, is_blank, rules_in, spread_over
from thresher.assist.repair.twins import twins
from thresher.assist.trial import Candidate, Definition, Failed, best_first, element_at
from thresher.extract.finders import SearchScope

_SCREEN = 12
_MOST_SCREENED = 300
_MOST_READ = 60
_ALIKE = 8  # of those that the screen cannot tell apart


def candidates(
    trial: TimedTrial, spot: SearchScope, value: Any, current: Definition, most_places: int = 12
) -> list[Candidate]:
    """The field's own `regex` and `format` are kept where they still fit."""
    rules = rules_in(current)
    variants = [(rules, 0.0)]
    if "format" in rules:
        variants.append(({key: one for key, one in rules.items() if key != "format"}, 0.1))
    if "regex" in current:
        variants.append((rules | {"regex": current["regex"]}, 0.1))
    found, among = [], None
    if "map" not in rules:  # the shortest texts hold the least else
        places = locate(spot, value[0] if rules.get("many") else value, rules.get("type", "text"))
        among = sorted(places, key=lambda place: len(place.text))[:most_places]
    for variant, more in variants:
        trial.check_the_time()
        for one in candidates_for_value(trial, spot, value, variant, among):
            if not _quotes_the_value(one.definition, spot):
                found.append(Candidate(one.definition, one.cost + more))
    return best_first(found)


def _quotes_the_value(definition: Definition, spot: SearchScope) -> bool:
    """As in //span[starts-with(., 'November')], which holds only until December."""
    quoted = re.findall(r"'([^']+)'", definition.get("xpath", ""))
    if not quoted or "regex" in definition or definition.get("type") in ("integer", "decimal"):
        return False
    element = element_at(definition, spot) if "text()" not in definition["xpath"] else None
    return element is not None and any(element.text.strip().startswith(one) for one in quoted)


def readings(trial: TimedTrial, current: Reading, seeds: Sequence[int]) -> list[Reading]:
    history = current.history
    derived = best_first(
        one
        for n in seeds
        for one in candidates(trial, history.spots[n], history.values[n], current.definition)
    )
    found = _read(trial, history, derived)
    mended = [one for start in [current, *found[:6]] for one in _past_former_values(trial, start)]
    if current.agreeing and len(current.missing) > len(history.spots) / 20:
        # Only a part of the site has the new design.
        mended += [_or_else(one, current) for one in derived[:20]]
    return found + _read(trial, history, best_first(mended))


def _read(trial: TimedTrial, history: History, candidates: list[Candidate]) -> list[Reading]:
    screen = spread_over(history.filled, _SCREEN)
    spots = [history.spots[n] for n in screen]
    seen: Counter[str] = Counter()
    found: list[Reading] = []
    for one in candidates[:_MOST_SCREENED]:
        trial.check_the_time()
        values = trial.values(one.definition, spots)
        agreed = sum(value == history.values[n] for n, value in zip(screen, values, strict=True))
        if agreed > len(screen) / 3 and len(found) < _MOST_READ:
            elements = [hash(element_at(one.definition, spot)) for spot in spots[:4]]
            seen[outcome := repr((values, elements, one.definition.get("attr")))] += 1
            found += [Reading(trial, history, one)] if seen[outcome] <= _ALIKE else []
    return found


def _past_former_values(trial: TimedTrial, start: Reading) -> Iterator[Candidate]:
    """Beside a former value stands the present one, which no last good value would find."""
    history = start.history
    for n in list(start.aged)[:2]:
        old = history.values[n] if n < len(history.values) else None
        if not (is_blank(old) or isinstance(old, Failed)):
            for _, value in list(twins(trial, start, n, old))[:2]:
                for one in candidates(trial, history.spots[n], value, start.definition)[:12]:
                    yield one
                    yield _or_else(one, start)


def _or_else(first: Candidate, second: Reading) -> Candidate:
    fallbacks = [finder_in(first.definition), finder_in(second.definition)]
    cost = max(first.cost, second.cost) + 1
    return Candidate({"first": fallbacks} | rules_in(first.definition), cost)
