"""Schedules: when each source and periodic task runs next."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from thresher.api.periodic_tasks import all_periodic_tasks
from thresher.console.context import Context
from thresher.queries import schedules
from thresher.queries.filters import Filter, PageSize, ShortText
from thresher.queries.schedules import Schedules

api = APIRouter(tags=["schedules"])
pages = APIRouter(include_in_schema=False)


class _Paging(Filter):
    after: ShortText | None = None
    limit: PageSize = 20


@api.get("/api/admin/schedules")
def list_schedules(ctx: Context, page: Annotated[_Paging, Query()]) -> Schedules:
    """Each source that is scheduled, queued, paused or broken, by name; and the chores."""
    return ctx.query(
        schedules.list_schedules, all_periodic_tasks(), after=page.after, limit=page.limit
    )


@pages.get("/schedules")
def schedules_page(ctx: Context, page: Annotated[_Paging, Query()]) -> Response:
    return ctx.render("schedules.html", found=list_schedules(ctx, page))
