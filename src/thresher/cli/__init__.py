"""The command line. Each command imports what it needs when it runs, so `--help` is quick."""

import atexit
import gc
import signal
import sys
from typing import Annotated

import typer

from thresher.cli import (
    archive,
    backups,
    budget,
    clickhouse,
    data,
    dead,
    demo,
    doctor,
    drafting,
    history,
    holds,
    keys,
    repairing,
    reports,
    running,
    scheduling,
    searching,
    serving,
    sharing,
    sources,
    upkeep,
    webhooks,
)
from thresher.cli.output import printable
from thresher.model.errors import Terminated, ThresherError, UsageError

app = typer.Typer(
    help="Collect web data without losing the failures. Start with: thresher demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    demo.demo,
    running.run,
    serving.serve,
    data.export,
    searching.search,
    running.replay,
    repairing.repair,
    drafting.new,
    sources.check,
    sources.parse,
    sources.freeze,
    sources.test,
    sources.schema,
    data.status,
    data.runs,
    data.urls,
    data.conflicts,
    budget.budget,
):
    app.command()(_command)
for _group in (history, holds, scheduling, reports, sharing, webhooks, doctor, backups, archive):
    _group.register(app)
app.add_typer(dead.app, name="dead")
app.add_typer(keys.group, name="keys")
app.add_typer(upkeep.db, name="db")
app.add_typer(clickhouse.group, name="clickhouse")

_INTERRUPTED, _TERMINATED = 130, 143


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"thresher {version('thresher')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Imports make many objects and no garbage, and at the exit there is no need to look for any.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    terminated = False

    def terminate(*_: object) -> None:
        nonlocal terminated
        terminated = True
        raise Terminated

    signal.signal(signal.SIGTERM, terminate)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        app(prog_name="thresher")
    except ThresherError as error:
        print(printable(str(error), lines=True), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except SystemExit as exit:
        sys.exit(_TERMINATED if terminated and exit.code == _INTERRUPTED else exit.code)
