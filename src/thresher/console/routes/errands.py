"""Errands: how a retry, replay, publication or rollback that was asked for here is going."""

from datetime import UTC, datetime, timedelta

from fastapi import APIRouter

from thresher.console.context import Context
from thresher.console.dependencies import find_source, or_404
from thresher.queries import tasks
from thresher.queries.filters import Id, ShortText
from thresher.queries.tasks import Errand

api = APIRouter(tags=["errands"])

_SHOWN_FOR = timedelta(minutes=10)
_MOST_ENDED = 2


@api.get("/api/errands")
def list_errands(ctx: Context, source: ShortText | None = None) -> list[Errand]:
    """Errands, the newest first. The last 200 are kept."""
    return ctx.query(tasks.newest_first, find_source(ctx, source) if source else None)


@api.get("/api/errands/{id}")
def get_errand(ctx: Context, id: Id) -> Errand:
    """An errand, which is over once `ended_at` is set."""
    return or_404(ctx.query(tasks.find, id), f"There is no errand {id}.")


def recent_errands(ctx: Context, source: str | None = None) -> list[Errand]:
    """Return what a page shows: all that are under way, and the last few that ended lately."""
    found, since = list_errands(ctx, source), datetime.now(UTC) - _SHOWN_FOR
    ended = [errand for errand in found if errand.ended_at and errand.ended_at > since]
    return [errand for errand in found if errand.ended_at is None] + ended[:_MOST_ENDED]
