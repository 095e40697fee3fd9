import json
from decimal import Decimal
from pathlib import Path

import pytest

import thresher

from support.site import Reply

EXAMPLE = Path(__file__).parents[2] / "examples/price-monitor/source.yaml"
FAST = "fetch: {rate: unlimited, backoff: 10ms, retries: 1}\n"


def category(name, **prices):
    row = '<li class=produkt data-sku={0}><a href="/artikel/{0}">…</a><b class=preis>{1} €</b>'
    return f"<h1>{name}</h1>" + "".join(row.format(*one) for one in prices.items())


def article(sku, name, *sizes):
    offers = [{"@type": "Offer", "sku": f"{sku}-{size}", "price": "19.990"} for size in sizes]
    data = {"@type": "Product", "sku": sku, "name": name, "offers": offers}
    return f'<h1>{name}</h1><script type="application/ld+json">{json.dumps(data)}</script>'


def home(*names):
    return "<nav>" + "".join(f'<a href="/kategorie/{name}">…</a>' for name in names)


def table(name="products"):
    return {row["sku"]: row for row in thresher.records("price-monitor", table=name)}


@pytest.fixture
def source(project, site):
    site["/"] = home("garten", "sale")
    site["/kategorie/garten"] = category("Garten", A="1.299,00", B="5,50")
    site["/kategorie/sale"] = category("Sale", A="1.299,00")
    site["/artikel/A"], site["/artikel/B"] = article("A", "Mäher", 1, 2), article("B", "Harke", 1)
    path = project.folder / "source.yaml"
    path.write_text(EXAMPLE.read_text().replace("https://shop.example", site.url) + FAST)
    return path


def test_rows_are_joined_united_and_kept_up_to_date(each_database, site, source):
    assert not thresher.load(source).warnings
    assert thresher.run(source).status == "ok"
    assert table()["A"] == {
        "sku": "A",
        "price": Decimal("1299.00"),
        "categories": ["Garten", "Sale"],
        "name": "Mäher",
        "brand": None,
    }
    assert table("variants")["A-2"] == {"sku": "A-2", "product": "A", "price": Decimal("19.99")}
    assert site.paths.count("/artikel/A") == 1

    site.seen.clear()
    site["/kategorie/garten"] = category("Garten", A="1.299,00", B="4,95")
    summary = thresher.run(source)
    asked = [one for one in site.requests if "artikel" in one.path]
    assert {one.path for one in asked if one.status == 304} == {one.path for one in asked}
    assert sum(one.status == 200 for one in asked) <= 3  # the sample
    assert (summary.records.updated, summary.records.removed) == (1, 0)
    assert (table()["B"]["price"], table()["B"]["name"]) == (Decimal("4.95"), "Harke")

    before = table(), table("variants")
    site.seen.clear()
    summary = thresher.replay(source)
    assert (summary.status, summary.records.unchanged, site.seen) == ("ok", 5, [])
    assert (table(), table("variants")) == before


def test_the_order_of_arrival_changes_nothing_but_leaving_a_category_does(site, source):
    site["/"] = home("sale", "garten")
    site["/kategorie/sale"] = category("Sale", A="999,00")
    assert thresher.run(source).conflicts == 1
    assert (table()["A"]["categories"], table()["A"]["price"]) == (["Garten", "Sale"], 1299)
    site["/"] = home("garten", "sale")
    site["/kategorie/sale"] = category("Sale", A="899,00")
    thresher.run(source, force=True)
    assert (table()["A"]["categories"], table()["A"]["price"]) == (["Garten", "Sale"], 1299)
    site["/kategorie/garten"] = category("Garten", B="5,50")
    thresher.run(source)
    assert (table()["A"]["categories"], table()["A"]["price"]) == (["Sale"], 899)


@pytest.mark.parametrize("failure", [500, Reply("<h1>Mäher</h1>")], ids=["500", "no data"])
def test_a_failed_product_page_keeps_the_old_record(project, site, source, failure):
    thresher.run(source)
    before = table()
    site["/kategorie/garten"] = category("Garten", A="1.199,00", B="5,50")
    site["/kategorie/sale"] = category("Sale", A="1.199,00")
    site["/artikel/A"] = failure
    assert thresher.run(source).status == "partial"
    assert table() == before
    assert {one["url"] for one in project.dead("price-monitor")} == {f"{site.url}/artikel/A"}

    site["/artikel/A"] = article("A", "Mäher", 1, 2)
    assert thresher.retry(source).status == "ok"
    assert table()["A"] == before["A"] | {"price": 1199}
    assert (len(table("variants")), project.dead("price-monitor")) == (3, [])


def test_only_what_leaves_the_listings_is_removed(project, site, source):
    thresher.run(source)
    before = table()
    site["/kategorie/garten"] = 500
    assert (thresher.run(source).status, table()) == ("partial", before)
    site["/kategorie/garten"] = category("Garten", A="1.299,00", B="5,50")
    site["/artikel/B"] = 404
    assert (thresher.run(source).status, table()) == ("partial", before)
    site["/kategorie/garten"] = category("Garten", A="1.299,00")
    assert (thresher.run(source).status, list(table())) == ("ok", ["A"])
    assert project.dead("price-monitor") == []
