"""Valid input, damaged at random: only thresher's own errors come out. Nothing here fetches."""

import gzip
import json
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest

import thresher
from thresher.archive import foreign_warc
from thresher.extract import forms
from thresher.extract.dates.parser import read_date, read_datetime
from thresher.extract.document import BadPage
from thresher.extract.files import describe_file
from thresher.extract.numbers import read_decimal, read_integer
from thresher.model import urls
from thresher.model.context import FEED, ROBOTS, SITEMAP
from thresher.model.errors import Unreadable, UsageError
from thresher.model.filenames import safe_name
from thresher.model.request import Request
from thresher.ops.warc import http
from thresher.search.query import Query
from thresher.source import values
from thresher.source.cron import next_cron_time
from thresher.source.fetching import Fetch
from thresher.source.load import load_stored
from thresher.source.schedule import Schedule

from support import specimens
from support.documents import document
from support.effort import effort
from support.fuzzing import fuzz, mutated, mutated_text, mutated_zip, reshaped
from support.pdfs import pdf
from support.specimens import API, CSV, FEEDS, FORM, HTML, SITEMAPS, SOURCES, TABLE, URL

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*/source.yaml"))
NOW = datetime(2026, 3, 31, tzinfo=UTC)
LOCALES = [None, None, "en-US", "de", "fr", "ja", "ar", "hi"]
PAGES = {"product": HTML, "api": json.dumps(API), "fees": TABLE}


@pytest.fixture(autouse=True)
def folder(project, monkeypatch):
    monkeypatch.setenv("A", "a-secret-value")
    Path("postcodes.csv").write_text("postcode,town\n01234,Köln\n", encoding="utf-8")


