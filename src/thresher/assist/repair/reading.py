"""Read one definition of a field on every sample, and compare it with the last good values."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from thresher.assist.places import locate
from thresher.assist.repair.looks import Look, ancestry, look_of, signs_of_age
from thresher.assist.repair.samples import (
    LEAST_EVIDENCE,
    OldRow,
    Sample,
    TimedTrial,
    is_blank,
    rules_in,
)
from thresher.assist.trial import Candidate, Definition, Failed, element_at
from thresher.extract.finders import SearchScope
from thresher.extract.layout.class_names import words_in
from thresher.extract.markup import Element
from thresher.extract.truncation import is_shortened_from

_SEEDS = 4


class History:
    """A field's last good values, at the samples that have a say about it."""

    def __init__(
        self, name: str, samples: Sequence[Sample], *, required: bool, is_key: bool
    ) -> None:
        self.name, self.required, self.is_key = name, required, is_key
        known = [one for one in samples if one.old and name in one.old.values]
        self.rows: list[OldRow] = [one.old for one in known if one.old]
        self.spots = [one.spot for one in (*known, *(one for one in samples if not one.old))]
        self.values = [row.values[name] for row in self.rows]
        self.filled = [n for n, value in enumerate(self.values) if not is_blank(value)]

    def split(self, first: Sequence[int]) -> tuple[list[int], list[int]]:
        """Samples to derive from, of `first` where it can, and samples to score on."""
        distinct = {repr(self.values[n]): n for n in reversed([*first, *self.filled][:60])}
        order = [n for n in dict.fromkeys([*first, *self.filled]) if n in distinct.values()]
        seeds = order[: min(_SEEDS, max(len(self.filled) - LEAST_EVIDENCE - 1, 1))]
        used = {self.spots[n].document for n in seeds}
        others = [n for n in self.filled if self.spots[n].document not in used]
        if len(others) < 10:
            others = [n for n in self.filled if n not in seeds]
        return seeds, others

    @cached_property
    def commonest(self) -> tuple[str, float]:
        """The value, as its repr, and its share."""
        value, count = Counter(repr(self.values[n]) for n in self.filled).most_common(1)[0]
        return value, count / len(self.filled)

    @cached_property
    def look(self) -> Look:
        return look_of((self.rows[n].rules[self.name], self.rows[n].spot) for n in self.filled)

    @cached_property
    def usual_signs(self) -> set[str]:
        """A field for the former price is rightly struck through."""
        signs = set(words_in(self.name))
        for row in self.rows:
            rule = row.rules[self.name]
            signs |= signs_of_age(rule, element_at(rule, row.spot), row.spot)
        return signs


