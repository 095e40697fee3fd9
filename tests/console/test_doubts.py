"""A gap, as the terminal, the console, the webhooks and the repair tell of it."""

import json

import pytest

import thresher
from thresher.api import repairs

from support.ageing import age
from support.site import product

HOLDING = "<html><body>Back soon</body></html>"
NOTHING = "the page gives nothing now"
ROWS = {"list": {"record": {"each": "li.item", "key": "sku", "fields": {"sku": "b"}}}}
LINKS = {
    "list": {"match": "/l/", "follow": [{"css": "li.item a"}]},
    "product": {"match": "/p/", "record": {"key": "sku", "fields": {"sku": "h1"}}},
}


def listing(number, rows=range(6), marked=lambda row: "item"):
    items = (
        f'<li class="{marked(n)}"><a href="/p/{number}{n}">Item</a> <b>S{number}{n}</b></li>'
        for n in rows
    )
    return f"<html><body><h1>Shop</h1><ul>{''.join(items)}</ul></body></html>"


class Shop:
    """Six listings of six rows, published once."""

    def __init__(self, project, site, pages=ROWS):
        self._project, self._site = project, site
        for number in range(6):
            site[f"/l/{number}"] = listing(number)
            for row in range(6):
                site[f"/p/{number}{row}"] = product(f"S{number}{row}")
        self.file = project.source(site, start=[self.url(n) for n in range(6)], pages=pages)
        assert self.run().status == "ok"

    def url(self, number):
        return f"{self._site.url}/l/{number}"

    def run(self):
        return thresher.run(self.file, force=True)

    def go_down(self, *numbers):
        for number in numbers:
            self._site[f"/l/{number}"] = HOLDING
        return self.run()

    def status(self):
        return self._project.json("status", "shop")[0]


@pytest.fixture
def shop(project, site):
    return Shop(project, site)


def test_the_summary_groups_gaps_by_cause(project, site, shop):
    for number in range(5):
        site[f"/l/{number}"] = HOLDING
    said = project.cli("run", shop.file, "--force").stderr
    assert "30 records, kept and marked stale" in said
    assert said.count(NOTHING) == 1
    assert f"5 × {NOTHING} (30 in doubt)" in said
    assert (said.count(f"{site.url}/l/"), said.count("and 2 more")) == (3, 1)
    assert "set `empty_if`" in said
    assert "thresher export shop --provenance" in said
    assert shop.status()["health"] == "degraded"


def test_status_keeps_the_doubts_after_a_small_run(each_database, project, shop):
    shop.go_down(0)
    assert project.json("run", shop.file, "--url", shop.url(3))[0]["gaps"] == []
    status, [letter] = shop.status(), project.dead()
    [gap] = status["gaps"]
    assert (status["in_doubt"], gap["rows"], gap["letter"]) == (6, 6, letter["id"])
    assert (gap["cause"], gap["url"]) == ("nothing", shop.url(0))
    done = project.cli("status", "shop")
    assert "6 in doubt" in done.stdout
    assert shop.url(0) in done.stderr
    stale = [one["sku"] for one in thresher.records("shop", provenance=True) if one["_stale"]]
    assert sorted(stale) == [f"S0{n}" for n in range(6)]


def test_a_doubt_ends_when_the_site_is_mended(site, shop):
    shop.go_down(0)
    site["/l/0"] = listing(0)
    shop.run()
    status = shop.status()
    assert (status["in_doubt"], status["gaps"], status["dead_letters"]) == (0, [], 0)


def test_trace_says_why_a_page_and_a_record_are_in_doubt(project, shop):
    shop.go_down(0)
    [story] = thresher.trace(shop.url(0))["pages"]
    assert [(gap["cause"], gap["rows"]) for gap in story["gaps"]] == [("nothing", 6)]
    assert [one["rows"] for one in story["extractions"] if one["in_doubt"]] == [6]
    assert thresher.trace(shop.url(1))["pages"][0]["gaps"] == []
    assert thresher.trace_record("shop", "S10")["gaps"] == []
    for what in ([shop.url(0)], ["--record", "S01", "--source", "shop"]):
        said = project.cli("trace", *what).stdout
        assert f"in doubt     {NOTHING}" in said
        assert "to settle  If it is rightly empty" in said


def test_a_dismissal_says_what_follows_and_the_removal_says_why(project, console, shop):
    shop.go_down(0)
    assert "believe the site" in project.cli("dead", "list", "shop").stderr
    said = project.cli("dead", "dismiss", "shop", "--all").stderr
    assert "For 1 gap, the next full run believes the site, and removes" in said
    assert "is dismissed" in shop.status()["gaps"][0]["remedy"]
    run, why = shop.run().run, "its page was in doubt, and the dead letter was dismissed"
    assert {one["why"] for one in project.json("changes", "shop", "--run", run)} == {why}
    assert project.cli("changes", "shop", "--run", run).stdout.count(f"({why})") == 6
    record = thresher.trace_record("shop", "S01")
    assert (record["why"], record["removed"]["run"]) == (why, run)
    assert why in project.cli("trace", "--record", "S01", "--source", "shop").stdout
    change = console.reader.get("/api/sources/shop/changes").json()["items"][0]
    assert change["why"] == why
    for page in ("changes", f"records/{change['id']}"):
        assert why in console.reader.get(f"/sources/shop/{page}").text


def test_a_gap_that_is_believed_in_time_has_a_confirmed_letter(project, console, shop):
    shop.go_down(0)
    for _ in range(2):
        age(86_400)
        shop.run()
    assert (shop.status()["gaps"], project.dead()) == ([], [])
    assert "[confirmed]" in project.cli("dead", "list", "shop", "--closed").stdout
    [letter] = console.reader.get("/api/dead?state=confirmed").json()["items"]
    assert "so the site is believed" in console.reader.get(f"/dead/{letter['id']}").text
    assert "checks.confirm_after" in thresher.trace_record("shop", "S01")["why"]


