"""Work goes on after the clock has been wrong, and nothing is removed for it."""

import pytest

import thresher

from support.ageing import set_clock
from support.fleet import Fleet
from support.reflowing import HOLDING, Shelf, published
from support.site import Reply, product

DAY = 86_400


def clock_finding():
    return next(one for one in thresher.doctor() if one["check"] == "clock")


@pytest.mark.parametrize("has_seen_the_clock", [True, False], ids=["today's home", "an older one"])
def test_a_schedule_goes_on_after_a_fast_clock(project, site, each_database, has_seen_the_clock):
    site.stock(1)
    project.cli("scheduler", project.source(site, schedule="6h"), "--once")
    set_clock(-30 * DAY)
    if not has_seen_the_clock:
        project.sql("DELETE FROM thresher_facts WHERE name = 'clock'")
    assert "run any source" in clock_finding()["remedy"]
    site["/p/1"] = product("S1", "7")
    site.seen.clear()

    assert "chore gc" in project.cli("scheduler", "--once").stderr
    assert (project.prices(), site.seen[0].path) == ({"S1": "7"}, "/robots.txt")
    assert clock_finding()["status"] == "ok"
    assert "run started" not in project.cli("scheduler", "--once").stderr
    set_clock(7 * 3600)
    assert "run started" in project.cli("scheduler", "--once").stderr


def test_a_fleet_goes_on_after_a_fast_clock(project, site, on_postgres, request):
    request.addfinalizer((fleet := Fleet(project.folder)).close)
    site.stock(1)
    thresher.add(project.source(site, schedule="6h"))
    for run, price in enumerate("57", 1):
        site["/p/1"] = product("S1", price)
        worker = fleet.start(THRESHER_HOME=str(project.home))
        project.cli("scheduler", "--once", "--no-runs")
        worker.wait_for(f"run {run} ended ok")
        worker.stop()
        assert project.prices() == {"S1": price}
        set_clock(-30 * DAY)


def test_a_cron_line_that_was_added_by_a_fast_clock_fires_within_its_period(project, site):
    site.stock(1)
    thresher.add(project.source(site, schedule="30 6 * * *"))
    set_clock(-30 * DAY)
    project.cli("scheduler", "--once")
    set_clock(DAY)
    assert "run started" in project.cli("scheduler", "--once").stderr


def test_a_run_goes_on_after_the_clock_goes_back(project, site, each_database):
    site.stock(1)
    source = project.source(site)
    thresher.run(source)
    thresher.enqueue(source)
    set_clock(-DAY)
    site["/p/1"] = product("S1", "7")
    summary = thresher.run(source)
    assert (summary.status, summary.gave_up, project.prices()) == ("ok", {}, {"S1": "7"})
    project.cli("scheduler", "--once")
    assert project.sql("SELECT 1 FROM thresher_tasks") == []


def test_a_wait_that_a_host_asked_for_is_neither_cut_nor_stretched(project, site):
    site["/"] = Reply("", 429, {"Retry-After": "7200"})
    source = project.source(site)
    thresher.run(source)
    set_clock(-DAY)
    site.stock(1)
    assert "Retry-After" in thresher.run(source).gave_up[site.host]
    set_clock(7300)
    assert thresher.run(source).status == "ok"


def test_a_fast_clock_deletes_nothing_until_it_has_run_for_a_day(project, site):
    site.stock(1)
    source = project.source(site)
    for price in "123":
        site["/p/1"] = product("S1", price)
        thresher.run(source)
    count = "SELECT (SELECT count(*) FROM thresher_jobs), count(*) FROM thresher_captures"
    [before] = project.sql(count)
    set_clock(400 * DAY)
    assert "removed nothing" in project.cli("scheduler", "--once").stderr
    assert project.sql(count) == [before]
    set_clock(DAY + 1)
    project.cli("scheduler", "--once")
    assert all(left < were for left, were in zip(*project.sql(count), before, strict=True))


def test_a_fast_clock_confirms_no_doubt(project, site):
    shelf = Shelf(site, "next")
    source = shelf.collected(project, schedule="1h")
    shelf.faults[6] = HOLDING
    for _ in range(2):
        thresher.run(source)
    set_clock(30 * DAY)
    assert "ended partial" in project.cli("scheduler", "--once").stderr
    assert published() == shelf.skus
    set_clock(DAY + 1)
    project.cli("scheduler", "--once")
    assert published() == shelf.skus[:15]


def test_a_fast_clock_lets_no_table_shrink_by_steps(project, site):
    source = project.source(site, schedule="1h", checks={"max_removed": 0.3})
    for count in (20, 19, 18, 17, 16, 15):
        site.stock(count)
        assert thresher.run(source).published
    site.stock(13)
    set_clock(30 * DAY)
    project.cli("scheduler", "--once", code=1)
    assert len(project.prices()) == 15
