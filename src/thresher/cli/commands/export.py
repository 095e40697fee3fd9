"""`thresher export`: write a clean table."""

from pathlib import Path

from thresher import api
from thresher.cli import options, output
from thresher.cli.options import SourceArgument, flag, option
from thresher.model.errors import UsageError, plural


def export(
    source: SourceArgument,
    file: options.Output = None,
    table: options.TableName = None,
    format: options.Format = None,
    provenance: options.Provenance = False,
    raw: options.Raw = False,
    files: Path | None = option("DIR", "Write the downloaded files here."),
    staged: bool = flag("--staged", "An unfinished or held run's rows."),
    as_of: str | None = option("TIME", "As it was then: 2026-01-31 (its end, UTC), 3d…"),
    as_json: bool = flag("--json", "The same as --format jsonl."),
) -> None:
    """Write the clean table to a file or stdout."""
    from thresher.queries import times

    then = None if as_of is None else times.parse(as_of, end_of_day=True)
    if files and then:
        raise UsageError("--files writes the present files. Leave out --files or --as-of.")
    if files:
        output.say(f"Wrote {plural(api.tables.export_files(source, files), 'file')} to {files}.")
        if not (file or table or format or as_json):
            return
    path = options.file_or_stdout(file)
    format = format or ("jsonl" if as_json and path is None else None)
    rows = api.tables.export(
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
        if last := api.tables.publication_at(source, then):
            state = f"as {'the rollback of ' * bool(last.undoes)}run {last.run_id} left it"
        output.say(f"At {then:%Y-%m-%d %H:%M:%S} UTC: {state}.")
    if path:
        output.say(f"Wrote {plural(rows, 'row')} to {path}.")
