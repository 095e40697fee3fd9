"""Ctrl-C or a stop that lands inside the driver is still a stop, and nothing else."""

import pytest
from sqlalchemy import select, text

from thresher.home import Home
from thresher.model.errors import Terminated, ThresherError


def use_and_close(database, monkeypatch, step, error):
    def fail(*_):
        raise error

    with monkeypatch.context() as patch:
        with database.read() as conn:
            conn.execute(select(1))
            conn.rollback()
            patch.setattr(conn.dialect, step, fail)
        database.close()


@pytest.mark.parametrize("stop", [KeyboardInterrupt, Terminated])
@pytest.mark.parametrize("step", ["do_rollback", "do_close"])
def test_a_stop_while_a_connection_is_put_away_logs_no_traceback(
    database, monkeypatch, caplog, step, stop
):
    with pytest.raises(stop):
        use_and_close(database, monkeypatch, step, stop)
    assert not caplog.text


def test_an_error_while_a_connection_closes_is_logged(database, monkeypatch, caplog):
    use_and_close(database, monkeypatch, "do_close", OSError("no such device"))
    assert "no such device" in caplog.text


@pytest.mark.services
def test_a_stop_in_mid_command_is_not_taken_for_an_outage(on_postgres, caplog):
    def stop_in_mid_command(database):
        with database.write() as conn:
            conn.execute(select(1))
            conn.connection.driver_connection.pgconn.send_query(b"SELECT 1")
            raise Terminated

    with Home.find().open() as database, pytest.raises(Terminated):
        stop_in_mid_command(database)
    assert not caplog.text


def test_an_error_in_the_work_that_follows_a_stop_is_still_named(database):
    try:
        raise Terminated
    except Terminated:
        with pytest.raises(ThresherError, match="nowhere"), database.read() as conn:
            conn.execute(text("SELECT * FROM nowhere"))
