from dataclasses import replace

import pytest

import thresher
from thresher.model.request import Request
from thresher.source.load import load_stored
from thresher.source.scope import Scope
from thresher.source.spec import Spec

START = "start: https://shop.example/\n"
PAGES = "pages: {page: {}}\n"
URL = "https://a.example/"


@pytest.mark.parametrize(
    ("setting", "name", "expected"),
    [
        ("rate: 30/min", "interval", 2),
        ("rate: 1 / 5s", "interval", 5),
        ("rate: unlimited", "interval", 0),
        ("timeout: 1m 30s", "timeout", 90),
        ("backoff: 200ms", "backoff", 0.2),
        ("max_wait: 5", "max_wait", 5),
        ("max_size: 1.5 MB", "max_size", 1_500_000),
        ("robots: no", "robots", False),
        ("headers: {A: NO, B: 1.10, C: 007}", "headers", {"A": "NO", "B": "1.10", "C": "007"}),
        ("<<: [{retries: 1}, {retries: 2}]", "retries", 1),
        ("retries: 0, <<: {retries: 2}", "retries", 0),
    ],
)
def test_settings_as_people_write_them(load, setting, name, expected):
    assert getattr(load(f"{START}{PAGES}fetch: {{{setting}}}").spec.fetch, name) == expected


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("", Request(URL)),
        ("query: {q: a&b, n: [1, 0.0000001]}", Request(URL + "?q=a%26b&n=1&n=0.0000001")),
        ("form: {zip: 01234}", Request(URL, "POST", form=(("zip", "01234"),))),
        ("method: put, json: {a: [1.10, true]}", Request(URL, "PUT", json='{"a":[1.10,true]}')),
    ],
)
def test_first_requests(load, rest, expected):
    source = load(f"{PAGES}start: {{url: 'HTTPS://A.example#top', {rest}}}")
    assert [start[:2] for start in source.starts] == [(expected, "page")]


@pytest.mark.parametrize(("written", "name"), [("cafe\u0301", "café"), ("दुकान", "दुकान")])
def test_names_in_any_script(load, tmp_path, written, name):
    assert load(f"{START}{PAGES}name: {written}").name == name
    (tmp_path / f"{written}.yaml").write_text(START + PAGES)
    assert thresher.load(f"{written}.yaml").name == name


def test_the_first_kind_that_fits_wins(load):
    source = load("""
        start: [https://a.example/p/1, {url: 'https://a.example/', page: list}]
        deny: '\\.pdf$'
        pages: {item: {match: /p/}, list: {match: '/[pc]/'}}""")
    assert [start.kind for start in source.starts] == ["item", "list"]
    assert [source.kind_for(URL + path) for path in ("c/", "x/")] == ["list", None]
    assert [source.denies(URL + path) for path in ("a.pdf", "pdf")] == [True, False]


@pytest.mark.parametrize(
    ("start", "hosts", "url", "standing"),
    [
        ("https://a.example/", [], "https://a.example/b", "owns trusts admits"),
        ("http://a.example/", [], "https://a.example/", "owns trusts admits"),
        ("https://a.example/", [], "http://a.example/", "trusts admits"),
        ("https://a.example/", [], "https://www.a.example/", "trusts admits"),
        ("https://www.a.example/", [], "https://a.example/", "trusts admits"),
        ("https://a.example/", [], "https://a.example:8443/", ""),
        ("http://a.example:81/", [], "http://a.example:82/", ""),
        ("https://a.example/", [], "https://b.a.example/", ""),
        ("https://a.example/", [], "https://a.example@b.example/", ""),
        (URL, ["B.example"], "http://b.example:81/", "trusts admits"),
        (URL, ["b.example:81"], "http://b.example/", ""),
        (URL, ["bücher.example"], "http://xn--bcher-kva.example/", "trusts admits"),
        (URL, ["[2001:db8:0::1]"], "http://[2001:db8::1]:81/", "trusts admits"),
        (URL, ["*.b.example"], "http://c.d.b.example/", "admits"),
        (URL, ["*.b.example"], "http://b.example/", "admits"),
        (URL, ["*.b.example"], "http://notb.example/", ""),
        (URL, ["*"], "http://b.example/", "admits"),
    ],
)
def test_scope(start, hosts, url, standing):
    scope = Scope([start], hosts)
    assert [q for q in ("owns", "trusts", "admits") if getattr(scope, q)(url)] == standing.split()


