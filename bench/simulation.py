"""Sixty seeded days of one shop, on both databases, with every page fetched and then adaptively.

python bench/simulation.py [SEED]
"""

import os
import statistics
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.postgres import Postgres
from support.project import Project
from support.simulation import SIXTY_DAYS, simulate
from support.site import Site


def live(name, url, seed, every):
    os.environ["THRESHER_DATABASE_URL"] = url
    with tempfile.TemporaryDirectory() as folder, chdir(folder), closing(Site()) as site:
        found = simulate(Project(Path(folder)), site, 60, SIXTY_DAYS, seed=seed, every=every)
    delays = sorted(found.delays)
    print(
        f"{name}, {'every: ' + every if every else 'every page'}: {len(found.faults)} faults, "
        f"{found.held} of {found.runs} runs held, {found.changes} changes, "
        f"{found.product_fetches} product fetches; of {len(delays) + found.missed} price moves, "
        f"{found.missed} never shown, the rest after {statistics.mean(delays):.2f} days on "
        f"average and {delays[-1]} at most",
        *found.faults,
        sep="\n  ",
        flush=True,
    )
    return found


def main():
    seed, faults = int(sys.argv[1]) if sys.argv[1:] else 1, 0
    os.environ.pop("THRESHER_HOME", None)
    with Postgres() as server:
        for name in ("SQLite", "PostgreSQL"):
            lives = []
            for every in (None, "1d"):
                database = f"shop_{name}_{every}".lower()
                server.execute(f"CREATE DATABASE {database}")
                url = f"{server.url}/{database}" if name == "PostgreSQL" else ""
                lives.append(live(name, url, seed, every))
            saved = 1 - lives[1].product_fetches / lives[0].product_fetches
            print(f"{name}: adaptive revisits saved {saved:.0%} of product fetches")
            faults += sum(len(one.faults) for one in lives)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
