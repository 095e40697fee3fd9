"""The rules of a run, on each database."""

import time

import pytest

import thresher
from thresher.api.tables import conflicts

from support.project import SHOP_PAGES, counts
from support.site import Reply, links, product, redirect

pytestmark = pytest.mark.usefixtures("each_database")

THREE = {"S1": "1.00", "S2": "1.00", "S3": "1.00"}
ROWS = {
    "listing": {
        "record": {"each": "li", "key": "sku", "fields": SHOP_PAGES["product"]["record"]["fields"]}
    }
}


def listing(*rows):
    return "".join(
        f'<li><b class="sku">{sku}</b><i class="price">{price}</i></li>' for sku, price in rows
    )


@pytest.fixture
def shop(project, site):
    site.stock(3)
    source = project.source(site, fetch={"retries": 0})
    summary = thresher.run(source)
    assert (summary.status, counts(summary.records)) == ("ok", {"created": 3})
    return source


def test_a_second_run_counts_each_kind_of_change(project, site, shop):
    site["/"] = links("/p/1", "/p/2", "/p/4")
    site["/p/1"] = product("S1", "1.0000") + "<aside>Only the sidebar is new</aside>"
    site["/p/2"], site["/p/4"] = product("S2", "2.00"), product("S4")
    summary = thresher.run(shop)
    assert counts(summary.records) == {"created": 1, "updated": 1, "unchanged": 1, "removed": 1}
    assert project.prices() == {"S1": "1.0000", "S2": "2.00", "S4": "1.00"}
    history = project.sql("SELECT key, change, until FROM thresher_versions ORDER BY key, since")
    assert [(key[2:4], change, bool(until)) for key, change, until in history] == [
        ("S1", "created", True),
        ("S1", None, False),
        ("S2", "created", True),
        ("S2", "updated", False),
        ("S3", "created", True),
        ("S4", "created", False),
    ]


def test_a_page_that_is_gone_loses_its_record_and_one_that_fails_keeps_it(project, site, shop):
    site["/p/1"], site["/p/2"] = 410, 500
    summary = thresher.run(shop)
    assert counts(summary.pages) == {"not_modified": 2, "gone": 1, "failed": 1}
    assert (summary.status, summary.kept, summary.records.removed) == ("partial", 1, 1)
    site["/p/2"] = product("S2")
    assert counts(thresher.run(shop).records) == {"unchanged": 2}


@pytest.mark.parametrize(
    "failure",
    [500, 404, Reply("<title>Just a moment...</title>"), redirect("/broken")],
    ids=["error", "gone", "challenge", "redirect"],
)
def test_a_failed_listing_keeps_its_links(project, site, shop, failure):
    site["/"], site["/broken"], site["/p/3"] = failure, 500, product("S3", "3.00")
    summary = thresher.run(shop)
    assert (summary.status, summary.dead_letters, summary.records.removed) == ("partial", 1, 0)
    assert project.prices() == THREE | {"S3": "3.00"}


def test_a_redirect_to_a_login_page_removes_nothing(project, site, shop):
    site["/p/1"], site["/p/login"] = redirect("/p/login"), "<form>Sign in</form>"
    for _ in range(2):
        assert thresher.run(shop).status == "partial"
        assert project.prices() == THREE


def test_a_new_listing_that_fails_may_hold_what_is_missing(project, site, shop):
    site["/"], site["/page-2"] = links("/p/1", "/page-2"), 500
    assert thresher.run(shop).records.removed == 0
    assert project.prices() == THREE


def test_a_row_that_turns_invalid_keeps_its_version_marked_stale(project, site, shop):
    def stale():
        return [row["sku"] for row in thresher.records("shop", provenance=True) if row["_stale"]]

    site["/p/2"] = product("S2", "ask us")
    assert counts(thresher.run(shop).records) == {"unchanged": 2, "rejected": 1}
    assert (project.prices(), stale()) == (THREE, ["S2"])
    site["/p/2"] = product("S2")
    assert counts(thresher.run(shop).records) == {"unchanged": 3}
    assert stale() == []


def test_a_page_with_an_unreadable_key_removes_nothing_for_as_long_as_it_lasts(project, site):
    source = project.source(site, pages=ROWS)
    for rows, expected in [
        ([("A", 1), ("B", 1), ("C", 1)], {"A": "1", "B": "1", "C": "1"}),
        ([("A", 2), ("", 1)], {"A": "2", "B": "1", "C": "1"}),
        ([("A", 3), ("", 2)], {"A": "3", "B": "1", "C": "1"}),
        ([("A", 3), ("B", 1)], {"A": "3", "B": "1"}),
    ]:
        site["/"] = listing(*rows)
        thresher.run(source)
        assert project.prices() == expected


def test_nothing_valid_fails_and_publishes_nothing_unless_the_page_says_it_is_empty(project, site):
    source = project.source(site, pages={"listing": ROWS["listing"] | {"empty_if": ".none"}})
    site["/"] = listing(("A", 1))
    thresher.run(source)
    site["/"] = "<div>A redesign</div>"
    summary = thresher.run(source)
    assert (summary.status, summary.published, project.prices()) == ("failed", False, {"A": "1"})
    site["/"] = '<p class="none">No products</p>'
    assert (thresher.run(source).status, project.prices()) == ("ok", {})


