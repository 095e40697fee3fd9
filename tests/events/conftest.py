import json

import pytest

from thresher.home import Home
from thresher.store import sources
from thresher.store.outbox import producer


@pytest.fixture
def home(project):
    return Home.find()


@pytest.fixture
def announce(project):
    """Puts an event in the outbox for each of the data given, in one transaction."""

    def announce(type, *data, source="shop"):
        with Home.find().open() as database, database.write() as conn:
            source_id = sources.lock(conn, source)
            for payload in data:
                producer.emit(conn, source_id, 7, type, payload)

    return announce


@pytest.fixture
def new_receiver(new_site):
    def start(reply=204):
        site = new_site()
        site["*"] = reply
        site.hook = f"{site.url}/hook/T0KEN"
        site.taken = lambda: [
            json.loads(request.body) for request in site.seen if request.status == 204
        ]
        return site

    return start


@pytest.fixture
def receiver(new_receiver):
    return new_receiver()
