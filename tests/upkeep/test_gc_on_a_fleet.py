"""gc with the archive in a bucket, from a machine that ran nothing."""

import io
import threading

import pytest
from warcio.archiveiterator import ArchiveIterator

import thresher
from thresher.api import reports
from thresher.archive import compaction
from thresher.archive.bucket import Bucket
from thresher.home import Home
from thresher.model.errors import BucketAway, ThresherError
from thresher.model.run import Options
from thresher.ops import periodic_tasks
from thresher.ops.gc.collector import gc_lease
from thresher.ops.partial_failure import PartlyDone
from thresher.store import runs
from thresher.store.maintenance import archive_index
from thresher.store.pages import segments, staging

from support import servers
from support.project import SHOP_PAGES, Project, wait_until
from support.services import with_services
from support.site import Reply, Site, product

NOTHING = {"keep_jobs": 0, "keep_archive": 0}
PADDING = "<!--" + "x" * 5_000 + "-->"
FIELDS = SHOP_PAGES["product"]["record"]["fields"] | {
    "manual": {"css": "a", "type": "file", "required": False}
}
PAGES = SHOP_PAGES | {"product": {"match": "/p/", "record": {"key": "sku", "fields": FIELDS}}}


def run_thrice(project, site):
    """The first leaves a segment that is partly needed, and a download that is not."""
    site.stock(3)
    site["/p/3"] = Reply(product("S3") + PADDING)
    source = project.source(site, pages=PAGES)
    for price, manual in ((1, "old"), (2, "new"), (3, "new")):
        site[f"/{manual}.txt"] = Reply(manual, headers={"Content-Type": "text/plain"})
        site["/p/1"] = product("S1", price) + PADDING
        site["/p/2"] = product("S2") + f'<a href="/{manual}.txt">manual</a>'
        assert thresher.run(source).published
    return source


@pytest.fixture(scope="module")
def original(tmp_path_factory, postgres_server, minio_server):
    site, folder = Site(), tmp_path_factory.mktemp("original")
    url, bucket = postgres_server.new_database(), minio_server.new_bucket()
    settings = {"THRESHER_DATABASE_URL": url, "THRESHER_HOME": str(folder / "home")}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (settings | minio_server.settings(bucket)).items():
            patch.setenv(name, value)
        source = run_thrice(Project(folder), site)
    yield source, url, bucket
    site.close()
    postgres_server.drop(url)


@pytest.fixture
def source(original, on_postgres, on_s3, postgres_server, tmp_path):
    """It has run three times, in a copy of one database and bucket, since runs are slow."""
    source, url, bucket = original
    postgres_server.drop(on_postgres)
    copy, template = (address.rpartition("/")[2] for address in (on_postgres, url))
    postgres_server.execute(f"CREATE DATABASE {copy} TEMPLATE {template}")
    for entry in bucket.entries():
        bucket.download(entry.name, tmp_path / "object")
        on_s3.upload(tmp_path / "object", entry.name)
    return source


@pytest.fixture
def gc(project):
    return lambda **more: reports.gc(home=project.folder / "elsewhere", **NOTHING, **more)


def objects(bucket):
    return {entry.name: entry.size for entry in bucket.entries()}


def downloads(bucket):
    return {b"".join(bucket.chunks(entry.name)) for entry in bucket.entries("files")}


def assert_readable(project):
    home = Home.find()
    with home.open() as database, database.read() as conn:
        for (id,) in project.sql("SELECT id FROM thresher_captures"):
            home.archive.load(staging.capture(conn, id))


def assert_whole(project, bucket):
    assert_readable(project)
    known = dict(project.sql("SELECT name, size FROM thresher_segments"))
    assert {name: size for name, size in objects(bucket).items() if ".warc" in name} == known
    for name in known:
        segment = io.BytesIO(b"".join(bucket.chunks(name)))
        records = [
            (record.raw_stream.read(), record.rec_headers.get_header("WARC-Profile", ""))
            for record in ArchiveIterator(segment, check_digests="raise")
        ]
        # Its warcinfo, then each answer with its request, but for a 304.
        assert sum(not profile.endswith("not-modified") for _, profile in records) % 2


