"""`thresher events` and `webhooks`."""

from typing import Annotated

import typer

from thresher.cli import output
from thresher.cli.options import Json

group = typer.Typer(
    name="webhooks", help="Send events to other programs, or to Slack.", no_args_is_help=True
)

_Name = Annotated[str, typer.Argument(metavar="NAME", help="The webhook's name.")]
_TYPES_HELP = "Types, or patterns such as run.*, between commas."


def events(
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Default: all.")] = None,
    types: Annotated[
        list[str] | None, typer.Option("--type", metavar="TYPES", help=_TYPES_HELP)
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="How many.")] = 20,
    as_json: Json = False,
) -> None:
    """List the newest events, oldest first."""
    from thresher.api.webhooks import recent_events
    from thresher.events.webhooks import wording

    found = recent_events(source, types=types or (), limit=limit)
    if as_json:
        output.print_json(found)
        return
    if not found:
        output.say("No events.")
        return
    rows = []
    for event in found:
        words = wording.describe_event(event["type"], event["source"], event["run"], event["data"])
        at = f"{event['timestamp']:%Y-%m-%dT%H:%M:%SZ}"
        rows.append((event["event"], at, event["type"], " ".join([words.headline, *words.details])))
    output.print_table(("event", "at", "type", "what"), rows, 200)


@group.command()
def add(
    name: _Name,
    url: Annotated[str, typer.Option("--url", metavar="URL", help="Or '${VARIABLE}'.")],
    secret: Annotated[
        str | None, typer.Option(metavar="TEXT", help="To sign with. Or '${VARIABLE}'.")
    ] = None,
    events: Annotated[list[str] | None, typer.Option(metavar="TYPES", help=_TYPES_HELP)] = None,
    source: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Only these sources' events.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(metavar="json|slack", help="Default: slack for Slack's URLs.")
    ] = None,
) -> None:
    """Send the events from now on to a URL. A webhook of that name is replaced."""
    from thresher.api.webhooks import add_webhook

    add_webhook(name, url, secret=secret, events=events or (), sources=source or (), format=format)
    output.say(f'Added "{name}". Try it: {output.command("webhooks", "test", name)}')


@group.command("list")
def list_(as_json: Json = False) -> None:
    """Show each webhook, its backlog and its last error."""
    from thresher.api.webhooks import webhooks

    found = webhooks()
    if as_json:
        output.print_json(found)
    elif not found:
        output.say("No webhooks. Add one: thresher webhooks add NAME --url URL")
    else:
        names = ("name", "url", "format", "events", "sources", "backlog", "failures", "skipped")
        rows = ([hook[name] for name in (*names, "last_error")] for hook in found)
        output.print_table((*names, "last error"), rows)


@group.command()
def remove(name: _Name) -> None:
    """Remove a webhook, and what waits for it."""
    from thresher.api.webhooks import remove_webhook

    remove_webhook(name)
    output.say(f'Removed "{name}".')


@group.command()
def test(name: _Name) -> None:
    """Send a test message now."""
    from thresher.api.webhooks import try_webhook

    try_webhook(name)
    output.say(f'"{name}" took the test.')


@group.command()
def deliver(
    seconds: Annotated[
        int, typer.Option(min=1, max=10**6, metavar="N", help="Stop after this long.")
    ] = 60,
) -> None:
    """Send the events that wait. Exits 1 if some are left."""
    from thresher.api.webhooks import deliver_webhooks

    problems = deliver_webhooks(seconds)
    output.say("\n".join(problems) or "Nothing is left to send.")
    raise typer.Exit(1 if problems else 0)
