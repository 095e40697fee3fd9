"""What could be read two ways is refused, with a remedy that works. Its neighbours are read."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

import thresher
from thresher.model.extraction import DeadLetter

GERMAN = "locale: de"


def by_regex(read, pattern, text, kind="decimal"):
    return read(f"{{css: div, regex: '{pattern}', type: {kind}}}", f"<div>{text}</div>")


@pytest.mark.parametrize("kind", ["integer", "decimal", "text"])
@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        *(
            (r"(\d+) left", f"Only {number} left")
            for number in ("1,234", "1.234", "1 234", "1&nbsp;234", "1'234", "12,34,567", "12.5")
        ),
        (r"(\d+) left", "-5 left"),
        (r"(\d+) left", "<b>1,</b>234 left"),
        (r"\d+ left", "1,234 left"),
        (r"\s*(\d+)\s*left", "1 234 left"),
        (r".*?(\d+) left", "1,234 left"),
        (r"(\d{1,3}) left", "1,234 left"),
        (r"^\d+", "1,234 in stock"),
        (r"^\d+", "1 234 in stock"),
        (r"(\d+)\D", "12,5 kg"),
        (r"(\d+)", "Balance: −$5"),
        (r"(\d+)", "$.99"),
        (r"(\d+\.\d{2})", "$1,234.56"),
        (r"\$([0-9,]+)", "$1,234.56"),
        (r"残り(\d+)", "残り1,234点"),
        (r"\$(\d+)", "$12<sup>99</sup>"),
        (r"([\d.]+)", "<span>12</span><span class=cents>99</span> €"),
    ],
)
def test_a_regex_that_cuts_a_number_is_refused(read, pattern, text, kind):
    letter = by_regex(read, pattern, text, kind)
    assert isinstance(letter, DeadLetter)
    assert "`regex`" in letter.reason
    assert letter.value


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r".*(\d+) left", "234 left"),
        (r"[\d.]+", "$1.2M"),
        (r"[\d,]+", "2,5 mkr"),
        (r"\d+", "12K views"),
        (r"\d+", "12 million views"),
        (r"\d+", "$12 <sup>99</sup>"),
        (r"\d+", "$12⁹⁹"),
    ],
)
def test_a_regex_that_drops_digits_or_a_multiplier_is_refused(read, pattern, text):
    assert "`regex`" in by_regex(read, pattern, text).reason


@pytest.mark.parametrize(
    ("pattern", "text", "number"),
    [
        (r"([-−]?\d[\d,.\s]*) left", "Only 1 234 left", "1234"),
        (r"([-−]?\d[\d,.\s]*)", "It is −12.5.", "-12.5"),
        (r"([\d,]+) left", "1,234.0 sold, 12 left", "12"),
        (r"(\d+)\.\d+", "12.5", "12"),
        (r"\.(\d+)", "12.5", "5"),
        (r"(\d+)(?=\.)", "12.5", "12"),
        (r"(\d+)(?:\.\d+)?", "12.5", "12"),
        (r"page (\d+) of", "page 2 of 300", "2"),
        (r"(\d+)x\d+", "120x300", "120"),
        (r"(\d{4})", "12.03.2026", "2026"),
        (r"(\d{4})", "03.2026", "2026"),
        (r"(20\d\d)", "20260312", "2026"),
        (r"(\d+)$", "2026-03-12", "12"),
        (r"(\d+)$", "AB-12", "12"),
        (r"(\d+) days", "10-12 days", "12"),
        (r"(\d+) left", "Mug - 12 left", "12"),
        (r"(\d+) left", "In 2026 120 left", "120"),
        (r"(\d+) left", "<p>5</p><p>120 left</p>", "120"),
        (r"(\d+) left", "<b>5</b> <b>120 left</b>", "120"),
        (r"(\d+)", "1,2,3", "1"),
        (r"(\d+)", "Stock: 12. More soon", "12"),
        (r"(\d+)", "4 Grand Street", "4"),
        (r"(\d+)", "https://shop.example/p/12,345.html", "12"),
        (r"(\d+)", "item-12.5.html", "12"),
        (r"(\d+)", "5m ago", "5"),
        (r"[\d.]+", "2.5 mm", "2.5"),
        (r"\d+ (\d+) GB", "iPhone 15 128 GB", "128"),
        (r"(\d{3}) GB", "iPhone 15 128 GB", "128"),
        (r"-(\d+)%", "-20%", "20"),
        (r"([\d.]+)M", "$1.2M", "1.2"),
        (r"([\d,]+) mkr", "2,5 mkr", "2.5"),
        (r"(\d+)\d\d", "$12<sup>99</sup>", "12"),
        (r"[\d.]+", "$12<sup>.99</sup>", "12.99"),
    ],
)
def test_a_regex_that_means_what_it_takes_is_read(read, pattern, text, number):
    assert by_regex(read, pattern, text) == Decimal(number)


def test_a_regex_may_take_the_start_of_a_code(read):
    assert by_regex(read, r"^(\d)", "75001", "text") == "7"
    assert by_regex(read, r"\d+", "<mark>75</mark>001", "text") == "75001"


def test_a_cut_is_refused_wherever_the_text_is_from(read):
    item = "<p itemscope itemtype=Offer><b itemprop=price>$12<sup>99</sup></b>"
    for finder, body in [
        ("json: a", '{"a": "1,234 left"}'),
        ("json: a", '{"a": 12.5}'),
        ("css: p, attr: title", "<p title='1,234 left'>"),
        ("first: [.none, p]", "<p>$12<sup>99</sup>"),
        ("microdata: Offer.price", item),
    ]:
        assert "`regex`" in read(rf"{{{finder}, regex: '\d+', type: integer}}", body).reason
    first = r"{first: [{css: p, regex: '(\d+) left'}]}"
    assert read(first, "<p>5 left<p>1,234 left") == "5"
    joined = """{xpath: "concat(normalize-space(//b/text()), '.', //sup)", type: decimal}"""
    assert read(joined, item) == Decimal("12.99")


SCALED = """2,5 mkr|2,5 Mkr|450 tkr|1,2 mdkr|2,5 m.kr.|2,5 milj. kr|1,2 mia. kr.|3 miljoner|150 eFt
    |150 e Ft|3.5 ล้านบาท|5 แสน|3.5万円|2억원|2.5 lakh|₹1.5 Cr|2.5 लाख|3 কোটি|1,5 Mio. €|1,5 Md€
    |2 MEUR|2,5 млн|5 тис. грн|2 хил. лв.|1,5 εκατ. €|Rp 2 juta|5 bin TL|2,5 triệu|2,5tr
    |3 מיליון|elfu 5|2,5 xyz kr|2 miliony|4 tūkst."""
HARMLESS = """in stock|reviews|kg|km|ml|miles|Sterne|bilar|below par|tr/min|US dollars|kr|บาท|ดาว
    |조각|миль|inkl. MwSt.|€ per kg|bills"""


@pytest.mark.parametrize("text", SCALED.split("|"))
def test_a_multiplier_is_refused_in_any_language(read, text):
    assert "million" in read("{css: p, type: decimal}", f"<p>{text}").reason


@pytest.mark.parametrize("words", HARMLESS.split("|"))
def test_other_words_are_ignored(read, words):
    assert read("{css: p, type: decimal}", f"<p>2.5 {words}") == Decimal("2.5")


def scripts(*blocks):
    return "".join(f"<script type=application/ld+json>{json.dumps(b)}</script>" for b in blocks)


@pytest.mark.parametrize(
    ("place", "path", "body"),
    [
        ("", "a", '{"a": "1.299"}'),
        ("jsonld: Offer.price,", "@", scripts({"@type": "Offer", "price": "1.299"})),
        ("meta: price,", "@", "<meta itemprop=price content=1.299>"),
        ("css: p, attr: content,", "@", "<p content=1.299>"),
    ],
)
def test_a_json_string_that_may_be_in_thousands(read, place, path, body):
    field = f"{{{place or 'json: a,'} type: decimal}}"
    assert "to_string" in read(field, body, GERMAN).reason
    assert read(field, body) == read(field, body, "locale: en") == Decimal("1.299")
    assert read(f"{{{place} json: 'to_string({path})', type: integer}}", body, GERMAN) == 1299
    as_number = f"{{{place} json: 'to_number({path})', type: decimal}}"
    assert read(as_number, body, GERMAN) == Decimal("1.299")


def test_only_structured_data_is_taken_to_pad_its_prices(read):
    assert "to_string" in read("{json: a, type: integer}", '{"a": "1.000"}', GERMAN).reason
    offer = scripts({"@type": "Offer", "price": "19.990"})
    assert read("{jsonld: Offer.price, type: decimal}", offer, GERMAN) == Decimal("19.99")


@pytest.mark.parametrize("value", ["1.299", '"0.299"', '"1299.000"', '"12.99"'])
def test_json_that_has_one_reading(read, value):
    found = read("{json: a, type: decimal}", f'{{"a": {value}}}', GERMAN)
    assert found == Decimal(value.strip('"'))


def as_json_ld(*prices):
    return scripts({"@type": "Product", "offers": [{"@type": "Offer", "price": p} for p in prices]})


def as_microdata(*prices):
    offer = "<p itemprop=offers itemscope itemtype=Offer><b itemprop=price>{}</b></p>"
    return f"<div itemscope itemtype=Product>{''.join(map(offer.format, prices))}</div>"


@pytest.mark.parametrize(("key", "page"), [("jsonld", as_json_ld), ("microdata", as_microdata)])
def test_offers_must_agree(read, key, page):
    def price(path, body, more=""):
        return read(f"{{{key}: '{path}', type: decimal, {more}}}", body)

    differing = page("20", "15")
    for path in ("Product.offers.price", "Offer.price"):
        letter = price(path, differing, "required: false")
        assert f"'{path}[0]'" in letter.reason
        assert ("many" in letter.reason, letter.value) == (True, '["20","15"]')
        assert price(f"{path}[0]", differing) == 20
        assert price(path, differing, "many: true") == [20, 15]
        assert price(path, page("15", "", "$15.00", 15)) == 15
    assert price("Product.offers[1].price", differing) == 15
    assert price("Offer.price", page("15") + page("9")) == 15
    assert read(f"{{first: [{{{key}: Product.offers.price}}, h1]}}", differing + "<h1>7") == "7"


def test_other_lists_give_their_first(read):
    states = [{"availability": state} for state in ("InStock", "https://schema.org/InStock")]
    product = {"@type": "Product", "name": "Rye", "image": ["a", "b"], "offers": states}
    other = {"@type": "Product", "name": "Oats", "offers": {"availability": "SoldOut"}}
    page = scripts(product | {"author": [{"name": "Ann"}, {"name": "Bo"}]}, other)
    paths = ("image", "author.name", "offers.availability")
    assert [read(f"{{jsonld: Product.{path}}}", page) for path in paths] == ["a", "Ann", "InStock"]


def test_microdata_prefers_what_is_seen(read):
    page = """<div itemscope itemtype=Product>
        <p itemprop=offers itemscope hidden><i itemprop=price>30</i><i itemprop=sku>A</i></p>
        <p itemprop=offers itemscope><del itemprop=price>20</del><b itemprop=price>15</b></p>"""
    assert read("{microdata: Product.offers.price}", page) == "15"
    assert read("{microdata: 'Product.offers[1].price'}", page) == "15"
    assert read("{microdata: 'Product.offers[0].price'}", page) == "30"
    assert read("{microdata: Product.offers.sku}", page) == "A"


@pytest.mark.parametrize(
    ("text", "locale", "hour"),
    [
        ("May 23, 2026, noon", None, 12),
        ("May 23, 2026, midnight", None, 0),
        ("May 23, 2026, 3 p.m.", None, 15),
        ("05/23/2026 noon", None, 12),
        ("Saturday, May 23, 2026 at 12 Noon EDT", None, 16),
        ("23 May 2026, 12:00 midnight", None, 0),
        ("noon on May 23, 2026", None, 12),
        ("Noon EDT, May 23, 2026", None, 16),
        ("Midnight Mass, May 23, 2026", None, 0),
        ("Noon report, May 23, 2026", None, 0),
        ("23 mai 2026 à midi", "fr", 12),
        ("23. Mai 2026, Mitternacht", "de", 0),
        ("23 мая 2026, полдень", "ru", 12),
    ],
)
def test_noon_and_midnight(read, text, locale, hour):
    found = read("{css: p, type: datetime}", f"<p>{text}", f"locale: {locale}" if locale else "")
    assert found == datetime(2026, 5, 23, hour, tzinfo=UTC)


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("Salt &amp; Pepper", "Salt & Pepper"),
        ("Caf&eacute; &#8211; it&#x27;s &quot;5&quot;", 'Café – it\'s "5"'),
        ("/a?b=1&copy=1&amp;c=&notit;", "/a?b=1&copy=1&c=&notit;"),
        ("<p>1 &lt; 2</p>", "<p>1 &lt; 2</p>"),
    ],
)
def test_entities_in_json_ld(read, written, text):
    page = scripts({"@type": "Product", "brand": [{"name": written}]})
    assert read("{jsonld: Product.brand.name}", page) == text
    assert read("{css: script, json: 'brand[0].name'}", page) == written


def scrambled(text):
    return bytes([0x5A, *(byte ^ 0x5A for byte in text.encode())]).hex()


def test_an_address_that_cloudflare_scrambles(read):
    link, stand_in = "/cdn-cgi/l/email-protection", "[email&#160;protected]"
    page = f"""<p>Ask <a href={link} data-cfemail={scrambled("zoë@a.example")}>{stand_in}</a>.</p>
        <a id=b href={link}#{scrambled("bo@a.example?subject=Hi")}>
        <span data-cfemail={scrambled("bo@a.example")}>{stand_in}</span></a>
        <i data-cfemail=zz>x</i>"""
    assert read("p", page) == "Ask zoë@a.example."
    assert read("{css: p a, attr: href}", page) == "mailto:zoë@a.example"
    assert read("{xpath: '//span/text()'}", page) == "bo@a.example"
    assert read("{css: '#b', type: url}", page) == "mailto:bo@a.example?subject=Hi"
    assert read("i", page) == "x"


def test_a_run_publishes_none_of_these(site, project):
    row = "<li><h2>{}</h2><p>{} left</p>{}</li>"
    site["/"] = "".join(
        [
            *(row.format(number, 12, as_json_ld("5", 5)) for number in range(20)),
            row.format("cut", "1,234", as_json_ld("5")),
            row.format("offers", 12, as_json_ld("5", "6")),
            row.format("scaled", 12, as_json_ld("2,5 mkr")),
        ]
    )
    fields = {
        "name": "h2",
        "stock": {"css": "p", "regex": r"(\d+) left", "type": "integer"},
        "price": {"jsonld": "Product.offers.price", "type": "decimal"},
    }
    pages = {"list": {"record": {"each": "li", "key": "name", "fields": fields}}}
    assert thresher.run(project.source(site, pages=pages)).status != "ok"
    assert len(project.dead()) == 3
    assert all(row["name"].isdigit() for row in thresher.records("shop"))
