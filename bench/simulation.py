"""A seeded year of one shop, on both databases, with every page fetched and then adaptively."""

import argparse
import os
import statistics
import sys
import tempfile
from contextlib import chdir, closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.postgres import Postgres
from support.project import Project
from support.simulated_events import a_year
from support.simulation import simulate
from support.site import Site

_DATABASES = ("SQLite", "PostgreSQL")
_REVISITS = {"daily": None, "adaptive": "1d"}


def live(name, url, days, seed, every):
    os.environ["THRESHER_DATABASE_URL"] = url
    with tempfile.TemporaryDirectory() as folder, chdir(folder), closing(Site()) as site:
        found = simulate(Project(Path(folder)), site, days, a_year(seed), seed=seed, every=every)
    delays = sorted(found.delays)
    print(
        f"{name}, {'every: ' + every if every else 'every page'}: {len(found.faults)} faults, "
        f"{len(found.wrong_rows)} wrong rows, {found.healthy_held} healthy runs held, "
        f"{found.held} of {found.runs} runs held, {found.changes} changes, "
        f"{found.product_fetches} product fetches; of {len(delays) + found.missed} price moves, "
        f"{found.missed} never shown, the rest after {statistics.mean(delays):.2f} days on "
        f"average and {delays[-1]} at most",
        *found.faults,
        sep="\n  ",
        flush=True,
    )
    return found


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("seed", type=int, nargs="?", default=1)
    add("--days", type=int, choices=range(10, 366), default=365, metavar="N", help="the first N")
    add("--database", action="append", choices=_DATABASES, help="only this one")
    add("--revisits", action="append", choices=_REVISITS, help="only in this way")
    return parser.parse_args()


def main():
    args, faults = _arguments(), 0
    os.environ.pop("THRESHER_HOME", None)
    for name in args.database or _DATABASES:
        lives = {}
        for revisits in args.revisits or _REVISITS:
            with _database(name) as url:
                lives[revisits] = live(name, url, args.days, args.seed, _REVISITS[revisits])
        if lives.keys() == _REVISITS.keys():
            saved = 1 - lives["adaptive"].product_fetches / lives["daily"].product_fetches
            print(f"{name}: adaptive revisits saved {saved:.0%} of product fetches")
        faults += sum(len(found.faults) for found in lives.values())
    sys.exit(bool(faults))


@contextmanager
def _database(name):
    """The URL of an empty one, which for SQLite is none."""
    if name == "SQLite":
        yield ""
        return
    with Postgres() as server:
        server.execute("CREATE DATABASE shop")
        yield f"{server.url}/shop"


if __name__ == "__main__":
    main()
