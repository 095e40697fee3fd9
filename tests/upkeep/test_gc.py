"""gc on what real runs have left."""

import math
import threading
from datetime import UTC, datetime

import pytest
from warcio.archiveiterator import ArchiveIterator

import thresher
from thresher.api import dead_letters, decisions, reports, status
from thresher.archive import compaction
from thresher.cli.commands import reports as commands
from thresher.home import Home
from thresher.model.errors import ThresherError
from thresher.ops import periodic_tasks
from thresher.ops.gc import compaction as compacting
from thresher.ops.gc.collector import gc_lease
from thresher.ops.retention import Retention
from thresher.store.pages import staging

from support.project import SHOP_PAGES, wait_until
from support.site import Reply, links, product

NOTHING = {"keep_jobs": 0, "keep_archive": 0}
NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
PADDING = "<!--" + "x" * 5_000 + "-->"


def archive_of(project):
    found = (project.home / "archive").rglob("*")
    return {path: path.stat().st_size for path in found if path.is_file()}


def assert_whole(project):
    """Every row leads to its bytes, and every file is a known segment of valid WARC."""
    home = Home.find()
    with home.open() as database, database.read() as conn:
        for (id,) in project.sql("SELECT id FROM thresher_captures"):
            assert home.archive.holds(staging.capture(conn, id))
    segments = dict(project.sql("SELECT name, size FROM thresher_segments"))
    on_disk = {p: size for p, size in archive_of(project).items() if "files" not in p.parts[-4:]}
    assert on_disk == {home.archive.folder / name: size for name, size in segments.items()}
    ids, named = [], set()
    for path in on_disk:
        with path.open("rb") as file:
            types = []
            for record in ArchiveIterator(file, check_digests="raise"):
                record.content_stream().read()
                is_304 = record.rec_headers["WARC-Profile"] == NOT_MODIFIED
                types += [] if is_304 else [record.rec_type]  # which has no request
                ids.append(record.rec_headers["WARC-Record-ID"])
                named |= {record.rec_headers[f"WARC-{to}-To"] for to in ("Refers", "Concurrent")}
        assert types[0] == "warcinfo" and set(types[2::2]) <= {"request"} and len(types) % 2
    assert named - {None} <= set(ids)


def three_runs(project, site):
    """/p/1 changes each time, /p/2 answers 304, and /p/3 has no validator and stays the same."""
    site.stock(3)
    site["/p/3"] = Reply(product("S3") + PADDING)
    source = project.source(site)
    for price in (1, 2, 3):
        site["/p/1"] = product("S1", price) + PADDING
        thresher.run(source)
    return source


def test_everything_works_after_gc_with_no_retention(project, site, each_database):
    fields = SHOP_PAGES["product"]["record"]["fields"] | {
        "manual": {"css": "a", "type": "file", "required": False}
    }
    kind = {"match": "/p/", "record": {"key": "sku", "fields": fields}}
    source = project.source(site, pages=SHOP_PAGES | {"product": kind})
    site.stock(5)
    site["/p/3"] = Reply(product("S3") + PADDING)
    site["/p/4"] = product("S4", "call us")
    site["/p/2"] = product("S2") + '<a href="/old.txt">manual</a>'
    site["/old.txt"] = Reply("old " * 500, headers={"Content-Type": "text/plain"})
    site["/new.txt"] = Reply("new", headers={"Content-Type": "text/plain"})
    site["/p/1"] = product("S1", 1) + PADDING
    thresher.run(source)
    then = datetime.now(UTC)
    site["/"] = links("/p/1", "/p/2", "/p/3", "/p/4")
    site["/p/2"] = product("S2") + '<a href="/new.txt">manual</a>'
    for price in (2, 3):
        site["/p/1"] = product("S1", price) + PADDING
        thresher.run(source)
    rows, before = list(thresher.records("shop", provenance=True)), archive_of(project)
    versions = project.sql("SELECT count(*) FROM thresher_versions")
    attempts = project.sql("SELECT count(*) FROM thresher_attempts")[0][0]

    assert not any(reports.gc().values())
    assert reports.gc(keep_jobs="forever", keep_archive="forever")["captures"] == 0
    foretold = reports.gc(dry_run=True, **NOTHING)
    assert archive_of(project) == before
    [freed] = project.json("gc", "--keep-jobs", "0", "--keep-archive", "0s")

    shrunk = sum(before.values()) - sum(archive_of(project).values())
    assert freed["bytes"] == shrunk > len(PADDING)
    assert freed | {"bytes": 0} == foretold | {"bytes": 0, "dry_run": False}
    assert foretold["bytes"] == pytest.approx(shrunk, abs=50)
    assert (freed["jobs"], freed["pages"], freed["files"]) == (13, 2, 1) and freed["events"]
    assert not any(reports.gc(**NOTHING).values())
    assert_whole(project)
    assert list(thresher.records("shop", provenance=True)) == rows
    assert project.sql("SELECT count(*) FROM thresher_versions") == versions
    assert sum(row["attempts"] for row in reports.throughput()) == attempts
    assert [run.status for run in status.past_runs("shop", 5)] == ["partial"] * 3
    thresher.export("shop", "then.jsonl", as_of=then)
    assert '"S5"' in (project.folder / "then.jsonl").read_text()
    [letter] = project.dead()
    assert b"call us" in dead_letters.archived_page("shop", letter["id"])
    assert dead_letters.describe("shop", letter["id"])["attempts"]
    thresher.export_files("shop", "out")
    assert [path.read_text() for path in (project.folder / "out").iterdir()] == ["new"]

    replayed = thresher.replay(source)
    assert (replayed.records.unchanged, replayed.pages.failed) == (3, 0)
    again = thresher.run(source)
    assert (again.pages.not_modified, again.records.unchanged) == (4, 3)
    assert_whole(project)


