"""Data in scripts. The samples are the scripts of pages built by Next.js 16, Nuxt 3 and Nuxt 2."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "samples"
TRACKER = "<script src=/a.js></script><script>if (a < 1) { track('view') }</script>"
NAMES = ["Oak mug", "Ash </script> tray", "Elm bowl"]


def page(script):
    return f"<html>{TRACKER}<script>{script}</script></html>"


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def in_script(path):
    return f"{{css: script, json: {json.dumps(path)}, type: json}}"


@pytest.mark.parametrize(
    ("script", "path", "expected"),
    [
        ("const shop = {name: 'Mill',}", "name", "Mill"),
        ("const shop = {name: 'Mill',}", "shop.name", "Mill"),
        ("window.__STATE__ = {a: {b: 1}};", "window.__STATE__.a.b", 1),
        ("window['s'] = t = {a: 1}", "s.a", 1),
        ('s = JSON.parse("{\\"a\\": 1.10}")', "a", Decimal("1.10")),
        ("s = JSON.parse(decodeURIComponent('%7B%22a%22:1%7D'))", "s.a", 1),
        ('var a = {"x": 1}, b = {y: 2}; let c = {"z": 3}', "z", 3),
        ('track({name: "x"}); var a = {"name": 1}, b = {"name": 2}', "name", 1),
        ("var a = {name: 1}, b = {name: 2}", "b.name", 2),
        ('// s = {"a": "old"}\ns = {a: /* } */ "new"}', "a", "new"),
        ("$(function () { var price = 12.5 })", "price", Decimal("12.5")),
        ("app = app || {}; app.s = {a: 1}; app.s.b = 2", "app.s", {"a": 1, "b": 2}),
        ("var rows = [1]; rows.push(2, 3)", "{all: rows}", {"all": [1, 2, 3]}),
        ("init({a: 1, click() { go() }, b: f()})", "a", 1),
        (
            "s = {a: -0.12345678901234567890123456789012}",
            "to_string(a)",
            "-0.12345678901234567890123456789012",
        ),
        (
            "s = {a: [0x1f, .5, 1_000, 7n, !0, void 0,, 1]}",
            "{b: a}",
            {"b": [31, Decimal("0.5"), 1000, 7, True, None, None, 1]},
        ),
        (r"s = {a: 'it\'s \x41\u{1F33E}\ud83c\udf3e\/\n', b: 1}", "a", "it's A🌾🌾/\n"),
        ('s = JSON.parse(atob("eyJhIjoxfQ=="))', "a", 1),
        ("""s = '{"a": 1}'""", "a", 1),
        ("export default {a: 1}", "a", 1),
        ("s = {1: `é`}", '"1"', "é"),
        ('a = 1; s = {"a": "two\nlines"}', "a", "two\nlines"),
    ],
)
def test_literals(read, script, path, expected):
    assert read(in_script(path), page(script)) == expected


@pytest.mark.parametrize(
    ("script", "path", "reason"),
    [
        ("s = {a: price}", "a", "computed"),
        ("s = {a: 1 + 2}", "a", "computed"),
        ("s = {a: `${x}`}", "a", "computed"),
        ("s = {a: 010}", "a", "computed"),
        ("s = {a}", "a", "computed"),
        ("s = {a: f()}", "a.b", "computed"),
        ("s = {a: [1, f()]}", "a[*].b", "computed"),
        ("s = {a: 1, ...other}", "a", "computed"),
        ("s = {a: {b: f()}}", "a", "computed"),
        ("var a = []; for (x of y) a.push({b: x})", "a", "computed"),
        ("s = {a: 1}; s.a = 2", "a", "more than once"),
        ("if (x) { a = 1 } else { a = 2 }; s = {}", "a", "more than once"),
        ("var s = {a: 1}, t = {a: 2}", "a", "one of s, t"),
        ("s = {b: {a: 1}, a: 'cut", "a", "cut short"),
        ("s = {a: " + "[" * 2000 + "]" * 2000 + "}", "a", "too deeply"),
    ],
    ids=range(15),
)
def test_what_is_not_a_literal_is_not_guessed(read, script, path, reason):
    field = in_script(path).replace("type: json", "type: json, required: false")
    assert reason in read(field, page(script)).reason


def test_a_list_in_a_script_is_not_cut_to_its_first_item(read):
    body = page("s = {tags: ['a', 'b']}")
    assert "is a list" in read("{css: script, json: tags}", body).reason
    assert read(in_script("tags"), body) == ["a", "b"]


def test_other_ways_to_a_literal(read):
    script = "var a = {name: 'x'}, shop = {name: 'Mill'};"
    assert read(r"{css: script, regex: 'shop = (\{.*\})', json: name}", page(script)) == "Mill"
    assert read(r"{regex: 'shop = (\{.*\})', json: name}", page(script)) == "Mill"
    assert read("{json: shop.name}", script, content_type="text/javascript") == "Mill"
    assert read("{css: p, attr: x-data, json: a}", "<p x-data=\"{a: 'b'}\">") == "b"


def rows(parse, each, body, fields="{name: {json: name}}", **options):
    return parse(f"record: {{each: {each}, fields: {fields}}}", body, **options)


def test_a_row_that_is_computed_costs_only_itself(parse):
    body = page("const items = [{name: 'a'}, {name: t('b')}]")
    found = rows(parse, "{css: script, json: items}", body)
    assert (found.records, len(found.dead)) == ([{"name": "a"}], 1)
    assert "set items" in rows(parse, "{css: script, json: products}", body).dead[0].reason
    assert rows(parse, "{css: script, json: items}", page("const items = []")).dead == []


@pytest.mark.parametrize(
    ("name", "each", "count"),
    [
        ("next-pages.html", "{css: '#__NEXT_DATA__', json: props.pageProps.products}", 2),
        ("next-pages.html", "{json: props.pageProps.products}", 2),
        ("next-app.html", "{css: script, json: products}", 3),
        ("next-app.html", "{json: product}", 3),
        ("next-app.html", "{css: script, json: '[?total==`3`].products[]'}", 3),
        (
            "next-streamed.html",
            "{xpath: \"//script[contains(., 'Oak')]/text()\", json: products}",
            3,
        ),
        ("nuxt3.html", "{css: '#__NUXT_DATA__', json: data.shop.products}", 3),
        ("nuxt3.html", "{json: 'data.*.products[]'}", 3),
        ("nuxt3-payload.json", "{json: data.shop.products}", 3),
        ("nuxt2.html", "{css: script, json: 'data[0].products'}", 3),
        ("nuxt2.html", "{json: '__NUXT__.data[0].products'}", 3),
    ],
)
def test_frameworks(parse, name, each, count):
    found = rows(parse, each, sample(name))
    assert ([row["name"] for row in found.records], found.dead) == (NAMES[:count], [])


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("next-streamed.html", "products"),
        ("nuxt3.html", "data.shop.products"),
        ("nuxt2.html", "data[0].products"),
    ],
)
def test_references_and_the_values_that_json_lacks(read, name, path):
    mug, tray, bowl = read(in_script(f"{{all: {path}}}"), sample(name))["all"]
    assert (mug["id"], mug["price"], mug["note"]) == (1, Decimal("12.5"), None)
    assert mug["added"] == "2026-03-04T10:00:00.000Z"
    assert (tray["sizes"], tray["colours"]) == ({"s": 1}, ["red"])
    assert bowl["brand"] == {"name": "Mill & Co"}


def test_the_text_of_a_next_stream(read):
    body = sample("next-streamed.html")
    assert read(in_script("products[0].story"), body) == "Größe — 木 😀 turned by hand.\n" * 45
    assert read(in_script("products[0].label"), body) == "$12.50"
    assert read(in_script("products[2].story"), body) == "$1"
    assert read(in_script("stock[0].left"), body) == 4
    assert "several components" in read(in_script("product.name"), sample("next-app.html")).reason


@pytest.mark.parametrize(
    ("body", "each", "reason"),
    [
        (sample("next-failed.html"), "{css: script, json: offers}", "a part failed"),
        (sample("next-streamed.html").partition("Elm bowl")[0], "{json: products}", "cut short"),
        (sample("next-app.html"), "{json: results}", "not valid JSON"),
        (sample("nuxt3.html"), "{json: data.results}", "not valid JSON"),
        (sample("nuxt3.html"), "{css: '#__NUXT_DATA__', json: '[?price]'}", "such a key"),
        (sample("nuxt3-prerendered.html"), "{css: script, json: data.shop.products}", "_payload"),
    ],
    ids=range(6),
)
def test_rows_that_a_framework_lacks_are_not_an_empty_list(parse, body, each, reason):
    assert reason in rows(parse, each, body).dead[0].reason


def test_references_cannot_expand_without_end(read):
    doubling = [{"data": 1, "prerenderedAt": -1}, *([at + 1] * 2 for at in range(1, 60)), 0]
    assert "limit" in read("{json: data}", json.dumps(doubling)).reason
    circle = '[{"data": 1, "prerenderedAt": -1}, {"a": 2, "self": 1}, "x"]'
    assert read("{json: data.a}", circle) == "x"
    assert "contains itself" in read("{json: data.self.a}", circle).reason
