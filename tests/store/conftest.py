import pytest

from thresher.home import Home

from support.roles import Roles


@pytest.fixture
def database(each_database):
    with Home.find().open() as database:
        yield database


@pytest.fixture
def roles(on_postgres):
    return Roles(on_postgres)


@pytest.fixture
def owner(roles, monkeypatch):
    """thresher connects as this role, which is no superuser, as on a hosted service."""
    name = roles.new("LOGIN")
    roles.sql(f"GRANT CREATE ON SCHEMA public TO {name}")
    monkeypatch.setenv("THRESHER_DATABASE_URL", roles.url_of(name))
    return name
