"""Many slow hosts at 1/s. What the CPU allows is the same crawl with no pace and no latency."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from figures import Figure
from small_server import Settings
from small_site import FLAT_OUT, crawl, small_site, steady_rate

LATENCY = 0.2


def measure(args: Namespace) -> Iterator[Figure]:
    # With tens of pages each, the steady part is a whole number of seconds of the pace.
    hosts, each = max(10, round(1000 * args.scale)), 10 * max(1, round(4 * args.scale))
    with small_site(Settings(hosts)) as free:
        crawl(hosts * each, start=free.lists([each] * hosts), fetch=FLAT_OUT)
    with small_site(Settings(hosts, LATENCY)) as paced:
        usage = crawl(hosts * each, start=paced.lists([each] * hosts), fetch={"rate": "1/s"})
    times = defaultdict(list)
    for arrival in paced.arrivals:
        times[arrival.host].append(arrival.at)
    gaps = [b - a for one in times.values() for a, b in pairwise(one)]
    rate, cpu_allows = steady_rate(paced.pages), steady_rate(free.pages)
    yield Figure("What the pace allows", hosts, "pages/s")
    yield Figure("With no pace and no latency", cpu_allows, "pages/s")
    yield Figure(f"{hosts:,} hosts at 1/s, {each} pages each: steady", rate, "pages/s")
    yield Figure("The whole command", hosts * each / usage.wall, "pages/s")
    # Where the paced crawl is the faster, the other says nothing of what the CPU allows.
    allowed = min(hosts, cpu_allows) if rate <= cpu_allows else hosts
    yield Figure("Steady, of what is allowed", 100 * rate / allowed, "%", least=90)
    yield Figure("The smallest gap", 1000 * min(gaps), "ms", least=1000)
    yield Figure(f"Gaps under 1 s, of {len(gaps):,}", sum(gap < 1 for gap in gaps))
    yield Figure("Cores in use", usage.cpu / usage.wall)
    yield Figure("Largest process", usage.peaks[0], "MB")
