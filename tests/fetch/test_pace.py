import threading
import time
from email.utils import formatdate
from itertools import pairwise

import pytest

import thresher
from thresher.crawl.worker.host_slot import TURN_SECONDS
from thresher.fetch import retry
from thresher.model.capture import Response

from support.project import counts, wait_until
from support.site import Reply, drip, in_turn, links, product, raw

# The site notes a request when its thread gets to run, which on a busy machine may be late.
SLACK = 0.6
NOW = 1_800_000_000


def gaps(requests):
    return [
        after - before for before, after in pairwise(sorted(request.at for request in requests))
    ]


def keeps_pace(requests, interval):
    """A late note shortens one gap and lengthens another, so each three are judged together."""
    times = sorted(request.at for request in requests)
    spans = [last - first for first, last in zip(times, times[3:], strict=False)]
    return min(spans) >= 3 * interval * SLACK


def busy(status=429, retry_after=None):
    return Reply("", status, {"Retry-After": retry_after} if retry_after else {})


class Overlap:
    """Slow products, and how many were being served as each request came."""

    def __init__(self, seconds):
        self.seconds, self.serving, self.at_arrival = seconds, set(), {}

    def __call__(self, request):
        self.serving.add(id(request))
        self.at_arrival[request.at] = len(self.serving)
        time.sleep(self.seconds)
        self.serving.remove(id(request))
        return product(request.path)


def succeed(*processes):
    for process in processes:
        _, err = process.communicate(timeout=120)
        assert process.returncode == 0, err


def test_rate_and_crawl_delay_space_each_hosts_requests(project, site, new_site):
    slower = new_site()
    site.stock(8)
    slower.stock(4)
    slower["/robots.txt"] = "User-agent: *\nCrawl-delay: 0.4"
    thresher.run(project.source(site, start=[site.url, slower.url], fetch={"rate": "5/s"}))
    assert (len(site.paths), len(slower.paths)) == (9, 5)
    assert keeps_pace(site.seen, 0.2) and keeps_pace(slower.seen, 0.4)


def test_a_dropped_connection_is_tried_again_only_at_the_pace(project, site):
    site.stock(1)
    site["/p/1"] = raw()
    thresher.run(project.source(site, fetch={"rate": "4/s", "retries": 2}))
    assert site.paths.count("/p/1") == 3 and keeps_pace(site.seen, 0.25)


def test_concurrency_is_used_and_never_passed(project, site):
    site["/"], site["*"] = links(*(f"/p/{n}" for n in range(12))), (overlap := Overlap(0.2))
    thresher.run(project.source(site, fetch={"concurrency": 3, "robots": False}))
    assert max(overlap.at_arrival.values()) == 3


def test_the_strictest_source_paces_a_shared_host(project, site, each_database):
    # The eager source's slow pages would overlap, and its quick ones would come too close.
    site["/strict"] = links("/p/s0", "/p/s1", "/p/s2")
    site["/eager"] = links("/p/slow?1", "/p/slow?2", *(f"/p/e{n}" for n in range(5)))
    site["/robots.txt"], site["*"] = 404, lambda request: product(request.path)
    site["/p/slow"] = overlap = Overlap(0.3)
    gate = threading.Event()
    site["/p/s0"] = lambda request: gate.wait(60) and product("first")
    fetch = {"rate": "10/s", "concurrency": 1}
    strict = project.start("run", project.source(site, "strict", fetch, start=f"{site.url}/strict"))
    wait_until(lambda: "/p/s0" in site.paths)
    eager = project.start("run", project.source(site, "eager", start=f"{site.url}/eager"))
    wait_until(lambda: len(project.sql("SELECT host FROM thresher_queues")) == 2)
    time.sleep(max(site.seen[0].at + TURN_SECONDS - time.monotonic(), 0) + 0.5)
    gate.set()
    succeed(strict, eager)
    end = max(seen.at for seen in site.requests if seen.path == "/p/s2")
    shared = [seen for seen in site.requests if seen.at <= end]
    assert "/eager" in [item.path for item in shared], "they take turns"
    assert keeps_pace(shared, 0.1)
    assert all(count == 1 for at, count in overlap.at_arrival.items() if at <= end)
    assert (len(project.prices("strict")), len(project.prices("eager"))) == (3, 7)


