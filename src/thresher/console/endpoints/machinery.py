"""Schedules, hosts and workers."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import Field

from thresher.api.browsing import hosts, schedules, workers
from thresher.console.context import Here, Who
from thresher.console.list_filters import Filters, Paged
from thresher.console.subjects import Word

router = APIRouter(prefix="/api/admin")


class WantedSchedules(Filters):
    after: Word | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 20


class WantedHosts(Paged):
    name: Word | None = None
    state: hosts.State | None = None
    after: Word | None = None


@dataclass(frozen=True)
class Processes:
    items: list[workers.Process]


@router.get("/schedules", tags=["schedules"])
def list_schedules(here: Here, wanted: Annotated[WantedSchedules, Query()]) -> schedules.Schedules:
    """Each source that is scheduled, queued, paused or broken, by name; and the chores."""
    return schedules.by_name(here.database, wanted.after, wanted.limit)


@router.get("/hosts", tags=["hosts"])
def list_hosts(here: Here, who: Who, wanted: Annotated[WantedHosts, Query()]) -> hosts.Hosts:
    """By name. `name` is text within it."""
    filters = (wanted.name, wanted.state)
    return hosts.matching(here.database, who.owner, *filters, wanted.after, wanted.limit)


@router.get("/hosts/{host}", tags=["hosts"])
def show_host(here: Here, who: Who, host: Word) -> hosts.WholeHost:
    """By its name and port, with the text of its robots.txt."""
    if (found := hosts.describe(here.database, who.owner, host)) is None:
        raise HTTPException(404, "No run has asked that host. Give its port too: shop.example:443")
    return found


@router.get("/workers", tags=["workers"])
def list_workers(here: Here, who: Who) -> Processes:
    """Workers, schedulers, and processes that own a run."""
    return Processes(workers.every_one(here.database, who.owner))
