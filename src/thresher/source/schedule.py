"""A source's `schedule` and `revisit`."""

from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, PlainValidator, model_validator

from thresher.source.cron import checked_cron, looks_like_cron, usual_cron_gap
from thresher.source.values import Deadline, Section, TimezoneName, above_zero, parse_duration

_USUAL_RANGE = 4

Rule = float | str  # seconds, or a cron line


def _rule(value: Any) -> Rule:
    length = None
    with suppress(ValueError):
        length = parse_duration(value)
    if length is not None:
        return above_zero(length)
    if isinstance(value, str) and looks_like_cron(value):
        return checked_cron(value)
    raise ValueError(
        'expected an interval of up to ten years, such as 6h, or a cron line, such as "30 6 * * *" '
        'or "@daily".'
    )


class Revisit(Section):
    """How far `every` may adapt to how often a page changes."""

    min: Deadline | None = None
    """The shortest time between two visits. Default: a quarter of `every`."""
    max: Deadline | None = None
    """The longest time between two visits. Default: four times `every`."""

    def bounded(self, seconds: float, every: float) -> float:
        """Clamp a time between two visits to these bounds."""
        least = self.min or min(every / _USUAL_RANGE, self.max or every)
        return max(least, min(seconds, self.max or every * _USUAL_RANGE))

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min and self.max and self.min > self.max:
            raise ValueError("`min` is above `max`. Swap them.")
        return self


class Schedule(Section):
    """When the scheduler runs the source."""

    every: Deadline | None = None
    """The time from one run to the next."""
    cron: Annotated[str, AfterValidator(checked_cron)] | None = None
    """A cron line, in place of `every`."""
    timezone: TimezoneName | None = None
    """The time zone of cron lines. Default: the source's, or UTC."""
    full: Annotated[Rule, PlainValidator(_rule, json_schema_input_type=str | float)] | None = None
    """When a run asks for every page, due or not: an interval or a cron line."""
    discover: Deadline | None = None
    """How often a run looks only for new pages."""
    revisit: Revisit = pydantic.Field(default_factory=Revisit)
    """How far `discover` may adapt for each feed and sitemap."""

    @property
    def usual_gap(self) -> float:
        """Roughly, the seconds between two runs."""
        rule = self.every or self.cron or self.full or self.discover
        assert rule is not None
        return usual_cron_gap(rule) if isinstance(rule, str) else rule

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if self.every and self.cron:
            raise ValueError("`every` and `cron` both say when it runs. Keep one.")
        if not (self.every or self.cron or self.full or self.discover):
            raise ValueError("it never fires. Give `every`, `cron`, `full` or `discover`.")
        if "revisit" in self.model_fields_set and not self.discover:
            raise ValueError("here `revisit` bounds `discover`. Add that, or move it to a page.")
        return self


def _expand_shorthand(value: Any) -> Any:
    if not isinstance(value, str | int | float | Decimal):
        return value
    return {"cron" if isinstance(_rule(value), str) else "every": value}


Scheduled = Annotated[
    Schedule, BeforeValidator(_expand_shorthand, json_schema_input_type=str | float | Schedule)
]