def test_it_compacts_and_deletes_in_the_bucket(project, source, on_s3, gc, monkeypatch):
    before = objects(on_s3)
    scratch = project.folder / "elsewhere" / "spool" / "scratch"
    (stale := scratch / ".thresher-0123456789ab.tmp").mkdir(parents=True)
    (stale / "copy.warc").write_text("x")
    foretold = gc(dry_run=True)
    assert objects(on_s3) == before
    freed = gc()
    assert freed["bytes"] == sum(before.values()) - sum(objects(on_s3).values()) > len(PADDING)
    assert freed | {"bytes": 0} == foretold | {"bytes": 0, "dry_run": False}
    assert objects(on_s3).keys() - before.keys() and downloads(on_s3) == {b"new"}
    assert not list(scratch.iterdir())
    assert_whole(project, on_s3)
    with monkeypatch.context() as patch:
        patch.delattr(Bucket, "download")  # a full segment is not fetched again each day
        assert not any(gc().values())
    replayed = thresher.replay(source)
    assert (replayed.records.unchanged, replayed.pages.failed) == (3, 0)


@pytest.mark.services
def test_what_was_archived_before_the_bucket_is_freed_too(project, site, request):
    run_thrice(project, site)
    folder = project.home / "archive"
    [first] = folder.glob("1/1-*.warc")
    bucket = request.getfixturevalue("on_s3")
    assert reports.gc(**NOTHING)["files"] == 1
    assert not first.exists() and objects(bucket)
    assert_readable(project)


def test_a_bucket_that_goes_away_at_any_step_loses_nothing(project, source, on_s3, gc, monkeypatch):
    before, captures = objects(on_s3), project.sql("SELECT count(*) FROM thresher_captures")
    with monkeypatch.context() as patch:
        patch.setenv("THRESHER_S3_ENDPOINT", f"http://127.0.0.1:{servers.free_port()}")
        with pytest.raises(PartlyDone, match="the archive is left as it is: cannot reach") as error:
            gc()
    assert error.value.done[0]["jobs"] and objects(on_s3) == before
    assert project.sql("SELECT count(*) FROM thresher_captures") == captures

    for owner, step in ((Bucket, "upload"), (archive_index, "move"), (Bucket, "delete")):

        def unanswered(*arguments, real=getattr(owner, step)):  # noqa: B008
            real(*arguments)
            raise BucketAway("no answer")

        with monkeypatch.context() as patch, pytest.raises(PartlyDone, match="no answer"):
            patch.setattr(owner, step, unanswered)
            gc()
        assert_readable(project)
    gc()
    assert_whole(project, on_s3)
    assert sum(objects(on_s3).values()) < sum(before.values()) - len(PADDING)


def test_a_download_that_a_run_stores_again_stays(project, site, on_s3, monkeypatch):
    source, named = run_thrice(project, site), archive_index.downloads

    def judge_then_run(*arguments):
        found = list(named(*arguments))
        site["/p/2"] = product("S2") + '<a href="/old.txt">manual</a>'
        thresher.run(source)
        return found

    monkeypatch.setattr(archive_index, "downloads", judge_then_run)
    freed = reports.gc(**NOTHING)
    assert (freed["files"], freed["busy"]) == (0, ["shop"])
    thresher.export_files("shop", "out")
    assert [path.read_text() for path in (project.folder / "out").iterdir()] == ["old"]


def test_only_a_run_that_may_download_puts_downloads_off_and_any_machine_comes_back(
    project, site, source, on_s3, monkeypatch
):
    thresher.run(project.source(site, "plain"))
    monkeypatch.setenv("THRESHER_KEEP_ARCHIVE", "0")
    monkeypatch.setenv("THRESHER_KEEP_JOBS", "0")
    with Home.find().open() as database, database.write() as conn:
        for id, revision in project.sql("SELECT id, revision FROM thresher_sources"):
            runs.create(conn, id, revision, Options(), None)
    project.sql(
        "UPDATE thresher_leases SET lease_until = lease_until + 600 WHERE owner IS NOT NULL"
    )
    assert "left for later: plain, shop" in periodic_tasks.collect_garbage(Home.find("one")).did
    project.sql("DELETE FROM thresher_runs WHERE ended_at IS NULL AND source_id = 1")
    assert periodic_tasks.retry_gc(Home.find("two")).did.endswith("left for later: plain")
    assert downloads(on_s3) == {b"new"}


