import re
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from thresher import DeadLetter

GERMAN = "locale: de-DE"


@pytest.mark.parametrize(
    ("rules", "text", "top", "expected"),
    [
        ("type: integer", "1,299 reviews", "locale: en-US", 1299),
        ("type: integer", "9007199254740993", "", 9007199254740993),
        ("type: decimal", "1,299", "locale: en-US", Decimal("1299")),
        ("type: decimal", "1,299", GERMAN, Decimal("1.299")),
        ("type: decimal", "1.299,00 €", "", Decimal("1299.00")),
        ("type: decimal", "CHF 1'299.-", "locale: de-CH", Decimal("1299")),
        ("type: decimal", "−5,00", GERMAN, Decimal("-5.00")),
        ("type: decimal", "<i>$</i><b>12</b>.<sup>99</sup>", "", Decimal("12.99")),
        ("type: decimal, map: {Free: 0}", "Free", "", Decimal("0")),
        ("type: decimal, default: 1.299", "", GERMAN, Decimal("1.299")),
        ("type: decimal, nulls: [N/A], required: false", "n/a", "", None),
        ("type: decimal, min: 0, max: 0", "0.00", "", Decimal("0.00")),
        ("type: decimal, one_of: [1.5]", "1.50", "", Decimal("1.50")),
        ("type: boolean", "Yes", "", True),
        ("type: boolean, map: {Sold out: false}", "Sold out", "", False),
        ("type: date", "03/04/2026", "locale: en-GB", date(2026, 4, 3)),
        ("type: date, min: 2026-03-04", "4 March 2026", "", date(2026, 3, 4)),
        ("type: date, format: '%d.%m.%Y', default: 2026-01-02", "", "", date(2026, 1, 2)),
        (
            "type: datetime, max: 2026-03-04 10:00",
            "2026-03-04 10:00",
            "timezone: Europe/Berlin",
            datetime(2026, 3, 4, 9, tzinfo=UTC),
        ),
        ("type: html", " a <b>b</b> &amp; ", "", "a <b>b</b> &amp;"),
        ("type: url", "<a href=' ../c d '>x</a>", "", "https://shop.example/c%20d"),
        ("type: url", "<img src=//cdn.example/i.png>", "", "https://cdn.example/i.png"),
        ("type: url", "https://other.example", "", "https://other.example/"),
        (r"pattern: '\d+', min: 2, max: 2, one_of: [07]", "07", "", "07"),
        ("nulls: '-', default: none", "-", "", "none"),
    ],
)
def test_values_take_their_type(read, rules, text, top, expected):
    assert repr(read(f"{{css: p, {rules}}}", f"<p>{text}</p>", top)) == repr(expected)


@pytest.mark.parametrize(
    ("rules", "texts", "reason"),
    [
        ("type: decimal", ["1,299", "1.299"], "set `locale`"),
        ("type: decimal", ["2 for $5", "$10 - $20"], "more than one number"),
        ("type: decimal", ["$1.2M"], "scaled"),
        ("type: decimal, required: false, default: 0", ["NaN", "Call us"], "no number"),
        ("type: decimal, many: true", ["x"], "no number"),
        ("type: integer", ["4.5"], "fraction"),
        ("type: boolean", ["In stock"], "`map`"),
        ("type: date", ["03/04/2026"], "ambiguous"),
        ("type: decimal, min: 0", ["-0.01"], "below min 0"),
        ("type: integer, max: 5", ["6"], "above max 5"),
        ("type: date, max: 2026-03-03", ["2026-03-04"], "above max"),
        ("min: 3", ["ab"], "shorter than"),
        (r"pattern: '\d+'", ["12a"], "`pattern`"),
        ("one_of: [a, b]", ["A"], "`one_of`"),
        ("nulls: [N/A]", ["N/A"], "required"),
    ],
)
def test_a_broken_rule_is_a_dead_letter_with_the_value(read, rules, texts, reason):
    for text in texts:
        letter = read(f"{{css: p, {rules}}}", f"<p>{text}</p>")
        assert (letter.field, letter.value) == ("x", text)
        assert reason in letter.reason


