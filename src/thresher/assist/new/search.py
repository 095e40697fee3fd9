"""Find the definition that gives an example's value in its row, and best fits the other rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from thresher.assist.fields import candidates_for_value
from thresher.assist.new import kinship
from thresher.assist.new.columns import Column, has_value, in_its_place, without_values
from thresher.assist.new.examples import Example, is_plural
from thresher.assist.new.judging import BEST_BONUS, Judge, quotes_its_row
from thresher.assist.places import Place, places
from thresher.assist.steps import css_tag, xpath_tag
from thresher.assist.trial import POSITIONAL, Candidate, Failed, Trial
from thresher.extract import truncation
from thresher.extract.finders import SearchScope
from thresher.extract.layout.class_names import is_generated
from thresher.extract.layout.tree import classes, nodes_at, parent
from thresher.extract.markup import Element

_CANDIDATES = 30
_BY_STYLE = 12


def best_column(
    trial: Trial,
    example: Example,
    spots: Sequence[SearchScope],
    taken: Sequence[Column] = (),
    among: list[Place] | None = None,
) -> Column | None:
    """The example is of the first spot. It should not repeat the `taken` fields."""
    best: Column | None = None
    for reading in example.readings:
        if best is None or best.penalty > reading.cost + 1:
            found = _Search(trial, example, reading, spots, taken).best(among)
            best = min(filter(None, [best, found]), key=lambda one: one.penalty, default=None)
    return best


class _Search(Judge):
    def best(self, among: list[Place] | None) -> Column | None:
        value, rules, _ = self._reading
        found = candidates_for_value(self._trial, self._spots[0], value, rules, among)
        usable = [one for one in found if "${" not in repr(one.definition)]
        best: Column | None = None
        for one in usable[:_CANDIDATES] + usable[_CANDIDATES:][-8:]:
            if best and one.cost + self._reading.cost - BEST_BONUS > best.penalty:
                break
            column = self._tried(one)
            best = column if best is None or column.penalty < best.penalty else best
        for _ in range(2):
            if best and best.wrong and not rules.get("many"):
                improved = list(self._improved(best))
                again = self._tried(Candidate(best.definition, best.cost))  # by what was learnt
                best = min([again, *improved], key=lambda one: one.penalty)
        return best and self._as_list(best)

    def _as_list(self, column: Column) -> Column:
        """Where the example of `tags` is only the first of its row's."""
        if list(column.definition) != ["css"] or not is_plural(column.name):
            return column
        definition = column.definition | {"many": True}
        values = self._trial.values(definition, self._spots)
        is_list = isinstance(values[0], list) and len(values[0]) > 1 and column.cost < 4
        return replace(column, definition=definition, values=values) if is_list else column

    def _improved(self, column: Column) -> Iterator[Column]:
        """Learns from the rows where it fails: a sale price, a shortened title, "Sold out"."""
        rules, definition = self._reading.rules, column.definition
        model = self._trial.element(definition, self._spots[0])
        finder = {
            key: text for key, text in definition.items() if key not in (*rules, "nulls", "map")
        }
        kept = {key: text for key, text in definition.items() if key not in finder}
        for other, is_fallback in self._from_other_rows(column, model):
            second = {key: text for key, text in other.definition.items() if key not in rules}
            yield self._tried(Candidate(second | kept, other.cost))
            earlier = finder.get("first", [finder])
            if is_fallback and all([second, *earlier]) and second not in earlier:
                for pair in ([second, *earlier], [*earlier, second]):
                    cost = max(column.cost, other.cost) + min(column.cost, other.cost) / 4
                    yield self._tried(Candidate({"first": pair} | kept, cost), model)
        failed = [self._spots[at] for at in column.wrong if isinstance(column.values[at], Failed)]
        words = sorted(
            {text for spot in failed if (text := in_its_place(self._trial, definition, spot))}
        )
        if 0 < len(words) < 5 and len(failed) <= len(self._spots) / 2:
            yield self._tried(Candidate(without_values(definition, words), column.cost))
        if model is not None and column.wrong and "first" not in finder:
            rest = {key: text for key, text in definition.items() if key != "xpath"}
            for css, cost in _last_resorts(model):
                yield self._tried(Candidate(rest | {"css": css}, cost))

    def _from_other_rows(
        self, column: Column, model: Element | None
    ) -> list[tuple[Candidate, bool]]:
        """Finders for the right values of the wrong rows, and whether each may be a fallback."""
        rules = self._reading.rules
        found: list[tuple[Candidate, bool]] = []
        for at in column.wrong:
            spot, value = self._spots[at], column.values[at]
            place = (
                self._whole(at, value)
                if isinstance(value, str) and truncation.ELLIPSIS.search(value)
                else None
            )
            place = place or self._intended(at, column.definition, model)
            is_sure = place is not None
            if place is None and model is not None and len(found) < 16:
                alike = (
                    one for one in places(spot)[:300] if one.attr == column.definition.get("attr")
                )
                place = next(
                    (p for p in alike if p.element and kinship.are_kin(model, p.element)), None
                )
            if place and has_value(
                right := self._trial.value(rules, SearchScope(spot.document, place.text))
            ):
                self._expected |= {at: right} if is_sure else {}
                if len(found) < 16:
                    others = candidates_for_value(self._trial, spot, right, rules, [place])
                    found += [(one, is_sure) for one in others if not quotes_its_row(one)][:8]
        return found


def _last_resorts(element: Element) -> Iterator[tuple[str, float]]:
    """For markup with no names, in which a badge that some rows have shifts the positions."""
    tag, above = css_tag(element), parent(element) or element
    after = len(nodes_at(element, f"following-sibling::{xpath_tag(element)}"))
    for start in ("", f"{css_tag(above)} > "):
        yield f"{start}{tag}:nth-last-of-type({after + 1})", POSITIONAL + 1
    for name in classes(element):
        if re.fullmatch(r"[a-z][\w-]*", name) and not is_generated(name):
            yield f"{tag}.{name}", _BY_STYLE
