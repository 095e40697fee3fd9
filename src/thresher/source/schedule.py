"""When the scheduler runs a source."""

from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, PlainValidator, model_validator

from thresher.source import cron as cron_lines
from thresher.source.revisit import Revisit
from thresher.source.values import Deadline, Section, TimezoneName, above_zero, seconds

Rule = float | str  # seconds, or a cron line


def _rule(value: Any) -> Rule:
    length = None
    with suppress(ValueError):
        length = seconds(value)
    if length is not None:
        return above_zero(length)
    if isinstance(value, str) and cron_lines.resembles(value):
        return cron_lines.checked(value)
    raise ValueError(
        'expected an interval of up to ten years, such as 6h, or a cron line, such as "30 6 * * *" '
        'or "@daily".'
    )


class Schedule(Section):
    """When the scheduler runs it."""

    every: Deadline | None = None
    """The time from one run to the next."""
    cron: Annotated[str, AfterValidator(cron_lines.checked)] | None = None
    """In its place, a cron line."""
    timezone: TimezoneName | None = None
    """Of cron lines. Default: the source's, or UTC."""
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
        return cron_lines.usual_gap(rule) if isinstance(rule, str) else rule

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if self.every and self.cron:
            raise ValueError("`every` and `cron` both say when it runs. Keep one.")
        if not (self.every or self.cron or self.full or self.discover):
            raise ValueError("it never fires. Give `every`, `cron`, `full` or `discover`.")
        if "revisit" in self.model_fields_set and not self.discover:
            raise ValueError("here `revisit` bounds `discover`. Add that, or move it to a page.")
        return self


def _spelt_out(value: Any) -> Any:
    if not isinstance(value, str | int | float | Decimal):
        return value
    return {"cron" if isinstance(_rule(value), str) else "every": value}


Scheduled = Annotated[
    Schedule, BeforeValidator(_spelt_out, json_schema_input_type=str | float | Schedule)
]
