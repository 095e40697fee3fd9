"""Suspect values, as the terminal, the webhooks and the console tell of them."""

import html
import json
import re

import pytest
from console.test_in_a_browser import page  # noqa: F401
from playwright.sync_api import expect

import thresher
from thresher.api import repairs

from support.ageing import age
from support.site import Reply

PRICE = {"css": ".price", "type": "decimal"}
FIELDS = {"sku": "b", "name": ".name", "price": PRICE}
EVIDENCE = "now have $ where they had £"
CHANGE = '"£9.00" → "$11.43"'


class Shop:
    """A listing of twenty rows at one price, published once."""

    def __init__(self, project, site, head=""):
        self._site, self._head = site, head
        self.show()
        record = {"each": "li", "key": "sku", "fields": FIELDS}
        self.file = project.source(site, pages={"list": {"record": record}})
        assert self.run().status == "ok"

    def show(self, dollars=(), names=None):
        rows = (
            f"<li><b>S{n}</b> <span class=name>{(names or {}).get(n, f'Oats no. {n}')}</span> "
            f"<span class=price>{'$11.43' if n in dollars else '£9.00'}</span></li>"
            for n in range(20)
        )
        body = f"<h1>Shop</h1><ul style='line-height:4'>{''.join(rows)}</ul>"
        self._site["/"] = f"<html><head>{self._head}</head><body>{body}</body></html>"

    def run(self, *dollars, **names):
        if dollars or names:
            self.show(dollars, **names)
        return thresher.run(self.file, force=True)


@pytest.fixture
def shop(project, site):
    return Shop(project, site)


def frames(console, path):
    """What each frame of that page shows."""
    found = re.findall(r'<iframe [^>]*src="([^"#]*)#', console.reader.get(path).text)
    return [console.reader.get(html.unescape(address)).text for address in found]


def test_a_suspect_has_the_same_keys_in_the_command_and_the_api(project, shop, console):
    shop.run(3)
    [letter] = project.json("dead", "list", "shop")
    assert list(letter["suspect"]) == ["evidence", "before", "after", "old_capture", "new_capture"]
    assert console.reader.get("/api/dead").json()["items"] == [letter]


def test_a_held_run_shows_its_evidence_once(project, site, shop):
    shop.show(range(20))
    for done in (project.cli("run", shop.file, code=1), project.cli("status", "shop")):
        evidence = f"price: 20 of 20 {EVIDENCE}"
        assert (done.stderr.count(evidence), done.stderr.count(CHANGE)) == (1, 3)
        assert re.search(rf"S\d+  {site.url}/\n", done.stderr)
        assert "accept the new values, for good" in done.stderr
    rehearsed = project.cli("replay", shop.file, "--diff").stderr
    assert f"Would be held (suspect): price: 20 of 20 {EVIDENCE}" in rehearsed
    assert CHANGE in rehearsed
    assert project.json("status", "shop")[0]["health"] == "degraded"


def test_withheld_records_from_the_summary_to_their_acceptance(each_database, project, shop):
    shop.show([3, 15])
    said = project.cli("run", shop.file).stderr
    assert (said.count(f"price: 2 of 20 {EVIDENCE}"), said.count(CHANGE)) == (1, 2)
    assert "see what is withheld" in said
    assert CHANGE in project.cli("replay", shop.file, "--diff").stderr
    assert "2 withheld" in project.cli("status").stdout
    assert f"key S3  {CHANGE}" in project.cli("dead", "list", "shop").stdout
    letter = next(one for one in project.dead() if one["key"] == "S3")
    suspect, id = letter["suspect"], letter["id"]
    assert (suspect["before"], suspect["after"]) == ("£9.00", "$11.43")
    assert suspect["evidence"][0]["sign"] == "currency"
    shown = project.cli("dead", "show", id)
    assert "old value   £9.00\nnew value   $11.43" in shown.stdout
    assert "--old-body" in shown.stderr
    assert "$11.43" in project.cli("dead", "show", id, "--body").stdout
    assert "$11.43" not in project.cli("dead", "show", id, "--old-body").stdout
    assert thresher.trace_record("shop", "S3")["withheld"]["id"] == id
    assert thresher.trace_record("shop", "S4")["withheld"] is None
    assert CHANGE in project.cli("trace", "--record", "S3", "--source", "shop").stdout
    assert "Withheld     2 records" in project.cli("dead", "retry", "shop").stderr
    assert "thresher replay shop" in project.cli("dead", "dismiss", id).stderr
    project.cli("replay", "shop")
    assert (project.prices()["S3"], project.prices()["S15"]) == ("11.43", "9.00")


