"""`thresher demo`: run the bundled sources against the bundled site."""

import sys
import threading
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.commands import serve as serving
from thresher.cli.commands.dead_letters import print_groups
from thresher.cli.options import Json, flag, option
from thresher.cli.output import command
from thresher.cli.service import service
from thresher.model.errors import UsageError

if TYPE_CHECKING:
    from thresher.console.context import Served
    from thresher.model.summary import Summary

_ROWS_SHOWN = 5
_COLUMNS_SHOWN = 5


def demo(
    folder: Path = option(None, "Where the sources go.", "--dir", default=Path("thresher-demo")),
    site: bool = flag("--site", "Only serve the site, until Ctrl-C."),
    serve: bool = flag("--serve", "Open the console on a week of runs, until Ctrl-C."),
    port: serving.Port = serving.PORT,
    repair: bool = flag("--repair", "Show a redesign mended."),
    as_json: Json = False,
) -> None:
    """Run four sources against a bundled site."""
    from thresher.demo.setup import demo_site

    if serve + site + repair > 1:
        raise UsageError("give only one of --serve, --site and --repair.")
    if serve:
        _serve(folder, port)
        return
    if repair:
        from thresher.cli.commands.demo_repair import show_repair

        raise typer.Exit(not show_repair(as_json))
    with demo_site(folder) as (origin, files):
        output.say(f"The demo site is at {origin}. Its sources are in {folder}/.")
        if site:
            with suppress(KeyboardInterrupt):
                threading.Event().wait()
            return
        summaries = [_run(file, as_json) for file in files if _can_run(file)]
    output.say(f"\nThe site has stopped, but its pages are archived. Edit {files[0]}, then:")
    output.show_steps(
        (command("replay", "shop", "--diff"), "see what your edit changes, with no network"),
        (command("dead", "list", "shop"), "see what failed"),
        (command("export", "shop", "-o", "products.csv"), "save the clean table"),
        (command("demo", "--serve"), "see it all in the web console"),
        (command("demo", "--repair"), "see a redesign held, repaired and published"),
        (command("demo", "--site"), "serve the site, to browse it or run against it"),
    )
    raise typer.Exit(not all(summary.succeeded for summary in summaries))


def _serve(folder: Path, port: int) -> None:
    policy, listener = serving.prepare(serving.HOST, port)
    from thresher.demo import history
    from thresher.demo.setup import demo_site
    from thresher.demo.site import Edits

    edits: Edits = {}
    with listener, demo_site(folder, history.MORE_SOURCES, edits) as (origin, _):
        output.say(f"The demo site is at {origin}. Its sources are in {folder}/.")
        for summary in history.simulate_week(folder, origin, edits):
            output.say(
                f"{summary.source}, run {summary.run}: {'held' if summary.held else summary.status}"
            )
        with suppress(KeyboardInterrupt), service("console", "off", json_logs=False):
            serving.serve_forever(listener, policy, _open, [origin.removeprefix("http://")], True)


def _open(served: "Served", url: str) -> None:
    import webbrowser

    from thresher.settings import external

    serving.print_link(served, url)
    has_a_screen = sys.platform == "darwin" or external("DISPLAY") or external("WAYLAND_DISPLAY")
    if has_a_screen and sys.stdout.isatty():
        link = api.keys.login_link(served.database, url)
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


def _can_run(file: Path) -> bool:
    from thresher.fetch.ladder import unusable_levels
    from thresher.source.load import load

    off = unusable_levels(load(file))
    for why in off.values():
        output.say(f"\n{file.stem} is left out: {why}", "yellow")
    return not off


def _run(file: Path, as_json: bool) -> "Summary":
    from thresher.cli.progress import run_with_progress
    from thresher.cli.summary import show_summary
    from thresher.source.load import load

    source = load(file)
    output.say("")
    summary = run_with_progress(
        lambda caller: api.running.run(source, _caller=caller), source.name, str(file), as_json
    )
    assert summary is not None
    show_summary(summary, str(file), advise=False)
    if as_json:
        output.print_json([summary])
        return summary
    for table in summary.tables:
        names = [column.name for column in source.tables[table].columns][:_COLUMNS_SHOWN]
        rows = [
            [row[name] for name in names]
            for row in islice(api.tables.records(source, table), _ROWS_SHOWN)
        ]
        print()
        output.print_table(names, rows, 32)
    if summary.dead_letters:
        print()
        print_groups(api.dead_letters.dead_letters(source), _ROWS_SHOWN)
    print(end="", flush=True)
    return summary
