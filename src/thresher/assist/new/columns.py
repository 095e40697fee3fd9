"""The `Column`: one field of a draft, with its values in the rows that were seen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from thresher.assist.trial import Definition, Failed, Trial
from thresher.extract.finders import SearchScope

_FREE = re.compile(
    r"(?i)(free( entry| admission| of charge)?|(entry|admission) free|gr[aá]tis|gratuit[eoa]?"
    r"|kosten(los|frei)|eintritt frei|freier eintritt|entrée (libre|gratuite))!?"
)


@dataclass
class Column:
    name: str
    definition: Definition
    values: list[Any]
    cost: float  # of its finder
    penalty: float = 0  # that, and how badly it holds
    wrong: list[int] = field(default_factory=list)  # the rows whose values look wrong

    @property
    def is_shared(self) -> bool:
        """Whether it lies outside the row, as the heading of a group of rows does."""
        return "from" in self.definition or self.definition.get("xpath", "").startswith(
            ("preceding", "ancestor")
        )

    @property
    def filled(self) -> list[bool]:
        return [has_value(one) for one in self.values]


def has_value(value: Any) -> bool:
    return value is not None and value != [] and not isinstance(value, Failed)


def without_values(definition: Definition, words: list[str]) -> Definition:
    """The field, with these words taken for no value. "Free" is an amount of 0."""
    free = {word: 0 for word in words if _FREE.fullmatch(word)}
    nulls = [*definition.get("nulls", []), *(word for word in words if word not in free)]
    return definition | {key: value for key, value in (("map", free), ("nulls", nulls)) if value}


def settled(trial: Trial, column: Column, spots: Sequence[SearchScope]) -> Column:
    """The column with the values of all these rows, of which its search saw only some."""
    definition = column.definition
    values = trial.values(definition, spots)
    failed = [spot for spot, one in zip(spots, values, strict=True) if isinstance(one, Failed)]
    if failed:
        words = sorted({text for spot in failed if (text := in_its_place(trial, definition, spot))})
        wider = [without_values(definition, words[:5])]
        wider += [wider[0] | {"type": "decimal"}] * (definition.get("type") == "integer")
        definition = min(
            wider, key=lambda one: sum(isinstance(v, Failed) for v in trial.values(one, spots))
        )
        values = trial.values(definition, spots)
    return replace(column, definition=definition, values=values)


def in_its_place(trial: Trial, definition: Definition, spot: SearchScope) -> str | None:
    """The words that stand in place of a number or a date, as "Sold out" does."""
    text = trial.value({key: one for key, one in definition.items() if key != "type"}, spot)
    is_words = isinstance(text, str) and len(text) < 40 and not re.search(r"\d|\$\{", text)
    return text if is_words and definition.get("type") != "url" else None
