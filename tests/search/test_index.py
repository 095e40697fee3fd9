import shutil
import sqlite3
from contextlib import closing

import pytest

import thresher
from thresher.home import Home
from thresher.queries import search
from thresher.search.supervisor import IndexerSupervisor

from support.library import article, crawl, found, paths
from support.site import Reply

pytestmark = pytest.mark.filterwarnings("error:The index is still behind")

PAGES = {"/a": article("Barley", "Barley is threshed."), "/b": article("Oats", "Oats are rolled.")}


def rows(project, query):
    with closing(sqlite3.connect(project.home / "search.db")) as index, index:
        return index.execute(query).fetchall()


def test_it_follows_pages_that_change_go_or_forbid_archiving(project, site, each_database):
    more = {path: article("Rye", f"Rye of {path[1:]}.") for path in ("/gone", "/shy", "/down")}
    crawl(project, site, PAGES | more)
    assert found("barley") == ["/a"]
    assert sorted(found("rye")) == ["/down", "/gone", "/shy"]
    assert found("imprint") == found("navigation") == []
    rows(project, "UPDATE pages SET title = 'Read once' WHERE title = 'Oats'")

    shy = article("Rye", "Rye.", '<meta name="robots" content="noarchive">')
    changed = {"/a": article("Spelt", "Spelt."), "/gone": 404, "/shy": shy, "/down": 403}
    crawl(project, site, changed, force=True)
    with pytest.warns(UserWarning, match="still behind"):
        assert found("barley", wait=0) == []
    assert found("spelt") == ["/a"]
    assert found("rye") == ["/down"]
    assert rows(project, "SELECT count(*) FROM texts('barley OR rye')") == [(1,)]
    assert thresher.search("oats")[0]["title"] == "Read once"


def test_it_catches_up_after_the_outbox_is_pruned(project, site, each_database):
    crawl(project, site, PAGES)
    assert found("oats") == ["/b"]
    crawl(project, site, {"/c": article("Millet", "Millet.")})
    assert thresher.gc(keep_jobs=0)["events"]
    assert project.sql("SELECT count(*) FROM thresher_events") == [(0,)]
    assert found("millet") == ["/c"]


def test_it_is_made_again_when_its_file_is_lost_or_damaged(project, site):
    crawl(project, site, PAGES)
    assert found("oats") == ["/b"]
    file = project.home / "search.db"
    whole = file.read_bytes()
    for damaged in (None, b"no database at all " * 100, whole[:8192] + b"x" * (len(whole) - 8192)):
        file.write_bytes(damaged) if damaged else file.unlink()
        assert found("oats") == ["/b"]


def test_it_follows_a_database_that_is_put_back(project, site):
    crawl(project, site, PAGES)
    shutil.copy(project.home / "thresher.db", "earlier.db")
    crawl(project, site, {"/a": article("Spelt", "Spelt.")})
    assert found("spelt") == ["/a"]
    shutil.copy("earlier.db", project.home / "thresher.db")
    assert (found("barley"), found("spelt")) == (["/a"], [])


def test_a_page_of_two_sources_is_found_once_by_its_newest_text(project, site):
    crawl(project, site, PAGES, "first")
    crawl(project, site, {"/a": article("Spelt", "Spelt.")}, "second")
    assert (found("oats"), found("spelt"), found("barley")) == (["/b"], ["/a"], [])


def test_a_page_that_takes_too_long_stops_nothing(project, site):
    slow = "<html><body>" + "<div><p>Much <b>and</b> more text.</p></div>" * 100_000
    crawl(project, site, PAGES | {"/slow": slow})
    with (home := Home.find()).open() as database:
        IndexerSupervisor(home, database, read_seconds=0.7).catch_up(150)
        answer = search.look_up(home, database, "miller", "operator", 10)
    assert sorted(paths(map(vars, answer.results))) == ["/a", "/b"]
    assert answer.index == search.IndexLag(behind=False, waiting=0, unreadable=1)
    [(problem,)] = rows(project, "SELECT problem FROM pages WHERE problem NOT NULL")
    assert problem == "reading its text crashed, or took over 0.7 s"


def test_a_page_whose_bytes_are_missing_is_counted_and_tried_again(project, site):
    crawl(project, site, PAGES)
    (project.home / "archive").rename("away")
    assert "The text of 3 pages could not be read" in project.cli("search", "oats").stderr
    (project.folder / "away").rename(project.home / "archive")
    crawl(project, site)
    assert found("oats") == ["/b"]


def test_the_command_finds_a_runs_pages_with_no_server(project, site):
    assert project.json("search", "oats") == []
    crawl(project, site, PAGES | {"/broken": Reply(b"%PDF-1.4 and no more")})
    assert "still behind" in project.cli("search", "oats", "--wait", 0).stderr
    [hit] = project.json("search", "rolled", "oats", "--rebuild")
    assert (hit["url"], hit["title"]) == (f"{site.url}/b", "Oats")
    assert hit["snippet"].startswith("Oats are rolled.") and hit["score"] > 0
    assert rows(project, "SELECT problem FROM pages WHERE problem NOT NULL") == [
        ("the PDF is malformed",)
    ]
