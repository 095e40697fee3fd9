import codecs
import random
from contextlib import suppress
from importlib.resources import files

import pytest

import thresher
from thresher.model import limits

START = "start: https://shop.example/\n"
PAGES = "pages: {page: {}}\n"
FIELDS = START + "pages:\n  page:\n    record:\n      fields:\n        "
DEMO = (files("thresher.demo") / "sources/shop.yaml").read_text(encoding="utf-8")


def test_every_error_is_reported_at_once_with_its_line_and_a_remedy(refusal):
    lines = refusal("""\
start: shop.example/a
timezone: Europe/Berln
fetch: {rate: fast}
pages:
  listing:
    follow: {css: a, page: prodct}
  product:
    record:
      key: skuu
      fields:
        sku: {selctor: .sku}
        price: {css: .price, type: float}
        name: #name
        sku: h1
""").splitlines()
    expected = {1: '"https://shop.example/a"?', 2: '"Europe/Berlin"?', 3: "2/s", 6: '"product"?'}
    expected |= {9: '"sku"?', 11: '"css"?', 12: '"decimal"?', 13: '"#name"', 14: "line 11"}
    for line, (number, remedy) in zip(lines, expected.items(), strict=True):
        assert line.startswith(f"shop.yaml:{number}: ")
        assert remedy in line


@pytest.mark.parametrize(
    ("field", "remedy"),
    [
        ("x: div #price", 'Write "div #price"'),
        ("x: div #main .price  # the price", 'Write "div #main .price"'),
        ("x: //h1", "{xpath:"),
        ("x: 'p:contains(a)'", "contains(., "),
        ("x: + dd", "following-sibling"),
        ("x: ':scope + dd'", "following-sibling"),
        ("x: [data-id]", "needs quotes"),
        ("x:", "no value"),
        ("x: ''", "not a CSS selector"),
        ("x: 'a::attr(b), c::attr(d)'", "`first`"),
        ("x: {xpath: '//p['}", "not XPath"),
        ("x: {xpath: '//p[contians(., 1)]'}", 'no function "contians"'),
        ("x: {json: $.a}", 'Leave out the "$."'),
        ("x: {json: 'lenght(a)'}", '"length"?'),
        ("x: {css: p, regex: '('}", "backslash"),
        ('x: {css: p, regex: "\\d"}', "single quotes"),
        ("x: {css: p, xpath: //p}", "`first`"),
        ("x: {meta: a, attr: b}", "`attr` goes with"),
        ("x: {first: []}", "each entry"),
        ("x: {first: [{cs: p}]}", '"css"?'),
        ("x: {type: date}", "say where"),
        ("x: {css: p, format: '%Y'}", "`type: date`"),
        ("x: {css: p, type: date, min: 5}", "2026-01-31"),
        ("x: {css: p, type: decimal, min: 2, max: 1}", "Swap"),
        ("x: {css: p, required: maybe}", "true or false"),
        ("x: !important", "in quotes"),
        ("_x: p", 'start with "_"'),
        (f"{'x' * 64}: p", "Shorten"),
        ("{x: p, X: p}", "one name in SQL"),
        ("x: {css: p, track: false}", "Add a `key`"),
        ("\tx: p", "not tabs"),
    ],
)
def test_a_wrong_field_names_its_remedy(refusal, field, remedy):
    assert remedy in refusal(FIELDS + field)


@pytest.mark.parametrize(
    "field",
    [
        "x: h1 # title",
        "x: h1 #the title",
        "x: 'h1' #title",
        "x: div#main",
        "x: {xpath: '//p[a and (b or not(c))]/text()'}",
    ],
)
def test_fields_that_only_look_wrong(load, field):
    load(FIELDS + field)


