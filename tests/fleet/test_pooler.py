"""PostgreSQL behind a real PgBouncer."""

from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest

import thresher
from thresher import ThresherError
from thresher.api import reports
from thresher.home import Home
from thresher.model.errors import DatabaseAway
from thresher.ops.gc.collector import gc_lease
from thresher.store.runtime import wakeups

from support.pgbouncer import PgBouncer
from support.service import Service


@pytest.fixture
def pool(project, postgres_server, monkeypatch):
    """Puts a new database behind a new PgBouncer, and makes it the one in use."""
    with ExitStack() as stack:

        def pool(mode):
            stack.callback(postgres_server.drop, url := postgres_server.new_database())
            pooler = stack.enter_context(closing(PgBouncer(url, mode)))
            monkeypatch.setenv("THRESHER_DATABASE_URL", pooler.url)
            return pooler

        yield pool
        project.close()


def prepared_after_many_queries():
    with Home.find().open() as database, database.write() as conn:
        for number in range(10):
            conn.exec_driver_sql("SELECT %s::int", (number,))
        return conn.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements").scalar()


@pytest.mark.parametrize("mode", ["transaction", "session"])
def test_everything_works_through_a_pooler(project, site, fleet, pool, monkeypatch, mode):
    pooler = pool(mode)
    site.stock(30)
    assert "was empty" in project.cli("db", "migrate").stderr
    source = project.source(site)
    assert thresher.run(source).records.created == 30
    assert prepared_after_many_queries() == 0

    project.cli("add", source)
    worker, console = fleet.start(), Service(project, "serve")
    scheduler = project.start("scheduler", "--metrics", "off")
    site.stock(31)
    assert fleet.run().records.created == 1
    key = project.cli("keys", "create", "reader").stdout.strip()
    assert console.ask("GET", "/api/sources", key).status_code == 200
    scheduler.terminate()
    assert "cannot use" not in scheduler.communicate()[1] + worker.log + console.log
    worker.stop()
    console.stop()

    project.cli("export", "shop", "-o", "shop.csv")
    assert len(Path("shop.csv").read_text().splitlines()) == 32
    project.cli("gc")
    found = {one["check"]: one for one in thresher.doctor()}
    assert found["database"]["status"] == "ok" and "through a pooler" in found["database"]["detail"]
    project.cli("db", "down", "--yes")
    project.cli("db", "migrate")
    project.cli("backup", "backups")
    assert "when not linked" not in pooler.log

    before = project.prices()
    pool(mode)
    monkeypatch.setenv("THRESHER_HOME", "restored")
    project.cli("restore", "backups")
    assert project.prices() == before


def test_a_direct_connection_still_prepares_and_listens(on_postgres):
    assert prepared_after_many_queries() > 0
    with Home.find().open() as database, closing(wakeups.listen(database, 1)) as woken:
        assert next(woken)


def test_one_gc_at_a_time_and_no_session_is_left_with_anything(project, pool):
    pooler = pool("transaction")
    with Home.find().open() as database:
        assert list(wakeups.listen(database, 1)) == []
        with gc_lease(database) as check:
            for _ in range(8):
                check()
                with pytest.raises(ThresherError, match="another gc"):
                    reports.gc()
    own = "locktype = 'advisory' AND datname = current_database()"
    with psycopg.connect(pooler.url) as conn:
        locks = f"SELECT 1 FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE {own}"
        assert conn.execute(locks).fetchall() == []


@pytest.mark.parametrize(
    ("mode", "query", "remedy"),
    [
        ("statement", "", "pool_mode to transaction or session"),
        ("transaction", "?options=-c%20work_mem%3D8MB", "ALTER ROLE"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(
    project, site, pool, monkeypatch, mode, query, remedy
):
    monkeypatch.setenv("THRESHER_DATABASE_URL", pool(mode).url + query)
    with pytest.raises(ThresherError, match=remedy) as raised:
        thresher.run(project.source(site))
    assert not isinstance(raised.value, DatabaseAway) and site.seen == []
    assert remedy in project.cli("worker", "--metrics", "off", code=1).stderr
    found = next(one for one in thresher.doctor() if one["check"] == "database")
    assert found["status"] == "failed" and remedy in found["remedy"]
