import json
from decimal import Decimal

import pytest

PAGE = """<!doctype html><title> The  shop </title><svg><title>icon</title></svg>
<meta property="OG:Title" content=" Rye  flour "><meta name=tag content=a><meta name=tag content=b>
<h1 class="name big" data-id=" 7 ">Rye <b>flour</b></h1><p class=empty> </p>
<ul><li>a<li><li>b</ul><a href="/x?id=5">five</a><p class=code>Code: AB-12, CD-34</p>
<script id=data type=application/json>{"sku": "<S&1>", "sizes": [1, 2]}</script>
<script id=state>if (a) { go(); } window.state = {"sku": "S2"}; start();</script>
<i data-item='{"sku": "S  3"}'></i>"""


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("h1", "Rye flour"),
        ("'h1::text'", "Rye flour"),
        ("'h1::attr(class)'", "name big"),
        ("{css: h1, attr: data-id}", "7"),
        ("'.none, h1 b'", "flour"),
        ("li", "a"),
        ("{css: li, many: true}", ["a", "b"]),
        ("{css: .none, many: true, required: false}", []),
        ("{css: .none, required: false}", None),
        ("{xpath: //h1}", "Rye flour"),
        ("{xpath: //h1/text()}", "Rye"),
        ("{xpath: //a/@href}", "/x?id=5"),
        ("{xpath: //a, attr: href}", "/x?id=5"),
        ("{xpath: 'count(//li)', type: integer}", 3),
        ("{xpath: 'boolean(//form)', type: boolean}", False),
        ("{xpath: 'number(//h1)', required: false}", None),
        ("{meta: 'og:title'}", "Rye flour"),
        ("{meta: tag, many: true}", ["a", "b"]),
        ("'meta[name=tag]'", "a"),
        ("{page: title}", "The shop"),
        ("{page: url}", "https://shop.example/a/b"),
        ("{value: 01234}", "01234"),
        ("{value: false, type: boolean}", False),
        ("{value: [a, b], many: true}", ["a", "b"]),
        ("{css: '#data', json: sku}", "<S&1>"),
        ("{css: '#data', json: sizes, many: true, type: integer}", [1, 2]),
        ("{css: '#state', json: sku}", "S2"),
        ("{css: i, attr: data-item, json: sku}", "S  3"),
        (r"{css: .code, regex: '\w+-\d+'}", "AB-12"),
        (r"{css: .code, regex: '-(\d+)', many: true}", ["12", "34"]),
        (r"{regex: 'id=(\d+)'}", "5"),
        (r"{css: '#state', json: sku, regex: '\d', map: {2: two}}", "two"),
        ("{css: li, many: true, map: {a: null}}", ["b"]),
        ("{first: [.none, .empty, {json: sku}, {css: h1, json: a}, li]}", "a"),
        ("{first: [.none, h1], regex: 'f.*'}", "flour"),
        ("{first: [.none, .empty], default: none}", "none"),
    ],
)
def test_each_way_of_finding_a_value(read, field, expected):
    assert read(field, PAGE) == expected


@pytest.mark.parametrize(
    ("inner", "expected"),
    [
        (" a \n\t b&nbsp;c ", "a b c"),
        ("a<br>b", "a b"),
        ("<p>a</p><p>b</p>c", "a b c"),
        ("<table><tr><td>a<td>b</table>", "a b"),
        ("un<b>believ</b>able", "unbelievable"),
        ("a<script>x</script><style>y</style><!-- z --><noscript>n</noscript>", "a"),
        ("a<span hidden>x</span><i style='color: red; DISPLAY: none'>y</i>", "a"),
        ("a<iframe>Your browser has no frames</iframe>", "a"),
        ("<span hidden=until-found>a</span>", "a"),
        ("&lt;&amp;&euro;&#x1F33E;", "<&€🌾"),
    ],
)
def test_text_is_what_a_reader_sees(read, inner, expected):
    assert read("div", f"<div>{inner}</div>") == expected


