"""Rows, links, verdicts and limits: what a page as a whole yields."""

import random

import pytest

from thresher.extract.extractor import Extractor
from thresher.model import limits
from thresher.model.capture import Response
from thresher.model.extraction import Link

TITLE = "record: {fields: {title: h1}}"
USERS = "record: {each: {json: data.users}, fields: {id: {json: id}}}"
LIST = """<h1>Flour</h1><ul>
<li id=1><b>Rye</b><i>5</i><a href=/1></a><ul><li><b>inner</b></ul></li>
<li id=2><b>Oats</b></li></ul>"""


@pytest.fixture
def extract(source_of):
    def run(kind, body, headers=(), status=200, top=""):
        response = Response("https://shop.example/a/b", status, headers, body.encode(), 0)
        return Extractor(source_of(kind, top)).extract(response, "page")

    return run


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("b", ["Rye", "Oats"]),
        ("{css: i, required: false}", ["5", None]),
        ("{xpath: ' //i', required: false}", ["5", None]),
        ("{xpath: '(//b)[1]'}", ["Rye", "Oats"]),
        ("{css: '> b', many: true}", [["Rye"], ["Oats"]]),
        ("{css: h1, from: page}", ["Flour", "Flour"]),
        ("{first: [i, {css: h1, from: page}]}", ["5", "Flour"]),
        ("'::attr(id)'", ["1", "2"]),
        ("{type: text}", ["Rye5 inner", "Oats"]),
        ("{type: url, required: false}", ["https://shop.example/1", None]),
    ],
)
def test_fields_are_relative_to_their_row(parse, field, expected):
    fields = f"id: {{attr: id}}, x: {field}"
    page = parse(f"record: {{each: 'li[id]', key: id, fields: {{{fields}}}}}", LIST)
    assert [row["x"] for row in page.records] == expected


@pytest.mark.parametrize(
    ("each", "field", "body"),
    [
        ("{json: '@'}", "{json: a}", '[{"a": 1}, null, {"a": 2}]'),
        ("{json: 'items.*'}", "{json: '[0]'}", '{"items": {"a": [1], "b": [2]}}'),
        ("{json: items}", "{type: text}", '{"items": [1, 2]}'),
        ("{css: script, json: a}", "{json: b}", '<script>x = {"a": [{"b": 1}, {"b": 2}]}</script>'),
        (r"{regex: '(?m)^id .*'}", r"{regex: '\d'}", "id 1\nid 2\n"),
        ("{xpath: //item}", "n", "<rss><item><n>1</n></item><item><n>2</n></item></rss>"),
        ("{first: [.none, p]}", "b", "<template><p><b>0</template><p><b>1</b><p><b>2</b>"),
    ],
)
def test_each_way_of_finding_rows(parse, each, field, body):
    page = parse(f"record: {{each: {each}, fields: {{x: {field}}}}}", body)
    assert (page.records, page.dead) == ([{"x": "1"}, {"x": "2"}], [])


def test_a_bad_row_keeps_its_key_and_spares_the_rest(extract):
    fields = "id: {attr: id}, name: b, price: {css: i, type: decimal}, link: {css: a, type: url}"
    found = extract(f"follow: a, record: {{each: 'li[id]', key: id, fields: {{{fields}}}}}", LIST)
    assert [(part.key, bool(part.row)) for part in found.parts] == [('["1"]', 1), ('["2"]', 0)]
    (letter,) = found.dead
    assert (letter.field, letter.row_number) == ("price", 2)
    assert letter.row == {"id": "2", "name": "Oats"}
    assert letter.details == ("link: is required, but is missing",)
    assert found.links


def test_a_row_needs_a_key_even_if_the_field_is_optional(parse):
    page = parse("record: {key: x, fields: {x: {css: i, required: false}}}", "<p>a")
    assert "is the key" in page.dead[0].reason


