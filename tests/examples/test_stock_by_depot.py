import json
import shutil
from pathlib import Path
from urllib.parse import parse_qs

import pytest

import thresher

from support.site import Reply

EXAMPLE = Path(__file__).parents[2] / "examples/stock-by-depot"
FAST = "fetch: {rate: unlimited, concurrency: 4, backoff: 10ms, retries: 1}\n"


def as_json(value):
    return Reply(json.dumps(value), headers={"Content-Type": "application/json"})


class Stock:
    """Each visit gets a new token, and only the newest is good. A list has three ids on a page."""

    def __init__(self, site):
        self.ids = {"tools": [1, 2, 3, 4, 5], "toys & games": [6, 7]}
        self.names = {"tools": "Tools", "toys & games": "Toys"}
        self.token, self.faults, self.asked = 0, {}, []
        site["/api/categories"], site["/api/item"] = self.categories, self.item
        site["/api/categories/tools"] = lambda seen: self.page("tools", seen)
        site["/api/categories/toys%20%26%20games"] = lambda seen: self.page("toys & games", seen)
        site["/api/supplier"] = lambda seen: as_json({"name": f"Supplier {seen.body.decode()[3:]}"})

    def categories(self, seen):
        self.token += 1
        listed = [{"slug": slug, "name": name} for slug, name in self.names.items()]
        return as_json({"token": f"t{self.token}", "categories": listed})

    def page(self, slug, seen):
        ids, at = self.ids[slug], int(parse_qs(seen.path.partition("?")[2]).get("at", [0])[0])
        following = f"?at={at + 3}" if ids[at + 3 :] else None
        page = {"ids": ids[at : at + 3], "next": following, "count": len(ids), "depot": "north"}
        return self.faults.get(slug) or as_json(page)

    def item(self, seen):
        sent = json.loads(seen.body)
        if seen.headers["X-CSRF-Token"] != f"t{self.token}" or sent["depot"] != "north":
            return 400
        self.asked.append(id := sent["id"])
        return self.faults.get(id) or as_json({"name": f"Item {id}", "supplier": id % 2})

    def table(self):
        return [
            (id, self.names[slug], "north", f"Item {id}", id % 2, f"Supplier {id % 2}")
            for slug, ids in self.ids.items()
            for id in ids
        ]


@pytest.fixture
def stock(site):
    return Stock(site)


@pytest.fixture
def source(project, site, stock):
    path = shutil.copytree(EXAMPLE, project.folder / "example") / "source.yaml"
    path.write_text(path.read_text().replace("https://stock.example", site.url) + FAST)
    return path


def rows():
    return sorted(tuple(row.values()) for row in thresher.records("stock-by-depot"))


def test_each_item_is_asked_for_once_and_a_new_token_is_no_change(site, stock, source):
    assert not thresher.load(source).warnings
    assert (thresher.run(source).status, rows()) == ("ok", stock.table())
    assert (sorted(stock.asked), site.paths.count("/api/supplier")) == ([1, 2, 3, 4, 5, 6, 7], 2)
    again = thresher.run(source)
    assert (again.status, again.records.unchanged) == ("ok", 7)
    site.seen.clear()
    replayed = thresher.replay(source)
    assert (replayed.status, replayed.records.unchanged, site.seen) == ("ok", 7, [])


def test_changes_in_the_lists_reach_the_records(stock, source):
    thresher.run(source)
    stock.ids = {"tools": [1, 3, 4, 8], "toys & games": [5, 6, 7]}
    stock.names["toys & games"] = "Games"
    assert (thresher.run(source).status, rows()) == ("ok", sorted(stock.table()))


@pytest.mark.parametrize(
    ("what", "fault"),
    [
        (6, 500),
        (6, as_json({"error": "try later"})),
        ("toys & games", 500),
        ("toys & games", 404),
        ("toys & games", as_json({"message": "Rate limit exceeded"})),
        ("toys & games", as_json({"ids": [6, "x"], "count": 2, "depot": "north", "next": None})),
        ("toys & games", as_json({"ids": [6], "count": 2, "depot": "north", "next": None})),
    ],
)
@pytest.mark.parametrize("tracked", ["track: false", "track: true"])
def test_a_failed_request_keeps_its_records(project, stock, source, what, fault, tracked):
    source.write_text(source.read_text().replace("track: false", tracked))
    thresher.run(source)
    stock.faults[what] = fault
    for _ in range(2):
        assert (thresher.run(source).status, rows()) == ("partial", stock.table())
    stock.faults.clear()
    assert (thresher.run(source).status, rows()) == ("ok", stock.table())
    assert project.dead("stock-by-depot") == []


def test_parse_shows_the_requests_of_a_page_given_its_variables(project, source):
    (project.folder / "ids.json").write_text('{"ids": [4], "count": 1, "depot": "north"}')
    [page] = project.json("parse", source, "ids.json", "--page", "ids", "--var", "token=t")
    [request] = page["requests"]
    assert (request["json"], request["headers"]) == (
        {"id": 4, "depot": "north"},
        {"X-CSRF-Token": "t"},
    )
    [page] = project.json("parse", source, "ids.json", "--page", "ids")
    assert "token: has no value" in page["dead"][0]["reason"]


def test_its_pages_can_be_frozen_and_traced_and_repair_leaves_its_requests(project, stock, source):
    thresher.run(source)
    project.cli("freeze", source)
    project.cli("test", source)
    assert "/api/supplier" in project.cli("trace", "--source", source, "--record", "6").stdout
    stock.faults["tools"] = as_json({"items": [1, 2, 3], "count": 3, "depot": "north"})
    thresher.run(source)
    before = source.read_text()
    project.cli("repair", source, code=1)
    assert source.read_text() == before


def test_a_category_that_has_left_is_removed_though_its_old_token_is_refused(site, stock, source):
    def refusing_old_tokens(seen):
        is_new = seen.headers["X-CSRF-Token"] == f"t{stock.token}"
        return stock.page("toys & games", seen) if is_new else 401

    site["/api/categories/toys%20%26%20games"] = refusing_old_tokens
    with_token = 'page: ids, headers: {X-CSRF-Token: "{token}"}}'
    source.write_text(source.read_text().replace("page: ids}", with_token))
    thresher.run(source)
    tools = stock.table()[:5]
    del stock.names["toys & games"]
    assert (thresher.run(source).status, rows()) == ("ok", tools)


def test_a_category_that_gets_anothers_ids_keeps_its_records(stock, source):
    thresher.run(source)
    before = stock.table()
    stock.ids["toys & games"] = [4, 5]
    assert thresher.run(source).status == "partial"
    assert rows()[5:] == before[5:]
