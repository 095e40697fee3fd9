"""A run, which is one execution of a source, and its options."""

from typing import Literal

import msgspec

Status = Literal["running", "ok", "partial", "failed", "aborted"]
# The owner of a run that no one process owns starts with this.
FLEET = "fleet "


class Options(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a run was asked to do. It is stored as JSON."""

    kind: Literal["full", "limit", "url", "retry", "replay", "discover"] = "full"
    limit: int | None = None
    force: bool = False  # send no validators, and read robots.txt again
    only_due: bool = False
    only_stale: bool = False
    dry_run: bool = msgspec.field(default=False, name="rehearsal")  # the key that is stored
    scheduled: bool = False  # nobody asked for it by hand

    @property
    def covers_the_site(self) -> bool:
        """True if the run is to read every page, so a missing page has gone."""
        return self.kind in ("full", "replay")


class Run(msgspec.Struct, frozen=True):
    """A run that has begun, as the process that owns it knows it."""

    id: int
    source_id: int
    owner: str
    options: Options
    started_at: float
    fresh_since: float
    resumed: bool = False

    @property
    def is_shared(self) -> bool:
        """True if a fleet's workers share the run, and no one process owns it."""
        return self.owner.startswith(FLEET)
