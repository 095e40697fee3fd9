"""Responses that arrive whole, and are made to exhaust or mislead what reads them."""

import json

from support.hostile import payloads as make
from support.hostile.replies import OK, coded, counting, endless, headed, number_of, typed
from support.hostile.trial import Case
from support.pdfs import pdf_of_streams
from support.site import Reply, links, product, redirect

XML, JSON, PDF, BYTES = (
    f"application/{subtype}" for subtype in ("xml", "json", "pdf", "octet-stream")
)
_ENTITIES = "entities, which are never expanded"
_CELLS = {"says": "more than 5,000,000 cells", "limit": "Cells in a table"}
_INFLATES = {"says": "inflates to more than 100 MB", "limit": "A sitemap"}
_PDF = {"says": "the PDF is too large once inflated", "limit": "A PDF's text"}
_LINKS = {"says": "100,000 links", "limit": "Links on a page"}
_HEAD = "<table><tr><th>sku<th>price"
_PRODUCT = 'itemscope itemtype="https://schema.org/Product"'
_NO_MEMORY = "takes more memory to read"
_URLSET = "<urlset><url><loc>/p/&e9;</loc></url></urlset>"
_RSS = "<rss><channel><item><title>&e9;</title><link>/p/&e9;</link></item></channel></rss>"
_CELL = '<row r="{0}"><c r="{1}{0}" t="inlineStr"><is><t>{2}</t></is></c></row>'


def _xml(path, root, body, **expected):
    """One document with each kind of entity."""
    prologues = {
        "laughs": lambda trial: make.laughs(root),
        "file": lambda trial: make.external(root, trial.local_file.as_uri()),
        "http": lambda trial: make.external(root, f"http://{trial.forbidden_host}/"),
    }
    return [
        Case(f"{path}-{name}", lambda trial, start=start: body(start(trial)), **expected)
        for name, start in prologues.items()
    ]


def _reopened():
    """In each paragraph, a parser opens again the tags that the first left open."""
    return f"<p>{''.join(f'<b id={n}>' for n in range(400))}" + "<p>x" * 1_000_000


def _csv(piece, times):
    return typed(make.gzipped(b"sku,b\n" + piece * times, 1), "text/csv")


def _index(n):
    return typed(f"<sitemapindex><sitemap><loc>?n={n}</loc></sitemap></sitemapindex>", XML)


