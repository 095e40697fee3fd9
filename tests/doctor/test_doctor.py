import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

import thresher
from thresher.api.doctor import doctor
from thresher.api.webhooks import add_webhook
from thresher.fetch.levels.browser.process import find_chromium
from thresher.home import Home
from thresher.model.run import Options
from thresher.ops import doctor as checks
from thresher.ops.doctor import machine, requirements
from thresher.store import leases, properties, runs, sources
from thresher.store.database import now
from thresher.store.runtime import schedules, tasks

from support import chromium
from support.nodes import add_node
from support.site import links, product

ELSEWHERE = "elsewhere/1/2 1 1 abc"


def faults():
    """By check, what is wrong. Each has a remedy. This machine's own disk is no part of it."""
    found = {}
    for finding in doctor():
        if finding["status"] in ("warning", "failed") and finding["check"] != "disk":
            assert finding["remedy"], finding
            assert "the check broke" not in finding["detail"], finding
            said = "{status}: {detail} -> {remedy}\n".format(**finding)
            found[finding["check"]] = found.get(finding["check"], "") + said
    return found


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def shop(project, site):
    site["/"], site["/p/a"] = links("/p/a"), product("a")
    return project.source(site)


@pytest.fixture
def write(project):
    def write(work):
        with Home.find().open() as database, database.write() as conn:
            return work(conn)

    return write


@pytest.fixture
def know(write):
    """Makes a source known, with no run."""

    def know(path):
        source = thresher.load(path)

        def save(conn):
            sources.save_revision(conn, id := sources.lock(conn, source.name), source)
            sources.change(conn, id, added=True)
            schedules.lock(conn, id)
            return id

        return write(save)

    return know


@pytest.fixture
def silent():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def use_bucket(monkeypatch, host):
    settings = {"ENDPOINT": f"http://{host}", "BUCKET": "b", "ACCESS_KEY": "a"}
    for name, value in (settings | {"SECRET_KEY": "s3cret"}).items():
        monkeypatch.setenv(f"THRESHER_S3_{name}", value)


def test_a_new_folder_is_well_and_stays_empty(project):
    found = project.json("doctor")
    assert {tuple(finding) for finding in found} == {("check", "status", "detail", "remedy")}
    assert {check.name for check in checks.CHECKS} < {finding["check"] for finding in found}
    assert contents(project.folder) == {}


def test_a_lost_archive_is_found_and_nothing_is_changed(each_back_end, shop, project):
    thresher.run(shop)
    bucket = Home.find().archive.bucket
    before = contents(project.folder), bucket and list(bucket.entries())
    assert faults() == {}
    assert (contents(project.folder), bucket and list(bucket.entries())) == before
    if bucket:
        for entry in before[1]:
            bucket.delete(entry.name)
    else:
        for segment in project.home.rglob("*.warc"):
            segment.write_bytes(segment.read_bytes()[:-2000])
    assert list(found := faults()) == ["captures"]
    assert found["captures"].startswith("failed")


def test_a_schema_of_another_release(each_database, project):
    if each_database == "postgresql":
        assert "no tables yet -> Run: thresher db migrate" in faults()["schema"]
        assert "schema" in faults()
    project.sql("UPDATE thresher_schema SET version_num = '0013'")
    status = "warning" if each_database == "sqlite" else "failed"
    assert faults()["schema"].startswith(f"{status}: revision 0013 is older")
    assert "0013" in faults()["schema"]


def test_a_schema_from_before_the_first_release(project):
    project.sql("UPDATE thresher_schema SET version_num = '0007'")
    assert faults()["schema"].startswith("failed: revision 0007 is from before release 0.1")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("UPDATE thresher_schema SET version_num = '9999'", "Upgrade thresher"),
        ("DROP TABLE thresher_skips", "tables are missing: thresher_skips"),
    ],
)
def test_a_newer_or_broken_schema(sql, expected, project):
    project.sql(sql)
    assert expected in faults()["schema"]


@pytest.mark.parametrize("start", [0, 40_000])
def test_a_damaged_database(start, project):
    project.sql("SELECT 1")
    with (project.home / "thresher.db").open("r+b") as file:
        file.seek(start)
        file.write(b"damage" * 5_000)
    assert "Restore it from a backup" in faults()["database"]


