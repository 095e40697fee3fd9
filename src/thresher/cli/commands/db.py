"""`thresher db`: migrate the database up and down."""

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, argument, flag
from thresher.model.table import Row

group = typer.Typer(name="db", help="Look after the database.", no_args_is_help=True)


@group.command()
def migrate() -> None:
    """Create the tables, or bring them up to date."""
    roles = api.revisions.unasked_roles()
    old, new = api.revisions.migrate()
    since = "already" if old == new else f"now, up from {old}" if old else "now, and was empty"
    output.say(f"The database is at revision {new} {since}.")
    if roles:
        output.say(
            f"Revoked the default or wholesale grants of {', '.join(roles)}. "
            "Look for API keys that you did not make: thresher keys list\n"
            "To let a role read a view: GRANT SELECT ON view TO role"
        )


@group.command()
def down(
    revision: str | None = argument("[REVISION]", "Default: one step back.", default=None),
    force: bool = flag(["--yes", "--force"], "Even if data is lost."),
) -> None:
    """Undo migrations, so that an older thresher can use the database."""
    from thresher.home import Home

    old, new = api.revisions.down(revision, force=force)
    if old == new:
        output.say(f"The database is at revision {new} already.")
        return
    output.say(f"The database is at revision {new} now, down from {old}.")
    if Home.find().database_url.drivername == "sqlite":
        output.say("This release migrates SQLite up again when it opens it: use the older one now.")
    else:
        output.say("This release refuses it until you run: thresher db migrate")


@group.command()
def history(as_json: Json = False) -> None:
    """List the revisions, and mark the database's. It changes nothing."""
    rows = api.revisions.history()
    output.print_list(rows, as_json, ("revision", "state", "title"), _revision_cells)
    if not (as_json or any(row["current"] for row in rows)):
        output.say("The database is empty.")


def _revision_cells(row: Row) -> tuple[str, str, str]:
    state = "current" if row["current"] else "applied" if row["applied"] else "pending"
    return row["revision"], state, row["title"] or "From a newer thresher."
