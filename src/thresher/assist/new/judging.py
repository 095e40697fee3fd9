"""Score how well a field's definition holds for the rows other than the example's."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from thresher.assist.new import kinship
from thresher.assist.new.columns import Column, has_value, in_its_place
from thresher.assist.new.examples import CURRENCY, Example, Reading
from thresher.assist.new.frames import frames_around, frames_in
from thresher.assist.places import Place, places
from thresher.assist.steps import css_tag
from thresher.assist.trial import Candidate, Definition, Failed, Trial
from thresher.extract import truncation
from thresher.extract.finders import SearchScope
from thresher.extract.layout.class_names import words_in
from thresher.extract.layout.price_labels import is_old, says_old
from thresher.extract.layout.tree import children, is_within, parent
from thresher.extract.markup import Element, collapse

BEST_BONUS = 1.8  # the most by which a penalty is under its cost
_HEADING = "h1, h2, h3, h4, h5, h6"


class Judge:
    """Tries candidates for one reading of an example, which is of the first spot."""

    def __init__(
        self,
        trial: Trial,
        example: Example,
        reading: Reading,
        spots: Sequence[SearchScope],
        taken: Sequence[Column],
    ) -> None:
        self._trial, self._example, self._reading = trial, example, reading
        self._spots, self._taken = spots, taken
        self._expected: dict[int, Any] = {}  # in rows that are laid out another way
        self._captioned: dict[Element, bool] = {}
        self._is_number = reading.rules.get("type") in ("integer", "decimal")

    def _tried(self, candidate: Candidate, model: Element | None = None) -> Column:
        definition, count = candidate.definition, len(self._spots)
        values = self._trial.values(definition, self._spots)
        column = Column(self._example.name, definition, values, candidate.cost)
        if values[0] != self._reading.value:
            column.penalty = float("inf")
            return column
        model = model or self._trial.element(definition, self._spots[0])
        harm = [0.0] + [self._harm(column, at, model) for at in range(1, count)]
        column.wrong = [at for at, one in enumerate(harm) if one]
        column.penalty = candidate.cost + self._reading.cost + 14 * sum(harm) / count
        column.penalty += 7 * max(harm) * (max(harm) > 0.4)
        column.penalty += sum(self._doubts(column, model))
        finder = [text for key, text in definition.items() if key not in self._reading.rules]
        is_named = bool(set(words_in(self._example.name)) & set(words_in(str(finder))))
        column.penalty -= BEST_BONUS if definition.get("css") == "h1" else 1.2 * is_named
        return column

    def _doubts(self, column: Column, model: Element | None) -> Iterator[float]:
        """Signs that it gives the example's value by chance."""
        definition, values, spots = column.definition, column.values, self._spots
        if len(values) > 2 and all(one == values[0] for one in values):
            yield 2
        for other in self._taken:
            yield 5 * (len(values) > 1 and other.values == values)
            yield 3 * (other.definition == definition)
        is_caption = ":'" in str(definition)
        if len(values) > 2 and sum(column.filled) <= 1 + len(values) / 20 and not is_caption:
            yield 8 * quotes_its_row(Candidate(definition, column.cost + 2))
        if self._is_number and ("page" in definition or definition.get("attr") in ("href", "src")):
            yield 7
        if (unwanted := re.search(r":not\((#[\w-]+)", definition.get("css", ""))) and spots[1:]:
            yield 5 * (not spots[1].node.select(unwanted[1]))
        if definition.get("many") and not any(isinstance(one, list) and one[1:] for one in values):
            yield 3
        if model is not None:
            is_cut = "regex" in definition and "attr" not in definition
            yield 7 * (is_cut and len(model.select("*")) > 2)
            yield 9 * (self._reads_the_old(definition, model) and not self._asks_for_the_old)
            row = spots[0].row_node
            own = frames_in(row) if isinstance(row, Element) else set()
            yield 4 * bool(frames_around(model) - own)

    @property
    def _asks_for_the_old(self) -> bool:
        """By its name, or by pointing at the place."""
        return bool(self._example.place or says_old(" ".join(words_in(self._example.name))))

    def _reads_the_old(self, definition: Definition, model: Element) -> bool:
        """An old price that equals the example's tells nothing of the present one in other rows."""
        is_whole = "attr" not in definition and "text()" not in str(definition)
        inner = model.select("*")[:10] if is_whole and self._is_number else []
        first = [one for one in inner if one.text.strip()][:1]
        text = self._spots[0].document.markup.text(model)
        first = [one for one in first if text.startswith(collapse(one.text))]
        return any(map(is_old, [model, *first]))

    def _harm(self, column: Column, at: int, model: Element | None) -> float:
        """From 0, for a value that looks right, to 1."""
        value, definition = column.values[at], column.definition
        if at in self._expected:
            return float(value != self._expected[at])
        if isinstance(value, Failed):
            return 0.6 if in_its_place(self._trial, definition, self._spots[at]) else 1
        if not has_value(value):
            return 0.7 if self._intended(at, definition, model) else 0.3
        if isinstance(value, str) and truncation.ELLIPSIS.search(value) and self._whole(at, value):
            return 1
        element = self._trial.element(definition, self._spots[at]) if model else None
        if model is None or element is None:
            return 0
        if not is_old(model):
            is_plain = not {"regex", "attr"} & set(definition) and "text()" not in str(definition)
            inner = element.select("*")[:10] if is_plain and not self._is_number else []
            if any(map(is_old, [element, *inner])) and self._intended(at, definition, model):
                return 1
        if self._is_displaced(at, definition, model, element):
            return 0.8
        if not self._is_number and _has_more_than(model, element, definition):
            return 0.9
        if column.cost < 2.6 or kinship.are_kin(
            model, element, by_caption=self._has_caption(model)
        ):
            return 0
        if self._is_number and any(map(is_old, children(parent(element) or element))):
            return 0.8  # it is right by its bare tag, where a fallback would name it
        return 0.8 if self._has_rival(at, model, element) else 0.38

    def _has_caption(self, model: Element) -> bool:
        """Whether what stands before it is a caption that other rows have, and not a value."""
        if model not in self._captioned:
            caption = kinship.caption_of(model)
            is_shared = not caption or any(caption in one.node.text for one in self._spots[1:])
            self._captioned[model] = is_shared and is_within(model, self._spots[0].node)
        return self._captioned[model]

    def _is_displaced(
        self, at: int, definition: Definition, model: Element, element: Element
    ) -> bool:
        """Whether a later match stands where the example does."""
        spot = self._spots[at]
        if "css" not in definition or definition.get("many") or definition["css"].startswith(">"):
            return False
        later = [
            one
            for one in islice(spot.document.markup.preferred(spot.node, definition["css"]), 1, 6)
            if kinship.are_kin(model, one)
        ]
        wanted = kinship.position(model, self._spots[0].node) if later else None
        return any(kinship.position(one, spot.node) == wanted for one in later)

    def _has_rival(self, at: int, model: Element, element: Element) -> bool:
        """Whether the row has a likelier element, or the example's row has this one's kin too."""
        mine = self._spots[0].node.select(css_tag(element))[:200]
        theirs = self._spots[at].node.select(css_tag(model))[:200]
        return any(kinship.are_kin(element, one) for one in mine) or any(
            kinship.are_kin(model, one) for one in theirs
        )

    def _whole(self, at: int, cut: str) -> Place | None:
        start = truncation.ELLIPSIS.sub("", cut)
        longer = (one for one in places(self._spots[at]) if one.attr and one.text.startswith(start))
        return next((one for one in longer if not truncation.ELLIPSIS.search(one.text)), None)

    def _intended(self, at: int, definition: Definition, model: Element | None) -> Place | None:
        """Where a reader would find the value in a row that is laid out another way."""
        spot = self._spots[at]
        if model is None or is_old(model) or "attr" in definition:
            return None
        found = self._trial.element(definition, spot)
        near = parent(found) if found is not None and is_old(found) else found
        sign = re.search(CURRENCY, model.text) if self._is_number else None
        is_special = {"sale", "discount", "special", "old", "was"} & set(
            words_in(self._example.name)
        )
        leaves = [
            one
            for one in places(spot)[:300]
            if one.element
            and not one.attr
            and (one.piece or not children(one.element))
            and not is_old(one.element)
            and (not self._is_number or re.search(r"\d", one.text))
        ]
        inside = [
            one for one in leaves if one.element and near in (one.element, *one.element.ancestors)
        ]
        if sign and not is_special and not self._has_other_amount(model, sign[0]):
            priced = [one for one in inside + leaves if sign[0] in one.text and len(one.text) < 25]
            priced.sort(key=lambda one: not (one.element and kinship.are_kin(model, one.element)))
            return next(
                (one for one in priced if not re.search(r"(?i)save|off|ship", one.text)), None
            )
        if near is not None and any(map(is_old, [near, *near.select("*")[:10]])):
            return inside[-1] if inside else None
        if (
            found is None
            and model.matches(_HEADING)
            and len(self._spots[0].node.select(_HEADING)) == 1
        ):
            return next(
                (one for one in leaves if one.element and one.element.closest(_HEADING)), None
            )
        return None

    def _has_other_amount(self, model: Element, sign: str) -> bool:
        """If the example's row has two, as a price and a postage, neither stands for the other."""
        own = {model, *model.ancestors, *model.select("*")}
        return any(
            one.element not in own
            and sign in one.text
            and not is_old(one.element)
            and not re.search(r"(?i)save|off|ship", one.text)
            for one in places(self._spots[0])[:300]
            if one.element and not one.attr and not children(one.element)
        )


def _has_more_than(model: Element, element: Element, definition: Definition) -> bool:
    """Whether it wraps a badge or a note beside the part that is all of the example's text."""
    if {"regex", "attr"} & set(definition):
        return False
    parts = [one for one in model.select("*")[:20] if one.text.strip() == model.text.strip()]
    same = element.select(css_tag(parts[-1])) if parts else []
    return bool(same) and all(one.text.strip() != element.text.strip() for one in same)


def quotes_its_row(candidate: Candidate) -> bool:
    """Whether it leans on words that may be this row's own, and not a caption."""
    return candidate.cost > 4.4 and bool(
        re.search(r"normalize-space\(\)[=,]|\[(title|aria-label)=", str(candidate.definition))
    )
