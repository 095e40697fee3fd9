"""Commands that are given a base, files that extend it, or a folder of them."""

import json
import signal
import threading
from pathlib import Path

import pytest

import thresher
from thresher.home import Home
from thresher.runtime.definitions import Watcher

from support.console import Console
from support.project import SHOP_PAGES, wait_until
from support.scheduling import scheduled_run

BASE = {"name": "a", "fetch": {"rate": "unlimited"}, "schedule": "1h", "pages": SHOP_PAGES}


@pytest.fixture
def shops(project, new_site):
    """a.yaml and b.yaml, which extend base.yaml."""
    Path("base.yaml").write_text(json.dumps(BASE, indent=1))
    sites = [new_site(), new_site()]
    for name, site in zip("ab", sites, strict=True):
        site.stock(2)
        Path(f"{name}.yaml").write_text(f"extends: base.yaml\nstart: {site.url}/\n")
    return sites


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_base_by_itself_is_explained(project, shops, command):
    said = project.cli(command, "base.yaml", code=2).stderr
    assert "base.yaml:1: this is the base of a.yaml and 1 other file" in said
    assert "thresher check ." in said
    assert "missing" not in said


def test_files_in_a_circle_are_not_taken_for_mere_bases(project, shops):
    Path("c.yaml").write_text("extends: d.yaml")
    Path("d.yaml").write_text("extends: c.yaml")
    assert "2 did not (c.yaml, d.yaml)" in project.cli("check", ".", code=2).stderr


@pytest.mark.parametrize(
    "given", [["."], ["*.yaml"], ["a.yaml", "b.yaml", "base.yaml", "./a.yaml"]]
)
def test_a_base_among_its_sources_is_left_out(project, shops, given):
    assert [one["source"] for one in project.json("check", *given)] == ["a", "b"]
    assert [source.name for source in thresher.add(*given)] == ["a", "b"]


def test_a_wrong_or_parked_source_stops_no_other(project, shops):
    Path("c.yaml").write_text("extends: base.yaml")
    edit("b.yaml", "start", "enabled: false\nstart")
    said = project.cli("run", ".", code=2).stderr
    assert "c.yaml:1: `start` is missing" in said
    assert "3 sources: 1 succeeded, 1 parked, and 1 did not (c.yaml)." in said
    assert len(project.prices("a")) == 2


def test_an_error_in_the_base_is_printed_once(project, shops):
    edit("base.yaml", "unlimited", "fast")
    said = project.cli("check", ".", code=2).stderr
    assert said.count("base.yaml:4: rate: expected a rate") == 1
    assert "2 did not (a.yaml, b.yaml)" in said


def test_a_source_that_has_run_is_never_taken_for_a_mere_base(project, shops):
    Path("c.yaml").write_text("extends: a.yaml\nstart: https://c.example/")
    thresher.add("a.yaml")
    edit("a.yaml", "http:", "htp:")
    assert "1 did not (a.yaml)" in project.cli("check", ".", code=2).stderr


def test_no_source_overwrites_another(project, shops):
    assert "a file of its own" in project.cli("run", ".", "-o", "all.csv", code=2).stderr
    assert "one source" in project.cli("test", ".", "--dir", "saved", code=2).stderr
    edit("b.yaml", "start", "name: a\nstart")
    assert 'are both called "a"' in project.cli("run", ".", code=2).stderr

    thresher.add("a.yaml")
    edit("base.yaml", '"name"', f'"start": "{shops[0].url}/", "name"')
    assert '"a" is already the name of' in project.cli("run", "base.yaml", code=2).stderr
    assert not shops[0].seen


def test_an_export_never_replaces_a_base_or_its_files(project, shops):
    Path("common").mkdir()
    files = {"base.txt": json.dumps(BASE | {"inputs": {"n": "n.csv"}}), "n.csv": "n\n1", ".env": ""}
    for name, text in files.items():
        Path("common", name).write_text(text)
    edit("a.yaml", "base.yaml", "common/base.txt")
    for name, what in (("base.txt", "a base of"), ("n.csv", "an input of"), (".env", "variables")):
        refused = project.cli("run", "a.yaml", "--format", "csv", "-o", f"common/{name}", code=2)
        assert what in refused.stderr


@pytest.mark.parametrize("from_files", [True, False], ids=["scheduler", "fleet"])
def test_an_edit_of_the_base_is_noticed_for_every_source(project, shops, from_files):
    thresher.add(".")
    with Home.find().open() as database:
        watcher = Watcher(database)
        assert dict(watcher.refresh(from_files=from_files)) == {"a": None, "b": None}
        assert not dict(watcher.refresh(from_files=from_files))
        edit("base.yaml", '"1h"', '"10h"')
        problems = dict(watcher.refresh(from_files=from_files))
    assert list(problems) == ["a", "b"]
    assert all(not text if from_files else "base is edited" in text for text in problems.values())
    copies = [files for [files] in project.sql("SELECT files FROM thresher_revisions")]
    assert sum("10h" in files for files in copies) == 2 * from_files


def test_pages_are_stale_after_an_edit_of_the_base_and_read_without_it(project, shops, caplog):
    thresher.add("a.yaml")
    scheduled_run(0)
    edit("base.yaml", '"decimal"', '"text"')
    assert thresher.replay("a", stale=True).records.updated == 2
    thresher.add("a.yaml")

    Path("base.yaml").unlink()
    shops[0].stock(3)
    scheduled_run(7200)
    assert len(project.prices("a")) == 3
    assert thresher.replay("a").status == "ok"
    assert "base.yaml is gone, so the stored copy of that base is used" in caplog.text
    with Console() as console:
        assert console.client(console.key("k")).get("/api/sources/a").json()["extends"] == [
            "base.yaml"
        ]
        assert "Extends <code>base.yaml</code>" in console.browser().get("/sources/a").text


def test_sources_run_side_by_side_and_each_is_resumed_after_a_signal(project, shops):
    release = threading.Event()
    for site in shops:
        page = site.pages["/p/2"]
        site["/p/2"] = lambda request, page=page: release.wait(60) and page
    process = project.start("run", ".")
    wait_until(lambda: all("/p/2" in site.paths for site in shops))
    process.send_signal(signal.SIGINT)
    said = process.communicate()[1]
    release.set()
    assert (process.returncode, said.count("aborted"), "Traceback" in said) == (130, 2, False)
    assert [(run["resumed"], run["status"]) for run in project.json("run", ".")] == [
        (True, "ok")
    ] * 2
