"""The manual's Python and queries run, and its JSON has the keys of the real thing."""

import json
import runpy
import shlex
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import thresher

from support import manual, servers
from support.clickhouse import ClickHouse
from support.reflowing import HOLDING, Shelf
from support.site import links, product

SUMMARY = "docs/reference/commands.md#the-summary-of-a-run"
TESTED = set()


def example(language, place):
    """A fixture of that block's text, which also marks the block as tested."""
    [block] = manual.blocks(language, place)
    TESTED.add(block)
    return pytest.mark.parametrize("text", [block.text], ids=[place])


def run_python(text):
    Path("example.py").write_text(text)
    return runpy.run_path("example.py")


def shape(value):
    """The keys of objects within objects, in order."""
    return [(key, shape(one)) for key, one in value.items()] if isinstance(value, dict) else None


@example("python", "docs/reference/python.md#")
def test_a_program_runs_a_source_and_reads_it(demo_shop, capsys, text):
    run_python(text)
    assert capsys.readouterr().out.startswith("TF-1001 4.50\n")


@example("python", "docs/guides/drafting.md")
def test_the_example_of_a_test_passes(demo_shop, text):
    [test] = [value for name, value in run_python(text).items() if name.startswith("test_")]
    test()


@example("python", "docs/guides/child-tables.md")
def test_the_transform_changes_and_drops_rows(project, text):
    tidy = run_python(text)["tidy_order"]
    assert tidy({"email": "Purchasing@a"}) == {"email": "purchasing@a", "is_trade": True}
    assert tidy({"email": "qa@erp.example"}) is None


@example("python", "docs/reference/python.md#write-a-parser")
def test_the_parser_gives_rows_and_links(project, text):
    Path("shop_parser.py").write_text(text)
    Path("shop.yaml").write_text(manual.only("yaml", "docs/reference/python.md#write-a-parser"))
    html = "<h1>Flour</h1><li>R1 | 2.50</li><a rel=next href=/2>"
    page = thresher.parse(thresher.load("shop.yaml"), html)
    assert (len(page.records), len(page.links), page.dead) == (1, 1, [])


@example("python", "docs/reference/storage.md")
def test_warcio_lists_the_archive(project, site, capsys, text):
    site.stock(1)
    thresher.run(project.source(site))
    run_python(text)
    assert f"{site.url}/p/1 200 {len(product('S1'))}\n" in capsys.readouterr().out


@example("python", "docs/reference/python.md#add-a-fetch-level")
def test_another_package_adds_a_level(project, site, monkeypatch, text):
    package = project.folder / "packages" / "mirror-1.0.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: mirror\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[thresher.levels]\nmirror = mirror:Mirror\n")
    (package.parent / "mirror.py").write_text(text)
    monkeypatch.syspath_prepend(package.parent)
    Path("mirror/p").mkdir(parents=True)
    Path("mirror/p/1").write_text(product("S1"))
    site["/"], site["/p/1"], site["/p/2"] = links("/p/1", "/p/2"), 403, 403
    project.cli("run", project.source(site, fetch={"levels": ["http", "mirror"]}))
    assert project.prices() == {"S1": "1.00"}
    assert project.dead()[0]["reason"] == "the mirror lacks the page"


def test_the_query_of_a_view_finds_the_demos_cheap_products(demo_shop):
    program, database, query = shlex.split(
        manual.only("sh", "docs/guides/export.md#query-with-sql")
    )
    thresher.run(demo_shop)
    with closing(sqlite3.connect(database)) as connection:
        assert (program, connection.execute(query).fetchall()) == ("sqlite3", [("TF-1001", 4.5)])


@pytest.mark.services
@example("sql", "docs/guides/monitoring.md")
def test_the_query_of_the_fetch_log_counts_fetches_and_errors(project, site, monkeypatch, text):
    site.stock(2)
    site["/p/2"] = 400
    with ClickHouse() as server:
        monkeypatch.setenv("THRESHER_CLICKHOUSE_URL", server.url("thresher"))
        thresher.run(project.source(site))
        assert thresher.sync_clickhouse() == []
        assert [(row["fetches"], row["errors"]) for row in server.rows(text)] == [(3, 1)]


@pytest.mark.services
@example("promql", "docs/guides/monitoring.md")
def test_the_query_of_the_metrics_is_promql(tmp_path, text):
    rules = tmp_path / "rules.yml"
    group = {"name": "manual", "rules": [{"record": "query", "expr": text}]}
    rules.write_text(json.dumps({"groups": [group]}))
    subprocess.run([servers.need("promtool"), "check", "rules", rules], check=True)


@example("json", SUMMARY)
def test_a_summary_starts_with_those_keys(project, site, text):
    site.stock(1)
    shown = shape(json.loads(text))
    assert shape(thresher.run(project.source(site)).to_dict())[: len(shown)] == shown


def test_the_reference_explains_every_other_key_of_a_summary(project, site):
    site.stock(1)
    explained = {*json.loads(manual.only("json", SUMMARY))}
    explained |= {key for row in manual.rows(SUMMARY) for key in row[0]}
    real = thresher.run(project.source(site)).to_dict()
    assert {key.partition(".")[0] for key in explained} - {*real} == set()
    assert {*real} - explained == set()


@example("json", "docs/explanation/trust.md")
def test_a_gap_has_the_keys_that_are_shown(project, site, text):
    shown = json.loads(text)
    shelf = Shelf(site)
    source = shelf.collected(project)
    shelf.faults[6] = HOLDING
    summary = thresher.run(source).to_dict()
    [gap], [told] = summary["gaps"], shown.pop("gaps")
    assert shown.keys() <= summary.keys() and gap.keys() == told.keys()
    assert (gap["cause"], gap["reason"]) == (told["cause"], told["reason"])


@example("json", "docs/guides/export.md")
def test_a_change_has_those_keys(project, site, text):
    site.stock(2)
    thresher.run(source := project.source(site))
    site["/p/2"] = product("S2", "4.50")
    thresher.run(source)
    [change] = thresher.changes("shop", run=2)
    assert shape(change) == shape(json.loads(text))


@example("json", "docs/reference/events.md")
def test_a_webhooks_message_has_those_keys(project, site, new_site, monkeypatch, text):
    receiver = new_site()
    receiver["*"] = 204
    monkeypatch.setenv("THRESHER_WEBHOOK_URL", receiver.url)
    monkeypatch.setenv("THRESHER_WEBHOOK_EVENTS", json.loads(text)["type"])
    site.stock(1)
    thresher.run(source := project.source(site))
    site["/"] = 403
    thresher.run(source)
    project.cli("webhooks", "deliver")
    assert shape(json.loads(receiver.seen[0].body)) == shape(json.loads(text))


def test_no_such_block_is_left_out():
    languages = ("python", "sql", "promql", "json")
    assert {block for block in manual.blocks() if block.language in languages} == TESTED
