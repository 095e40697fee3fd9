"""`thresher publish`, `discard`, `rollback` and `quarantine`."""

from enum import StrEnum
from typing import Annotated

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, SourceArgument, Why, flag
from thresher.cli.summary import report
from thresher.model.errors import command

_Run = Annotated[int, typer.Argument(metavar="RUN", help="Its number, as `thresher runs` shows.")]


class Switch(StrEnum):
    on = "on"
    off = "off"


def publish(run: _Run, as_json: Json = False) -> None:
    """Publish a held run as it is."""
    summary = api.decisions.publish(run)
    report(summary, summary.source, as_json)
    raise typer.Exit(not summary.published)


def discard(run: _Run, as_json: Json = False) -> None:
    """Drop a held run, and keep the table as it is."""
    summary = api.decisions.discard(run)
    output.print_json([summary] if as_json else [])
    output.say(f"Run {run} of {summary.source} is discarded. The table stands as it was.")


def rollback(
    run: _Run,
    and_later: bool = flag("--and-later", "Undo the runs after it too."),
    as_json: Json = False,
) -> None:
    """Undo a source's latest publication, and quarantine the source."""
    done = api.decisions.rollback(run, and_later=and_later)
    output.print_json([done] if as_json else [])
    created, updated, removed = done["records"].values()
    output.say(
        f"Run {run} is undone. Records: {updated:,} set to their earlier values, "
        f"{created:,} brought back, {removed:,} removed. "
        f"{done['source']} is in quarantine, so its runs are held."
    )
    for note in done["notes"]:
        output.say(note, "yellow")
    output.show_steps((command("quarantine", done["source"], "off"), "once the cause is mended"))


def quarantine(
    source: SourceArgument,
    state: Annotated[Switch, typer.Argument(metavar="on|off")],
    reason: Why = "",
    as_json: Json = False,
) -> None:
    """Let a source run, but hold all that it would publish."""
    api.decisions.quarantine(source, state is Switch.on, reason=reason)
    found = api.status.status(source)
    output.print_json([found] if as_json else [])
    effect = "in quarantine: its runs are held" if found["quarantined"] else "out of quarantine"
    output.say(f"{found['source']} is {effect}.")
    for run in found["held"]:
        output.say(f"Run {run} is still held. To publish it: {command('publish', run)}")
