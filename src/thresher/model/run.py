"""One execution of a source."""

from typing import Literal

import msgspec

Status = Literal["running", "ok", "partial", "failed", "aborted"]
# The owner of a run that no one process owns starts with this.
FLEET = "fleet "


class Options(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a run was asked to do."""

    kind: Literal["full", "limit", "url", "retry", "replay", "discover"] = "full"
    limit: int | None = None
    force: bool = False  # send no validators, and read robots.txt again
    only_due: bool = False
    only_stale: bool = False
    dry_run: bool = msgspec.field(default=False, name="rehearsal")  # the key that is stored
    scheduled: bool = False  # nobody asked for it by hand

    @property
    def covers_the_site(self) -> bool:
        return self.kind in ("full", "replay")


class Run(msgspec.Struct, frozen=True):
    id: int
    source_id: int
    owner: str
    options: Options
    started_at: float
    fresh_since: float
    resumed: bool = False

    @property
    def is_shared(self) -> bool:
        return self.owner.startswith(FLEET)
