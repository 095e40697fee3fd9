"""Roll-ups and orphaned runs."""

import threading
from functools import partial

import pytest

import thresher
from thresher.api import reports
from thresher.cli.commands import reports as commands
from thresher.home import Home
from thresher.ops import periodic_tasks
from thresher.ops.partial_failure import PartlyDone
from thresher.store.maintenance import pruning, rollups
from thresher.store.published import history

from support.ageing import age
from support.nodes import RUNS_WITH_LEASES
from support.project import json_lines, wait_until
from support.site import product


def totals():
    found = {}
    for one in reports.throughput("shop", bucket=86_400):
        found[one["outcome"]] = found.get(one["outcome"], 0) + one["attempts"]
    return found


def test_a_killed_run_is_aborted_resumed_and_counted_once(project, site, each_database):
    site.stock(3)
    go_on, home = threading.Event(), Home.find()
    site["/p/3"] = lambda request: go_on.wait(60) and product("S3")
    source = project.source(site)
    running = project.start("run", source)
    wait_until(lambda: "/p/3" in site.paths)
    wait_until(lambda: totals() == {"fetched": 3})
    state = f"SELECT status, owner IS NULL, ended_at IS NULL FROM {RUNS_WITH_LEASES}"
    leased = "SELECT name FROM thresher_hosts WHERE owner IS NOT NULL"

    periodic_tasks.clean_up_orphans(home)
    assert project.sql(state) == [("running", False, True)] and project.sql(leased)
    running.kill()
    running.communicate()
    periodic_tasks.clean_up_orphans(home)
    assert project.sql(state) == [("aborted", True, True)] and not project.sql(leased)

    go_on.set()
    assert thresher.run(source).resumed
    with home.open() as database:
        with database.read() as conn:
            [mark] = rollups.open_cursors(conn)
            rival = rollups.sum_after(conn, mark)
        assert [periodic_tasks.roll_up_metrics(home), periodic_tasks.roll_up_metrics(home)] == [
            1,
            0,
        ]
        with database.write() as conn:
            assert not rollups.add(conn, mark, *rival)
    assert totals() == {"fetched": 4}
    [(seconds,)] = project.sql("SELECT sum(seconds) FROM thresher_attempts")
    assert sum(one["seconds"] for one in reports.throughput(bucket=300)) == pytest.approx(seconds)

    project.sql("UPDATE thresher_runs SET ended_at = NULL, started_at = started_at - 90000")
    periodic_tasks.clean_up_orphans(home)
    assert project.sql("SELECT id FROM thresher_runs WHERE ended_at IS NOT NULL") == [(1,)]


def test_every_chore_does_in_an_empty_home(project):
    assert reports.quality() == [] and not project.home.exists()
    for chore in periodic_tasks.PERIODIC_TASKS:
        chore.work(Home.find())
    assert project.sql("SELECT * FROM thresher_snapshots") == []
    with pytest.raises(thresher.UsageError, match="multiple of 300"):
        list(reports.throughput(bucket=7))


def test_the_scheduler_reads_retention_from_dotenv_and_logs_what_went(project, site):
    site.stock(1)
    for price in (1, 2, 3):
        site["/p/1"] = product("S1", price)
        thresher.run(project.source(site))
    age(100 * 86_400)
    assert reports.gc(dry_run=True)["captures"]
    (project.folder / ".env").write_text("THRESHER_KEEP_ARCHIVE=90")
    assert "THRESHER_KEEP_ARCHIVE" in project.cli("scheduler", "--once", code=2).stderr
    (project.folder / ".env").write_text("THRESHER_KEEP_ARCHIVE=forever")
    log = project.cli("scheduler", "--once").stderr
    assert "chore gc: removed 5 jobs" in log and "capture" not in log  # one was a sample


def test_one_source_that_fails_stops_no_other(project, site, monkeypatch, capsys):
    site.stock(1)
    for name in "abcc":
        thresher.run(project.source(site, name))

    def break_for_a_and_b(module, name):
        real = getattr(module, name)

        def broken(conn, id, *rest, **more):
            return real(conn, id, *rest, **more) if id > 2 else 1 / 0

        monkeypatch.setattr(module, name, broken)

    break_for_a_and_b(history, "tables_of")
    break_for_a_and_b(pruning, "prunable_runs")
    for work in (periodic_tasks.report_quality, periodic_tasks.take_snapshots):
        with pytest.raises(PartlyDone, match=r"(?s)^a: .*\nb: "):
            work(Home.find())
    stored = [*reports.quality_history(), *reports.snapshot_history()]
    assert [one["source"] for one in stored] == ["c", "c"]
    for command in (commands.quality, partial(commands.snapshot, history=False)):
        with pytest.raises(PartlyDone):
            command(as_json=True)
        assert [one["source"] for one in json_lines(capsys.readouterr().out)] == ["c"]
    monkeypatch.setenv("THRESHER_KEEP_JOBS", "0")
    did, error = periodic_tasks.collect_garbage(Home.find())
    assert did.startswith("removed 2 jobs") and error.startswith("a: ") and "\nb: " in error
