"""Deciding and queueing, at times that the test names. Runs are rows here, and fetch nothing."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from sqlalchemy import insert, update

import thresher
from thresher.api import scheduling
from thresher.home import Home
from thresher.model.run import Options
from thresher.model.summary import Summary
from thresher.runtime import firings
from thresher.runtime.definitions import Watcher
from thresher.runtime.dispatcher import Dispatcher
from thresher.runtime.status import Log
from thresher.store import runs, schema, sources
from thresher.store.leases import new_owner
from thresher.store.runtime import tasks

from support.desk import DAY, HOUR, Desk
from support.nodes import add_node
from support.scheduling import take

CRAWLED = {"a": {"every": "1d"}}
on_both = pytest.mark.usefixtures("each_database")


@pytest.fixture
def desk(project):
    with Home.find().open() as database:
        yield Desk(project.folder, database)


def test_an_interval_starts_at_once_and_does_not_drift(desk):
    desk.add(schedule="1h")
    desk.start = int(time.time()) + 1
    for hour in range(3):
        assert desk.tick(hour * HOUR + 2 * bool(hour)) == "full"
        with desk.database.write() as conn:
            tasks.remove(conn, tasks.ready(conn, 0)[0])
        desk.record(hour * HOUR + 20, Options(scheduled=True))
        assert desk.tick((hour + 1) * HOUR - 1) is None


@on_both
def test_an_interval_counts_from_a_run_by_hand_but_not_from_a_lesser_one(desk):
    desk.add(schedule="1h")
    desk.record(0, Options())
    assert desk.next(1) == HOUR
    desk.record(60, Options(only_due=True))
    for lesser in (Options("limit", 5), Options("discover"), Options(dry_run=True)):
        desk.record(120, lesser)
    desk.record(180, Options(), "aborted")
    assert desk.next(200) == HOUR + 60


def test_missed_ticks_make_one_run_as_do_those_during_a_long_run(desk):
    desk.add(schedule="1h")
    desk.record(0, Options())
    assert desk.tick(10.9 * HOUR) == "full"
    assert desk.run(10.9 * HOUR) == Options("full", scheduled=True)
    assert (desk.next(11 * HOUR), desk.queued()) == (11.9 * HOUR, None)
    desk.tick(12 * HOUR)
    long = desk.take()
    ran = desk.record(12 * HOUR, long.options)
    assert [desk.tick(hour * HOUR) for hour in (13, 14, 15)] == ["full"] * 3
    assert desk.take() is None
    desk.settle(long, ran)
    desk.run(15 * HOUR + 1)
    assert desk.take() is None


@pytest.mark.parametrize(
    ("keys", "offset"),
    [
        ({"schedule": "30 6 * * *"}, "+00"),
        ({"schedule": "30 6 * * *", "timezone": "Asia/Tokyo"}, "+09"),
        ({"schedule": {"cron": "30 6 * * *", "timezone": "Asia/Dubai"}, "timezone": "UTC"}, "+04"),
    ],
)
def test_cron_waits_for_its_first_firing_in_its_zone(desk, keys, offset):
    desk.add(**keys)
    first = datetime.fromisoformat(scheduling.schedules()[0]["next"]).timestamp()
    assert 0 < first - time.time() <= DAY
    assert (first - datetime.fromisoformat(f"2026-01-01T06:30{offset}").timestamp()) % DAY == 0
    desk.start = first
    assert (desk.tick(-1), desk.tick(0), desk.next(3.5 * DAY)) == (None, "full", 4 * DAY)


@on_both
def test_full_crawl_and_discovery_each_have_their_cadence(desk):
    desk.add(pages=CRAWLED, schedule={"every": "1h", "full": "3h", "discover": "30m"})
    done = []
    for seconds in range(0, 3 * HOUR + 1, 900):
        if kind := desk.tick(seconds):
            done.append((seconds / HOUR, kind, desk.run(seconds)))
    full, crawl = Options(scheduled=True), Options(only_due=True, scheduled=True)
    discover = Options("discover", scheduled=True)
    assert done == [
        (0, "full", full),
        (0.5, "discover", discover),
        (1, "crawl", crawl),
        (1.5, "discover", discover),
        (2, "crawl", crawl),
        (2.5, "discover", discover),
        (3, "full", full),
    ]


@on_both
def test_discovery_follows_its_live_feeds_within_bounds(desk):
    desk.add(feeds="https://shop.example/feed", schedule={"discover": "1h"})
    first = desk.record(0, Options()).run
    assert desk.next(1, "discover") == HOUR
    page = {"source_id": 1, "url": "", "depth": 0, "outcome": "ok", "streak": 0, "due_at": 1}
    with desk.database.write() as conn:
        conn.execute(update(schema.runs).values(complete=True))
        for name, kind, seen in ((b"feed", "_feed", first), (b"old", "_feed", 0), (b"a", "a", 9)):
            own = {"id": name, "page_kind": kind, "seen_run": seen}
            conn.execute(insert(schema.pages).values(page | own))
        dated = {"id": b"dated", "page_kind": "_sitemap", "seen_run": first, "lastmod": "2020"}
        conn.execute(insert(schema.pages).values(page | dated))
    for due, expected in ((2 * HOUR, 2 * HOUR), (60, HOUR / 4), (DAY, 4 * HOUR)):
        with desk.database.write() as conn:
            feed = update(schema.pages).where(schema.pages.c.id == b"feed")
            conn.execute(feed.values(due_at=desk.start + due))
        desk.record(0, Options("discover", scheduled=True))
        assert desk.next(1, "discover") == expected


def test_by_hand_goes_before_full_then_crawl_then_discovery(desk):
    for second, (name, keys) in enumerate(
        {
            "discover": {"schedule": {"discover": "1h"}},
            "crawl": {"schedule": "1h", "pages": CRAWLED},
            "full": {"schedule": "1h"},
        }.items()
    ):
        desk.add(name, **keys)
        assert desk.tick(second, name) == name
    scheduling.enqueue(desk.write("hand"), due=True)
    taken = [(one.kind, one.by_hand) for one in iter(desk.take, None)]
    assert taken == [("crawl", True), ("full", False), ("crawl", False), ("discover", False)]


@on_both
def test_requests_coalesce_into_the_greater(desk):
    path = desk.write()
    asked = [scheduling.enqueue(path, due=due)[1:] for due in (True, False, True)]
    assert asked == [("crawl", False, False), ("full", True, False), ("full", True, False)]
    assert (desk.take().options, desk.take()) == (Options("full"), None)
    with desk.database.write() as conn:
        add_node(conn, "scheduler", desk.owner)
    assert scheduling.enqueue("shop")[1:] == ("full", False, True)


@on_both
def test_a_request_waits_for_a_live_run_and_is_dropped_if_a_later_one_did_its_work(desk):
    desk.add(schedule="1h")
    desk.tick(0)
    desk.record(-1, Options(), "running")
    assert (desk.take(), desk.queued()) == (None, "full")
    with desk.database.write() as conn:
        runs.end(conn, 1, Summary("shop", 1, "ok"))
    desk.settle(desk.take())
    desk.record(5, Options())
    assert (desk.take(), desk.queued()) == (None, None)


def test_a_resumed_crawl_does_not_do_for_a_full_run(desk):
    scheduling.enqueue(desk.write())
    desk.settle(desk.take(), desk.record(0, Options(only_due=True))._replace(resumed=True))
    assert desk.queued() == "full"


@on_both
def test_pause_drops_ticks_and_keeps_requests_by_hand_and_resume_owes_one_run(desk):
    desk.add(schedule="1d")
    desk.tick(0)
    scheduling.pause("shop")
    assert (desk.queued(), desk.tick(10)) == (None, None)
    scheduling.resume("shop")
    assert desk.tick(20) == "full"
    under_way = desk.take()
    scheduling.pause("shop")
    desk.settle(under_way, desk.record(20, under_way.options))
    assert desk.tick(5.5 * DAY) is None
    scheduling.resume("shop")
    assert desk.tick(5.5 * DAY) == "full"
    desk.run(5.5 * DAY)
    assert desk.tick(6 * DAY) is None
    scheduling.enqueue("shop")
    scheduling.pause("shop")
    assert desk.take().by_hand


def test_a_run_that_keeps_dying_backs_off_until_it_is_asked_for_or_succeeds(desk):
    scheduling.enqueue(desk.write())
    waits = []
    for _ in range(10):
        waits.append(desk.settle(desk.take(), error="it died"))
        [row] = scheduling.schedules()
        assert (row["error"], row["queued"]) == ("it died", "full")
        if waits[-1]:
            assert (desk.take(), bool(row["retry_at"])) == (None, True)
            scheduling.enqueue("shop")
    assert waits == [0, 30, 60, 120, 240, 480, 960, 1920, 3600, 3600]
    desk.run(0)
    assert scheduling.schedules() == []


@on_both
def test_only_a_dead_schedulers_request_is_taken_back(desk):
    scheduling.enqueue(desk.write())
    with desk.database.write() as conn:
        add_node(conn, "scheduler", desk.owner)
    first, other = desk.take(), Dispatcher(desk.database, new_owner(), Log())
    other.reclaim(trust_leases=True)
    assert desk.queued() is None
    with desk.database.write() as conn:
        conn.exec_driver_sql("UPDATE thresher_leases SET lease_until = 0")
    other.reclaim(trust_leases=False)
    assert desk.queued() is None
    other.reclaim(trust_leases=True)
    assert desk.queued() == "full" and take(desk.database, new_owner())
    assert desk.settle(first, error="a frozen scheduler woke") is None
    assert desk.queued() is None


@on_both
def test_racing_schedulers_fire_and_take_each_request_once(desk):
    for number in range(8):
        desk.add(f"s{number}", schedule="1h")

    def race(_):
        firings.queue_due_runs(desk.database)
        owner = new_owner()
        return [one.source_id for one in iter(lambda: take(desk.database, owner), None)]

    with ThreadPoolExecutor(4) as pool:
        taken = [one for some in pool.map(race, range(4)) for one in some]
    assert sorted(taken) == list(range(1, 9))
    assert not any(desk.queued(f"s{number}") for number in range(8))


def test_only_an_edited_file_is_read_again(desk):
    desk.add("other", schedule="1h")
    desk.add(schedule="1h")
    desk.record(0, Options())
    watcher = Watcher(desk.database)
    assert (len(list(watcher.refresh())), list(watcher.refresh())) == (2, [])
    desk.write(schedule="2h")
    assert (list(watcher.refresh()), desk.next(1)) == ([("shop", None)], 2 * HOUR)
    desk.write(schedule="soon")
    assert "shop.yaml:1: schedule: expected" in dict(watcher.refresh())["shop"]
    assert desk.tick(2 * HOUR) == "full"
    path = desk.write(schedule="2h", enabled=False)
    assert (list(watcher.refresh()), desk.tick(DAY)) == ([("shop", None)], None)
    with pytest.raises(thresher.ThresherError, match="parked"):
        scheduling.enqueue("shop")
    path.unlink()
    assert "stored copy" in dict(watcher.refresh())["shop"]
    assert desk.tick(2 * DAY) is None
    desk.write("other", schedule="1h").write_text(
        desk.write("new").read_text()[:-1] + ',"name":"x"}'
    )
    assert 'is now the source "x"' in dict(watcher.refresh())["other"]


def test_add_refuses_a_taken_name_and_adds_all_or_none(desk):
    desk.add()
    twin = desk.write("twin", start="https://other.example/")
    twin.write_text(twin.read_text()[:-1] + ', "name": "shop"}')
    with pytest.raises(thresher.UsageError, match="already the name"):
        scheduling.add(desk.write("fine"), twin)
    with pytest.raises(thresher.UsageError, match="both called"):
        scheduling.add("shop.yaml", twin)
    with desk.database.read() as conn:
        assert sources.names(conn) == ["shop"]
