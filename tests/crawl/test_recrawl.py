import pytest

import thresher
from thresher.home import Home
from thresher.model.run import Options
from thresher.runtime.local_run import Caller, execute

from support import shop
from support.ageing import age
from support.site import Reply, links

HOUR, DAY = 3600, 86_400
CRAWL, DISCOVER = Options(only_due=True, scheduled=True), Options("discover", scheduled=True)


def scheduled(source, site, options=CRAWL):
    site.seen.clear()
    return execute(Home.find(), thresher.load(source), options, Caller())


def revisit_hours(project):
    found = project.sql("SELECT url, revisit FROM thresher_pages WHERE revisit IS NOT NULL")
    return {url.rpartition("/")[2]: seconds / HOUR for url, seconds in found}


def test_a_page_that_changes_comes_round_sooner_within_bounds(project, site, each_database):
    shop.stock(site, 2)
    source = project.source(
        site, pages=shop.pages_with(every="8h", revisit={"min": "3h", "max": "16h"})
    )
    seen = []
    for price in range(3):
        shop.change(site, [1], price=price)
        thresher.run(source, due=True)
        seen.append(revisit_hours(project))
        age(DAY)
    assert seen == [{"1": 8, "2": 8}, {"1": 4, "2": 12}, {"1": 3, "2": 16}]


def test_only_what_is_extracted_moves_a_fingerprint(project, site):
    shop.stock(site, 3)
    source = project.source(site, pages=shop.pages_with(follow="aside a"), fetch={"retries": 0})
    thresher.run(source)
    shop.change(site, [1], price="1.500", more="<aside><a href=/p/2>At 12:01</a></aside>")
    site["/p/2"], site["/p/3"] = 500, shop.page(3, price="ask")
    assert thresher.run(source).changed_pages == 0
    shop.stock(site, 3)
    shop.change(site, [2], price="9")
    assert thresher.run(source).changed_pages == 1


def test_a_page_without_records_goes_by_its_main_text(project, site):
    def article(text, minute):
        around = f"<nav>Menu {minute}</nav><aside>Popular {minute}</aside>"
        return f"{around}<p>{text}</p><p>As of 10:{minute}</p><p>Updated on day {minute}"

    source, changed = project.source(site, pages={"page": {}}), []
    for text, minute in (("Rain", 10), ("Rain", 20), ("Sun", 20)):
        site["/"] = article(text, minute)
        changed.append(thresher.run(source).changed_pages)
    assert changed == [0, 0, 1]


def test_a_failing_page_backs_off_and_is_set_aside(project, site):
    shop.stock(site, 4)
    source = project.source(site, pages=shop.PAGES, schedule="1h")
    thresher.run(source)
    site["/p/1"], asked = 400, []
    for hours in (0, 1, 1, 1, 2, 2, 8, 16, 32, 64, 600):
        age(hours * HOUR)
        summary = scheduled(source, site, Options(scheduled=True))
        asked.append(int("/p/1" in site.paths))
    assert asked == [1, 1, 0, 1, 0, 1, 1, 1, 1, 1, 0]
    assert (summary.backed_off, summary.dead_letters, len(project.prices())) == (1, 1, 4)
    shop.change(site, [1], price="5")
    assert thresher.retry(source).records.updated == 1
    assert scheduled(source, site).pages.not_modified == 5


def test_no_page_backs_off_for_an_outage(project, site):
    shop.stock(site, 3)
    source = project.source(site, pages=shop.PAGES, schedule="1h")
    thresher.run(source)
    shop_pages, site.pages = site.pages, {"*": 403}
    for _ in range(3):
        scheduled(source, site)
    site.pages = shop_pages
    assert scheduled(source, site).pages.not_modified == 4


def test_discovery_fetches_only_what_is_new(project, site, each_database):
    shop.stock(site, 3)
    source = project.source(site, pages=shop.PAGES, schedule={"every": "1d", "discover": "1h"})
    thresher.run(source)
    shop.stock(site, 4)
    site["/"] = links("/p/3", "/p/4")
    records = scheduled(source, site, DISCOVER).records
    assert (site.paths, records.created, len(project.prices())) == (["/", "/p/4"], 1, 4)


def test_a_quiet_feed_is_read_less_often(project, site):
    shop.stock(site, 1)
    site["/feed"] = f"<rss><channel><item><link>{site.url}/p/1</link></item></channel></rss>"
    keys = {"feeds": f"{site.url}/feed", "schedule": {"every": "1d", "discover": "1h"}}
    source, asked = project.source(site, pages=shop.PAGES, **keys), []
    for _ in range(4):
        scheduled(source, site, DISCOVER)
        asked.append("/feed" in site.paths)
        age(HOUR)
    assert asked == [True, True, False, True]


@pytest.mark.parametrize("broken", [1, 50])
def test_a_few_doubtful_pages_make_a_crawl_look_at_more(project, site, broken):
    shop.stock(site, 50)
    source = project.source(site, pages=shop.pages_with(every="1d"), schedule="1h")
    thresher.run(source)
    project.sql("UPDATE thresher_pages SET due_at = 0 WHERE url LIKE '%/p/1'")
    shop.change(site, range(1, broken + 1), brand="")
    assert scheduled(source, site).held == (broken == 50)
    assert len(set(site.paths)) == (51 if broken == 50 else 42)
    # What a held run read is asked for again, and not published as if it were known.
    shop.stock(site, 50)
    assert scheduled(source, site).published
    assert broken == 1 or sum(bool(row["brand"]) for row in thresher.records("shop")) == 50


def test_unblocking_ends_a_wait_that_a_host_asked_for(project, site):
    site["/"] = Reply("", 429, {"Retry-After": "86400"})
    assert thresher.run(project.source(site)).gave_up
    assert project.json("hosts")[0]["until"]
    site.stock(1)
    project.cli("unblock", site.host)
    assert thresher.run("shop").status == "ok"


def test_what_discovery_finds_on_a_redesigned_site_is_held_too(project, site):
    shop.stock(site, 25)
    source = project.source(site, pages=shop.PAGES)
    thresher.run(source)
    shop.stock(site, 25, price="0")
    assert thresher.run(source).held
    shop.stock(site, 26, price="0")
    assert (scheduled(source, site, DISCOVER).held, len(project.prices())) == (True, 25)


def test_pages_that_back_off_still_count_against_health(project, site):
    shop.stock(site, 6)
    source = project.source(site, pages=shop.PAGES, schedule="1h")
    thresher.run(source)
    site["/p/1"] = site["/p/2"] = 400
    assert [scheduled(source, site).backed_off for _ in range(3)] == [0, 0, 2]
    assert thresher.status("shop")["health"] == "degraded"


def test_a_trial_run_of_a_copy_leaves_the_schedule_alone(project, site):
    shop.stock(site, 1)
    project.cli("add", project.source(site, schedule="1h"))
    copy = project.source(site).rename("try.yaml")
    copy.write_text(copy.read_text().replace("{", '{"name": "shop",', 1))
    original = project.source(site, schedule="1h")
    assert str(original) in project.cli("run", copy).stderr
    assert project.sql("SELECT path FROM thresher_sources") == [(str(original),)]
