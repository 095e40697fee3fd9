from datetime import UTC, date, datetime
from decimal import Decimal

import thresher

from support.site import product

ODD = 'it\'s "100%" :odd'


def constants(**fields):
    return {"page": {"record": {"table": "jobs", "key": "id", "fields": fields}}}


def test_a_clean_table_is_a_typed_view(project, site, each_database):
    site["/"] = "<p>x"
    fields = {
        "id": {"value": 9007199254740993, "type": "integer"},
        "price": {"value": "12.50", "type": "decimal"},
        "sold": {"value": True, "type": "boolean"},
        "day": {"value": "2026-03-04", "type": "date"},
        "at": {"value": "2026-03-04T05:06:07Z", "type": "datetime"},
        "none": {"css": "b", "required": False},
        ODD: {"value": "'); DROP TABLE thresher_jobs; --"},
    }
    thresher.run(project.source(site, pages=constants(**fields)))
    typed = (Decimal("12.50"), True, date(2026, 3, 4), datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC))
    if each_database == "sqlite":
        typed = (12.5, 1, "2026-03-04", "2026-03-04T05:06:07Z")
    assert project.sql("SELECT * FROM jobs") == [
        (9007199254740993, *typed, None, fields[ODD]["value"])
    ]


def test_the_view_follows_each_publication_and_two_sources_keep_apart(project, site, each_database):
    site.stock(2)
    record = {"table": "items", "key": "sku", "fields": {"sku": ".sku"}}
    pages = {"product": {"match": "/p/", "record": record}, "listing": {"follow": "a"}}
    thresher.run(project.source(site, "first", pages=pages))
    site["/p/2"] = product("S9", "2")
    thresher.run(project.source(site, "second", pages=pages))
    assert project.sql("SELECT * FROM items ORDER BY sku") == [("S1",), ("S2",)]
    assert project.sql("SELECT * FROM second_items ORDER BY sku") == [("S1",), ("S9",)]
    record["fields"]["price"] = {"css": ".price", "type": "decimal"}
    thresher.run(project.source(site, "first", pages=pages))
    assert project.sql("SELECT * FROM items ORDER BY sku") == [("S1", 1), ("S9", 2)]
