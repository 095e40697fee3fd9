"""Two files with one name never publish over each other."""

import json
import shutil
from pathlib import Path

import pytest

import thresher
from thresher.home import Home
from thresher.runtime.definitions import Watcher

from support.site import links, product


@pytest.fixture
def write(project, site):
    site["/a"], site["/p/1"] = links("/p/1"), product("A", "1")
    site["/b"], site["/p/2"] = links("/p/2"), product("B", "2")

    def source(path, start="/a", name=None, **keys):
        (project.folder / path).parent.mkdir(exist_ok=True)
        file = project.source(site, path, start=site.url + start, **keys)
        if name:
            file.write_text(json.dumps(json.loads(file.read_text()) | {"name": name}))
        return file

    return source


def test_a_second_source_yaml_is_refused_by_every_command(project, write, each_database):
    first, second = write("a/source"), write("b/source", "/b")
    thresher.run(first)
    for command in ("run", "replay", "add", "enqueue", "pause", "export", "dead retry"):
        said = project.cli(*command.split(), second, code=2).stderr
        assert f"already the name of {first}" in said
    with pytest.raises(thresher.UsageError, match="its own `name`"):
        thresher.run(thresher.load(second))
    thresher.run(write("b/source", "/b", name="b"))
    assert (project.prices("source"), project.prices("b")) == ({"A": "1"}, {"B": "2"})


def test_a_file_may_be_told_to_take_over(project, write):
    first, second = write("a/source"), write("b/source", "/b")
    thresher.run(first)
    assert f"thresher add --replace {second}" in project.cli("run", second, code=2).stderr
    project.cli("add", "--replace", second)
    assert thresher.run(second).records.created == 1
    assert f"already the name of {second}" in project.cli("run", first, code=2).stderr


@pytest.mark.parametrize("name", [None, "shop"])
def test_a_copy_runs_until_it_is_made_into_another_source(project, write, name):
    first = write("a/shop", name=name)
    thresher.run(first)
    assert thresher.run(write("b/shop", name=name)).published
    project.cli("run", write("b/shop", "/b", name=name), code=2)
    with Home.find().open() as database:
        assert "already the name" in dict(Watcher(database).refresh())["shop"]
    [finding] = (one for one in thresher.doctor() if one["check"] == "sources")
    assert finding["status"] == "failed" and "its own `name`" in finding["remedy"]
    assert thresher.run(first).published
    assert project.prices() == {"A": "1"}


def test_a_second_checkout_of_a_named_source_may_be_edited(write):
    thresher.run(write("a/shop", name="shop"))
    assert thresher.run(write("b/shop", name="shop", locale="en-US")).published


def test_a_file_that_would_drop_one_start_of_three_is_another_source(project, site, write):
    for path, last in (("de", "/a?de"), ("fr", "/a?fr")):
        keys = json.loads((file := write(path, name="shop")).read_text())
        file.write_text(json.dumps(keys | {"start": [site.url + at for at in ("/a", "/b", last)]}))
    thresher.run("de.yaml")
    assert "already the name" in project.cli("run", "fr.yaml", code=2).stderr


def test_files_that_differ_only_in_what_is_beside_them_are_two_sources(project, write):
    for folder in "ab":
        write(f"{folder}/source", "/${AISLE}")
        Path(folder, ".env").write_text(f"AISLE={folder}")
    thresher.run("a/source.yaml")
    project.cli("run", "b/source.yaml", code=2)


def test_a_broken_file_keeps_its_name(project, write):
    thresher.run(first := write("a/source"))
    first.write_text("start: [")
    project.cli("run", write("b/source", "/b"), code=2)


def test_stems_that_become_one_name_are_refused_and_other_cases_are_apart(project, write):
    thresher.run(write("a+b"))
    project.cli("run", write("a&b", "/b"), code=2)
    thresher.run(write("other", "/b", name="A_B"))
    views = [thresher.status(name)["views"][name] for name in ("a_b", "A_B")]
    assert [project.sql(f'SELECT sku FROM "{view}"') for view in views] == [[("A",)], [("B",)]]


def test_a_file_that_is_moved_or_linked_is_the_same_source(project, write):
    thresher.run(write("a/source"))
    Path("a").rename("b")
    assert thresher.run(write("b/source", locale="en-US")).published
    Path("link").symlink_to("b")
    assert thresher.run(write("link/source", locale="en-GB")).published


def test_a_project_that_is_copied_with_its_home_is_its_own(write):
    thresher.run(write("a/source"), home="a/.thresher")
    shutil.copytree("a", "b")
    assert thresher.run(write("b/source", "/b"), home="b/.thresher").records.created == 1
    assert [row["sku"] for row in thresher.records("source", home="a/.thresher")] == ["A"]


def test_a_file_that_takes_the_place_of_another_source_says_so(project, write):
    thresher.run(write("a/source"))
    Path("a").rename("moved")
    assert "goes on with" not in project.cli("run", "moved/source.yaml").stderr
    shutil.rmtree("moved")
    other = write("b/source", "/b")
    assert "moved/source.yaml, which had the same name" in project.cli("run", other).stderr
    assert "goes on with" not in project.cli("run", other).stderr
