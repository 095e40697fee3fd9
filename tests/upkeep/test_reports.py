"""quality, snapshot and gaps."""

import thresher
from thresher.api import reports
from thresher.home import Home
from thresher.ops import periodic_tasks
from thresher.ops.reports.snapshots import regressions

from support.project import SHOP_PAGES
from support.site import links, product

DAY = 86_400
FIELDS = {
    "sku": ".sku",
    "price": {"css": ".price", "type": "decimal"},
    "brand": {"css": ".brand", "required": False},
}
CATALOG = {"all": {"follow": "a", "record": {"each": "li", "key": "sku", "fields": FIELDS}}}


def items(prices, unbranded=()):
    return "".join(
        f'<li><b class="sku">{sku}</b><i class="price">{price}</i>'
        + ("" if sku in unbranded else '<u class="brand">Acme</u>')
        for sku, price in prices.items()
    )


def test_quality(project, site, each_database):
    prices = {f"S{n}": 20 + n for n in range(30)} | {"\x1b[2Jodd": 99_999, "twin": "21.00"}
    site["/"] = links("/more") + items(prices, unbranded=("S4", "S5"))
    site["/more"] = items({"S9": 28, "late": 70})
    source = project.source(site, pages=CATALOG)
    thresher.run(source)
    for table in ("versions", "extractions"):
        project.sql(f"UPDATE thresher_{table} SET fetched_at = fetched_at - {10 * DAY}")
    site["/more"] = items({"S9": 28, "late": "call us"})
    thresher.run(source)

    [report] = reports.quality("shop")
    table = report["tables"]["shop"]
    assert (table["records"], table["conflicts"]) == (33, 1)
    assert table["fill"] == {"sku": 1, "price": 1, "brand": round(31 / 33, 6)}
    odd = {"key": "\x1b[2Jodd", "url": f"{site.url}/", "value": 99_999}
    assert table["outliers"]["price"]["samples"] == [odd]
    [twins] = table["duplicates"]["samples"]
    assert [member["key"] for member in twins["members"]] == ["S1", "twin"]
    staleness = table["staleness"]
    assert [sample["key"] for sample in staleness["samples"]] == ["late"]
    assert staleness["ages"] == {"hour": 32, "day": 0, "week": 0, "month": 1, "older": 0}
    shown = project.cli("quality").stdout
    assert "93.9%" in shown and "99999  \\x1b[2Jodd" in shown and "\x1b" not in shown
    periodic_tasks.report_quality(Home.find())
    assert [report["tables"]["shop"]["fill"] for report in reports.quality_history()] == [
        table["fill"]
    ]


def test_snapshot(project, site, each_database, one_day):
    site["/"] = items({f"S{n}": n for n in range(40)})
    source = project.source(site, pages=CATALOG)
    thresher.run(source)
    assert reports.snapshot() == reports.snapshot() == list(reports.snapshot_history())
    project.sql("UPDATE thresher_snapshots SET day = day - 1")
    assert reports.snapshot()[0]["regressions"] == []
    site["/"] = items({f"S{n}": n for n in range(30)}, unbranded=[f"S{n}" for n in range(6)])
    assert thresher.run(source).published

    periodic_tasks.take_snapshots(Home.find())
    [today] = project.json("snapshot", "shop", code=1)
    assert [regression["message"] for regression in today["regressions"]] == [
        "Records in shop fell from 40 to 30.",
        "The fill of shop.brand fell from 100% to 80%.",
    ]
    assert len(project.sql("SELECT 1 FROM thresher_events WHERE type = 'snapshot.regressed'")) == 1
    lines = project.cli("snapshot", "--history").stdout.splitlines()
    assert len(lines) == 4 and "shop: 40" in lines[2] and "records, fill" in lines[3]


def test_what_counts_as_a_regression():
    def checks(**after):
        before = {"pages": 10, "dead_letters": 20, "tables": {"t": {"records": 3, "fill": {}}}}
        return [regression["check"] for regression in regressions(before, before | after)]

    assert checks(pages=7, dead_letters=29) == checks(pages=500, dead_letters=0) == []
    assert checks(pages=5, dead_letters=31, tables={}) == ["records", "pages", "dead_letters"]


def test_gaps(project, site, each_database):
    site["/robots.txt"] = "User-agent: *\nDisallow: /p/secret"
    site["/"] = links("/p/1", "/p/2", "/p/3", "/p/broken", "/p/secret", "/about")
    site["/p/1"], site["/p/broken"] = product("S1"), 500
    site["/p/2"] = site["/p/3"] = product("S2") + '<u class="brand">Acme</u>'
    pages = {
        "product": {"match": "/p/", "every": "7d", "record": {"key": "sku", "fields": FIELDS}},
        "listing": SHOP_PAGES["listing"] | {"match": "/$"},
    }
    source = project.source(site, pages=pages, fetch={"retries": 0}, schedule="1h")

    def found():
        rows = list(reports.gaps())
        assert all(row["reason"] for row in rows)
        return sorted((o["url"][len(site.url) :], o["gap"], o.get("state")) for o in rows)

    thresher.run(source, limit=1)
    assert found()[1:3] == [(f"/p/{n}", "uncollected", "pending") for n in (1, 2)]
    thresher.run(source)
    lasting = [
        ("/about", "uncollected", "no_kind"),
        ("/p/1", "missing_fields", None),
        ("/p/broken", "uncollected", "failed"),
        ("/p/secret", "uncollected", "disallowed"),
    ]
    assert found() == lasting
    age = "UPDATE thresher_pages SET checked_at = checked_at - {} WHERE url LIKE '%{}'"
    for seconds, path in ((DAY, "/"), (DAY, "/p/1"), (30 * DAY, "/p/2")):
        project.sql(age.format(seconds, path))
    project.sql("UPDATE thresher_pages SET set_aside = true WHERE url LIKE '%/p/3'")
    late = [("/", "overdue", "due"), ("/p/2", "overdue", "due"), ("/p/3", "overdue", "set_aside")]
    assert found() == sorted(lasting + late)
    listed = project.cli("gaps", "shop")
    assert "HTTP 500" in listed.stdout and "(S1: no brand)" in listed.stdout
    assert "3 pages never collected, 3 overdue, 1 record" in listed.stderr
