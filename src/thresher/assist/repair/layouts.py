"""Match the rows that an `each` finds on the new pages to the old rows.

Rows are told apart by an anchor: the key, or another field whose values are unique.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from thresher.assist.places import locate, places
from thresher.assist.repair.looks import ancestry
from thresher.assist.repair.samples import (
    OldRow,
    Sample,
    is_blank,
    spread_over,
)
from thresher.assist.trial import Candidate, Definition, Failed
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.jsondata import as_text
from thresher.extract.layout.adverts import is_in_an_advert
from thresher.extract.layout.class_names import attribute_words
from thresher.extract.markup import Element, Node
from thresher.extract.truncation import ELLIPSIS, is_shortened_from

_SLACK = 0.02  # the share of rows that may be lost, or be none
_MOST_BYSTANDERS = 5_000
_SUGGESTED = re.compile(r"\b(promo\w*|recommend\w*|related)\b")


class Listing(NamedTuple):
    new: Document | None
    old: list[OldRow]


class Anchor:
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
            around = _around(nodes)
            others = [one for one in around.select("*") if one not in inside] if around else []
            texts |= {rows[0].spot.document.markup.text(one) for one in others[:_MOST_BYSTANDERS]}
        return texts

    def _values(self, rows: list[OldRow]) -> list[Any]:
        return [row.values[self.name] for row in rows if row.values.get(self.name) is not None]


@dataclass
class Layout:
    """The rows that one `each` finds, told apart by one finder for the anchor."""

    each: Candidate
    anchor: Anchor
    spots: list[SearchScope]
    values: list[Any]
    seeds: set[Any] = field(default_factory=set)
    seed_page: Document | None = None

    @cached_property
    def known(self) -> dict[Any, SearchScope]:
        pairs = zip(self.values[::-1], self.spots[::-1], strict=True)
        return dict(reversed([(value, spot) for value, spot in pairs if value in self.anchor.rows]))

    @cached_property
    def newcomers(self) -> list[SearchScope]:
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
                texts = {place.text for place in places(SearchScope(page))}
                if self.anchor.kind == "url":
                    texts |= {page.resolve(text) or "" for text in texts if " " not in text}
                count += sum(as_text(value) in texts for value in lacking)
        return count

    @property
    def skips_a_row(self) -> bool:
        """Whether an old row's anchor stands among these rows, and in none of them."""
        found = [*self.known.values(), *self.newcomers]
        for page, values in self.anchor.pages if self.lost and self.anchor.kind == "text" else ():
            lacking = set(values) - self.known.keys()
            rows = [one.node for one in found if one.document is page and one.row_node]
            around, inside = _around(rows) if rows else None, set(rows)
            for place in places(SearchScope(page)):
                if place.text in lacking and place.element is not None:
                    line = {place.element, *place.element.ancestors}
                    if around in line and line.isdisjoint(inside):
                        return True
        return False

    @property
    def cuts_an_anchor(self) -> bool:
        """Which would make a new row of an old one."""
        cut = [one for one in self.values if ELLIPSIS.search(str(one)) and one not in self.known]
        lacking = self.anchor.rows.keys() - self.known.keys()
        return any(is_shortened_from(one, whole) for one in cut[:20] for whole in lacking)

    @cached_property
    def support(self) -> float:
        """The share of the other fields' last good values that lie within their rows."""
        some = [value for value in self.anchor.rows if value in self.known]
        held = [
            holds(self.known[key], value, self.anchor.rows[key].rules[name])
            for key in spread_over(some, 8)
            for name, value in self.anchor.rows[key].values.items()
            if name != self.anchor.name and not is_blank(value)
        ]
        return sum(held) / len(held) if held else 1

    @property
    def is_whole(self) -> bool:
        slack = _SLACK * len(self.spots)
        fits = len(self.known) >= len(self.spots) * 0.3 and max(self.junk, self.lost) <= slack
        return fits and not self.cuts_an_anchor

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


def _around(rows: Sequence[Node]) -> Node | None:
    return next((one for one in rows[0].ancestors if one in rows[-1].ancestors), None)


def _list_of(spot: SearchScope) -> tuple[str | bool, ...]:
    if not isinstance(row := spot.row_node, Element):
        return ()
    return (*ancestry(row), is_in_an_advert(row) or bool(_SUGGESTED.search(attribute_words(row))))


def holds(spot: SearchScope, value: Any, rule: Definition) -> bool:
    value, kind = value[0] if rule.get("many") else value, rule.get("type", "text")
    words = re.findall(r"[\w-]+", value, re.ASCII)[:3] if kind == "text" and spot.row_node else []
    if any(word not in spot.node.html and word not in spot.node.text for word in words):
        return False  # which is many times quicker to tell
    found = locate(spot, value, kind)
    elements = [place.element for place in found]
    return any(one is None or spot.node in (one, *one.ancestors) for one in elements)
