"""changes, trace and pages."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from thresher.cli import output
from thresher.cli.options import Json, SourceArgument
from thresher.cli.output import counted, shown

Limit = Annotated[int | None, typer.Option(min=1, max=10**9, metavar="N", help="The first N.")]

_LONGEST_VALUE = 60


def register(app: typer.Typer) -> None:
    for command in (changes,):
        app.command()(command)


def changes(
    source: SourceArgument,
    table: Annotated[str | None, typer.Option(metavar="T", help="Default: all tables.")] = None,
    run: Annotated[int | None, typer.Option(metavar="N", help="Only this run's.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only after this: 2026-01-31, 3d…")
    ] = None,
    key: Annotated[str | None, typer.Option(metavar="K", help="Only this record's.")] = None,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """List what was created, updated and removed, oldest first."""
    from thresher.api import changes as api

    found = api.changes(source, table, run=run, since=since, key=key, limit=limit)
    if as_json:
        output.print_json(found)
    else:
        _print_changes(found)


def _print_changes(found: Iterable[dict[str, Any]]) -> None:
    count, last = 0, None
    for one in found:
        count += 1
        occasion = f"{'rollback of ' * one['rollback']}run {one['run']}"
        heading = f"{one['at'].isoformat().replace('+00:00', 'Z')}  {occasion}  {one['table']}"
        if heading != last:
            print(shown(last := heading))
        print(f"  {one['change']}  {shown(one['key'], _LONGEST_VALUE)}  {_fields(one)}")
    output.say(f"{counted(count, 'change')}.")


def _fields(change: dict[str, Any]) -> str:
    sides = {"created": [1], "removed": [0]}.get(change["change"], [0, 1])
    return "; ".join(
        f"{shown(name)}: " + " → ".join(shown(pair[side], _LONGEST_VALUE) or "∅" for side in sides)
        for name, pair in change["fields"].items()
    )
