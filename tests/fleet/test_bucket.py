import json
import random
import shutil
import threading

import pytest

import thresher
from thresher.api import revisions
from thresher.home import Home

from support.project import SHOP_PAGES, counts, wait_until
from support.site import Reply, product


def spooled(project):
    return [path for path in (project.home / "spool").rglob("*") if path.is_file()]


def test_pages_go_to_the_bucket_in_segments(project, site, on_s3):
    site.stock(40)
    source = project.source(site)
    assert thresher.run(source).status == "ok"
    assert (len(list(on_s3.entries())), spooled(project)) == (1, [])
    assert f"{on_s3.address}/1/1-" in str(thresher.trace(f"{site.url}/p/1"))
    assert counts(thresher.run(source).pages) == {"not_modified": 41}
    titled = SHOP_PAGES["product"] | {"record": {"key": "sku", "fields": {"sku": "h1"}}}
    site.seen.clear()
    replayed = thresher.replay(project.source(site, pages=SHOP_PAGES | {"product": titled}))
    assert (counts(replayed.pages), site.seen) == ({"from_archive": 41}, [])

    for entry in on_s3.entries():
        on_s3.delete(entry.name)
    assert counts(thresher.run(source).pages) == {"fetched": 41}


def test_a_run_deletes_the_copies_that_a_dead_worker_left(project, site, on_s3):
    site.stock(1)
    (stale := project.home / "spool/scratch/.thresher-0123456789ab.tmp").mkdir(parents=True)
    (stale / "copy.warc").write_text("x")
    thresher.run(project.source(site))
    assert not stale.exists()


@pytest.mark.services
def test_an_archive_from_before_the_bucket_is_still_read(project, site, request):
    site.stock(2)
    thresher.run(source := project.source(site))
    request.getfixturevalue("on_s3")
    assert counts(thresher.run(source).pages) == {"not_modified": 3}
    assert counts(thresher.replay(source).pages) == {"from_archive": 3}


@pytest.mark.parametrize("is_lost", [False, True])
def test_nothing_is_published_until_it_is_uploaded(project, site, own_minio, monkeypatch, is_lost):
    site.stock(3)
    thresher.run(source := project.source(site))
    site["/p/1"] = product("S1", "2.00")
    own_minio.stop()
    monkeypatch.setenv("THRESHER_OUTAGE_WAIT", "1s")
    with pytest.raises(thresher.ThresherError, match=r"cannot reach s3://.*nothing is lost"):
        thresher.run(source)
    assert project.prices()["S1"] == "1.00"
    if is_lost:
        shutil.rmtree(project.home / "spool")
    own_minio.start()
    site.seen.clear()
    summary = thresher.run(source)
    assert (summary.resumed, summary.status, project.prices()["S1"]) == (True, "ok", "2.00")
    assert site.paths[:-3] == ["/p/1"] * is_lost  # the last three are a sample
    assert counts(thresher.replay(source).records) == {"unchanged": 3}


def lose_the_first_page(project, source, minio, monkeypatch):
    """Leaves a run that has read everything, with only its first page in a lost segment."""
    minio.stop()
    monkeypatch.setenv("THRESHER_OUTAGE_WAIT", "0s")
    with pytest.raises(thresher.ThresherError, match="cannot reach"):
        thresher.run(source)
    minio.start()
    project.sql(
        "INSERT INTO thresher_segments (name, source_id, size, state) "
        "VALUES ('1/x', 1, 9, 'sealed')"
    )
    project.sql(
        "UPDATE thresher_captures SET segment = '1/x' WHERE id = "
        "(SELECT capture_id FROM thresher_pages WHERE depth = 0 ORDER BY url LIMIT 1)"
    )


def test_the_pages_after_a_lost_one_are_turned_again(project, site, own_minio, monkeypatch):
    items = [f"i{number}" for number in range(12)]

    def page(request):
        start = 4 * int(request.path.rpartition("=")[2]) - 4
        rows = [{"id": id} for id in items[start : start + 4]]
        return Reply(json.dumps(rows), headers={"Content-Type": "application/json"})

    site["/"] = page
    record = {"each": {"json": "@"}, "key": "id", "fields": {"id": {"json": "id"}}}
    kinds = {"list": {"paginate": {"param": "page", "start": 1}, "record": record}}
    lose_the_first_page(
        project, source := project.source(site, pages=kinds), own_minio, monkeypatch
    )
    items.insert(0, "new")
    assert thresher.run(source).status == "ok"
    assert {row["id"] for row in thresher.records("shop")} == set(items)


def test_half_rows_from_a_lost_page_are_not_published(project, site, own_minio, monkeypatch):
    def listing(count, price):
        return "".join(f"<p><i>{price}</i><a href=/p/{n}>{n}</a>" for n in range(1, count + 1))

    site.stock(3)
    site["/"] = listing(3, "old")
    join = {"css": "a", "page": "detail"}
    record = {"each": "p", "key": "id", "fields": {"id": "a", "price": "i"}, "join": join}
    kinds = {"list": {"record": record}, "detail": {"fields": {"sku": ".sku"}}}
    lose_the_first_page(
        project, source := project.source(site, pages=kinds), own_minio, monkeypatch
    )
    site["/"] = listing(2, "new")
    site.seen.clear()
    summary = thresher.run(source)
    assert (summary.status, summary.conflicts, site.paths) == ("ok", 0, ["/"])
    assert project.prices() == {"S1": "new", "S2": "new"}


