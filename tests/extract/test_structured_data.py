import gzip
from decimal import Decimal

import pytest

from thresher.extract import structured_data
from thresher.extract.document import BadPage, Document
from thresher.extract.jsondata import JsonText
from thresher.extract.jsonld import Graph
from thresher.model import jsontext
from thresher.model.capture import Response

from support.cases import CASES, load_cases
from support.pdfs import pdf

PRODUCTS = """<div itemscope itemtype="https://schema.org/ItemList">
<div id=a itemprop=item itemscope itemtype="https://schema.org/Product" itemref=brand>
  <p itemprop=offers itemscope><meta itemprop=price content=1.299></div>
<div id=b><div itemprop=item itemscope itemtype="https://schema.org/Product">
  <p itemprop=offers itemscope><b itemprop=price>1.299</b></div></div>
<div id=c itemprop=item itemscope itemtype=Product><b itemprop=price>12<sup>99</sup></b></div>
</div><p id=brand itemprop=brand>Acme"""


def page(body, url="https://shop.example/a/b", content_type="text/html; charset=utf-8"):
    body = body.encode() if isinstance(body, str) else body
    return Document(Response(url, 200, [("content-type", content_type)], body, 0))


def test_metadata_is_exact_and_storable():
    found = structured_data.metadata(
        page(r"""<html lang=de><title>Tee</title><meta name=description content=" Grün ">
        <link rel=canonical href=/tee><meta property=og:title content=Tee>
        <meta property=og:image content=1><meta name=og:image content=2>
        <script type=application/ld+json>{"price": 0.10, "name": "\u0000\ud800"}</script>
        <script type=application/ld+json>{broken</script>
        <p itemscope><a itemprop=url href=c></a>""")
    )
    assert jsontext.loads(jsontext.encode(found)) == {
        "title": "Tee",
        "description": "Grün",
        "language": "de",
        "canonical": "https://shop.example/tee",
        "opengraph": {"og:title": "Tee", "og:image": ["1", "2"]},
        "jsonld": [{"price": Decimal("0.10"), "name": "\ufffd\ufffd"}],
        "microdata": [{"properties": {"url": "https://shop.example/a/c"}}],
        "errors": ["JSON-LD that is not valid JSON: {broken"],
    }


@pytest.mark.parametrize("body", [b"", b"\x89PNG", b"{", b"<script type=application/ld+json>"])
def test_a_page_that_says_nothing_has_every_key_empty(body):
    found = structured_data.metadata(page(body, content_type=""))
    assert len(found) == 7
    assert not any(found.values())


def test_metadata_of_a_pdf():
    found = structured_data.metadata(page(pdf("a", "", title="Plan")))
    assert found == {"title": "Plan", "author": None, "pages": 2}


@pytest.mark.parametrize(
    ("row", "path", "expected", "ignores_locale"),
    [
        (None, "Product.brand", "Acme", False),
        ("#a", "Product.offers.price", "1.299", True),
        ("#b", "Product.offers.price", "1.299", False),
        ("#c", "Product.price", "12 | 99", False),
    ],
)
def test_microdata_answers_to_json_ld_paths(row, path, expected, ignores_locale):
    document = page(PRODUCTS)
    items = structured_data.microdata_as_linked_data(
        document, row and document.markup.root.select_one(row)
    )
    assert jsontext.loads(jsontext.encode(items)) == items
    (value,) = Graph(items).values(path, every=True)
    assert (value, isinstance(value, JsonText)) == (expected, ignores_locale)


def test_an_itemref_loop_ends():
    html = "<p itemscope itemref=a></p><p id=a itemprop=a itemscope itemref=b>A</p>"
    html += "<p id=b itemprop=b itemscope itemref=a>B</p>"
    inner = {"properties": {"b": {"value": "B"}}}
    assert structured_data.microdata(page(html)) == [{"properties": {"a": inner}}]


@pytest.mark.parametrize(
    "html",
    [
        "".join(f"<p id={n} itemprop='a b' itemscope itemref={n + 1}>" for n in range(40)),
        "<div itemprop=a itemscope>" * 400,
        "<script type=application/ld+json>" + '{"a":' * 200 + "1" + "}" * 200 + "</script>",
    ],
    ids=["doubling", "deep microdata", "deep JSON-LD"],
)
def test_what_is_too_large_is_refused(html):
    with pytest.raises(BadPage):
        structured_data.metadata(page(html))


def loosened(value):
    """The strict shape, with single values standing alone."""
    if isinstance(value, dict):
        return {key: loosened(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return loosened(value[0]) if len(value) == 1 else [loosened(item) for item in value]
    return value


def test_public_cases():
    for case in load_cases("structured"):
        body = (CASES / "structured" / case["file"]).read_bytes()
        body = gzip.decompress(body) if case["file"].endswith(".gz") else body
        document, expected = page(body, case["base_url"] or ""), case["expected"]
        if case["syntax"] == "json-ld":
            found = structured_data.json_ld(document)
            expected = jsontext.loads(jsontext.encode(expected))
        elif case["syntax"] == "opengraph":
            found = structured_data.opengraph(document)
            expected = [tuple(pair) for pair in expected[0]["properties"]]
        else:
            found = structured_data.microdata(document)
            expected = [loosened(item) for item in expected] if case["strict"] else expected
        assert found == expected, case["id"]
