import json
from decimal import Decimal
from pathlib import Path

import pytest

import thresher

from support.archives import zipped
from support.pdfs import pdf_of_streams, table_page
from support.project import counts
from support.site import Reply

EXAMPLE = Path(__file__).parents[2] / "examples" / "price-lists" / "source.yaml"
NAME = "price-lists"
HEAD = ["Code", "Name", "Price"]
LINKS = {"/a.zip": "export", "/b.pdf": "sheet", "/c": "sheet", "/d": "shop", "/e": "cards"}


def served(body, media_type="application/json"):
    return Reply(
        body if isinstance(body, bytes) else body.encode(), 200, {"Content-Type": media_type}
    )


def card(code, name, price):
    return f"<div class=card data-code={code}><h2>{name}</h2><b class=price>{price}</b></div>"


def publish(site, numbers, price="12.50"):
    """Have each supplier list the items with these numbers. The first has that price."""

    def rows(letter):
        return [[f"{letter}{n}", f"Mug {n}", price if n == 1 else "7.00"] for n in numbers]

    site["/"] = "".join(f"<a class={kind} href={path}>List</a>" for path, kind in LINKS.items())
    lines = [json.dumps({"code": c, "name": n, "price": p}) + "\n" for c, n, p in rows("A")]
    site["/a.zip"] = served(
        zipped({"1.jsonl": lines[0], "2.jsonl": "".join(lines[1:])}), "application/zip"
    )
    pages = table_page(HEAD, *rows("B")[:2]), table_page(*rows("B")[2:])
    site["/b.pdf"] = served(pdf_of_streams(*pages), "application/pdf")
    site["/c"] = served(json.dumps({"columns": HEAD, "rows": rows("C")}))
    literals = ", ".join(f"{{code: '{c}', name: '{n}', price: {p}}}" for c, n, p in rows("D"))
    site["/d"] = f"<html><script>track(); const products = [{literals},]</script></html>"
    first, *others = (card(*row) for row in rows("E"))
    site["/e"] = served(json.dumps({"html": first, "pager": "<a class=next href=e2>More</a>"}))
    site["/e2"] = served(json.dumps({"html": "".join(others), "pager": ""}))


def prices():
    return {row["code"]: row["price"] for row in thresher.records(NAME)}


@pytest.fixture
def source(project, site):
    text = EXAMPLE.read_text().replace("https://suppliers.example", site.url)
    path = project.folder / "source.yaml"
    path.write_text(text.replace("rate: 1/s", "rate: unlimited, backoff: 10ms"))
    publish(site, range(1, 9))
    summary = thresher.run(path)
    assert (summary.status, counts(summary.records)) == ("ok", {"created": 40})
    return path


def test_changes_are_published_from_every_form(site, source):
    publish(site, [1, 2, 3, 5, 6, 7, 8], price="13.25")
    summary = thresher.run(source)
    assert summary.status == "ok"
    assert counts(summary.records) == {"updated": 5, "removed": 5, "unchanged": 30}
    assert [prices()[f"{letter}1"] for letter in "ABCDE"] == [Decimal("13.25")] * 5

    requests = len(site.paths)
    replayed = thresher.replay(source)
    assert (counts(replayed.records), len(site.paths)) == ({"unchanged": 35}, requests)


def test_what_is_cut_short_or_misplaced_loses_nothing(project, site, source):
    before = prices()
    site["/a.zip"] = served(zipped({"1.jsonl": '{"code": "A1"}\n{"code": "A'}), "application/zip")
    site["/b.pdf"] = served(pdf_of_streams(table_page("Back soon")), "application/pdf")
    site["/d"] = "<html><script>const products = [{code: 'D1', name: 'Mug 1', price: 12"
    site["/e2"] = served('{"markup": ""}')
    site["/c"] = served(
        json.dumps(
            {
                "columns": HEAD[::-1],
                "rows": [[str(before[f"C{n}"]), f"Mug {n}", f"C{n}"] for n in range(1, 9)],
            }
        )
    )
    summary = thresher.run(source)
    assert (summary.status, prices()) == ("partial", before)
    assert len(project.dead(NAME)) == 4


def test_a_price_that_becomes_a_former_one_is_suspect(project, site):
    def cards(more):
        rows = [{"id": n, "body": f"<p>Price: <b class=price>£{n}0.00</b>"} for n in range(1, 4)]
        rows[0]["body"] = more or rows[0]["body"]
        site["/"] = served(json.dumps(rows))

    fields = {"id": {"json": "id"}, "price": {"json": "body", "css": ".price", "type": "decimal"}}
    record = {"each": {"json": "@"}, "key": "id", "fields": fields}
    source = project.source(site, pages={"list": {"record": record}})
    cards(None)
    thresher.run(source)
    cards("<p>Delivery: <b class=price>£4.00</b><p>Price: <b class=price>£10.00</b>")
    thresher.run(source)
    assert [row["price"] for row in thresher.records("shop")] == [10, 20, 30]
    assert [letter["field"] for letter in project.dead()] == ["price"]
