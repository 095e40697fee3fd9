import json

import pytest

import thresher
from thresher.api.status import past_runs, status

from support import shop
from support.site import links


@pytest.fixture
def source(project, site):
    shop.stock(site, 30)
    source = project.source(site, pages=shop.PAGES)
    assert thresher.run(source).published
    return source


def table():
    return list(thresher.records("shop"))


def events(project, type):
    found = project.sql(f"SELECT data FROM thresher_events WHERE type = '{type}' ORDER BY id")
    return [json.loads(data) for (data,) in found]


BREAKS = {
    "rejected": (
        lambda site: shop.change(site, range(1, 8), price="ask"),
        "price",
        "schema_change",
    ),
    "removed": (lambda site: shop.stock(site, 20), None, "degraded"),
    "fill": (lambda site: shop.change(site, range(1, 11), brand=""), "brand", "schema_change"),
    "collapse": (lambda site: shop.stock(site, 30, price="0.00"), "price", "degraded"),
}


@pytest.mark.parametrize("check", BREAKS)
def test_a_broken_run_is_held_until_it_is_made_the_baseline(project, site, source, check):
    breaks, field, health = BREAKS[check]
    before = table()
    breaks(site)
    shown = project.cli("run", source, "--json", code=1)
    summary = json.loads(shown.stdout)
    [hold] = summary["checks"]
    assert (summary["published"], hold["check"], hold["field"]) == (False, check, field)
    assert len(hold["samples"]) == 3
    assert all(text in shown.stderr for text in (hold["message"], *hold["samples"]))
    assert (table(), status("shop")["health"]) == (before, health)
    assert thresher.publish(summary["run"]).records.removed == summary["records"]["removed"]
    assert status("shop")["health"] in ("ok", "no_new_content")
    assert thresher.run(source).published


def test_a_run_at_every_limit_is_published(site, source):
    shop.change(site, range(1, 10), brand="")
    assert thresher.run(source).published
    shop.change(site, range(11, 17), price="ask")
    assert thresher.run(source).published
    site["/"] = links(*(f"/p/{number}" for number in range(1, 31) if not 11 <= number <= 19))
    assert thresher.run(source).records.removed == 9


def test_valid_values_that_mostly_change_are_held_only_on_request(project, site, source):
    def reprice(count, by):
        for number in range(1, count + 1):
            site[f"/p/{number}"] = shop.page(number, price=number + by)

    reprice(30, by=100)
    assert thresher.run(source).published
    source = project.source(site, pages=shop.PAGES, checks={"max_changed": "50%"})
    reprice(15, by=200)
    assert thresher.run(source).published
    reprice(16, by=300)
    assert thresher.run(source, url=f"{site.url}/p/1").published
    reprice(16, by=400)
    [hold] = thresher.run(source).checks
    assert (hold.check, hold.field, len(hold.samples)) == ("changed", "price", 3)
    assert "16 of 30 records" in hold.message and project.prices()["S2"] == "202"


def test_a_first_or_a_small_run_is_not_held_unless_a_limit_is_set(project, site):
    shop.stock(site, 30)
    shop.change(site, range(20, 31), price="ask")
    assert thresher.run(project.source(site, pages=shop.PAGES)).published
    shop.stock(site, 4, price="1")
    assert thresher.run("shop").published
    shop.stock(site, 3, price="1")
    assert thresher.run(project.source(site, pages=shop.PAGES, checks={"max_removed": "10%"})).held
    assert thresher.run(
        project.source(site, pages=shop.PAGES, checks={"max_removed": False})
    ).published


def test_a_sample_is_set_against_its_own_records(project, site):
    shop.stock(site, 60)
    shop.change(site, range(1, 26), brand="", price="9")
    thresher.run(project.source(site, pages=shop.PAGES))
    assert thresher.run("shop", limit=25).published


