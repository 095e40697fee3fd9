"""What a table's published values are like."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from itertools import pairwise
from typing import Any

from thresher.extract.jsondata import as_text
from thresher.model import jsontext
from thresher.publish.comparison.findings import is_blank

NEARLY_ALL = 0.8


class Usual:
    """By a sample of its records."""

    def __init__(self, sample: Sequence[str]) -> None:
        self._rows = cache(lambda: [jsontext.loads(data) for data in sample])
        self.values, self.is_a_series = cache(self._values), cache(self._is_a_series)
        self.range, self.has_varied_fractions = (
            cache(self._range),
            cache(self._has_varied_fractions),
        )

    def _values(self, name: str) -> Counter[str]:
        values = (row.get(name) for row in self._rows())
        return Counter(plain(value) for value in values if not is_blank(value))

    def variety(self, name: str) -> float:
        """Return the share of a field's values that are distinct."""
        return len(self.values(name)) / max(self.values(name).total(), 1)

    def _is_a_series(self, name: str) -> bool:
        """Whether its numbers are evenly spaced, as ranks are, so that one becomes another."""
        numbers = sorted(set(self._numbers(name)))
        gaps = Counter(after - before for before, after in pairwise(numbers))
        return max(gaps.values(), default=0) > max(gaps.total() / 3, 1)

    def _has_varied_fractions(self, name: str) -> bool:
        return len({number % 1 for number in self._numbers(name) if abs(number) < 10**15}) >= 3

    def _numbers(self, name: str) -> list[Decimal]:
        values = (row.get(name) for row in self._rows())
        return [Decimal(value) for value in values if type(value) in (int, Decimal)]

    def _range(self, name: str) -> tuple[Decimal, Decimal] | None:
        """Return the least and the greatest of a field's numbers, if it has enough of them."""
        numbers = self._numbers(name)
        return (min(numbers), max(numbers)) if len(numbers) >= 3 else None

    def share(self, name: str, value: Any) -> float:
        return self.values(name)[plain(value)] / max(self.values(name).total(), 1)


def plain(value: Any) -> str:
    """Return the value as text, in which 12.50 is 12.5."""
    return as_text(value.normalize() if isinstance(value, Decimal) else value)