def test_two_spellings_of_a_price_are_one_key(extract):
    kind = "record: {each: {json: '@'}, fields: {price: {type: decimal}}}"
    first, second = extract(kind, '[2879.2, "2879.20"]').parts
    assert first == second


def test_one_page_fills_several_tables(parse):
    page = parse("record: [{fields: {x: h1}}, {table: rows, each: i, fields: {y: {}}}]", LIST)
    assert page.tables == {"shop": [{"x": "Flour"}], "rows": [{"y": "5"}]}


@pytest.mark.parametrize("body", ['{"data": {"users": null}}', '{"data": {"users": []}}', "{}"])
def test_null_is_empty(parse, body):
    page = parse(USERS, body)
    assert (page.verdict, page.records, page.dead) == ("ok", [], [])


@pytest.mark.parametrize(
    ("kind", "body", "content_type", "reason"),
    [
        (USERS, '{"error": "try later"}', None, "reports an error"),
        (USERS, '{"data": {"people": [{"id": 1}]}}', None, "no such key"),
        (USERS.replace("data.users", "'[*]'"), '{"error": 1}', None, "reports an error"),
        (USERS.replace("data.users", "'[*]'"), '{"people": 1}', None, "no such key"),
        (USERS, '{"data": {"users": [{"id": 1}, {"i', None, "not valid JSON"),
        (USERS, '{"data": null, "errors": [{"message": "timeout"}]}', None, "reports an error"),
        (USERS, '{"data": {"users": []}, "success": false}', None, "reports an error"),
        ("record: {each: li, fields: {x: b}}", "<h1>Wartungsarbeiten</h1>", None, "an error"),
        ("follow: a.item", "<title>Shop | Down for maintenance</title>", None, "an error"),
        (USERS, "<h1>Sign in</h1>", "text/html", "not valid JSON"),
        ("record: {each: li, fields: {x: b}}", '{"a": 1}', None, "the page is JSON"),
        ("follow: {json: next}", '{"next": {"href": "/2"}}', None, "an object"),
        (TITLE, "<a><h1>x</h1>", "text/xml", "not well-formed"),
        (TITLE, " \n", "text/html", "empty"),
        (TITLE, "%PDF-1.7", "text/html", "not HTML"),
        (TITLE, "<title>404 - Page not found</title><h1>Oops</h1>", None, "`gone_if`"),
        (TITLE, "<h1>Not Found</h1>", None, "`gone_if`"),
    ],
)
def test_a_page_of_the_wrong_shape_is_never_an_empty_one(parse, kind, body, content_type, reason):
    page = parse(kind, body, content_type=content_type)
    assert (page.verdict, page.records) == ("unreadable", [])
    assert reason in page.dead[0].reason


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (USERS, '{"data": {"users": []}, "errors": [], "error": null, "status": {"code": 0}}'),
        (USERS + ", empty_if: {text: no match}", '{"data": null, "error": "No match"}'),
        ("record: {each: {json: data}, fields: {x: {}}}", '{"data": [1], "errors": ["slow"]}'),
        ("record: {each: li, fields: {x: {}}}", "<h1>Scheduled maintenance</h1><li>Monday"),
        ("record: {each: li, fields: {x: {}}}", "<h1>Maintenance</h1>No tools in stock"),
        ("follow: {regex: 'next: (.+)'}", "{rows: 0}"),
        ("follow: a", "<h1>Bad gateway</h1><a href=/causes>Causes</a>"),
    ],
)
def test_words_of_failure_count_only_where_nothing_else_explains_the_page(parse, kind, body):
    assert parse(kind, body).dead == []


def test_no_content_is_empty(extract):
    assert extract(USERS, "", status=204).verdict == "empty"


