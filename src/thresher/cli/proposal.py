"""A proposed repair in words: its evidence and its diff."""

from collections.abc import Mapping
from typing import Any

from thresher.cli import output
from thresher.cli.output import printable

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def show(found: Mapping[str, Any], *, with_diff: bool = True) -> None:
    """The diff goes to stdout, and the evidence to stderr."""
    changes = output.counted(len(found["changes"]), "change")
    fate = f"{changes} {'written' if found['written'] else 'proposed'}"
    fate = fate if found["changes"] else "nothing is proposed"
    output.say(f"{found['source']}, after run {found['run']}: {fate}", "bold")
    _show_evidence(found)
    if not (found["changes"] or found["unmended"] or found["notes"]):
        output.say("  Its selectors read the new pages as they read the last good ones.")
    console = output.console()
    for line in found["diff"].split("\n")[:-1] if with_diff else ():
        console.print(printable(line), style=_STYLES.get(line[:1]), soft_wrap=True)


def _show_evidence(found: Mapping[str, Any], indent: str = "  ") -> None:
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
        _show_evidence(found, "    ")
        for line in found["diff"].split("\n")[2:-1]:
            if line[:1] in ("+", "-"):
                output.say(printable(f"    {line[0]} {line[1:].strip()}"), _STYLES[line[0]])
