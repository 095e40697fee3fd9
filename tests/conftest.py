import gc
import os
import signal
import ssl
import time

import pytest
import trustme
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from thresher.runtime import processes

from support.minio import Minio
from support.postgres import Postgres
from support.project import Project
from support.services import with_services
from support.site import Site

# A suite that starts in the background ignores Ctrl-C, as would each process that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

processes.PRELOADED.append("support.preloaded")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of the modules that happen to be imported, so a seed's
# examples would depend on the tests that ran before. It has no setting for that.
providers._get_local_constants = lambda: providers._local_constants


def pytest_collection_finish():
    gc.freeze()  # what imports have made is no garbage, and is slow to search


def pytest_make_parametrize_id(val, argname):
    """A gzip or a zip holds the time at which it was made, and workers must agree on test ids."""
    return argname if isinstance(val, bytes) else None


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


@pytest.fixture(scope="session", autouse=True)
def authority(tmp_path_factory):
    """The only one that runs trust. One serves all tests, as a change restarts the fork server."""
    authority, file = trustme.CA(), tmp_path_factory.mktemp("authority") / "ca.pem"
    authority.cert_pem.write_to_path(file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(file))
        yield authority


@pytest.fixture
def new_tls_site(new_site, authority):
    """Sites whose certificates come from the authority that runs trust, unless `ca` is another."""

    def start(name="127.0.0.1", ca=authority, **validity):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        ca.issue_cert(name, **validity).configure_cert(context)
        return new_site(tls=context)

    return start


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder to work in, on SQLite unless the test also asks for `each_database`."""
    for name in [name for name in os.environ if name.startswith(("THRESHER_", "AWS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path)
    yield project
    project.close()


@pytest.fixture
def one_day():
    """Budgets and snapshots go by the UTC day, so their tests wait out a near midnight."""
    if (left := -time.time() % 86_400) < 90:
        time.sleep(left + 1)


@pytest.fixture(scope="session")
def postgres_server(services):
    """Shared, so a test that stops a server makes its own."""
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def minio_server(services):
    with Minio() as server:
        yield server


@pytest.fixture
def on_postgres(project, postgres_server, monkeypatch):
    monkeypatch.setenv("THRESHER_DATABASE_URL", url := postgres_server.new_database())
    yield url
    project.close()
    postgres_server.drop(url)


@pytest.fixture
def on_s3(project, minio_server, monkeypatch):
    bucket = minio_server.new_bucket()
    for name, value in minio_server.settings(bucket).items():
        monkeypatch.setenv(name, value)
    return bucket


@pytest.fixture(params=["sqlite", with_services("postgresql")])
def each_database(request, project):
    if request.param == "postgresql":
        request.getfixturevalue("on_postgres")
    return request.param


@pytest.fixture(params=["embedded", with_services("fleet")])
def each_back_end(request, project):
    for name in ("on_postgres", "on_s3") if request.param == "fleet" else ():
        request.getfixturevalue(name)
    return request.param
