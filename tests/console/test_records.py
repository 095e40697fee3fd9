"""Records, their changes and their downloads."""

import gc
import io
import threading
from decimal import Decimal

import httpx
import pyarrow.parquet
import pytest
from sqlalchemy import Pool, event

import thresher

from support.catalogue import every_page, get, publish
from support.project import wait_until

RECORDS = "/api/sources/shop/records"
EXACT = Decimal("12345678901234567890.10")
ROWS = [
    ("a", "Éclair", Decimal("12.50"), ["sweet", "baked"], True),
    ("b", "bread 100%", 9, ["baked goods"], False),
    ("c", 'The "best" price', EXACT),
    ("d", None, None),
    ("e", "Apple", Decimal("9.0")),
    ("f", "=1+1", None),
    ("g", "apple", Decimal("-0.1")),
]


def keys(console, **parameters):
    return "".join(one["key"] for one in every_page(console, RECORDS, limit=2, **parameters))


def test_a_date_is_not_compared_with_one_in_another_form(project, site, console):
    fields = {"sku": {"json": "sku"}, "day": {"json": "name", "type": "date"}}
    publish(project, site, [("a", "2026-12-31"), ("b", "2027-01-09")], record={"fields": fields})
    asked = {"field": "day", "test": "at_least"}
    assert keys(console, **asked, value="2027") == keys(console, **asked, value="2027-01-09") == "b"
    answer = console.reader.get(RECORDS, params=asked | {"value": "09.01.2027"})
    assert answer.status_code == 400 and "holds dates" in answer.text


def test_records_are_filtered_and_sorted_across_pages(each_database, project, site, console):
    publish(project, site, ROWS)
    expected = [
        ({}, "abcdefg"),
        ({"descending": True}, "gfedcba"),
        ({"sort": "price"}, "gbeacdf"),
        ({"sort": "price", "descending": True}, "cabegdf"),
        ({"sort": "name"}, "fegbcad"),
        ({"sort": "price", "value": "apple"}, "ge"),
        ({"value": "éCL"}, "a"),
        ({"value": "price"}, "c"),  # a value, and not the name of a field
        ({"value": "%"}, "b"),
        ({"value": '"best"'}, "c"),
        ({"value": "2.50"}, "a"),
        ({"value": "\0"}, ""),
        ({"field": "name", "test": "is", "value": "APPLE"}, "eg"),
        ({"field": "name", "test": "is", "value": "éclair"}, "a"),
        ({"field": "name", "test": "is", "value": "écl"}, ""),
        ({"field": "price", "test": "is", "value": "9.00"}, "be"),
        ({"field": "price", "test": "is", "value": "-0.1"}, "g"),
        ({"field": "price", "test": "at_least", "value": "10"}, "ac"),
        ({"field": "price", "test": "at_most", "value": "9"}, "beg"),
        ({"field": "price", "test": "empty"}, "df"),
        ({"field": "tags", "test": "filled"}, "ab"),
        ({"field": "tags", "test": "is", "value": "baked"}, "a"),
        ({"field": "new", "test": "is", "value": "false"}, "b"),
    ]
    assert [(asked, keys(console, **asked)) for asked, _ in expected] == expected
    assert str(get(console, RECORDS, value="best")["items"][0]["fields"]["price"]) == str(EXACT)
    for wrong, said in (
        ({"sort": "prize"}, "price"),
        ({"field": "price", "test": "is", "value": "NaN"}, "holds numbers"),
        ({"table": "other"}, "no table"),
        ({"after": "99.ab"}, "first page"),
    ):
        answer = console.reader.get(RECORDS, params=wrong)
        assert answer.status_code == 400 and said in answer.json()["detail"]
    page = console.reader.get("/sources/shop/records", params={"sort": "prize"})
    assert page.status_code == 400 and "data-filters" in page.text


