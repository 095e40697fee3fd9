"""thresher matches."""

import typer


def register(app: typer.Typer) -> None:
    pass
