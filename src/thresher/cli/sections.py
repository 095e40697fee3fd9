"""Every command, in the sections of `--help` and of docs/reference/commands.md."""

from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from thresher.cli.commands import (
    archive,
    backups,
    budget,
    clickhouse,
    db,
    dead_letters,
    decisions,
    demo,
    doctor,
    export,
    history,
    hosts,
    keys,
    matches,
    new,
    repair,
    reports,
    run,
    scheduling,
    search,
    serve,
    sources,
    status,
    webhooks,
)

Command = Callable[..., None] | typer.Typer

SECTIONS: dict[str, list[Command]] = {
    "Collect": [demo.demo, run.run, run.replay, export.export],
    "Write a source": [
        new.new,
        sources.check,
        sources.parse,
        sources.freeze,
        sources.test,
        repair.repair,
        sources.schema,
    ],
    "Look": [
        status.status,
        status.runs,
        status.urls,
        dead_letters.group,
        history.changes,
        history.trace,
        history.pages,
        status.conflicts,
        search.search,
        reports.quality,
        reports.snapshot,
        reports.gaps,
    ],
    "Decide": [
        decisions.publish,
        decisions.discard,
        decisions.rollback,
        decisions.quarantine,
        matches.matches,
        hosts.block,
        hosts.unblock,
        hosts.hosts,
        budget.budget,
    ],
    "Leave running": [
        serve.serve,
        keys.group,
        scheduling.scheduler,
        scheduling.worker,
        scheduling.add,
        scheduling.enqueue,
        scheduling.cancel,
        scheduling.pause,
        scheduling.resume,
        scheduling.schedules,
        webhooks.events,
        webhooks.group,
        clickhouse.group,
    ],
    "Look after the data": [
        doctor.doctor,
        reports.gc,
        db.group,
        backups.backup,
        backups.restore,
        backups.group,
        archive.group,
    ],
}


def _name(command: Command) -> str:
    return str(command.info.name) if isinstance(command, typer.Typer) else command.__name__


class _InSections(TyperGroup):
    """Lists the commands in sections. typer's own need rich, which would make `--help` slow."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(width), self.commands[name].get_short_help_str(limit=200))
                        for name in map(_name, commands)
                    ]
                )


app = typer.Typer(
    cls=_InSections,
    help="Collect web data without losing the failures. Start with: thresher demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _commands in SECTIONS.values():
    for _command in _commands:
        if isinstance(_command, typer.Typer):
            app.add_typer(_command)
        else:
            app.command()(_command)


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
