"""`thresher search`: search the text of archived pages."""

import math
import time

import typer

from thresher import api
from thresher.cli.options import Json, argument, flag, option
from thresher.cli.output import print_json, printable, say
from thresher.model.errors import UsageError, plural

_TELL_SECONDS = 5


def search(
    query: list[str] | None = argument(
        "QUERY", 'Words, "a phrase" and domain:example.com.', default=None
    ),
    limit: int = option(None, "The most results to print.", default=20),
    wait: float | None = option("SECONDS", "How long to index new pages first. Default: 60."),
    owner: str = option(
        None, "Whose saved pages to include, such as key:NAME.", default="operator"
    ),
    rebuild: bool = flag("--rebuild", "Make the index again from the archive."),
    as_json: Json = False,
) -> None:
    """Search the main text of archived pages."""
    if not (query or rebuild):
        raise UsageError("give words to search for, as in: thresher search wool socks")
    told_at = time.monotonic()

    def tell(left: int) -> None:
        nonlocal told_at
        if time.monotonic() - told_at > _TELL_SECONDS:
            told_at = time.monotonic()
            say(f"Indexing: {plural(left, 'page')} to go.")

    if wait is None:
        wait = math.inf if rebuild else 60
    found, problem = api.search.index_and_search(
        " ".join(query or ()), limit=limit, wait=wait, owner=owner, rebuild=rebuild, tell=tell
    )
    if as_json:
        print_json(map(api.search.as_row, found.results))
    for hit in () if as_json else found.results:
        print(*map(printable, (hit.title, hit.url, hit.snippet)), sep="\n  ", end="\n\n")
    if found.more:
        say(api.search.too_many(found))
    elif query and not as_json:
        more = f", of which {len(found.results):,} are shown" * (found.total > len(found.results))
        say(f"{plural(found.total, 'page')} found{more}." if found.total else "No page is found.")
    if found.index.unreadable:
        left_out = plural(found.index.unreadable, "page")
        say(f"The text of {left_out} could not be read. The console's Search page says why.")
    if problem:
        say(problem, "yellow")
        raise typer.Exit(1 if rebuild else 0)
    if rebuild:
        say("The index is up to date.")
