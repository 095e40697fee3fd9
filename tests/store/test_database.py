import pytest
from sqlalchemy import select

from thresher.model.errors import Terminated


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
