import os
import uuid

import pytest

from support import postgres
from support.project import Project
from support.site import Site


@pytest.fixture
def new_site():
    sites = []

    def start(*arguments, **options):
        sites.append(Site(*arguments, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder to work in, on SQLite unless the test also asks for `each_database`."""
    for name in [name for name in os.environ if name.startswith("THRESHER_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path)
    yield project
    project.close()


@pytest.fixture(scope="session")
def postgres_server():
    programs = postgres.find_programs()
    if programs is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with postgres.running(programs) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def each_database(request, project, monkeypatch):
    if request.param == "postgresql":
        server, name = request.getfixturevalue("postgres_server"), f"test_{uuid.uuid4().hex}"
        postgres.execute(server, f"CREATE DATABASE {name}")
        monkeypatch.setenv("THRESHER_DATABASE_URL", f"{server}/{name}")
    yield request.param
    if request.param == "postgresql":
        project.close()
        postgres.execute(server, f"DROP DATABASE {name} WITH (FORCE)")