def test_a_damaged_segment_is_left_and_a_rollback_stands_on_whole_pages(project, site, capsys):
    source = three_runs(project, site)
    [first] = (project.home / "archive").glob("1/1-*.warc")
    whole = first.read_bytes()
    first.write_bytes(whole[:2_000])
    commands.gc(dry_run=False, keep_jobs="0", keep_archive="0")
    said = capsys.readouterr()
    assert "Removed 10 jobs" in said.out and first.name in said.err  # two were second looks
    assert first.read_bytes() == whole[:2_000]
    first.write_bytes(whole)
    decisions.rollback(3)
    decisions.quarantine("shop", False)
    reports.gc(**NOTHING)
    site["/p/1"] = 500
    assert thresher.run(source).published
    assert project.prices() == {"S1": "2", "S2": "1.00", "S3": "1.00"}


def test_a_run_that_begins_while_a_segment_is_copied_stops_the_switch(
    project, site, each_database, monkeypatch
):
    source, copy = three_runs(project, site), compaction.copy

    def copy_then_run(*arguments):
        copied = copy(*arguments)
        thresher.run(source)  # its revisits name the old segment
        return copied

    with monkeypatch.context() as patch:
        patch.setattr(compaction, "copy", copy_then_run)
        assert reports.gc(**NOTHING)["busy"] == ["shop"]
    assert_whole(project)
    monkeypatch.setattr(compacting, "_MOST_RECORDS", 1)  # as for a very large segment
    assert reports.gc(**NOTHING)["segments"]
    assert_whole(project)


def test_a_copy_whose_commit_failed_is_left_for_the_next_gc(project, site, monkeypatch):
    def fail(*arguments):
        raise ThresherError("the disk is full")

    three_runs(project, site)
    before = set(archive_of(project))
    with monkeypatch.context() as patch, pytest.raises(ThresherError, match="disk is full"):
        patch.setattr(compacting.archive_index, "move", fail)
        reports.gc(**NOTHING)
    [copy] = set(archive_of(project)) - before  # that commit may be recovered from SQLite's log
    reports.gc(**NOTHING)
    assert copy not in set(archive_of(project))
    assert_whole(project)


def test_the_chore_comes_back_for_a_source_that_was_running(project, site, monkeypatch):
    source, go_on = three_runs(project, site), threading.Event()
    monkeypatch.setenv("THRESHER_KEEP_ARCHIVE", "0")
    site["/p/2"] = lambda request: go_on.wait(60) and product("S2")
    asked = site.paths.count("/p/2")
    running = project.start("run", source)
    wait_until(lambda: site.paths.count("/p/2") > asked)
    before = set(archive_of(project))
    periodic_tasks.collect_garbage(Home.find())
    assert before <= set(archive_of(project))
    go_on.set()
    running.communicate()
    assert running.returncode == 0
    periodic_tasks.retry_gc(Home.find())
    assert before - set(archive_of(project))
    assert_whole(project)


def test_a_longer_retention_holds_where_its_setting_is_missing(project, monkeypatch):
    def kept_after(setting):
        with monkeypatch.context() as patch:
            patch.setenv("THRESHER_KEEP_ARCHIVE", setting)
            reports.gc()
        return Retention.of(Home.find()).archive / 86_400

    project.sql("SELECT 1")
    assert [kept_after(period) for period in ("forever", "1d", "100d", "90d")] == [
        math.inf,
        90,
        100,
        90,
    ]
    assert Retention.of(Home.find(), archive="1d").archive == 86_400


def test_a_second_gc_is_refused(project, capsys):
    refused = pytest.raises(ThresherError, match="another gc")
    with Home.find().open() as database, gc_lease(database), refused:
        reports.gc()
    reports.gc()
    commands.gc(dry_run=True, keep_jobs=None, keep_archive=None)
    assert capsys.readouterr().out == "Would free 0 bytes of the archive.\n"


@pytest.mark.parametrize("written", ["90", "soon", "-1d", "", "nan"])
def test_a_bad_retention_is_refused(project, monkeypatch, written):
    with pytest.raises(thresher.UsageError, match=r"--keep-jobs is .*forever"):
        reports.gc(keep_jobs=written)
    monkeypatch.setenv("THRESHER_KEEP_ARCHIVE", written or " ")
    with pytest.raises(thresher.UsageError, match="THRESHER_KEEP_ARCHIVE"):
        reports.gc()
