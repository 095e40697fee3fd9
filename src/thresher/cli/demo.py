"""thresher demo."""

import threading
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thresher.cli import dead, output, running
from thresher.cli.options import Json
from thresher.cli.output import command

if TYPE_CHECKING:
    from thresher.model.summary import Summary

_ROWS_SHOWN = 5
_COLUMNS_SHOWN = 5


def demo(
    folder: Annotated[Path, typer.Option("--dir", help="Where the sources go.")] = Path(
        "thresher-demo"
    ),
    site: Annotated[
        bool, typer.Option("--site", help="Only serve the site, until Ctrl-C.")
    ] = False,
    repair: Annotated[bool, typer.Option("--repair", help="Show a redesign mended.")] = False,
    as_json: Json = False,
) -> None:
    """Run four sources against a bundled site."""
    from thresher.cli.closing import show_steps
    from thresher.demo.setup import demo_site

    if repair:
        from thresher.cli.demo_repair import show_the_loop

        show_the_loop(as_json)
    with demo_site(folder) as (origin, files):
        output.say(f"The demo site is at {origin}. Its sources are in {folder}/.")
        if site:
            with suppress(KeyboardInterrupt):
                threading.Event().wait()
            return
        summaries = [_run(file, as_json) for file in files if _can_run(file)]
    output.say(f"\nThe site has stopped, but its pages are archived. Edit {files[0]}, then:")
    show_steps(
        [
            (command("replay", "shop", "--diff"), "see what your edit changes, with no network"),
            (command("dead", "list", "shop"), "see what failed"),
            (command("export", "shop", "-o", "products.csv"), "save the clean table"),
            (command("demo", "--repair"), "see a redesign held, repaired and published"),
            (command("demo", "--site"), "serve the site, to browse it or run against it"),
        ]
    )
    raise typer.Exit(not all(summary.succeeded for summary in summaries))


def _can_run(file: Path) -> bool:
    from thresher.fetch.ladder import unusable_levels
    from thresher.source.load import load

    off = unusable_levels(load(file))
    for why in off.values():
        output.say(f"\n{file.stem} is left out: {why}", "yellow")
    return not off


def _run(file: Path, as_json: bool) -> "Summary":
    from thresher.api.dead import dead_letters
    from thresher.api.running import run
    from thresher.api.tables import records
    from thresher.cli import closing
    from thresher.source.load import load

    source = load(file)
    output.say("")
    summary = running.watched(
        lambda caller: run(source, _caller=caller), source.name, str(file), as_json
    )
    assert summary is not None
    closing.show(summary, str(file), advise=False)
    if as_json:
        output.print_json([summary])
        return summary
    for table in summary.tables:
        names = [column.name for column in source.tables[table].columns][:_COLUMNS_SHOWN]
        rows = [
            [row[name] for name in names] for row in islice(records(source, table), _ROWS_SHOWN)
        ]
        print()
        output.print_table(names, rows, 32)
    if summary.dead_letters:
        print()
        dead.print_groups(dead_letters(source), _ROWS_SHOWN)
    print(end="", flush=True)
    return summary
