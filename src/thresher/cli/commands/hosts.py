"""`thresher hosts`, `block` and `unblock`."""

from typing import Annotated

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, Why

_Host = Annotated[str, typer.Argument(metavar="HOST", help="A name, with or without a port.")]


def hosts(as_json: Json = False) -> None:
    """List the hosts that are blocked, or that asked for a wait."""
    found = api.hosts.stopped_hosts()
    if as_json:
        output.print_json(found)
    elif found:
        rows = [(row["host"], row["until"] or "`thresher unblock`", row["reason"]) for row in found]
        output.print_table(("host", "until", "reason"), rows)
    else:
        output.say("No host is blocked or waited for.")


def block(host: _Host, reason: Why = "") -> None:
    """Stop every source from asking a host for anything."""
    name = api.hosts.block_host(host, reason=reason)
    output.say(f"{name} is blocked. Its pages count as disallowed, and keep their records.")


def unblock(host: _Host) -> None:
    """Lift a host's block, or a wait that it asked for."""
    api.hosts.unblock_host(host)
    output.say(f"{host} may be asked again.")