def test_what_is_hidden_can_be_selected_outright(read):
    page = "<template><p>{{name}}</p></template><div hidden><p>Rye</p></div>"
    assert read("p", page) == read("div", page) == "Rye"
    assert read("template p", page) == "{{name}}"


@pytest.mark.parametrize(
    ("field", "body", "expected"),
    [
        ("{json: a.b}", '{"a": {"b": "x"}}', "x"),
        ("{json: '[1]'}", '["x", "y"]', "y"),
        ("""{json: '"@id"'}""", '{"@id": "x"}', "x"),
        ("{json: a}", ')]}\',\n{"a": "x"}', "x"),
        ("{json: a}", '\ufeff{"a": "x"}', "x"),
        ("{json: a}", '{"a": {"b": 1.50}}', '{"b":1.50}'),
        ("{json: a}", '{"a": 9007199254740993}', "9007199254740993"),
        ("{json: a}", r'{"a": "\u0000\ud800"}', "\ufffd\ufffd"),
        ("{json: a}", '{"a": ["x"]}', "x"),
        ("{json: a, type: integer}", '{"a": 0}', 0),
        ("{json: a, type: boolean, default: true}", '{"a": false}', False),
        ("{json: a, many: true}", '{"a": ["x", null, ""]}', ["x"]),
        ("{json: 'length(a)', required: false}", "{}", None),
        ("{json: 'a[?p == `19.99`].n'}", '{"a": [{"p": 19.99, "n": "x"}]}', "x"),
        ("{json: 'a[?p > `19.99`].n', default: none}", '{"a": [{"p": 19.99, "n": 1}]}', "none"),
        ("{json: 'min_by(a, &p).p'}", '{"a": [{"p": 2}, {"p": 1.10}]}', "1.10"),
        ("{json: 'sum(a)', type: decimal}", '{"a": [0.1, 0.2]}', Decimal("0.3")),
        ("{json: 'type(a)'}", '{"a": 0.1}', "number"),
    ],
)
@pytest.mark.parametrize("content_type", ["application/json", "text/html", None])
def test_json(read, field, body, expected, content_type):
    assert read(field, body, content_type=content_type) == expected


@pytest.mark.parametrize(
    ("field", "body", "reason"),
    [
        ("h1", '{"a": 1}', "the page is JSON"),
        ("{json: a}", '{"a": ["x", "y"]}', "many: true"),
        ("{json: 'sum(a)'}", '{"a": "x"}', "shape"),
        (r"{css: p, regex: '\d'}", "<p>none", "does not match its `regex`"),
        ("{css: p, json: a, required: false}", "<p>none", "not valid JSON"),
        ("{first: [i, {css: p, json: a}], required: false}", "<p>none", "not valid JSON"),
        ("{css: script, json: a}", '<script>x = {other: {"a": 1}, a: f()}</script>', "computed"),
        ("{css: script, json: a}", '<script>{"other": {"a": 1}, "a": </script>', "not valid"),
    ],
)
def test_a_value_that_cannot_be_found_says_why(read, field, body, reason):
    letter = read(field, body)
    assert (letter.stage, letter.field) == ("validate", "x")
    assert reason in letter.reason


FEED = """\n<?xml version="1.0" encoding="ISO-8859-1"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:dc="urn:dc"><entry>
<title>Café &amp; R&D&nbsp;news</title><link href="/1"/><guid>/2</guid><dc:creator>Ann</dc:creator>
<pubDate>x</pubDate><body><![CDATA[<p>a &amp; b</p>]]></body></entry></feed>"""


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("entry > title", "Café & R&D news"),
        ("{xpath: /feed/entry/pubDate}", "x"),
        ("{xpath: '//dc:creator'}", "Ann"),
        (r"'dc\:creator'", "Ann"),
        ("{css: link, type: url}", "https://shop.example/1"),
        ("{css: guid, type: url}", "https://shop.example/2"),
        ("{css: body, type: html}", "<p>a &amp; b</p>"),
    ],
)
@pytest.mark.parametrize(
    ("content_type", "encoding"),
    [("application/atom+xml", "latin-1"), ("text/html", "latin-1"), (None, "utf-16")],
)
def test_xml(read, field, expected, content_type, encoding):
    assert read(field, FEED.encode(encoding), content_type=content_type) == expected


