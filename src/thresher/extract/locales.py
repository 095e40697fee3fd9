"""Locale data for reading numbers and dates. Babel is slow to import, so it loads on first use."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from thresher.model.errors import Unreadable

if TYPE_CHECKING:
    from babel import Locale


@lru_cache(maxsize=256)
def load_locale(name: str) -> "Locale":
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise Unreadable("the locale is unknown; set `locale` to one like en-US or de") from None


@dataclass(frozen=True)
class NumberStyle:
    point: str
    groups: frozenset[str]
    scale_words: frozenset[str]  # the locale's own "thousand" and "million", in lower case


@lru_cache(maxsize=256)
def number_style(name: str) -> NumberStyle:
    locale = load_locale(name)
    symbols = locale.number_symbols["latn"]
    words = {
        pattern.suffix[0].strip(" \xa0\u202f.").replace("'.'", "").lower()
        for formats in locale.compact_decimal_formats.values()
        for by_size in formats.values()
        for pattern in by_size.values()
    }
    return NumberStyle(
        point=symbols["decimal"],
        groups=frozenset({symbols["group"], symbols.get("currencyGroup", symbols["group"])}),
        # A lone Latin letter is as often a unit: the reader has its own rule for those.
        scale_words=frozenset(word for word in words if len(word) > 1 or not word.isascii()),
    )


@cache
def currency_codes() -> frozenset[str]:
    from babel.core import get_global

    return frozenset(get_global("all_currencies"))
