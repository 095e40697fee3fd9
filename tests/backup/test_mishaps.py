import os
import shutil
import threading

import msgspec
import pytest

import thresher
from thresher import ThresherError, UsageError
from thresher.api.archives import verify_archive
from thresher.api.backups import backup, backups, prune_backups, restore, verify_backups
from thresher.archive.object_store import Folder
from thresher.home import Home
from thresher.ops.backup import lock, repository
from thresher.ops.backup.manifest import ArchiveEntry
from thresher.ops.verification import Verifier
from thresher.store.accounts import access
from thresher.store.maintenance import restoration

from support.hoard import flip, move, rows, segments, shop_with_files
from support.project import wait_until
from support.services import with_services
from support.site import Site, product


@pytest.fixture(scope="module")
def shop_site():
    site = Site()
    yield site
    site.close()


@pytest.fixture
def shop(shop_site, project, tmp_path_factory):
    """It runs once, and each test gets a copy of its home."""
    source = shop_with_files(shop_site, project)
    first = tmp_path_factory.getbasetemp() / f"shop-{shop_site.server_address[1]}"
    if not first.exists():
        thresher.run(source, home=first)
    shutil.copytree(first, project.home)
    return source


def stored(project):
    return sorted(path for path in (project.folder / "backups").rglob("*") if path.is_file())


def download(project):
    return max((project.home / "archive/files").glob("??/*"), key=lambda path: path.stat().st_size)


HARMS = {
    "a flipped byte": lambda project: flip(segments()[0], b'"sku">S2'),
    "a lost segment": lambda project: segments()[0].unlink(),
    "a short segment": lambda project: os.truncate(segments()[0], 900),
    "a flipped download": lambda project: flip(download(project), 1000),
    "a lost download": lambda project: download(project).unlink(),
}


@pytest.mark.parametrize("harm", HARMS)
def test_one_bad_part_fails_the_backup_unless_it_is_skipped(
    shop, project, request, monkeypatch, harm
):
    expected, part = rows(), (download(project) if "download" in harm else segments()[0]).name
    HARMS[harm](project)
    with pytest.raises(ThresherError, match=f"(?s){part} is (missing|damaged).*--skip-damaged"):
        backup("backups")
    assert backups("backups") == []
    made = backup("backups", skip_damaged=True)
    assert made["flaws"] == 1 and part in made["problems"][0]
    with pytest.raises(ThresherError, match=part):
        backup("backups")
    move(request, monkeypatch, "embedded")
    assert restore("backups")["flaws"] == 1
    assert rows() == expected
    if harm == "a lost segment":
        assert thresher.run(shop).status == "ok"
        assert rows() == expected and backup("backups")["flaws"] == 0


def test_harm_to_any_file_of_a_backup_stops_a_restore_before_it_begins(
    shop, project, request, monkeypatch
):
    backup("backups")
    home = move(request, monkeypatch, "embedded")
    for path in stored(project):
        whole = path.read_bytes()
        for harm in (lambda: path.write_bytes(whole[:-3] + b"?x?"), path.unlink):  # noqa: B023
            harm()
            with pytest.raises(ThresherError, match=r"is damaged|no finished backup"):
                restore("backups")
            assert not home.exists()
        path.write_bytes(whole)
    restore("backups")


def test_later_backups_copy_what_is_new_and_mend_what_they_share(
    shop, shop_site, project, request, monkeypatch
):
    first, old_rows = backup("backups"), rows()
    files = {path: path.stat().st_mtime_ns for path in stored(project)}
    shop_site["/p/1"] = product("S1", "9.00")
    thresher.run(shop)
    second = backup("backups")
    assert second["copied"] == second["parts"] - first["parts"] > 0
    assert {path: path.stat().st_mtime_ns for path in files} == files
    flip(max(files, key=lambda path: path.stat().st_size), 5)
    assert all(row["damage"] for row in verify_backups("backups", every=True))
    with pytest.raises(ThresherError, match="nothing was pruned"):
        prune_backups("backups", keep=1)
    assert backup("backups", quick=True)["copied"] == 0
    assert backup("backups")["copied"] == 1
    assert not any(row["damage"] for row in verify_backups("backups", every=True))
    move(request, monkeypatch, "embedded")
    restore("backups", id=first["id"])
    assert rows() == old_rows
    (project.folder / "backups/objects/notes.txt").write_text("not a backup's")
    pruned = prune_backups("backups", keep=1)
    assert len(pruned["pruned"]) == 3 and pruned["freed_bytes"] > 0
    assert (project.folder / "backups/objects/notes.txt").exists()
    move(request, monkeypatch, "embedded")
    restore("backups")
    assert project.prices()["S1"] == "9.00"


