import time

import pytest

from thresher.home import Home
from thresher.store.outbox import consumers, producer

from support.project import wait_until
from support.services import with_services

only_postgres = pytest.mark.parametrize(
    "each_database", [with_services("postgresql")], indirect=True
)


@pytest.fixture
def database(each_database):
    with Home.find().open() as database:
        with database.write() as conn:
            consumers.create(conn, "index")
        yield database


def unread(database, name="index"):
    with database.read() as conn:
        return [event.data for event in consumers.read(conn, consumers.find(conn, name).cursor)]


def consume(database, count, name="index"):
    with database.write() as conn:
        held = consumers.take(conn, name)
    wait_until(lambda: len(unread(database, name)) >= count)
    with database.write() as conn:
        events = consumers.read(conn, held.cursor, count)
        consumers.advance(conn, held, events[-1].passed)
        consumers.release(conn, held)
    return [event.data for event in events]


@only_postgres
def test_events_that_commit_out_of_order_are_all_read(database):
    with database.write() as slow:
        producer.emit(slow, 1, None, "x", "begun first")
        with database.write() as quick:
            producer.emit(quick, 1, None, "x", "committed first")
        producer.emit(slow, 1, None, "x", "the highest id")
        assert unread(database) == []
    assert consume(database, 2) == ["begun first", "the highest id"]
    assert consume(database, 1) == ["committed first"]


@only_postgres
def test_a_dump_restored_on_a_younger_server_loses_nothing(project, database, announce):
    announce("x", "read", "unread")
    consume(database, 1)
    for table in ("events", "consumers"):
        project.sql(f"UPDATE thresher_{table} SET txid = txid + 5000000000")
    announce("x", "new")
    assert consume(database, 2) == ["unread", "new"]


@only_postgres
@pytest.mark.parametrize("ahead", ["unread", "last"])
def test_nor_on_one_that_has_reached_some_of_its_numbers(project, database, announce, ahead):
    for data in ("read", "unread", "last"):
        announce("x", data)
    consume(database, 1)
    first = f"(SELECT id FROM thresher_events WHERE data = '\"{ahead}\"')"
    project.sql(f"UPDATE thresher_events SET txid = txid + 5000000000 WHERE id >= {first}")
    with database.write() as conn:
        consumers.create(conn, "late")
    announce("x", "new")
    assert consume(database, 3) == ["unread", "last", "new"]
    assert unread(database, "late") == ["new"]


def test_one_process_at_a_time_serves_a_consumer(project, database):
    with database.write() as conn:
        stalled = consumers.take(conn, "index")
        assert consumers.take(conn, "index") is None
    project.sql("UPDATE thresher_leases SET lease_until = 0")
    with database.write() as conn:
        assert consumers.take(conn, "index")
        with pytest.raises(consumers.LostLease):
            consumers.advance(conn, stalled, consumers.Cursor(9, 9))


def test_only_old_events_that_every_consumer_has_passed_are_pruned(database, announce):
    announce("x", 1, 2, 3)
    with database.write() as conn:
        consumers.create(conn, "late")
    announce("x", 4)
    consume(database, 2)
    with database.write() as conn:
        assert consumers.prune(conn, time.time() - 3600) == 0
        assert consumers.prune(conn, time.time() + 3600) == 2
    assert (unread(database), unread(database, "late")) == ([3, 4], [4])
