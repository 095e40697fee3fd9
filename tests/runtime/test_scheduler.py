"""The scheduler as its users run it: real processes, against a site on loopback."""

import logging
import os
import signal
import threading
from functools import partial

import psutil
import pytest

from thresher.api import scheduling
from thresher.api.status import past_runs
from thresher.model.errors import ThresherError
from thresher.runtime.periodic_tasks import PeriodicTask

from support.nodes import RUNS_WITH_LEASES
from support.periodic_tasks import note_process
from support.project import SHOP_PAGES, is_over, wait_until
from support.scheduling import scheduled_run
from support.site import product


class Service:
    def __init__(self, project, *arguments):
        self._path = project.folder / f"{id(self)}.log"
        with self._path.open("w") as log:
            self.process = project.start("scheduler", *arguments, stderr=log)
        self.wait_for("scheduler started")

    @property
    def log(self):
        return self._path.read_text()

    def wait_for(self, words, times=1):
        wait_until(lambda: self.log.count(words) >= times or self.process.poll() is not None)
        assert self.log.count(words) >= times, self.log

    def stop(self, number=signal.SIGTERM):
        family = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(number)
        self.process.communicate(timeout=60)
        if number == signal.SIGKILL:
            wait_until(lambda: all(map(is_over, family)))
        else:
            left = [one for one in family if not is_over(one)]
            assert (self.process.returncode, left) == (0, []), self.log
        assert "Traceback" not in self.log


def stall(site, path="/p/2"):
    """The page hangs until the event is set."""
    released = threading.Event()
    site[path] = lambda request: product("S2") if released.wait(60) else None
    return released


def row(name="shop"):
    return next(one for one in scheduling.schedules() if one["source"] == name)


def test_once_runs_what_is_due_and_a_source_that_cannot_start_stops_no_other(
    project, site, monkeypatch
):
    site.stock(2)
    shop = project.source(site, schedule="1h")
    locked = project.source(site, "locked", {"headers": {"X-Key": "${SHOP_KEY}"}}, schedule="1h")
    later = project.source(site, "later", schedule="0 0 29 2 *")
    assert "Paused idle" in project.cli("pause", project.source(site, "idle", schedule="1h")).stderr
    log = project.cli("scheduler", shop, locked, later, "--once", code=1).stderr
    assert "shop: run 1 ended ok, published; pages: 3 fetched; records: 2 created" in log
    assert (log.count("run started"), len(site.paths)) == (2, 3)
    rows = {one["source"] or "chore": one for one in project.json("schedules")}
    assert "SHOP_KEY" in rows["locked"]["error"]
    assert (rows["locked"]["queued"], rows["shop"]["queued"]) == ("full", None)
    assert rows["shop"]["last"] < rows["shop"]["next"]
    assert (rows["later"]["last"], rows["idle"]["paused"]) == (None, True)
    assert rows["chore"]["last"]
    assert "full queued" in project.cli("schedules").stdout

    monkeypatch.setenv("SHOP_KEY", "a-secret-value")
    said = project.cli("enqueue", "locked").stderr
    assert "coalesced" in said
    assert "No scheduler is running, and no worker. Start one: thresher scheduler" in said
    log = project.cli("scheduler", "--once").stderr
    assert (log.count("run started"), row("locked")["error"]) == (1, None)
    assert project.prices("locked") == project.prices()


def test_an_added_source_survives_a_dry_run_and_bad_input_is_explained(project, site):
    site.stock(1)
    path = project.source(site, schedule="@daily")
    assert "Added shop: full @daily UTC" in project.cli("add", path).stderr
    assert site.seen == []
    project.cli("run", "shop", "--dry-run")
    assert row()["next"]
    assert 'Did you mean "shop"' in project.cli("pause", "shpo", code=2).stderr
    assert "1 or more" in project.cli("scheduler", "--concurrency", 0, code=2).stderr


def test_a_run_outlives_its_own_death_and_each_way_of_stopping_its_scheduler(project, site):
    site.stock(2)
    released = stall(site)
    scheduling.enqueue(project.source(site))
    for tries, number in enumerate((signal.SIGINT, signal.SIGKILL), 1):
        service = Service(project)
        wait_until(lambda: site.paths.count("/p/2") == tries)  # noqa: B023
        assert row()["running"]
        service.stop(number)
        assert (row()["queued"], past_runs("shop", 1)[0].status) == ("full", "aborted")
    service = Service(project)
    service.wait_for("its scheduler died")
    wait_until(lambda: site.paths.count("/p/2") == 3)
    [(owner,)] = project.sql(f"SELECT owner FROM {RUNS_WITH_LEASES}")
    os.kill(int(owner.split()[1]), signal.SIGKILL)
    service.wait_for("back in the queue for 30s")
    assert "signal 9" in row()["error"]
    released.set()
    scheduling.enqueue("shop")
    service.wait_for("run 1 ended ok")
    service.stop()
    assert ([one.resumed for one in past_runs("shop", 9)], len(project.prices())) == ([True], 2)


