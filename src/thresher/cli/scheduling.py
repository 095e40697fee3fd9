"""Commands for schedules."""

import typer


def register(app: typer.Typer) -> None:
    pass
