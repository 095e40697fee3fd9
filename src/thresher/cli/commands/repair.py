"""`thresher repair`: propose new selectors after a redesign."""

from collections.abc import Iterator, Mapping
from typing import Any

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, SourceArgument, flag
from thresher.cli.summary import show_repair
from thresher.model.errors import command


def repair(
    source: SourceArgument, write: bool = flag("--write", "Edit the source."), as_json: Json = False
) -> None:
    """Propose new selectors, after a redesign has broken a run."""
    found = api.repairs.repair(source, write=write)
    if as_json:
        output.print_json([found])
    show_repair(found.to_dict(), with_diff=not as_json)
    if not as_json:
        output.show_steps(*_next_steps(found.to_dict(), source))
    raise typer.Exit(not found.diff or bool(found.unmended))


def _next_steps(found: Mapping[str, Any], given: str) -> Iterator[tuple[str, str]]:
    if not found["diff"]:
        return
    if not found["written"]:
        yield command("repair", given, "--write"), "apply the proposal"
    after = "after mending the rest by hand, " if found["unmended"] else ""
    if found["needs_run"]:
        purpose = f"{after}fetch what was missed; if that is broken too, repair again"
        yield command("run", given), purpose
    else:
        yield command("replay", given), f"{after}publish with no refetch"
