"""A few small sites, and a model of what may be sent to them and stored of them.

The model reads only the rows of jobs, attempts and runs, never the queues or paces under test.
"""

import asyncio
import json
from collections import Counter, defaultdict, deque
from functools import cache

from thresher.model.urls import host_of
from thresher.source.load import load_stored

from support.site import links, product

HOSTS = ("a.invalid", "b.invalid", "c.invalid")
A, B, C = (f"http://{host}" for host in HOSTS)
# Most pages are linked twice or more, within a host and across hosts, and some links go round.
LINKS = {
    f"{A}/": [f"{A}/p/1", f"{A}/p/2", f"{A}/p/1", f"{B}/", f"{A}/moved"],
    f"{A}/p/1": [f"{A}/", f"{A}/p/3", f"{C}/p/7"],
    f"{A}/p/2": [f"{A}/p/3", f"{B}/p/4"],
    f"{A}/p/3": [f"{A}/p/9"],
    f"{A}/p/9": [],
    f"{B}/": [f"{B}/p/4", f"{B}/p/5", f"{A}/"],
    f"{B}/p/4": [f"{B}/p/6"],
    f"{B}/p/5": [f"{A}/p/2"],
    f"{B}/p/6": [f"{B}/"],
    f"{C}/p/7": [f"{B}/p/5"],
    f"{C}/p/8": [],
}
REDIRECTS = {f"{A}/moved": f"{C}/p/8"}
URLS = sorted(LINKS | REDIRECTS)
# Each source's start, seconds between requests, and limit on pages.
SOURCES = {"quick": (A, 0, None), "steady": (B, 0.5, None), "slow": (A, 1.5, 6)}
RETRY_AFTER = {"busy": 8, "closed": 400}
MISHAPS = ("slow", "error", "error", "gone", "forbidden", "overloaded", *RETRY_AFTER)
_STATUSES = {"error": 500, "gone": 404, "forbidden": 403, "overloaded": 503}
_OUTCOMES = {200: "fetched", 301: "redirected", 404: "gone"}
_SLACK = 0.01


@cache
def source(name):
    start, interval, limit = SOURCES[name]
    rate = f"{60 / interval:g}/min" if interval else "unlimited"
    definition = {
        "start": f"{start}/",
        "hosts": HOSTS,
        "fetch": {"rate": rate, "concurrency": 2, "retries": 1, "backoff": "4s", "timeout": "1h"},
        "limits": {"pages": limit} if limit else {},
        "pages": {
            "product": {
                "match": "/p/",
                "follow": "a",
                "record": {"key": "sku", "fields": {"sku": ".sku"}},
            },
            "listing": {"follow": "a"},
        },
    }
    return load_stored(name, json.dumps(definition), {})


def leads_to(url):
    return [REDIRECTS[url]] if url in REDIRECTS else LINKS[url]


class Model:
    def __init__(self, clock, counts):
        self._clock, self._counts = clock, counts
        self.mishaps = {f"{host}:80": deque() for host in HOSTS}
        self.unanswered = []
        self.seeds = defaultdict(set)  # by run
        self.jobs = defaultdict(dict)  # by run and URL, as last seen
        self._may_end_as = defaultdict(set)  # by run and URL
        self._last_send = {}  # by host: when, its sender's own interval, and the one that it owed
        self._asked_to_wait = defaultdict(dict)  # by worker and host, until it reports
        self._closed_until = Counter()
        self._known = {}  # by worker, of its last commit: the paces, what was blocked, and when
        self.blocked = set()

    def answer(self, worker, url):
        host, run = host_of(url), worker.assignment.run.id
        self._check_send(worker, host, url)
        is_page = url in URLS
        mishap = self.mishaps[host].popleft() if self.mishaps[host] else None
        if mishap in RETRY_AFTER:
            reply = 429, {"Retry-After": str(RETRY_AFTER[mishap])}, ""
            self._asked_to_wait[worker][host] = self._clock.now + RETRY_AFTER[mishap]
            self._counts["waits that a host asked for"] += 1
        elif mishap in _STATUSES and (is_page or mishap != "forbidden"):
            reply = _STATUSES[mishap], {}, ""
        elif url in REDIRECTS:
            reply = 301, {"Location": REDIRECTS[url]}, ""
        else:
            reply = (200, {}, product(url) + links(*LINKS[url])) if is_page else (404, {}, "")
        self._may_end_as[run, url] |= {_OUTCOMES.get(reply[0], "failed")}
        if reply[0] == 404:
            self._may_end_as[run, url].add("failed")  # as a start page does
        later = asyncio.get_running_loop().create_future()
        if mishap == "slow":
            self.unanswered.append((later, reply))
        else:
            later.set_result(reply)
        return later

    def answer_the_slow(self):
        while self.unanswered:
            later, reply = self.unanswered.pop()
            if not later.done():
                later.set_result(reply)

    def _check_send(self, worker, host, url):
        now, own = self._clock.now, SOURCES[worker.assignment.source.name][1]
        paces, blocked, since = self._known[worker]
        at, _, owed = self._last_send.get(host, (0, 0, 0))
        assert now - at >= owed - _SLACK, f"{url} came {now - at:.2f} s after one, not {owed}"
        assert now >= self._closed_until[host] - _SLACK, f"{url} came within a Retry-After"
        was_leaving = now - since < _SLACK
        assert host not in blocked or was_leaving, f"{url} is on a blocked host"
        job = self.jobs[worker.assignment.run.id].get(url)
        assert not (job and job.outcome), f"{url} was asked for again after its job had ended"
        self._last_send[host] = now, own, max(own, paces[host])
        self._counts["requests whose pace was checked"] += 1

    def unblocked(self, host):
        """By hand, which also ends any wait."""
        self.blocked.discard(host)
        self._last_send.pop(host, None)
        self._closed_until.pop(host, None)

    def reported(self, worker):
        """The waits that it has been asked for since its last report."""
        return self._asked_to_wait.pop(worker, {})

    def committed(self, worker, held, paces, waits):
        """`held` are the hosts that were still its own, and `paces` the strictest on each."""
        self._known[worker] = paces, set(self.blocked), self._clock.now
        for host, until in waits.items():
            if host in held:
                self._closed_until[host] = until
        for host, (at, own, owed) in self._last_send.items():
            self._last_send[host] = at, own, max(own, min(owed, paces[host]))
        for url in (url for url in URLS if host_of(url) in self.blocked):
            self._may_end_as[worker.assignment.run.id, url].add("disallowed")

    def check_jobs(self, rows):
        found = defaultdict(dict)
        for job in rows:
            assert job.url not in found[job.run_id], f"{job.url} has two jobs"
            found[job.run_id][job.url] = job
            assert job.endings == bool(job.outcome), f"{job.url} ended {job.endings} times"
            assert (job.due_at is not None) == (job.state in ("pending", "failed")), job
            assert bool(job.outcome) == (job.state in ("success", "dead")), job
            assert job.outcome in (None, *self._may_end_as[job.run_id, job.url]), job
        for run, seeds in self.seeds.items():
            jobs, before = found[run], self.jobs[run]
            read = [url for url, job in jobs.items() if job.outcome in ("fetched", "redirected")]
            wanted = {*seeds, *before, *(to for url in read for to in leads_to(url))}
            assert not wanted - jobs.keys(), f"run {run} lost {wanted - jobs.keys()}"
            for url, job in before.items():
                assert job.outcome in (None, jobs[url].outcome), f"the end of {url} was undone"
        self.jobs = found
