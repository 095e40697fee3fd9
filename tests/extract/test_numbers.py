from contextlib import suppress
from decimal import Decimal

import pytest
from babel.numbers import format_currency, format_decimal
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from thresher.extract.numbers import read_decimal, read_integer, read_json_number
from thresher.model.errors import Unreadable


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("$12.50", None, "12.50"),
        ("12,50 €", None, "12.50"),
        ("Now only 1.299,00 € inkl. MwSt.", None, "1299.00"),
        ("1\u202f299,00 €", "fr", "1299.00"),
        ("₹12,34,567.50", None, "1234567.50"),
        ("1.899,-", None, "1899"),
        ("CHF 1'299.-", None, "1299"),
        ("CHF-1’299.50", "de-CH", "-1299.50"),
        ("Rs.99/-", None, "99"),
        ("$.99", None, "0.99"),
        ("−5,00", None, "-5.00"),
        ("-$5", None, "-5"),
        ("-.25", None, "-0.25"),
        ("-$.25", None, "-0.25"),
        ("-0,99 €", "de", "-0.99"),
        ("Terminus 5", None, "5"),
        ("$-5", None, "-5"),
        ("-R$ 5,00", "pt-BR", "-5.00"),
        ("$12.50 $12.50", None, "12.50"),
        ("0.125", None, "0.125"),
        ("$1,299", None, "1299"),
        ("Rp 15.000", None, "15000"),
        ("1.299", "de", "1299"),
        ("1.299", "en-US", "1.299"),
        ("$3.499", "en-US", "3.499"),
        ("1,799 €", "de", "1.799"),
        ("12.5%", None, "12.5"),
        ("85 m²", None, "85"),
        ("5 mm", None, "5"),
        ("١٢٫٥", None, "12.5"),
        ("-" + "1234567890" * 4, None, "-" + "1234567890" * 4),
    ],
)
def test_decimals_keep_their_digits(text, locale, expected):
    assert str(read_decimal(text, locale)) == expected


@pytest.mark.parametrize(
    ("reason", "locale", "texts"),
    [
        ("set `locale`", None, ["1.299", "1,299", "$3.499", "1,799 €", "R$ 5,799"]),
        ("more than one", None, ["2 for $5", "2 for $2", "$10 - $20", "10-20", "5/5", "12€12"]),
        ("more than one", None, ["1e1", "12 50", "-$5 $5"]),
        ("scaled", None, ["$1.2M", "5k", "£3 bn", "1,2 Mio. €", "2 million", "3万円", "1,2 M€"]),
        ("scaled", "fi", ["1,2 milj. €"]),
        ("percentage", None, ["40% OFF", "%40 indirim"]),
        ("cents", None, ["99¢", "50p"]),
        ("no number", None, ["NaN", "Infinity", "", "Free"]),
        ("negative", None, ["($5.00)", "(5,00 €)", "5.00-", "- $5", "SKU-5"]),
        ("negative", None, ["-Ksh1,299.00", "Net: -Bs 5,00", "-F CFA 5"]),
        ("negative", None, ["minus 5", "Minus $5.00", "moins 3 °C"]),
        ("stand for a zero", "de", ["–,99 €", "nur -,50", "€ -,50"]),
        ("stand for a zero", "de-CH", ["Fr. -.50", "–.50"]),
        ("negative", "en-KE", ["(Ksh1,299.00)"]),
        ("scaled", "sw", ["elfu 2"]),
        ("scaled", "ceb", ["2 ka libo"]),
        ("spreadsheet's error", None, ["#DIV/0!", "#¡DIV/0!", "#ДЕЛ/0!", "Err:502"]),
        ("exponent", None, ["1.2345E+03"]),
        ("fraction sign", None, ["1½", "$12⁹⁹"]),
        ("separators", None, ["1.2.3", "1,23,4", "04.03.2026", "5'11", "USD.99"]),
        ("check `locale`", "de", ["12.50", "$1,299.00", "0.125"]),
        ("check `locale`", "en-US", ["12,50", "1.299,00 €", "1.899,-"]),
        ("check `locale`", "fr", ["1.299"]),
        ("locale is unknown", "xx-YY", ["5"]),
        ("too long", None, ["9" * 10_000_000]),
    ],
)
def test_doubtful_text_is_refused(reason, locale, texts):
    for text in texts:
        with pytest.raises(Unreadable, match=reason):
            read_decimal(text, locale)


def test_integers():
    assert read_integer("1,299 reviews", None) == 1299
    assert read_integer("12.00", None) == 12
    assert read_integer("9007199254740993", "de") == 9007199254740993
    for text, locale in [("4.5", None), ("1,299", "de"), ("$3.499", None), ("1.000", None)]:
        with pytest.raises(Unreadable):
            read_integer(text, locale)


def test_json_numbers():
    assert str(read_json_number("19.990")) == "19.990"
    assert read_json_number(" -1.5e3 ") == -1500
    for text in ["NaN", "1,5", "$5", "007", "1_0", "", "١", "1e999999999"]:
        assert read_json_number(text) is None


@pytest.mark.parametrize(
    "locale",
    ["en-US", "en-IN", "de", "de-AT", "de-CH", "fr", "es", "pt-BR", "nl", "sv", "ru", "ja"],
)
def test_what_a_locale_writes_is_read_back(locale):
    name = locale.replace("-", "_")
    for value in map(Decimal, ["0.5", "1299", "-1299.95", "12345678.9"]):
        assert read_decimal(format_decimal(value, locale=name), locale) == value
        assert read_decimal(format_currency(value, "EUR", locale=name), locale) == value


PIECES = [*"0159.,' -−$€%()/:٫٣²kMe", "000", "299", "USD", "Rs.", ",-", "\xa0"]


@seed(1)
@settings(max_examples=400, deadline=None, database=None)
@given(
    st.text() | st.lists(st.sampled_from(PIECES), max_size=10).map("".join),
    st.sampled_from([None, "en-US", "de", "fr", "ar", "no such"]),
)
def test_only_unreadable_is_raised(text, locale):
    read_json_number(text)
    with suppress(Unreadable):
        assert read_decimal(text, locale).is_finite()
    with suppress(Unreadable):
        read_integer(text, locale)
