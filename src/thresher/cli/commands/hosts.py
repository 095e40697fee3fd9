"""`thresher hosts`, `block` and `unblock`."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, Why

if TYPE_CHECKING:
    from thresher.store.queue.proxy_health import ProxyHealth

_Host = Annotated[str, typer.Argument(metavar="HOST", help="A name, with or without a port.")]


def hosts(as_json: Json = False) -> None:
    """List the hosts that are blocked or waited for, and each proxy's health."""
    found, proxies = api.hosts.stopped_hosts(), api.hosts.proxy_health()
    if as_json:
        sizes = Counter(proxy.source for proxy in proxies)
        pooled = (proxy for proxy in proxies if sizes[proxy.source] > 1)
        output.print_json([*found, *map(_as_a_host, pooled)])
        return
    if found:
        rows = [(row["host"], row["until"] or "`thresher unblock`", row["reason"]) for row in found]
        output.print_table(("host", "until", "reason"), rows)
    else:
        output.say("No host is blocked or waited for.")
    if proxies:
        headers = ("proxy", "source", "state", "requests", "failures", "rests until", "reason")
        output.print_table(headers, map(_cells, proxies))


def _as_a_host(proxy: "ProxyHealth") -> dict[str, object]:
    """Return a proxy with the keys of a host too, so that every line of the JSON has those."""
    name = proxy.proxy.partition("://")[2]
    return {"host": name, "blocked": False, "until": proxy.resting_until, **vars(proxy)}


def _cells(proxy: "ProxyHealth") -> tuple[object, ...]:
    hosts = f"{', '.join(proxy.blocked_by[:3])}: " if proxy.state == "blocked" else ""
    counts = (proxy.requests, proxy.failures)
    reason = hosts + (proxy.reason or "")
    return proxy.proxy, proxy.source, proxy.state, *counts, proxy.resting_until, reason


def block(host: _Host, reason: Why = "") -> None:
    """Stop every source from asking a host for anything."""
    name = api.hosts.block_host(host, reason=reason)
    output.say(f"{name} is blocked. Its pages count as disallowed, and keep their records.")


def unblock(host: _Host) -> None:
    """Lift a host's block, or a wait that it asked for."""
    api.hosts.unblock_host(host)
    output.say(f"{host} may be asked again.")