@pytest.mark.parametrize(
    ("signs", "body", "verdict"),
    [
        ("", "<title>Just a moment...</title><h1>shop.example</h1>", "blocked"),
        ("", "<title>Attention Required! | Cloudflare</title>", "blocked"),
        ("", "<h1>Access denied: a history</h1>", "ok"),
        ("", "<h1>Not found</h1>" + "A novel. " * 400, "ok"),
        ("blocked_if: false", "<h1>Captcha</h1>", "ok"),
        ("gone_if: false", "<h1>Not found</h1>", "ok"),
        ("blocked_if: ['#a', '#wall']", "<h1>x</h1><div id=wall></div>", "blocked"),
        ("gone_if: {text: no longer SOLD}", "<h1>x</h1>No longer\n<b>sold</b>", "gone"),
        ("gone_if: {css: h1, text: not found}", "<h1>Not found</h1>", "gone"),
        ("gone_if: {css: h1, text: sold}", "<h1>x</h1>sold", "ok"),
        ("empty_if: {text: 0 results}", "<h1>0 results</h1>", "empty"),
        ("empty_if: {text: 0 results}", "<h1>10 results, or 1,000 results</h1>", "ok"),
        ("empty_if: {text: 'Found: 0'}", "<h1>Found: 0.5</h1>", "ok"),
        ("empty_if: {text: no items}", "<h1>Piano items</h1>", "ok"),
        ("empty_if: {text: 没有}", "<h1>这里没有商品</h1>", "empty"),
        ("empty_if: {text: none}", "<h1>x</h1><p hidden>None</p><script>none</script>", "ok"),
        ("empty_if: {xpath: 'count(//i)'}", "<h1>x</h1>", "ok"),
        ("empty_if: {json: 'total == `0`'}", '{"total": 0}', "empty"),
        ("blocked_if: {json: ok, text: 'false'}", '{"ok": false}', "blocked"),
        ("blocked_if: {json: error}", '{"error": "quota"}', "blocked"),
        *[("blocked_if: {json: e}", f'{{"e": {no}}}', "ok") for no in ("0", '""', "{}", "false")],
    ],
)
def test_verdicts_come_before_extraction(parse, signs, body, verdict):
    page = parse(f"record: {{fields: {{x: {{value: 1}}}}}}, {signs}", body)
    assert page.verdict == verdict
    assert (len(page.records), len(page.dead)) == (verdict == "ok", verdict == "blocked")


@pytest.mark.parametrize(
    ("meta", "header", "top", "expected"),
    [
        ("<meta name=ROBOTS content='noindex, NOARCHIVE'>", "", "", True),
        ("<meta name=thresher content=noarchive>", "", "", True),
        ("<meta name=googlebot content=noarchive>", "googlebot: noarchive", "", False),
        ("", "max-snippet: 5, noarchive", "", True),
        ("", "noarchive", "fetch: {noarchive: ignore}", False),
    ],
)
def test_noarchive_still_yields_records(extract, meta, header, top, expected):
    found = extract(TITLE, f"{meta}<h1>x</h1>", (("X-Robots-Tag", header),), top=top)
    assert (found.noarchive, len(found.parts)) == (expected, 1)


@pytest.mark.parametrize(
    ("follow", "body", "paths"),
    [
        ("a", '<base href="/c/"><a href="d">', ["/c/d"]),
        ("a", '<base href="javascript:;"><a href="d">', ["/a/d"]),
        ("a", '<a href="?x=1&amp;y#z"></a><a></a><a href="http://[">', ["/a/b?x=1&y#z"]),
        ("[li, a]", "<li><a href=/1>", ["/1", "/1"]),
        ("{css: a, attr: data-to}", "<a href=/1 data-to=/2>", ["/2"]),
        ("{css: a, regex: '.*pdf'}", "<a href=/1.pdf></a><a href=/2></a>", ["/1.pdf"]),
        (r"{regex: 'go\((.*?)\)'}", "<script>go(/1); go(/2)</script>", ["/1", "/2"]),
        ("{json: next}", '{"next": ["/2", null, "", false]}', ["/2"]),
        ("a", b"<meta charset=latin1><a href='/\xe9?\xe9'>", ["/%C3%A9?%E9"]),
    ],
)
def test_links_are_resolved_as_a_browser_would(parse, follow, body, paths):
    assert parse(f"follow: {follow}", body).links == [f"https://shop.example{p}" for p in paths]