def test_a_full_spool_stops_the_fetching_until_the_bucket_is_back(
    project, site, own_minio, monkeypatch
):
    site.stock(100)
    noise = random.Random(0).randbytes(10_000).hex()
    site.pages |= {f"/p/{n}": f"{product(n)}</p>{noise}" for n in range(1, 101)}
    monkeypatch.setenv("THRESHER_SPOOL_SIZE", "200KB")
    own_minio.stop()
    running = project.start("run", project.source(site, fetch={"rate": "20/s"}))
    assert any("spool is full" in line for line in running.stderr)
    wait_until(lambda: project.sql("SELECT 1 FROM thresher_hosts WHERE owner IS NULL"))
    assert len(site.paths) < 50 and sum(one.stat().st_size for one in spooled(project)) < 1_000_000
    own_minio.start()
    running.communicate()
    assert (running.returncode, len(project.prices()), len(site.paths)) == (0, 100, 101)


def test_a_run_by_hand_waits_out_a_restart_of_the_database(project, site, own_postgres):
    site.stock(60)

    def restart():
        wait_until(lambda: len(site.paths) > 10)
        own_postgres.stop()
        own_postgres.start()

    restarting = threading.Thread(target=restart)
    restarting.start()
    summary = thresher.run(project.source(site, fetch={"rate": "20/s"}))
    restarting.join()
    assert (summary.status, summary.records.created) == ("ok", 60)


def test_without_a_bucket_a_second_home_is_refused(project, site, on_postgres):
    site.stock(1)
    source = project.source(site)
    revisions.migrate(home="only migrates")
    assert thresher.run(source).status == "ok"
    assert thresher.run(source, home="other", dry_run=True).status == "ok"
    with pytest.raises(thresher.UsageError, match=r"archive is in .*\.thresher/archive on "):
        thresher.run(source, home="other")
    (project.folder / "other/archive").mkdir()
    assert thresher.run(source, home="other").pages.fetched == 2


@pytest.mark.parametrize("old", ["sqlite", "postgres"])
def test_without_a_bucket_the_archive_is_where_it_was_restored(
    project, site, on_postgres, postgres_server, request, monkeypatch, old
):
    site.stock(1)
    source = project.source(site)
    with monkeypatch.context() as before:
        before.delenv("THRESHER_DATABASE_URL")
        if old == "postgres":
            before.setenv("THRESHER_DATABASE_URL", url := postgres_server.new_database())
            request.addfinalizer(lambda: postgres_server.drop(url))
        thresher.run(source, home="old")
        thresher.backup("backups", home="old")
    thresher.restore("backups", home="new")
    with pytest.raises(thresher.UsageError, match=r"archive is in .*/new/archive on "):
        thresher.run(source, home="other")
    assert thresher.replay(source, home="new").status == "ok"


def test_a_new_bucket_is_made_and_no_other_place_is_taken_for_it(project, site, on_s3, monkeypatch):
    site.stock(1)
    monkeypatch.setenv("THRESHER_S3_BUCKET", f"{on_s3.address.bucket}-new/some/prefix")
    source = project.source(site)
    assert thresher.run(source).status == "ok"
    assert len(list(Home.find().archive.bucket.entries())) == 1
    monkeypatch.delenv("THRESHER_S3_ENDPOINT")
    monkeypatch.delenv("THRESHER_S3_BUCKET")
    with pytest.raises(thresher.UsageError, match=r"archive is in s3://.*/some/prefix, not in /"):
        thresher.run(source)
    monkeypatch.setenv("THRESHER_S3_ENDPOINT", on_s3.address.endpoint)
    monkeypatch.setenv("THRESHER_S3_BUCKET", "a-slip")
    with pytest.raises(thresher.UsageError, match="not in s3://a-slip"):
        thresher.run(source)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("S3_SECRET_KEY", "not-the-secret", "Check THRESHER_S3_SECRET_KEY"),
        ("S3_ACCESS_KEY", "", "set both"),
        ("S3_BUCKET", "", "Set THRESHER_S3_BUCKET too"),
        ("S3_BUCKET", "a bucket/../x", "names no bucket"),
        ("S3_ENDPOINT", "127.0.0.1:9000", "Write it like http://"),
        ("SPOOL_SIZE", "lots", "THRESHER_SPOOL_SIZE"),
    ],
)
def test_wrong_settings_are_named(project, site, on_s3, monkeypatch, name, value, words):
    monkeypatch.setenv(f"THRESHER_{name}", value)
    with pytest.raises(thresher.ThresherError, match=words) as refusal:
        thresher.run(project.source(site))
    assert site.seen == [] and "not-the-secret" not in str(refusal.value)