def test_pruning_keeps_the_last_backup_without_flaws(shop, project):
    whole = backup("backups")["id"]
    thresher.run(shop)
    segments()[-1].unlink()
    assert backup("backups", skip_damaged=True, keep=1)["pruned"] == []
    assert backups("backups")[0]["id"] == whole


def test_storage_that_spoils_what_it_is_given_fails_the_backup(shop, project, monkeypatch):
    upload = Folder.upload

    def spoil(self, path, name):
        upload(self, path, name)
        if path.stat().st_size > 200_000:
            flip(project.folder / "backups" / name, 7)

    monkeypatch.setattr(Folder, "upload", spoil)
    with pytest.raises(ThresherError, match="did not read back"):
        backup("backups")
    assert backups("backups") == []


def test_gc_may_take_a_segment_from_under_a_backup(site, project, request, monkeypatch):
    site.stock(20)
    source = project.source(site)
    for price in ("1.01", "1.02", "1.03", "1.04"):
        site.pages |= {f"/p/{n}": product(f"S{n}", price) for n in range(1, 15)}
        thresher.run(source)
    before, copy_and_check = set(segments()), Verifier.copy_and_check

    def after_a_gc(*arguments):
        monkeypatch.setattr(Verifier, "copy_and_check", copy_and_check)
        thresher.gc(keep_jobs="0s", keep_archive="0s")
        return copy_and_check(*arguments)

    monkeypatch.setattr(Verifier, "copy_and_check", after_a_gc)
    assert backup("backups")["flaws"] == 0
    assert before - set(segments()) and set(segments()) - before
    move(request, monkeypatch, "embedded")
    restore("backups")
    assert verify_archive()["problems"] == []


@pytest.mark.parametrize("spool", ["here", with_services("elsewhere")])
def test_a_run_in_progress_is_resumed_after_a_restore(site, project, request, monkeypatch, spool):
    move(request, monkeypatch, "embedded" if spool == "here" else "fleet")
    site.stock(12)
    go_on = threading.Event()
    site["/p/9"] = lambda _: go_on.wait(60) and product("S9")
    source = project.source(site, fetch={"concurrency": 1})
    project.sql("SELECT 1")
    running = project.start("run", source)
    done = "SELECT count(*) FROM thresher_jobs WHERE outcome = 'fetched'"
    wait_until(lambda: project.sql(done) == [(9,)])
    if spool == "elsewhere":
        monkeypatch.setenv("THRESHER_HOME", str(project.folder / "another machine"))
    made = backup("backups")
    assert made["spooled"] == (spool == "elsewhere")
    go_on.set()
    assert running.wait() == 0

    move(request, monkeypatch, "embedded")
    restore("backups")
    for table in ("leases", "hosts", "segments"):
        assert project.sql(f"SELECT 1 FROM thresher_{table} WHERE owner IS NOT NULL") == []
    site.seen.clear()
    summary = thresher.run(source)
    assert (summary.resumed, summary.status, len(rows())) == (True, "ok", 12)
    assert len(site.paths) == (4 if spool == "here" else 13)
    assert verify_archive()["problems"] == []
    assert project.sql("SELECT count(capture_id) FROM thresher_pages") == [(13,)]


@pytest.mark.parametrize("new", ["embedded", with_services("fleet")])
def test_a_restore_that_is_cut_short_can_be_repeated(shop, project, request, monkeypatch, new):
    def die(conn):
        raise KeyboardInterrupt

    expected = rows()
    backup("backups")
    move(request, monkeypatch, new)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(restoration, "analyze", die)
        restore("backups")
    assert project.sql("SELECT * FROM thresher_sources") == []
    restore("backups")
    assert rows() == expected


def test_an_archive_that_outlived_its_database_is_mended_in_place(shop, project):
    backup("backups")
    for path in project.home.glob("thresher.db*"):
        path.unlink()
    flip(segments()[0], b'"sku">S2')
    restore("backups")
    assert verify_archive()["problems"] == []