@pytest.mark.parametrize(
    ("text", "line", "remedy"),
    [
        ("", 1, "needs `start`"),
        ("- a", 1, "needs `start`"),
        (f"```yaml\n{START}{PAGES}```", 1, "Remove the ```"),
        ("name:\xa0shop\n" + START + PAGES, 2, "no-break spaces"),
        (PAGES, 1, "`start` is missing"),
        (PAGES + "start_urls: []", 2, '"start"?'),
        (PAGES + "start: []", 2, "at least one"),
        (PAGES + "start:\n- https://a.example\n- ftp://a.example", 4, "not an http"),
        (PAGES + "start: {url: 'https://a.example', method: get, json: {}}", 2, "no body"),
        (START + "pages: {page: {match: /p/}}", 1, "fits no kind"),
        (START + "pages: {page: {match: 2026}}", 2, "in quotes"),
        (START + "pages: {a: {follow: 'a}}\n\n", 2, "not valid YAML"),
        (START + PAGES + "---\n" + START, 4, "one source"),
        (START + PAGES + "locale: english", 3, "en-US"),
        (START + PAGES + "hosts: https://cdn.example", 3, "no scheme"),
        (START + PAGES + "hosts: a.example,b.example", 3, "a host"),
        (START + PAGES + "fetch: {timeout: 0s}", 3, "more than zero"),
        (START + PAGES + "fetch: {proxy: 'ftp://a.example'}", 3, "socks5://"),
        (START + PAGES + 'fetch: {headers: {A: "b\\nc"}}', 3, "one line"),
        (START + PAGES + "name: ../up", 3, "a name"),
        (START + PAGES + "name: \x07", 3, "control character"),
        ((START + PAGES + "# café").encode("latin-1"), 3, "Save the file as UTF-8"),
        (
            START + "pages:\n a: {record: {fields: {x: p}}}\n b: {record: {fields: {y: p}}}",
            4,
            "key",
        ),
    ],
)
def test_a_wrong_source_names_its_line(refusal, text, line, remedy):
    (message,) = refusal(text).splitlines()
    assert message.startswith(f"shop.yaml:{line}: ")
    assert remedy in message


def test_a_missing_file_is_a_usage_error(tmp_path):
    for path in (tmp_path, tmp_path / "none.yaml"):
        with pytest.raises(thresher.UsageError, match="cannot read"):
            thresher.load(path)


def test_what_is_allowed_but_unwise_is_a_warning(load):
    source = load(START + "pages:\n  all: {}\n  item: {match: /p/, record: {fields: {x: p}}}")
    unreachable, keyless = map(str, source.warnings)
    assert 'no URL reaches "item"' in unreachable
    assert "no `key`" in keyless


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (b"", "utf-16"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
        (b"", "utf-32"),
    ],
)
def test_files_as_editors_save_them(load, refusal, bom, encoding, newline):
    def saved(text):
        return bom + text.replace("\n", newline).encode(encoding)

    text = FIELDS + "größe: .größe\n"
    assert load(saved(text)).revision == load(text).revision
    assert refusal(saved(text + "nome: a")).startswith("shop.yaml:7: ")


LAUGHS = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
MERGES = "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(20))
TOO_MUCH = {
    "bytes": ("#" * (limits.SOURCE_BYTES + 1), "at most"),
    "brackets": ("a: " + "[" * 400_000, "nested"),
    "brackets and values": ("a: " + "[a, " * 200_000, "nested"),
    "dashes": ("- " * 400_000, "nested"),
    "indents": ("".join(f"{' ' * n}a:\n" for n in range(60)), "nested"),
    "aliases": ("a0: &a0 x\n" + LAUGHS, "aliases"),
    "merges": ("a0: &a0 {}\n" + MERGES, "aliases"),
    "long aliases": (f"a: &a {'x' * 100_000}\ndeny: [{'*a, ' * 500}]", "aliases"),
    "a list in itself": ("a: &a [*a]", "itself"),
    "a merge in itself": ("a: &a {<<: *a}", "itself"),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_a_source_past_a_limit_is_refused(refusal, case):
    text, cause = TOO_MUCH[case]
    assert cause in refusal(text)


def test_reading_stops_at_the_limit_on_values(refusal, monkeypatch):
    monkeypatch.setattr(limits, "SOURCE_NODES", 100)
    assert "Use fewer" in refusal("- a\n" * 101 + "'never reached")


def test_python_tags_run_nothing(refusal, tmp_path):
    assert "YAML tag" in refusal(START + PAGES + "name: !!python/object/apply:os.mkdir [made]")
    assert not (tmp_path / "made").exists()


def test_any_slip_of_the_hand_is_a_source_error(load):
    chance = random.Random(1)
    slips = [*"[]{}:,'\"#&*!|>-\n\t", "", "null", " [] ", " {} ", "true", "1.5", "${A}", "<<: "]
    loaded = 0
    for _ in range(200):
        at = chance.randrange(len(DEMO))
        with suppress(thresher.SourceError):
            load(DEMO[:at] + chance.choice(slips) + DEMO[at + chance.randrange(9) :])
            loaded += 1
    assert 60 < loaded < 140, "some slips do no harm, and some do"
