"""The pages of schedules, hosts and workers."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from thresher.console.context import Here, Who
from thresher.console.endpoints import machinery
from thresher.console.endpoints.machinery import WantedHosts, WantedSchedules
from thresher.console.rendering import render
from thresher.console.subjects import Word

router = APIRouter(include_in_schema=False)


@router.get("/schedules")
def schedules(
    request: Request, here: Here, wanted: Annotated[WantedSchedules, Query()]
) -> Response:
    return render(request, "machinery/schedules.html", found=machinery.list_schedules(here, wanted))


@router.get("/hosts")
def hosts(
    request: Request, here: Here, who: Who, wanted: Annotated[WantedHosts, Query()]
) -> Response:
    return render(request, "machinery/hosts.html", found=machinery.list_hosts(here, who, wanted))


@router.get("/hosts/{name}")
def host(request: Request, here: Here, who: Who, name: Word) -> Response:
    return render(request, "machinery/host.html", host=machinery.show_host(here, who, name))


@router.get("/workers")
def workers(request: Request, here: Here, who: Who) -> Response:
    return render(request, "machinery/workers.html", found=machinery.list_workers(here, who).items)
