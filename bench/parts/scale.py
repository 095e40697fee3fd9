"""50,000 and 500,000 small pages from sitemaps, and 50,000 of 5,050,000 under --limit."""

from argparse import Namespace
from collections.abc import Iterator

from figures import Figure, require
from running import Usage
from small_server import Settings
from small_site import FLAT_OUT, crawl, small_site, steady_rate

HOSTS = 10


def from_sitemaps(count: int, each: int, limit: int | None = None) -> tuple[Usage, float]:
    with small_site(Settings(HOSTS)) as site:
        sitemaps = site.lists([each] * count, "sitemap", HOSTS)
        usage = crawl(count * each, limit, sitemaps=sitemaps, fetch=FLAT_OUT)
    return usage, steady_rate(site.pages)


def memory(title: str, usage: Usage) -> Figure:
    each = ", ".join(f"{peak:.0f}" for peak in usage.peaks)
    return Figure(f"{title}: largest process (of {each})", usage.peaks[0], "MB", under=250)


def measure(args: Namespace) -> Iterator[Figure]:
    each = max(10, round(5000 * args.scale))
    few, many, waiting = HOSTS * each, 10 * HOSTS * each, 100 * HOSTS * each

    small, small_rate = from_sitemaps(HOSTS, each)
    yield Figure(f"{few:,} pages: steady", small_rate, "pages/s")
    yield Figure(f"{few:,} pages: the whole command", few / small.wall, "pages/s")
    yield memory(f"{few:,} pages", small)

    large, rate = from_sitemaps(10 * HOSTS, each)
    yield Figure(f"{many:,} pages: steady", rate, "pages/s")
    yield Figure(f"{many:,} pages: the whole command", many / large.wall, "pages/s")
    yield Figure(f"{many:,} pages: steady rate lost", 100 * (1 - rate / small_rate), "%", under=25)
    lost = 100 * (1 - (many / large.wall) / (few / small.wall))
    yield Figure(f"{many:,} pages: whole command's rate lost", lost, "%", under=25)
    yield memory(f"{many:,} pages", large)
    yield Figure(
        f"{many:,} pages: memory against {few:,}", large.peaks[0] / small.peaks[0], "times"
    )

    backlog, rate = from_sitemaps(101 * HOSTS, each, limit=few)
    pending = backlog.summary["pages"]["pending"]
    require(pending == waiting, f"{pending:,} pages are pending, and not {waiting:,}")
    title = f"{waiting:,} pending"
    yield Figure(f"{title}: steady", rate, "pages/s")
    yield Figure(f"{title}: the whole command, with its sitemaps", backlog.wall, "s")
    yield Figure(f"{title}: steady rate lost", 100 * (1 - rate / small_rate), "%", under=25)
    yield memory(title, backlog)
