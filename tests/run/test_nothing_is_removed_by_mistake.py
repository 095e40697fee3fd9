"""Sequences of runs in which a record could be lost while the run reports success."""

import copy
import time
from pathlib import Path

import pytest

import thresher

from support.project import SHOP_PAGES, counts
from support.site import Reply, links, product, redirect

THREE = {"S1": "1.00", "S2": "1.00", "S3": "1.00"}


def with_record(**keys):
    pages = copy.deepcopy(SHOP_PAGES)
    pages["product"]["record"] |= keys
    return pages


@pytest.fixture
def shop(project, site):
    site.stock(3)
    source = project.source(site, fetch={"retries": 0})
    thresher.run(source)
    return source


def test_a_cookie_gate_that_pages_share_loses_none_of_them(project, site, each_database, shop):
    def gated(page):
        return lambda request: page if request.headers["Cookie"] else redirect("/gate")

    site.pages |= {path: gated(page) for path, page in site.pages.items() if "/p/" in path}
    site["/gate"] = redirect("/p/1", **{"Set-Cookie": "seen=1; Path=/"})
    assert (thresher.run(shop).status, project.prices()) == ("ok", THREE)
    assert (thresher.replay(shop).status, project.prices()) == ("ok", THREE)


def test_a_detour_keeps_a_record_and_a_permanent_move_does_not(project, site, shop):
    site["/p/2"], site["/p/3"] = redirect("/login"), redirect("/", 301)
    site["/login"] = "<p>Please sign in</p>"
    assert thresher.run(shop).status == "partial"
    assert sorted(project.prices()) == ["S1", "S2"]
    assert [letter["url"] for letter in project.dead()] == [f"{site.url}/p/2"]


def test_a_start_that_redirects_to_a_known_404_fails(project, site):
    site.stock(2)
    site["/other"] = links("/p/1", "/missing")
    source = project.source(site, start=[f"{site.url}/", f"{site.url}/other"])
    thresher.run(source)
    site["/"] = lambda request: time.sleep(0.5) or redirect("/missing", 301)
    assert (thresher.run(source).status, len(project.prices())) == ("partial", 2)


def test_a_202_is_not_the_page(project, site, shop):
    site["/"] = Reply("<p>Come back soon</p>", 202)
    assert (thresher.run(shop).status, project.prices()) == ("partial", THREE)


def test_a_new_page_that_keeps_failing_holds_removal_until_it_is_dismissed(project, site, shop):
    site["/"], site["/page-2"] = links("/p/1", "/page-2"), 500
    for _ in range(2):
        assert "has never been read" in thresher.run(shop).notes[0]
        assert project.prices() == THREE
    thresher.dismiss(shop)
    assert thresher.run(shop).records.removed == 2


def test_a_page_that_always_failed_holds_nothing(project, site):
    site.stock(2)
    site["/"], site["/private"] = links("/p/1", "/p/2", "/private"), 403
    source = project.source(site)
    thresher.run(source)
    site["/"] = links("/p/1", "/private")
    assert thresher.run(source).records.removed == 1


def test_a_challenge_page_does_not_displace_the_last_capture(project, site, shop):
    site["/p/2"] = "<title>Just a moment...</title>"
    thresher.run(shop)
    fields = {"sku": ".sku", "price": {"value": "2"}}
    thresher.replay(project.source(site, pages=with_record(fields=fields)))
    assert (project.prices(), len(project.dead())) == (dict.fromkeys(THREE, "2"), 1)


def test_a_renamed_table_stays_until_a_full_run_has_filled_the_new_one(project, site, shop):
    renamed = project.source(site, pages=with_record(table="items"))
    assert thresher.run(renamed, url=f"{site.url}/p/1").tables == {"items": 1, "shop": 3}
    assert thresher.run(renamed).tables == {"items": 3}


def test_a_new_key_moves_the_published_records(project, site, each_database):
    site.stock(3)
    thresher.run(project.source(site, mode="append"))
    site["/"] = links("/p/1")
    summary = thresher.run(
        project.source(site, mode="append", pages=with_record(key=["price", "sku"]))
    )
    assert (counts(summary.records), summary.tables) == ({"unchanged": 1}, {"shop": 3})
    unknown = with_record(key="url", fields={"url": {"page": "url"}})
    with pytest.raises(thresher.UsageError, match="published records lack"):
        thresher.run(project.source(site, mode="append", pages=unknown))


def test_in_append_mode_a_failing_page_does_not_bring_back_its_old_value(project, site):
    site.stock(1)
    source = project.source(site, mode="append", fetch={"retries": 0})
    thresher.run(source)
    site["/"], site["/p/1"], site["/p/2"] = links("/p/1", "/p/2"), 500, product("S1", "2")
    for again in (thresher.run, thresher.retry, thresher.replay):
        again(source)
        assert project.prices() == {"S1": "2"}


def test_the_same_name_for_another_site_is_refused(project, new_site, shop):
    Path("other").mkdir()
    with pytest.raises(thresher.UsageError, match="its own `name`"):
        thresher.run(project.source(new_site(), "other/shop"))


def test_an_export_never_replaces_the_database(project, shop):
    with pytest.raises(thresher.UsageError, match="thresher's own"):
        thresher.export(shop, project.home / "thresher.db", format="csv")
