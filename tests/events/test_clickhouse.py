import secrets
import signal
import socket
import time
from contextlib import suppress

import pytest

import thresher
from thresher.api import scheduling
from thresher.api.clickhouse import clickhouse_status, remove_clickhouse, sync_clickhouse
from thresher.api.webhooks import add_webhook, recent_events
from thresher.events import clickhouse
from thresher.home import Home
from thresher.model.errors import ThresherError, UsageError
from thresher.store.outbox import consumers, fetch_log

from support.clickhouse import ClickHouse
from support.site import in_turn, links, product

URL = "THRESHER_CLICKHOUSE_URL"
JOB_URLS = "SELECT url FROM thresher_jobs"


@pytest.fixture(scope="module")
def server(services):
    with ClickHouse() as server:
        yield server


@pytest.fixture
def rows(server, project, monkeypatch):
    """Reads a table of a new sink."""
    name = f"test-{secrets.token_hex(4)}"
    monkeypatch.setenv(URL, server.url(name))

    def rows(table="fetch_log"):
        return server.rows(f"SELECT * FROM `{name}`.{table} ORDER BY run, job, event")

    rows.database = name
    return rows


@pytest.fixture
def shop(project, site):
    site["/"] = links("/p/a", "/p/b")
    site["/p/a"], site["/p/b"] = product("a"), product("b")
    return project.source(site)


def prune_everything():
    with Home.find().open() as database, database.write() as conn:
        return consumers.prune(conn, time.time() + 60)


def test_a_row_for_each_request_and_each_change(each_database, rows, shop, site, project):
    odd = "/p/');DROP%20TABLE%20x;--%5C%22é"
    site["/"] = links("/p/a", "/p/b", odd)
    site["/p/b"] = in_turn(500, product("b"))
    first = thresher.run(shop)
    log = rows()
    assert len(log) == len([request for request in site.seen if request.path != "/robots.txt"]) == 5
    assert {row["url"] for row in log} == {url for (url,) in project.sql(JOB_URLS)}
    failed, fetched = (row for row in log if row["url"].endswith("/p/b"))
    assert (failed["outcome"], failed["status"]) == ("retry", 500)
    assert failed["error"].startswith("HTTP 500")
    expected = {"source": "shop", "run": first.run, "host": site.host, "page": "product"}
    expected |= {"level": "http", "outcome": "fetched", "status": 200, "credits": 0, "error": ""}
    assert fetched.items() >= expected.items()
    assert fetched["seconds"] > 0
    assert rows("page_changes") == []

    thresher.replay(shop)
    assert len(rows()) == 5
    site["/p/a"] = product("a", "2.00")
    second = thresher.run(shop)
    (change,) = rows("page_changes")
    assert (change["url"], change["run"]) == (f"{site.url}/p/a", second.run)
    assert change["old_fingerprint"] != change["new_fingerprint"]
    assert project.sql("SELECT id FROM thresher_events WHERE type = 'bulk'") == []


def test_without_a_sink_nothing_is_logged(shop, project):
    thresher.run(shop)
    assert project.sql("SELECT id FROM thresher_events WHERE type = 'bulk'") == []
    assert clickhouse_status() is None
    with pytest.raises(UsageError, match="is not set"):
        sync_clickhouse()


def test_it_catches_up_after_an_outage_and_a_gc(each_database, rows, server, shop, receiver):
    add_webhook("all", receiver.hook)
    server.stop()
    try:
        summary = thresher.run(shop)
        assert summary.status == "ok"
        assert "cannot reach ClickHouse" in summary.notes[-1]
        assert server.password not in str([summary.notes, clickhouse_status()])
        assert clickhouse_status()["backlog"] > 0
        ordinary = {"run.ended", "records.changed", "record.changed"}
        assert {event["type"] for event in recent_events() + receiver.taken()} == ordinary
        prune_everything()
    finally:
        server.start()
    assert sync_clickhouse() == []
    assert len(rows()) == 3
    assert clickhouse_status().items() >= {"backlog": 0, "failures": 0}.items()


def test_a_process_without_the_variable_still_logs(rows, shop, monkeypatch):
    assert sync_clickhouse() == []
    with monkeypatch.context() as patch:
        patch.delenv(URL)
        thresher.run(shop)
    assert rows() == []
    clickhouse.deliver_due(Home.find())
    assert len(rows()) == 3


