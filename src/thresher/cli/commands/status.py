"""status, runs, urls and conflicts."""

from typing import Annotated

import typer

from thresher.cli import output
from thresher.cli.options import AnySource, Json, SourceArgument


def status(source: AnySource = None, as_json: Json = False) -> None:
    """Show each source's health and last run."""
    from thresher.api import status as api
    from thresher.cli.summary import show_summary
    from thresher.queries.gaps import Doubts, OpenGap

    found = [api.status(source)] if source else api.statuses()
    if as_json:
        output.print_json(found)
        return
    if not found:
        output.say("No source has run here. Try: thresher demo")
        return
    rows = []
    for one in found:
        last = one["last_run"] or {}
        run = f"{last['run']}: {last['status']}" if last else ""
        states = [name for name in ("paused", "quarantined") if one[name]]
        states += [f"run {held} held" for held in one["held"]]
        states += [f"{one['in_doubt']:,} in doubt"] * bool(one["in_doubt"])
        states += [f"{one['withheld']:,} withheld"] * bool(one["withheld"])
        standing = (one["source"], one["health"], states, run, last.get("started_at"))
        rows.append((*standing, one["dead_letters"], list(one["views"].values())))
    output.print_table(
        ("source", "health", "state", "last run", "started", "dead letters", "SQL views"), rows
    )
    for one in found:
        if one["error"]:
            output.say(f"{one['source']} cannot be run by its schedule: {one['error']}", "yellow")
    if source and found[0]["quarantine"]:
        output.say(f"In quarantine: {found[0]['quarantine']}.", "yellow")
    if source and found[0]["last_run"]:
        doubts = Doubts(found[0]["in_doubt"], [OpenGap(**one) for one in found[0]["gaps"]])
        show_summary(api.past_runs(source, 1)[0], source, doubts=doubts if doubts.gaps else None)


def runs(
    source: SourceArgument,
    limit: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="How many.")] = 20,
    as_json: Json = False,
) -> None:
    """List a source's runs, newest first."""
    from thresher.api.status import past_runs
    from thresher.cli.summary import fate

    found = past_runs(source, limit)
    if as_json:
        output.print_json(found)
        return
    counts = ("created", "updated", "removed", "rejected")
    output.print_table(
        ("run", "kind", "status", "result", "started", "pages", *counts),
        (
            (
                one.run,
                one.kind,
                one.status,
                fate(one),
                one.started_at,
                one.pages.done,
                *(one.records[name] for name in counts),
            )
            for one in found
        ),
    )


def urls(
    source: SourceArgument,
    run: Annotated[int | None, typer.Option(metavar="N", help="Default: the last run.")] = None,
    as_json: Json = False,
) -> None:
    """List every URL of a run, and what became of it."""
    from thresher.api import status as api

    if as_json:
        output.print_json(api.urls(source, run))
        return
    for one in api.urls(source, run):
        reason = f"  ({one['reason']})" if one["reason"] else ""
        print(f"{one['outcome']:<13}{output.printable(one['url'])}{reason}")


def conflicts(source: SourceArgument, as_json: Json = False) -> None:
    """List the fields on which a record's pages disagree."""
    from thresher.api import tables

    if as_json:
        output.print_json(tables.conflicts(source))
        return
    count = 0
    for one in tables.conflicts(source):
        count += 1
        print(" ".join(output.shown(one[name]) for name in ("table", "key", "field")))
        for label, said in [("kept", one), *(("lost", other) for other in one["others"])]:
            print(f"  {label}  {output.shown(said['value'], 100)}  {output.shown(said['url'])}")
    output.say(f"{output.counted(count, 'conflict')}.")
