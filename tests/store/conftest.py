import pytest

from thresher.run.home import Home


@pytest.fixture
def database(each_database):
    with Home.find().open() as database:
        yield database
