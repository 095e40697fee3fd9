import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import thresher
from thresher.api import budget, scheduling
from thresher.home import Home
from thresher.ops.monitoring import queries
from thresher.runtime import firings
from thresher.store.outbox import consumers, producer

from support.ageing import age
from support.nodes import add_node
from support.project import SHOP_PAGES, wait_until
from support.providers import Scrapfly, only_via
from support.scraping import scrape
from support.site import in_turn, links, product


def totals(found):
    return [
        sample
        for sample in found.samples
        if sample.name.startswith("thresher_") and "_total" in sample.name
    ]


def test_totals_are_what_the_site_saw_and_outlive_gc(project, site, each_database):
    site.stock(12)
    site["/p/1"], site["/p/2"], site["/p/3"] = in_turn(500, product("S1")), 404, 400
    site["/p/4"] = product("S4", "ask")
    path = project.source(site, checks={"max_rejected": "50%"})
    first = thresher.run(path)
    found = scrape()
    outcomes = {"fetched": 11, "retry": 1, "gone": 1, "failed": 1}
    assert found.by("outcome", "fetches_total", source="shop", level="http") == outcomes
    assert found("fetch_duration_seconds_count") == len(site.requests) == 14
    [(seconds,)] = project.sql("SELECT sum(seconds) FROM thresher_attempts")
    assert found("fetch_duration_seconds_sum") == pytest.approx(seconds, abs=1e-4)
    [(quick,)] = project.sql("SELECT count(*) FROM thresher_attempts WHERE seconds <= 0.05")
    assert found("fetch_duration_seconds_bucket", le="0.05") == quick
    assert found.by("result", "jobs_total", kind="crawl") == {"fetched": 11, "gone": 1, "failed": 1}
    assert found.by("result", "records_total") == {"created": 9, "rejected": 1}
    assert found.by("status", "runs_total") == {first.status: 1}
    assert found("runs_total", status="failed") == 0
    events = project.sql("SELECT type, count(*) FROM thresher_events GROUP BY type")
    assert found.by("type", "events_total") == dict(events)

    thresher.run(path, dry_run=True)
    assert totals(scrape()) == totals(found)
    thresher.run(path)
    thresher.run(path)
    before = scrape()
    assert before("fetches_total", outcome="not_modified") > 0
    age(400 * 86_400)
    freed = thresher.gc()
    assert freed["jobs"] and freed["events"]
    assert totals(scrape()) == totals(before)


def test_a_page_that_is_read_later_is_one_fetch_and_one_job(project, site):
    site["/"] = "<title>T</title><article><p>" + "Words to read. " * 40
    thresher.run(project.source(site, pages={"p": {"record": {"fields": {"t": {"page": "text"}}}}}))
    found = scrape()
    assert found.by("outcome", "fetches_total") == {"fetched": 1}
    assert found.by("kind", "jobs_total") == {"crawl": 1}
    thresher.replay("shop")
    assert scrape().by("kind", "jobs_total") == {"crawl": 1, "scrape": 1}


def test_a_download_counts_as_one(project, site):
    site["/"], site["/terms.txt"] = '<a href="/terms.txt">Terms</a>', "The terms."
    fields = {"terms": {"css": "a", "attr": "href", "type": "file"}}
    thresher.run(project.source(site, pages={"p": {"record": {"fields": fields}}}))
    assert scrape().by("kind", "jobs_total") == {"crawl": 1, "download": 1}


def test_a_held_run_counts_once_and_its_records_when_it_is_published(project, site):
    site.stock(3)
    thresher.run(path := project.source(site))
    thresher.quarantine("shop")
    site.stock(4)
    held = thresher.run(path)
    found = scrape()
    assert (found("held_runs"), found("runs_total")) == (1, 2)
    assert found.by("result", "records_total") == {"created": 3}
    thresher.publish(held.run)
    found = scrape()
    assert (found("held_runs"), found("runs_total")) == (0, 2)
    assert found.by("result", "records_total") == {"created": 4, "unchanged": 3}