PAGES = [
    Case("list/million", lambda _: "".join(f"<a href={n}></a>" for n in range(10**6)), **_LINKS),
    Case(
        "list/long-base",
        lambda _: f"<base href=/{'x' * 10**6}/>" + links(*range(50_000)),
        "8,000",
        limit="A page's `<base>`",
    ),
    Case("list/long-url", lambda _: links("?" + "x" * 9000), "over 8,000 char", limit="A URL"),
    Case(
        "rows/million",
        lambda _: "<i></i>" * 1_000_001,
        "1,000,000 rows",
        limit="Rows on a page",
        is_slow=True,
    ),
    Case(
        "p/deep",
        lambda _: '<p class="price">1</p><div class="sku">' + "<div>" * 100_000 + "deep",
        gives=("deep",),
        limit="Nesting in HTML",
    ),
    Case("p/deep-tables", lambda _: product("tables") + "<table><td>" * 100_000, gives=("tables",)),
    Case(
        "p/attributes",
        lambda _: product("attributes") + f"<b {' '.join(f'a{n}' for n in range(200_000))}>",
        gives=("attributes",),
    ),
    Case("p/long-number", lambda _: product("WRONG", "9" * 1_000_000), "price"),
    Case(
        "json/deep", lambda _: typed("[" * 10**6, JSON), "not valid JSON", limit="Nesting in JSON"
    ),
    Case("json/long-number", lambda _: typed(f'{{"rows": {"9" * 10**6}}}', JSON), "JSON"),
    Case(
        "json/zip-bomb",
        lambda _: typed(make.zipped({"a.json": b" " * (10**8 + 1)}), BYTES),
        "100 MB",
        limit="A zip",
    ),
    Case(
        "json/zip-of-many",
        lambda _: typed(make.zipped({f"{n}.json": "" for n in range(10_001)}), BYTES),
        "10,000 files",
    ),
    Case(
        "ids/each-with-a-large-state",
        lambda _: typed(json.dumps({"ids": [*range(999)], "state": "x" * 10**6}), JSON),
        "100,000,000 bytes",
        limit="The bodies, headers and variables",
    ),
    Case(
        "script/doubling",
        lambda _: typed(
            json.dumps([{"data": 1, "prerenderedAt": -1}, *([n] * 2 for n in range(2, 61)), 0]),
            JSON,
        ),
        "10,000,000 values",
        limit="A value in a script",
    ),
    Case(
        "padded/long",
        lambda _: f"<b>{'x' * 20_000}</b>",
        "adds over 1,000,000",
        limit="A number or a text that an `expr` makes",
    ),
    Case("xml/deep", lambda _: typed("<a>" * 100_000 + "</a>" * 100_000, XML), "is required"),
    *_xml(
        "xml/entity",
        "a",
        lambda start: typed(f"{start}<a><sku>&e9;</sku></a>", XML),
        gives=("&e9;",),
    ),
    Case(
        "microdata/deep",
        lambda _: f"<div {_PRODUCT}>" + f"<div {_PRODUCT} itemprop=isRelatedTo>" * 400,
        "nested more than 50",
        limit="Nesting in microdata",
    ),
    Case(
        "metadata/deep",
        lambda _: (
            product("WRONG")
            + '<script type="application/ld+json">'
            + '{"a":' * 200
            + "1"
            + "}" * 200
            + "</script>"
        ),
        "nested more than 100",
        limit="Nesting in microdata",
    ),
    Case(
        "regex/backtracks",
        lambda _: "a" * 99 + "!",
        "over 2 s",
        limit="One regular expression",
        is_slow=True,
    ),
    Case(
        "table/spans",
        lambda _: _HEAD + "<tr>" + "<td colspan=999999 rowspan=999999>x" * 50 + "<tr>" * 5000,
        **_CELLS,
    ),
    Case("table/csv-cells", lambda _: _csv(b"xx," * 1000, 33_000), **_CELLS),
    Case("table/csv-blanks", lambda _: _csv(b"," * 1000, 99_000), **_CELLS, is_slow=True),
    Case("table/csv-rows", lambda _: _csv(b"xx\n", 4_900_000), "1,000,000 rows", is_slow=True),
    Case("table/csv-bomb", lambda _: typed(make.gzip_bomb(b"sku\n"), "text/csv"), "100 MB"),
    Case("table/xlsx-bomb", lambda _: typed(make.workbook(padding=10**8), BYTES), "100 MB"),
    Case(
        "table/xlsx-understated",
        lambda _: typed(make.understated(make.workbook(padding=10**8)), BYTES),
        "damaged",
        is_slow=True,
    ),
    Case(
        "table/xlsx-far-rows",
        lambda _: typed(make.workbook(_CELL.format(2_000_000_000, "A", "x")), BYTES),
        **_CELLS,
        is_slow=True,
    ),
    Case(
        "table/xlsx-far-columns",
        lambda _: typed(
            make.workbook("".join(_CELL.format(n, "XFD", "x") for n in range(2, 999))), BYTES
        ),
        **_CELLS,
        is_slow=True,
    ),
    *_xml(
        "table/xlsx",
        "worksheet",
        lambda start: typed(make.workbook(_CELL.format(2, "A", "&e9;"), start), BYTES),
        says=_ENTITIES,
    ),
    Case("text/pdf-bomb", lambda _: typed(make.pdf_bomb(), PDF), **_PDF),
    Case(
        "text/pdf-streams",
        lambda _: typed(pdf_of_streams(*[b"%" + b"x" * 19_000_000] * 6), PDF),
        **_PDF,
        is_slow=True,
    ),
    Case(
        "text/pdf-operators",
        lambda _: typed(pdf_of_streams(b"n\n" * 5_000_001), PDF),
        **_PDF,
        is_slow=True,
    ),
]

# Within every limit, but their trees outgrow the cap on memory.
DENSE = [
    Case("p/dense", lambda _: product("WRONG") + "<p>x" * 4_900_000, _NO_MEMORY, limit="Memory"),
    Case("p/reopened", lambda _: _reopened(), _NO_MEMORY),
    Case("p/dense-error", lambda _: Reply(_reopened(), 400), "HTTP 400"),
]

