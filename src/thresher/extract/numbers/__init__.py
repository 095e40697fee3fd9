"""Numbers as people write them. Text that could mean two numbers is refused, never guessed at."""

import re
import unicodedata
from decimal import Decimal

from thresher.extract.locales import NumberStyle, number_style
from thresher.extract.numbers.surroundings import Surroundings, count_currencies
from thresher.model.errors import Unreadable

MAX_LENGTH = 500

_JSON = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?0*[0-9]{1,3})?")
_COMMON = re.compile(r"[$€£]?([0-9]+)(?:([.,])([0-9]{1,2}))?(?:[ \xa0]?€)?")
_COMMON_IN_THOUSANDS = re.compile(
    r"[$€£]?([1-9][0-9]{0,2}([.,])[0-9]{3}(?:\2[0-9]{3})*)(?!\2)([.,])([0-9]{2})(?:[ \xa0]?€)?"
)
_NUMBER = re.compile(
    r"(?P<digits>[0-9]{1,3}(?: [0-9]{3}(?![0-9]))+(?:[.,٫][0-9]+)*"
    r"|[0-9]+(?:[.,'٫][0-9]+)*"
    # A mark opens a number in "$.99", but closes an abbreviation in "Rs.99".
    r"|(?<![^\s$£€(+−–-])[.,][0-9]+(?:[.,][0-9]+)*)"
    r"(?P<no_cents>[.,:/] ?[-−–—=]{1,2}(?![0-9]))?"
)
_GROUPED = re.compile(
    r"[1-9][0-9]{0,2}([.,' ])[0-9]{3}(?:\1[0-9]{3})*"
    r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # Indian: 12,34,567
)
_SHEET_ERROR = re.compile(r"#¡?[^\s#/]{1,12}/0!|\b(?:Err|Fehler):5\d\d")  # #DIV/0!, in any language
_EXPONENT = re.compile(r"-?[0-9](?:[.,][0-9]+)?[eE][+-][0-9]+")
_PLAIN_FORMS = str.maketrans(
    "’‘ʼ´٬，．－‐‑‒﹣％٪＄￥￡￦（）",
    "''''',.-----%%$¥£₩()",
    "\u200b\u200e\u200f\u061c\u202a\u202b\u202c\u2060\u2066\u2067\u2068\u2069\ufeff",
)

_SEVERAL = "the text holds more than one number; narrow the selector or pick one with `regex`"
_AMBIGUOUS = "the number is ambiguous: its separator may mark thousands or decimals; set `locale`"
_MALFORMED = "the number's separators fit no way of writing numbers; pick it out with `regex`"
_CONTRADICTS = "the number is not written as the locale writes numbers; check `locale`"


def read_decimal(text: str, locale: str | None) -> Decimal:
    """The one number in the text, with every digit that was written."""
    return _read(text, locale, counting=False)


def read_integer(text: str, locale: str | None) -> int:
    """The one number in the text, which must be whole."""
    value = _read(text, locale, counting=True)
    if value != value.to_integral_value():
        raise Unreadable("the number has a fraction; use `type: decimal`, or check `locale`")
    return int(value)


def read_json_number(text: str) -> Decimal | None:
    """The number, if the text is one as JSON writes it and is small enough to write out in full."""
    if len(text) > MAX_LENGTH or not _JSON.fullmatch(text := text.strip()):
        return None
    return Decimal(text)


