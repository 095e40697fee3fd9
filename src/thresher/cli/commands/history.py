"""`thresher changes`, `trace` and `pages`."""

from typing import Annotated

import typer

from thresher import api
from thresher.cli import output, timeline
from thresher.cli.options import Json, SourceArgument, argument, flag, option
from thresher.model.errors import UsageError

Limit = Annotated[int | None, typer.Option(min=1, max=10**9, metavar="N", help="The first N.")]
Tables = Annotated[str | None, typer.Option("--table", metavar="T", help="Default: all tables.")]


def changes(
    source: SourceArgument,
    table: Tables = None,
    run: int | None = option("N", "Only this run's."),
    since: str | None = option("TIME", "Only after this: 2026-01-31, 3d…"),
    key: str | None = option("K", "Only this record's."),
    of_pages: bool = flag("--pages", "Of pages, not records."),
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """List what was created, updated and removed, oldest first."""
    if of_pages and (table, key) != (None, None):
        raise UsageError("--table and --key choose records. Leave them out, or --pages.")
    if of_pages:
        found = api.history.page_changes(source, run=run, since=since, limit=limit)
    else:
        found = api.history.changes(source, table, run=run, since=since, key=key, limit=limit)
    in_words = timeline.print_page_changes if of_pages else timeline.print_changes
    (output.print_json if as_json else in_words)(found)


def trace(
    url: str | None = argument("[URL]", "In any spelling.", default=None),
    source: str | None = option("SOURCE", "Default: all."),
    record: str | None = option("KEY", "Trace this record to its captures."),
    table: Tables = None,
    as_json: Json = False,
) -> None:
    """Tell a page's story, or where a record's fields came from."""
    if url is not None and (record, table) == (None, None):
        traced = api.history.trace(url, source)
    elif url is None and record is not None and source is not None:
        traced = api.history.trace_record(source, record, table)
    else:
        raise UsageError("give either a URL, or --record KEY --source SOURCE [--table T].")
    if as_json:
        output.print_json([traced])
    elif url is None:
        timeline.print_record(traced)
    else:
        timeline.print_pages(traced["pages"])


def pages(
    source: SourceArgument,
    due: bool = flag("--due", "Only those that are due now."),
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """List a source's pages, soonest due first."""
    found = api.history.pages(source, due=due, limit=limit)
    headers = ("url", "kind", "outcome", "checked", "changed", "due", "every", "failures")
    nothing = "No page is due." if due else "No page has been visited."
    output.print_list(found, as_json, headers, timeline.page_cells, if_empty=nothing)
    if due and (coming := api.history.next_to_fall_due(source)):
        output.say(f"The next falls due at {timeline.when_due(coming)}: {coming['url']}")