def test_the_console_shows_the_doubts(each_database, project, console, shop):
    run, get = shop.go_down(0).run, console.admin.get
    for page in ("/sources/shop", f"/runs/{run}"):
        text = get(page).text
        assert all(one in text for one in ("6 records in doubt", NOTHING, shop.url(0), "empty_if"))
    assert get("/api/sources/shop").json()["doubts"]["rows"] == 6
    stale = get("/api/sources/shop/records?stale=true").json()["items"]
    assert len(stale) == 6
    assert "6 records" in get("/sources/shop/records?stale=true").text
    assert NOTHING in get(f"/sources/shop/records/{stale[0]['id']}").text
    [letter] = project.dead()
    for page in (
        "/dead?stage=coverage",
        f"/dead/{letter['id']}",
        f"/dead?source=shop&reason={NOTHING}",
    ):
        assert "then believes the site" in get(page).text
    assert get("/dead?state=confirmed").status_code == 200
    answer = console.admin.post(f"/api/dead/{letter['id']}/dismiss").json()
    assert "believes the site" in answer["message"]


def test_a_gaps_detail_stays_text(project, site, console):
    def page(marked):
        return listing(0, marked=marked).replace("S00", "&lt;i&gt;S\u202e00")

    site["/"] = page(lambda row: "item")
    file = project.source(site, pages=ROWS)
    thresher.run(file)
    site["/"] = page(lambda row: "item" if row else "offer")
    assert "<i>S\\u202e00" in project.cli("run", file, "--force").stderr
    text = console.reader.get("/sources/shop").text
    assert ("&lt;i&gt;S" in text, "<i>S" in text) == (True, False)


@pytest.mark.parametrize("form", ["json", "slack"])
def test_a_webhook_hears_once_of_each_new_cause(project, site, new_site, shop, form):
    receiver = new_site()
    receiver["*"] = 204
    project.cli("webhooks", "add", "team", "--url", receiver.url, "--format", form)

    def heard():
        bodies = [json.loads(one.body) for one in receiver.seen]
        if form == "slack":
            return [one["text"] for one in bodies if "has a new gap" in one["text"]]
        return [json.dumps(one["data"]) for one in bodies if one["type"] == "gap.opened"]

    shop.go_down(0)
    project.cli("run", shop.file, "--url", shop.url(3))
    shop.go_down(1)
    [first] = heard()
    assert all(one in first for one in (NOTHING, shop.url(0), "empty_if"))
    site["/l/2"] = listing(2, marked=lambda row: "item" if row else "offer")
    shop.run()
    assert ("still shows" in heard()[1], NOTHING in heard()[1]) == (True, False)
    for number in range(3):
        site[f"/l/{number}"] = listing(number)
    shop.run()
    shop.go_down(0)
    assert len(heard()) == 3


def test_second_looks_are_labelled(project, site, console):
    pages = {"list": ROWS["list"] | {"follow": [{"css": "a.next"}]}}
    site["/"] = listing(0).replace("</ul>", '</ul><a class="next" href="/2">Next</a>')
    site["/2"] = listing(1)
    file = project.source(site, pages=pages)
    thresher.run(file)
    site["/"] = listing(0)
    run = thresher.run(file, force=True).run
    jobs = console.admin.get(f"/api/admin/jobs?run={run}").json()["items"]
    [look] = [one for one in jobs if one["look"]]
    assert look["url"] == f"{site.url}/2"
    for page in ("/jobs", f"/jobs/{look['id']}", f"/flows/{look['flow']}"):
        assert "second look" in console.admin.get(page).text
    assert "a second look: " in project.cli("trace", look["url"]).stdout
    assert console.admin.post(f"/api/admin/jobs/{look['id']}/requeue").status_code == 409


@pytest.mark.parametrize(
    ("pages", "redesigned", "rows", "health"),
    [
        (LINKS, range(6), range(6), "degraded"),
        (ROWS, range(4), range(6), "schema_change"),
        (ROWS, range(6), range(3), "schema_change"),
    ],
)
def test_a_redesign_that_is_published_with_gaps_is_repaired(
    project, site, pages, redesigned, rows, health
):
    shop = Shop(project, site, pages)
    for number in redesigned:
        site[f"/l/{number}"] = listing(number, marked=lambda row: "card" if row in rows else "item")
    for _ in range(2):  # the last good pages outlast a second publication
        summary = shop.run()
        assert (summary.status, summary.published) == ("partial", True)
        assert summary.repair["diff"]
    assert shop.status()["health"] == health
    assert "thresher repair shop --write" in project.cli("status", "shop").stderr
    project.cli("run", shop.file, "--url", f"{site.url}/p/00" if pages is LINKS else shop.url(5))
    assert thresher.repair(shop.file, write=True).written
    summary = thresher.replay(shop.file)
    assert (summary.status, summary.in_doubt, sum(summary.tables.values())) == ("ok", 0, 36)
    assert project.dead() == []
    project.cli("repair", shop.file, code=1)


@pytest.mark.parametrize("pages", [ROWS, LINKS])
def test_a_holding_page_starts_no_search(project, site, monkeypatch, pages):
    shop, searches = Shop(project, site, pages), []
    monkeypatch.setattr(repairs, "propose", lambda *given: searches.append(given))
    summary = shop.go_down(0)
    assert (summary.status, summary.repair, searches) == ("partial", None, [])
