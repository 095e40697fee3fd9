"""Commands that decide what is published, and which hosts are asked."""

from enum import StrEnum
from typing import Annotated

import typer

from thresher.cli import output
from thresher.cli.options import Json, SourceArgument

_Run = Annotated[int, typer.Argument(metavar="RUN", help="Its number, as `thresher runs` shows.")]
_Host = Annotated[str, typer.Argument(metavar="HOST", help="A name, with or without a port.")]
_Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why, for others to see.")]


class Switch(StrEnum):
    on = "on"
    off = "off"


def register(app: typer.Typer) -> None:
    for command in (publish, discard, rollback, quarantine, hosts, block, unblock):
        app.command()(command)


def publish(run: _Run, as_json: Json = False) -> None:
    """Publish a held run as it is."""
    from thresher.api import decisions
    from thresher.cli.running import report

    summary = decisions.publish(run)
    report(summary, summary.source, as_json)
    raise typer.Exit(not summary.published)


def discard(run: _Run, as_json: Json = False) -> None:
    """Drop a held run, and keep the table as it is."""
    from thresher.api import decisions

    summary = decisions.discard(run)
    output.print_json([summary] if as_json else [])
    output.say(f"Run {run} of {summary.source} is discarded. The table stands as it was.")


def rollback(
    run: _Run,
    and_later: Annotated[
        bool, typer.Option("--and-later", help="Undo the runs after it too.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Undo a source's latest publication, and quarantine the source."""
    from thresher.api import decisions
    from thresher.cli.closing import show_steps

    done = decisions.rollback(run, and_later=and_later)
    output.print_json([done] if as_json else [])
    created, updated, removed = done["records"].values()
    output.say(
        f"Run {run} is undone. Records: {updated:,} restored, {created:,} brought back, "
        f"{removed:,} removed. {done['source']} is in quarantine, so its runs are held."
    )
    for note in done["notes"]:
        output.say(note, "yellow")
    show_steps([(output.command("quarantine", done["source"], "off"), "once the cause is mended")])


def quarantine(
    source: SourceArgument,
    state: Annotated[Switch, typer.Argument(metavar="on|off")],
    reason: _Reason = "",
    as_json: Json = False,
) -> None:
    """Let a source run, but hold all that it would publish."""
    from thresher.api import decisions, status

    decisions.quarantine(source, state is Switch.on, reason=reason)
    found = status.status(source)
    output.print_json([found] if as_json else [])
    effect = "in quarantine: its runs are held" if found["quarantined"] else "out of quarantine"
    output.say(f"{found['source']} is {effect}.")
    for run in found["held"]:
        output.say(f"Run {run} is still held. To publish it: {output.command('publish', run)}")


def hosts(as_json: Json = False) -> None:
    """List the hosts that are blocked, or that asked for a wait."""
    from thresher.api.hosts import stopped_hosts

    found = stopped_hosts()
    if as_json:
        output.print_json(found)
    elif found:
        rows = [(one["host"], one["until"] or "`thresher unblock`", one["reason"]) for one in found]
        output.print_table(("host", "until", "reason"), rows)
    else:
        output.say("No host is blocked or waited for.")


def block(host: _Host, reason: _Reason = "") -> None:
    """Stop every source from asking a host for anything."""
    from thresher.api.hosts import block_host

    name = block_host(host, reason=reason)
    output.say(f"{name} is blocked. Its pages count as disallowed, and keep their records.")


def unblock(host: _Host) -> None:
    """Lift a host's block, or a wait that it asked for."""
    from thresher.api.hosts import unblock_host

    unblock_host(host)
    output.say(f"{host} may be asked again.")
