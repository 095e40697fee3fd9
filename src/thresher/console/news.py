"""The errands that a page tells of."""

from datetime import UTC, datetime, timedelta

from thresher.api.errands import Errand
from thresher.console.context import Served
from thresher.console.endpoints.errands import list_errands

_TOLD_FOR = timedelta(minutes=10)
_MOST_ENDED = 2


def of(served: Served, source: str | None = None) -> list[Errand]:
    """All that are under way, and then the last few that ended lately."""
    found, since = list_errands(served, source), datetime.now(UTC) - _TOLD_FOR
    ended = [one for one in found if one.ended_at and one.ended_at > since]
    return [one for one in found if one.ended_at is None] + ended[:_MOST_ENDED]
