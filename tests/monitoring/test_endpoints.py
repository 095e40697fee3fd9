import socket
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from thresher import ThresherError, UsageError
from thresher.home import Home
from thresher.ops.monitoring import memory, server
from thresher.ops.monitoring.monitor import Monitor
from thresher.ops.monitoring.server import serving
from thresher.runtime.status import ServiceStatus
from thresher.settings import ListenAddress, parse_metrics_address, settings

from support.postgres import Postgres
from support.project import wait_until
from support.scraping import Scrape, get, health


@contextmanager
def served(status=None):
    with Home.find().open():
        pass
    with serving(
        Monitor(Home.find(), status or ServiceStatus("worker")), ListenAddress(port=0)
    ) as url:
        yield url


def metrics(url, query=""):
    status, text = get(url, f"/metrics{query}")
    assert status == 200
    return Scrape(text)


def test_health_follows_the_pulse(project):
    with served(status := ServiceStatus("worker", spool_limit=100, spool_bytes=99)) as url:
        assert (health(url)[0], health(url)[1]["status"]) == (200, "ok")
        status.bucket_error = "no route"
        assert (health(url)[0], health(url)[1]["bucket"]) == (200, "no route")
        assert metrics(url)("bucket_away") == 1
        status.spool_bytes = 100
        assert health(url)[0] == 503 and "spool is full" in health(url)[1]["reason"]
        status.bucket_error, status.draining = None, True
        assert (health(url)[0], health(url)[1]["status"]) == (200, "draining")
        status.stepped_at -= 61
        assert health(url)[0] == 503 and "loop" in health(url)[1]["reason"]


@pytest.mark.services
def test_both_answer_while_postgres_is_down_locked_or_frozen(project, monkeypatch):
    def is_away():
        status, said = health(url)
        assert "hunter2" not in str(said)
        return status == 503 and "database" in said["reason"]

    def assert_away():
        wait_until(is_away)
        found = metrics(url)
        assert (found("database_up"), found("fleet_figures_up"), found("workers")) == (0, 0, None)
        assert found("process_tree_memory_bytes") > 0

    with Postgres() as postgres:
        monkeypatch.setenv(
            "THRESHER_DATABASE_URL", postgres.new_database().replace("@", ":hunter2@")
        )
        with served() as url:
            with Home.find().open() as database, database.write() as conn:
                conn.exec_driver_sql("LOCK thresher_counters")
                found = metrics(url)
                assert (found("database_up"), found("fleet_figures_up")) == (1, 0)
            wait_until(lambda: metrics(url)("fleet_figures_up"))
            for fail, recover in (
                (
                    psutil.Process(postgres.process.pid).suspend,
                    psutil.Process(postgres.process.pid).resume,
                ),
                (postgres.stop, postgres.start),
            ):
                fail()
                try:
                    assert_away()
                finally:
                    recover()
                wait_until(lambda: health(url)[0] == 200 and metrics(url)("workers") == 0)


def test_a_home_that_is_not_there_is_reported_and_not_made(project):
    monitor = Monitor(Home.find())
    assert "no database" in monitor.health()["reason"]
    assert Scrape(monitor.metrics().decode())("database_up") == 0
    assert not project.home.exists()


def test_a_failure_to_read_the_figures_is_logged_once(project, caplog):
    with served() as url:
        assert metrics(url)("fleet_figures_up") == 1
    project.sql("DROP TABLE thresher_counters")
    with served() as url:
        assert [metrics(url)("fleet_figures_up") for _ in range(2)] == [0, 0]
    assert caplog.text.count("thresher_counters") == 1


def test_slow_and_wrong_clients_stop_no_other(project, capfd):
    with served() as url, ExitStack() as stack:
        for said in (b"", b"GET /metr", b"GET /metrics HTTP/1.1\r\n", b"\x00\xff nonsense\r\n\r\n"):
            address = ("127.0.0.1", int(url.rpartition(":")[2]))
            stack.enter_context(socket.create_connection(address)).sendall(said)
        assert health(url)[0] == 200
        assert [get(url, path)[0] for path in ("/", "/metrics?scope=fleeet")] == [404, 400]
        own = metrics(url, "?scope=process")
        assert (own("database_up"), own("role", role="worker"), own("workers")) == (1, 1, None)
    assert capfd.readouterr().err == ""


def test_the_usual_port_gives_way_and_a_chosen_one_does_not(project, monkeypatch):
    with served() as first:
        taken = int(first.rpartition(":")[2])
        monkeypatch.setattr(server, "METRICS_PORT", taken)
        with serving(Monitor(Home.find()), settings.metrics) as second:
            assert second != first and health(second)[0] == 200
        refusal = pytest.raises(ThresherError, match=f"{taken}: Address already in use")
        with refusal, serving(Monitor(Home.find()), parse_metrics_address("--metrics", str(taken))):
            pass


def test_addresses(project, monkeypatch):
    assert settings.metrics == ("127.0.0.1", None)
    assert parse_metrics_address("--metrics", "0.0.0.0:9464") == ("0.0.0.0", 9464)
    assert str(parse_metrics_address("--metrics", "[::1]:80")) == "[::1]:80"
    for wrong in ("70000", "-1", "localhost", ":9464", "http://a:1", "::1:80", "a..b:1", "९४"):
        with pytest.raises(UsageError, match="--metrics cannot be"):
            parse_metrics_address("--metrics", wrong)
    monkeypatch.setenv("THRESHER_METRICS", " OFF ")
    assert (settings.metrics, parse_metrics_address("--metrics", "9000")) == (
        None,
        ("127.0.0.1", 9000),
    )
    monkeypatch.setenv("THRESHER_METRICS_SOURCES", "many")
    with pytest.raises(UsageError, match="THRESHER_METRICS_SOURCES"):
        Monitor(Home.find())


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/pod/box\n",
            "sys/fs/cgroup/pod/box/memory.max": "max\n",
            "sys/fs/cgroup/pod/box/memory.current": "10\n",
            "sys/fs/cgroup/pod/box/memory.stat": "inactive_file 0\n",
            "sys/fs/cgroup/pod/memory.max": "10000\n",
            "sys/fs/cgroup/pod/memory.current": "10000\n",
            "sys/fs/cgroup/pod/memory.stat": "anon 5\ninactive_file 1\n",
        },
        {
            "proc/self/cgroup": "5:cpu:/\n4:memory:/docker/abc\n0::/\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "10000\n",
            "sys/fs/cgroup/memory/memory.usage_in_bytes": "10000\n",
            "sys/fs/cgroup/memory/memory.stat": "total_inactive_file 1\n",
        },
    ],
)
def test_memory_is_the_fullest_cgroups_or_else_the_machines(tmp_path, files):
    assert memory.fullest(tmp_path).limit == psutil.virtual_memory().total
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.fullest(tmp_path) == (9999, 10000)
