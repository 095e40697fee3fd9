"""Commands for the ClickHouse sink."""

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, option

group = typer.Typer(
    name="clickhouse",
    help="Copy the fetch log and page changes to ClickHouse.",
    no_args_is_help=True,
)


@group.command()
def sync(
    seconds: int = option("N", "Stop after about this long.", default=60, min=1, max=10**6),
) -> None:
    """Send the rows that wait. Exits 1 if some are left."""
    problems = api.clickhouse.sync_clickhouse(seconds)
    output.say("\n".join(problems) or "ClickHouse is up to date.")
    raise typer.Exit(1 if problems else 0)


@group.command()
def status(as_json: Json = False) -> None:
    """Show the sink's backlog and its last error."""
    found = api.clickhouse.clickhouse_status()
    if as_json:
        output.print_json([found] if found else [])
    elif found:
        output.print_table([name.replace("_", " ") for name in found], [list(found.values())])
    else:
        output.say("No sink. To start one, set THRESHER_CLICKHOUSE_URL.")


@group.command()
def remove() -> None:
    """Retire the sink, and drop what waits for it. Its tables stay."""
    output.say(
        f"Removed the sink, and a backlog of {api.clickhouse.remove_clickhouse():,}. "
        "Any process that has THRESHER_CLICKHOUSE_URL starts it again."
    )
