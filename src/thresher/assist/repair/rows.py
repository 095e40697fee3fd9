"""Repair an `each`, by finding a page's rows again."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

from thresher.assist.places import locate
from thresher.assist.repair import search
from thresher.assist.repair.layouts import Anchor, Layout, Listing, holds
from thresher.assist.repair.row_search import row_candidates
from thresher.assist.repair.samples import LEAST_EVIDENCE, Doubt, TimedTrial, spread_over
from thresher.assist.trial import Candidate, Definition, best_first
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope

_SEEDS = 3
_SCREEN = 8


def find_rows(
    trial: TimedTrial,
    each: Definition,
    fields: Mapping[str, Definition],
    key: Sequence[str],
    listings: Sequence[Listing],
) -> Layout:
    """With the `each` that was given, unless that is broken. Raises Doubt."""
    plain = [n for n, one in fields.items() if not one.get("many") and one.get("type") != "json"]
    anchors = [Anchor(name, fields[name], listings) for name in plain]
    anchors = [one for one in anchors if one.distinct > 0.8 * one.count or (one.name,) == key]
    anchors.sort(key=lambda one: (one.name not in key, one.kind not in ("text", "url")))
    if not anchors:
        raise Doubt("no one field tells the rows apart")
    current = Candidate(each, -10)
    for anchor in anchors[:3]:
        spots = _spots(trial, anchor, each)
        as_it_is = Layout(current, anchor, spots, trial.values(anchor.definition, spots))
        if as_it_is.known and as_it_is.is_whole and len(as_it_is.known) > anchor.distinct / 2:
            return as_it_is
        layouts = list(_layouts(trial, anchor, current))
        layouts = [one for one in layouts if one.each is current or one.score[0] >= LEAST_EVIDENCE]
        # Anchors that are mere numbers agree by chance, unless the rest of the row bears them out.
        if layouts := [one for one in layouts if one.support or anchor.kind != "integer"]:
            if (best := min(layouts, key=_rank)).skips_a_row:
                raise Doubt("the nearest candidate leaves out a row that is still in the list")
            return best
    raise Doubt("nothing that repeats on the new pages holds the last good rows, and only those")


def _rank(layout: Layout) -> tuple[float, ...]:
    order = {value: n for n, value in enumerate(layout.anchor.rows)}
    found = [order[value] for value in layout.values if value in order]
    moved = sum(a > b for a, b in pairwise(found))
    support = round(layout.support * 8)
    counts = (-len(layout.known), layout.junk, -support, -len(layout.newcomers))
    return (*counts, moved, layout.each.cost)


def _spots(trial: TimedTrial, anchor: Anchor, each: Definition) -> list[SearchScope]:
    trial.check_the_time()
    return [spot for page, _ in anchor.pages for spot in trial.rows(page, each)]


def _layouts(trial: TimedTrial, anchor: Anchor, current: Candidate) -> Iterator[Layout]:
    """Those that are whole."""
    counts = Counter(spot.document for spot in _spots(trial, anchor, current.definition))
    page, values = max(anchor.pages, key=lambda one: len(one[1]) - counts[one[0]])
    standing = (
        one for one in spread_over(values, 10) if locate(SearchScope(page), one, anchor.kind)
    )
    seeds = spread_over(list(standing), min(_SEEDS, max(len(values) - LEAST_EVIDENCE, 1)))
    found = row_candidates(trial, page, seeds, anchor.kind, len(values))
    if counts and list(current.definition) == ["css"]:  # a part of the site may be as it was
        old = current.definition["css"]
        new = [(one.definition["css"], one.cost) for one in found if "css" in one.definition]
        found += [Candidate({"css": f"{css}, {old}"}, cost + 3) for css, cost in new[:5]]
    distinct: dict[object, tuple[Candidate, list[SearchScope]]] = {}
    for each in [current, *found]:
        spots = _spots(trial, anchor, each.definition)
        rows = tuple(spot.row_node or id(each) for spot in spots)
        distinct.setdefault((rows, "table" in each.definition), (each, spots))
    fewest, most = 1.0, 4.0 * anchor.count
    for each, spots in sorted(distinct.values(), key=lambda one: abs(len(one[1]) - anchor.count)):
        for read in (
            _anchors_in(trial, anchor, spots, page, seeds) if fewest <= len(spots) <= most else ()
        ):
            if (layout := Layout(each, anchor, spots, read, set(seeds), page)).is_whole:
                fewest, most = len(layout.known), min(most, 1.5 * len(spots))
                yield layout


def _anchors_in(
    trial: TimedTrial, anchor: Anchor, spots: list[SearchScope], page: Document, seeds: list[Any]
) -> list[list[Any]]:
    """The likeliest readings of the anchor at these rows."""
    found = [Candidate(anchor.definition, 0)]
    on_the_page = [spot for spot in spots if spot.document is page]
    for value in seeds[:2]:
        holders = (spot for spot in on_the_page if holds(spot, value, anchor.definition))
        for spot in islice(holders, 3):
            found += search.candidates(trial, spot, value, anchor.definition, most_places=4)[:15]
    screen, screened = spread_over(spots, _SCREEN), []
    for one in best_first(found)[:40]:
        trial.check_the_time()
        screened.append((_known(anchor, trial.values(one.definition, screen)), one.definition))
    best = max(count for count, _ in screened)
    likely = [rule for count, rule in screened if count >= best - 1 and count][:12]
    readings = list(dict.fromkeys(tuple(trial.values(rule, spots)) for rule in likely))
    if len(anchor.pages) > 1 and any(own := trial.values(anchor.definition, spots)):
        mixed = [rule for count, rule in screened if count][:4]
        for read in (trial.values(rule, spots) for rule in mixed):
            readings.append(tuple(new or old for new, old in zip(read, own, strict=True)))
    return [list(read) for read in sorted(readings, key=lambda read: -_known(anchor, read))[:3]]


def _known(anchor: Anchor, values: Sequence[Any]) -> int:
    return len(anchor.rows.keys() & set(values))