def test_mending_the_source_publishes_the_held_captures(project, site, each_database, source):
    for number in range(1, 31):
        site[f"/p/{number}"] = shop.page(number, price=number).replace("=brand", "=maker")
    held, again = thresher.run(source), thresher.run(source)
    assert (held.held, again.held, len(events(project, "run.held"))) == (True, True, 1)
    with pytest.raises(thresher.UsageError, match="superseded"):
        thresher.publish(held.run)
    assert thresher.replay(source).held
    site.seen.clear()
    source.write_text(source.read_text().replace(".brand", ".maker"))
    assert thresher.replay(source).records.updated == 30
    assert (site.seen, status("shop")["held"], project.prices()["S7"]) == ([], [], "7")
    assert [one["after"] for one in events(project, "health.changed")] == ["schema_change", "ok"]


def test_a_discarded_run_changes_nothing(project, site, source):
    before = table()
    shop.stock(site, 30, price="0")
    run = thresher.run(source).run
    project.cli("discard", run)
    assert "was discarded" in project.cli("publish", run, code=2).stderr
    assert "no run 99" in project.cli("discard", 99, code=2).stderr
    shop.stock(site, 30)
    assert (thresher.run(source).records.unchanged, table()) == (30, before)


def test_publishing_a_held_run_keeps_what_later_runs_read(project, site, each_database, source):
    shop.stock(site, 15)
    for number in range(1, 16):
        shop.change(site, [number], price=f"{number}.25")
    held = thresher.run(source)
    shop.change(site, (1, 99), price="3")
    assert thresher.run(source, url=[f"{site.url}/p/1", f"{site.url}/p/99"]).published
    project.cli("publish", held.run)
    assert project.prices() == {f"S{n}": f"{n}.25" for n in range(2, 16)} | {"S1": "3", "S99": "3"}


def test_a_surge_quarantines_and_publishing_lifts_that(project, site):
    shop.stock(site, 5)
    source = project.source(site, pages=shop.PAGES, checks={"max_created": 10})
    thresher.run(source)
    shop.stock(site, 15)
    assert thresher.run(source).records.created == 10
    shop.stock(site, 25)
    held = thresher.run(source, due=True)
    assert ([hold.check for hold in held.checks], status("shop")["quarantined"]) == (
        ["created"],
        True,
    )
    thresher.publish(held.run)
    assert (len(table()), status("shop")["quarantined"]) == (25, False)


def test_five_blocked_runs_quarantine(project, site, each_database):
    shop.stock(site, 3)
    source = project.source(site, pages=shop.PAGES)
    thresher.run(source)
    shop_pages, site.pages = site.pages, {"*": 403}
    states = [thresher.run(source) and status("shop") for _ in range(5)]
    assert [one["quarantined"] for one in states] == [False] * 4 + [True]
    assert {one["health"] for one in states} == {"blocked"}
    assert len(events(project, "job.dead")) == 4
    site.pages = shop_pages
    assert [hold.check for hold in thresher.run(source).checks] == ["quarantine"]


def test_only_a_hand_lifts_a_quarantine_by_hand(project, site):
    shop.stock(site, 3)
    source = project.source(site, pages=shop.PAGES)
    assert project.json("quarantine", source, "on")[0]["quarantined"]
    held = thresher.run(source)
    assert (held.published, held.pages.fetched) == (False, 4)
    thresher.publish(held.run)
    assert (len(table()), thresher.run(source).held) == (3, True)
    project.cli("quarantine", "shop", "off")
    assert thresher.run(source).published


def test_rollback_restores_each_earlier_table_in_turn(project, site, each_database):
    source, tables, runs = project.source(site, pages=shop.PAGES), [], []
    for count, price in ((4, None), (3, "7"), (5, "8")):
        shop.stock(site, count, price=price)
        runs.append(thresher.run(source).run)
        tables.append(list(thresher.records("shop", provenance=False)))
    assert f"Roll back run {runs[2]} first" in project.cli("rollback", runs[1], code=2).stderr
    [done] = project.json("rollback", runs[2])
    assert (done["records"], table()) == ({"created": 0, "updated": 3, "removed": 2}, tables[1])
    thresher.rollback(runs[1])
    assert (table(), status("shop")["quarantined"]) == (tables[0], True)
    assert [run.decision for run in past_runs("shop", 3)] == ["rolled_back", "rolled_back", None]
    # The restored records stand on the restored pages, so a page that fails keeps its old row.
    site["/p/1"] = 403
    thresher.publish(thresher.run(source).run)
    assert project.prices() == {"S1": "1.50"} | {f"S{number}": "8" for number in range(2, 6)}