class Reading:
    def __init__(self, trial: TimedTrial, history: History, candidate: Candidate) -> None:
        trial.check_the_time()
        self._trial, self.history = trial, history
        self.definition, self.cost = candidate
        self.values = trial.values(self.definition, history.spots)
        old = history.values
        self.agreeing = {n for n in history.filled if self.values[n] == old[n]}
        self.missing = [
            n
            for n, value in enumerate(self.values)
            if isinstance(value, Failed)
            or (is_blank(value) and (not is_blank(old[n]) if n < len(old) else history.required))
        ]
        lacking = set(self.missing)
        self.changed = [n for n in range(len(old)) if n not in lacking and self.values[n] != old[n]]

    @property
    def gained(self) -> int:
        """Values where there were none."""
        return sum(is_blank(self.history.values[n]) for n in self.changed)

    @property
    def agreement(self) -> float:
        return len(self.agreeing) / (len(self.history.filled) + self.gained)

    @cached_property
    def elements(self) -> list[Element | None]:
        return [element_at(self.definition, spot) for spot in self.history.spots]

    @cached_property
    def look(self) -> Look:
        return look_of((self.definition, self.history.spots[n]) for n in self.history.filled)

    @cached_property
    def likeness(self) -> float:
        return self.look.likeness(self.history.look, self.history.name)

    @property
    def is_named(self) -> bool:
        """Like the field, or like its old place."""
        return self.look.is_named_like(self.history.look, self.history.name)

    @cached_property
    def aged(self) -> dict[int, set[str]]:
        """The samples where it reads what is marked as a former value, with the marks."""
        places = enumerate(zip(self.elements, self.history.spots, strict=True))
        signs = {n: signs_of_age(self.definition, *place) for n, place in places}
        return {
            n: new for n, one in signs.items() if one and (new := one - self.history.usual_signs)
        }

    @cached_property
    def other_field(self) -> str | None:
        """The field whose last good values it gives more often than its own."""
        rows = self.history.rows
        counts = Counter(
            name
            for n, row in enumerate(rows)
            for name, value in row.values.items()
            if not is_blank(value) and self._says(n, value, row.rules[name])
        )
        best = next((name for name, _ in counts.most_common() if name != self.history.name), None)
        return best if best and counts[best] > counts[self.history.name] else None

    def _says(self, n: int, value: Any, rule: Definition) -> bool:
        """Whether it gives this value of another field, or a text that the field would read so."""
        if (own := self.values[n]) in (value, str(value)):
            return True
        if n in self.agreeing or not isinstance(own, str) or len(own) > 40 or "type" not in rule:
            return False
        text = SearchScope(self.history.spots[n].document, own)
        return bool(self._trial.value({"json": "@"} | rules_in(rule), text) == value)

    @cached_property
    def shortened(self) -> list[int]:
        return [
            n for n in self.changed if is_shortened_from(self.values[n], self.history.values[n])
        ]

    @cached_property
    def is_something_else(self) -> bool:
        """Whether what it reads was on the old pages too, beside the field."""
        some = self.changed[:8]
        if len(some) > 1 and self.history.commonest[1] < 0.2 and all(map(self._stood_there, some)):
            return True
        before = self._trial.values(self.definition, [row.spot for row in self.history.rows])
        apart = [n for n in self.history.filled if before[n] != self.history.values[n]]
        apart = [n for n in apart if not (is_blank(before[n]) or isinstance(before[n], Failed))]
        own = sum(self.values[n] == before[n] for n in apart)
        return own > len(self.agreeing.intersection(apart))

    def _stood_there(self, n: int) -> bool:
        spot, value, rules = self.history.rows[n].spot, self.values[n], rules_in(self.definition)
        places = [] if rules.get("many") else locate(spot, value, rules.get("type", "text"))
        texts = [SearchScope(spot.document, place.text) for place in places[:50]]
        return value in self._trial.values({"json": "@"} | rules, texts)

    @cached_property
    def odd_changes(self) -> list[int]:
        """Changes of text that look like a badge or a neighbour read by mistake."""
        history = self.history
        texts: dict[int, Any] = {n: self.values[n] for n in self.changed}
        texts = {n: text for n, text in texts.items() if isinstance(text, str)}
        is_unique = len({repr(history.values[n]) for n in history.filled}) > 0.9 * len(
            history.filled
        )
        repeats = Counter(texts.values())
        return [
            n
            for n, text in texts.items()
            if (is_unique and repeats[text] > 1)
            or text in history.rows[n].values.values()
            or not re.search(r"\w", text)
            or self._is_elsewhere(n)
        ]

    def _is_elsewhere(self, n: int) -> bool:
        """In another part of the page than any value that agrees. Fallbacks are meant to be."""
        element = self.elements[n]
        if element is None or "first" in self.definition or not self._agreeing_places:
            return False
        return ancestry(element) not in self._agreeing_places

    @cached_property
    def _agreeing_places(self) -> set[tuple[str, ...]]:
        return {ancestry(one) for n in self.agreeing if (one := self.elements[n]) is not None}

    def is_at_the_same_place(self, other: "Reading") -> bool:
        """Whether the two mostly read one element, or one within the other."""
        pairs = [(a, b) for a, b in zip(self.elements, other.elements, strict=True) if a and b]
        same = sum(a == b or a in b.ancestors or b in a.ancestors for a, b in pairs)
        return same > len(pairs) / 2

    def conflicts_with(self, other: "Reading") -> bool:
        return any(
            a != b and not (is_blank(a) or is_blank(b) or Failed in (type(a), type(b)))
            for a, b in zip(self.values, other.values, strict=True)
        )
