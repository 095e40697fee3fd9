import shutil
import signal
import threading
import time

import psycopg

import thresher
from thresher.api import scheduling
from thresher.home import Home
from thresher.store.database import Database
from thresher.store.runtime import eviction

from support.fleet import last_run
from support.project import counts, wait_until
from support.site import links, product

HOSTS, PRODUCTS, RATE = 6, 60, 4


def shop(project, new_site):
    sites = [new_site() for _ in range(HOSTS)]
    for host, site in enumerate(sites):
        site["/"] = links(*(f"/p/{n}" for n in range(PRODUCTS)))
        site.pages |= {f"/p/{n}": product(f"{host}-{n}") for n in range(PRODUCTS)}
    start = [site.url for site in sites]
    scheduling.add(
        project.source(sites[0], fetch={"rate": f"{RATE}/s", "concurrency": 1}, start=start)
    )
    return sites


def test_nothing_is_lost_or_hurried_whatever_fails(
    project, new_site, own_postgres, own_minio, fleet
):
    sites = shop(project, new_site)

    def after(pages):
        wait_until(lambda: sum(len(site.seen) for site in sites) >= pages)

    fleet.start(count=3)
    killed, frozen, steady = fleet.workers
    thresher.enqueue("shop")
    holders = "SELECT count(DISTINCT owner) FROM thresher_hosts"
    wait_until(lambda: project.sql(holders) == [(3,)], pause=0.1)
    after(50)
    killed.kill()
    shutil.rmtree(killed.home)
    frozen.signal(signal.SIGSTOP)
    wait_until(
        lambda: project.sql("SELECT count(*) FROM thresher_assignments") == [(1,)], pause=0.2
    )
    frozen.signal(signal.SIGCONT)
    wait_until(
        lambda: project.sql("SELECT count(*) FROM thresher_assignments") == [(2,)], pause=0.2
    )
    own_minio.stop()
    own_postgres.stop()
    steady.wait_for("waiting for the database")
    time.sleep(3)
    own_postgres.start()
    steady.wait_for("waiting for the bucket")
    own_minio.start()

    summary = fleet.wait_for_the_end()
    assert (summary.run, summary.status, summary.published) == (1, "ok", True)
    assert len(project.prices()) == HOSTS * PRODUCTS
    for site in sites:
        times = [one.at for one in site.seen]
        # Four gaps span at least three intervals, however late the server is to note a request.
        assert min(b - a for a, b in zip(times, times[4:], strict=False)) > 2.9 / RATE
    for line in ("waiting for the database", "the database is back", "waiting for the bucket"):
        assert steady.log.count(line) == 1, steady.log
    # With the spools gone, every page is read from the bucket.
    assert counts(thresher.replay("shop").pages) == {"from_archive": HOSTS * (PRODUCTS + 1)}


def test_a_run_waits_for_its_upload_and_a_restart_finds_the_spool(
    project, site, on_postgres, own_minio, fleet
):
    site.stock(5)
    scheduling.add(project.source(site))
    first = fleet.start()
    own_minio.stop()
    thresher.enqueue("shop")
    first.wait_for("waiting for the bucket")
    assert (last_run("shop").status, last_run("shop").pages.fetched) == ("running", 6)
    first.kill()
    fleet.start(folder=first.folder)
    own_minio.start()
    assert fleet.wait_for_the_end().records.created == 5
    assert len(site.paths) == 6


def test_a_frozen_transaction_is_ended_once_it_holds_up_another(project, on_postgres, monkeypatch):
    monkeypatch.setattr(eviction, "_EVICT", eviction._EVICT.bindparams(quick_seconds=0))
    project.sql("INSERT INTO thresher_periodic_tasks (name) VALUES ('a')")
    change, watcher = (
        "UPDATE thresher_periodic_tasks SET error = %s",
        Database(Home.find().database_url),
    )

    def evict():
        with watcher.read() as conn:
            return eviction.evict_frozen_transactions(conn)

    frozen = psycopg.connect(on_postgres, application_name=eviction.QUICK)
    frozen.execute(change, ["frozen"])
    assert evict() == 0
    blocked = threading.Thread(target=project.sql, args=[change % "'alive'"])
    blocked.start()
    wait_until(evict)
    blocked.join()
    assert project.sql("SELECT error FROM thresher_periodic_tasks") == [("alive",)]
    frozen.close()
    watcher.close()
