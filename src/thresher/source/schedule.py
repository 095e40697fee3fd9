"""When the scheduler runs a source."""

from typing import Annotated

import pydantic

from thresher.source.revisit import Revisit
from thresher.source.values import Deadline, Section, TimezoneName, shorthand


class Schedule(Section):
    """When the scheduler runs it."""

    every: Deadline | None = None
    """The time from one run to the next."""
    cron: str | None = None
    """In its place, a cron line."""
    timezone: TimezoneName | None = None
    """Of cron lines. Default: the source's, or UTC."""
    full: Deadline | None = None
    """How often a run asks for every page, due or not."""
    discover: Deadline | None = None
    """How often a run looks only for new pages."""
    revisit: Revisit = pydantic.Field(default_factory=Revisit)
    """How far `discover` may adapt for each feed and sitemap."""

    @property
    def usual_gap(self) -> float:
        """Roughly, the seconds between two runs."""
        return self.every or 3600


Scheduled = Annotated[Schedule, shorthand("every", Schedule)]
