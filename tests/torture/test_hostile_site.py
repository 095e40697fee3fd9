"""Each bad page ends in a named outcome, within a cap on memory, and spoils no page beside it."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from thresher.api.webhooks import add_webhook
from thresher.fetch.levels.browser.process import find_chromium

from support import chromium
from support.effort import effort
from support.hostile import content, payloads, replies, transport
from support.hostile.trial import Case, HostCase, Trial
from support.site import Reply, raw, redirect

LIMITS = Path(__file__).parents[2] / "docs/reference/limits.md"
NOT_UP_TO_A_SITE = (
    "A source file",
    "Values in a source",
    "Nesting in a source",
    "Bases in a chain",
    "The `steps` of a kind",
    "An `expr`",
    "An input file",
    "A regular expression, with counts",
    "What `repair`",
    "The search for a repair",
    "A request to the console",
    "Failed logins",
    "A search's query",
    "Saved URLs",
)
only_in_full = pytest.mark.skipif(effort(True, False), reason="only in `make torture`")
plain_levels = pytest.mark.parametrize("level", effort(["http"], ["http", "impersonate"]))


@pytest.fixture
def trial(project, new_site, new_tls_site, tally):
    trial = Trial(project, new_site, new_tls_site, tally)
    with trial.forbidden:
        yield trial


def test_each_limit_that_a_site_can_reach_has_a_case():
    tables = [*vars(content).values(), *vars(transport).values()]
    cases = [one for table in tables for one in (table if isinstance(table, list) else [table])]
    tried = {case.limit for case in cases if isinstance(case, Case | HostCase) and case.limit}
    rows = re.findall(r"^\| (?!What \|)(.+?) \|", LIMITS.read_text(), re.MULTILINE)
    untried = [row for row in rows if not row.startswith((*tried, *NOT_UP_TO_A_SITE))]
    assert not untried, "give each a Case with its `limit`, or list it in NOT_UP_TO_A_SITE"
    assert [limit for limit in tried if not any(row.startswith(limit) for row in rows)] == []


@pytest.mark.parametrize("level", ["http", "impersonate"])
def test_bad_responses(trial, level):
    cases = [*transport.BOMBS, *transport.BODIES, *transport.HEADS, *transport.REDIRECTS]
    trial.run([*cases, transport.REFRESH], level, hosts=["*"])


@plain_levels
def test_bad_hosts(trial, level):
    trial.run(transport.HOSTS, level)


@plain_levels
def test_responses_that_stall(trial, level):
    cases = [*transport.STALLS, *transport.STALLED_HOSTS]
    trial.run(cases, level, {"timeout": "4s", "concurrency": 32})


@only_in_full
@plain_levels
@pytest.mark.parametrize("case", transport.FLOODS, ids=lambda case: case.path)
def test_floods(trial, level, case):
    trial.run([case], level, {"timeout": "8s", "concurrency": 1, "retries": 0})


@plain_levels
def test_many_bombs_at_once(trial, level):
    """Together they would fill the cap, as they are read or if their errors kept them."""
    some = [case for case in transport.BOMBS if case.path in ("p/endless", "p/gzip")]
    cases = [
        replace(case, path=f"{case.path}-{copy}")
        for copy in range(effort(64, 32))
        for case in effort(some, transport.BOMBS)
    ]
    trial.run(cases, level, {"concurrency": len(cases)})


def test_bad_content(trial):
    trial.memory = 1_500_000_000  # for a million links, beside sitemaps that are half read
    cases = [*content.PAGES, *content.INDEXES, *content.FILES]
    trial.run(cases, fetch={"max_file_size": content.FILE_SIZE}, limits={"extract_time": "10m"})


def test_text_that_a_database_refuses(trial, each_database):
    trial.run(content.TEXTS)


def test_links_without_end(trial):
    summary = trial.run(content.TRAPS, limits={"hops": content.HOPS})
    assert summary["status"] == "partial" and "limits.hops" in str(summary["notes"])


@only_in_full
def test_pages_without_end_and_one_that_hangs_its_reader(trial):
    limits = {"pages": 200, "extract_time": "5s"}
    summary = trial.run([content.MAZE, content.HANG], limits=limits, deaths=1)
    assert summary["status"] == "partial" and "limits.pages" in str(summary["notes"])


@only_in_full
def test_pages_that_outgrow_memory(trial):
    trial.run(content.DENSE, fetch={"concurrency": 1})


@only_in_full
def test_cookies_without_end(trial):
    trial.run([content.COOKIES])


@pytest.mark.services
@only_in_full
def test_in_the_browser(trial, monkeypatch):
    """Chromium maps far more than it uses, so it has a cap of its own: 8 GB."""
    chromium.require()
    launcher = trial.project.folder / "chromium"
    launcher.write_text(f'#!/bin/sh\nulimit -S -d 8000000\nexec "{find_chromium()}" "$@"\n')
    launcher.chmod(0o755)
    monkeypatch.setenv("THRESHER_BROWSER", str(launcher))
    cases = [*transport.BOMBS, *transport.REDIRECTS, transport.REFRESH]
    trial.run(cases, "browser", hosts=["*"])


def test_bad_webhook_receivers(trial, tally):
    """Each is named, none fails the run, and those that say 200 get every event."""
    ok, lots = replies.OK, b"x" * 50_000
    receivers = {
        "good": (204, ""),
        "bomb": (replies.coded(payloads.gzip_bomb(), "gzip"), ""),
        "endless": (replies.endless(ok + b"\r\n", lots), ""),
        "drip": (replies.dripping(ok + b"\r\n"), ""),
        "header": (replies.endless(ok + b"X: ", lots), "the headers are over the limit"),
        "noise": (raw(bytes(range(256))), "the reply is not HTTP"),
        "moved": (redirect(f"http://{trial.forbidden_host}/", 307), "redirects are not followed"),
        "busy": (Reply("", 429, {"Retry-After": "9" * 5000}), "HTTP 429"),
    }
    if effort(False, True):
        receivers["silent"] = (replies.silence, "no answer in")
        receivers["hints"] = (replies.dripping(b"", b"HTTP/1.1 103 Hi\r\n\r\n"), "no answer in")
    site = trial.new_site()
    for name, (reply, _) in receivers.items():
        site[f"/{name}"] = reply
        add_webhook(name, f"{site.url}/{name}")
    trial.run([])
    out, err = trial.cli("webhooks", "deliver", code=1)
    problems = dict(re.findall(r'Webhook "(\w+)": (.*)', out + err))
    for name, (_, says) in receivers.items():
        assert says in problems.get(name, "") and (name in problems) == bool(says), problems
    ids = {
        name: {one.headers["webhook-id"] for one in site.seen if one.path == f"/{name}"}
        for name in receivers
    }
    assert ids["good"] and ids["good"] == ids["bomb"] == ids["endless"] == ids["drip"]
    tally["hostile webhook receivers"] += len(receivers)
