"""`thresher run` and `replay`."""

import gc
import sys
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thresher.cli import options, output
from thresher.cli.options import Json, SourceArgument
from thresher.model.errors import UsageError

if TYPE_CHECKING:
    from thresher.store.database import Database
    from thresher.store.sources import StoredSource

_ROWS_SHOWN = 10


def run(
    source: SourceArgument,
    file: options.Output = None,
    table: options.TableName = None,
    format: options.Format = None,
    provenance: options.Provenance = False,
    raw: options.Raw = False,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Stop after N pages.")] = None,
    url: Annotated[list[str] | None, typer.Option(help="Fetch only this page. May repeat.")] = None,
    page: Annotated[str | None, typer.Option(metavar="KIND", help="The kind of --url.")] = None,
    due: Annotated[bool, typer.Option("--due", help="Only pages that are due.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Fetch whole pages, and robots.txt.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show rows; store nothing.")] = False,
    resume: Annotated[
        bool | None,
        typer.Option("--resume/--fresh", help="Take up even an old interrupted run, or drop it."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Fetch a source and publish its table, or resume."""
    _import_the_engine()
    from thresher.api import lookup, output_guard, running, tables
    from thresher.cli.progress import run_with_progress
    from thresher.cli.summary import report
    from thresher.publish import export as formats
    from thresher.publish.clean_table import CleanTable, choose_table, means_pages
    from thresher.runtime.lifecycle.finish import Preview

    loaded = lookup.definition(source, to_send=True)
    path, exports = options.file_or_stdout(file), bool(file or format)
    is_pages = means_pages(loaded.tables, table)
    if (exports or table) and not is_pages:
        choose_table(loaded.name, loaded.published_tables, table)
    if exports and is_pages and dry_run:
        raise UsageError("`pages` is read from the archive, which a dry run leaves empty.")
    if exports:
        output_guard.refuse_to_overwrite(path, exported=loaded)
        format = formats.choose_format(path, format)
        formats.check_destination(path, format)

    def show_draft(database: "Database", draft: "StoredSource") -> None:
        for name in [table] if exports else [] if as_json else loaded.tables:
            clean = CleanTable.find(database, draft, name, provenance=provenance)
            if format:
                formats.export(clean.shape, clean.rows, path, format, raw=raw, say=output.say)
            else:
                first = [list(row.values()) for row in islice(clean.rows(), _ROWS_SHOWN)]
                output.print_table([column.name for column in clean.shape.columns], first, 60)

    choices: dict[str, Any] = {
        "limit": limit,
        "url": url or (),
        "page": page,
        "due": due,
        "force": force,
    }
    summary = run_with_progress(
        lambda caller: running.run(
            loaded, dry_run=dry_run, resume=resume, _caller=caller, **choices
        ),
        loaded.name,
        source,
        as_json,
        Preview(on_draft=show_draft if dry_run else None),
    )
    assert summary is not None
    try:
        if exports and summary.published:
            rows = tables.export(
                loaded,
                path,
                table=table,
                format=format,
                provenance=provenance,
                raw=raw,
                _say=output.say,
            )
            summary.notes += [f"Wrote {output.plural(rows, 'row')} to {path}."] if path else []
    except BaseException:
        report(summary, source, as_json)
        raise
    report(summary, source, as_json and not (exports and path is None), exported=exports)
    raise typer.Exit(not summary.succeeded)


def replay(
    source: SourceArgument,
    stale: Annotated[
        bool, typer.Option("--stale", help="Only pages that an edit affects.")
    ] = False,
    diff: Annotated[
        bool, typer.Option("--diff", help="Show what would change; publish nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Extract again from the archive, with no network."""
    _import_the_engine()
    from thresher.api import lookup, running
    from thresher.cli.progress import run_with_progress
    from thresher.cli.summary import report
    from thresher.runtime.lifecycle.finish import Preview

    loaded = lookup.definition(source)
    changes: list[dict[str, Any]] = []
    preview = Preview(on_change=(changes.append if as_json else _print_change) if diff else None)
    summary = run_with_progress(
        lambda caller: running.replay(loaded, stale=stale, dry_run=diff, _caller=caller),
        loaded.name,
        source,
        as_json,
        preview,
        live=not diff or not sys.stdout.isatty(),
    )
    assert summary is not None
    if diff and as_json:
        output.print_json([summary.to_dict() | {"changes": changes}])
    else:
        report(summary, source, as_json)
    raise typer.Exit(not summary.succeeded)


def _import_the_engine() -> None:
    """Import the engine with the collector off, as imports make many objects and no garbage."""
    gc.disable()
    try:
        import_module("thresher.api.running")
    finally:
        gc.freeze()
        gc.enable()


def _print_change(change: dict[str, Any]) -> None:
    from thresher.model.jsontext import dumps

    mark = {"created": "+", "updated": "~", "removed": "-"}[change["change"]]
    print(f"{mark} {output.as_text(change['table'])} {output.as_text(change['key'])}")
    for name, pair in change["fields"].items() if change["change"] != "removed" else ():
        values = pair if change["change"] == "updated" else pair[1:]
        print(f"    {name}: {' -> '.join(output.as_text(dumps(value), 200) for value in values)}")
