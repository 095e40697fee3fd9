"""The ways to write THRESHER_DATABASE_URL for PostgreSQL."""

import pytest

from thresher.model.errors import UsageError
from thresher.store.database import database_url

from support import servers
from support.postgres import Postgres

LOGIN = {"user": "me", "password": "pw", "host": "db", "dbname": "x"}


def settings(written):
    url = database_url(written)
    return url.translate_connect_args(username="user", database="dbname") | dict(url.query)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("postgres://me:pw@db/x", {}),
        (" postgresql+psycopg2://me:pw@db/x\n", {}),
        ("jdbc:postgresql://db/x?user=me&password=pw&ssl=true", {"sslmode": "require"}),
        ("host=db dbname=x user=me password='p w'", {"password": "p w"}),
        ("postgresql://me:pw@a:1,b,[::1]:3/x", {"host": "a,b,::1", "port": "1,,3"}),
        ("postgresql://me:pw@%2Frun%2Fpostgresql/x", {"host": "/run/postgresql"}),
        ("postgresql://me:pw@/x?host=/cloudsql/a:b:c", {"host": "/cloudsql/a:b:c"}),
        ("postgresql://me:p%40%2Fw@db/x", {"password": "p@/w"}),
        ("postgresql://me:a/b?c#d%e+f:g@h@db/x", {"password": "a/b?c#d%e+f:g@h"}),
        ("postgresql://me@server:pw@db/x", {"user": "me@server"}),
        ("postgresql://db:1/x?user=me&password=a+b@c", {"password": "a+b@c", "port": "1"}),
        ("postgresql://me:pw@db/x?options=-c+search_path=a", {"options": "-c search_path=a"}),
        ("postgresql://me:pw@db/x?options=endpoint%3Dep-1", {"options": "endpoint=ep-1"}),
        ("postgresql://me:pw@db/x?pgbouncer=true&supa=base-pooler.x&schema=public", {}),
    ],
)
def test_each_form_is_read(written, expected):
    assert settings(written) == LOGIN | expected
    assert (LOGIN | expected)["password"] not in repr(database_url(written))


@pytest.mark.parametrize(
    "written",
    [
        "postgresql://me:hunter2/x",
        "postgresql://me:a@hunter2/b@db/x",
        "postgresql://me:12?hunter2=b@db/x",
        "postgresql://me:hunter2@[::1/x",
        "postgresql://me:hunter2@a..b/x",
        "postgresql://me:hunter2@db/%zz",
        "postgresql://db/x?password=a&hunter2",
        "postgresql://me:hunter2\udcff@db/x",
        "host=db password=a hunter2",
    ],
)
def test_one_that_is_not_understood_is_not_shown(written):
    with pytest.raises(UsageError, match="Write it like") as raised:
        database_url(written)
    assert "hunter2" not in str(raised.value) and raised.value.__suppress_context__


def test_an_unknown_parameter_is_named():
    with pytest.raises(UsageError, match='has "sslmod"'):
        database_url("postgresql://me:pw@db/x?sslmod=require")


def test_of_several_hosts_the_one_that_answers_is_used(
    project, site, on_postgres, postgres_server, monkeypatch
):
    site.stock(2)
    name, up, down = on_postgres.rpartition("/")[2], postgres_server.port, servers.free_port()
    hosts = f"127.0.0.1:{down},127.0.0.1:{up}"
    monkeypatch.setenv("THRESHER_DATABASE_URL", f"postgresql://postgres@{hosts}/{name}")
    project.cli("run", project.source(site))
    for written in (
        f"postgresql://postgres@{hosts}/{name}?target_session_attrs=read-write",
        f"postgresql://postgres@127.0.0.1,127.0.0.1/{name}?port={up}",
        f"postgresql://postgres@%2Fno%2Fsocket,127.0.0.1:{up}/{name}",
        f"host=127.0.0.1,127.0.0.1 port={down},{up} user=postgres dbname={name}",
    ):
        monkeypatch.setenv("THRESHER_DATABASE_URL", written)
        assert len(project.prices()) == 2

    monkeypatch.setenv("THRESHER_DATABASE_URL", f"postgresql://nobody:hunter2@{hosts}/{name}")
    said = project.cli("status", code=1).stderr
    assert "refused" in said and '"nobody" does not exist' in said and "hunter2" not in said


def test_a_standby_among_them_is_passed_over(project, postgres_server, monkeypatch):
    with Postgres() as standby:
        standby.make_standby()
        hosts = f"127.0.0.1:{standby.port},127.0.0.1:{postgres_server.port}"
        monkeypatch.setenv("THRESHER_DATABASE_URL", f"postgresql://postgres@{hosts}/postgres")
        found = next(
            finding for finding in project.json("doctor") if finding["check"] == "database"
        )
    assert found["status"] == "ok"
