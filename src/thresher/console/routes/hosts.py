"""Hosts: the list, and one host with its robots.txt."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from thresher.console.context import ServedDep, ViewerDep
from thresher.console.dependencies import or_404
from thresher.console.rendering import render
from thresher.queries import hosts
from thresher.queries.filters import ShortText
from thresher.queries.hosts import HostDetail, HostFilter, Hosts

api = APIRouter(prefix="/api/admin/hosts", tags=["hosts"])
pages = APIRouter(include_in_schema=False)

HostQuery = Annotated[HostFilter, Query()]


@api.get("")
def list_hosts(served: ServedDep, viewer: ViewerDep, wanted: HostQuery) -> Hosts:
    """Hosts, by name. `name` is text within it."""
    return served.query(hosts.list_hosts, viewer.owner, wanted)


@api.get("/{host}")
def show_host(served: ServedDep, viewer: ViewerDep, host: ShortText) -> HostDetail:
    """A host, by its name and port, with the text of its robots.txt."""
    found = served.query(hosts.get_host, viewer.owner, host)
    return or_404(found, "No run has asked that host. Give its port too: shop.example:443")


@pages.get("/hosts")
def hosts_page(
    request: Request, served: ServedDep, viewer: ViewerDep, wanted: HostQuery
) -> Response:
    return render(request, "hosts/list.html", found=list_hosts(served, viewer, wanted))


@pages.get("/hosts/{name}")
def host_page(request: Request, served: ServedDep, viewer: ViewerDep, name: ShortText) -> Response:
    return render(request, "hosts/host.html", host=show_host(served, viewer, name))
