import csv
import json
import shutil
from datetime import date
from decimal import Decimal
from pathlib import Path
from urllib.parse import parse_qsl

import pyarrow.parquet as pq
import pytest

import thresher

from support.project import counts
from support.site import Reply

EXAMPLE = Path(__file__).parents[2] / "examples/orders"


def order(id, *skus, email="Ann@Example.com"):
    lines = [{"sku": sku, "qty": 3, "price": 0.1} for sku in skus]
    about = {"id": id, "number": f"ORD-{id:05}", "email": email, "placed": "2026-01-15"}
    return about | {"shipping": {"city": "Leeds", "fee": "4.50", "code": 7}, "lines": lines}


@pytest.fixture
def orders(site):
    """The API's orders by id, two to a page. The second page has only the shop's own."""
    own = [order(id, "X", email="qa@erp.example") for id in (3, 4)]
    listed = [order(1, "A", "A", "B"), order(2), *own, order(5, "C"), order(6, "D", "E")]
    found = {item["id"]: item for item in listed}

    def page(request):
        at = 2 * int(dict(parse_qsl(request.path.partition("?")[2])).get("page", 1))
        body = {"total": len(found), "orders": [*found.values()][at - 2 : at]}
        return Reply(json.dumps(body), 200, {"Content-Type": "application/json"})

    site["/api/orders"] = page
    return found


@pytest.fixture
def source(project, site, orders):
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True)
    path = project.folder / "source.yaml"
    text = path.read_text().replace("https://erp.example", site.url)
    path.write_text(text + "fetch: {rate: unlimited}\n")
    return path


def lines():
    found = thresher.records("orders", table="lines")
    return {(row["order_id"], row["line"]): (row["sku"], str(row["total"])) for row in found}


def test_orders_and_their_lines_are_kept_up_to_date_and_replayed(
    each_database, project, site, orders, source
):
    summary = thresher.run(source)
    assert (summary.status, summary.tables) == ("ok", {"orders": 4, "lines": 6})
    assert (summary.dropped, summary.notes) == (4, [])
    first = next(iter(thresher.records("orders", table="orders")))
    assert first == {
        "id": 1,
        "number": "1",
        "email": "ann@example.com",
        "placed": date(2026, 1, 15),
        "due": date(2026, 2, 14),
        "is_trade": False,
        "ship_to": {"city": "Leeds", "fee": Decimal("4.50")},
    }
    assert lines()[1, 1] == lines()[1, 2] == ("A", "0.3")

    del orders[1]["lines"][0], orders[5]
    orders[2]["lines"].append({"sku": "F", "qty": 2, "price": "19.99"})
    orders[2]["shipping"]["fee"] = "0.125"
    orders[6]["email"] = "qa@erp.example"
    summary = thresher.run(source)
    assert (summary.status, summary.gaps, summary.suspects) == ("ok", [], [])
    assert counts(summary.records) == {"created": 1, "updated": 2, "unchanged": 2, "removed": 6}
    assert lines() == {(1, 1): ("A", "0.3"), (1, 2): ("B", "0.3"), (2, 1): ("F", "39.98")}
    changes = project.json("changes", "orders", "--table", "orders")
    whys = {row["key"]: row["why"] for row in changes if row["change"] == "removed"}
    assert "transform" in whys[6] and "transform" not in whys[5]

    traced = project.cli("trace", f"{site.url}/api/orders?page=2", "--source", "orders").stdout
    assert "dropped:" not in traced

    hooks, asked = project.folder / "hooks.py", len(site.seen)
    hooks.write_text(hooks.read_text().replace("@erp.example", "@nowhere.example"))
    summary = thresher.replay(source)
    assert (summary.status, summary.tables) == ("ok", {"orders": 5, "lines": 7})
    assert len(site.seen) == asked

    project.cli("export", "orders", "--table", "orders", "-o", "orders.parquet")
    column = pq.read_table(project.folder / "orders.parquet")["ship_to"]
    assert str(column.type) == "struct<city: string, fee: decimal128(18, 3)>"
    assert column[1].as_py() == {"city": "Leeds", "fee": Decimal("0.125")}
    project.cli("export", "orders", "--table", "orders", "-o", "orders.csv")
    rows = csv.DictReader((project.folder / "orders.csv").read_text().splitlines())
    assert next(rows)["ship_to"] == '{"city":"Leeds","fee":4.50}'
    project.cli("export", "orders", "--table", "orders", "-o", "orders.xlsx")
    assert project.sql("SELECT ship_to ->> 'city' FROM orders LIMIT 1") == [("Leeds",)]
