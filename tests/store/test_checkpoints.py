import asyncio
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import URL, event

from thresher.api.doctor import doctor
from thresher.store import checkpoints
from thresher.store.database import Database

LIMIT = 200_000


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_LOG_BYTES", LIMIT)
    (tmp_path / "link.db").symlink_to(tmp_path / "real.db")
    url = URL.create("sqlite", database=str(tmp_path / "link.db"))
    with closing(Database(url, durable=False)) as database:
        yield database


def grow(conn):
    conn.exec_driver_sql("CREATE TABLE IF NOT EXISTS filler (data)")
    conn.exec_driver_sql("INSERT INTO filler VALUES (zeroblob(30000))")


def write_plainly(database):
    with database.write() as conn:
        grow(conn)


def write_from_a_loop(database):
    asyncio.run(database.transact(grow))


@pytest.mark.parametrize("write", [write_plainly, write_from_a_loop])
def test_the_log_stays_short_and_is_copied_now_and_then(database, tmp_path, write):
    sizes = []
    for _ in range(60):
        write(database)
        sizes.append((tmp_path / "real.db-wal").stat().st_size)
    assert max(sizes) < LIMIT + 60_000
    assert 5 < sum(size > LIMIT for size in sizes) < 20
    with database.read() as conn:
        assert conn.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar() == 0


def test_no_commit_starts_the_log_afresh_under_a_checkpoint(database, tmp_path):
    """As each checkpoint starts, another program finishes its own and commits."""
    log, salts = tmp_path / "real.db-wal", []

    def overtake(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(tmp_path / "real.db", isolation_level=None)) as other:
                before = log.read_bytes()[16:24]
                other.execute("PRAGMA wal_checkpoint(PASSIVE)")
                other.execute("INSERT INTO filler VALUES (1)")
                salts.append((before, log.read_bytes()[16:24]))

    event.listen(database._engine, "connect", lambda driver, _: driver.set_trace_callback(overtake))
    for _ in range(10):
        write_plainly(database)
    assert salts and all(before == after for before, after in salts)


def test_syncs_reach_the_drive_on_macos(database):
    with database.read() as conn:
        for pragma in ("fullfsync", "checkpoint_fullfsync"):
            assert conn.exec_driver_sql(f"PRAGMA {pragma}").scalar() == 1


@pytest.mark.parametrize(
    ("version", "has_the_fault"),
    [((3, 40, 1), True), ((3, 44, 6), False), ((3, 50, 6), True), ((3, 51, 3), False)],
)
def test_doctor_tells_of_a_sqlite_with_the_fault(project, monkeypatch, version, has_the_fault):
    project.sql("SELECT 1")
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    assert any("3.51.3 or later" in finding["detail"] for finding in doctor()) == has_the_fault
