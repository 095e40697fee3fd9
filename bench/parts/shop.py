"""The shop: against the peers, replayed, unchanged, and on PostgreSQL and MinIO."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from figures import Figure, require
from rivals import BARE, SCRAPLING, SCRAPY, THRESHER, Job, compared, shop_job, shop_size, take_turns
from running import thresher
from serving import fleet_servers, fresh_home, the_shop

ON_SERVERS = "thresher on PostgreSQL and MinIO"
TARGETS = {
    (BARE, "rate"): 1.2,
    (SCRAPY, "rate"): 6,
    (SCRAPLING, "rate"): 2.5,
    (BARE, "per_cpu"): 0.7,
}


def archive_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("home/archive/**/*") if file.is_file())


def crawl_replay_and_revisit(job: Job) -> dict[str, float]:
    with fresh_home() as folder:
        figures = job.crawl(THRESHER, folder)

        replay = thresher("replay", source := job.write_source(folder), "--json")
        pages = replay.summary["pages"]
        require(pages["from_archive"] == job.pages, f"the replay left pages out: {pages}")
        thresher("export", source, "-o", folder / "records.jsonl")
        job.check(folder)

        before, second = archive_bytes(folder), job.run_thresher(folder)
        job.check(folder)
        pages = second.summary["pages"]
        require(pages["fetched"] + pages["not_modified"] == job.pages, f"a second run had {pages}")
        return figures | {
            "replay": job.pages / replay.wall,
            "second": job.pages / second.wall,
            "unmodified": 100 * pages["not_modified"] / job.pages,
            "growth": 100 * (archive_bytes(folder) / before - 1),
        }


def measure(args: Namespace) -> Iterator[Figure]:
    with the_shop(shop_size(args), port=None) as shop:
        job = shop_job(shop, args)

        def on_servers() -> dict[str, float]:
            # They run only for this turn, so that their upkeep slows no other.
            with fleet_servers() as servers, fresh_home(*servers) as folder:
                thresher("db", "migrate")
                return job.crawl(THRESHER, folder)

        own = {THRESHER: lambda: crawl_replay_and_revisit(job), ON_SERVERS: on_servers}
        medians = take_turns(job, args.rounds, own)
    ours, served = medians[THRESHER], medians[ON_SERVERS]["rate"]
    yield from compared(medians, job, TARGETS)
    yield Figure("Replay", ours["replay"], "pages/s")
    yield Figure("Replay, against the crawl", ours["replay"] / ours["rate"], "times", least=1.5)
    yield Figure(f"A second run, {ours['unmodified']:.0f}% 304s", ours["second"], "pages/s")
    yield Figure("A second run, against the first", ours["second"] / ours["rate"], "times", least=2)
    yield Figure("The archive's growth in it", ours["growth"], "%", under=3)
    yield Figure("On PostgreSQL and MinIO", served, "pages/s")
    if SCRAPY in medians:
        ratio = served / medians[SCRAPY]["rate"]
        yield Figure(f"On PostgreSQL and MinIO, against {SCRAPY}", ratio, "times", least=3)
    yield Figure("--help", median(thresher("--help").wall for _ in range(7)), "s", under=0.2)
    yield Figure("Start to first request, in a new home", ours["start"], "s", under=1)
    yield Figure("Disk", ours["disk"], "MB", under=110)
    yield Figure("Largest process", ours["peak"], "MB")
