"""How a command declares its parameters, and those that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

SourceArgument = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A source's file, or the name of one that has run.")
]
Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE...",
        help="Files of sources, folders of them, or names of those that have run.",
        show_default=False,
    ),
]
AnySource = Annotated[str | None, typer.Argument(metavar="[SOURCE]", help="Default: all.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Why = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why, for others to see.")]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write the table here; - is stdout."),
]
TableName = Annotated[str | None, typer.Option("--table", help="The table, if there are several.")]
Format = Annotated[
    str | None,
    typer.Option(
        "--format", help="jsonl, json, csv, parquet or xlsx. Default: by the file's name."
    ),
]
Provenance = Annotated[
    bool, typer.Option("--provenance", help="Add _url, _fetched_at, _capture, _run and more.")
]
Raw = Annotated[bool, typer.Option("--raw", help="In CSV, leave text that looks like a formula.")]


def argument(metavar: str, help: str, *, default: Any = ...) -> Any:
    """Declare a positional argument, which is required unless it has a default."""
    return typer.Argument(default, metavar=metavar, help=help)


def option(metavar: str | None, help: str, *names: str, default: Any = None, **bounds: Any) -> Any:
    """Declare an option that takes a value. Without `names`, it is named after its parameter.

    A default of `...` makes it required.
    """
    return typer.Option(default, *names, metavar=metavar, help=help, **bounds)


def flag(name: str | list[str], help: str, *, default: bool | None = False) -> Any:
    """Declare an option that takes no value, under one name or several."""
    return typer.Option(default, *([name] if isinstance(name, str) else name), help=help)


def file_or_stdout(output: Path | None) -> Path | None:
    """Return the path of `-o`, or None if it is `-`, which means stdout."""
    return None if str(output) == "-" else output
