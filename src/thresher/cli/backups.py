"""Commands for backups."""

import typer


def register(app: typer.Typer) -> None:
    pass
