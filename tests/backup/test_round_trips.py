import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

import thresher
from thresher import ThresherError, events
from thresher.api.archives import verify_archive
from thresher.api.backups import backup, backups, restore
from thresher.api.webhooks import add_webhook, deliver_webhooks
from thresher.home import Home
from thresher.store import migrations, schema
from thresher.store.database import Database
from thresher.store.maintenance import dump
from thresher.store.outbox import consumers, fetch_log, producer

from support.hoard import FILES, move, rows, shop_with_files
from support.project import wait_until
from support.services import with_services
from support.site import product


def contents(*names):
    with Home.find().open() as database, database.read() as conn:
        tables = (schema.metadata.tables[f"thresher_{name}"] for name in names)
        return [sorted(dump.rows(conn, table), key=repr) for table in tables]


@pytest.mark.services
@pytest.mark.parametrize(
    ("old", "new", "to_a_bucket"),
    [
        ("embedded", "fleet", False),
        ("fleet", "embedded", True),
    ],
)
def test_all_works_after_a_restore(site, project, request, monkeypatch, old, new, to_a_bucket):
    move(request, monkeypatch, old)
    place, settings = project.folder / "backups", {}
    if to_a_bucket:
        minio = request.getfixturevalue("minio_server")
        settings = minio.settings(minio.new_bucket())
        place = f"s3://{settings.pop('THRESHER_S3_BUCKET')}/nightly"
    source = shop_with_files(site, project)
    thresher.run(source)
    then, first = datetime.now(UTC), rows(provenance=True)
    site["/p/2"] = product("S2", "2.50") + '<a href="/f/2.bin">manual</a>'
    thresher.run(source)
    kept = ("versions", "captures", "pages", "parts", "extractions", "jobs", "attempts")
    expected, tables = rows(provenance=True), contents(*kept)
    made = backup(place)
    assert (made["parts"], made["flaws"], made["spooled"]) == (made["copied"], 0, 0)

    move(request, monkeypatch, new)
    for name, value in settings.items():
        monkeypatch.setenv(name.replace("_S3_", "_BACKUP_S3_"), value)
    assert restore(place)["id"] == made["id"]
    assert contents(*kept) == tables
    assert rows(provenance=True) == expected != first == rows(as_of=then, provenance=True)
    assert project.sql("SELECT sku FROM shop WHERE price > 2") == [("S2",)]
    assert verify_archive()["problems"] == []
    thresher.export_files("shop", project.folder / "out")
    saved = [path.read_bytes() for path in (project.folder / "out").rglob("*.bin")]
    assert sorted(saved) == sorted(FILES.values())
    site.seen.clear()
    replayed = thresher.replay("shop")
    assert (replayed.status, replayed.run, site.seen) == ("ok", 3, [])
    assert thresher.run(source).status == "ok"
    assert {seen.status for seen in site.requests} == {304}


@pytest.mark.services
@pytest.mark.parametrize(("old", "new"), [("fleet", "embedded"), ("embedded", "fleet")])
def test_a_webhook_goes_on_where_it_was(new_site, project, request, monkeypatch, old, new):
    def announce(number):
        with Home.find().open() as database, database.write() as conn:
            producer.emit(conn, 0, None, "chore.failed", {"chore": str(number), "error": "x"})

    receiver = new_site()
    receiver["/hook"] = 200
    move(request, monkeypatch, old)
    monkeypatch.setenv("HOOK", f"{receiver.url}/hook")
    add_webhook("hook", "${HOOK}")
    announce(1)
    assert deliver_webhooks(10) == []
    announce(2)
    backup(project.folder / "backups")
    move(request, monkeypatch, new)
    restore(project.folder / "backups")
    announce(3)
    assert deliver_webhooks(10) == []
    assert [json.loads(post.body)["data"]["chore"] for post in receiver.seen] == ["1", "2", "3"]


@pytest.mark.services
def test_events_that_committed_out_of_order_are_not_lost(project, request, monkeypatch):
    move(request, monkeypatch, "fleet")
    with Home.find().open() as database, database.write() as conn:
        for name in ("behind", "done"):
            consumers.create(conn, name)
        for _ in range(4):
            producer.emit(conn, 0, None, "x", {})
    project.sql("DELETE FROM thresher_events WHERE id = 4")
    project.sql("UPDATE thresher_events SET txid = 9000000000 + CASE id WHEN 1 THEN 5 ELSE id END")
    project.sql("UPDATE thresher_consumers SET txid = 9000000002, event_id = 2")
    project.sql("UPDATE thresher_consumers SET txid = 9000000006, event_id = 4 WHERE name = 'done'")
    backup(project.folder / "backups")
    for new in ("embedded", "fleet"):
        move(request, monkeypatch, new)
        restore(project.folder / "backups")
        with Home.find().open() as database, database.write() as conn:
            producer.emit(conn, 0, None, "x", {})
            waiting = {
                name: consumers.backlog(conn, consumers.find(conn, name).cursor, ()).size
                for name in ("behind", "done")
            }
            assert conn.scalars(select(schema.events.c.id)).all().count(5) == 1
        assert waiting == {"behind": 4, "done": 1}


