"""Ten hosts alone, and beside one that holds 90% of the backlog and keeps answering 429.

The throttle is lifted once the ten are done, so that the run ends and every record is checked.
"""

from argparse import Namespace
from collections.abc import Iterator
from statistics import median

from figures import Figure, require
from small_server import Settings
from small_site import FLAT_OUT, Arrival, crawl, small_site

OTHERS = 10
FETCH = FLAT_OUT | {"timeout": "5m"}  # the others' lists are held back until the backlog is known


def rate_of(pages: list[Arrival]) -> float:
    return (len(pages) - 1) / (pages[-1].at - pages[0].at)


def alone(each: int) -> float:
    with small_site(Settings(OTHERS)) as site:
        crawl(OTHERS * each, start=site.lists([each] * OTHERS), fetch=FETCH)
    return rate_of(site.pages)


def beside_the_throttled(each: int) -> float:
    sizes = [9 * OTHERS * each, *[each] * OTHERS]
    with small_site(Settings(OTHERS + 1, throttle_for=OTHERS * each)) as site:
        crawl(sum(sizes), start=site.lists(sizes), fetch=FETCH)
    require(any(one.status == 429 for one in site.arrivals), "the host was never throttled")
    return rate_of([page for page in site.pages if page.host])


def measure(args: Namespace) -> Iterator[Figure]:
    each = max(10, round(1000 * args.scale))
    rounds = [(alone(each), beside_the_throttled(each)) for _ in range(args.rounds)]
    free, hindered = map(median, zip(*rounds, strict=True))
    yield Figure(f"{OTHERS} hosts of {each:,} pages, alone", free, "pages/s")
    yield Figure(f"Beside a throttled host of {9 * OTHERS * each:,}", hindered, "pages/s")
    yield Figure("They lose", 100 * (1 - hindered / free), "%", under=10)