def test_no_run_begins_while_a_download_is_deleted(project, source, on_s3, gc, monkeypatch):
    delete = Bucket.delete
    run = threading.Thread(target=project.cli, args=("run", source))
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'thresher_sources'::regclass"

    def run_then_delete(bucket, name):
        if name.startswith("files/"):
            run.start()
            wait_until(lambda: project.sql(waiting))
        delete(bucket, name)

    monkeypatch.setattr(Bucket, "delete", run_then_delete)
    assert gc()["files"] == 1
    run.join()
    assert project.sql("SELECT status FROM thresher_runs WHERE id = 4") == [("ok",)]


def test_a_segment_in_another_spool_is_left_and_one_in_its_own_is_uploaded(
    project, source, on_s3, gc
):
    name = max(name for name in objects(on_s3) if name.endswith(".warc"))
    spooled = project.home / "spool" / name
    spooled.parent.mkdir(parents=True)
    spooled.write_bytes(b"".join(on_s3.chunks(name)) + b"torn")
    on_s3.delete(name)
    project.sql(f"UPDATE thresher_segments SET state = 'open' WHERE name = '{name}'")
    gc()
    project.sql("UPDATE thresher_segments SET lease_until = 1")
    gc()
    with Home.find().open() as database, database.read() as conn:
        assert [segment.name for segment in segments.unfinished(conn)] == [name]
    reports.gc(**NOTHING)
    assert not spooled.exists()
    assert_whole(project, on_s3)


def test_one_machine_at_a_time_and_one_that_lost_its_lease_stops(
    project, source, on_s3, gc, monkeypatch
):
    refused = pytest.raises(ThresherError, match="another gc")
    with Home.find().open() as database, gc_lease(database), refused:
        gc()
    copy = compaction.copy

    def lose_the_lease_and_copy(*arguments):
        project.sql("UPDATE thresher_leases SET owner = NULL WHERE resource = 'gc'")
        return copy(*arguments)

    with monkeypatch.context() as patch, pytest.raises(PartlyDone, match="another took over"):
        patch.setattr(compaction, "copy", lose_the_lease_and_copy)
        gc()
    assert downloads(on_s3) == {b"old", b"new"}
    gc()
    assert_whole(project, on_s3)


def test_a_database_and_an_archive_that_do_not_belong_together_are_left(
    project, site, source, on_s3, gc, monkeypatch
):
    before = objects(on_s3)
    with monkeypatch.context() as patch:
        patch.delenv("THRESHER_S3_BUCKET")
        patch.delenv("THRESHER_S3_ENDPOINT")
        with pytest.raises(PartlyDone, match="THRESHER_S3_BUCKET"):
            gc()
        patch.delenv("THRESHER_DATABASE_URL")
        thresher.run(project.source(site, "local"))
    with monkeypatch.context() as patch:
        patch.delenv("THRESHER_DATABASE_URL")
        assert reports.gc(**NOTHING)["files"] == 0
    assert objects(on_s3) == before
    assert_whole(project, on_s3)


@pytest.mark.parametrize("database", ["lost", with_services("another")])
def test_downloads_of_an_earlier_database_stay_in_the_home(project, site, request, database):
    run_thrice(project, site)
    if database == "lost":
        for path in project.home.glob("thresher.db*"):
            path.unlink()
        thresher.add(project.source(site, "other"))
    else:
        request.getfixturevalue("on_postgres")
        thresher.run(project.source(site, "other"))
    assert reports.gc(**NOTHING)["files"] == 0
    assert len(list(project.home.glob("archive/files/*/*"))) == 2
