"""Generate candidates for `each`, from what repeats around a few known values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import filterfalse
from typing import Any

from thresher.assist.places import locate
from thresher.assist.repair.looks import ancestry
from thresher.assist.repair.samples import TimedTrial
from thresher.assist.rows import data_rows, selectors_for_all
from thresher.assist.steps import css_tag, steps
from thresher.assist.trial import Candidate, best_first
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.jsondata import as_text
from thresher.extract.layout.adverts import is_in_an_advert
from thresher.extract.layout.tree import ancestors_within
from thresher.extract.markup import Element

_MOST_GROUPS = 40


def row_candidates(
    trial: TimedTrial, page: Document, values: Sequence[Any], kind: str, expected: int
) -> list[Candidate]:
    """`expected` is how many rows the page had."""
    found = data_rows(page)
    if page.format in ("html", "xml"):
        is_paid_for = cache(is_in_an_advert)
        holders = [one for value in values for one in _holders(page, value, kind)]
        groups = [
            one for one in _groups(page, holders) if expected / 3 <= len(one) <= expected * 20
        ]
        for group in sorted(groups, key=lambda one: abs(len(one) - expected))[:_MOST_GROUPS]:
            trial.check_the_time()
            found += selectors_for_all(group, page)[:3]
            if 0 < len(own := list(filterfalse(is_paid_for, group))) < len(group):
                found += selectors_for_all(own, page)[:3]
    return best_first(found)


def _holders(page: Document, value: Any, kind: str) -> list[Element]:
    places = sorted(locate(SearchScope(page), value, kind), key=lambda place: len(place.text))
    scripts = page.markup.select(page.markup.root, "body script")
    found = [place.element for place in places if place.element is not None][:8]
    return found + [script for script in scripts if as_text(value) in script.text][:2]


def _groups(page: Document, holders: list[Element]) -> list[tuple[Element, ...]]:
    kin: dict[tuple[str, ...], list[Element]] = defaultdict(list)
    root = page.markup.root
    lines = [[one, *ancestors_within(one, root)][:8] for one in holders]
    for tag in sorted({css_tag(one) for line in lines for one in line}):
        for element in page.markup.select(root, tag):
            for key in {ancestry(element), ancestry(element, by_class=False)}:
                kin[key].append(element)
    found: dict[tuple[Element, ...], None] = {}
    for line in lines:
        for height, row in enumerate(line):
            down = " > ".join([":scope", *map(css_tag, reversed(line[:height]))])
            for group in _alike(page, row, kin):
                found[tuple(group)] = None
                # Without headings and adverts, which lack the value's place.
                for place in (down, css_tag(line[0]), steps(line[0])[0].css) if height else ():
                    found[tuple(one for one in group if one.select_one(place))] = None
    return list(found)


def _alike(
    page: Document, row: Element, kin: dict[tuple[str, ...], list[Element]]
) -> Iterator[list[Element]]:
    near = kin[ancestry(row)]
    yield near
    yield kin[ancestry(row, by_class=False)]
    yield [one for one in near if one.attr("class") == row.attr("class")]
    for step in steps(row)[:2]:
        yield [one for one in near if one.matches(step.css)]
        yield page.markup.select(page.markup.root, step.css)
