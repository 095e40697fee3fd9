"""`thresher export`: write a clean table."""

from pathlib import Path
from typing import Annotated

import typer

from thresher.cli import options, output
from thresher.cli.options import SourceArgument
from thresher.model.errors import UsageError


def export(
    source: SourceArgument,
    file: options.Output = None,
    table: options.TableName = None,
    format: options.Format = None,
    provenance: options.Provenance = False,
    raw: options.Raw = False,
    files: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the downloaded files here.")
    ] = None,
    staged: Annotated[
        bool, typer.Option("--staged", help="An unfinished or held run's rows.")
    ] = False,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="As it was then: 2026-01-31 (its end, UTC), 3d…"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write the clean table to a file or stdout."""
    from thresher.api import tables
    from thresher.queries import times

    then = None if as_of is None else times.parse(as_of, end_of_day=True)
    if files and then:
        raise UsageError("--files writes the present files. Leave out --files or --as-of.")
    if files:
        output.say(f"Wrote {output.plural(tables.export_files(source, files), 'file')} to {files}.")
        if not (file or table or format or as_json):
            return
    path = options.file_or_stdout(file)
    format = format or ("jsonl" if as_json and path is None else None)
    rows = tables.export(
        source,
        path,
        table=table,
        format=format,
        provenance=provenance,
        raw=raw,
        staged=staged,
        as_of=then,
        _say=output.say,
    )
    if then:
        state = "nothing had been published yet, so the table is empty"
        if last := tables.standing_at(source, then):
            state = f"as {'the rollback of ' * bool(last.undoes)}run {last.run_id} left it"
        output.say(f"At {then:%Y-%m-%d %H:%M:%S} UTC: {state}.")
    if path:
        output.say(f"Wrote {output.plural(rows, 'row')} to {path}.")
