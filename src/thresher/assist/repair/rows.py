"""Find a page's rows again, and say which old row each one is.

Rows are told apart by an anchor: the key, or another field whose values are unique.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from thresher.assist.places import locate, places
from thresher.assist.repair import search
from thresher.assist.repair.looks import ancestry
from thresher.assist.repair.row_search import row_candidates
from thresher.assist.repair.samples import (
    LEAST_EVIDENCE,
    Doubt,
    OldRow,
    Sample,
    Workshop,
    is_blank,
    spread_over,
)
from thresher.assist.trial import Candidate, Definition, Failed, best_first
from thresher.extract.document import Document
from thresher.extract.find import Spot, as_text
from thresher.extract.markup import Element

_SEEDS = 3
_SLACK = 0.02  # the share of rows that may be lost, or be none
_MOST_BYSTANDERS = 5_000
_ADVERT = re.compile(r"\b(ads?|advert\w*|sponsor\w*|promo\w*|recommend\w*|related)\b", re.I)


class Listing(NamedTuple):
    new: Document | None
    old: list[OldRow]


class _Anchor:
    def __init__(self, name: str, definition: Definition, listings: Sequence[Listing]) -> None:
        self.name, self.definition = name, definition
        self.kind = definition.get("type", "text")
        self.pages = [(one.new, self._values(one.old)) for one in listings if one.new]
        self.rows = {row.values.get(name): row for one in listings for row in one.old}
        self.rows.pop(None, None)
        self._old = [
            one.old for one in listings if one.new and one.old and one.old[0].spot.row_node
        ]
        self.count = sum(len(values) for _, values in self.pages)
        self.distinct = len({value for _, values in self.pages for value in values})
        # Rows that were rejected or repeated even then.
        self.usual_junk = sum(len(one.old) for one in listings if one.new) - self.distinct

    @cached_property
    def bystanders(self) -> set[str]:
        """The texts that stood among the old rows and were none: headings, and the like."""
        texts = set()
        for rows in self._old:
            nodes = [row.spot.node for row in rows]
            inside = {one for node in nodes for one in node.iter_elements(include_self=True)}
            around = next((one for one in nodes[0].ancestors if one in nodes[-1].ancestors), None)
            others = [one for one in around.select("*") if one not in inside] if around else []
            texts |= {rows[0].spot.document.markup.text(one) for one in others[:_MOST_BYSTANDERS]}
        return texts

    def _values(self, rows: list[OldRow]) -> list[Any]:
        return [row.values[self.name] for row in rows if row.values.get(self.name) is not None]


@dataclass
class Layout:
    """The rows that one `each` finds, told apart by one finder for the anchor."""

    each: Candidate
    anchor: _Anchor
    spots: list[Spot]
    values: list[Any]
    seeds: set[Any] = field(default_factory=set)
    seed_page: Document | None = None

    @cached_property
    def known(self) -> dict[Any, Spot]:
        pairs = zip(self.values[::-1], self.spots[::-1], strict=True)
        return dict(reversed([(value, spot) for value, spot in pairs if value in self.anchor.rows]))

    @cached_property
    def newcomers(self) -> list[Spot]:
        """Rows with a valid anchor that is new, in the same lists as the known ones."""
        lists = {_list_of(spot) for spot in self.known.values()}
        return [
            spot
            for value, spot in zip(self.values, self.spots, strict=True)
            if not (value is None or isinstance(value, Failed) or value in self.known)
            if _list_of(spot) in lists and as_text(value) not in self.anchor.bystanders
        ]

    @property
    def junk(self) -> int:
        return max(
            len(self.spots) - len(self.known) - len(self.newcomers) - self.anchor.usual_junk, 0
        )

    @cached_property
    def lost(self) -> int:
        """Old rows that it lacks, though their anchor still stands on their page."""
        count = 0
        for page, values in self.anchor.pages:
            if lacking := [value for value in values if value not in self.known]:
                texts = {place.text for place in places(Spot(page))}
                if self.anchor.kind == "url":
                    texts |= {page.resolve(text) or "" for text in texts if " " not in text}
                count += sum(as_text(value) in texts for value in lacking)
        return count

    @cached_property
    def support(self) -> float:
        """The share of the other fields' last good values that lie within their rows."""
        some = [value for value in self.anchor.rows if value in self.known]
        held = [
            _holds(self.known[key], value, self.anchor.rows[key].rules[name])
            for key in spread_over(some, 8)
            for name, value in self.anchor.rows[key].values.items()
            if name != self.anchor.name and not is_blank(value)
        ]
        return sum(held) / len(held) if held else 1

    @property
    def is_whole(self) -> bool:
        slack = _SLACK * len(self.spots)
        return len(self.known) >= len(self.spots) * 0.3 and max(self.junk, self.lost) <= slack

    @property
    def samples(self) -> list[Sample]:
        known = [Sample(spot, self.anchor.rows[value]) for value, spot in self.known.items()]
        return known + [Sample(spot, None) for spot in self.newcomers]

    @property
    def score(self) -> tuple[int, int]:
        """How many old rows it finds again and of how many, among those it was not derived from."""
        pages = [one for one in self.anchor.pages if one[0] is not self.seed_page]
        if sum(len(values) for _, values in pages) < 10:
            pages = self.anchor.pages
        tested = {value for _, values in pages for value in values} - self.seeds
        return len(tested & self.known.keys()), len(tested)


