"""Other users of the machine can read neither a home nor a backup, whatever the umask."""

import os
import stat
import subprocess
from pathlib import Path

import pytest

import thresher


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0o002)
    yield
    os.umask(before)


@pytest.fixture
def shop(project, site):
    site.stock(2)
    return project.source(site)


def readable(folder, by=stat.S_IROTH | stat.S_IRGRP):
    """The files that those users can reach and read."""
    if not folder.stat().st_mode & by:
        return []
    if folder.is_file():
        return [folder.name] if folder.stat().st_size and folder.name != ".gitignore" else []
    return sorted(name for entry in folder.iterdir() for name in readable(entry, by))


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def warnings():
    return [
        finding
        for finding in thresher.doctor()
        if finding["check"] == "permissions" and finding["remedy"]
    ]


def test_a_new_home_its_backup_and_a_restored_home_are_private(shop):
    thresher.run(shop)
    thresher.backup("kept/backups")
    thresher.restore("kept/backups", home="restored")
    assert [mode(path) for path in (".thresher", "kept/backups", "restored")] == [0o700] * 3
    assert warnings() == []


def test_in_a_folder_with_other_files_only_threshers_own_are_closed(project, shop, monkeypatch):
    for name in ("data", "disk"):
        Path(name).mkdir()
        Path(name, "notes.txt").write_text("mine")
    monkeypatch.setenv("THRESHER_HOME", "data")
    thresher.run(shop)
    assert readable(Path("data")) == ["notes.txt"]
    thresher.search("anything")
    assert readable(Path("data")) == ["notes.txt"] and Path("data/search.db").exists()
    thresher.backup("disk")
    assert readable(Path("disk")) == ["notes.txt"] and warnings() == []


def test_a_database_outside_the_home_is_private(shop, monkeypatch):
    monkeypatch.setenv("THRESHER_DATABASE_URL", "sqlite:///apart.db")
    thresher.run(shop)
    assert mode("apart.db") == 0o600
    Path("apart.db").chmod(0o644)
    thresher.status(shop)
    assert mode("apart.db") == 0o600 and mode(shop) == 0o664


def test_a_home_and_backups_that_were_left_open_are_closed_at_their_next_use(shop):
    thresher.run(shop)
    thresher.backup("kept")
    subprocess.run(["chmod", "-R", "a+rX", ".thresher", "kept"], check=True)
    thresher.status(shop)
    assert readable(Path(".thresher")) == [] != readable(Path("kept"))
    thresher.backup("kept")
    assert readable(Path("kept")) == []


def test_doctor_names_what_is_open_and_its_remedy_closes_it(shop):
    thresher.run(shop)
    subprocess.run(["chmod", "-R", "a+rX", ".thresher"], check=True)
    [warning] = warnings()
    assert "thresher.db" in warning["detail"] and "archive" in warning["detail"]
    subprocess.run(warning["remedy"].partition(": ")[2], shell=True, check=True)
    assert warnings() == readable(Path(".thresher")) == []


def test_a_home_that_is_shared_with_a_group_stays_so(shop):
    thresher.run(shop)
    subprocess.run(["chmod", "-R", "g+rX,o=", ".thresher"], check=True)
    thresher.run(shop, force=True)
    thresher.search("anything")
    assert {"thresher.db", "search.db"} < set(readable(Path(".thresher"), stat.S_IRGRP))
    assert readable(Path(".thresher"), stat.S_IROTH) == warnings() == []


def test_the_users_own_lock_files_keep_their_mode(shop, monkeypatch):
    monkeypatch.setenv("THRESHER_HOME", ".")
    Path("uv.lock").touch()
    Path("uv.lock").chmod(0o644)
    thresher.run(shop)
    assert mode("uv.lock") == 0o644


def test_a_folder_like_tmp_is_never_closed(shop, monkeypatch):
    Path("common").mkdir()
    Path("common").chmod(0o1777)
    monkeypatch.setenv("THRESHER_HOME", "common")
    thresher.run(shop)
    assert mode("common") == 0o1777 and readable(Path("common")) == []


@pytest.mark.parametrize("command", ["status", "hosts", "gc"])
def test_a_home_that_cannot_be_looked_into_is_not_taken_for_an_empty_one(project, command):
    project.home.symlink_to(project.home)  # which shuts out root too
    assert "THRESHER_HOME" in project.cli(command, code=2).stderr
