"""A source's `schedule` and `revisit`, and cron lines, which are read as Debian's cron does."""

from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from itertools import islice, pairwise
from statistics import median_low
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

import pydantic
from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, PlainValidator, model_validator

from thresher.source.suggestions import choices
from thresher.source.values import Deadline, Section, TimezoneName, above_zero, parse_duration

_USUAL_RANGE = 4
_CRON_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day-of-month": "1 to 31 or L",
    "month": "1 to 12 or JAN to DEC",
    "day-of-week": "0 to 7 or SUN to SAT",
}
_ANY_DAY = datetime(2024, 1, 1, tzinfo=UTC)
_NEVER_FIRES = "this cron line never fires. Name a day that its month has."


def looks_like_cron(text: str) -> bool:
    """Return True if a text was meant as a cron line, though it may be a wrong one."""
    return text.lstrip().startswith("@") or "*" in text or len(text.split()) >= len(_FIELDS)


def checked_cron(text: str) -> str:
    """Return a cron line, tidied. A ValueError says what is wrong with it."""
    line = " ".join(text.split())
    if line.startswith("@"):
        if line.lower() not in _CRON_NICKNAMES:
            raise ValueError(f'unknown cron name "{line}". {choices(line, list(_CRON_NICKNAMES))}')
        return line.lower()
    fields = line.split()
    if len(fields) != len(_FIELDS):
        raise ValueError(
            f'a cron line has five fields ({", ".join(_FIELDS)}). Write it like "30 6 * * 1-5".'
        )
    for place, (name, allowed) in enumerate(_FIELDS.items()):
        alone = [field if other == place else "*" for other, field in enumerate(fields)]
        try:
            CronSim(" ".join(alone), _ANY_DAY)
        except (CronSimError, ValueError, AssertionError, TypeError):
            raise ValueError(
                f'"{fields[place]}" is no {name} in a cron line. Give {allowed}: '
                "one, a list (1,3), a rising range (1-5), * or a step (*/2)."
            ) from None
    try:
        next(CronSim(line, _ANY_DAY))
    except (CronSimError, StopIteration):
        raise ValueError(_NEVER_FIRES) from None
    return line


def next_cron_time(line: str, zone: str, moment: float) -> float:
    """Return when a cron line next fires after this moment.

    A fixed time that the clocks skip fires just after. One that they repeat fires once.
    """
    firings = CronSim(
        _CRON_NICKNAMES.get(line, line), datetime.fromtimestamp(moment, ZoneInfo(zone))
    )
    # From within a repeated hour, cronsim offers that hour's first pass, which is over.
    return next((at for time in firings if (at := time.timestamp()) > moment), float("inf"))


@lru_cache(maxsize=256)
def _usual_cron_gap(line: str) -> float:
    """Return the median seconds between firings, so that a weekend does not count."""
    firings = islice(CronSim(_CRON_NICKNAMES.get(line, line), _ANY_DAY), 50)
    return median_low([(b - a).total_seconds() for a, b in pairwise(firings)] or [366 * 86_400])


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
        return _usual_cron_gap(rule) if isinstance(rule, str) else rule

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
