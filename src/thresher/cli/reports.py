"""quality, snapshot, gaps and gc."""

import typer


def register(app: typer.Typer) -> None:
    pass
