"""Decide which of the things that a page repeats are the rows of its listing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from thresher.assist import rows
from thresher.assist.new import kinship
from thresher.assist.new.columns import Column
from thresher.assist.new.examples import Example
from thresher.assist.new.frames import frames_around
from thresher.assist.new.search import best_column
from thresher.assist.places import Place, locate
from thresher.assist.selectors import rest_of_row
from thresher.assist.steps import css_tag
from thresher.assist.trial import Candidate, Definition, Trial
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.layout import adverts
from thresher.extract.layout.tree import classes
from thresher.extract.markup import Element

SAMPLE = 40
_MOST_TRIED = 10
_MOST_SEARCHED = 2_000


@dataclass
class Listing:
    each: Definition
    spots: list[SearchScope]  # a sample of the rows, the example's first
    columns: list[Column]
    score: float = 0


def sample(spots: Sequence[SearchScope], first: SearchScope) -> list[SearchScope]:
    others = [one for one in spots if one.row is not first.row]
    if len(others) > SAMPLE:
        others = [others[at * (len(others) - 1) // (SAMPLE - 1)] for at in range(SAMPLE)]
    return [first, *others]


def columns_for(
    trial: Trial, examples: Sequence[Example], spots: Sequence[SearchScope]
) -> list[Column]:
    found: list[Column] = []
    for one in examples:
        column = best_column(trial, one, spots, found)
        if column is None and isinstance(spots[0].row_node, Element):
            column = best_column(trial, one, spots, found, _headings_over(spots, one))
            if column and len(set(map(repr, column.values))) > len(spots) * 0.6:
                continue  # it is each row's own, so these are only parts of the rows
        found += filter(None, [column])
    return found


def _headings_over(spots: Sequence[SearchScope], example: Example) -> list[Place]:
    """What a group of rows, or the whole page, says for each of them."""
    document, found = spots[0].document, []
    for place in _located(SearchScope(document), example)[:50]:
        if (element := place.element) is None:
            continue
        if place.attr:
            found += [place] * (element in spots[0].node.ancestors)
        elif (
            element.closest("h1, h2, caption")
            or place.text == example.text
            or element.matches("h3, h4, time")
        ):
            same = document.markup.select(document.markup.root, css_tag(element))[:500]
            # One that the page has about as often as it has rows is a row's own.
            found += [place] * (
                sum(kinship.are_kin(element, one) for one in same) < len(spots) * 0.7
            )
    return found


def _located(spot: SearchScope, example: Example) -> list[Place]:
    found: list[Place] = []
    for value, rules, _ in example.readings:
        first = value[0] if rules.get("many") else value
        found += locate(spot, first, rules.get("type", "text"))
    return found


def by_example(trial: Trial, document: Document, examples: Sequence[Example]) -> Listing | None:
    """The rows of which one has the most of these values. Its columns are those that it has."""
    tried = [
        listing
        for each, spots, first in _row_sets(trial, document, examples)
        if (listing := _listing(trial, each, spots, first, examples))
    ]
    return max(tried, key=lambda one: one.score, default=None)


def _row_sets(
    trial: Trial, document: Document, examples: Sequence[Example]
) -> Iterator[tuple[Candidate, list[SearchScope], SearchScope]]:
    for each in rows.data_rows(document)[:30]:
        spots = trial.rows(document, each.definition)
        for first in _likeliest(spots[:_MOST_SEARCHED], examples)[:2]:
            yield each, spots, first
    if document.format not in ("html", "xml"):
        return
    holders: list[dict[object, float]] = []  # for each example, how well each element holds it
    for one in examples:
        holders.append({})
        for place in sorted(_located(SearchScope(document), one), key=lambda p: _fit(p, one))[
            -400:
        ]:
            if place.element is not None:
                holders[-1] |= dict.fromkeys(
                    [place.element, *place.element.ancestors], _fit(place, one)
                )
    known: dict[Element, float] = {}

    def held(row: Element) -> float:
        if row not in known:
            known[row] = 0
            if any(row in one for one in holders):
                rest = rest_of_row(row)
                known[row] = sum(
                    max([one.get(row, 0), *(one.get(part, 0) * 0.95 for part in rest)])
                    for one in holders
                )
        return known[row]

    groups = {}
    for group in rows.repeated(document):
        most = max(map(held, group))
        for model in [row for row in group if most and held(row) == most][:3]:
            if len(kept := tuple(rows_like(model, group))) > 1:
                order = (-round(most), len(frames_around(model)), -len(kept))
                groups[kept, model] = order, tuple(group)
    for kept, model in sorted(groups, key=lambda one: groups[one][0])[:_MOST_TRIED]:
        for elements in (kept, groups[kept, model][1]):
            if found := rows.selectors_for_all(elements, document):
                yield (
                    found[0],
                    [SearchScope(document, row) for row in elements],
                    SearchScope(document, model),
                )
                break


def _fit(place: Place, example: Example) -> float:
    is_whole = len(place.text) < 2 * len(example.text) + 12
    return (1 if is_whole else 0.7) * (0.6 if place.attr in ("class", "id") else 1)


def _likeliest(spots: list[SearchScope], examples: Sequence[Example]) -> list[SearchScope]:
    held = [
        sum(max((_fit(p, one) for p in _located(spot, one)), default=0) for one in examples)
        for spot in spots
    ]
    most = max(held, default=0)
    return [spot for spot, one in zip(spots, held, strict=True) if most and one == most]


def rows_like(first: Element, group: list[Element]) -> list[Element]:
    """Without adverts, side boxes and things of another make."""
    frames, outline, advert = (
        frames_around(first),
        kinship.outline(first),
        adverts.is_advert(first),
    )
    names = set((first.attr("class") or "").split())
    return [
        row
        for row in group
        if frames_around(row) <= frames
        and (advert or not adverts.is_advert(row))
        and (
            names & set((row.attr("class") or "").split())
            or kinship.likeness(outline, kinship.outline(row)) > (0.4 if len(outline) > 3 else 0.55)
        )
    ]


def _listing(
    trial: Trial,
    each: Candidate,
    spots: list[SearchScope],
    first: SearchScope,
    examples: Sequence[Example],
) -> Listing | None:
    columns = columns_for(trial, examples, sample(spots, first))
    if all(one.is_shared for one in columns):
        return None
    if _is_only_a_part(spots) and any(
        "following-sibling::*" in str(one.definition) for one in columns
    ):
        return None
    full = _with_values(trial, columns, spots, first)
    if len(full) < len(spots):
        elements = [one.row_node for one in full if isinstance(one.row_node, Element)]
        if narrower := elements and rows.selectors_for_all(elements, first.document):
            first = SearchScope(first.document, first.row_node)
            each, spots = narrower[0], [SearchScope(first.document, one) for one in elements]
            columns = columns_for(trial, examples, sample(spots, first))
        elif "json" in each.definition and (test := columns[0].definition.get("json")):
            path = each.definition["json"].removeprefix("@").removesuffix("[]")
            each = Candidate(each.definition | {"json": f"{path}[?{test} != null]"}, each.cost + 1)
    shown = sample(spots, first)
    records = {repr(row) for row in zip(*(one.values for one in columns), strict=True)}
    cells = (
        sum(filled for one in columns for filled in one.filled)
        - sum(len(one.wrong) for one in columns) / 4
    )
    cells *= len(full) / len(shown) * (len(records) / len(shown)) ** 0.7
    if len(full) < 2 and "css" in each.definition and "json" not in each.definition:
        return None
    score = (
        sum(25 - min(one.penalty, 22) * 0.5 - 9 * one.is_shared for one in columns)
        - each.cost * 0.4
    )
    # A bare title or link is a poorer row than the card around it, which tells it from others.
    score -= 3 * all(set(one.definition) <= {"type"} for one in columns)
    # In a list of several sorts of thing, a field named for one sort says which is meant.
    elements = [one.row for one in shown if isinstance(one.row, Element)]
    score += 2 * any(
        elements and all(one.name in classes(row) for row in elements)
        for one in examples
        if examples[1:]
    )
    return Listing(each.definition, shown, columns, score + 7 * math.log(max(cells, 0.5)))


def without_blanks(
    trial: Trial, each: Definition, columns: list[Column], spots: list[SearchScope]
) -> tuple[Definition, list[SearchScope]]:
    """A narrower `each`, where some of its rows are no records."""
    document = spots[0].document
    full = _with_values(trial, columns, spots, spots[0]) if columns else spots
    elements = [
        one.row for one in full if isinstance(one.row, Element) and one.document is document
    ]
    if len(full) < len(spots) and elements:
        for narrower in rows.selectors_for_all(elements, document)[:1]:
            return narrower.definition, full
    return each, spots


def _is_only_a_part(spots: Sequence[SearchScope]) -> bool:
    """Whether each has a parent to itself, which would be the better row."""
    parents = [one.row.parent for one in spots if isinstance(one.row, Element)]
    return len(set(parents)) == len(parents)


def _with_values(
    trial: Trial, columns: list[Column], spots: list[SearchScope], first: SearchScope
) -> list[SearchScope]:
    """The rows that are records: not headings, dividers or banners that look a little like them."""
    own = [one for one in columns if not one.is_shared]
    table = [trial.values(one.definition, spots) for one in own]
    model = kinship.outline(first.row) if isinstance(first.row, Element) else None
    kept = []
    for spot, values in zip(spots, zip(*table, strict=True), strict=True):
        count = sum(value not in (None, []) for value in values)
        is_odd = (
            model
            and count <= len(values) / 2
            and kinship.likeness(model, kinship.outline(spot.row)) < 0.5
        )
        if count and not is_odd:
            kept.append(spot)
    return kept
