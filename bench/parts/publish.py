"""Publish, compare and export 100,000 and a million records, while another run shares the home.

Publishing and comparing are timed from the commit of the run's last page to the command's end.
"""

import sqlite3
import subprocess
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.request import ProxyHandler, build_opener

from figures import Figure, require, require_records
from running import BIN, Usage, thresher, write_source
from serving import fresh_home
from small_server import REVISED_ONE_IN, ROWS_PER_PAGE, Settings, row_record
from small_site import FLAT_OUT, PAGES, SmallSite, small_site

from support.project import wait_until

WHOLE = {"type": "integer"}
FIELDS = {"id": WHOLE, "title": {}, "stock": WHOLE, "note": {}}
RECORD = {
    "key": "id",
    "each": {"json": "rows"},
    "fields": {name: {"json": name} | rules for name, rules in FIELDS.items()},
}
LINEAR = 1.25
LONGEST_PAUSE = 2


class Step(NamedTuple):
    seconds: float
    whole: float
    peak: float
    pause: float


class Commits:
    """When pages become visible to a reader of the database: the large run's, and the other's."""

    def __init__(self, database: Path) -> None:
        self.database, self.done = database, threading.Event()
        self.large: list[float] = []
        self.other: list[float] = []

    def watch(self) -> None:
        query, last = "SELECT rowid, url FROM thresher_captures WHERE rowid > ? ORDER BY 1", 0
        with closing(sqlite3.connect(f"file:{self.database}?mode=ro", uri=True)) as conn:
            while not self.done.wait(0.02):
                for rowid, url in conn.execute(query, [last]).fetchall():
                    (self.large if "/rows/" in url else self.other).append(time.time())
                    last = rowid

    def step(self, usage: Usage, since: float) -> Step:
        require(since >= usage.started, "the run's commits were not seen")
        moments = [since, *(at for at in self.other if since < at < usage.ended), usage.ended]
        pause = max(b - a for a, b in pairwise(moments))
        return Step(usage.ended - since, usage.wall, usage.peaks[0], pause)


@contextmanager
def another_run(site: SmallSite, folder: Path) -> Iterator[Commits]:
    start = site.url(1, "list/0-30000")
    source = write_source(folder, "other", start=start, pages=PAGES, fetch={"rate": "10/s"})
    thresher("db", "migrate")
    commits = Commits(folder / "home" / "thresher.db")
    (watcher := threading.Thread(target=commits.watch)).start()
    quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([BIN / "thresher", "run", source], **quietly) as run:
        try:
            wait_until(lambda: len(commits.other) > 5, 60)
            yield commits
            require(run.poll() is None, f"the other run exited {run.returncode}")
        finally:
            run.terminate()
            commits.done.set()
            watcher.join()


class RevisedRows:
    def __init__(self, count: int) -> None:
        self.ids = range(count)

    def get(self, number: int) -> dict | None:
        return row_record(number, revised=True) if number in self.ids else None


def steps_for(pages: int) -> dict[str, Step]:
    count = pages * ROWS_PER_PAGE
    with (
        small_site(Settings(hosts=2)) as site,
        fresh_home() as folder,
        another_run(site, folder) as commits,
    ):
        start = [site.url(0, f"rows/{number}") for number in range(pages)]
        spec = {"start": start, "fetch": FLAT_OUT, "pages": {"rows": {"record": RECORD}}}
        source = write_source(folder, "large", **spec)

        def run(**expected: int) -> Step:
            usage = thresher("run", source, "--json")
            counts = {name: n for name, n in usage.summary["records"].items() if n}
            require(counts == expected, f"the run counted {counts}, and not {expected}")
            return commits.step(usage, since=max(commits.large, default=0))

        steps = {"Publishing": run(created=count)}
        build_opener(ProxyHandler({})).open(site.url(0, "revise")).close()
        changed = count // REVISED_ONE_IN
        steps["Comparing"] = run(updated=changed, unchanged=count - changed)
        export = thresher("export", source, "-o", folder / "rows.jsonl")
        steps["Exporting"] = commits.step(export, since=export.started)
        require_records(folder / "rows.jsonl", "id", RevisedRows(count), count)
    return steps


def measure(args: Namespace) -> Iterator[Figure]:
    pages = max(1, round(100 * args.scale))
    small, large = steps_for(pages), steps_for(10 * pages)
    for name, step in large.items():
        for size, one in ((pages, small[name]), (10 * pages, step)):
            whole = f"the command: {one.whole:.1f} s, {one.peak:.0f} MB"
            yield Figure(f"{name} {size * ROWS_PER_PAGE:,} records ({whole})", one.seconds, "s")
        growth = step.seconds / small[name].seconds / 10
        yield Figure(f"{name}: time a record, large against small", growth, "times", under=LINEAR)
        yield Figure(f"{name}: largest process", step.peak, "MB", under=300)
        yield Figure(f"{name}: the other run's longest pause", step.pause, "s", under=LONGEST_PAUSE)
