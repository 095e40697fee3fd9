"""Evaluate a row's computed fields, each after those that it needs."""

from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import Any

from thresher.model.errors import Unreadable
from thresher.model.table import Row
from thresher.source.expressions.expression import Expression
from thresher.source.expressions.operations import ExpressionError
from thresher.source.fields import Field


class _Names(dict[str, Any]):
    """A row's values. One that it lacks is not null: it has failed, or is still to come."""


class Formula:
    """The expression of one field."""

    def __init__(self, name: str, field: Field) -> None:
        self.name, self._expression = name, Expression(field.formula or "")
        self._is_of_parent = field.from_ == "parent"
        self.needs = [path[0] for path in self._expression.paths if not self._is_of_parent]

    def names_in(self, rows: list[Row]) -> Mapping[str, Any] | None:
        """Return what it reads in a row and those above it, or None if any of that is unknown."""
        names = _Names()
        for row in reversed(rows[self._is_of_parent :]):
            names = _Names({"parent": names} | row if names else row)
        return names if all(_is_known(path, names) for path in self._expression.paths) else None

    def evaluate(self, names: Mapping[str, Any]) -> Any:
        """Return its value. Raises Unreadable, with the values that it read."""
        try:
            return self._expression.evaluate(names)
        except ExpressionError as error:
            read = {path[0]: names[path[0]] for path in self._expression.paths}
            raise Unreadable(f"its `expr` {error}", found=read) from None


def _is_known(path: tuple[str, ...], names: Any) -> bool:
    for name in path:
        if type(names) is not _Names:
            break
        if name not in names:
            return False
        names = names[name]
    return True


def formulas_of(fields: Mapping[str, Field]) -> list[Formula]:
    """Return the formulas among these fields, in an order in which they can be evaluated."""
    found = {name: Formula(name, field) for name, field in fields.items() if field.formula}
    order = TopologicalSorter({name: formula.needs for name, formula in found.items()})
    return [found[name] for name in order.static_order() if name in found]