def test_the_past_of_a_table(each_database, project, site, console, monkeypatch):
    publish(project, site, [("a", "A", 1), ("b", "B", 2), ("c", "C", 3)])
    first = get(console, RECORDS, limit=1)
    publish(project, site, [("a", "A", 5), ("c", None, 3), ("d", None, 4)])
    rest = get(console, RECORDS, after=first["next"])["items"]
    assert [one["fields"]["name"] for one in rest] == ["B", "C"]  # as the first page saw it

    def changes(**asked):
        found = every_page(console, "/api/sources/shop/changes", limit=2, **asked)
        return " ".join(f"{one['run']}{one['key']}{one['change'][0]}" for one in found)

    for few in (2_000, 1):  # both ways of finding them
        monkeypatch.setattr("thresher.queries.changes._FEW_CHANGES", few)
        assert changes() == "2au 2br 2cu 2dc 1ac 1bc 1cc"
        assert changes(change="created") == "2dc 1ac 1bc 1cc"
        assert changes(run=2, change="removed") == "2br"

    a = get(console, f"{RECORDS}/{first['items'][0]['id']}")
    assert [one["fields"]["price"] for one in a["changes"]] == [[1, 5], [None, 1]]
    assert a["record"]["provenance"]["_run"] == 2 and not a["removed"]
    b = get(console, f"{RECORDS}/{rest[0]['id']}")
    assert b["removed"] and b["record"]["fields"]["name"] == "B"
    assert console.reader.get(f"{RECORDS}/00").status_code == 404
    fill = get(console, "/api/sources/shop/fill")
    assert [(one["records"], round(one["fill"]["name"] * 3)) for one in fill] == [(3, 3), (3, 1)]
    assert "Fields with gaps" in console.reader.get("/sources/shop/fields").text


def test_a_download_is_the_export(project, site, console):
    publish(project, site, ROWS)

    def download(**asked):
        return console.reader.get("/api/sources/shop/download", params=asked)

    for format in ("csv", "jsonl", "json"):
        thresher.export("shop", file := project.folder / f"shop.{format}", provenance=True)
        answer = download(format=format, provenance=True)
        assert answer.content == file.read_bytes()
        assert answer.headers["content-disposition"].endswith(f"shop.{format}")
    assert "'=1+1" in download().text
    assert "'=1+1" not in download(raw=True).text
    chosen = download(format="parquet", value="apple", sort="price").content
    assert pyarrow.parquet.read_table(io.BytesIO(chosen))["sku"].to_pylist() == ["g", "e"]
    assert download(format="xlsx").content.startswith(b"PK")


def test_a_download_that_fails_or_is_dropped(project, site, console):
    publish(project, site, [(f"{n:03}", "x" * 40_000) for n in range(300)])
    path = "/api/sources/shop/download"
    refused = console.reader.get(path, params={"format": "xlsx"})
    assert refused.status_code == 409 and "Export as csv" in refused.json()["detail"]

    def writers():
        return [one for one in threading.enumerate() if one.name == "download"]

    in_use = set()
    event.listen(Pool, "checkout", taken := lambda _, record, __: in_use.add(record))
    event.listen(Pool, "checkin", given_back := lambda _, record: in_use.discard(record))
    gc.disable()  # which would close a forgotten connection, sooner or later
    try:
        with console.reader.stream("GET", path) as answer:
            assert next(answer.iter_bytes()).startswith(b"sku,name")
        wait_until(lambda: not writers() and not in_use)
    finally:
        gc.enable()
        event.remove(Pool, "checkout", taken)
        event.remove(Pool, "checkin", given_back)

    project.sql("""UPDATE thresher_versions SET data = 'damaged' WHERE key = '["200"]'""")
    with pytest.raises(httpx.RemoteProtocolError):
        console.reader.get(path)


def test_a_shared_table_and_its_matches(each_database, project, site, console):
    shared = {"shared": {"table": "goods", "match": ["name"]}}
    publish(project, site, [("1", "Deluxe Kettle", 5), ("2", "Toaster", 7)], "shop", shared)
    publish(project, site, [("8", "Delux Kettle", 6), ("9", "Toaster", 8)], "outlet", shared)
    assert get(console, "/api/overview")["shared_tables"] == [
        {"name": "goods", "feeders": ["outlet", "shop"], "waiting_matches": 1}
    ]

    def goods():
        return get(console, "/api/sources/goods/records", sort="price")["items"]

    toaster = goods()[-1]
    assert toaster["provenance"]["_sources"]["price"]["source"] == "outlet"
    for tab in ("records", "changes", "fields", f"records/{toaster['id']}"):
        assert console.reader.get(f"/sources/goods/{tab}").status_code == 200
    assert console.admin.post("/api/sources/goods/run").status_code == 404

    (match,) = get(console, "/api/matches")["items"]
    assert "Delux Kettle" in console.reader.get("/matches").text
    for verb, state, count in (("accept", "accepted", 2), ("refuse", "refused", 3)):
        assert console.admin.post(f"/api/matches/{match['id']}/{verb}").status_code == 200
        assert len(goods()) == count and not get(console, "/api/matches")["items"]
        assert get(console, "/api/matches", state=state)["items"][0]["id"] == match["id"]
