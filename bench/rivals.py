"""thresher and its peers take turns at one job under nginx, and each is checked."""

import json
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from figures import Figure, require, require_records, rows_in
from measure import AccessLog
from running import Usage, disk_mb, peer, thresher
from serving import fresh_home
from thresher_shop import SOURCE

THRESHER, BARE, SCRAPY, SCRAPLING = "thresher", "the bare script", "durable Scrapy", "Scrapling"
SHOP_PEERS = {
    BARE: ["floor.py"],
    SCRAPY: ["scrapy_shop.py", "--mode", "durable"],
    SCRAPLING: ["scrapling_shop.py"],
}


@dataclass(frozen=True)
class Job:
    served: Path
    seeds: Path
    source: str
    key: str
    expected: dict[str, dict]
    pages: int
    peers: dict[str, list[str]]

    def write_source(self, folder: Path) -> Path:
        seeds = json.dumps(self.seeds.read_text().split())
        (file := folder / "source.yaml").write_text(self.source.format(seeds=seeds))
        return file

    def check(self, folder: Path) -> None:
        """The file is then removed, so that it cannot pass for that of the next run."""
        require_records(folder / "records.jsonl", self.key, self.expected)
        (folder / "records.jsonl").unlink()

    def run_thresher(self, folder: Path) -> Usage:
        return thresher("run", self.write_source(folder), "-o", folder / "records.jsonl", "--json")

    def crawl(self, name: str, folder: Path) -> dict[str, float]:
        log = AccessLog(self.served)
        if name in self.peers:
            usage = peer(*self.peers[name], self.seeds, folder)
        else:
            usage = self.run_thresher(folder)
        disk = disk_mb(folder)
        self.check(folder)
        fetched = len(log.update().pages)
        require(fetched == self.pages, f"{name} fetched {fetched:,} of {self.pages:,} pages")
        require(not log.disallowed, f"{name} did not obey robots.txt")
        return {
            "rate": self.pages / usage.wall,
            "per_cpu": self.pages / usage.cpu,
            "disk": disk,
            "peak": usage.peaks[0],
            "start": log.first_request - usage.started,
        }


def shop_job(shop: Path, args: Namespace, peers: tuple[str, ...] = (*SHOP_PEERS,)) -> Job:
    expected = {row["sku"]: row for row in rows_in(shop / "expected.jsonl")}
    pages = sum(1 for _ in (shop / "www").rglob("*.html.gz"))
    chosen = {name: SHOP_PEERS[name] for name in peers if name == BARE or not args.skip_slow}
    return Job(shop, shop / "seeds.txt", SOURCE, "sku", expected, pages, chosen)


def shop_size(args: Namespace) -> int:
    return max(100, round(5000 * args.scale))


Medians = dict[str, dict[str, float]]
Turn = Callable[[], dict[str, float]]


def take_turns(job: Job, rounds: int, own: dict[str, Turn] | None = None) -> Medians:
    """The medians of each crawler. `own` are thresher's turns, in place of one plain crawl."""

    def plain(name: str) -> Turn:
        def turn() -> dict[str, float]:
            with fresh_home() as folder:
                return job.crawl(name, folder)

        return turn

    turns = (own or {THRESHER: plain(THRESHER)}) | {name: plain(name) for name in job.peers}
    taken = defaultdict(lambda: defaultdict(list))
    for number in range(rounds + 1):  # round 0 installs, compiles and fills the caches
        for name, turn in turns.items():
            figures = turn()
            label = f"round {number}" if number else "discarded"
            print(f"{label}: {name}, {figures['rate']:,.0f} pages/s", file=sys.stderr)
            for measure, value in figures.items() if number else ():
                taken[name][measure].append(value)
    return {name: {k: median(all_) for k, all_ in one.items()} for name, one in taken.items()}


def compared(medians: Medians, job: Job, targets: dict | None = None) -> Iterator[Figure]:
    """`targets` has the least ratio for a peer and a measure."""
    for name in (THRESHER, *job.peers):
        one = medians[name]
        others = f"{one['per_cpu']:,.0f} a CPU-second, {one['disk']:.0f} MB on disk"
        yield Figure(f"{name} ({others})", one["rate"], "pages/s")
    for measure, title in (("rate", "Pages/s"), ("per_cpu", "Pages a CPU-second")):
        for name in job.peers:
            ratio = medians[THRESHER][measure] / medians[name][measure]
            least = (targets or {}).get((name, measure))
            yield Figure(f"{title}, against {name}", ratio, "times", least=least)