@pytest.mark.parametrize("name", ["../../x.warc", "/tmp/1/x.warc", "1/../../x.warc", "1/x.warc\n"])
def test_a_name_in_a_manifest_cannot_leave_the_archive(shop, project, request, monkeypatch, name):
    id = backup("backups")["id"]
    with repository.open_repository("backups") as place:
        manifest = place.manifest(id)
        items = [item._replace(name=name) for item in place.archive_entries(manifest)]
        listed = place.write_table("archive", ArchiveEntry._fields, items)
        place.write(
            f"backups/{id}.json", msgspec.structs.replace(manifest, archive=listed).encode()
        )
    home = move(request, monkeypatch, "embedded")
    with pytest.raises(ThresherError, match="is damaged"):
        restore("backups")
    assert list(home.parent.iterdir()) == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"revision": "9999"}, "newer thresher"),
        ({"format": 2}, "newer thresher"),
        ({"revision": "0007"}, "Restore it with release 0.1"),
    ],
)
def test_a_backup_of_an_unknown_revision_is_refused(shop, request, monkeypatch, change, words):
    id = backup("backups")["id"]
    with repository.open_repository("backups") as place:
        newer = msgspec.structs.replace(place.manifest(id), **change)
        place.write(f"backups/{id}.json", newer.encode())
    move(request, monkeypatch, "embedded")
    with pytest.raises(ThresherError, match=words):
        restore("backups")
    assert not Home.find().exists


def test_one_writer_at_a_time_until_its_lock_is_stale(shop, project):
    with repository.open_repository("backups") as place, lock.held(place) as confirm:
        with pytest.raises(ThresherError, match="another backup or prune"):
            backup("backups")
        os.utime(stored(project)[0], (0, 0))
        backup("backups")
        with pytest.raises(ThresherError, match="took over"):
            confirm()


def test_wrong_requests_say_what_is_wrong(project):
    with pytest.raises(ThresherError, match="nothing to back up"):
        backup("backups")
    with pytest.raises(ThresherError, match="no finished backup"):
        restore("backups")
    assert list(project.folder.iterdir()) == []
    project.sql("SELECT 1")
    (project.folder / "file").touch()
    for place in ("", "s3://", "gs://bucket/x", "file"):
        with pytest.raises(UsageError, match="folder"):
            backup(place)
    with pytest.raises(ThresherError, match="cannot write"):
        backup("file/inside")
    with pytest.raises(UsageError, match="1 or more"):
        backup("backups", keep=0)
    backup("backups")
    with pytest.raises(UsageError, match="The newest is"):
        verify_backups("backups", id="../x")


def test_a_wrong_key_names_the_backups_own_variable(shop, minio_server, monkeypatch):
    for name, value in minio_server.settings(minio_server.new_bucket()).items():
        monkeypatch.setenv(name.replace("_S3_", "_BACKUP_S3_"), value)
    monkeypatch.setenv("THRESHER_BACKUP_S3_SECRET_KEY", "not-the-secret")
    with pytest.raises(ThresherError, match="Check THRESHER_BACKUP_S3_SECRET_KEY") as error:
        backup("s3://backups")
    assert "not-the-secret" not in str(error.value)


def test_installations_that_share_a_place_prune_only_their_own(shop, project, site):
    ours = [backup("backups")["id"] for _ in range(2)]
    site["/"] = product("S9")
    thresher.run(project.source(site, "other"), home="other")
    theirs = [backup("backups", keep=1, home="other") for _ in range(2)]
    assert [row["pruned"] for row in theirs] == [[], [theirs[0]["id"]]]
    assert (
        "Left 2 backups of other" in project.cli("backups", "prune", "backups", "--keep=1").stderr
    )
    assert [row["damage"] for row in verify_backups("backups", every=True)] == [[], [], []]
    with pytest.raises(UsageError, match=rf"--id {ours[1]}  \(shop\)"):
        restore("backups", home="new")
    restore("backups", id=ours[1], home="new")
    assert backup("backups", keep=1, home="new")["pruned"] == ours


def test_a_restore_ends_sessions_and_names_the_keys_in_force(shop, project, monkeypatch):
    for name in ("nightly", "old"):
        project.cli("keys", "create", name)
    project.cli("keys", "revoke", "old")
    with Home.find().open() as database, database.write() as conn:
        access.add_link(conn, "link", 3600)
        access.add_session(conn, 3600, digest="session", account="a", name="a", is_admin=True)
    backup("backups")
    monkeypatch.setenv("THRESHER_HOME", "new")
    assert "as they were then: nightly. " in project.cli("restore", "backups").stderr
    with Home.find().open() as database, database.read() as conn:
        assert not access.has_link(conn, "link") and not access.session(conn, "session")
