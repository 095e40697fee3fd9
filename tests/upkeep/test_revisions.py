"""thresher db history, down and migrate."""

import pytest

import thresher
from thresher.api import revisions
from thresher.cli.commands import db as commands
from thresher.home import Home
from thresher.model.run import Options
from thresher.store import runs, sources
from thresher.store.migrations import REVISIONS

from support.nodes import add_node
from support.project import SHOP_PAGES, json_lines
from support.site import product

HEAD = REVISIONS[-1]


def current():
    return [row["revision"] for row in revisions.history() if row["current"]]


def test_history_reads_any_database_and_changes_none(project, each_database, capsys):
    commands.history(as_json=True)
    rows = json_lines(capsys.readouterr().out)
    assert tuple(row["revision"] for row in rows) == REVISIONS
    first = {
        "revision": "0013",
        "title": "The schema of release 0.1.",
        "applied": False,
        "current": False,
    }
    assert rows[0] == first and current() == [] and not project.home.exists()
    assert revisions.migrate() == (None, HEAD)
    assert revisions.down() == (HEAD, REVISIONS[-2])
    revisions.down("14")
    assert [row["applied"] for row in revisions.history()][:3] == [True, True, False]
    assert current() == ["0014"]
    commands.migrate()
    assert f"revision {HEAD} now, up from 0014" in capsys.readouterr().err
    project.sql("UPDATE thresher_schema SET version_num = '9999'")
    commands.history()
    assert capsys.readouterr().out.splitlines()[-1].split()[:2] == ["9999", "current"]
    with pytest.raises(thresher.ThresherError, match="newer thresher"):
        revisions.down(force=True)


def test_published_rows_survive_the_way_down_and_up(project, site, each_database):
    kind = SHOP_PAGES["product"]
    shared = kind | {"record": kind["record"] | {"shared": {"table": "all", "match": ["sku"]}}}
    source = project.source(site, pages=SHOP_PAGES | {"product": shared})
    site.stock(3)
    thresher.run(source)
    site["/p/1"], site["/p/3"] = product("S1", 7), 404
    thresher.run(source)
    rows, changes = list(thresher.records("shop")), list(thresher.changes("shop"))

    with pytest.raises(
        thresher.ThresherError, match=r"(?s)reasons why records were removed: \d\n.*--yes"
    ):
        revisions.down("0013")
    assert current() == [HEAD]
    said = project.cli("db", "down", "0013", "--yes").stderr
    assert ("migrates SQLite up again" in said) == (each_database == "sqlite")
    assert current() == ["0013"]
    revisions.migrate()

    changes = [change | {"why": None} if "why" in change else change for change in changes]
    assert list(thresher.records("shop")) == rows and list(thresher.changes("shop")) == changes
    assert project.sql("SELECT count(*) FROM shop") == [(2,)]
    site["/p/2"] = product("S2", 8)
    assert thresher.run(source).records.updated == 1
    assert project.prices() == project.prices("all") == {"S1": "7", "S2": "8"}


def test_down_waits_for_all_that_is_at_work(project, each_database):
    with Home.find().open() as database, database.write() as conn:
        add_node(conn, "scheduler")
        add_node(conn, "worker")
        add_node(conn, "console")
        runs.create(conn, sources.lock(conn, "shop"), b"", Options(), None)
    project.sql("UPDATE thresher_leases SET lease_until = lease_until + 600")
    with pytest.raises(thresher.ThresherError, match="1 worker, 1 scheduler, 1 console, 1 run"):
        revisions.down(force=True)
    project.sql("UPDATE thresher_leases SET lease_until = 1")
    assert revisions.down("0014").new == "0014"


def test_migrate_makes_the_bucket(project, on_s3, monkeypatch):
    monkeypatch.setenv("THRESHER_S3_BUCKET", f"{on_s3.address.bucket}-new")
    revisions.migrate()
    Home.find().archive.bucket.check()


def test_a_step_that_fails_changes_nothing(project, each_database):
    project.sql("CREATE VIEW mine AS SELECT evidence FROM thresher_versions")
    with pytest.raises(thresher.ThresherError, match="evidence"):
        revisions.down("0013", force=True)
    assert current() == [HEAD] and project.sql("SELECT * FROM thresher_doubts") == []


def test_down_refuses_what_makes_no_sense(project):
    with pytest.raises(thresher.ThresherError, match="empty"):
        revisions.down()
    revisions.migrate()
    for asked in ("", "0", "-1", "base", "99999"):
        with pytest.raises(thresher.UsageError, match="no revision"):
            revisions.down(asked)
    with pytest.raises(thresher.UsageError, match=r"no release had revision 0007.* 0013"):
        revisions.down("7", force=True)
    revisions.down("13")
    assert revisions.down("13") == ("0013", "0013")
    with pytest.raises(thresher.UsageError, match="db migrate"):
        revisions.down("0015")
    with pytest.raises(thresher.ThresherError, match="no earlier"):
        revisions.down()