def test_rollback_takes_the_watermark_back(project, site):
    fields = {"id": {"json": "id", "type": "integer"}}
    source = project.source(
        site,
        start=f"{site.url}/api?after={{watermark}}",
        watermark={"field": "id", "start": "0"},
        pages={"api": {"record": {"key": "id", "each": {"json": "@"}, "fields": fields}}},
    )
    site["/api?after=0"], site["/api?after=1"] = '[{"id": 1}]', '[{"id": 900}]'
    thresher.run(source)
    thresher.rollback(thresher.run(source).run)
    thresher.run(source)
    assert (site.paths[-1], table()) == ("/api?after=1", [{"id": 1}])


def test_an_entry_that_leaves_its_feed_while_held_is_not_lost(project, site):
    def feed(number):
        site["/feed"] = (
            f"<rss><channel><item><link>{site.url}/p/{number}</link></item></channel></rss>"
        )

    shop.stock(site, 3)
    source = project.source(
        site, pages=shop.PAGES, feeds=f"{site.url}/feed", start=f"{site.url}/p/1"
    )
    thresher.quarantine(source)
    feed(2)
    thresher.run(source)
    thresher.quarantine(source, False)
    feed(3)
    thresher.run(source)
    assert list(project.prices()) == ["S1", "S2", "S3"]


@pytest.mark.parametrize(
    ("failing", "health"),
    [(0, "no_new_content"), (1, "no_new_content"), (2, "degraded"), (5, "failing")],
)
def test_health_goes_by_the_share_of_fetches_that_failed(project, site, failing, health):
    shop.stock(site, 9)
    source = project.source(site, pages=shop.PAGES, fetch={"retries": 0})
    thresher.run(source)
    assert status("shop")["health"] == "ok"
    site.pages |= {f"/p/{number}": 500 for number in range(1, failing + 1)}
    thresher.run(source)
    assert status("shop")["health"] == health


def test_a_blocked_host_gets_no_request_and_keeps_its_records(project, site, source):
    project.cli("block", "127.0.0.1", "--reason", "asked to stop")
    site.seen.clear()
    summary = thresher.run(source)
    assert (site.seen, summary.pages.disallowed, len(table())) == ([], 31, 30)
    assert project.json("hosts")[0]["reason"] == "asked to stop"
    project.cli("unblock", "127.0.0.1")
    assert thresher.run(source).status == "ok"


def test_a_replay_does_not_bring_back_what_only_an_earlier_held_run_saw(project, site, source):
    shop.stock(site, 31, brand="")
    assert thresher.run(source).held
    shop.stock(site, 30)
    thresher.quarantine(source)
    thresher.run(source)
    thresher.quarantine(source, False)
    assert (thresher.replay(source).published, len(table())) == (True, 30)


def test_rollback_steps_over_quiet_runs_or_takes_the_later_ones_too(project, site, each_database):
    source, runs = project.source(site, pages=shop.PAGES), []
    for price in (1, 2, 3, 4, 4):
        shop.stock(site, 1, price=price)
        runs.append(thresher.run(source).run)
    thresher.rollback(runs[3])
    assert project.prices() == {"S1": "3"}
    project.cli("rollback", runs[1], "--and-later")
    assert project.prices() == {"S1": "1"}
    assert [run.published for run in past_runs("shop", 5)] == [False] * 4 + [True]
    assert "was rolled back" in project.cli("rollback", runs[2], code=2).stderr


def sitemap_source(project, site, count=30, **keys):
    shop.stock(site, count)
    entry = "<url><loc>{}/p/{}</loc><lastmod>2020-01-01</lastmod></url>"
    entries = "".join(entry.format(site.url, number) for number in range(1, count + 1))
    site["/"], site["/map.xml"] = links(), f"<urlset>{entries}</urlset>"
    keys = {"pages": shop.PAGES, "sitemaps": f"{site.url}/map.xml"} | keys
    return project.source(site, **keys)


def test_a_304_does_not_clear_what_a_held_run_read(project, site):
    source = sitemap_source(project, site)
    thresher.run(source)
    shop.change(site, range(1, 26), price="ask")
    assert [thresher.run(source, force=force).held for force in (True, False, False)] == [True] * 3
    shop.change(site, range(1, 26))
    assert thresher.run(source).records.unchanged == 30


