"""`thresher demo`: run the bundled sources against the bundled site."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.commands import serve as serving
from thresher.cli.commands.dead_letters import print_groups
from thresher.cli.options import Json, flag, option
from thresher.cli.progress import run_with_progress
from thresher.cli.service import service
from thresher.cli.summary import show_briefly, show_repair, show_summary
from thresher.model.errors import UsageError, command
from thresher.model.summary import Summary

if TYPE_CHECKING:
    from thresher.console.context import Served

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
        raise typer.Exit(not _repair(as_json))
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
    from thresher.fetch.source_levels import unusable_levels
    from thresher.source.load import load

    off = unusable_levels(load(file))
    for why in off.values():
        output.say(f"\n{file.stem} is left out: {why}", "yellow")
    return not off


def _run(file: Path, as_json: bool) -> Summary:
    from thresher.source.load import load

    source = load(file)
    output.say("")
    summary = run_with_progress(
        lambda caller: api.running.run(source, _caller=caller), source.name, str(file), as_json
    )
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


def _repair(as_json: bool) -> bool:
    """Show a redesign held, repaired and replayed. Return True if the replay was published."""
    from tempfile import TemporaryDirectory

    from thresher.demo import shop
    from thresher.demo.setup import write_source
    from thresher.demo.site import Edits, serve

    changed: Edits = {}
    with TemporaryDirectory() as folder, chdir(folder), _without_user_settings():
        file, home = Path(folder, "shop.yaml"), Path(folder, ".thresher")
        with serve(edits=changed) as origin:
            write_source(file, origin)
            _step("The shop as it was. Three of its products are always broken.", "run", file.name)
            _show(api.running.run(file, home=home), as_json)
            changed |= shop.redesigned_pages()
            _step("The shop is redesigned, and five prices are cut.", "run", file.name)
            _show(api.running.run(file, home=home), as_json)
        _step("The site has stopped. The archive has both designs.", "repair", file.name, "--write")
        found = api.repairs.repair(file, write=True, home=home)
        output.print_json([found] if as_json else [])
        show_repair(found.to_dict(), with_diff=not as_json)
        _step("The mended source reads the held run's pages.", "replay", file.name)
        summary = api.running.replay(file, home=home)
        _show(summary, as_json)
    return summary.published


def _step(caption: str, *words: str) -> None:
    output.say(f"\n{caption}\n$ {command(*words)}", "cyan")


def _show(summary: Summary, as_json: bool) -> None:
    output.print_json([summary] if as_json else [])
    show_briefly(summary)


@contextmanager
def _without_user_settings() -> Iterator[None]:
    """Hide the user's database, bucket, webhook and sink, which must not hear of the demo."""
    environment = os.environ  # noqa: TID251
    hidden = {
        name: environment.pop(name) for name in list(environment) if name.startswith("THRESHER_")
    }
    try:
        yield
    finally:
        environment.update(hidden)