def test_rows_that_are_sent_twice_are_read_once(rows, server, shop, monkeypatch):
    def die(*_, **__):
        raise SystemExit

    sync_clickhouse()
    server.execute("SYSTEM STOP MERGES")
    with monkeypatch.context() as patch, suppress(SystemExit):
        patch.setattr(fetch_log, "delete_sent", die)
        thresher.run(shop)
    assert sync_clickhouse() == []
    assert (len(rows("fetch_log_raw")), len(rows())) == (6, 3)
    server.execute("SYSTEM START MERGES")


def test_the_fetch_log_is_kept_400_days(rows, server):
    sync_clickhouse()
    for table in ("fetch_log", "page_changes"):
        for days in (399, 401, 408):
            server.execute(
                f"INSERT INTO `{rows.database}`.{table}_raw (time, run) "
                f"VALUES ({int(time.time()) - days * 86_400}, {days})"
            )
    assert sync_clickhouse() == []
    assert [row["run"] for row in rows()] == [399]
    assert 408 not in [row["run"] for row in rows("fetch_log_raw")]
    assert len(rows("page_changes")) == 3


def test_a_frozen_server_is_given_up_on(rows, server, shop, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(clickhouse, "deliver", lambda home: [])
        thresher.run(shop)
    server.process.send_signal(signal.SIGSTOP)
    try:
        assert "no answer in time" in sync_clickhouse(0.3)[0]
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert sync_clickhouse() == []
    assert len(rows()) == 3


def test_a_refusal_or_a_stranger_loses_nothing(rows, server, shop, new_site, monkeypatch):
    stranger = new_site()
    stranger["*"] = ""
    good = server.url(rows.database)
    monkeypatch.setenv(URL, "not a url")
    assert "is not understood" in thresher.run(shop).notes[-1]
    for url, problem in {
        good.replace(server.password, "wrong"): "Check its user and password",
        server.url(rows.database, "reader"): "Let its user create",
        stranger.url: "something else answers",
    }.items():
        monkeypatch.setenv(URL, url)
        assert problem in sync_clickhouse()[0]
    monkeypatch.setenv(URL, good)
    assert sync_clickhouse() == []
    assert len(rows()) == 3


@pytest.fixture
def nowhere(project, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv(URL, f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


def test_an_outage_is_one_error_for_as_long_as_it_lasts(nowhere, shop, project):
    thresher.run(shop)
    errors = set()
    for is_due in (False, True, False, True):
        if is_due:
            project.sql("UPDATE thresher_consumers SET retry_at = 0")
        with pytest.raises(ThresherError) as raised:
            clickhouse.deliver_due(Home.find())
        errors.add(str(raised.value))
    assert len(errors) == 1
    assert clickhouse_status()["failures"] == 3


def test_a_scheduler_feeds_it(rows, shop, project):
    scheduling.add(shop)
    scheduling.enqueue("shop")
    project.cli("scheduler", "--once")
    assert len(rows()) == 3


def test_a_retired_sink_holds_nothing_back(nowhere, shop, project, monkeypatch):
    thresher.run(shop)
    assert prune_everything() == 0
    assert "cannot reach" in project.cli("clickhouse", "sync", code=1).stderr
    monkeypatch.delenv(URL)
    assert project.json("clickhouse", "status")[0]["backlog"] > 0
    project.cli("clickhouse", "remove")
    thresher.run(shop)
    assert prune_everything() > 0
    assert project.sql("SELECT id FROM thresher_events") == []
    with pytest.raises(UsageError, match="no ClickHouse sink"):
        remove_clickhouse()


def test_the_address_may_be_given_in_parts(project, monkeypatch):
    monkeypatch.setenv(URL, "https://me:p%40ss@[::1]/?database=logs")
    assert clickhouse.configured_address() == clickhouse.Address(
        True, "::1", 8443, "logs", "me", "p@ss"
    )
    monkeypatch.setenv("THRESHER_CLICKHOUSE_PASSWORD", "a/b")
    monkeypatch.setenv("THRESHER_CLICKHOUSE_DATABASE", "other")
    assert clickhouse.configured_address() == clickhouse.Address(
        True, "::1", 8443, "other", "me", "a/b"
    )


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8123",
        "clickhouse://localhost:9000",
        "http://",
        "http://a b",
        "http://me:s3cret/x@localhost",
        "http://me:12/s3cret@localhost",
        "http://localhost:99999",
        "http://localhost/a`b",
        "http://localhost/?readonly=1",
    ],
)
def test_a_wrong_address_is_refused_without_being_repeated(url, project, monkeypatch):
    monkeypatch.setenv(URL, url)
    with pytest.raises(UsageError) as raised:
        clickhouse.configured_address()
    assert "s3cret" not in str(raised.value)
