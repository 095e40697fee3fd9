"""Valid input of every kind that thresher parses, for the fuzzer to start from."""

import gzip
import io
import json
import re
from datetime import date, datetime

import xlsxwriter

from thresher.extract.extractor import Extractor
from thresher.model import jsontext
from thresher.model.ids import record_id

from support.documents import document

URL = "https://shop.example/p/1"

PRODUCT = {
    "@context": "https://schema.org",
    "@graph": [
        {"@type": "Product", "name": "Rye", "sku": "R1", "offers": [{"@id": "#o"}]},
        {"@type": ["Offer"], "@id": "#o", "price": {"@value": "12.50"}, "validFrom": "2026-03-04"},
    ],
}
API = {
    "items": [
        {"id": 1, "price": 12.5, "at": 1772618400, "tags": ["a"], "url": "/p/2", "ok": True},
        {"id": 2, "price": "1e3", "at": "1772618400", "tags": [], "url": "//a.example", "ok": "n"},
    ],
    "meta": {"next": "abc", "more": True, "total": 2},
}
JSON_FEED = {
    "version": "https://jsonfeed.org/version/1.1",
    "title": "News",
    "authors": [{"name": "Jo"}],
    "items": [
        {"id": "1", "url": "/a", "title": "A", "date_published": "2026-03-04T10:00:00Z"},
        {"id": "https://a.example/b", "tags": ["x"], "attachments": [{"url": "/b.mp3"}]},
    ],
}
TABLE = """<table><caption>Fees</caption><thead><tr><th rowspan=2>Name<th colspan=2>Price
<tr><th>Net<th>Gross <select><option>All</select><tbody><tr><th colspan=3>North
<tr><td rowspan=2><a href=/a>a</a><td>1,000.50<td hidden>9<td>2<tr><td colspan=2>3<sup>5</sup>
<tr><td>c<td><table><tr><td>4</table><td>5<tfoot><tr><td>Total<td>8<td>9</table>"""
FORM = """<form id=f action="/s?a=1#x" method=post accept-charset="koi8-r"><input name=q value=é>
<fieldset disabled><legend><input name=l></legend><input name=d></fieldset><textarea name=t>a
b</textarea><select name=s multiple><option selected>1<optgroup disabled><option>2</select>
<input type=radio name=r checked><input type=image name=i formmethod=get></form><input form=f>"""
HTML = f"""<!doctype html><html lang=en prefix="og: http://ogp.me/ns#"><meta charset=utf-8>
<title>Rye | Shop</title><base href="/p/"><link rel=canonical href="1"><meta name=robots content=x>
<meta property="og:title" content="Rye"><script type="application/ld+json">{json.dumps(PRODUCT)}
</script><script id=s>window.a = {json.dumps(API)};</script><nav><a href="?q=é">Next</a></nav>
<main itemscope itemtype="https://schema.org/Product" itemref=x><h1 itemprop=name>Rye</h1>
<p itemprop=offers itemscope><b class=price itemprop=price>$1,299.50</b><img src=a.png></p>
<time datetime="2026-03-04T10:00+01:00">4 March 2026</time></main><i id=x itemprop=sku>R1</i>"""
CSV = [
    'Name,Net,Gross\r\na,"1,000.50",2\r\n"b ""x""\nc",3,\r\n',
    'sep=;\nFees\n\nName;Net;Gross\n="01";1,5;2\n;;\n',
    "Name\tNet\nKöln\t1\n".encode("utf-16"),
    "Name;Net\nKöln;1\n".encode("cp1252"),
]
FEEDS = [
    """<?xml version="1.0" encoding="iso-8859-1"?><!DOCTYPE rss [<!ENTITY x "y">]><rss
xmlns:dc="http://purl.org/dc/elements/1.1/"><channel><title>News</title><item><title>A &amp; B
</title><link>/a</link><guid isPermaLink="true">/a</guid><dc:creator>Jo</dc:creator><pubDate>Wed,
04 Mar 2026 10:00:00 GMT</pubDate><description><![CDATA[<p>Hi&nbsp;</p>]]></description><category>
x</category><enclosure url="/a.mp3"/><author>jo@a.example (Jo)</author></item></channel></rss>""",
    """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/n/"><author><name>Jo</name></author>
<entry><id>urn:1</id><title type="html">&lt;b&gt;A&#233;</title><link rel="alternate" href="a"/>
<updated>2026-03-04T10:00:00Z</updated><summary mode="base64">SGk=</summary><content type="xhtml">
<div><p>Hi</p></div></content></entry></feed>""",
    json.dumps(JSON_FEED),
]
SITEMAPS = [
    """<?xml version="1.0"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><url><loc>
https://shop.example/p/1?a=1&amp;b=2</loc><lastmod>2026-03-04</lastmod><priority>0.5</priority>
</url><!-- x --><url><loc><![CDATA[/p/2]]></loc></url></urlset>""",
    "<sitemapindex><sitemap><loc>https://shop.example/a.xml.gz</loc></sitemap></sitemapindex>",
    "# all\nhttps://shop.example/p/1\r\nhttps://shop.example/p/2\t2026\n",
    gzip.compress(b"<urlset><url><loc>/p/1</loc></url></urlset>", mtime=0),
    "User-agent: *\nSitemap: /a.xml # all\nsitemap:https://a.example/b.xml\n",
]