@pytest.mark.parametrize(
    "price",
    [
        "$12<sup>99</sup>",
        "<b>12</b><i>99</i> €",
        "5<br>100",
        "<p>2</p> <p>499</p>",
        "9<sup>1</sup>",
    ],
)
@pytest.mark.parametrize("finder", ["css: div", "css: 'div::text'", "css: div, map: {Free: 0}"])
def test_digits_that_markup_keeps_apart_are_not_one_number(read, finder, price):
    assert "more than one" in read(f"{{{finder}, type: decimal}}", f"<div>{price}</div>").reason


def test_split_digits_can_be_joined_on_purpose(read):
    field = """{xpath: "concat(//b, '.', //sup)", type: decimal}"""
    assert read(field, "<b>12</b><sup>99</sup>") == Decimal("12.99")


LD = '<script type="application/ld+json">{"@type": "Offer", "price": %s}</script>'


@pytest.mark.parametrize(
    ("finder", "body", "expected"),
    [
        ("jsonld: Offer.price", LD % "19.990", "19.99"),
        ("jsonld: Offer.price", LD % '"19.990"', "19.99"),
        ("jsonld: Offer.price", LD % '"19,99"', "19.99"),
        ("json: a", '{"a": 1.5e3}', "1500"),
        ("json: a", '{"a": "1.299 €"}', "1299"),
        (r"json: a, regex: '[\d.]+'", '{"a": "1.299 €"}', "1299"),
        (r"json: a, regex: '[\d.]+'", '{"a": 19.990}', "19.99"),
        ("meta: price", "<meta itemprop=price content=19.990>", "19.99"),
        ("css: p, attr: content", "<p content=19.990>", "19.99"),
        ("css: p, attr: data-price", "<p data-price=12.50>", "12.5"),
        ("css: p, attr: title", "<p title=1.299>", "1299"),
    ],
)
def test_numbers_written_by_programs_ignore_the_locale(read, finder, body, expected):
    assert read(f"{{{finder}, type: decimal}}", body, GERMAN) == Decimal(expected)


@pytest.mark.parametrize("value", ["NaN", "-Infinity", "true", "1e999", '{"b": 1}', "1.5"])
def test_json_that_is_no_integer_is_refused(read, value):
    assert isinstance(read("{json: a, type: integer}", f'{{"a": {value}}}'), DeadLetter)


@pytest.mark.parametrize(
    "element", ["<img src='data:image/gif;base64,R0'>", "<a href='javascript:void(0)'>x</a>"]
)
def test_a_placeholder_is_not_a_url(read, element):
    assert "placeholder" in read("{css: 'a, img', type: url}", element).reason


def test_an_attribute_that_is_true_by_being_there(read):
    field = "{css: button, attr: disabled, type: boolean, default: false}"
    assert read(field, "<button disabled>Buy") is True
    assert read(field, "<button>Buy") is False


def test_a_time_element_gives_its_exact_date(read):
    page = "<time datetime=2026-03-04>last week</time>"
    assert read("{css: time, type: date}", page) == date(2026, 3, 4)
    assert read("time", page) == "last week"


def test_relative_times_count_from_the_fetch(read):
    fetched = datetime(2020, 1, 1, 1, tzinfo=UTC)
    moment = read("{css: p, type: datetime}", "<p>2 hours ago", fetched_at=fetched)
    assert moment == datetime(2019, 12, 31, 23, tzinfo=UTC)


def test_the_manuals_table_of_numbers_is_true(read):
    manual = (Path(__file__).parents[2] / "docs/reference/finders.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(.*)` \| (\S+) \| (\S+) \| (\S+) \|$", manual, re.MULTILINE)
    assert rows
    for text, *cells in rows:
        for top, cell in zip(["", "locale: en-US", GERMAN], cells, strict=True):
            value = read("{css: p, type: decimal}", f"<p>{text}</p>", top)
            assert ("refused" if isinstance(value, DeadLetter) else str(value)) == cell, text
