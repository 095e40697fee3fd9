"""`thresher keys`: API keys, login links and browser sessions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from thresher.cli import output
from thresher.cli.commands.serve import HOST, PORT, Url
from thresher.cli.options import Json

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
    name: Annotated[str, typer.Argument(metavar="NAME", help="Whose it is.")],
    read_only: Annotated[bool, typer.Option("--read-only", help="It can change nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Print a new API key. It is never shown again."""
    from thresher.api import keys

    with _database() as database:
        key, secret = keys.create(database, name, read_only=read_only)
        namesakes = [other for other in keys.list_keys(database) if other.name == key.name]
    if as_json:
        output.print_json([vars(key) | {"key": secret}])
    else:
        print(secret)
    if len(namesakes) > 1:
        output.say(f'It shares its saved pages with the earlier key "{key.name}".', "yellow")


@group.command("list")
def list_keys(as_json: Json = False) -> None:
    """Show every key, without its secret."""
    from thresher.api import keys

    with _database() as database:
        found = keys.list_keys(database)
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
def revoke(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The key's name, or its id.")],
) -> None:
    """Stop a key from working, with the browser sessions that it opened."""
    from thresher.api import keys

    with _database() as database:
        key = keys.revoke(database, keys.find_in_force(database, name))
    output.say(f"Revoked key {key.id}, {key.name}.")


@group.command()
def link(url: Url = None) -> None:
    """Print a link that logs one browser in as the operator, within an hour."""
    from thresher.api import keys

    given = keys.console_url(url)
    with _database() as database:
        found = given or keys.last_console_url(database) or f"http://{HOST}:{PORT}"
        print(keys.login_link(database, found))


@group.command()
def logout() -> None:
    """End every browser session, and every link that is unused. Keys go on working."""
    from thresher.api import keys

    with _database() as database:
        output.say(f"Ended {output.plural(keys.log_everyone_out(database), 'session')}.")
