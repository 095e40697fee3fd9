import pytest

from support.console import Console


@pytest.fixture
def console(request, project):
    """Over the test's home, on whichever servers the test also asks for."""
    for name in ("each_database", "each_back_end", "on_postgres", "on_s3"):
        if name in request.fixturenames:
            request.getfixturevalue(name)
    with Console() as console:
        yield console