def workbook():
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2026, 1, 1)})
        sheet = book.add_worksheet("Fees")
        sheet.merge_range("A1:C1", "Fees")
        sheet.write_row("A2", ["Name", "Net", "Gross"])
        sheet.write_row("A3", ["a", 1.5, "=B3*2"])
        sheet.write_row("A4", [12, 3, True], book.add_format({"num_format": "00000"}))
        sheet.write_row("A5", [date(2026, 3, 4), 0.5], book.add_format({"num_format": "d/m/yy"}))
        sheet.merge_range("C5:C6", 7)
    return out.getvalue()


def _record(table, each=None, **fields):
    rules = {name: {"required": False} | rule for name, rule in fields.items()}
    return {"table": table, "key": next(iter(fields)), "fields": rules} | (
        {"each": each} if each else {}
    )


KINDS = {
    "product": {
        "match": r"/p/\d+",
        "follow": ["nav a", {"xpath": "//img/@src", "page": "product"}],
        "gone_if": {"css": "h1", "text": "Sold"},
        "record": [
            _record(
                "products",
                name={"first": [".none", {"meta": "og:title"}], "pattern": ".+", "max": 200},
                price={"css": ".price", "type": "decimal", "min": 0, "nulls": ["-"]},
                offer={"jsonld": "Product.offers.price", "type": "decimal", "one_of": [12.5]},
                sku={"microdata": "Product.sku", "map": {"R1": "r"}, "default": "x"},
                at={"css": "time", "type": "datetime", "min": "2020-01-01"},
                day={"xpath": "string(//time)", "type": "date", "format": "%d %B %Y"},
                ids={"css": "#s", "json": "items[*].id", "type": "integer", "many": True},
                image={"css": "img::attr(src)", "type": "url"},
                part={"css": "main", "type": "html", "regex": "<h1.*?>(.+)<", "track": False},
                same={"near_duplicate_of": "name"},
            ),
            _record("pages", url={"page": "url"}, about={"page": "metadata"}),
        ],
    },
    "api": {
        "paginate": {
            "param": "c",
            "json": "meta.next",
            "while": "meta.more",
            "total": "meta.total",
        },
        "error_if": {"json": "errors"},
        "empty_if": {"text": "0 results"},
        "follow": {"json": "items[].url"},
        "record": _record(
            "items",
            {"json": "items[?price != `0.5`]"},
            id={"json": "id", "type": "integer"},
            price={"json": "to_number(price)", "type": "decimal"},
            at={"json": "at", "type": "datetime", "format": "unix"},
            tags={"json": "tags", "type": "json"},
            ok={"json": "ok", "type": "boolean"},
        ),
    },
    "fees": {
        "record": _record(
            "fees",
            {"table": "*"},
            name={"column": "Name"},
            net={"column": "Net", "type": "decimal"},
        )
    },
    "story": {
        "record": _record(
            "stories",
            **{key: {"entry": key} for key in ("title", "summary", "content", "author", "updated")},
        )
    },
}
READER = {"start": URL, "feeds": URL, "sitemaps": "auto", "pages": KINDS}
SOURCES = [
    READER,
    {
        "name": "shop",
        "inputs": {"n": "01..03", "r": {"range": [0, 4], "step": 2}, "a": [{"b": "x", "c": 1}]},
        "start": [
            {"url": "https://u:p@shop.example/p/{n}", "query": {"q": ["{a.b}", "${A}"]}},
            {"url": URL, "json": {"r": "{r}"}, "headers": {"X-Key": "k"}, "page": "product"},
            {"url": URL, "from_form": "form", "form": {"since": "{watermark}"}},
        ],
        "watermark": {"field": "at", "start": "2026-01-01", "format": "unix"},
        "login": {"url": URL, "fill": {"password": "p"}},
        "locale": "de-DE",
        "timezone": "Europe/Berlin",
        "hosts": ["*.example", "[::1]:80"],
        "deny": "/cart",
        "drop_params": ["s*"],
        "fetch": {"rate": "2/s", "timeout": "1m", "max_size": "2MB", "cookies": {"a": "b"}},
        "schedule": {"cron": "30 6 * * 1-5", "full": "7d", "timezone": "UTC"},
        "checks": {"max_removed": "30%", "max_created": False},
        "pages": {
            "product": KINDS["product"] | {"every": "1d", "revisit": {"min": "1h"}},
            "list": {
                "record": _record("rows", "main", id={"input": "a.c", "type": "integer"})
                | {"join": {"css": "img", "page": "more"}, "shared": {"table": "s", "match": "id"}}
            },
            "more": {"fields": {"file": {"css": "a", "type": "file"}}},
        },
    },
]


def reader(source):
    """A function that extracts a page, and fails on what is no named outcome or is not storable."""
    extractor = Extractor(source)

    def read(body, kind, media_type=None):
        extraction = extractor.extract(document(body, media_type, URL).response, kind)
        for letter in extraction.dead:
            assert not letter.reason.startswith("extraction failed"), letter.details
        text = jsontext.dumps(extraction)
        assert not re.search(r"(?<!\\)(\\\\)*\\u0000", text), "PostgreSQL refuses NUL"
        jsontext.loads(text)
        assert all(record_id(part.key) for part in extraction.parts if part.key)
        return extraction

    return read
