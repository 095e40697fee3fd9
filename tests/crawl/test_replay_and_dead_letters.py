import copy

import pytest

import thresher

from support.project import SHOP_PAGES, counts
from support.site import links, product, redirect

pytestmark = pytest.mark.usefixtures("each_database")


def with_fields(**fields):
    pages = copy.deepcopy(SHOP_PAGES)
    pages["product"]["record"]["fields"] |= fields
    return pages


FORGIVING = with_fields(price={"css": ".price", "type": "decimal", "map": {"ask": "0"}})


@pytest.fixture
def shop(project, site):
    site.stock(4)
    site["/p/2"], site["/p/3"] = product("S2", "ask"), 500
    source = project.source(site, fetch={"retries": 1})
    thresher.run(source)
    site.seen.clear()
    return source


def test_replay_uses_no_network_and_repeats_the_result(project, site, shop):
    before = project.dead()
    summary = thresher.replay(shop)
    assert counts(summary.pages) == {"from_archive": 4, "failed": 1}
    assert counts(summary.records) == {"unchanged": 2, "rejected": 1}
    assert [letter["id"] for letter in project.dead()] == [letter["id"] for letter in before]
    assert site.seen == []


def test_an_edit_makes_exactly_its_pages_stale(project, site, shop):
    assert thresher.replay(shop, stale=True).pages.from_archive == 0
    summary = thresher.replay(project.source(site, pages=FORGIVING), stale=True)
    assert (summary.pages.from_archive, summary.records.created) == (3, 1)
    assert [letter["stage"] for letter in project.dead()] == ["fetch"]
    bumped = project.source(site, pages=FORGIVING, version=2)
    assert thresher.replay(bumped, stale=True).pages.from_archive == 4


def test_a_304_extracts_again_after_an_edit(project, site, shop):
    summary = thresher.run(project.source(site, pages=FORGIVING))
    assert (summary.pages.not_modified, project.prices()["S2"]) == (4, "0")


def test_diff_shows_the_changes_and_publishes_nothing(project, site, shop):
    edited = project.source(site, pages=with_fields(price={"value": 2, "type": "decimal"}))
    [result] = project.json("replay", edited, "--diff")
    assert [(row["key"], row["change"], row["fields"]["price"]) for row in result["changes"]] == [
        ("S1", "updated", [1, 2]),
        ("S2", "created", [None, 2]),
        ("S4", "updated", [1, 2]),
    ]
    assert "price: 1.00 -> 2" in project.cli("replay", edited, "--diff").stdout
    assert (project.prices(), len(project.dead())) == ({"S1": "1.00", "S4": "1.00"}, 2)


def test_a_failed_first_run_is_mended_by_replay(project, site):
    site.stock(2)
    site["/"], site["/old"] = links("/p/1", "/old"), redirect("/p/2")
    assert thresher.run(project.source(site, pages=with_fields(sku=".nope"))).status == "failed"
    site.seen.clear()
    assert thresher.replay(project.source(site)).status == "ok"
    assert (sorted(project.prices()), project.dead(), site.seen) == (["S1", "S2"], [], [])


def test_replay_does_not_bring_back_what_was_removed(project, site, shop):
    site["/"] = links("/p/1")
    thresher.run(shop)
    assert counts(thresher.replay(shop).records) == {"unchanged": 1}
    assert project.dead() == []


def test_a_relative_date_counts_from_the_fetch(project, site):
    site["/"] = "<p>2 hours ago</p>"
    record = {"key": "id", "fields": {"id": {"value": 1}, "at": {"css": "p", "type": "datetime"}}}
    source = project.source(site, pages={"page": {"record": record}}, locale="en")
    thresher.run(source)
    [before] = thresher.records(source)
    project.sql("UPDATE thresher_captures SET fetched_at = fetched_at - 7 * 86400")
    thresher.replay(source)
    [after] = thresher.records(source)
    assert (before["at"] - after["at"]).days == 7


def test_a_letter_has_its_reason_value_attempts_and_page(project, site, shop):
    fetch, validate = sorted(
        project.json("dead", "list", "shop"), key=lambda letter: letter["stage"]
    )
    assert (validate["field"], validate["value"], validate["key"]) == ("price", "ask", "S2")
    assert project.cli("dead", "show", validate["id"], "--body").stdout == product("S2", "ask")
    [shown] = project.json("dead", "show", fetch["id"])
    assert [attempt["status"] for attempt in shown["attempts"]] == [500, 500]


def test_retry_fetches_only_the_failures_and_what_they_newly_lead_to(project, site):
    site.stock(3)
    site["/"], site["/page-2"] = links("/p/1", "/page-2"), 403
    thresher.run(project.source(site))
    site.seen.clear()
    site["/page-2"] = links("/", "/p/1", "/p/3")
    assert thresher.retry("shop").status == "ok"
    assert (site.paths, sorted(project.prices())) == (["/page-2", "/p/3"], ["S1", "S3"])
    assert (project.dead(), thresher.retry("shop")) == ([], None)


def test_retry_after_an_edit_reads_the_archive(project, site, shop):
    thresher.retry(project.source(site, pages=FORGIVING), reason="PRICE")
    assert (site.seen, project.prices()["S2"]) == ([], "0")
    assert [letter["stage"] for letter in project.dead()] == ["fetch"]


def test_a_letter_closes_by_itself_but_not_because_its_page_fails(project, site, shop):
    site["/p/2"], site["/p/3"] = 500, product("S3")
    thresher.run(shop)
    assert [(letter["stage"], letter["url"][-1]) for letter in project.dead()] == [
        ("validate", "2"),
        ("fetch", "2"),
    ]
    site["/p/2"] = product("S2")
    assert (thresher.run(shop).status, project.dead()) == ("ok", [])


def test_a_dismissed_letter_returns_only_if_it_fails_in_another_way(project, site, shop):
    assert thresher.dismiss(shop) == 2
    assert (thresher.run(shop).status, project.dead()) == ("ok", [])
    site["/p/2"] = product("S2", "sold")
    thresher.run(shop)
    assert [letter["value"] for letter in project.dead()] == ["sold"]
