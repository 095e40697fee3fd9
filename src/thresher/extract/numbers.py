"""Parse numbers as people write them. Text that could mean two numbers is refused."""

import re
import unicodedata
from decimal import Decimal

from thresher.extract.locales import NumberStyle, currency_codes, number_style
from thresher.model.errors import Unreadable

# After the compact number formats of the Unicode CLDR, without the words that are also units or
# common in another language, and with the forms that shops and papers write.
_MULTIPLIER_WORDS = r"""
    k|mn|mm|bn|tn|mi[oóla]?|mill?|milj|mlj|mln|mld|mlrd?|mljrd|mjd|mrd|mds?|mdr|bln|bilj|trln
    |tsd|tys|tis|tuh|tūkst\w*|rb|jt|cr|crores?|lakhs?|lacs?|hundreds?|dozens?|grand
    |thousands?|[td]ausend|dousend|duisend|duizend|tusen|tusind|tuhat|tuhatta|[tþ]ús(?:und)?|ezer|mijë
    |tisíc\w*|tisuć\w*|tisoč|tysiąc\w*|tysięcy|hiljad\w*|mii|mie|mille|mila|milers?|millar(?:es)?
    |bin|ming|ribu|juta|libo|triệu|tr|tỷ|tỉ|nghìn|ngàn
    |(?:m|b|tr)il(?:l?[ijyh]+[oóõãaáu]|l[oóa][nr]|iwn)\w*|jutaan|ribuan
    |тыс|тысяч\w*|тис|тисяч\w*|хил|хиляди|хиљ\w*|илј\w*|мың|миң|мең|сая|мянга|млн|млрд?|млд|трлн|мил
    |(?:м|б|тр)[иі]л+[иіьјы]+[оаёяй]\w*|χιλ|χιλιάδες|εκ|εκατ|δισ|τρισ|(?:δισ|τρισ)?εκατομμύρι\w
    |հզր|հազար|մլն|մլրդ|միլիոն|միլիարդ|ათ|ათასი|მლნ|მლრდ?|მილიონი|მილიარდი|אלף|אלפים|מיליון|מיליארד
    |[أا]لف|آلاف|مليون|ملايين|مليار|مليارات|[هہھ]زار|میلیون|میلیارد|ملین|لاکھ|کروڑ|ارب|کھرب
    |ह(?:ज़|ज़|ज)ार|लाख|करो(?:ड़|ड़|ड)|कोटी|अरब|अब्ज|खरब|मिलियन|হাজার|লাখ|লক্ষ|কোটি|ਹਜ਼ਾਰ|ਲੱਖ|ਕਰੋੜ|ਅਰਬ
    |હજાર|લાખ|કરોડ|અબજ|ஆயிரம்|லட்சம்|கோடி|மில்லியன்|వేలు|లక్షలు?|కోట్లు|కోటి|ಸಾವಿರ|ಲಕ್ಷ|ಕೋಟಿ
    |ആയിരം|ലക്ഷം|കോടി|ሺ|ሚሊዮን|ቢሊዮን
"""
# These scripts put no space between a multiplier and the next word.
_UNSPACED_MULTIPLIERS = """
    [十百千万萬億亿兆천만억]|조(?=원|$)|พัน(?!ธ)|หมื่น|แสน|ล้าน|ร้อย(?!ละ)|ພັນ|ແສນ|ລ້ານ|ຕື້|ពាន់|ម៉ឺន|លាន
    |ထောင်|သောင်း|သိန်း|သန်း|ကုဋေ
"""
_MULTIPLIER = re.compile(rf"(?ix)(?:{_MULTIPLIER_WORDS})$|{_UNSPACED_MULTIPLIERS}")
# As in "mkr", "T€" and "MEUR".
_MULTIPLIER_WITH_CURRENCY = re.compile(
    r"(?i)eft$|(?:[kmtb]|md|mn|bn|mdr|mrd|mio|mia|mln|mld|mill?|milj|tys|tis|тыс|млн|млрд)"
    r"(?:kr|kč|zł|ft|eur|usd|gbp|chf|sek|nok|dkk|pln|czk|huf|руб|грн|[€$£₽])$"
)
_MULTIPLIER_BEFORE = re.compile(
    r"(?i)(?<!\w)(?:elfu|laki|(?:m|b|tr)ilioni|dubu|(?:m|b)iliyan|මිලියන|ලක්ෂ) ?$"
)