@pytest.mark.parametrize("late", ["/p/1", "/p/2"])
def test_pages_that_disagree_resolve_the_same_way_whichever_comes_first(project, site, late):
    site["/"] = links("/p/1", "/p/2", "/p/3")
    site["/p/1"], site["/p/2"], site["/p/3"] = (product("S", price) for price in ("5", "7", "5.0"))
    page = site.pages[late]
    site[late] = lambda request: time.sleep(0.2) or page
    summary = thresher.run(project.source(site))
    assert (counts(summary.records), summary.conflicts) == ({"created": 1, "duplicate": 2}, 1)
    [conflict] = conflicts("shop")
    assert (conflict["key"], conflict["field"], conflict["value"]) == ("S", "price", 5)
    assert conflict["others"] == [{"url": f"{site.url}/p/2", "value": 7}]


def test_a_record_stays_while_any_page_gives_it(project, site, shop):
    site["/p/2"] = product("S1", "2.00")
    thresher.run(shop)
    site["/p/1"] = 404
    assert thresher.run(shop).records.removed == 0
    urls = {row["sku"]: row["_url"] for row in thresher.records("shop", provenance=True)}
    assert urls == {"S1": f"{site.url}/p/2", "S3": f"{site.url}/p/3"}


def test_append_mode_removes_nothing_and_takes_the_newest_word(project, site):
    site.stock(2)
    source = project.source(site, mode="append")
    thresher.run(source)
    site["/"], site["/p/9"] = links("/p/9"), product("S1", "9")
    assert counts(thresher.run(source).records) == {"updated": 1}
    assert counts(thresher.replay(source).records) == {"unchanged": 2, "duplicate": 1}
    assert project.prices() == {"S1": "9", "S2": "1.00"}


def test_an_untracked_field_is_kept_current_but_is_no_change(project, site):
    record = {"key": "sku", "fields": {"sku": ".sku", "price": {"css": ".price", "track": False}}}
    source = project.source(site, pages={"page": {"record": record}})
    for price, expected in (("1", {"created": 1}), ("2", {"unchanged": 1})):
        site["/"] = product("S", price)
        assert counts(thresher.run(source).records) == expected
        assert project.prices() == {"S": price}


def test_limit_and_url_end_for_good_and_remove_nothing(project, site, shop):
    site["/"], site["/p/1"] = links("/p/1", "/p/2"), product("S7")
    limited = thresher.run(shop, limit=2)
    assert (limited.pages.done, limited.pages.pending, limited.succeeded) == (2, 1, True)
    site.seen.clear()
    site["/p/2"] = product("S2", "2")
    assert counts(thresher.run(shop, url=f"{site.url}/p/2").records) == {"updated": 1}
    assert (site.paths, project.prices()) == (["/p/2"], THREE | {"S2": "2", "S7": "1.00"})
    full = thresher.run(shop)
    assert (full.resumed, full.records.removed) == (False, 2)


def test_a_dry_run_stores_nothing(project, site, shop):
    def everything():
        kept = "sources revisions runs jobs attempts skips pages segments captures extractions"
        kept += " parts dead_letters publications published_pages versions events"
        rows = [
            sorted(project.sql(f"SELECT * FROM thresher_{name}"), key=repr) for name in kept.split()
        ]
        return rows, sorted(project.home.glob("archive/*/*"))

    before = everything()
    site["/p/1"], site["/p/2"] = product("S1", "5"), product("S2", "?")
    summary = thresher.run(shop, dry_run=True)
    assert counts(summary.records) == {"updated": 1, "unchanged": 1, "rejected": 1}
    assert (summary.published, summary.dead_letters) == (False, 1)
    assert thresher.run(project.source(site, "new"), dry_run=True).records.created == 2
    assert everything() == before


def test_depth_counts_the_shortest_path_even_if_it_is_the_slowest(project, site):
    site["/"] = links("/slow", "/a")
    site["/slow"] = lambda request: time.sleep(0.7) or links("/hub")
    site["/a"], site["/b"], site["/hub"] = links("/b"), links("/hub"), links("/p/1", "/far")
    site["/p/1"], site["/far"] = product("S1"), links("/p/2")
    summary = thresher.run(project.source(site, depth=3))
    assert (project.prices(), summary.skipped) == ({"S1": "1.00"}, {"past depth": 1})
    assert len(site.paths) == len(set(site.paths))


def test_awkward_text_spoils_no_batch(project, site):
    site["/"] = Reply(
        r'[{"k": "a\u0000b", "v": "\ud800"}, {"k": "c", "v": NaN}]',
        headers={"Content-Type": "application/json"},
    )
    record = {"each": {"json": "@"}, "key": "k", "fields": {"k": {"json": "k"}, "v": {"json": "v"}}}
    thresher.run(project.source(site, pages={"page": {"record": record}}))
    assert sorted(project.sql("SELECT * FROM shop")) == [("a\ufffdb", "\ufffd"), ("c", "NaN")]