def test_two_schedulers_run_each_request_once_and_never_side_by_side(project, site, each_database):
    site.stock(2)
    released = stall(site)
    scheduling.pause(project.source(site, schedule="1h"))
    services = [Service(project), Service(project)]
    scheduling.resume("shop")
    wait_until(lambda: "/p/2" in site.paths)
    assert [scheduling.enqueue("shop")[2:] for _ in "12"] == [(False, True), (True, True)]
    released.set()
    wait_until(lambda: sum(one.log.count("ended ok") for one in services) == 2)
    for service in services:
        service.stop()
    assert sum(one.log.count("run started") for one in services) == 2
    first, second = project.sql("SELECT started_at, ended_at FROM thresher_runs ORDER BY id")
    assert (first[1] < second[0], row()["queued"]) == (True, None)


def test_discovery_crawls_and_a_held_run_through_the_plain_functions(project, site):
    def run_after(seconds):
        site.seen.clear()
        kind, ran = scheduled_run(seconds)
        return kind, sorted(site.paths), ran

    site.stock(20)
    pages = SHOP_PAGES | {"product": SHOP_PAGES["product"] | {"every": "1d"}}
    schedule = {"every": "1h", "full": "1d", "discover": "10m"}
    scheduling.add(project.source(site, pages=pages, schedule=schedule))
    assert run_after(0)[0] == "full"
    site.stock(21)
    assert run_after(700)[:2] == ("discover", ["/", "/p/21"])
    assert run_after(3700)[:2] == ("crawl", ["/", "/"])  # its first 304 is sampled
    site.stock(2)
    kind, paths, ran = run_after(90_000)
    assert (kind, paths, ran.state) == ("full", ["/", "/p/1", "/p/2"], "failed")
    assert "held (removed)" in ran.outcome
    assert (row()["queued"], row()["error"]) == (None, None)


@pytest.fixture
def serve(project, caplog):
    """Schedulers in threads of this process, with the test's own chores."""
    caplog.set_level(logging.INFO, "thresher.scheduler")
    stop, threads = threading.Event(), []

    def start(*periodic):
        work = partial(scheduling.scheduler, periodic=periodic, stop=stop)
        threads.append(threading.Thread(target=work))
        threads[-1].start()

    yield start
    stop.set()
    for thread in threads:
        thread.join()


def test_a_broken_file_is_reported_once_and_its_repair_needs_no_restart(
    project, site, serve, caplog
):
    site.stock(1)
    scheduling.enqueue(project.source(site))
    project.source(site, schedule="often")
    serve()
    wait_until(lambda: "back in the queue for 30s" in caplog.text)
    assert caplog.text.count("schedule: expected") == 1
    project.source(site, schedule="1s")
    wait_until(lambda: "run 2 ended ok" in caplog.text)


def test_chores_are_shared_and_a_failing_or_slow_one_stops_nothing(
    project, each_database, serve, caplog
):
    failures, slow, released = [], [], threading.Event()

    def fail(home):
        failures.append(home)
        raise ThresherError("the disk is full")

    def hang(home):
        slow.append(home)
        released.wait(60)

    periodic = (
        PeriodicTask("slow", 0.1, hang),
        PeriodicTask("bad", 0.1, fail),
        PeriodicTask("heavy", 3600, note_process),
    )
    serve(*periodic)
    serve(*periodic)
    wait_until(lambda: len(failures) > 4 and scheduling.schedules(periodic=periodic)[2]["last"])
    assert len(slow) == 1
    released.set()
    [pid] = (project.home / "heavy").read_text().split()
    assert int(pid) != os.getpid()
    assert 1 <= caplog.text.count("chore bad: the disk is full") <= 2
    assert scheduling.schedules(periodic=periodic)[1]["error"] == "the disk is full"


@pytest.mark.parametrize("each_database", ["postgresql"], indirect=True)
def test_an_outage_is_logged_once_and_waited_out(
    project, site, each_database, postgres_server, serve, caplog
):
    site.stock(2)
    released = stall(site)
    scheduling.enqueue(project.source(site))
    serve()
    wait_until(lambda: "/p/2" in site.paths)
    name = os.environ["THRESHER_DATABASE_URL"].rpartition("/")[2]
    on_server = postgres_server.execute
    on_server(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    on_server(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
    wait_until(lambda: "waiting for the database" in caplog.text)
    threading.Event().wait(2.5)  # past a second try
    released.set()
    on_server(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    wait_until(lambda: "run 1 ended ok" in caplog.text and "is back" in caplog.text)
    assert caplog.text.count("waiting for the database") == caplog.text.count("is back\n") == 1
    assert len(project.prices()) == 2
