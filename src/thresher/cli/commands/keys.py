"""`thresher keys`: API keys, login links and browser sessions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.commands.serve import HOST, PORT, Url
from thresher.cli.options import Json, argument, flag
from thresher.model.errors import plural

if TYPE_CHECKING:
    from thresher.store.database import Database

group = typer.Typer(
    name="keys", help="Give and take away access to the console.", no_args_is_help=True
)


@contextmanager
def _database() -> Iterator["Database"]:
    from thresher.home import Home

    with Home.find().open() as database:
        yield database


@group.command()
def create(
    name: str = argument("NAME", "Whose it is."),
    read_only: bool = flag("--read-only", "It can change nothing."),
    as_json: Json = False,
) -> None:
    """Print a new API key. It is never shown again."""
    with _database() as database:
        key, secret = api.keys.create(database, name, read_only=read_only)
        namesakes = [other for other in api.keys.list_keys(database) if other.name == key.name]
    if as_json:
        output.print_json([vars(key) | {"key": secret}])
    else:
        print(secret)
    if len(namesakes) > 1:
        output.say(f'It shares its saved pages with the earlier key "{key.name}".', "yellow")


@group.command("list")
def list_keys(as_json: Json = False) -> None:
    """Show every key, without its secret."""
    with _database() as database:
        found = api.keys.list_keys(database)
    if as_json:
        output.print_json(map(vars, found))
    elif found:
        rows = (
            [
                *(key.id, key.name, f"…{key.ending}", "read-only" if key.read_only else "admin"),
                *(key.made_by, key.created_at, key.used_at, key.revoked_at),
            ]
            for key in found
        )
        columns = ("id", "name", "key", "access", "made by", "created", "used", "revoked")
        output.print_table(columns, rows)
    else:
        output.say("There is no key. Make one: thresher keys create NAME")


@group.command()
def revoke(name: str = argument("NAME", "The key's name, or its id.")) -> None:
    """Stop a key from working, with the browser sessions that it opened."""
    with _database() as database:
        key = api.keys.revoke(database, api.keys.find_in_force(database, name))
    output.say(f"Revoked key {key.id}, {key.name}.")


@group.command()
def link(url: Url = None) -> None:
    """Print a link that logs one browser in as the operator, within an hour."""
    given = api.keys.console_url(url)
    with _database() as database:
        found = given or api.keys.last_console_url(database) or f"http://{HOST}:{PORT}"
        print(api.keys.login_link(database, found))


@group.command()
def logout() -> None:
    """End every browser session, and every link that is unused. Keys go on working."""
    with _database() as database:
        output.say(f"Ended {plural(api.keys.log_everyone_out(database), 'session')}.")