def test_an_empty_page_keeps_its_links_and_their_kind(extract):
    found = extract("follow: {css: a, page: page}, empty_if: a", "<a href=/2>")
    assert (found.verdict, found.links) == ("empty", (Link("https://shop.example/2", "page"),))


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<p>café €".encode(), "text/html"),
        ("<p>café €".encode("cp1252"), "text/html"),
        ("<p>café €".encode("utf-16"), "text/html; charset=latin1"),
        ("<meta charset=utf-8><p>café €".encode("iso8859-15"), 'text/html; Charset="ISO-8859-15"'),
        ("<p>café €".encode(), "text/html; charset=nonsense"),
        ("<meta charset=shift_jis><p>café €", "text/html; charset=koi8-r"),
    ],
)
def test_encodings(read, body, content_type):
    assert read("p", body, content_type=content_type) == "café €"


@pytest.mark.parametrize("rules", ["type: integer", "regex: '7'", "type: html, regex: '7'"])
def test_deep_nesting_loses_nothing(read, rules):
    assert str(read(f"{{css: div, {rules}}}", "<div>" * 100_000 + "7")) == "7"


def test_deep_json_is_a_dead_letter(read):
    assert "not valid JSON" in read("{json: a}", "[" * 100_000 + "]" * 100_000).reason


@pytest.mark.parametrize("rule", ["regex", "pattern"])
def test_a_regex_that_backtracks_without_end_is_a_dead_letter(read, monkeypatch, rule):
    monkeypatch.setattr(limits, "REGEX_SECONDS", 0.05)
    assert "Simplify" in read(f"{{css: p, {rule}: '(a|aa)+$'}}", f"<p>{'a' * 200}!").reason


@pytest.mark.parametrize(
    ("limit", "kind"),
    [("LINKS_PER_PAGE", "follow: a"), ("ROWS_PER_PAGE", "record: {each: a, fields: {x: {}}}")],
)
def test_a_page_past_a_limit_is_refused_not_cut(parse, monkeypatch, limit, kind):
    monkeypatch.setattr(limits, limit, 3)
    assert not parse(kind, "<a href=/1>x</a>" * 3).dead
    assert "the limit" in parse(kind, "<a href=/1>x</a>" * 4).dead[0].reason


@pytest.mark.parametrize(
    ("content_type", "read"),
    [("text/html", range(280, 301)), ("text/xml", range(15, 300)), ("application/json", [0])],
    ids=["html", "xml", "markup that is called JSON"],
)
def test_damaged_pages_fail_by_name(source_of, content_type, read):
    fields = "a: {css: b, type: decimal}, b: {jsonld: P.n}, c: {css: a, type: url}, d: {meta: m}"
    source = source_of(f"follow: a, record: {{fields: {{{fields}}}}}")
    whole = b"""<r><meta name="m" content="c"/><b>1.5</b><a href="/?a">x</a>
        <script type="application/ld+json">{"@type": "P", "n": [1.5]}</script></r>"""
    extractor, chance, were_read = Extractor(source), random.Random(1), 0
    for _ in range(300):
        body = bytearray(whole)
        for _ in range(3):
            body[chance.randrange(len(body))] = chance.choice(b'\0\xff\xe9<>&"{[ 9')
        response = Response(
            "https://a.example/", 200, (("content-type", content_type),), bytes(body), 0
        )
        found = extractor.extract(response, "page")
        assert found.parts or found.dead
        assert not any("extraction failed" in letter.reason for letter in found.dead), body
        were_read += not found.failed
    assert were_read in read
