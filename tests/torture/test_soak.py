"""`serve` at work for a long time: what it holds of the machine stays flat.

The quick slice goes on until everything has happened once, and judges neither time nor memory.
"""

import itertools
import json
import random
import re
import time
from collections import Counter, defaultdict
from html import unescape
from statistics import median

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

SECONDS = effort(0, 20 * 60)
EVERY = effort(10, 45)  # seconds from one firing of a source to the next
PAUSE = effort(0.1, 0.6)  # between the visitor's requests
ROWS = effort(300, 5000)  # of the table that is downloaded
WARM, WINDOW = 5 * 60, 4 * 60
SCHEDULED = ("steady", "flaky", "shrinking")

# How far the last window may stand above the first. Caches and the allocator take a few megabytes.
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


def write_sources(project, new_site):
    shops = {
        "steady": (lambda edition: shelf(8), with_text),
        "flaky": (
            lambda edition: "<p>Back soon." if edition % 3 == 1 else shelf(8),
            lambda edition, number: 500 if number == edition % 8 else repriced(edition, number),
        ),
        "shrinking": (lambda edition: shelf(2 if edition % 2 else 8), repriced),
    }
    for name in SCHEDULED:
        site = changing_shop(new_site(), *shops[name])
        keys = {"schedule": f"{EVERY}s", "checks": {"max_removed": "30%"}}
        yield project.source(site, name, **keys)


def publish_a_large_table(project, site):
    """Larger than a socket's buffers, so that a download can be left half way.

    Its rows are small, as each of malloc's arenas may keep room for a batch of them.
    """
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
        self._steps = itertools.count(1)

    def step(self):
        step = next(self._steps)
        if step % 240 == 8:
            self._press("/api/sources/steady/run")
        elif step % 480 == 150:
            self._press("/api/sources/steady/replay")
        elif step % 480 == 390:
            self._press("/api/history", url=self._saved_url)
        elif step % 30 == 4:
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


def levels(samples, start):
    """Runs come and go, so the tree counts at its lowest, and `serve` itself at its median."""
    window = [one for at, one in samples if start <= at < start + WINDOW]
    return {
        name: (median if name.startswith("serve") else min)(one[name] for one in window)
        for name in [*SLACK, "log megabytes"]
    }


@pytest.mark.timeout(SECONDS + 900)
def test_serve_stays_flat(each_database, project, new_site, tmp_path_factory, monkeypatch, tally):
    receiver, wiki, temporary = new_site(), new_site(), tmp_path_factory.mktemp("temporary")
    receiver["*"], wiki["/"] = 204, "<p>A page worth saving."
    publish_a_large_table(project, new_site())
    add_webhook("soak", receiver.url, events="run.ended")
    thresher.add(*write_sources(project, new_site))
    key = project.cli("keys", "create", "soak").stdout.strip()
    monkeypatch.setenv("TMPDIR", str(temporary))
    service = Service(project, "serve", "--scheduler", "--allow-host", wiki.host)
    tree, samples, began = Tree(service.process.pid), [], time.monotonic()

    # No connection is kept, as the server may close an idle one just as it is used again.
    headers = {"Authorization": f"Bearer {key}", "Connection": "close"}
    with httpx.Client(base_url=service.url, headers=headers, timeout=120, trust_env=False) as http:
        visitor = Visitor(http, f"{wiki.url}/", tally)
        while (at := time.monotonic() - began) < SECONDS or not has_done_everything(
            endings(receiver)
        ):
            assert at < SECONDS + 600, service.log
            samples.append((at, sample(project, tree, temporary, each_database == "postgresql")))
            for _ in range(4):
                visitor.step()
                time.sleep(PAUSE)
        cores = tree.cpu_seconds() / at
        for name in SCHEDULED:
            http.post(f"/api/sources/{name}/pause").raise_for_status()
        wait_until(visitor.sees_no_run, 300, 0.5)
        wait_until(lambda: visitor.finds(f"edition {project.prices('steady')['S0'][:4]}"), 300, 0.5)

    wait_until(lambda: not any(map(is_a_zombie, tree.members())), 120, 0.2)
    wait_until(lambda: use_of(tree.root).descriptors <= MOST_DESCRIPTORS, 120, 0.2)
    ended = endings(receiver)
    service.stop()
    wait_until(lambda: not running(tree.seen))

    for fate in ("ended", "published", "held", "failed"):
        tally[f"soak: runs {fate}"] += sum(one[fate] for one in ended.values())
    if SECONDS:
        first, last = levels(samples, WARM), levels(samples, SECONDS - WINDOW)
        print(f"\n{each_database}, {cores:.2f} cores: {dict(ended)}")
        for name in first:
            most = max(one[name] for _, one in samples)
            print(f"{name:>20} {first[name]:8.1f} -> {last[name]:8.1f}, at most {most:8.1f}")
        print([round(one["serve: megabytes"], 1) for _, one in samples[::20]])
        assert not {name for name, slack in SLACK.items() if last[name] > first[name] + slack}
        assert max(one["log megabytes"] for _, one in samples) < MOST_LOG_MEGABYTES
        assert all(ended[name]["ended"] >= SECONDS / EVERY / 2 for name in SCHEDULED)
        assert ended["steady"]["published"] == ended["steady"]["ended"]