SOURCE = """\
name: shop
start: https://shop.example/
fetch: {rate: 1/s}
pages:
  item:
    match: /p/
    record: {key: a, fields: {a: h1, b: {css: p, type: text}}}
  list: {follow: a}
  other: {parser: 'mine:parse'}
"""
ALL = "item list other"


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        ("1/s", "2/s", ""),
        ("shop.example/", "shop.example/all # a comment", ""),
        ("/p/", "/item/", ""),
        ("a: h1", "a: {css: h1, required: true}", ""),
        ("{follow: a}", "{follow: [{css: a}]}", ""),
        ("name: shop", "name: shop\ndeny: x\ndepth: 1\nmode: append", ""),
        ("a: h1", "a: h2", "item"),
        ("key: a", "key: b", "item"),
        ("key: a", "key: a, table: t", "item"),
        ("type: text", "type: url", "item"),
        ("type: text", "default: false", "item"),
        ("type: text", "map: {a: null}", "item"),
        ("type: text", "min: 0", "item"),
        ("follow: a", "follow: a, gone_if: false", "list"),
        ("follow: a", "follow: {css: a, page: item}", "list"),
        ("mine:parse", "mine:other", "other"),
        ("ROW = 1", "ROW = 2", "other"),
        ("UNUSED = 1", "UNUSED = 2", ""),
        ("name: shop", "name: store", ALL),
        ("name: shop", "name: shop\nversion: 2", ALL),
        ("name: shop", "name: shop\nlocale: de", ALL),
        ("name: shop", "name: shop\ntimezone: Asia/Tokyo", ALL),
        ("rate: 1/s", "noarchive: ignore", ALL),
    ],
)
def test_an_edit_makes_stale_exactly_the_kinds_it_affects(load, tmp_path, old, new, stale):
    def version(old, new):
        code = {
            "mine": "import words\nparse = other = print",
            "words": "ROW = 1",
            "x": "UNUSED = 1",
        }
        for name, text in code.items():
            (tmp_path / f"{name}.py").write_text(text.replace(old, new))
        return load(SOURCE.replace(old, new))

    before, after = version("", ""), version(old, new)
    versions = after.extractor_versions
    assert [
        k for k in before.spec.pages if versions[k] != before.extractor_versions[k]
    ] == stale.split()
    assert (before.revision == after.revision) == ("UNUSED" in old)
    assert load_stored(after.name, after.text, after.files).revision == after.revision


@pytest.mark.parametrize(
    ("reference", "code", "cause"),
    [
        ("mine", "", "module:function"),
        ("../mine:parse", "", "module:function"),
        ("yours:parse", "", "no yours.py"),
        ("mine:prase", "def parse(page): ...", '"parse"?'),
        ("mine:parse", "\ndef parse(page:", "mine.py:2"),
        ("mine:parse", "#" * 1_000_001, "Split it"),
    ],
    ids=lambda value: value[:20],
)
def test_a_parser_is_checked_when_the_source_loads(refusal, tmp_path, reference, code, cause):
    (tmp_path / "mine.py").write_text(code)
    message = refusal(f"{START}pages: {{a: {{parser: '{reference}'}}}}")
    assert message.startswith("shop.yaml:2: ")
    assert cause in message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_loading_gathers_a_parsers_modules_and_runs_none(load, tmp_path, encoding):
    (tmp_path / "mine.py").write_text("import re, words\ndef parse(page): ...", encoding=encoding)
    (tmp_path / "words.py").write_text("import mine\nraise SystemExit")
    source = load(f"{START}pages: {{a: {{parser: 'mine.py:parse'}}}}")
    assert sorted(source.files) == ["mine.py", "words.py"]


def test_a_key_that_a_later_release_adds_changes_no_revision(load):
    class Later(Spec):
        new_key: int = 1

    source = load(START + PAGES)
    later = replace(source, spec=Later.model_construct(**dict(source.spec)))
    assert later.spec.new_key == 1 and later.revision == source.revision
