"""What macOS does otherwise, as far as that can be played on another system."""

import errno
import fcntl
import os
import sys
from pathlib import Path

import psutil
import pytest

from thresher.model import filesystem
from thresher.store import leases

# Every interpreter that a command starts imports this first.
LIKE_MACOS = """
import asyncio, fcntl, os, pathlib, subprocess, sys, urllib.request, uuid, zoneinfo
import psutil, uvloop

def note(call, handle):
    with open(os.environ["SYNCS"], "a") as log:
        print(call, os.readlink(f"/proc/self/fd/{handle}"), file=log)

def control(handle, command, *rest, real=fcntl.fcntl):
    return note("full", handle) if command == 51 else real(handle, command, *rest)

def without_proc(real):
    def call(path, *rest, **options):
        return real(path / "absent" if path.is_relative_to("/proc") else path, *rest, **options)
    return call

fcntl.F_FULLFSYNC, fcntl.fcntl, os.fsync = 51, control, lambda handle: note("plain", handle)
for name in ("read_text", "read_bytes", "stat"):
    setattr(pathlib.Path, name, without_proc(getattr(pathlib.Path, name)))
os.process_cpu_count = os.cpu_count
del os.sched_getaffinity, os.fdatasync, os.pipe2, os.posix_fallocate, os.O_PATH
sys.platform = "darwin"
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it finds a file's name in /proc")
def test_a_run_needs_nothing_of_linux_and_syncs_in_full(project, site):
    (project.folder / "sitecustomize.py").write_text(LIKE_MACOS)
    log = project.folder / "syncs"
    env = os.environ | {"PYTHONPATH": str(project.folder), "SYNCS": str(log)}
    site.stock(2)
    process = project.start("run", project.source(site), "-o", "shop.csv", cold=True, env=env)
    said = process.communicate()
    assert process.returncode == 0, said
    assert len(project.prices()) == 2
    syncs = [line.split(" ", 1) for line in log.read_text().splitlines()]
    assert {call for call, _ in syncs} == {"full"}
    [segment] = project.home.rglob("*.warc*")
    assert {segment, segment.parent, project.folder} <= {Path(path) for _, path in syncs}


@pytest.fixture
def full_sync_fails(monkeypatch):
    """Makes F_FULLFSYNC fail with an error, and gives the handles that are then synced plainly."""

    def arrange(number):
        def fail(handle, command):
            raise OSError(number, os.strerror(number))

        monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        monkeypatch.setattr(fcntl, "fcntl", fail)
        monkeypatch.setattr(os, "fsync", (synced := []).append)
        return synced

    return arrange


@pytest.mark.parametrize("number", [errno.ENOTSUP, errno.EINVAL, errno.ENOTTY])
def test_a_file_system_without_the_full_sync_gets_a_plain_one(full_sync_fails, number):
    synced = full_sync_fails(number)
    filesystem.sync(7)
    assert synced == [7]


def test_a_write_that_fails_is_not_hidden_by_a_plain_sync(full_sync_fails):
    full_sync_fails(errno.EIO)
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        filesystem.sync(7)


def test_setting_the_clock_makes_no_live_owner_dead(monkeypatch):
    owner, booted_at = leases.new_owner(), psutil.boot_time()
    monkeypatch.setattr(psutil, "LINUX", False)
    monkeypatch.setattr(psutil, "boot_time", lambda: booted_at + 60)
    assert not leases.is_dead(owner)
