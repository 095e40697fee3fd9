import pytest

from support.fleet import Fleet
from support.minio import Minio
from support.postgres import Postgres


@pytest.fixture
def fleet(project):
    fleet = Fleet(project.folder)
    yield fleet
    fleet.close()


@pytest.fixture
def own_postgres(project, monkeypatch, services):
    with Postgres() as server:
        monkeypatch.setenv("THRESHER_DATABASE_URL", server.new_database())
        yield server


@pytest.fixture
def own_minio(project, monkeypatch, services):
    with Minio() as server:
        server.bucket = server.new_bucket()
        for name, value in server.settings(server.bucket).items():
            monkeypatch.setenv(name, value)
        yield server
