"""One piece of input, repeated until anything slower than linear would run for minutes."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

import thresher
from thresher.extract import forms
from thresher.extract.document import BadPage
from thresher.model.context import FEED, SITEMAP
from thresher.source.load import load_stored

from support import specimens
from support.documents import document
from support.effort import effort
from support.fuzzing import cpu_limit

LENGTH = effort(6_000, 200_000)


def stretched(pattern):
    """What stands between « and » is repeated, with each № as its number."""
    head, _, rest = pattern.partition("«")
    piece, _, tail = rest.partition("»")
    middle = "".join(piece.replace("№", str(n)) for n in range(LENGTH // len(piece)))
    return head + middle + (stretched(tail) if "«" in tail else tail)


def field(rule):
    return "start: https://a.example/\npages: {a: {record: {fields: {a: {" + rule + "}}}}}"


LD = "<script type=application/ld+json>"
ITEM = "<rss><channel><item><link>/a</link>"
PAGES = {
    "product": [
        "«<div>»", "«<b><p>»", "«<template>»", "«<table><td>»", "<p class=price>«1<i>»",
        "<p class=price>«<i></i>1 »", "<p class=price>1«<br> »x", "«<meta name=og:№ content=a>»",
        "<base href=«a»><nav>«<a href=?№>»",
        "<html prefix='«a»'>", "<title>«a - »", "<nav><a href='«?é»'>", "<nav>«<a href=№>a</a>»",
        "<script id=s>«=[»", "<script id=s>« »x", "<script id=s>«= »", "<script id=s>«(»",
        LD + "«[»", LD + "«/*»", LD + "[1,« »x", LD + "«{}»", LD + '«\\"»', LD + "«<!--»",
        LD + '[«{"@type":"Product","@id":"№","offers":{"@id":"o"}},»{"@id":"o","price":1}]',
        "«<i itemscope itemprop=a>»", "«<i itemscope itemref=x></i>»<b id=x itemprop=a>«a »",
        "<?xml?><a>«<![CDATA[»", "<?xml?><a>«&a»", "<?xml?><a« xmlns='a'»", "<?xml?><a>« »</a>",
        "<?xml?>«<a>»«</a>»",
    ],
    "api": ["«[»", '«{"items":»', '{"items":[{"id":«1»}]}', '{"meta":{"total":«1»}}', "« »{"],
    "fees": [
        "<table><tr><th>Name<th>Net«<tr><td>a<td>№»", "<table><tr>«<th>№»<tr>«<td>a»",
        "<table>«<tr><th>a№<th>b»<tr><td>1<td>2", "<table>«<tr><td rowspan=0>a»",
        "<table>«<tr><td colspan=999>a»", "«<table><tr><td>»", "«<table><tr><th>a</table>»",
        "<table><thead><tr><th>«<select><option>№</select>»", "<table><tr>«<td>»<th>a",
        "<table><tr>«<th>№»«<tr><td>a»", "<table><tr>«<th>Name»«<tr><td>a<td>1»",
        "<table><thead>«<tr><th>a№<th>b»<tr><th>c<th>d<tbody>«<tr><th>c<th>d»",
        "Name,Net\n«a,1\n»", "Name,Net«,a№»\n«a,1\n»", 'Name,Net\na,1\n«"»', "Name,Net\na,1\n«, »",
        'Name,Net\na,1\n«,"a»', "Name,Net\na,1\n« »", "Name,Net\na,1«\n»",
    ],
    FEED: [
        "<rss>«<a>»", "<rss>«</a>»", "<rss>«<item>»</rss>", "<rss>«<a »", "<rss>«<!--»", "«<?a »",
        "<rss« a№='b'»>«<item/>»</rss>", "<rss>«<a b='>»", ITEM + "<author>«a@»</author></rss>",
        ITEM + "<author>a@b« (»</author></rss>", ITEM + "<title>«<b »</title></rss>",
        ITEM + "<title>«&lt;br »</title></rss>", ITEM + "<title>«&a»</title></rss>",
        ITEM + "<description>«<a:b>x</a:b>»</rss>", ITEM + "«<category>№</category>»</rss>",
        ITEM + "<pubDate>«a»</pubDate></rss>", "<rss xml:base='«a/»'>«<item><link>a</link>»</rss>",
    ],
    SITEMAP: ["<urlset><url>«<loc>/a</loc>»</urlset>", "http://a/« »\n«\n»", "«<!ENTITY »<urlset>"],
}  # fmt: skip
SOURCES = [
    "start: {url: 'https://a.example/', json: {key: «a», b: «a=», c: «sk-»}}\n# «a=a+»",
    "a: «[»", "a: «[a, »", "«- »", "«? »", "«a№: 1\n»", "a: '«b »'", "a: «1»", "a: 1.«1»", "«#\n»",
    "a: «&a »", "«---\n»", "a:« »#b« »c", "start: «a»", "start: «a.»", "start: '«${A}»'",
    "start: 'http://«a:»'", "start: 'http://a/«{a»'", "fetch: {timeout: «1»x}",
    "fetch: {timeout: «1s»}", "fetch: {rate: «1»/}", "fetch: {max_size: «1»!}", "locale: «a-»a",
    "timezone: «a/»a", "schedule: '«1,»1 * * * *'", "hosts: «a.»/", "checks: {max_removed: «1»x}",
    "pages: {a: {parser: «a.»a}}", "pages:\n  a:\n    follow: a #«a .»", "pages:«\n  a№: {}»",
    field("css: '«a »'"), field("css: '«:is(»'"), field("css: '«a,»a'"), field("css: 'a« »b'"),
    field("css: '«::attr(»'"), field("xpath: '«(»'"), field("xpath: '«a/»a'"), field("xpath: «a»"),
    field("xpath: '«1+»1'"), field("json: '«a.»a'"), field("json: '«!»a'"), field("json: '«a|»a'"),
    field("regex: '«(»'"), field("regex: '«a|»'"), field("regex: '«(a)»'"), field("jsonld: «a.»a"),
    field("css: p, type: date, format: '«%%»'"), field("css: p, type: integer, min: «1»"),
]  # fmt: skip
FORMS = [
    "<form>«<input name=a№>»", "<form><select name=a multiple>«<option selected>№»",
    "<form>«<fieldset disabled><legend>»«<input name=a>»", "<table>«<form><input name=a></form>»",
    "<form>«<button name=a>b</button>»", "«<form></form>»",
]  # fmt: skip


@pytest.fixture(autouse=True)
def bounded(project, tally):
    tally["long or deep inputs"] += 1
    with cpu_limit():
        yield


@pytest.fixture(scope="module")
def read():
    return specimens.reader(load_stored("shop", json.dumps(specimens.READER), {}))


@pytest.mark.parametrize(("kind", "page"), [(k, page) for k in PAGES for page in PAGES[k]])
def test_pages(read, kind, page):
    read(stretched(page), kind)


@pytest.mark.parametrize(
    ("kind", "page"),
    [
        ("product", "<base href=/%s/><nav><a href=a>"),
        (FEED, "<rss xml:base='%s/'>" + ITEM + "</rss>"),
    ],
)
def test_a_base_is_not_copied_into_links_that_are_too_long_to_follow(read, kind, page):
    assert "base URL is over" in read(page % ("a" * 9_000), kind).dead[0].reason


@pytest.mark.parametrize("text", SOURCES)
def test_sources(text):
    Path("a.yaml").write_text(stretched(text))
    with suppress(thresher.SourceError):
        specimens.reader(thresher.load("a.yaml"))(specimens.HTML, "a")


@pytest.mark.parametrize("page", FORMS)
def test_forms(page):
    with suppress(BadPage):
        forms.form_request(document(stretched(page)), "form", ())


@pytest.mark.parametrize(
    ("name", "text"),
    [(".env", text) for text in ("«A=1\n»", "A=«a »", "A='«a»", '«A="\n»', "A=«é»")]
    + [("a.csv", text) for text in ("«a№,»a\n«1,»", "a\n«№\n»", "a\n«é»", "«\n»a\n1")],
)
def test_files_beside_a_source(name, text):
    Path("a.csv").write_text("a\n1")
    Path(name).write_text(stretched(text), encoding="utf-8")
    start = "start: https://a.example/{a.a}?k=${A}"
    Path("a.yaml").write_text(f"inputs: {{a: a.csv}}\n{start}\npages: {{a: {{}}}}")
    with suppress(thresher.SourceError):
        assert thresher.load("a.yaml").starts
