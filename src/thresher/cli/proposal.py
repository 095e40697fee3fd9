"""A proposed repair in words: its evidence and its diff."""

from collections.abc import Mapping
from typing import Any

from thresher.cli import output
from thresher.cli.output import printable

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def show(found: Mapping[str, Any], *, with_diff: bool = True) -> None:
    """Print a proposed repair: the diff to stdout, and the evidence to stderr."""
    changes = output.plural(len(found["changes"]), "change")
    result = f"{changes} {'written' if found['written'] else 'proposed'}"
    result = result if found["changes"] else "nothing is proposed"
    output.say(f"{found['source']}, after run {found['run']}: {result}", "bold")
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
    for part in found["unmended"]:
        output.say(printable(f"{indent}{part['name']}: not mended: {part['reason']}."), "yellow")
    for note in found["notes"]:
        output.say(printable(f"{indent}{note}"), "yellow")


def show_in_summary(found: Mapping[str, Any]) -> None:
    """Print a proposed repair briefly, as part of its run's summary."""
    if found["changes"] or found["unmended"]:
        output.say("  Proposed repair:" if found["changes"] else "  No repair is proposed:")
        _show_evidence(found, "    ")
        for line in found["diff"].split("\n")[2:-1]:
            if line[:1] in ("+", "-"):
                output.say(printable(f"    {line[0]} {line[1:].strip()}"), _STYLES[line[0]])
