"""changes, trace and pages."""

import typer


def register(app: typer.Typer) -> None:
    pass