def test_xml_reads_no_external_entity(read, tmp_path):
    (tmp_path / "private").write_text("private words")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]>'
    assert read("a", f"{entity}<a>&e;</a>", content_type="text/xml") == "&e;"


def scripts(*blocks):
    texts = (block if isinstance(block, str) else json.dumps(block) for block in blocks)
    return "".join(f'<script type="application/ld+json">{text}</script>' for text in texts)


def product(name, price=None, **more):
    offers = {"offers": {"price": price}} if price else {}
    return {"@type": "Product", "name": name, **offers, **more}


RYE = json.dumps(product("Rye", "5", url="https://shop.example/;a,]"))
OTHERS = {"@type": "ItemList", "itemListElement": [product("Oats", "9")]}


@pytest.mark.parametrize(
    "blocks",
    [
        [RYE],
        [f"[{RYE}]"],
        [{"@graph": [{"@type": "WebSite"}, product("Rye", "5")]}],
        [{"@type": "WebPage", "mainEntity": product("Rye", "5")}],
        [product("Rye", "5") | {"@type": ["Thing", "https://schema.org/Product"]}],
        [product("Rye", offers=[{"price": "5"}, {"price": 5}])],
        [product("Rye", {"@value": "5"})],
        [product("Rye", offers={"@id": "#o"}), {"@id": "#o", "price": 5}],
        [product("Rye", offers={"@id": "#o", "@type": "Offer"}), {"@id": "#o", "price": 5}],
        [product("Rye"), product("Rye", "5")],
        [OTHERS, RYE],
        ['{"@type": "Product", oops', RYE],
        [f"//<![CDATA[\n{RYE}\n//]]>"],
        [f"/*<![CDATA[*/{RYE};/*]]>*/"],
        [f"<!--\n{RYE}\n-->"],
        [f"{RYE[:-1]},}}"],
        [f'{{"@type": "WebSite"}}\n{RYE}'],
    ],
)
def test_json_ld_in_the_forms_that_sites_write(read, blocks):
    assert read("{jsonld: Product.offers.price}", scripts(*blocks)) == "5"


@pytest.mark.parametrize(
    "blocks",
    [
        [product("Rye"), OTHERS],
        [product("Rye"), product("Oats", "9")],
        [product("Rye", isRelatedTo=product("Oats", "9"))],
    ],
)
def test_what_one_product_lacks_does_not_come_from_another(read, blocks):
    assert "missing" in read("{jsonld: Product.offers.price}", scripts(*blocks)).reason


def test_json_ld_lists(read):
    page = scripts(product("Rye", image=["a", "b", "c"]), product("Oats"))
    assert read("{jsonld: Product.name, many: true}", page) == ["Rye", "Oats"]
    assert read("{jsonld: 'Product[1].name'}", page) == "Oats"
    assert read("{jsonld: 'Product.image[-1]'}", page) == "c"


def test_broken_json_ld_is_not_a_missing_value(read):
    page = scripts('{"@type": "Product", "name": "A 5" nail"}')
    assert "not valid JSON" in read("{jsonld: Product.name, required: false}", page).reason


def test_a_page_may_itself_be_json_ld(read):
    assert read("{jsonld: Product.name}", RYE, content_type="application/ld+json") == "Rye"


def test_rows_read_their_own_json_ld(parse):
    fields = "fields: {name: {jsonld: Product.name}}"
    expected = [{"name": "Rye"}, {"name": "Oats"}]
    page = f"<p>{scripts(RYE)}</p><p>{scripts(product('Oats'))}</p><p></p>"
    assert parse(f"record: {{each: {{jsonld: Product}}, {fields}}}", page).records == expected
    by_element = parse(f"record: {{each: p, {fields}}}", page + scripts(product("Spelt")))
    assert (by_element.records, len(by_element.dead)) == (expected, 1)
