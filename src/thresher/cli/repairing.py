"""thresher repair."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer

from thresher.cli import output
from thresher.cli.options import Json, SourceArgument
from thresher.cli.output import command, printable

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def repair(
    source: SourceArgument,
    write: Annotated[bool, typer.Option("--write", help="Edit the source.")] = False,
    as_json: Json = False,
) -> None:
    """Propose new selectors, after a redesign has held a run."""
    from thresher.api import repairing
    from thresher.cli.closing import show_steps

    found = repairing.repair(source, write=write)
    if as_json:
        output.print_json([found])
    show(found.to_dict(), with_diff=not as_json)
    if not as_json:
        show_steps(list(next_steps(found.to_dict(), source)))
    raise typer.Exit(not found.diff or bool(found.unmended))


def show(found: Mapping[str, Any], *, with_diff: bool = True) -> None:
    """The diff goes to stdout, and the evidence to stderr."""
    changes = output.counted(len(found["changes"]), "change")
    fate = f"{changes} {'written' if found['written'] else 'proposed'}"
    fate = fate if found["changes"] else "nothing is proposed"
    output.say(f"{found['source']}, after run {found['run']}: {fate}", "bold")
    show_evidence(found)
    if not (found["changes"] or found["unmended"] or found["notes"]):
        output.say("  Its selectors read the new pages as they read the last good ones.")
    console = output.console()
    for line in found["diff"].split("\n")[:-1] if with_diff else ():
        console.print(printable(line), style=_STYLES.get(line[:1]), soft_wrap=True)


def show_evidence(found: Mapping[str, Any], indent: str = "  ") -> None:
    from thresher.model.jsontext import dumps

    for change in found["changes"]:
        by_hand = "" if found["diff"] else f". Use {dumps(change['set'])}"
        output.say(printable(f"{indent}{change['name']}: {change['evidence']}{by_hand}"), "green")
    for one in found["unmended"]:
        output.say(printable(f"{indent}{one['name']}: not mended: {one['reason']}."), "yellow")
    for note in found["notes"]:
        output.say(printable(f"{indent}{note}"), "yellow")


def show_with_a_run(found: Mapping[str, Any]) -> None:
    if found["changes"] or found["unmended"]:
        output.say("  Proposed repair:" if found["changes"] else "  No repair is proposed:")
        show_evidence(found, "    ")
        for line in found["diff"].split("\n")[2:-1]:
            if line[:1] in ("+", "-"):
                output.say(printable(f"    {line[0]} {line[1:].strip()}"), _STYLES[line[0]])


def next_steps(found: Mapping[str, Any], given: str) -> Iterator[tuple[str, str]]:
    if not found["diff"]:
        return
    if not found["written"]:
        yield command("repair", given, "--write"), "apply the proposal"
    after = "after mending the rest by hand, " if found["unmended"] else ""
    if found["needs_run"]:
        yield command("run", given), f"{after}fetch what was missed; if it is held, repair again"
    else:
        yield command("replay", given), f"{after}publish with no refetch"
