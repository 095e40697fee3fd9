"""The range in which a field's numbers are usual.

Prices, counts and sizes are skewed, so magnitudes are compared by ratio: the code works on
their logarithms. A number is unusual only if it is both far out and cut off from the rest by a gap,
which a long tail never is.
"""

import math
import random
from dataclasses import dataclass

_MIN_VALUES = 20  # with fewer values other than zero, none is called an outlier
_SAMPLE_SIZE = 10_000
_EXTREMES_KEPT = 200  # of the smallest values, and again of the largest, beside the sample
# The fence lies beyond the 10th or 90th percentile, by this many times its distance to the median.
_FENCE_FACTOR = 3
_LOG_GAP = math.log(5)  # an outlier is also a factor of five from the usual values
_RARE_SHARE = 0.02  # zeros and negative numbers are outliers while they are at most this share
_LARGEST_LOG = 700  # math.exp overflows soon after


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
        self._extremes: list[float] = []
        self._count = self._zeros = self._negatives = 0

    def add(self, value: float) -> None:
        """Take in one of the field's values."""
        if value == 0:
            self._zeros += 1
            return
        self._negatives += value < 0
        self._count += 1
        log_value = min(math.log(abs(value)), _LARGEST_LOG)
        if len(self._sample) < _SAMPLE_SIZE:
            self._sample.append(log_value)
        elif (slot := self._random.randrange(self._count)) < _SAMPLE_SIZE:
            self._sample[slot] = log_value
        self._extremes.append(log_value)
        if len(self._extremes) > 4 * _EXTREMES_KEPT:
            self._extremes.sort()
            del self._extremes[_EXTREMES_KEPT:-_EXTREMES_KEPT]

    def usual_range(self) -> UsualRange | None:
        """Return the usual range, or None if there are too few numbers to tell."""
        if self._count < _MIN_VALUES:
            return None
        sample = sorted(self._sample)
        lower, median, upper = (sample[round((len(sample) - 1) * q)] for q in (0.1, 0.5, 0.9))
        seen = sorted({*sample, *self._extremes})
        most = _usual_limit(seen, median, upper)
        least = -_usual_limit([-log_value for log_value in reversed(seen)], -median, -lower)
        high = math.exp(min(most + _LOG_GAP, _LARGEST_LOG))
        rare = max(1, _RARE_SHARE * self._count)
        if self._negatives > rare:
            return UsualRange(-high, high)
        # Where 1 is usual, as in a count, so is 0.
        if self._zeros > rare or (self._zeros and least <= 0):
            return UsualRange(0, high)
        return UsualRange(math.exp(max(least - _LOG_GAP, -_LARGEST_LOG)), high)


def _usual_limit(ascending: list[float], median: float, percentile: float) -> float:
    """Return the greatest logarithm that is within the fence, or linked to it by small steps.

    `percentile` is the 90th. For the lower limit, pass everything negated.
    """
    fence, last = percentile + _FENCE_FACTOR * (percentile - median), percentile
    for log_value in ascending:
        if log_value > max(fence, last + _LOG_GAP):
            break
        last = max(last, log_value)
    return last
