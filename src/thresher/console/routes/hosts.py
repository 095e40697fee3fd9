"""Hosts: the list, and one host with its robots.txt."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from thresher.console.context import Context
from thresher.console.dependencies import or_404
from thresher.queries import hosts
from thresher.queries.filters import ShortText
from thresher.queries.hosts import HostDetail, HostFilter, Hosts

api = APIRouter(prefix="/api/admin/hosts", tags=["hosts"])
pages = APIRouter(include_in_schema=False)

HostQuery = Annotated[HostFilter, Query()]


@api.get("")
def list_hosts(ctx: Context, wanted: HostQuery) -> Hosts:
    """Hosts, by name. `name` is text within it."""
    return ctx.query(hosts.list_hosts, ctx.viewer.owner, wanted)


@api.get("/{host}")
def show_host(ctx: Context, host: ShortText) -> HostDetail:
    """A host, by its name and port, with the text of its robots.txt."""
    found = ctx.query(hosts.get_host, ctx.viewer.owner, host)
    return or_404(found, "No run has asked that host. Give its port too: shop.example:443")


@pages.get("/hosts")
def hosts_page(ctx: Context, wanted: HostQuery) -> Response:
    return ctx.render("hosts/list.html", found=list_hosts(ctx, wanted))


@pages.get("/hosts/{name}")
def host_page(ctx: Context, name: ShortText) -> Response:
    return ctx.render("hosts/host.html", host=show_host(ctx, name))