_SYMBOLS = "$£¤¥֏؋৳฿៛\u20a0-\u20c0﷼円元원"
_CURRENCY = re.compile(
    rf"(?:(?<![A-Za-z])[A-Z]{{1,3}})?[{_SYMBOLS}]"
    r"|(?<![^\W\d])(?:(?P<code>[A-Z]{3})"
    r"|(?i:euros?|dollars?|pounds?|yen|kr|rs|rp|rm|s?fr|ft|zł|kč|lei|tl|r|đ|vnđ|р|руб|грн|лв"
    r"|تومان|ریال))(?![^\W\d])\.?"
)
# These have no fractions in use, so three digits after a mark are thousands.
_WHOLE_CURRENCY = re.compile(
    r"(?i)[₫đ₩원¥円₲]|rp|ft|yen|vnđ|vnd|idr|krw|jpy|huf|clp|cop|pyg|isk|تومان|ریال"
)
# After one of these currencies, the comma in "1,299" marks thousands: the places that put them
# before a number use a decimal point, or never write three decimals.
_COMMA_THOUSANDS_CURRENCY = re.compile(
    r"(?i)(?!R\$)[A-Z]{0,3}\$|[£₹₱₦₪฿৳]|rs|rm|usd|gbp|inr|aud|cad|nzd|aed|php"
)

_WORD = re.compile(r" ?([^\s\d.,;:!?/()+*|-]+)")
_SUBUNIT = re.compile(r"(?i)¢|p|cents?|cts?|pence|centimes?|centavos?|коп")
_PER = re.compile(r" p(\. ?|/)[a-z]")  # p.a., p/m
_DASH = re.compile(r"(?P<lead>.?)(?P<dash>[-−–—])(?P<gap> ?)$")
# The word may be a currency that is not known here, as in "-Ksh1,299".
_DASH_AND_WORD = re.compile(r"(?<![^\s(:])[-−–][^\s\d-]{1,6}(?: [A-Z]{3,4})? ?$")

_MINUS_WORD = re.compile(r"(?i)\b(?:minus|negative|moins|menos|meno|минус) ?$")

_REMEDY_FOR_SCALE = (
    "select an exact figure, or take the digits alone with a `regex` that has the word"
)
_HAS_MULTIPLIER = f"the number is scaled by a word like K or million; {_REMEDY_FOR_SCALE}"
_MAY_BE_SCALED = (
    f"the word before the currency may scale the number, as million does; {_REMEDY_FOR_SCALE}"
)
_UNCLEAR_SIGN = (
    "a dash or brackets may or may not make the number negative; pick the number out with `regex`"
)
_DASH_FOR_ZERO = "the dash may stand for a zero, or make the number negative; use `regex` or `map`"
_SIGN_IN_WORDS = "a word may make the number negative; pick the number out with `regex`"

MAX_LENGTH = 500

