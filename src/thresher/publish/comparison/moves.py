"""Whether the values of a field have moved from record to record."""

from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any

from thresher.publish.comparison.findings import is_distinctive
from thresher.publish.comparison.usual import plain

# Distinct values, below which chance would do the same.
_FEWEST_IN_ANY_ORDER, _FEWEST_IN_STEP = 20, 5


class Moves:
    def __init__(self, pages: Iterable[Sequence[tuple[Any, Any]]]) -> None:
        """Each page has the field's old and new value in its changed records, in their order."""
        self._pages = [[(a, b) for a, b in page if a != b and None not in (a, b)] for page in pages]

    @cached_property
    def old_values(self) -> Counter[str]:
        return Counter(plain(before) for page in self._pages for before, _ in page)

    @cached_property
    def are_exchanged(self) -> bool:
        """Whether nearly all the new values are the old ones. One may have come from outside."""
        new_values = Counter(plain(after) for page in self._pages for _, after in page)
        kept = self.old_values & new_values
        return kept.total() >= max(0.95 * new_values.total() - 1, 2)

    @cached_property
    def are_sure(self) -> bool:
        """Whether three or more distinctive values are among those exchanged."""
        return self.are_exchanged and sum(map(is_distinctive, self.old_values)) > 2

    @property
    def are_permuted(self) -> bool:
        """Whether so many are exchanged that it is no chance, even if records share values."""
        return self.are_exchanged and len(self.old_values) >= _FEWEST_IN_ANY_ORDER

    @cached_property
    def are_shifted(self) -> bool:
        """Whether most rows have their neighbour's value, but not as in a list of ranks."""
        return any(self._are_shifted(step) for step in (1, -1))

    def _are_shifted(self, step: int) -> bool:
        pairs = [pair for page in self._pages for pair in pairwise(page[::step])]
        taken = [(own, after) for (own, after), (other, _) in pairs if after == other]
        rising = sum(_order(own) < _order(after) for own, after in taken)
        return (
            len(taken) > len(pairs) / 2
            and len({plain(after) for _, after in taken}) >= _FEWEST_IN_STEP
            and max(rising, len(taken) - rising) < 0.9 * len(taken)
        )


def _order(value: Any) -> tuple[int | Decimal, str]:
    return (value, "") if isinstance(value, int | Decimal) else (0, plain(value))
