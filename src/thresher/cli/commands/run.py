"""`thresher run` and `replay`."""

import gc
import sys
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thresher import api
from thresher.cli import options, output
from thresher.cli.batch import AT_ONCE, Batch
from thresher.cli.options import Json, Sources, flag, option
from thresher.cli.summary import report
from thresher.model.errors import UsageError, plural

if TYPE_CHECKING:
    from thresher.store.database import Database
    from thresher.store.sources import StoredSource

_ROWS_SHOWN = 10
_NAME = "{source}"  # in the path of `-o`
_AT_ONCE = option("N", "The most sources at a time.", default=AT_ONCE, min=1)


def run(
    sources: Sources,
    file: options.Output = None,
    table: options.TableName = None,
    format: options.Format = None,
    provenance: options.Provenance = False,
    raw: options.Raw = False,
    limit: int | None = option("N", "Stop after N pages."),
    url: list[str] | None = option(None, "Fetch only this page. May repeat."),
    page: str | None = option("KIND", "The kind of --url."),
    due: bool = flag("--due", "Only pages that are due."),
    force: bool = flag("--force", "Fetch whole pages, and robots.txt."),
    dry_run: bool = flag("--dry-run", "Show rows; store nothing."),
    resume: bool | None = flag(
        "--resume/--fresh", "Take up even an old interrupted run, or drop it.", default=None
    ),
    concurrency: int = _AT_ONCE,
    as_json: Json = False,
) -> None:
    """Fetch a source and publish its table, or resume."""
    _import_the_engine()
    from thresher.publish import export as formats
    from thresher.publish.clean_table import CleanTable, choose_table, means_pages

    batch = Batch(sources, 1 if dry_run else concurrency)
    exports = bool(file or format)
    if exports and len(batch.sources) > 1 and _NAME not in str(file):
        raise UsageError(f'each source needs a file of its own. Write: -o "{_NAME}.csv"')

    def run_one(source: str) -> bool:
        loaded = api.lookup.definition(source, to_send=True)
        path = options.file_or_stdout(file and Path(str(file).replace(_NAME, loaded.name)))
        is_pages = means_pages(loaded.tables, table)
        if (exports or table) and not is_pages:
            choose_table(loaded.name, loaded.published_tables, table)
        if exports and is_pages and dry_run:
            raise UsageError("`pages` is read from the archive, which a dry run leaves empty.")
        chosen = None
        if exports:
            api.output_guard.refuse_to_overwrite(path, exported=loaded)
            chosen = formats.choose_format(path, format)
            formats.check_destination(path, chosen)

        def show_draft(database: "Database", draft: "StoredSource") -> None:
            for name in [table] if exports else [] if as_json else loaded.tables:
                clean = CleanTable.find(database, draft, name, provenance=provenance)
                if chosen:
                    formats.export(clean.shape, clean.rows, path, chosen, raw=raw, say=output.say)
                else:
                    first = [list(row.values()) for row in islice(clean.rows(), _ROWS_SHOWN)]
                    output.print_table([column.name for column in clean.shape.columns], first, 60)

        pages: dict[str, Any] = {"limit": limit, "url": url or (), "page": page, "due": due}
        summary = batch.run(
            lambda caller: api.running.run(
                loaded, force=force, dry_run=dry_run, resume=resume, _caller=caller, **pages
            ),
            loaded.name,
            source,
            as_json,
            on_draft=show_draft if dry_run else None,
        )
        try:
            if exports and summary.published:
                rows = api.tables.export(
                    loaded,
                    path,
                    table=table,
                    format=chosen,
                    provenance=provenance,
                    raw=raw,
                    _say=output.say,
                )
                summary.notes += [f"Wrote {plural(rows, 'row')} to {path}."] if path else []
        except BaseException:
            report(summary, source, as_json)
            raise
        is_json = as_json and not (exports and path is None)
        report(summary, source, is_json, exported=exports, advise=batch.advises_on(summary))
        return summary.succeeded

    batch.each(run_one)


def replay(
    sources: Sources,
    stale: bool = flag("--stale", "Only pages that an edit affects."),
    diff: bool = flag("--diff", "Show what would change; publish nothing."),
    concurrency: int = _AT_ONCE,
    as_json: Json = False,
) -> None:
    """Extract again from the archive, with no network."""
    _import_the_engine()
    batch = Batch(sources, 1 if diff else concurrency)

    def replay_one(source: str) -> bool:
        loaded = api.lookup.definition(source)
        changes: list[dict[str, Any]] = []
        summary = batch.run(
            lambda caller: api.running.replay(loaded, stale=stale, dry_run=diff, _caller=caller),
            loaded.name,
            source,
            as_json,
            on_change=(changes.append if as_json else _print_change) if diff else None,
            live=not diff or not sys.stdout.isatty(),
        )
        if diff and as_json:
            output.print_json([summary.to_dict() | {"changes": changes}])
        else:
            report(summary, source, as_json, advise=batch.advises_on(summary))
        return summary.succeeded

    batch.each(replay_one)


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
