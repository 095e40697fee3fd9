"""`thresher events` and `webhooks`."""

from operator import itemgetter
from typing import Annotated

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, option
from thresher.model.errors import command
from thresher.model.table import Row

group = typer.Typer(
    name="webhooks", help="Send events to other programs, or to Slack.", no_args_is_help=True
)

_Name = Annotated[str, typer.Argument(metavar="NAME", help="The webhook's name.")]
_TYPES_HELP = "Types, or patterns such as run.*, between commas."


def events(
    source: str | None = option("NAME", "Default: all."),
    types: list[str] | None = option("TYPES", _TYPES_HELP, "--type"),
    limit: int = option("N", "How many.", default=20, min=1, max=10**9),
    as_json: Json = False,
) -> None:
    """List the newest events, oldest first."""
    found = api.webhooks.recent_events(source, types=types or (), limit=limit)
    headers = ("event", "at", "type", "what")
    output.print_list(found, as_json, headers, _event_cells, if_empty="No events.", most=200)


def _event_cells(event: Row) -> tuple[object, ...]:
    from thresher.events.webhooks import wording

    words = wording.describe_event(event["type"], event["source"], event["run"], event["data"])
    at = f"{event['timestamp']:%Y-%m-%dT%H:%M:%SZ}"
    return event["event"], at, event["type"], " ".join([words.headline, *words.details])


@group.command()
def add(
    name: _Name,
    url: str = option("URL", "Or '${VARIABLE}'.", default=...),
    secret: str | None = option("TEXT", "To sign with. Or '${VARIABLE}'."),
    events: list[str] | None = option("TYPES", _TYPES_HELP),
    source: list[str] | None = option("NAMES", "Only these sources' events."),
    format: str | None = option("json|slack", "Default: slack for Slack's URLs."),
) -> None:
    """Send the events from now on to a URL. A webhook of that name is replaced."""
    api.webhooks.add_webhook(
        name, url, secret=secret, events=events or (), sources=source or (), format=format
    )
    output.say(f'Added "{name}". Try it: {command("webhooks", "test", name)}')


@group.command("list")
def list_(as_json: Json = False) -> None:
    """Show each webhook, its backlog and its last error."""
    names = ("name", "url", "format", "events", "sources", "backlog", "failures", "skipped")
    headers, cells = (*names, "last error"), itemgetter(*names, "last_error")
    hint = "No webhooks. Add one: thresher webhooks add NAME --url URL"
    output.print_list(api.webhooks.webhooks(), as_json, headers, cells, if_empty=hint)


@group.command()
def remove(name: _Name) -> None:
    """Remove a webhook, and what waits for it."""
    api.webhooks.remove_webhook(name)
    output.say(f'Removed "{name}".')


@group.command()
def test(name: _Name) -> None:
    """Send a test message now."""
    api.webhooks.try_webhook(name)
    output.say(f'"{name}" took the test.')


@group.command()
def deliver(
    seconds: int = option("N", "Stop after this long.", default=60, min=1, max=10**6),
) -> None:
    """Send the events that wait. Exits 1 if some are left."""
    problems = api.webhooks.deliver_webhooks(seconds)
    output.say("\n".join(problems) or "Nothing is left to send.")
    raise typer.Exit(1 if problems else 0)
