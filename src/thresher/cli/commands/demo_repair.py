"""thresher demo --repair: a redesign, a held run, its repair, and a replay that is published."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from thresher.api.repairs import repair
from thresher.api.running import replay, run
from thresher.cli import output, proposal
from thresher.cli.summary import show_briefly
from thresher.demo import shop
from thresher.demo.setup import write_source
from thresher.demo.site import Edits, serve
from thresher.model.summary import Summary


def show_repair(as_json: bool) -> bool:
    """Tell the story in a temporary folder, and return True if the replay was published."""
    changed: Edits = {}
    with TemporaryDirectory() as folder, chdir(folder), _without_user_settings():
        file, home = Path(folder, "shop.yaml"), Path(folder, ".thresher")
        with serve(edits=changed) as origin:
            write_source(file, origin)
            _step("The shop as it was. Three of its products are always broken.", "run", file.name)
            _show(run(file, home=home), as_json)
            changed |= shop.redesigned_pages()
            _step("The shop is redesigned, and five prices are cut.", "run", file.name)
            _show(run(file, home=home), as_json)
        _step("The site has stopped. The archive has both designs.", "repair", file.name, "--write")
        found = repair(file, write=True, home=home)
        output.print_json([found] if as_json else [])
        proposal.show(found.to_dict(), with_diff=not as_json)
        _step("The mended source reads the held run's pages.", "replay", file.name)
        summary = replay(file, home=home)
        _show(summary, as_json)
    return summary.published


def _step(caption: str, *words: str) -> None:
    output.say(f"\n{caption}\n$ {output.command(*words)}", "cyan")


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
