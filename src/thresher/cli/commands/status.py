"""`thresher status`, `runs`, `urls` and `conflicts`."""

from thresher import api
from thresher.cli import output
from thresher.cli.options import AnySource, Json, SourceArgument, option
from thresher.cli.summary import result_of, show_summary
from thresher.model.errors import plural
from thresher.model.summary import Summary
from thresher.model.table import Row

NO_SOURCE = "No source has run here. Try: thresher demo"


def status(source: AnySource = None, as_json: Json = False) -> None:
    """Show each source's health and last run."""
    from thresher.queries.gaps import Doubts, OpenGap

    found = [api.status.status(source)] if source else api.status.statuses()
    headers = ("source", "health", "state", "last run", "started", "dead letters", "SQL views")
    output.print_list(found, as_json, headers, _status_cells, if_empty=NO_SOURCE)
    if as_json:
        return
    for row in found:
        if row["error"]:
            output.say(f"{row['source']} cannot be run by its schedule: {row['error']}", "yellow")
    if source and found[0]["quarantine"]:
        output.say(f"In quarantine: {found[0]['quarantine']}.", "yellow")
    if source and found[0]["last_run"]:
        doubts = Doubts(found[0]["in_doubt"], [OpenGap(**row) for row in found[0]["gaps"]])
        show_summary(
            api.status.past_runs(source, 1)[0], source, doubts=doubts if doubts.gaps else None
        )


def _status_cells(row: Row) -> tuple[object, ...]:
    last = row["last_run"] or {}
    run = f"{last['run']}: {last['status']}" if last else ""
    states = [name for name in ("paused", "quarantined") if row[name]]
    states += [f"run {held} held" for held in row["held"]]
    states += [f"{row['in_doubt']:,} in doubt"] * bool(row["in_doubt"])
    states += [f"{row['withheld']:,} withheld"] * bool(row["withheld"])
    cells = (row["source"], row["health"], states, run, last.get("started_at"))
    return *cells, row["dead_letters"], list(row["views"].values())


def runs(
    source: SourceArgument,
    limit: int = option("N", "How many.", default=20, min=1, max=10**9),
    as_json: Json = False,
) -> None:
    """List a source's runs, newest first."""
    counts = ("created", "updated", "removed", "rejected")

    def cells(run: Summary) -> tuple[object, ...]:
        about = run.run, run.kind, run.status, result_of(run), run.started_at, run.pages.done
        return *about, *(run.records[name] for name in counts)

    headers = ("run", "kind", "status", "result", "started", "pages", *counts)
    output.print_list(api.status.past_runs(source, limit), as_json, headers, cells)


def urls(
    source: SourceArgument,
    run: int | None = option("N", "Default: the last run."),
    as_json: Json = False,
) -> None:
    """List every URL of a run, and what became of it."""
    if as_json:
        output.print_json(api.status.urls(source, run))
        return
    for row in api.status.urls(source, run):
        reason = f"  ({row['reason']})" if row["reason"] else ""
        sent = f"  {output.as_text(row['request'], 100)}" if "request" in row else ""
        print(f"{row['outcome']:<13}{output.printable(row['url'])}{sent}{reason}")


def conflicts(source: SourceArgument, as_json: Json = False) -> None:
    """List the fields on which a record's pages disagree."""
    if as_json:
        output.print_json(api.tables.conflicts(source))
        return
    count = 0
    for conflict in api.tables.conflicts(source):
        count += 1
        print(" ".join(output.as_text(conflict[name]) for name in ("table", "key", "field")))
        for label, side in [("kept", conflict), *(("lost", other) for other in conflict["others"])]:
            print(f"  {label}  {output.as_text(side['value'], 100)}  {output.as_text(side['url'])}")
    output.say(f"{plural(count, 'conflict')}.")
