"""The one queue: how tasks of different kinds take turns, and what 0.1 left in its own queues."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest

import thresher
from thresher.api import revisions, scheduling
from thresher.home import Home
from thresher.runtime import dispatcher, status
from thresher.runtime.dispatcher import Dispatcher, TaskResult
from thresher.runtime.status import Log
from thresher.store import leases
from thresher.store.database import Database, now
from thresher.store.runtime import tasks

from support.console import Console
from support.nodes import add_node

ELSEWHERE = "elsewhere 1 1 a"


@pytest.fixture
def database(project, site, each_database):
    site.stock(1)
    thresher.add(project.source(site))
    with Home.find().open() as database:
        yield database


def add(database, kind, **values):
    with database.write() as conn:
        return tasks.find(conn, tasks.add(conn, 1, kind, **values))


def ready(database):
    with database.read() as conn:
        return [task.kind for task in tasks.ready(conn, now(conn), tasks.ALL_KINDS)]


def settle(database, task, result=None, error=None):
    with database.write() as conn:
        dispatcher.settle(conn, task, result, error)
        return tasks.find(conn, task.id)


def test_the_consoles_tasks_go_in_order_and_one_that_hangs_blocks_no_run(database):
    add(database, "crawl", by_hand=False)
    replay, _ = add(database, "replay"), add(database, "rollback")
    assert ready(database) == ["replay", "crawl"]
    claimed = dispatcher.claim(database, replay, ELSEWHERE)
    assert (ready(database), dispatcher.claim(database, replay, ELSEWHERE)) == (["crawl"], None)
    assert settle(database, claimed).state == "waiting"  # another run got in first
    assert settle(database, claimed, TaskResult("done", "Fine.", 3)).outcome == "Fine."
    assert ready(database) == ["rollback", "crawl"]


def test_a_failing_run_holds_up_no_console_task_and_that_is_never_retried(database):
    for _ in range(2):
        thresher.enqueue("shop")
        with database.read() as conn:
            queued = tasks.queued_run(conn, 1)
        settle(database, dispatcher.claim(database, queued, ELSEWHERE), error="it died")
    task = add(database, "rollback")
    assert ready(database) == ["rollback"]
    failed = settle(database, dispatcher.claim(database, task, ELSEWHERE), error="no such run")
    assert (failed.state, failed.outcome, ready(database)) == ("failed", "no such run", [])


def test_a_consoles_task_is_left_to_it_while_it_lives_and_done_by_nobody_after(project, database):
    with database.write() as conn:
        add_node(conn, "console", ELSEWHERE)
    project.sql("UPDATE thresher_leases SET lease_until = lease_until + 600")
    task, other = add(database, "replay", owner=ELSEWHERE), dispatcher.Handler()
    other.kinds = tasks.CONSOLE_KINDS  # it would fail any task that it started
    (node := Dispatcher(database, leases.new_owner(), Log())).handlers.append(other)
    for expected in ("waiting", "interrupted"):
        node.step()
        with database.read() as conn:
            assert tasks.find(conn, task.id).state == expected
        project.sql("UPDATE thresher_leases SET lease_until = 0")


@pytest.mark.parametrize("clock", ["monotonic", "time"])  # behind a lock; in a machine's sleep
def test_after_a_stall_no_lapsed_lease_is_believed_until_its_owner_could_renew(monkeypatch, clock):
    at = SimpleNamespace(monotonic=0, time=0)
    fake = SimpleNamespace(monotonic=lambda: at.monotonic, time=lambda: at.time)
    monkeypatch.setattr(status, "time", fake)
    outage = status.Outage("database", print)
    assert outage.is_absent_or_long_past
    setattr(at, clock, leases.LEASE_SECONDS)
    believed = [outage.is_absent_or_long_past]
    for _ in range(5):
        outage.answered()
        believed.append(outage.is_absent_or_long_past)
        at.monotonic, at.time = at.monotonic + 4, at.time + 4
    assert believed == [False] * 5 + [True]


def test_only_the_last_ended_tasks_are_kept_and_none_that_waits_is_dropped(database, monkeypatch):
    monkeypatch.setattr(tasks, "_ENDED_TASKS_KEPT", 2)
    waiting, *others = (add(database, "replay") for _ in range(5))
    for task in others:
        settle(database, task, error="it failed")
    with database.read() as conn:
        kept = [task.id for task in tasks.console_tasks(conn)]
    assert kept == [others[3].id, others[2].id, waiting.id]


@pytest.mark.parametrize("through_a_backup", [False, True])
def test_the_queued_runs_and_errands_of_release_0_1_are_kept(
    project, site, each_database, monkeypatch, through_a_backup
):
    site.stock(1)
    names = ("waits", "taken", "shared")
    thresher.add(*(project.source(site, name) for name in names))
    thresher.run("shared", limit=1)
    at, ids = time.time(), dict(project.sql("SELECT name, id FROM thresher_sources"))
    project.sql("UPDATE thresher_runs SET status = 'aborted', summary = NULL")
    revisions.down("0013", force=True)
    with closing(Database(Home.find().database_url)) as old, old.write() as conn:
        for name, owner in zip(names, ("NULL", f"'{ELSEWHERE}'", "'run 1'"), strict=True):
            row = f"{ids[name]}, {owner != 'NULL'}, 'full', TRUE, {at}, {at}, {owner}"
            conn.exec_driver_sql(f"INSERT INTO thresher_requests VALUES ({row})")
        for id, state, ended_at in ((7, "done", at), (8, "running", "NULL")):
            row = f"{id}, {ids['waits']}, 'replay', 'Replay', '[]', 'ann', {at}, '{ELSEWHERE}', 1"
            row += f", '{state}', {ended_at}, NULL, 'Ok.'"
            conn.exec_driver_sql(f"INSERT INTO thresher_errands VALUES ({row})")
    if through_a_backup:
        thresher.backup("backups")
        monkeypatch.delenv("THRESHER_DATABASE_URL", raising=False)
        monkeypatch.setenv("THRESHER_HOME", str(project.folder / "restored"))
        thresher.restore("backups")
    revisions.migrate()

    assert [row["queued"] for row in scheduling.schedules()] == ["full"] * 3
    assert scheduling.scheduler(once=True) and scheduling.schedules() == []
    assert [len(list(thresher.records(name))) for name in names] == [1, 1, 1]
    with Console() as console:
        errands = console.reader.get("/api/errands").json()
        assert [(row["id"], row["state"]) for row in errands] == [(8, "interrupted"), (7, "done")]
        assert console.admin.post("/api/sources/waits/replay").json()["id"] > 8