@pytest.fixture
def run(tally):
    def run(name, full, make, check, *, least):
        fuzz(name, effort(full // 30, full), make, check, tally, least)

    return run


@pytest.fixture
def read():
    """Reads a body as one kind of page."""
    return specimens.reader(load_stored("shop", json.dumps(specimens.READER), {}))


def has_rows(extraction):
    return any(part.row for part in extraction.parts)


def yields(extraction):
    return has_rows(extraction) or bool(extraction.links)


def unless_refused(parse, *arguments, refusal=Unreadable, **options):
    """A list of what it gives, or of nothing."""
    with suppress(refusal):
        return [parse(*arguments, **options)]
    return []


@pytest.fixture
def use_source(tally):
    def use(text):
        Path("shop.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        try:
            source = thresher.load("shop.yaml")
        except thresher.SourceError as error:
            assert error.problems and all(one.line > 0 for one in error.problems)
            return False
        tally["damaged sources that loaded, and read pages"] += 1
        assert source.revision and source.tables is not None
        for start in source.starts[:3]:
            assert start.request.identity(source.spec.drop_params)
            assert source.scope.admits(start.request.url)
        assert load_stored(source.name, source.text, source.files).tables == source.tables
        read = specimens.reader(source)
        for kind in source.spec.pages:
            read(PAGES.get(kind, HTML), kind)
        return True

    return use


def test_the_specimens_are_valid(read):
    for source in SOURCES:
        load_stored("shop", json.dumps(source), {})
    bodies = [*PAGES.items(), ("fees", CSV[0]), ("fees", specimens.workbook())]
    for kind, body in bodies:
        assert has_rows(read(body, kind)), kind
    assert not read(HTML, "product").dead
    for kind, bodies in ((FEED, FEEDS), (SITEMAP, SITEMAPS[:-1]), (ROBOTS, SITEMAPS[-1:])):
        assert all(read(body, kind).links for body in bodies)


def test_sources_by_their_bytes(run, use_source):
    texts = [path.read_bytes() for path in EXAMPLES]
    texts.append(b"start: &a https://a.example\npages:\n  a: &b {follow: *a}\n  b:\n    <<: *b\n")
    run("sources, by bytes", 2_000, lambda dice: mutated(dice, texts), use_source, least=0.04)


def test_sources_by_their_structure(run, use_source):
    def make(dice):
        return json.dumps(reshaped(dice, SOURCES))

    run("sources, by structure", 900, make, use_source, least=0.25)


@pytest.mark.parametrize(
    ("key", "samples"),
    [
        ("css", ["main > p b.price:not([a='b,c' i])::text", "a:has(+ i), :nth-child(2n+1 of p)"]),
        ("xpath", ["//p[contains(., 'a') and position() < 2]/@id | (//a:b)[last()]/text()",
                   "substring(concat(count(//*) div 0, name(..)), -1, sum(//b) mod 2)", "id('x')"]),
        ("json", ["items[?price > `1.5`].{a: id, b: tags[0]} | [::-1]", "sum(items[].id) || 'a'",
                  "sort_by(items, &to_string(id))[*].join(',', tags)", "ceil(avg(items[:1].price))",
                  "max_by(items, &price)", "contains(meta.next, items[0].id)", "merge(meta, @).*"]),
        ("regex", [r"(?i)\$(?P<a>[\d,]+)(?:\.\d{1,2})?|(?<=R)\p{L}+\b", r"(?:ye){e<=1}(a|\1)*?"]),
        ("jsonld", ["Product.offers[0].price", 'Offer.*."@id".-1']),
        ("format", ["%d %B %Y", "%F %I:%M %p %z", "%G-W%V-%a %j %%"]),
    ],
)  # fmt: skip
def test_selectors(run, use_source, key, samples):
    def make(dice):
        rule = {"css": "time", "type": "date"} if key == "format" else {}
        rule |= {key: mutated_text(dice, samples), "many": True}
        record = {"fields": {"a": rule}}
        if key in ("css", "xpath", "json") and dice.random() < 0.3:
            record["each"] = {key: rule[key]}
        kind = {"record": record} | ({"match": f"p|{rule[key]}"} if key == "regex" else {})
        return json.dumps({"start": URL, "pages": {"api" if key == "json" else "product": kind}})

    run("selectors and patterns", 600, make, use_source, least=0.1)


@pytest.mark.parametrize("pattern", ["a{2147483648}", "((a{999}){999,}){999}"])
def test_a_pattern_that_would_fill_the_memory_is_refused(pattern):
    with pytest.raises(thresher.SourceError, match="counts written out"):
        load_stored("a", json.dumps({"start": URL, "pages": {"a": {"match": pattern}}}), {})


def test_a_substring_of_no_length_is_a_dead_letter_of_its_field():
    kind = {"record": {"fields": {"a": {"xpath": "substring(//b, 1, //i)"}}}}
    source = load_stored("a", json.dumps({"start": URL, "pages": {"a": kind}}), {})
    assert thresher.parse(source, "<b>Rye</b><i>2</i>").records == [{"a": "Ry"}]
    assert [letter.field for letter in thresher.parse(source, "<b>Rye</b>").dead] == ["a"]


def test_dotenv_files(run, use_source):
    source = {
        "start": "https://${HOST}/?k=${KEY}",
        "fetch": {"rate": "${RATE}"},
        "pages": {"a": {}},
    }
    files = ["# keys\nexport HOST=a.example\nKEY='a b#c' # d\r\nRATE = \"2/s\"\n"]

    def check(data):
        Path(".env").write_bytes(data)
        return use_source(json.dumps(source))

    run(".env files", 1_000, lambda dice: mutated(dice, files), check, least=0.25)


def test_input_files(run, use_source):
    def check(data):
        Path("a.csv").write_bytes(data)
        return use_source("inputs: {a: a.csv}\nstart: https://a.example/{name}\npages: {a: {}}")

    run("input files", 1_000, lambda dice: mutated(dice, CSV), check, least=0.4)


def test_numbers(run):
    texts = ["$1,299.50", "1.299,- €", "CHF-1’299.50", "Rs.99/-", "١٢٫٥", "85 m²", "1 299 kr 5%"]

    def make(dice):
        return mutated_text(dice, texts), dice.choice(LOCALES)

    def check(case):
        decimals = unless_refused(read_decimal, *case)
        integers = unless_refused(read_integer, *case)
        assert all(one.is_finite() for one in decimals) and None not in integers
        return decimals and integers

    run("numbers", 30_000, make, check, least=0.2)


def test_dates(run):
    texts = ["2026-03-04T10:00:00.5+02:00", "Wed, 04 Mar 2026 10:00:00 CST", "03/04/99 3.05 pm"]
    texts += ["Posted: March 4th, 2026 at 3:05 p.m. ET", "2026年3月4日 午後3時5分", "vor 3 Tagen"]
    texts += ["Yesterday, 15:00 GMT+5:30", "1 month ago", "1772618400.5", "2026-W10-3"]

    def make(dice):
        options = {
            "locale": dice.choice(LOCALES),
            "timezone": dice.choice([None, "Pacific/Apia", "America/New_York"]),
            "format": dice.choice([None] * 6 + ["unix", "unix_ms", "%a, %d %b %Y %T %Z"]),
        }
        return mutated_text(dice, texts), options

    def check(case):
        days = unless_refused(read_date, case[0], **case[1], now=NOW)
        moments = unless_refused(read_datetime, case[0], **case[1], now=NOW)
        assert all(one.year for one in days) and all(one.tzinfo is UTC for one in moments)
        return days and moments

    run("dates", 30_000, make, check, least=0.035)


def test_durations_sizes_and_rates(run):
    texts = ["1h 30min", "500ms", ".5 days", "20MB", "1.5 GiB", "30/min", "1/2.5s"]

    def check(text):
        parsers = (values.parse_duration, values.parse_size, lambda rate: Fetch(rate=rate).interval)
        found = [n for parse in parsers for n in unless_refused(parse, text, refusal=ValueError)]
        assert all(0 <= number < 2**50 for number in found)
        return found

    run("durations, sizes and rates", 30_000, lambda d: mutated_text(d, texts), check, least=0.2)


def test_cron_lines(run):
    texts = ["30 6 * * 1-5", "*/15 0-3,22 L JAN-MAR *", "0 0 29 2 *", "0 2 LW * 5#2", "@daily"]

    def check(text):
        try:
            schedule = Schedule(cron=text)
        except ValueError:
            return False
        assert next_cron_time(schedule.cron, "Europe/Berlin", NOW.timestamp()) > NOW.timestamp()
        assert schedule.usual_gap >= 60
        return True

    run("cron lines", 9_000, lambda dice: mutated_text(dice, texts), check, least=0.06)


@pytest.mark.parametrize(
    ("name", "kind", "samples", "count", "least"),
    [
        ("HTML tables", "fees", [TABLE], 9_000, 0.55),
        ("CSV tables", "fees", CSV, 9_000, 0.25),
        ("pages with structured data", "product", [HTML], 6_000, 0.9),
        ("JSON pages", "api", [json.dumps(API)], 6_000, 0.2),
        ("XML pages", "product", FEEDS[:2], 3_000, 0.3),
        ("feeds", FEED, FEEDS, 9_000, 0.55),
        ("sitemaps", SITEMAP, SITEMAPS, 9_000, 0.35),
        ("sitemaps", ROBOTS, SITEMAPS[-1:], 1_500, 0.9),
    ],
    ids=["table", "csv", "structured", "json", "xml", "feed", "sitemap", "robots"],
)
def test_pages_by_their_bytes(run, read, name, kind, samples, count, least):
    def make(dice):
        media_type = mutated_text(dice, ["text/html; charset=shift_jis", "text/csv;charset=utf-16"])
        return mutated(dice, samples), kind, media_type if dice.random() < 0.2 else None

    run(name, count, make, lambda case: yields(read(*case)), least=least)


@pytest.mark.parametrize(
    ("name", "kind", "sample", "around"),
    [
        ("JSON pages", "api", API, "%s"),
        ("feeds", FEED, specimens.JSON_FEED, "%s"),
        ("JSON-LD", "product", specimens.PRODUCT, "<script type=application/ld+json>%s</script>"),
    ],
    ids=["json", "feed", "json-ld"],
)
def test_json_by_its_structure(run, read, name, kind, sample, around):
    def make(dice):
        return around % json.dumps(reshaped(dice, [sample]))

    run(name, 4_500, make, lambda body: yields(read(body, kind)), least=0.65)


def test_workbooks(run, read):
    book = specimens.workbook()

    def check(body):
        return has_rows(read(body, "fees"))

    run("workbooks", 1_500, lambda dice: mutated_zip(dice, book), check, least=0.1)


def test_forms(run):
    def check(body):
        with suppress(BadPage):
            assert forms.form_request(document(body), "form", (("q", "é${A}"),)).identity()
            return True
        return False

    run("forms", 6_000, lambda dice: mutated(dice, [FORM]), check, least=0.8)


def test_downloads(run):
    bodies = [pdf("One", title="A"), b"GIF89a\1\0\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2", b"ID3\3\0" * 9]
    names = ["attachment; filename*=UTF-8''a%C3%A9.pdf", 'inline; filename="a\\"b.tar.gz"']

    def make(dice):
        return mutated(dice, bodies), mutated_text(dice, names)

    def check(case):
        Path("file").write_bytes(case[0])
        found = describe_file(Path("file"), URL, None, case[1])
        assert "/" not in safe_name(found["name"], found["mime_type"])
        return found["metadata"] and "error" not in found["metadata"]

    run("downloads", 3_000, make, check, least=0.18)


def test_urls(run):
    texts = ["https://u:p@xn--bcher-kva.example:8080/a/../%7e?b=1&utm_x=2#!/c", "//[::1]/é?a+b"]

    def check(text):
        url = urls.resolver(URL)(text)
        if url and urls.is_web(url):
            assert urls.host_of(url).rpartition(":")[2].isdigit()
            assert "@" not in urls.origin_of(urls.without_credentials(url))
            assert Request(url).with_parameter("b", 2).identity(["s[*"])
            return True
        return False

    run("URLs", 30_000, lambda dice: mutated_text(dice, texts), check, least=0.55)


def test_search_queries(run):
    texts = [
        'barley "sell oats" domain:*.example.com:80',
        "NEAR(a b) OR c* -d “東京” site:http://é/",
    ]

    def check(text):
        if (query := Query.parse(text)).terms:
            for expression in (query.words, query.expression("me")):
                index.execute("SELECT * FROM texts(?)", (expression,)).fetchall()
        return query.terms

    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE texts USING fts5(body)")
        run("search queries", 30_000, lambda dice: mutated_text(dice, texts), check, least=0.9)


def test_warc_files(run):
    replies = [
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nA: b\r\n c\r\nContent-Length: 1\r\n\r\nH",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;a\r\nHi\r\n0\r\n\r\n",
        b"HTTP/2 200\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(b"Hi", mtime=0),
    ]

    def make(dice):
        block = mutated(dice, replies)
        head = f"WARC/1.1\r\nWARC-Type: response\r\nContent-Length: {len(block)}\r\n\r\n"
        record = head.encode() + block + b"\r\n\r\n"
        whole = dice.choice([record, gzip.compress(record, mtime=0)]) * 2
        return mutated(dice, [whole]) if dice.random() < 0.5 else whole

    def check(data):
        Path("a.warc").write_bytes(data)
        decoded = 0
        with suppress(UsageError, foreign_warc.DamagedCompression):
            for entry in foreign_warc.records(Path("a.warc")):
                with suppress(http.SkipRecord):
                    head = http.read_head(entry.block)
                    http.decode_body(head, b"".join(http.read_payload(entry.block, head)), 10_000)
                    decoded += 1
        return decoded

    run("WARC files", 9_000, make, check, least=0.25)