def test_a_new_record_has_no_earlier_page(project, site, console, shop):
    row = "<li><b>S99</b> <span class=name>{{ title }}</span> <span class=price>£9.00</span></li>"
    site["/"] = site.pages["/"].replace("</ul>", f"{row}</ul>")
    assert 'new: "{{ title }}"  S99' in project.cli("run", shop.file).stderr
    id = project.dead()[0]["id"]
    assert "no earlier page" in project.cli("dead", "show", id, "--old-body", code=2).stderr
    traced = project.cli("trace", "--record", "S99", "--source", "shop", code=1)
    assert f"thresher dead show {id}" in traced.stderr
    assert "There is no earlier page" in console.reader.get(f"/dead/{id}").text


def test_health_counts_withheld_records(project, site, shop):
    shop.run(3)
    shop.run(3)
    assert project.json("status", "shop")[0]["health"] == "ok"
    assert shop.run(3, 4, 5, 6).published
    assert project.json("status", "shop")[0]["health"] == "degraded"


def test_only_new_evidence_starts_a_search(shop, monkeypatch):
    searches, propose = [], repairs.propose
    monkeypatch.setattr(repairs, "propose", lambda *given: searches.append(1) or propose(*given))
    assert [shop.run(3).withheld for _ in range(3)] == [1, 1, 1]
    assert len(searches) == 1


@pytest.mark.parametrize("form", ["json", "slack"])
def test_a_webhook_hears_once_of_each_piece_of_evidence(project, new_site, shop, form):
    receiver = new_site()
    receiver["*"] = 204
    project.cli("webhooks", "add", "team", "--url", receiver.url, "--format", form)

    def heard(type="records.withheld", words="but withholds"):
        bodies = [json.loads(one.body) for one in receiver.seen]
        if form == "slack":
            return [one["text"] for one in bodies if words in one["text"]]
        return [
            json.dumps(one["data"], ensure_ascii=False) for one in bodies if one["type"] == type
        ]

    shop.run(3)
    shop.run(3, 4)
    [first] = heard()
    assert all(words in first for words in ("now has $ where it had £", "£9.00", "$11.43", "S3"))
    shop.run(3, 4, names={7: "{{ &lt;!channel&gt; @here }}"})
    assert ("placeholder" in heard()[1], "£" in heard()[1].partition('"repair"')[0]) == (
        True,
        False,
    )
    assert form == "json" or not re.search("<!channel>|@here", heard()[1])
    shop.show()
    shop.run()
    run = shop.run(*range(20)).run
    [held] = heard("run.held", "is held")
    assert all(words in held for words in (EVIDENCE, "£9.00", "$11.43"))
    thresher.publish(run)
    assert len(heard()) == 2


def test_scraped_evidence_stays_text(project, console, shop):
    shop.show(names={7: "{{ &lt;i&gt;\u202e }}"})
    assert "<i>\\u202e" in project.cli("run", shop.file).stderr
    assert "<i>\\u202e" in project.cli("dead", "list", "shop").stdout
    record = console.reader.get("/api/sources/shop/records?stale=true").json()["items"][0]
    letter = f"/dead/{project.dead()[0]['id']}"
    for path in ("/runs/2", "/dead", letter, f"/sources/shop/records/{record['id']}"):
        text = console.reader.get(path).text
        assert ("&lt;i&gt;" in text, "<i>" in text, "placeholder or" in text) == (True, False, True)
    assert "Accept" not in console.reader.get(letter).text