def test_a_run_under_way_and_then_aborted(project, site, each_database, monkeypatch):
    released = threading.Event()
    site["/"] = links(*(f"/p/{number}" for number in range(100)))
    site["*"] = lambda request: product("S") if released.wait(60) else None
    site["/robots.txt"] = 404
    process = project.start("run", project.source(site, fetch={"concurrency": 2}), "--limit", 200)
    wait_until(lambda: len(site.requests) == 3)
    wait_until(lambda: scrape()("running_jobs") == 2)
    found = scrape()
    assert (found("queue_depth", source="shop"), found("running_runs")) == (98, 1)
    monkeypatch.setattr(queries, "MOST_COUNTED", 1)
    assert 0 < scrape()("queue_depth") < 98
    process.terminate()
    process.communicate()
    released.set()
    found = scrape()
    assert found.by("status", "runs_total") == {"aborted": 1}
    assert [found(name) for name in ("queue_depth", "running_jobs", "running_runs")] == [0, 0, 0]


def test_credits_and_budgets(project, site, monkeypatch, one_day):
    site["/"] = only_via("scrapfly", product("S1"))
    pages = {"product": {"record": SHOP_PAGES["product"]["record"]}}
    with Scrapfly().use(monkeypatch) as scrapfly:
        scrapfly.cost = 25
        thresher.run(project.source(site, fetch={"levels": ["http", "scrapfly"]}, pages=pages))
    budget.set_budget("scrapfly", 30)
    found = scrape()
    assert found.by("level", "fetches_total") == {"http": 1, "scrapfly": 1}
    assert found.by("level", "credits_total") == {"scrapfly": scrapfly.billed}
    assert found.by("provider", "budget_spent_credits") == {"scrapfly": 25}
    assert found.by("provider", "budget_limit_credits") == {"scrapfly": 30}


def test_sources_past_the_cap_are_summed(project, site, each_database, monkeypatch):
    site.stock(1)
    for name in ("zoë s", "b", "a"):
        thresher.run(project.source(site, name))
    monkeypatch.setenv("THRESHER_METRICS_SOURCES", "1")
    found = scrape()
    assert found.by("source", "fetches_total") == {"zoë s": 2, "(other)": 4}
    assert found.by("source", "sources", health="ok") == {"zoë s": 1, "(other)": 2}
    assert {sample.labels.get("source") for sample in found.samples} == {None, "zoë s", "(other)"}
    assert site.host not in found.text


def test_what_waits_and_who_is_alive(project, site, each_database):
    scheduling.add(project.source(site, schedule="1h"))
    with Home.find().open() as database:
        firings.queue_due_runs(database)
        with database.write() as conn:
            add_node(conn, "worker", "elsewhere 1 1 a")
            producer.emit(conn, 1, None, "passed", {})
        with database.write() as conn:
            consumers.create(conn, "sink")
        with database.write() as conn:
            producer.emit(conn, 1, None, "waiting", {})
        age(1800)
        with database.write() as conn:
            add_node(conn, "worker")
            add_node(conn, "scheduler")
    project.sql(
        "INSERT INTO thresher_segments (name, source_id, size, state) VALUES "
        "('a', 1, 5, 'sealed'), ('b', 1, 7, 'sealed'), ('c', 1, 9, 'open'), ('d', 1, 9, 'closed')"
    )
    found = scrape()
    assert found.by("state", "workers") == {"alive": 1, "dead": 1}
    assert (found("schedulers"), found("queued_runs", source="shop")) == (1, 1)
    assert (found("upload_backlog_segments"), found("upload_backlog_bytes")) == (2, 12)
    assert found.by("consumer", "consumer_backlog_events") == {"sink": 1}
    assert min(found("consumer_lag_seconds"), found("queue_wait_seconds")) >= 1800
    assert found("schedule_overdue_seconds") == 0
    age(3600)
    assert scrape()("schedule_overdue_seconds") >= 1800
    thresher.pause("shop")
    found = scrape()
    assert (found("schedule_overdue_seconds"), found.by("health", "sources")) == (0, {"paused": 1})


def test_transactions_that_announce_in_opposite_orders_never_wait(project, on_postgres):
    both = threading.Barrier(2)

    def announce(types):
        with database.write() as conn:
            for type in types:
                producer.emit(conn, 1, None, type, {})
                both.wait(20)

    with Home.find().open() as database, ThreadPoolExecutor(2) as pool:
        for _ in range(5):
            list(pool.map(announce, ["ab", "ba"]))
    assert scrape().by("type", "events_total") == {"a": 10, "b": 10}
    assert project.sql("SELECT count(*) FROM thresher_event_counts") == [(4,)]