def _list_of(spot: Spot) -> tuple[str | bool, ...]:
    if not isinstance(row := spot.row_node, Element):
        return ()
    return (*ancestry(row), bool(_ADVERT.search((row.attr("class") or "").replace("_", " "))))


def _holds(spot: Spot, value: Any, rule: Definition) -> bool:
    found = locate(spot, value[0] if rule.get("many") else value, rule.get("type", "text"))
    elements = [place.element for place in found]
    return any(one is None or spot.node in (one, *one.ancestors) for one in elements)


def find_rows(
    shop: Workshop,
    each: Definition,
    fields: Mapping[str, Definition],
    key: Sequence[str],
    listings: Sequence[Listing],
) -> Layout:
    """With the `each` that was given, unless that is broken. Raises Doubt."""
    plain = [n for n, one in fields.items() if not one.get("many") and one.get("type") != "json"]
    anchors = [_Anchor(name, fields[name], listings) for name in plain]
    anchors = [one for one in anchors if one.distinct > 0.8 * one.count or (one.name,) == key]
    anchors.sort(key=lambda one: (one.name not in key, one.kind not in ("text", "url")))
    if not anchors:
        raise Doubt("no one field tells the rows apart")
    current = Candidate(each, -10)
    for anchor in anchors[:3]:
        spots = _spots(shop, anchor, each)
        as_it_is = Layout(current, anchor, spots, shop.trial.values(anchor.definition, spots))
        if as_it_is.known and as_it_is.is_whole and len(as_it_is.known) > anchor.distinct / 2:
            return as_it_is
        layouts = [one for one in _layouts(shop, anchor, current) if one.is_whole]
        layouts = [one for one in layouts if one.each is current or one.score[0] >= LEAST_EVIDENCE]
        # Anchors that are mere numbers agree by chance, unless the rest of the row bears them out.
        if layouts := [one for one in layouts if one.support or anchor.kind != "integer"]:
            return min(layouts, key=_rank)
    raise Doubt("nothing that repeats on the new pages holds the last good rows, and only those")


def _rank(layout: Layout) -> tuple[float, ...]:
    order = {value: n for n, value in enumerate(layout.anchor.rows)}
    found = [order[value] for value in layout.values if value in order]
    moved = sum(a > b for a, b in zip(found, found[1:], strict=False))  # noqa: RUF007
    support = round(layout.support * 8)
    counts = (-len(layout.known), layout.junk, -support, -len(layout.newcomers))
    return (*counts, moved, layout.each.cost)


def _spots(shop: Workshop, anchor: _Anchor, each: Definition) -> list[Spot]:
    shop.check_the_time()
    return [spot for page, _ in anchor.pages for spot in shop.trial.rows(page, each)]


def _layouts(shop: Workshop, anchor: _Anchor, current: Candidate) -> Iterator[Layout]:
    counts = Counter(spot.document for spot in _spots(shop, anchor, current.definition))
    page, values = max(anchor.pages, key=lambda one: len(one[1]) - counts[one[0]])
    standing = (value for value in values[:40] if locate(Spot(page), value, anchor.kind))
    seeds = spread_over(list(standing), min(_SEEDS, max(len(values) - LEAST_EVIDENCE, 1)))
    found = row_candidates(shop, page, seeds, anchor.kind, len(values))
    if counts and list(current.definition) == ["css"]:  # a part of the site may be as it was
        old = current.definition["css"]
        new = [(one.definition["css"], one.cost) for one in found if "css" in one.definition]
        found += [Candidate({"css": f"{css}, {old}"}, cost + 3) for css, cost in new[:5]]
    seen = set()
    for each in [current, *found]:
        spots = _spots(shop, anchor, each.definition)
        identity = tuple(spot.row_node or id(each) for spot in spots), "table" in each.definition
        if spots and identity not in seen and len(spots) < 30 * anchor.count:
            seen.add(identity)
            for read in _anchors_in(shop, anchor, spots, page, seeds):
                yield Layout(each, anchor, spots, read, set(seeds), page)


def _anchors_in(
    shop: Workshop, anchor: _Anchor, spots: list[Spot], page: Document, seeds: list[Any]
) -> list[list[Any]]:
    """The likeliest readings of the anchor at these rows."""
    found = [Candidate(anchor.definition, 0)]
    for value in seeds:
        holders = (one for one in spots if one.document is page and _may_hold(one, value, anchor))
        for _, spot in zip(range(3), holders, strict=False):
            found += search.candidates(shop, spot, value, anchor.definition)[:15]
    readings = {}
    for one in best_first(found)[:40]:
        shop.check_the_time()
        readings[tuple(shop.trial.values(one.definition, spots))] = None
    for own in list(readings)[:1] if len(anchor.pages) > 1 else ():
        for other in list(readings)[1:4]:
            readings[tuple(a or b for a, b in zip(other, own, strict=True))] = None
    ranked = sorted(readings, key=lambda read: -len(anchor.rows.keys() & set(read)))
    return [list(read) for read in ranked[:3]]


def _may_hold(spot: Spot, value: Any, anchor: _Anchor) -> bool:
    return (
        _holds(spot, value, anchor.definition)
        if spot.row_node
        else bool(locate(spot, value, anchor.kind))
    )
