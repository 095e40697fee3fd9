"""The range in which a field's numbers are usual.

Prices, counts and sizes are skewed, so magnitudes are compared by ratio. A number is unusual only
if it is both far out and cut off from the rest by a gap, which a long tail never is.
"""

import math
import random
from dataclasses import dataclass

_FEWEST = 20
_SAMPLE = 10_000
_TAIL = 200
_SPREADS = 3  # each from the median to the outer tenth
_GAP = math.log(5)
_RARE = 0.02
_LARGEST_LOG = 700


@dataclass(frozen=True)
class UsualRange:
    """The numbers that are not outliers."""

    low: float
    high: float

    def excess(self, value: float) -> float:
        """Return how many times too large or too small a value is, or 0 if it is usual."""
        if value > self.high:
            return value / self.high
        if value >= self.low:
            return 0
        if self.low < 0:
            return value / self.low
        return self.low / value if value > 0 else math.inf


class NumberSample:
    """A sample of a field's magnitudes, and the extremes that a sample would miss."""

    def __init__(self) -> None:
        self._random = random.Random(0)
        self._sample: list[float] = []
        self._tails: list[float] = []
        self._count = self._zeros = self._negatives = 0

    def add(self, value: float) -> None:
        """Take in one of the field's values."""
        if value == 0:
            self._zeros += 1
            return
        self._negatives += value < 0
        self._count += 1
        size = min(math.log(abs(value)), _LARGEST_LOG)
        if len(self._sample) < _SAMPLE:
            self._sample.append(size)
        elif (slot := self._random.randrange(self._count)) < _SAMPLE:
            self._sample[slot] = size
        self._tails.append(size)
        if len(self._tails) > 4 * _TAIL:
            self._tails.sort()
            del self._tails[_TAIL:-_TAIL]

    def usual_range(self) -> UsualRange | None:
        """Return the usual range, or None if there are too few numbers to tell."""
        if self._count < _FEWEST:
            return None
        sample = sorted(self._sample)
        lower, median, upper = (sample[round((len(sample) - 1) * q)] for q in (0.1, 0.5, 0.9))
        seen = sorted({*sample, *self._tails})
        most = _usual_limit(seen, median, upper)
        least = -_usual_limit([-size for size in reversed(seen)], -median, -lower)
        high = math.exp(min(most + _GAP, _LARGEST_LOG))
        rare = max(1, _RARE * self._count)
        if self._negatives > rare:
            return UsualRange(-high, high)
        # Where 1 is usual, as in a count, so is 0.
        if self._zeros > rare or (self._zeros and least <= 0):
            return UsualRange(0, high)
        return UsualRange(math.exp(max(least - _GAP, -_LARGEST_LOG)), high)


def _usual_limit(ascending: list[float], median: float, tenth: float) -> float:
    """Return the greatest size that is within the fence, or linked to it by small steps."""
    fence, last = tenth + _SPREADS * (tenth - median), tenth
    for size in ascending:
        if size > max(fence, last + _GAP):
            break
        last = max(last, size)
    return last