def test_wrong_settings_are_each_reported(project, monkeypatch):
    monkeypatch.setenv("THRESHER_DATABASE_URL", "mysql://me:s3cret@localhost/x")
    monkeypatch.setenv("THRESHER_S3_ENDPOINT", "http://127.0.0.1:1")
    monkeypatch.setenv("THRESHER_CLICKHOUSE_URL", "s3cret")
    monkeypatch.setenv("THRESHER_SECRET_KEY", "s3cret")
    assert set(faults()) == {"settings", "database", "archive", "clickhouse"}
    shown = project.cli("doctor", code=1)
    assert "Set THRESHER_S3_BUCKET too" in shown.stdout
    assert "s3cret" not in shown.stdout + shown.stderr


def test_a_home_that_cannot_be_made(project, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("THRESHER_HOME", "file/home")
    assert set(faults()) == {"database", "archive"}


def test_silent_servers_hide_nothing(project, silent, monkeypatch):
    monkeypatch.setattr(checks, "TIMEOUT", 1)
    monkeypatch.setenv("THRESHER_DATABASE_URL", f"postgresql://me:s3cret@{silent}/x")
    monkeypatch.setenv("THRESHER_CLICKHOUSE_URL", f"http://me:s3cret@{silent}")
    use_bucket(monkeypatch, silent)
    found = {finding["check"]: finding for finding in doctor()}
    for check in ("database", "archive", "clickhouse"):
        assert found[check]["detail"] == "no answer in 1 s"
    assert found["runs"]["status"] == "skipped"
    assert "GB free" in found["disk"]["detail"]


def test_a_bucket_that_is_missing_or_refuses(on_s3, monkeypatch):
    monkeypatch.setenv("THRESHER_S3_BUCKET", "absent")
    assert "there is no bucket s3://absent" in faults()["archive"]
    monkeypatch.setenv("THRESHER_S3_SECRET_KEY", "wrong")
    assert "-> Check THRESHER_S3_SECRET_KEY" in faults()["archive"]


def test_segments_that_are_not_uploaded(on_s3, project):
    later, earlier = time.time() + 600, time.time() - 60
    project.sql(
        "INSERT INTO thresher_segments (name, source_id, size, state, lease_until) VALUES "
        f"('1/late.warc', 1, 9, 'sealed', {later}), ('1/lost.warc', 1, 9, 'open', {earlier})"
    )
    lost, late = faults()["segments"].splitlines()
    assert "not uploaded: 1/lost.warc ->" in lost
    assert "to be uploaded: 1/late.warc ->" in late


def test_only_what_a_source_uses_can_fail(project, site, know, monkeypatch):
    monkeypatch.setenv("THRESHER_BROWSER", shutil.which("false"))
    know(project.source(site))
    assert list(faults()) == ["browser"]
    assert faults()["browser"].startswith("warning")

    levels = ["http", "impersonate", "browser", "scrapfly"]
    know(project.source(site, "hard", {"levels": levels, "headers": {"X-Key": "${HARD_KEY}"}}))
    monkeypatch.setitem(sys.modules, "wreq", None)
    found = faults()
    assert found["browser"].startswith("failed")
    assert "hard: scrapfly has no key -> Set THRESHER_SCRAPFLY_KEY" in found["providers"]
    assert "${HARD_KEY} is not set" in found["sources"]
    assert '"impersonate" extra' in found["sources"]

    monkeypatch.setenv("THRESHER_SCRAPFLY_KEY", "key")
    monkeypatch.setenv("THRESHER_SCRAPFLY_URL", site.url)
    Path("shop.yaml").write_text("start: [")
    assert "providers" not in (found := faults())
    assert "shop.yaml:1" in found["sources"]
    assert site.seen == []


@pytest.mark.services
def test_a_browser_with_no_sandbox(project, site, know, monkeypatch, tmp_path):
    def launched_by(code):
        (wrapper := tmp_path / "chrome").write_text(f"#!/bin/sh\n{code}")
        wrapper.chmod(0o755)
        monkeypatch.setenv("THRESHER_BROWSER", str(wrapper))
        return faults()["browser"]

    chromium.require()
    monkeypatch.setattr(requirements, "_BROWSER_SECONDS", chromium.PATIENCE)
    monkeypatch.setattr(checks, "TIMEOUT", chromium.PATIENCE)
    know(project.source(site, fetch={"levels": ["browser"]}))
    real = f'exec "{find_chromium()}" "$@"'
    refusing = 'case "$*" in *-sandbox*|--version) ;; *) echo No usable sandbox! >&2; exit 1; esac'
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert "warning: Chromium runs with no sandbox as root" in launched_by(real)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "Allow user namespaces" in launched_by(f"{refusing}; {real}")


def test_a_clock_that_is_out(on_postgres, project, monkeypatch):
    project.sql("SELECT 1")
    monkeypatch.setattr(machine, "now", lambda conn: now(conn) + 300)
    assert "failed: it is 300 s behind the database's" in faults()["clock"]


def test_a_disk_that_is_nearly_full(project, monkeypatch):
    for free, status in ((10**6, "failed"), (10**9, "warning"), (10**11, "ok")):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: (10**12, 0, free))
        assert {finding["status"] for finding in doctor() if finding["check"] == "disk"} == {status}