INDEXES = [
    Case("sitemap/bomb", lambda _: typed(make.gzip_bomb(), BYTES), **_INFLATES),
    Case("sitemap/stacked", lambda _: typed(make.gzipped(make.gzip_bomb(), 2), BYTES), **_INFLATES),
    Case("sitemap/coded", lambda _: coded(make.gzip_bomb(), "gzip"), "100,000,000 bytes"),
    Case("sitemap/endless", lambda _: endless(OK + b"\r\n", b" " * 10**6), "100,000,000 bytes"),
    Case("sitemap/deep", lambda _: typed("<urlset>" + "<a>" * 10**6, XML), "too deeply"),
    Case("sitemap/itself", lambda _: _index(0)),
    Case(
        "sitemap/onward",
        lambda _: counting(lambda n: _index(n + 1)),
        "over 5 indexes",
        limit="Sitemap indexes",
    ),
    Case(
        "sitemap/million",
        lambda trial: "".join(f"{trial.site.url}/none/{n}\n" for n in range(1_000_001)),
        "more than 1,000,000 entries",
        is_slow=True,
    ),
    *_xml("sitemap/entity", "urlset", lambda start: typed(start + _URLSET, XML), says=_ENTITIES),
    Case("feed/bomb", lambda _: typed(make.gzip_bomb(), BYTES), **_INFLATES),
    Case("feed/coded", lambda _: coded(make.brotli_bomb(), "br"), "max_size"),
    Case("feed/deep", lambda _: typed('{"items":' + "[" * 10**6, JSON), "JSON"),
    *_xml("feed/entity", "rss", lambda start: typed(start + _RSS, XML), says=_ENTITIES),
]

FILE_SIZE = "50MB"
_FILE = {"says": "over max_file_size (50,000,000 bytes)", "limit": "A download"}
_A_FILE = b"HTTP/1.1 200 OK\r\nContent-Type: application/zip\r\n"

FILES = [
    Case("file/endless", lambda _: endless(_A_FILE + b"\r\n", b" " * 10**6), **_FILE),
    Case(
        "file/vast",
        lambda _: endless(_A_FILE + b"Content-Length: 99999999999\r\n\r\n", b" "),
        **_FILE,
    ),
    Case("file/coded", lambda _: coded(make.gzip_bomb(), "gzip"), "max_size"),
    Case("file/bomb.gz", lambda _: typed(make.gzip_bomb(), BYTES)),
    Case("file/bomb.pdf", lambda _: typed(make.pdf_bomb(), PDF)),
    Case("file/vast.png", lambda _: typed(make.png(2**31 - 1, 2**31 - 1), BYTES)),
    Case(
        "file/text.png",
        lambda _: typed(make.png(1, 1, (b"zTXt", b"a\0\0" + make.deflate_bomb())), BYTES),
        "too large",
    ),
    Case(
        "file/long.png",
        lambda _: typed(make.png(1, 1, (b"prVt", bytes(33_000_000))), BYTES),
        "too much of it must be read",
        limit="What is read of a file",
    ),
    Case(
        "file/wrong-part",
        lambda _: Reply("x", 206, {"Content-Range": f"bytes 5-5/{'9' * 5000}"}),
        "another part",
    ),
]


def _page_of(sku):
    return typed(json.dumps({"rows": [{"sku": sku}]}), JSON)


HOPS = 20
_PAST_HOPS = {"says": "past limits.hops", "limit": "Links in a row"}
TRAPS = [
    Case("list/calendar", lambda _: counting(lambda n: links(f"?n={n + 1}")), **_PAST_HOPS),
    Case(
        "paged/for-ever",
        lambda _: counting(lambda n: _page_of(f"page-{n or 1}")),
        gives=tuple(f"page-{n}" for n in range(1, HOPS + 1)),
        **_PAST_HOPS,
    ),
    Case("paged/last-again", lambda _: _page_of("last"), gives=("last",)),
]
_COOKIE = b"Set-Cookie: c%d-%d=" + b"x" * 1_200


def _with_new_cookies(request):
    n = number_of(request)
    cookies = b"\r\n".join(_COOKIE % (n, number) for number in range(200))
    headed(cookies, links(f"?n={min(n + 1, 200)}").encode())(request)


COOKIES = Case("list/cookies", lambda _: _with_new_cookies, limit="Cookies")
MAZE = Case(
    "list/maze",
    lambda _: counting(lambda n: links(*(f"?n={n * 10 + turn}" for turn in range(1, 11)))),
    limit="Pages in a run",
)
HANG = Case("cubic/hang", lambda _: "<i></i>" * 50_000, "took over", limit="Extracting one page")

