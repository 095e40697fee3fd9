"""The commands, the Python API, the JSON API and the pages tell the same story."""

import re

import pytest

import thresher
from thresher.model.run import Options
from thresher.queries import runs as run_queries
from thresher.store import runs, sources

from support.site import links, product

FIELDS = {
    "sku": ".sku",
    "price": {"css": ".price", "type": "decimal"},
    "old_price": {"css": ".old", "type": "decimal", "required": False},
}


@pytest.fixture
def shop(project, site):
    """Two letters for a price, and one for an old price, whose reason holds theirs."""
    site["/"] = links(*(f"/p/{n}" for n in range(12)))
    for n in range(12):
        site[f"/p/{n}"] = product(f"S{n}", "ask" if n < 2 else "1.00")
    site["/p/2"] = product("S2") + '<p class="old">ask</p>'
    record = {"key": "sku", "fields": FIELDS}
    pages = {"product": {"match": "/p/", "record": record}, "listing": {"follow": "a"}}
    thresher.run(project.source(site, pages=pages))


def get(console, path, **parameters):
    answer = console.reader.get(path, params=parameters)
    assert answer.status_code == 200, answer.text
    return answer.json() if path.startswith("/api/") else answer.text


def test_a_letter_is_the_same_everywhere(each_database, shop, project, console):
    printed = project.json("dead", "list", "shop")
    assert len(printed) == 3
    assert get(console, "/api/dead", source="shop")["items"] == printed
    assert [list(letter) for letter in project.dead()] == [list(letter) for letter in printed]
    [shown] = project.json("dead", "show", printed[0]["id"])
    served = get(console, f"/api/dead/{printed[0]['id']}")
    assert served["letter"] == printed[0] == {key: shown[key] for key in printed[0]}
    assert all(shown[key] == served[key] for key in ("row", "details", "attempts"))


def test_a_group_has_a_whole_reason_and_the_option_takes_part_of_one(
    each_database, shop, project, console
):
    groups = get(console, "/api/dead-groups")
    reason = groups["items"][0]["reason"]
    assert [group["count"] for group in groups["items"]] == [2, 1] and groups["total"] == 3
    assert f"2 × {reason}" in project.cli("dead", "list", "shop").stdout

    whole = get(console, "/api/dead", reason=reason)
    on_the_page = re.findall(r'id="letter-(\d+)"', get(console, "/dead", reason=reason))
    assert whole["total"] == 2 and on_the_page == [str(letter["id"]) for letter in whole["items"]]

    in_part = project.json("dead", "list", "shop", "--reason", reason.upper())
    assert len(in_part) == len(list(thresher.dead_letters("shop", reason=reason.upper()))) == 3
    assert project.json("dead", "dismiss", "shop", "--reason", "OLD_") == [{"dismissed": 1}]
    assert get(console, "/api/dead")["items"] == whole["items"]


def test_a_source_and_its_runs_are_the_same_everywhere(shop, project, console):
    thresher.quarantine("shop", reason="to look")
    held = thresher.run("shop", force=True)
    [printed], served = project.json("status"), get(console, "/api/sources/shop")
    assert [printed] == project.json("status", "shop")
    for key in ("health", "paused", "quarantine", "error", "dead_letters"):
        assert printed[key] == served[key] == thresher.status("shop")[key]
    assert printed["held"] == [summary["run"] for summary in served["held"]] == [held.run]
    listed = [summary["run"] for summary in get(console, "/api/sources/shop/runs")["items"]]
    assert listed == [summary["run"] for summary in project.json("runs", "shop")] == [2, 1]
    assert all(f'href="/runs/{run}"' in get(console, "/sources/shop") for run in listed)


def test_dry_runs_take_no_place_in_a_list_of_runs(shop, project, console):
    with console.database.write() as conn:
        source = sources.find(conn, "shop")
        for _ in range(2):  # as processes that were killed leave them
            runs.create(conn, source.id, source.revision, Options(dry_run=True), None)
        assert [run.id for run in run_queries.newest_first(conn, source.id, 5)] == [1]
    served = get(console, "/api/sources/shop/runs", limit=1)
    assert [summary["run"] for summary in served["items"]] == [1] and served["next"] is None
    assert [summary["run"] for summary in project.json("runs", "shop", "--limit", 1)] == [1]