@pytest.mark.parametrize("form", ["json", "csv"])
def test_the_value_is_marked_in_data_too(project, site, console, form):
    def show(odd):
        rows = [(f"S{n}", odd if n == 1 else "£9.00", "<i>") for n in range(12)]
        as_json = json.dumps(
            [dict(zip(("sku", "price", "x"), row, strict=True)) for row in rows], ensure_ascii=False
        )
        as_csv = "sku,price,x\n" + "\n".join(map(",".join, rows))
        body, type = (as_json, "application/json") if form == "json" else (as_csv, "text/csv")
        site["/"] = Reply(body, headers={"Content-Type": f"{type}; charset=utf-8"})

    way, each = ("json", {"json": "[*]"}) if form == "json" else ("column", {"table": "all"})
    fields = {"sku": {way: "sku"}, "price": {way: "price", "type": "decimal"}}
    record = {"each": each, "key": "sku", "fields": fields}
    file = project.source(site, pages={"list": {"record": record}})
    for price in ("£9.00", "$11.43"):
        show(price)
        thresher.run(file)
    old, new = frames(console, f"/dead/{project.dead()[0]['id']}")
    for text, value in ((old, "£9.00"), (new, "$11.43")):
        before, _, after = text.partition("<mark")
        assert (re.findall(r"S\d+", before)[-1], f">{value}</mark>" in after) == ("S1", True)
        assert "<i>" not in text


def test_pages_that_are_not_archived(project, site, console):
    shop = Shop(project, site, '<meta name="robots" content="noarchive">')
    run, id = shop.run(names={7: "{{ title }}"}).run, project.dead()[0]["id"]
    for path in (f"/runs/{run}", f"/dead/{id}"):
        assert console.reader.get(path).text.count("This page is not archived") == 2
    assert "noarchive" in project.cli("dead", "show", id, "--old-body", code=1).stderr


def test_gc_keeps_both_pages_while_the_letter_is_open(project, console, shop):
    def collect():
        for _ in range(2):
            shop.run()
        age(400 * 86_400)
        project.cli("gc", "--keep-jobs", "1d", "--keep-archive", "1d")

    shop.run(3)
    id = project.dead()[0]["id"]
    collect()
    old, new = frames(console, f"/dead/{id}")
    assert ("$11.43" in old, "$11.43" in new) == (False, True)
    shop.show(names={3: "Rolled oats"})
    collect()
    assert "This page is not archived" in console.reader.get(f"/dead/{id}").text
    assert "gc has dropped" in project.cli("dead", "show", id, "--body", code=1).stderr


def test_an_archived_page_is_read_in_the_sources_encoding(project, site, console):
    body = "<html><body><h1>Привет, мир</h1>".encode("koi8-r")
    site["/"] = Reply(body, headers={"Content-Type": "text/html; charset=windows-1252"})
    pages = {"page": {"record": {"fields": {"title": "h1"}}}}
    thresher.run(project.source(site, fetch={"encoding": "koi8-r"}, pages=pages))
    [record] = thresher.records("shop", provenance=True)
    assert (
        "Привет" in console.reader.get(f"/captures/{record['_capture'].replace('-', '')}/body").text
    )
    assert "Привет" in project.cli("search", "Привет").stdout


def test_accepting_in_a_browser(project, console, shop, page):  # noqa: F811
    shop.run(15)
    console.log_in(page)
    page.goto(f"{console.url}/dead/{project.dead()[0]['id']}")
    for side, value in (("before", "£9.00"), ("now", "$11.43")):
        frame = page.frame_locator(f'iframe[title="The page {side}"]')
        expect(frame.locator(".thresher-marked")).to_have_text(value)
        expect(frame.locator("li:has(.thresher-marked)")).to_contain_text("S15")
        expect(frame.locator(".thresher-marked")).to_be_in_viewport()
    page.get_by_role("button", name="Accept the new value").click()
    page.get_by_role("button", name="Publish it now").click()
    expect(page.locator("#errands")).to_contain_text("It is published.")
    assert project.prices()["S15"] == "11.43"

    page.goto(f"{console.url}/runs/{shop.run(*range(20)).run}")
    expect(page.locator("#suspects h3").first).to_contain_text(EVIDENCE)
    page.get_by_role("button", name="Publish the new values").click()
    expect(page.locator("#suspects h2")).to_have_text("Suspect values, since accepted")
    assert set(project.prices().values()) == {"11.43"}