@pytest.mark.parametrize("new", ["embedded", with_services("fleet")])
def test_an_older_schema_is_backed_up_as_it_is_and_upgraded_on_restore(
    project, request, monkeypatch, new
):
    project.home.mkdir()
    old = Database(Home.find().database_url)
    with old.write() as conn:
        migrations.upgrade(conn, "0013")
        conn.exec_driver_sql(
            "INSERT INTO thresher_sources (id, name, publication) VALUES (7, 'old', 2)"
        )
        conn.exec_driver_sql(
            "INSERT INTO thresher_versions (source_id, table_name, record_id, since, until, change,"
            " key, data, url, fetched_at, extraction_id, stale)"
            " VALUES (7, 't', x'01', 1, 2, 'created', 'k', '{}', 'u', 0.5, x'02', 1)"
        )
        conn.exec_driver_sql(
            "INSERT INTO thresher_jobs (run_id, page, page_kind, context_id, format, kind, host,"
            " url, state, priority, admitted, depth, attempts, crashes, outcome, whole, fell_back)"
            " VALUES (1, x'01', 'p', x'', 1, 'crawl', 'h', 'u', 'dead', 0, 1, 0, 1, 0, 'failed',"
            " 0, 0)"
        )
    assert backup(project.folder / "backups")["revision"] == "0013"
    with old.read() as conn:
        assert migrations.revision_of(conn) == "0013"
    old.close()
    move(request, monkeypatch, new)
    restore(project.folder / "backups")
    assert project.sql("SELECT stale, evidence FROM thresher_versions") == [(True, None)]
    assert project.sql("SELECT gap FROM thresher_jobs") == [("failed",)]  # set by migration 0014
    assert project.sql("INSERT INTO thresher_sources (name, publication) VALUES ('new', 0)") is None
    assert project.sql("SELECT max(id) FROM thresher_sources") == [(8,)]


@pytest.mark.services
def test_a_database_with_data_is_refused_and_an_idle_one_is_not(
    site, project, request, monkeypatch
):
    site.stock(2)
    thresher.run(project.source(site))
    backup("backups")
    with pytest.raises(ThresherError, match="already has data"):
        restore("backups")
    move(request, monkeypatch, "fleet")
    project.sql(
        "INSERT INTO thresher_nodes VALUES ('elsewhere 1 1 a', 'scheduler', 0, '', '', FALSE)"
    )
    project.sql("CREATE TABLE shop (own text)")
    restore("backups")
    assert project.sql("SELECT count(*) FROM shop_shop") == [(2,)]
    assert project.sql("SELECT * FROM thresher_nodes") == []
    assert [row["rows"] > 0 for row in backups("backups")] == [True]


@pytest.mark.services
def test_a_shared_table_keeps_its_view(site, project, request, monkeypatch):
    site.stock(2)
    record = {"key": "sku", "shared": {"table": "goods", "match": "sku"}, "fields": {"sku": ".sku"}}
    pages = {"product": {"match": "/p/", "record": record}, "listing": {"follow": "a"}}
    for name in ("one", "two"):
        thresher.run(project.source(site, name, pages=pages))
    names = [name for (name,) in project.sql("SELECT name FROM thresher_views ORDER BY name")]
    before = [project.sql(f"SELECT sku FROM {name} ORDER BY sku") for name in names]
    backup("backups")
    move(request, monkeypatch, "fleet")
    restore("backups")
    assert len(names) == 3
    assert [project.sql(f"SELECT sku FROM {name} ORDER BY sku") for name in names] == before


def test_the_commands(site, project, request, monkeypatch):
    site.stock(2)
    thresher.run(project.source(site))
    backup("my backups")
    made = project.cli("backup", "my backups", "--keep", "1").stderr
    assert "Parts copied: 0" in made and "Pruned 1 older backup" in made
    [listed] = backups("my backups")
    assert listed["id"] in project.cli("backups", "list", "my backups").stdout
    assert "is whole" in project.cli("backups", "verify", "my backups", "--all").stderr
    assert project.json("backups", "prune", "my backups", "--keep", "3")[0]["pruned"] == []
    home = move(request, monkeypatch, "embedded")
    [restored] = project.json("restore", "my backups", "--id", listed["id"])
    assert (restored["rows"], restored["archive"]) == (listed["rows"], str(home / "archive"))
    assert project.prices() == {"S1": "1.00", "S2": "1.00"}


@pytest.mark.services
def test_what_waiting_workers_subscribed_to_outlasts_a_restore(
    new_site, site, project, request, monkeypatch
):
    site.stock(2)
    thresher.run(project.source(site))
    backup("backups")
    move(request, monkeypatch, "fleet")
    receiver = new_site()
    receiver["/hook"] = 200
    monkeypatch.setenv("THRESHER_WEBHOOK_URL", f"{receiver.url}/hook")
    monkeypatch.setenv("THRESHER_CLICKHOUSE_URL", receiver.url)
    events.subscribe(Home.find())
    restore("backups")
    with Home.find().open() as database, database.write() as conn:
        assert consumers.find(conn, fetch_log.SINK)
        producer.emit(conn, 0, None, "chore.failed", {"chore": "next", "error": "x"})
    assert deliver_webhooks(10) == []
    assert [json.loads(post.body)["data"]["chore"] for post in receiver.seen] == ["next"]


@pytest.mark.services
def test_a_restore_outlasts_a_deadlock_with_a_waiting_worker(site, project, request, monkeypatch):
    site.stock(2)
    thresher.run(project.source(site))
    backup("backups")
    move(request, monkeypatch, "fleet")
    first, *_, last = (table.name for table in schema.metadata.sorted_tables)
    with Home.find().open() as database, ThreadPoolExecutor() as pool:
        with database.write() as conn:
            conn.exec_driver_sql("SET LOCAL deadlock_timeout = '1min'")  # so the restore gives way
            conn.exec_driver_sql(f"DELETE FROM {last}")
            restoring = pool.submit(restore, "backups")
            waits = "SELECT count(*) FROM pg_locks WHERE NOT granted AND mode = 'ExclusiveLock'"
            wait_until(lambda: conn.exec_driver_sql(waits).scalar())
            conn.exec_driver_sql(f"DELETE FROM {first}")
        restoring.result()
    assert project.prices() == {"S1": "1.00", "S2": "1.00"}
