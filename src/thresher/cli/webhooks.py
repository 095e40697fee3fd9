"""Commands for events and webhooks."""

import typer


def register(app: typer.Typer) -> None:
    pass
