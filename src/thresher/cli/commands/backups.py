"""`thresher backup`, `restore` and `backups`."""

from typing import Annotated, Any

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, argument, flag, option
from thresher.cli.output import size
from thresher.model.errors import command, plural

group = typer.Typer(name="backups", help="List, check and prune backups.", no_args_is_help=True)

_PLACE_HELP = "A folder, or s3://bucket/prefix."
_Place = Annotated[str, typer.Argument(metavar="PLACE", help=_PLACE_HELP)]
_Id = Annotated[str | None, typer.Option("--id", metavar="ID", help="Default: the newest.")]
_PROBLEMS_SHOWN = 10


def backup(
    destination: str = argument("DEST", _PLACE_HELP),
    keep: int | None = option("N", "Then delete all but the newest N backups."),
    skip_damaged: bool = flag("--skip-damaged", "Go on without what cannot be read."),
    quick: bool = flag("--quick", "Do not read back what the last backup copied."),
    as_json: Json = False,
) -> None:
    """Back up the database and the archive while work goes on, and read the backup back."""
    made = api.backups.backup(destination, keep=keep, skip_damaged=skip_damaged, quick=quick)
    if as_json:
        output.print_json([made])
    output.say(f"Made and verified the backup {_in_words(made)}. Parts copied: {made['copied']:,}.")
    output.say(f"It is in {made['place']}.")
    _warn(made)
    if made["pruned"]:
        output.say(f"Pruned {plural(len(made['pruned']), 'older backup')}.")
    _report_spared(made)


def restore(
    origin: str = argument("FROM", _PLACE_HELP), id: _Id = None, as_json: Json = False
) -> None:
    """Restore a backup to a database without data, on either back end."""
    restored = api.backups.restore(origin, id=id)
    if as_json:
        output.print_json([restored])
    output.say(f"Restored and verified the backup {_in_words(restored)}.")
    output.say(f"The database is {restored['database']}, and the archive {restored['archive']}.")
    _warn(restored)
    if restored["keys"]:
        output.say(
            f"These keys to the console are in force, as they were then: "
            f"{', '.join(restored['keys'])}. To end one: thresher keys revoke NAME",
            "yellow",
        )
    if restored["webhooks"]:
        output.say(
            "A backup has no secret key. Webhooks need the same THRESHER_SECRET_KEY or "
            "webhooks.key, or else to be added again."
        )


@group.command("list")
def list_(place: _Place, as_json: Json = False) -> None:
    """List the finished backups, oldest first."""
    headers = ("id", "rows", "parts", "size", "note")
    hint = f"No backups. Make one: {command('backup', place)}"
    output.print_list(api.backups.backups(place), as_json, headers, _listed, if_empty=hint)


@group.command()
def verify(
    place: _Place,
    id: _Id = None,
    every: bool = flag("--all", "Every backup."),
    as_json: Json = False,
) -> None:
    """Read a backup back. Exits 1 if it is damaged."""
    found = api.backups.verify_backups(place, id=id, every=every)
    if as_json:
        output.print_json(found)
    for result in found:
        output.say(f"{result['id']} is {'damaged:' if result['damage'] else 'whole.'}")
        for line in result["damage"][:_PROBLEMS_SHOWN]:
            output.say(f"  {line}")
    if any(result["damage"] for result in found):
        output.say("Take a new backup. It also mends the parts of the archive that it shares.")
        raise typer.Exit(1)


@group.command()
def prune(
    place: _Place,
    keep: int = option("N", "How many of the newest to keep.", default=...),
    as_json: Json = False,
) -> None:
    """Delete older backups, and what only they needed."""
    done = api.backups.prune_backups(place, keep=keep)
    if as_json:
        output.print_json([done])
    pruned = plural(len(done["pruned"]), "backup")
    output.say(
        f"Pruned {pruned}, kept {len(done['kept']):,}, and freed {size(done['freed_bytes'])}."
    )
    _report_spared(done)


def _report_spared(done: dict[str, Any]) -> None:
    if spared := done["spared"]:
        output.say(
            f"Left {plural(len(spared), 'backup')} of other installations, up to {spared[-1]}. "
            "To drop one, delete its file in backups/, and prune again."
        )


def _in_words(made: dict[str, Any]) -> str:
    parts = f"{plural(made['parts'], 'part')} of the archive"
    return f"{made['id']}: {plural(made['rows'], 'row')}, {parts}, {size(made['bytes'])}"


def _warn(made: dict[str, Any]) -> None:
    if made["spooled"]:
        output.say(
            f"It is without {plural(made['spooled'], 'segment')} that other machines had yet to "
            "upload. After a restore, their pages are fetched again."
        )
    if made["flaws"]:
        lines = [f"  {problem}" for problem in made["problems"][:_PROBLEMS_SHOWN]]
        headline = f"It is not whole: {plural(made['flaws'], 'part')} could not be read in full."
        output.say("\n".join([headline, *lines]), "yellow")


def _listed(made: dict[str, Any]) -> tuple[str, ...]:
    if "error" in made:
        return made["id"], "", "", "", made["error"]
    note = f"{plural(made['flaws'], 'part')} missing or damaged" if made["flaws"] else ""
    return made["id"], f"{made['rows']:,}", f"{made['parts']:,}", size(made["bytes"]), note