_JSON = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?0*[0-9]{1,3})?")
# Fast paths for the usual forms of a price: "$12.50" or "12,50 €", and "$1,299.00".
_SIMPLE_PRICE = re.compile(r"[$€£]?([0-9]+)(?:([.,])([0-9]{1,2}))?(?:[ \xa0]?€)?")
_GROUPED_PRICE = re.compile(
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
    """Return the one number in the text, with every digit that was written. Raise Unreadable."""
    return _read(text, locale, is_count_field=False)


def read_integer(text: str, locale: str | None) -> int:
    """Return the one number in the text, which must be whole. Raise Unreadable."""
    value = _read(text, locale, is_count_field=True)
    if value != value.to_integral_value():
        raise Unreadable("the number has a fraction; use `type: decimal`, or check `locale`")
    return int(value)


def read_json_number(text: str) -> Decimal | None:
    """Return the number if the text is one as JSON writes it, and short enough to write in full."""
    if len(text) > MAX_LENGTH or not _JSON.fullmatch(text := text.strip()):
        return None
    return Decimal(text)


def count_currencies(text: str) -> int:
    """Count the currency symbols, codes and names in the text."""
    return len(_currencies(text))


def is_multiplier(word: str) -> bool:
    """Return True for a word such as "K" or "million", in any language, whatever the `locale`."""
    return bool(_MULTIPLIER.match(word) or _MULTIPLIER_WITH_CURRENCY.match(word))


class Affixes:
    """The text before and after one number, which gives its currency, its sign and its scale."""

    def __init__(self, before: str, after: str, style: NumberStyle | None) -> None:
        self._style = style
        self.before, self.after = before, after
        self.prefix = self.suffix = ""
        # The same texts without the currency: in "-$5 off", they are "-" and " off".
        self.before_currency, self.after_currency = before, after
        if (found := _currencies(before)) and not before[found[-1].end() :].strip(" :-−–"):
            self.prefix = found[-1][0].rstrip(".")
            self.before_currency = before[: found[-1].start()]
        if (found := _currencies(after)) and not after[: found[0].start()].strip():
            self.suffix = found[0][0].rstrip(".")
            self.after_currency = after[found[0].end() :]

    @property
    def is_money(self) -> bool:
        """True if a currency stands next to the number."""
        return bool(self.prefix or self.suffix)

    def implies_thousands(self, mark: str) -> bool:
        """Return True if the currency shows that `mark`, before three digits, groups them."""
        if _WHOLE_CURRENCY.fullmatch(self.prefix) or _WHOLE_CURRENCY.fullmatch(self.suffix):
            # The yuan shares the yen's sign, and has fractions.
            return mark == "," or self.prefix != "¥"
        return mark == "," and bool(_COMMA_THOUSANDS_CURRENCY.fullmatch(self.prefix))

    def check_dash_for_zero(self, digits: str) -> None:
        """Refuse a dash that may be a zero, as in `–,99` and `Fr. -.50`. A bare `-.25` passes."""
        written = self.before[-1:] + digits[0]
        if written in ("-,", "–,", "–.") or (written == "-." and self.is_money):
            raise Unreadable(_DASH_FOR_ZERO)

    def is_negative(self) -> bool:
        """Return True if the number has a minus sign. Raise Unreadable if that is unclear."""
        if _MINUS_WORD.search(self.before_currency):
            raise Unreadable(_SIGN_IN_WORDS)
        if self._is_bracketed():
            raise Unreadable(_UNCLEAR_SIGN)
        trailing_dash = re.match(r"[-−–](?!\w)| [-−–] ?$", self.after_currency)
        if trailing_dash or re.match(r"-\W*$", self.after):
            raise Unreadable(_UNCLEAR_SIGN)
        inner = _DASH.search(self.before)
        dash = inner or _DASH.search(self.before_currency)
        if dash is None:
            if _DASH_AND_WORD.search(self.before):
                raise Unreadable(_UNCLEAR_SIGN)
            return False
        if dash["dash"] == "−":
            return True
        hyphenates = dash["lead"].isalpha() and not (inner and self.prefix)
        if dash["gap"] or hyphenates or dash["dash"] == "—" or dash["lead"] in ("-", "/"):
            raise Unreadable(_UNCLEAR_SIGN)
        return True

    def _is_bracketed(self) -> bool:
        """Return True if it is in brackets as accounts write a loss, unlike "(12 reviews)"."""
        opens = self.before_currency.rstrip().endswith("(") or self.before.endswith("(")
        if opens and self.after_currency.lstrip().startswith(")"):
            return True
        if not (self._style and "(" in self.before and ")" in self.after):
            return False
        inside = self.before.rpartition("(")[2] + self.after.partition(")")[0]
        return inside.strip() in self._style.currencies

    def check_scale(self) -> None:
        """Refuse a number that does not mean its digits: `$1.2M`, `99¢`, `40% off`."""
        around = self.before + self.after
        if "%" in around and around.strip(" +-−–") != "%":
            raise Unreadable("the number is a percentage among words; pick it out with `regex`")
        word = _WORD.match(self.after)
        if word and _SUBUNIT.fullmatch(word[1].rstrip("$€£")) and not _PER.match(self.after):
            raise Unreadable("the amount is in cents or pence; pick the number out with `regex`")
        if self.has_multiplier or _ends_in_multiplier(self.before) or self._has_locale_multiplier():
            raise Unreadable(_HAS_MULTIPLIER)
        if word and not self.is_money and word[1].islower():
            # "2,5 t.kr." and "3 e Ft": what stands between an amount and its currency scales it.
            rest = self.after[word.end() :].lstrip(". ")
            if any(currency.start() == 0 for currency in _currencies(rest)):
                raise Unreadable(_MAY_BE_SCALED)

    @property
    def has_multiplier(self) -> bool:
        """True if the next word multiplies the number, in any language."""
        match = _WORD.match(self.after)
        if match is None or self.after.lstrip().startswith("tr/m"):  # revolutions a minute
            return False
        word = match[1].rstrip("$€£") or match[1]
        priced = self.is_money or count_currencies(self.after) > 0
        # Away from money, "5 mm" is millimetres, "5 m" is metres and "5 L" is litres.
        if word in ("mm", "m", "b", "T", "L"):
            return priced or (word == "m" and match[0] == word)
        return word in ("M", "B") or is_multiplier(word) or is_multiplier(match[1])

    def _has_locale_multiplier(self) -> bool:
        return self._style is not None and bool(
            self._style.scale_before.search(self.before.lower())
            or self._style.scale_after.match(self.after.lower())
        )


def _ends_in_multiplier(text: str) -> bool:
    """Return True if a multiplier ends the text. Swahili, Hausa and Sinhala put it first."""
    return _MULTIPLIER_BEFORE.search(text) is not None


def _currencies(text: str) -> list[re.Match[str]]:
    found = _CURRENCY.finditer(text)
    return [match for match in found if not match["code"] or match["code"] in currency_codes()]


def _read(text: str, locale: str | None, *, is_count_field: bool) -> Decimal:
    if len(text) > MAX_LENGTH:
        raise Unreadable("the text is too long to be a number; narrow the selector")
    style = number_style(locale) if locale else None
    if price := _SIMPLE_PRICE.fullmatch(text):
        whole, mark, fraction = price.groups()
        if mark is None:
            return Decimal(whole)
        if style is None or mark == style.point:
            return Decimal(f"{whole}.{fraction}")
    elif price := _GROUPED_PRICE.fullmatch(text):
        whole, group, mark, fraction = price.groups()
        if style is None or mark == style.point:
            return Decimal(f"{whole.replace(group, '')}.{fraction}")

    text = _to_ascii(text)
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
    all_affixes = [Affixes(gaps[i], gaps[i + 1], style) for i in range(len(found))]
    if len(found) > 1 and not _may_be_repeated(text, found, gaps, all_affixes):
        raise Unreadable(_SEVERAL)

    values = []
    for number, affixes in zip(found, all_affixes, strict=True):
        affixes.check_scale()
        affixes.check_dash_for_zero(number["digits"])
        values.append(_magnitude(number, affixes, style, is_count_field))
    if len(set(values)) > 1 or len(signs := {affixes.is_negative() for affixes in all_affixes}) > 1:
        raise Unreadable(_SEVERAL)
    # copy_negate, unlike the minus operator, does not round to 28 digits.
    return values[0].copy_negate() if True in signs and values[0] else values[0]


def _to_ascii(text: str) -> str:
    """Return the text with ASCII digits, marks and spaces."""
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), text.translate(_PLAIN_FORMS))
        # "1½" and "12⁹⁹" are more than their ordinary digits. "m²" is only a unit.
        if any(unicodedata.category(c) == "No" for c in re.sub(r"(?<=m|t)[²³]", "", text)):
            raise Unreadable("the number has a fraction sign or raised digits; use `regex`")
    return " ".join(text.split())


