"""`thresher add`, `enqueue`, `cancel`, `pause`, `resume`, `schedules`, `scheduler` and `worker`."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.batch import Batch
from thresher.cli.options import Json, SourceArgument, Sources, flag, option
from thresher.cli.service import JsonLogs, Metrics, prepare_periodic_tasks, service
from thresher.model.errors import command

_SOURCES = typer.Argument(metavar="SOURCE...", help="Files or folders to add.", show_default=False)


def add(
    sources: Sources,
    replace: bool = flag("--replace", "Take over from another file of the same name."),
) -> None:
    """Check sources and register them, without running them."""
    from thresher.runtime.timetable import Timetable

    for source in api.scheduling.add(*sources, replace=replace):
        for problem in (*source.warnings, *source.unset):
            output.say(str(problem), "yellow")
        for caveat in api.scheduling.caveats(source):
            output.say(f"{source.name}: {caveat}", "yellow")
        when = "; ".join(f"{cadence.kind} {cadence}" for cadence in Timetable.of(source).cadences)
        if not source.spec.enabled:
            when = "it is parked by `enabled: false`"
        output.say(f"Added {source.name}: {when or 'it has no `schedule`, so it runs when asked'}.")


def enqueue(
    sources: Sources,
    due: bool = flag("--due", "Only pages that are due."),
    as_json: Json = False,
) -> None:
    """Ask a worker, or the scheduler, for a run."""
    batch = Batch(sources)

    def ask(source: str) -> bool:
        asked = api.scheduling.enqueue(source, due=due)
        if as_json:
            output.print_json([asked._asdict()])
        joined = " It coalesced with a request that was waiting." if asked.coalesced else ""
        output.say(f"Queued a {asked.kind} run of {asked.source}.{joined}")
        if not asked.scheduler_alive:
            from thresher.home import Home

            remedy = "thresher worker"
            if Home.find(quiet=True).database_url.drivername == "sqlite":
                remedy = "thresher scheduler, or with --once to do what is waiting and exit"
            batch.say_once(f"No scheduler is running, and no worker. Start one: {remedy}", "yellow")
        return True

    batch.each(ask)


def cancel(source: SourceArgument) -> None:
    """Stop a source's run, wherever it is, and drop its requests."""
    name, run, was_queued = api.workers.cancel(source)
    if run:
        output.say(f"Stopped run {run} of {name}. It has published nothing.")
    if was_queued:
        output.say(f"Dropped the run of {name} that was queued.")
    if not (run or was_queued):
        output.say(f"{name} is neither running nor queued.")


def worker(
    kinds: str = option("KIND,...", "The jobs to take.", default="crawl,scrape,download"),
    allow_parsers: bool = flag("--allow-parsers", "Run parser code from the database."),
    concurrency: int = option("N", "The most runs at a time.", default=64),
    drain: str = option("TIME", "The most that stopping takes.", default="15s"),
    metrics: Metrics = None,
    json_logs: JsonLogs = False,
) -> None:
    """Work on the runs that are queued or scheduled, with any number of other workers."""
    # An interrupt is how a service ends. The worker drains first, unless there is a second.
    with suppress(KeyboardInterrupt), service("worker", metrics, json_logs) as status:
        prepare_periodic_tasks()
        api.workers.worker(
            kinds=kinds,
            allow_parsers=allow_parsers,
            concurrency=concurrency,
            drain=drain,
            periodic=api.periodic_tasks.all_periodic_tasks(),
            status=status,
        )


def scheduler(
    sources: Annotated[list[str] | None, _SOURCES] = None,
    once: bool = flag("--once", "Do what is due now, and exit."),
    concurrency: int = option("N", "The most runs at a time.", default=4),
    no_runs: bool = flag("--no-runs", "Leave every run to workers."),
    metrics: Metrics = None,
    json_logs: JsonLogs = False,
) -> None:
    """Run sources on their schedules, with queued runs and upkeep."""
    with service("scheduler", "off" if once else metrics, json_logs) as status:
        prepare_periodic_tasks()
        if sources:
            add(sources, replace=False)
        try:
            succeeded = api.scheduling.scheduler(
                once=once,
                concurrency=concurrency,
                no_runs=no_runs,
                periodic=api.periodic_tasks.all_periodic_tasks(),
                status=status,
            )
        except KeyboardInterrupt:
            if once:
                raise
            return  # it is how a service ends
    raise typer.Exit(not succeeded)


def schedules(as_json: Json = False) -> None:
    """Show when each source and chore runs next, and what is queued."""
    rows = api.scheduling.schedules(periodic=api.periodic_tasks.all_periodic_tasks())
    if as_json:
        output.print_json(rows)
        return
    if rows:
        headers = ("name", "schedule", "next", "last fired", "state", "error")
        output.print_table(headers, map(_line, rows))
    if not any(row["source"] for row in rows):
        output.say("No source is scheduled. Give one a `schedule`, then: thresher add FILE")


def _line(row: dict[str, Any]) -> list[Any]:
    states = {
        "parked": not row["enabled"],
        "paused": row["paused"],
        "running": row["running"],
        f"{row['queued']} queued": row["queued"],
        f"retry at {row['retry_at']}": row["retry_at"],
    }
    name, state = row["source"] or f"({row['chore']})", [label for label in states if states[label]]
    return [name, row["schedule"], row["next"], row["last"], state, row["error"]]


def pause(source: SourceArgument) -> None:
    """Stop a source's scheduled runs."""
    name = api.scheduling.pause(source)
    output.say(f"Paused {name}. To schedule it again: {command('resume', name)}")


def resume(source: SourceArgument) -> None:
    """Schedule a paused source again."""
    output.say(f"Resumed {api.scheduling.resume(source)}.")
