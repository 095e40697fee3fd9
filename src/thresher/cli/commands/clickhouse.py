"""Commands for the ClickHouse sink."""

from typing import Annotated

import typer

from thresher.cli import output
from thresher.cli.options import Json

group = typer.Typer(
    name="clickhouse",
    help="Copy the fetch log and page changes to ClickHouse.",
    no_args_is_help=True,
)


@group.command()
def sync(
    seconds: Annotated[
        int, typer.Option(min=1, max=10**6, metavar="N", help="Stop after about this long.")
    ] = 60,
) -> None:
    """Send the rows that wait. Exits 1 if some are left."""
    from thresher.api.clickhouse import sync_clickhouse

    problems = sync_clickhouse(seconds)
    output.say("\n".join(problems) or "ClickHouse is up to date.")
    raise typer.Exit(1 if problems else 0)


@group.command()
def status(as_json: Json = False) -> None:
    """Show the sink's backlog and its last error."""
    from thresher.api.clickhouse import clickhouse_status

    found = clickhouse_status()
    if as_json:
        output.print_json([found] if found else [])
    elif found:
        output.print_table([name.replace("_", " ") for name in found], [list(found.values())])
    else:
        output.say("No sink. To start one, set THRESHER_CLICKHOUSE_URL.")


@group.command()
def remove() -> None:
    """Retire the sink, and drop what waits for it. Its tables stay."""
    from thresher.api.clickhouse import remove_clickhouse

    output.say(
        f"Removed the sink, and a backlog of {remove_clickhouse():,}. "
        "Any process that has THRESHER_CLICKHOUSE_URL starts it again."
    )