def test_an_edit_that_rejects_pages_which_are_not_due_is_held(project, site, each_database):
    source = sitemap_source(project, site)
    thresher.run(source)
    source.write_text(source.read_text().replace('"decimal"', '"decimal", "max": 10'))
    assert [thresher.run(source).held for _ in range(2)] == [True, True]


def test_one_bad_page_among_few_that_are_due_is_not_failing(project, site):
    source = sitemap_source(project, site)
    site["/p/1"] = site["/p/2"] = 400
    thresher.run(source)
    assert (thresher.run(source).pages.failed, status("shop")["health"]) == (2, "no_new_content")


def test_rejections_are_counted_for_each_table(project, site):
    reviews = {"table": "reviews", "key": "text", "each": "li", "fields": {"text": {}}}
    pages = shop.pages_with(record=[shop.PAGES["product"]["record"], reviews])
    source = project.source(site, pages=pages)
    for price in ("1", "ask"):
        shop.stock(site, 20)
        for number in range(1, 21):
            shop.change(
                site, [number], price=price, more="".join(f"<li>{number}{n}" for n in "abcde")
            )
        summary = thresher.run(source)
    assert [(hold.check, hold.table) for hold in summary.checks] == [("rejected", "shop")]


@pytest.mark.parametrize("discarded", [True, False])
def test_a_replay_never_finds_a_run_that_was_not_published(
    project, site, each_database, source, discarded
):
    before = table()
    shop.stock(site, 30, price="0")
    held = thresher.run(source)
    if discarded:
        thresher.discard(held.run)
    shop.stock(site, 30)
    site["/p/1"] = 400
    thresher.run(source)
    assert (thresher.replay(source).published, table()) == (True, before)


def test_a_small_run_does_not_slip_past_a_hold_or_hide_it(site, source):
    shop.stock(site, 30, price="0")
    thresher.run(source)
    assert thresher.run(source, limit=6).held
    assert thresher.run(source, url=f"{site.url}/").published
    assert status("shop")["health"] == "degraded"


def test_a_trial_run_is_no_measure_of_the_site(project, site):
    shop.stock(site, 70)
    shop.change(site, range(25, 71), brand="")
    source = project.source(site, pages=shop.PAGES)
    thresher.run(source, limit=25)
    assert thresher.run(source).published


def test_a_coarser_key_loses_no_record(project, site, source):
    source.write_text(source.read_text().replace('"key": "sku"', '"key": "brand"'))
    assert "25 published records" in project.cli("run", source, "--limit", 3, code=2).stderr


def latest_rows(project, site):
    fields = {"id": {"type": "integer"}}
    pages = {"latest": {"record": {"key": "id", "each": "li", "fields": fields}}}
    return project.source(site, pages=pages, mode="append")


def test_rows_that_pass_by_in_quarantine_are_all_published(project, site, each_database):
    source = latest_rows(project, site)
    thresher.quarantine(source)
    for first in (1, 2, 3):
        site["/"] = f"<li>{first}<li>{first + 1}"
        last = thresher.run(source)
    thresher.publish(last.run)
    assert (table(), status("shop")["held"]) == ([{"id": id} for id in (1, 2, 3, 4)], [])


def test_an_append_source_that_finds_no_rows_is_degraded(project, site):
    site["/"] = "<p>1"
    thresher.run(latest_rows(project, site))
    assert status("shop")["health"] == "degraded"


def test_held_entries_that_left_their_feed_are_fetched_again(project, site):
    def feed(numbers):
        items = (f"<item><link>{site.url}/p/{number}</link></item>" for number in numbers)
        site["/feed"] = f"<rss><channel>{''.join(items)}</channel></rss>"

    shop.stock(site, 45)
    site["/"] = links()
    source = project.source(site, pages=shop.PAGES, feeds=f"{site.url}/feed")
    feed(range(1, 21))
    thresher.run(source)
    feed(range(21, 41))
    shop.change(site, range(21, 41), price="0")
    assert thresher.run(source).held
    feed(range(41, 46))
    shop.change(site, range(21, 41))
    assert (thresher.run(source).records.created, project.prices()["S21"]) == (25, "21.50")
