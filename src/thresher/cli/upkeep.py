"""thresher db."""

import typer

from thresher.cli import output

db = typer.Typer(help="Look after the database.", no_args_is_help=True)


@db.command()
def migrate() -> None:
    """Create the tables, or bring them up to date."""
    from thresher.run.home import Home
    from thresher.store.migrations import REVISIONS

    with Home.find().open(migrate=True):
        output.say(f"The database is at revision {REVISIONS[-1]}.")
