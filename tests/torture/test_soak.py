"""`serve` at work for a long time: what it holds of the machine stays flat.

It is measured at rest, once warm and again at the end. The quick slice asks for its runs without
waiting for their schedule, and between the two does more of each thing than a slack would hide.
"""

import itertools
import json
import random
import re
import time
from collections import Counter, defaultdict
from functools import partial
from html import unescape

import httpx
import pytest

import thresher
from thresher.api.webhooks import add_webhook

from support.chromium import running
from support.effort import effort
from support.gauges import MB, Tree, is_a_zombie, use_of
from support.project import wait_until
from support.service import Service
from support.site import Reply, links, product

WARM_SECONDS, SECONDS = effort((0, 0), (5 * 60, 15 * 60))
EVERY = effort(3600, 45)  # seconds from one firing of a source to the next
RUNS = effort(3, SECONDS // EVERY // 2)  # the fewest of each source, once it is warm
STEPS = effort(120, 480)  # of the visitor, in which it does everything once
PAUSE = effort(0, 0.6)  # between the visitor's requests
ROWS = effort(300, 5000)  # of the table that is downloaded
SCHEDULED = ("steady", "flaky", "shrinking")

# How far the end may stand above the warm start. Caches and the allocator take a few megabytes.
SLACK = {
    "serve: megabytes": 12,
    "serve: descriptors": 8,  # the database's pool grows to its size
    "serve: threads": 3,
    "tree: megabytes": 20,
    "tree: descriptors": 8,
    "tree: threads": 3,
    "tree: processes": 0,
    "zombies": 0,
    "temporary files": 0,
    "files in the home": 2,
    "connections": 3,
}
MOST_LOG_MEGABYTES = 48  # SQLite starts its log again at 32
MOST_DESCRIPTORS = 60  # of `serve` at rest

PAGES = ("/", "/jobs", "/flows", "/schedules", "/hosts", "/workers", "/dead", "/history")
ROUTES = (
    *("/healthz", "/metrics", "/search?q=edition", "/api/search?q=edition", "/api/stats"),
    *("/api/overview", "/api/errands", "/api/dead", "/api/admin/jobs", "/api/admin/flows"),
    *("/api/sources/steady/records", "/api/sources/steady/changes", "/api/sources/flaky/runs"),
)


def changing_shop(site, listing, page):
    """Each visit to the listing begins an edition, which `listing` and `page` are told."""
    editions, edition = itertools.count(), 0

    def start(request):
        nonlocal edition
        edition = next(editions)
        return listing(edition)

    site["/robots.txt"] = 404
    site["/"] = start
    site["*"] = lambda request: page(edition, int(request.path.removeprefix("/p/")))
    return site


def shelf(count):
    return links(*(f"/p/{number}" for number in range(count)))


def repriced(edition, number):
    return product(f"S{number}", f"{1000 + edition}.{number:02}")


def with_text(edition, number):
    return repriced(edition, number) + f"<p>The steady shop is at edition {1000 + edition}.</p>"


def flaky(edition, number):
    if edition % 3 == 1:
        return 403
    return 500 if number == edition % 8 else repriced(edition, number)


def write_sources(project, new_site):
    shops = {
        "steady": (lambda edition: shelf(8), with_text),
        "flaky": (
            lambda edition: 403 if edition % 3 == 1 else shelf(8),
            flaky,
        ),
        "shrinking": (lambda edition: shelf(2 if edition % 2 else 8), repriced),
    }
    for name in SCHEDULED:
        site = changing_shop(new_site(), *shops[name])
        keys = {"schedule": f"{EVERY}s", "checks": {"max_removed": "30%"}}
        yield project.source(site, name, **keys)


def publish_a_large_table(project, site):
    """Larger than a socket's buffers, so that a download can be left half way."""
    rows = [{"id": number, "text": f"{number:4} " * 300} for number in range(ROWS)]
    site["/"] = Reply(json.dumps(rows), headers={"Content-Type": "application/json"})
    fields = {"id": {"json": "id"}, "text": {"json": "text"}}
    pages = {"all": {"record": {"each": {"json": "@"}, "key": "id", "fields": fields}}}
    assert thresher.run(project.source(site, "large", pages=pages)).records.created == len(rows)


class Visitor:
    """Wanders through the console's links, polls its API, and now and then presses a button."""

    def __init__(self, client, saved_url, tally):
        self._client, self._saved_url, self._tally = client, saved_url, tally
        self._random, self._links = random.Random(10), []
        self.steps = 0

    def step(self):
        self.steps += 1
        step = self.steps % STEPS
        if step % 240 == 8:
            self._press("/api/sources/steady/run")
        elif step == 50:
            self._press("/api/sources/steady/replay")
        elif step == 90:
            self._press("/api/history", url=self._saved_url)
        elif step % (STEPS // 12) == 4:
            self.drop_a_download(self._random.choice(["csv", "jsonl", "json"]))
        elif step % 2:
            self._read(self._random.choice(ROUTES))
        else:
            is_lost = not self._links or self._random.random() < 0.2
            page = self._read(self._random.choice(PAGES if is_lost else self._links))
            found = re.findall(r'<a [^>]*href="(/\w[^"#]*)', page)
            self._links = [unescape(link) for link in found if "large" not in link]

    def drop_a_download(self, format="csv"):
        with self._client.stream("GET", f"/api/sources/large/download?format={format}") as answer:
            assert answer.status_code == 200 and next(answer.iter_raw())
        self._tally["soak: downloads dropped half way"] += 1

    def tell_each_source(self, action):
        for name in SCHEDULED:
            self._client.post(f"/api/sources/{name}/{action}", json={}).raise_for_status()

    def sees_no_run(self):
        sources = self._client.get("/api/sources").json()
        return not any(one["running"] or one["queued"] for one in sources)

    def finds(self, word):
        return bool(self._client.get("/api/search", params={"q": word}).json()["total"])

    def _read(self, path):
        answer = self._client.get(path)
        assert answer.status_code != 500, path
        self._tally["soak: pages and routes read"] += 1
        return answer.text

    def _press(self, path, **body):
        self._client.post(path, json=body).raise_for_status()
        self._tally["soak: runs, replays and saved pages asked for"] += 1


def endings(receiver):
    """How each source's runs have ended, as the webhook was told."""
    told = {one["event"]: one for one in (json.loads(seen.body) for seen in receiver.requests)}
    found = defaultdict(Counter)
    for event in told.values():
        run = event["data"]
        fate = "held" if run["held"] else "published" if run["published"] else "unpublished"
        found[event["source"]].update(["ended", fate, run["status"]])
    return found


def has_done_everything(ended):
    flaky, held = ended["flaky"], ended["shrinking"]["held"]
    return ended["steady"]["published"] >= 2 and held and flaky["failed"] and flaky["partial"]


def sample(project, tree, temporary, is_on_postgres):
    members = tree.members()
    found = {f"serve: {name}": n for name, n in use_of(tree.root)._asdict().items()}
    found |= {f"tree: {name}": n for name, n in use_of(*members)._asdict().items()}
    found["zombies"] = sum(map(is_a_zombie, members))
    found["temporary files"] = len(list(temporary.iterdir()))
    found["files in the home"] = len(list(project.home.iterdir()))
    found["log megabytes"] = max(size_of(log) for log in [None, *project.home.glob("*-wal")]) / MB
    others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
    found["connections"] = project.sql(others)[0][0] if is_on_postgres else 0
    return found


def size_of(path):
    try:
        return path.stat().st_size if path else 0
    except FileNotFoundError:
        return 0


class Soak:
    """A visitor's work on a `serve`, and samples of what that holds meanwhile."""

    def __init__(self, visitor, receiver, sample):
        self._visitor, self._receiver, self._sample = visitor, receiver, sample
        self.samples = []

    def work(self, seconds, runs):
        """For that long, until the visitor has done everything and each source has had its runs."""
        visitor, began = self._visitor, time.monotonic()
        steps, before = visitor.steps + STEPS, endings(self._receiver)

        def needs_runs():
            ended = endings(self._receiver)
            fewest = min(ended[name]["ended"] - before[name]["ended"] for name in SCHEDULED)
            return fewest < runs or not has_done_everything(ended)

        visitor.tell_each_source("resume")
        while (at := time.monotonic() - began) < seconds or visitor.steps < steps:
            self.samples.append(self._sample())
            for _ in range(4):
                visitor.step()
                time.sleep(PAUSE)
        assert not seconds or not needs_runs(), f"the schedule fell behind in {at:.0f} s"
        wait_until(visitor.sees_no_run, 300, 0.4)
        while needs_runs():
            visitor.tell_each_source("run")
            wait_until(visitor.sees_no_run, 300, 0.4)
        visitor.tell_each_source("pause")
        wait_until(visitor.sees_no_run, 300, 0.4)

    def at_rest(self):
        """The lowest of each figure over a moment, since upkeep comes and goes."""
        some = [time.sleep(0.1) or self._sample() for _ in range(10)]
        return {name: min(one[name] for one in some) for name in SLACK}


@pytest.mark.timeout(WARM_SECONDS + SECONDS + 900)
def test_serve_stays_flat(each_database, project, new_site, tmp_path_factory, monkeypatch, tally):
    receiver, wiki, temporary = new_site(), new_site(), tmp_path_factory.mktemp("temporary")
    receiver["*"], wiki["/"] = 204, "<p>A page worth saving."
    publish_a_large_table(project, new_site())
    add_webhook("soak", receiver.url, events="run.ended")
    thresher.add(*write_sources(project, new_site))
    key = project.cli("keys", "create", "soak").stdout.strip()
    monkeypatch.setenv("TMPDIR", str(temporary))
    arguments = ("serve", "--scheduler", "--allow-host", wiki.host)
    service = Service(project, *arguments, cold=effort(False, True))
    tree = Tree(service.process.pid)
    take_sample = partial(sample, project, tree, temporary, each_database == "postgresql")

    # No connection is kept, as the server may close an idle one just as it is used again.
    headers = {"Authorization": f"Bearer {key}", "Connection": "close"}
    with httpx.Client(base_url=service.url, headers=headers, timeout=120, trust_env=False) as http:
        visitor = Visitor(http, f"{wiki.url}/", tally)
        soak, levels = Soak(visitor, receiver, take_sample), []
        for seconds, runs in ((WARM_SECONDS, 1), (SECONDS, RUNS)):
            soak.work(seconds, runs)
            edition = f"edition {project.prices('steady')['S0'][:4]}"
            wait_until(partial(visitor.finds, edition), 300, 0.2)
            levels.append(soak.at_rest())

    def has_grown():
        return {name for name, slack in SLACK.items() if last[name] > first[name] + slack}

    (first, last), deadline = levels, time.monotonic() + 120
    while has_grown() and time.monotonic() < deadline:  # what is only slow to end is no leak
        last = soak.at_rest()
    for name in SLACK:
        most = max(one[name] for one in soak.samples)
        print(f"{name:>20} {first[name]:8.1f} -> {last[name]:8.1f}, at most {most:8.1f}")
    assert not has_grown()
    assert max(one["log megabytes"] for one in soak.samples) < MOST_LOG_MEGABYTES
    wait_until(lambda: not any(map(is_a_zombie, tree.members())), 120, 0.2)
    wait_until(lambda: use_of(tree.root).descriptors <= MOST_DESCRIPTORS, 120, 0.2)
    ended = endings(receiver)
    service.stop()
    wait_until(lambda: not running(tree.seen))

    assert ended["steady"]["published"] == ended["steady"]["ended"]
    for fate in ("ended", "published", "held", "failed"):
        tally[f"soak: runs {fate}"] += sum(one[fate] for one in ended.values())
