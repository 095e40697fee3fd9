"""What the text on either side of a number says about it: its currency, its sign and its scale."""

import re

from thresher.extract.locales import NumberStyle, currency_codes
from thresher.extract.numbers.multipliers import ends_in_multiplier, is_multiplier
from thresher.model.errors import Unreadable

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
# Whoever writes these before a number writes a decimal point, or never gives three decimals.
_COMMA_GROUPS = re.compile(
    r"(?i)(?!R\$)[A-Z]{0,3}\$|[£₹₱₦₪฿৳]|rs|rm|usd|gbp|inr|aud|cad|nzd|aed|php"
)

_WORD = re.compile(r" ?([^\s\d.,;:!?/()+*|-]+)")
_SUBUNIT = re.compile(r"(?i)¢|p|cents?|cts?|pence|centimes?|centavos?|коп")
_PER = re.compile(r" p(\. ?|/)[a-z]")  # p.a., p/m
_DASH = re.compile(r"(?P<lead>.?)(?P<dash>[-−–—])(?P<gap> ?)$")
# The word may be a currency that is not known here, as in "-Ksh1,299".
_DASH_AND_WORD = re.compile(r"(?<![^\s(:])[-−–][^\s\d-]{1,6}(?: [A-Z]{3,4})? ?$")

_MINUS_WORD = re.compile(r"(?i)\b(?:minus|negative|moins|menos|meno|минус) ?$")

_UNSCALED = "select an exact figure, or take the digits alone with a `regex` that has the word"
_SCALED = f"the number is scaled by a word like K or million; {_UNSCALED}"
_MAY_BE_SCALED = f"the word before the currency may scale the number, as million does; {_UNSCALED}"
_UNCLEAR_SIGN = (
    "a dash or brackets may or may not make the number negative; pick the number out with `regex`"
)
_DASH_FOR_ZERO = "the dash may stand for a zero, or make the number negative; use `regex` or `map`"
_SIGN_IN_WORDS = "a word may make the number negative; pick the number out with `regex`"


def _currencies(text: str) -> list[re.Match[str]]:
    found = _CURRENCY.finditer(text)
    return [match for match in found if not match["code"] or match["code"] in currency_codes()]


def count_currencies(text: str) -> int:
    return len(_currencies(text))


class Surroundings:
    """The text before and after one number, up to its neighbours, with the currency split off."""

    def __init__(self, before: str, after: str, style: NumberStyle | None) -> None:
        self._style = style
        self.before, self.after = before, after
        self.prefix = self.suffix = ""
        self.outer_before, self.outer_after = before, after
        if (found := _currencies(before)) and not before[found[-1].end() :].strip(" :-−–"):
            self.prefix = found[-1][0].rstrip(".")
            self.outer_before = before[: found[-1].start()]
        if (found := _currencies(after)) and not after[: found[0].start()].strip():
            self.suffix = found[0][0].rstrip(".")
            self.outer_after = after[found[0].end() :]

    @property
    def is_money(self) -> bool:
        return bool(self.prefix or self.suffix)

    def implies_thousands(self, mark: str) -> bool:
        """Whether the currency settles that `mark`, before three last digits, groups them."""
        if _WHOLE_CURRENCY.fullmatch(self.prefix) or _WHOLE_CURRENCY.fullmatch(self.suffix):
            # The yuan shares the yen's sign, and has fractions.
            return mark == "," or self.prefix != "¥"
        return mark == "," and bool(_COMMA_GROUPS.fullmatch(self.prefix))

    def check_dash_for_zero(self, digits: str) -> None:
        """Shops write 0,99 as `–,99`, and 0.50 as `Fr. -.50`. A bare `-.25` is negative."""
        written = self.before[-1:] + digits[0]
        if written in ("-,", "–,", "–.") or (written == "-." and self.is_money):
            raise Unreadable(_DASH_FOR_ZERO)

    def is_negative(self) -> bool:
        if _MINUS_WORD.search(self.outer_before):
            raise Unreadable(_SIGN_IN_WORDS)
        if self._is_bracketed():
            raise Unreadable(_UNCLEAR_SIGN)
        if re.match(r"[-−–](?!\w)| [-−–] ?$", self.outer_after) or re.match(r"-\W*$", self.after):
            raise Unreadable(_UNCLEAR_SIGN)
        inner = _DASH.search(self.before)
        dash = inner or _DASH.search(self.outer_before)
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
        """Alone or with a currency, as accounts write a loss. "(12 reviews)" is not."""
        opens = self.outer_before.rstrip().endswith("(") or self.before.endswith("(")
        if opens and self.outer_after.lstrip().startswith(")"):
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
        if self.has_multiplier or ends_in_multiplier(self.before) or self._has_locale_multiplier():
            raise Unreadable(_SCALED)
        if word and not self.is_money and word[1].islower():
            # "2,5 t.kr." and "3 e Ft": what stands between an amount and its currency scales it.
            rest = self.after[word.end() :].lstrip(". ")
            if any(currency.start() == 0 for currency in _currencies(rest)):
                raise Unreadable(_MAY_BE_SCALED)

    @property
    def has_multiplier(self) -> bool:
        """Whether the next word is one in any language."""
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
