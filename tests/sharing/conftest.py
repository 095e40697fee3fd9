import json
from types import SimpleNamespace

import pytest

import thresher
from thresher.home import Home
from thresher.model import jsontext
from thresher.model.ids import key_of, record_id
from thresher.publish import sharing
from thresher.store import sources
from thresher.store.published import history

FIELDS = {"sku": {}, "brand": {}, "model": {}, "price": {"type": "decimal"}}


@pytest.fixture
def database(project):
    with Home.find().open() as database:
        yield database


@pytest.fixture
def feed(project, database):
    """Publishes rows as a run of that source would, without the cost of one."""

    def feed(name, *rows, fields=None, refresh=True, **shared):
        rules = {field: {"css": "p"} | rule for field, rule in (FIELDS | (fields or {})).items()}
        share = {"table": "products", "match": ["brand", "model"]} | shared
        record = {"key": "sku", "fields": rules} | ({"shared": share} if share["table"] else {})
        path = project.folder / f"{name}.yaml"
        spec = {"start": f"http://{name}.example/", "pages": {"all": {"record": record}}}
        path.write_text(json.dumps(spec))
        source = thresher.load(path)
        with database.write() as conn:
            source_id = sources.lock(conn, name)
            sources.save_revision(conn, source_id, source)
            run = SimpleNamespace(id=0, source_id=source_id)
            publication = history.begin(conn, run.source_id, run.id, source.tables.values())
            old = list(history.visible(conn, source_id, name, publication))
            new = [_version(name, dict(zip(rules, row, strict=False))) for row in rows]
            history.write(conn, source_id, name, publication, old, new)
            history.make_visible(conn, source_id, publication)
        return sharing.refresh(database, source_id) if refresh else []

    return feed


def _version(source, row):
    key, url = key_of([row["sku"]]), f"http://{source}.example/{row['sku']}"
    data = jsontext.dumps(row)
    return history.Version(record_id(key), 0, "created", key, data, url, 0, b"", False, None)


@pytest.fixture
def column():
    return lambda name, table="products": [row[name] for row in thresher.records(table)]


@pytest.fixture
def news():
    """The shared table's changes since the last look."""
    from thresher.api.history import changes

    seen = []

    def news():
        fresh = [(one["change"], one["key"]) for one in changes("products")][len(seen) :]
        seen.extend(fresh)
        return fresh

    return news