def test_a_deferral_holds_every_process(project, site, each_database):
    site.stock(2)
    gate = threading.Event()
    site["/"] = in_turn(busy(503, "2"), site.pages["/"])
    site["/other"] = links("/p/1")
    site["/robots.txt"] = lambda request: gate.wait(60) and 404
    first = project.start("run", project.source(site))
    wait_until(lambda: site.seen)
    second = project.start("run", project.source(site, "other", start=f"{site.url}/other"))
    wait_until(lambda: len(project.sql("SELECT host FROM thresher_queues")) == 2)
    gate.set()
    succeed(first, second)
    refused = next(seen for seen in site.requests if seen.status == 503)
    assert min(seen.at for seen in site.requests if seen.at > refused.at) - refused.at >= 2
    assert (len(project.prices()), len(project.prices("other"))) == (2, 1)


def test_a_host_waits_as_long_as_it_asks_and_uses_no_attempt(project, new_site):
    def by_date(request):
        return busy(503, formatdate(time.time() + 3, usegmt=True))

    slow = new_site()
    head = b"HTTP/1.1 429 Slow down\r\nRetry-After: 2\r\n\r\n"
    asked = [(busy(429, "2"), 2), (busy(503, "2"), 2), (by_date, 2), (drip(slow, head), 2)]
    asked += [(busy(429, "-5"), 0.5), (busy(503, "soon"), 0.5), (busy(), 0.5)]
    sites = [slow if number == 3 else new_site() for number in range(len(asked))]
    for site, (refusal, _) in zip(sites, asked, strict=True):
        site.stock(2)
        turn = in_turn(refusal, product("S1"))
        site["/p/1"] = lambda r, turn=turn: one(r) if callable(one := turn(r)) else one
    fetch = {"concurrency": 1, "retries": 0, "backoff": "500ms", "timeout": "10s"}
    summary = thresher.run(project.source(slow, start=[item.url for item in sites], fetch=fetch))
    assert (summary.status, counts(summary.pages)) == ("ok", {"fetched": 3 * len(sites)})
    for site, (_, least) in zip(sites, asked, strict=True):
        assert site.paths[:2] == ["/", "/p/1"] and gaps(site.requests)[1] >= least


def test_giving_up_leaves_pages_pending_and_the_wait_outlives_the_run(project, site, new_site):
    well, mute, hasty = new_site(), new_site(), new_site()
    sites = [site, well, mute, hasty]
    for number, item in enumerate(sites):
        item["/"], item["/p/1"] = links("/p/1"), product(f"S{number}")
    fetch = {"max_wait": "2s", "backoff": "2ms"}
    source = project.source(site, start=[item.url for item in sites], fetch=fetch)
    thresher.run(source)
    site["/"], mute["/"], hasty["/"] = busy(429, "3600"), busy(503), busy(429, "0.01")
    well["/p/1"] = product("S1", "2.00")
    [summary] = project.json("run", source, code=1)
    assert (summary["status"], summary["published"]) == ("partial", True)
    assert summary["gave_up"].keys() == {site.host, mute.host, hasty.host}
    assert "max_wait" in summary["gave_up"][site.host]
    assert (summary["pages"]["pending"], project.dead()) == (3, [])
    assert project.prices() == {"S0": "1.00", "S1": "2.00", "S2": "1.00", "S3": "1.00"}

    site.seen.clear()
    assert site.host in thresher.run(project.source(site, "other"), force=True).gave_up
    assert site.seen == []


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": " 7 "}, 7),
        ({"Retry-After": "864000"}, 864_000),
        ({"Retry-After": "0.01"}, 1),
        ({"Retry-After": str(NOW + 90)}, 90),
        ({"Retry-After": formatdate(NOW + 90, usegmt=True)}, 90),
        ({"Retry-After": formatdate(61, usegmt=True), "Date": formatdate(1, usegmt=True)}, 60),
        *(({"Retry-After": text}, None) for text in ("0", "-5", "soon", "", "٣", "nan")),
        ({"Retry-After": formatdate(NOW - 90, usegmt=True)}, None),
    ],
)
def test_reading_retry_after(headers, seconds):
    assert retry.retry_after(Response("", 429, tuple(headers.items()), b"", NOW)) == seconds


def test_backoff_doubles_with_jitter_that_only_adds_up_to_two_hours():
    assert all(2**n <= retry.backoff(1, n + 1) <= 1.25 * 2**n for n in range(12))
    assert retry.backoff(1, 10_000) == 7200


def test_a_hosts_pages_come_over_one_connection(project, site):
    site.stock(10)
    thresher.run(project.source(site, fetch={"concurrency": 1}))
    pages = [seen for seen in site.seen if seen.path != "/robots.txt"]
    assert (len(pages), len({seen.socket for seen in pages})) == (11, 1)
