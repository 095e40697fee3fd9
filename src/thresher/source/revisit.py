"""The bounds within which the time between two visits to a page adapts."""

from typing import Self

from pydantic import model_validator

from thresher.source.values import Deadline, Section

_USUAL_RANGE = 4


class Revisit(Section):
    """How far `every` may adapt to how often a page changes."""

    min: Deadline | None = None
    """Default: a quarter of it."""
    max: Deadline | None = None
    """Default: four times it."""

    def bounded(self, seconds: float, every: float) -> float:
        least = self.min or min(every / _USUAL_RANGE, self.max or every)
        return max(least, min(seconds, self.max or every * _USUAL_RANGE))

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min and self.max and self.min > self.max:
            raise ValueError("`min` is above `max`. Swap them.")
        return self
