"""Load the locale data for numbers and dates. Babel is slow to import, so it loads on first use."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from thresher.model.errors import Unreadable

if TYPE_CHECKING:
    from babel import Locale


@lru_cache(maxsize=256)
def load_locale(name: str) -> "Locale":
    """Return Babel's locale for a name such as en-US. Raise Unreadable if it is unknown."""
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise Unreadable("the locale is unknown; set `locale` to one like en-US or de") from None


@dataclass(frozen=True)
class NumberStyle:
    """How one locale writes numbers."""

    point: str
    groups: frozenset[str]
    # The locale's own "thousand" and "million", in lower case, by their side of the number.
    scale_before: re.Pattern[str]
    scale_after: re.Pattern[str]
    currencies: frozenset[str]  # its symbols for them


@lru_cache(maxsize=256)
def number_style(name: str) -> NumberStyle:
    """Return the separators, multipliers and currency symbols of a locale."""
    locale = load_locale(name)
    symbols = locale.number_symbols["latn"]
    compact = [
        pattern
        for formats in locale.compact_decimal_formats.values()
        for by_size in formats.values()
        for pattern in by_size.values()
    ]
    before = _any_word(pattern.prefix[0] for pattern in compact)
    after = _any_word(pattern.suffix[0] for pattern in compact)
    return NumberStyle(
        point=symbols["decimal"],
        groups=frozenset({symbols["group"], symbols.get("currencyGroup", symbols["group"])}),
        scale_before=re.compile(rf"(?<!\w)(?:{before})\.? ?$"),
        scale_after=re.compile(rf" ?(?:{after})(?!\w)"),
        currencies=frozenset(map(_normalize, locale.currency_symbols.values())),
    )


def _any_word(written: Iterable[str]) -> str:
    words = {_normalize(word.replace("'.'", ".")).lower().rstrip(".") for word in written}
    # A lone Latin letter is as often a unit: the reader has its own rule for those.
    kept = sorted(word for word in words if len(word) > 1 or not word.isascii())
    return "|".join(map(re.escape, kept)) or "(?!)"


def _normalize(text: str) -> str:
    return " ".join(re.sub("[\u200b\u200e\u200f\u061c]", "", text).replace("’", "'").split())


@cache
def currency_codes() -> frozenset[str]:
    """Return every ISO 4217 code, past or present."""
    from babel.core import get_global

    return frozenset(get_global("all_currencies"))