# PostgreSQL refuses NUL and lone surrogates, and an index refuses a long value.
_BAD = b"\xed\xa0\x80\xff\x01\x1b"
_LONG = "".join(f"{n**3:x}" for n in range(10_000))
_ITEM = {"id": "\0", "title": "\ud800", "url": "/p/good-1?\0\ud800"}


def _with(name, headers, status=OK):
    body = product(name).encode()
    return Case(f"p/{name}", lambda _: headed(headers, body, status), gives=(name,))


TEXTS = [
    Case("p/nul", lambda _: product("n\0ul"), gives=("nul",)),
    Case("p/references", lambda _: product("a&#0;&#xD800;"), gives=("a\ufffd\ufffd",)),
    Case(
        "p/utf-16",
        lambda _: typed(product("b\ud800.").encode("utf-16", "surrogatepass"), "text/html"),
        gives=("b\ufffd.",),
    ),
    Case("p/only-nul", lambda _: Reply(bytes(100_000)), "is required"),
    Case("p/long-key", lambda _: product(_LONG), gives=(_LONG,)),
    Case("json/escapes", lambda _: _page_of("c\0\ud800"), gives=("c\ufffd\ufffd",)),
    Case("json/in-a-value", lambda _: _page_of({"\0\ud800": "\0\udfff"}), "sku"),
    Case("json/in-a-key", lambda _: typed(json.dumps({"\0\ud800": 1}), JSON), "rows"),
    Case("json/broken", lambda _: typed(b"{\0" + _BAD, JSON), "not valid JSON"),
    Case("xml/nul", lambda _: typed("<a><sku>\0&#0;&#xD800;</sku></a>", XML), "XML"),
    Case("table/nul", lambda _: typed(b"sku,b\nd\0e,1\n", "text/csv"), "NUL bytes"),
    Case(
        "table/header",
        lambda _: Reply(b"<table><tr><th>a\0<th>%s<tr><td>1<td>2" % _BAD),
        "no column",
    ),
    Case("text/nul", lambda _: typed("f\0g", "text/plain"), gives=("f\ufffdg",)),
    Case("list/links", lambda _: Reply(b"<a href='?\0%00" + _BAD + b"&#xD800;'></a>"), "decode"),
    Case("list/long-link", lambda _: links("?" + _LONG[:7900])),
    Case("list/no-link", lambda _: Reply(b"<a href='x:\0" + _BAD + b"'></a>")),
    _with("etag", b"ETag: " + _BAD[:4] + b"\r\nLast-Modified: " + _BAD[:4]),
    _with("long-etag", b"ETag: " + _LONG[:60_000].encode()),
    _with("cookie", b"Set-Cookie: %s=%s; Path=/%s; Domain=%s" % ((_BAD[:4],) * 4)),
    _with("cookie-age", b"Set-Cookie: a=%s; Max-Age=%s" % (_BAD[:4], b"9" * 999)),
    _with("cookie-escape", b'Set-Cookie: b="\\000\\012"'),
    _with("reason", b"X: y", b"HTTP/1.1 200 " + _BAD[:4] + b"\r\n"),
    _with("charset", b"Content-Type: text/html; charset=" + _BAD[:4], b"HTTP/1.1 200 OK\r\n"),
    _with("nul-header", b"X\0: \0"),
    Case("p/nul-reason", lambda _: headed(b"X: y", status=b"HTTP/1.1 500 \0\xff\r\n"), "HTTP"),
    Case("p/location", lambda _: redirect("http://[" + _BAD[:4].decode("latin-1")), "Location"),
    Case(
        "file/name",
        lambda _: typed("x", BYTES, **{"Content-Disposition": "a; filename*=utf-7''%00+2AA-"}),
    ),
    Case(
        "sitemap/nul",
        lambda _: typed(
            b"<urlset><url><loc>%s</loc><lastmod>%s</lastmod></url></urlset>"
            % (b"/p/good-0?\0&#0;&#xD800;", b"\0" + _BAD),
            XML,
        ),
    ),
    Case(
        "feed/nul",
        lambda _: typed(
            json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": [_ITEM]}), JSON
        ),
    ),
]