def test_stuck_runs(each_database, shop, know, write, project):
    source_id = know(shop)
    write(lambda conn: runs.create(conn, source_id, b"", Options(), None))
    project.sql("UPDATE thresher_leases SET lease_until = lease_until + 600")
    assert faults() == {}
    for change, expected in {
        "runs SET started_at = started_at - 3600": "warning: run 1 of shop has made no progress",
        "leases SET lease_until = 0": "dead or frozen -> Resume it: thresher run shop",
        "leases SET owner = 'fleet abc'": "dead or frozen -> Start a worker",
        "leases SET owner = NULL": "was interrupted",
        "runs SET held = true, ended_at = 1": "thresher publish 1 or thresher discard 1",
    }.items():
        project.sql(f"UPDATE thresher_{change}")
        assert expected in faults()["runs"]


def test_a_request_that_no_worker_can_take(each_database, project, site, know, write):
    Path("read.py").write_text("def parse(page):\n    return []\n")
    record = {"key": "a", "fields": {"a": {"type": "text"}}}
    source_id = know(
        project.source(site, pages={"all": {"parser": "read.py:parse", "record": record}})
    )
    asked = time.time() - 120
    write(lambda conn: tasks.queue_run(conn, source_id, "full", True, asked))
    assert faults()["queue"].startswith("failed: no scheduler or worker is alive")

    for owner in (leases.new_owner(), ELSEWHERE):
        write(lambda conn, owner=owner: add_node(conn, "worker", owner, "crawl,scrape"))
    assert list(found := faults()) == ["workers"]
    for words in ("--allow-parsers", "--kinds download", "no bucket", "no THRESHER_SECRET_KEY"):
        assert words in found["workers"]


def test_consumers_that_are_behind(shop, project, new_site, monkeypatch):
    receiver = new_site()
    receiver["*"] = 500
    monkeypatch.setenv("THRESHER_CLICKHOUSE_URL", receiver.url)
    add_webhook("team", receiver.url)
    thresher.run(shop)
    found = faults()
    assert "team: 2 events have waited" in found["webhooks"]
    assert "thresher clickhouse remove" in found["clickhouse"]
    assert "failed:" not in str(found)
    (project.home / "webhooks.key").unlink()
    assert "Set THRESHER_SECRET_KEY" in faults()["webhooks"]


def test_a_request_that_the_workers_refuse(shop, know, write, monkeypatch):
    source_id, asked = know(shop), time.time() - 7200
    write(lambda conn: tasks.queue_run(conn, source_id, "full", True, asked))
    write(lambda conn: schedules.change(conn, source_id, error="${KEY} is not set. Export it."))
    write(lambda conn: add_node(conn, "worker", kinds="crawl,scrape,download"))
    monkeypatch.setenv("THRESHER_SPOOL_SIZE", "lots")
    found = faults()
    assert found["queue"] == (
        "failed: the queued run of shop is refused: ${KEY} is not set -> Export it.\n"
    )
    assert "THRESHER_SPOOL_SIZE" in found["settings"]


def test_a_source_is_judged_as_it_would_be_run(shop, know, write):
    know(shop)
    shop.write_text(shop.read_text().replace("{", '{"name": "another",', 1))
    assert 'is now the source "another"' in faults()["sources"]

    write(
        lambda conn: properties.put(conn, properties.HAS_WORKERS, "yes")
    )  # though none is alive now
    shop.write_text("start: [")
    assert "sources" not in faults()
