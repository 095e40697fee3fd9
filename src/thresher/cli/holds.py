"""Commands that decide what is published."""

import typer


def register(app: typer.Typer) -> None:
    pass