def _may_be_repeated(
    text: str, found: list[re.Match[str]], gaps: list[str], all_affixes: list[Affixes]
) -> bool:
    """Return True if the numbers could be copies of one value, unlike "2 for $2" or "5/5"."""
    if all(affixes.is_money for affixes in all_affixes) and count_currencies(text) >= len(found):
        return True
    has_marks = not any(number[0].isdigit() for number in found)
    return has_marks and all(count_currencies(gap) or gap == " " for gap in gaps[1:-1])


def _magnitude(
    number: re.Match[str], affixes: Affixes, style: NumberStyle | None, is_count_field: bool
) -> Decimal:
    digits = number["digits"]
    if "٫" in digits:  # the Arabic decimal mark has no other use
        value = _with_point(digits, "٫")
        if value is None:
            raise Unreadable(_MALFORMED)
        return value
    if re.search(r"(?<![A-Za-z])[A-Z]{3}\.$|[^\w.\s/]\.+$", affixes.before):
        raise Unreadable(_MALFORMED)  # "USD.99" is 99 to some and 0.99 to others

    readings = {p: value for p in ".," if (value := _with_point(digits, p)) is not None}
    if not readings:
        raise Unreadable(_MALFORMED)
    two_ways = len(set(readings.values())) > 1
    if two_ways and number["no_cents"]:  # "1.899,-" has no other decimals
        readings = {point: value for point, value in readings.items() if point not in digits}
        two_ways = False

    if style is not None:
        # The locale cannot settle a mark that it uses neither for decimals nor for thousands.
        # French has a comma and a space for those, so it says nothing about "1.299".
        is_unknown_mark = two_ways and style.point not in digits and digits[-4] not in style.groups
        if is_unknown_mark or style.point not in readings:
            raise Unreadable(_CONTRADICTS)
        return readings[style.point]
    if two_ways:
        mark = digits[-4]
        # A count has no fraction, but programs do write the count 1 as "1.000".
        is_count = is_count_field and not affixes.is_money and not digits.endswith(".000")
        if not (is_count or affixes.implies_thousands(mark)):
            raise Unreadable(_AMBIGUOUS)
        del readings[mark]
    return next(iter(readings.values()))


def _with_point(digits: str, point: str) -> Decimal | None:
    """Return the value with `point` as the decimal mark, or None if the other marks forbid it."""
    whole, _, fraction = digits.partition(point)
    if fraction and not fraction.isdigit():
        return None
    if whole and not whole.isdigit():
        if not _GROUPED.fullmatch(whole):
            return None
        whole = re.sub(r"\D", "", whole)
    return Decimal(f"{whole}.{fraction}")