def _read(text: str, locale: str | None, *, counting: bool) -> Decimal:
    if len(text) > MAX_LENGTH:
        raise Unreadable("the text is too long to be a number; narrow the selector")
    style = number_style(locale) if locale else None
    if common := _COMMON.fullmatch(text):
        whole, mark, fraction = common.groups()
        if mark is None:
            return Decimal(whole)
        if style is None or mark == style.point:
            return Decimal(f"{whole}.{fraction}")
    elif common := _COMMON_IN_THOUSANDS.fullmatch(text):
        whole, group, mark, fraction = common.groups()
        if style is None or mark == style.point:
            return Decimal(f"{whole.replace(group, '')}.{fraction}")

    text = _plain(text)
    if _SHEET_ERROR.search(text):
        raise Unreadable(
            "the text is a spreadsheet's error; if that is fine, list it under `nulls`"
        )
    if _EXPONENT.fullmatch(text):
        raise Unreadable("the number has an exponent, as when a spreadsheet has rounded it")
    found = list(_NUMBER.finditer(text))
    if not found:
        raise Unreadable("the text holds no number; check the selector, or list it under `nulls`")
    gaps = _NUMBER.split(text)[:: _NUMBER.groups + 1]
    contexts = [Surroundings(gaps[i], gaps[i + 1], style) for i in range(len(found))]
    if len(found) > 1 and not _may_be_repeated(text, found, gaps, contexts):
        raise Unreadable(_SEVERAL)

    values = []
    for number, context in zip(found, contexts, strict=True):
        context.check_scale()
        context.check_dash_for_zero(number["digits"])
        values.append(_magnitude(number, context, style, counting))
    if len(set(values)) > 1 or len(signs := {context.is_negative() for context in contexts}) > 1:
        raise Unreadable(_SEVERAL)
    # copy_negate, unlike the minus operator, does not round to 28 digits.
    return values[0].copy_negate() if True in signs and values[0] else values[0]


def _plain(text: str) -> str:
    """The text with ASCII digits, marks and spaces."""
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), text.translate(_PLAIN_FORMS))
        # "1½" and "12⁹⁹" are more than their ordinary digits. "m²" is only a unit.
        if any(unicodedata.category(c) == "No" for c in re.sub(r"(?<=m|t)[²³]", "", text)):
            raise Unreadable("the number has a fraction sign or raised digits; use `regex`")
    return " ".join(text.split())


def _may_be_repeated(
    text: str, found: list[re.Match[str]], gaps: list[str], contexts: list[Surroundings]
) -> bool:
    """Whether these could be copies of one value, unlike "2 for $2", "5/5" or "12€12"."""
    if all(context.is_money for context in contexts) and count_currencies(text) >= len(found):
        return True
    has_marks = not any(number[0].isdigit() for number in found)
    return has_marks and all(count_currencies(gap) or gap == " " for gap in gaps[1:-1])


def _magnitude(
    number: re.Match[str], context: Surroundings, style: NumberStyle | None, counting: bool
) -> Decimal:
    digits = number["digits"]
    if "٫" in digits:  # the Arabic decimal mark has no other use
        value = _with_point(digits, "٫")
        if value is None:
            raise Unreadable(_MALFORMED)
        return value
    if re.search(r"(?<![A-Za-z])[A-Z]{3}\.$|[^\w.\s/]\.+$", context.before):
        raise Unreadable(_MALFORMED)  # "USD.99" is 99 to some and 0.99 to others

    readings = {p: value for p in ".," if (value := _with_point(digits, p)) is not None}
    if not readings:
        raise Unreadable(_MALFORMED)
    two_ways = len(set(readings.values())) > 1
    if two_ways and number["no_cents"]:  # "1.899,-" has no other decimals
        readings = {point: value for point, value in readings.items() if point not in digits}
        two_ways = False

    if style is not None:
        # French groups with spaces, so "1.299" is no more French as 1299 than as 1.299.
        foreign = two_ways and style.point not in digits and digits[-4] not in style.groups
        if foreign or style.point not in readings:
            raise Unreadable(_CONTRADICTS)
        return readings[style.point]
    if two_ways:
        mark = digits[-4]
        # A count has no fraction, but programs do write the count 1 as "1.000".
        is_count = counting and not context.is_money and not digits.endswith(".000")
        if not (is_count or context.implies_thousands(mark)):
            raise Unreadable(_AMBIGUOUS)
        del readings[mark]
    return next(iter(readings.values()))


def _with_point(digits: str, point: str) -> Decimal | None:
    """The value if `point` is the decimal mark, or None if the other marks then make no sense."""
    whole, _, fraction = digits.partition(point)
    if fraction and not fraction.isdigit():
        return None
    if whole and not whole.isdigit():
        if not _GROUPED.fullmatch(whole):
            return None
        whole = re.sub(r"\D", "", whole)
    return Decimal(f"{whole}.{fraction}")
