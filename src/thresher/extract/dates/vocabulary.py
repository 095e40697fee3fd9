"""The words of dates, in English and in one locale, from Babel's data."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import TYPE_CHECKING

from thresher.extract.locales import load_locale

if TYPE_CHECKING:
    from babel import Locale

Shift = tuple[str, int]  # a unit, and how many of it from now

_UNITS = ("second", "minute", "hour", "day", "week", "month", "year")
_ENGLISH_UNITS = {
    "second": "secs",
    "minute": "mins",
    "hour": "hrs",
    "week": "wks",
    "month": "mos",
    "year": "yrs",
}
# Babel lacks the words that join a date to its time, and those that follow an hour.
_FILLERS = {"at", "on", "of", "the", "um", "uhr", "den", "à", "le", "a", "las", "la"}
_FILLERS |= {"às", "alle", "ore", "om", "uur", "kl", "klo", "o", "godz", "v", "в", "года"}
_NAME_FORMS = list(product(("format", "stand-alone"), ("wide", "abbreviated")))
_FORMS = str.maketrans("−–‐‑’،", "----',", "\u200b\u200e\u200f\u061c\u202a\u202b\u202c\ufeff")


def fold(text: str) -> str:
    """Return the text in lower case, with ASCII digits and single spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_FORMS).replace("İ", "i")
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    return " ".join(text.lower().split())


def squeeze(text: str) -> str:
    """Return the look-up key of a word or phrase, without the dots and spaces that sites vary."""
    return text.replace(".", "").replace(" ", "")


class _Names(defaultdict[str, set[int]]):
    """The numbers that each name may mean, by its look-up key. Some have two meanings.

    `pattern` is a regex for the folded names, longest first, with their dots and spaces optional.
    """

    def __init__(self, names: Iterable[tuple[str, int]]) -> None:
        super().__init__(set)
        usable = [(fold(name), n) for name, n in names if not squeeze(name).isdigit()]
        for name, number in usable:
            self[squeeze(name)].add(number)
        words = {name.rstrip(".") for name, _ in usable} - {""}
        ordered = "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))
        self.pattern = ordered.replace(r"\.", r"\.?").replace(r"\ ", " ?")


class DateVocabulary:
    """The words for dates in English and in the named locale, folded."""

    order: str | None = None  # "dmy", "mdy" or "ymd"
    territory: str | None = None
    # The year "69" may then be the Buddhist 2569, and "04" the Persian 1404.
    other_calendar = False

    def __init__(self, name: str | None) -> None:
        locales = [load_locale("en")]
        if name:
            locales.append(locale := load_locale(name))
            self.territory = locale.territory
            self.other_calendar = locale.language in ("th", "fa", "ps") or locale.territory == "SA"
            pattern = re.sub(r"'[^']*'", "", locale.date_formats["short"].pattern).lower()
            self.order = "".join(sorted("dmy", key=pattern.find))

        self.shifts: defaultdict[str, set[Shift]] = defaultdict(set)  # by keys like "{0}hago"
        self.shifts["justnow"].add(("second", 0))
        for unit, short in _ENGLISH_UNITS.items():
            self.shifts[f"{{0}}{short}ago"].add((unit, -1))
        self.fillers = set(_FILLERS)
        months = [("sept", 9)]
        weekdays = [("tues", 1), ("weds", 2), ("thur", 3), ("thurs", 3)]
        half_days = [("a.m.", 0), ("p.m.", 12)]
        named_days: list[tuple[str, int]] = []
        hours = [("midday", 12)]
        for locale in locales:
            for context, width in _NAME_FORMS:
                months += [(word, n) for n, word in locale.months[context][width].items()]
                weekdays += [(word, n) for n, word in locale.days[context][width].items()]
            half_days += _half_days(locale)
            hours += _named_hours(locale)
            named_days += _add_relative(self, locale)
            _add_fillers(self, locale)
        self.months, self.weekdays = _Names(months), _Names(weekdays)
        self.half_days, self.hours = _Names(half_days), _Names(hours)
        self.named_days = _Names(named_days)


date_vocabulary = lru_cache(maxsize=256)(DateVocabulary)


def _half_days(locale: "Locale") -> list[tuple[str, int]]:
    """Return the locale's a.m. and p.m., also with any word that it puts before the hour."""
    periods = locale.day_periods["format"]["abbreviated"]
    halves = [(periods[key], n) for key, n in (("am", 0), ("pm", 12)) if key in periods]
    between = re.match(r"a\s'?([^\s']+)'?\s[hK]", locale.time_formats["short"].pattern)
    return halves + [(f"{word} {between[1]}", n) for word, n in halves if between]


def _named_hours(locale: "Locale") -> list[tuple[str, int]]:
    """Return the locale's words for noon and midnight, unless they also mean a.m. or p.m."""
    tables = [locale.day_periods[context][width] for context, width in _NAME_FORMS]
    halves = {table.get(key) for table in tables for key in ("am", "pm")}
    named = [
        (table.get(key), hour) for table in tables for key, hour in (("noon", 12), ("midnight", 0))
    ]
    return [(word, hour) for word, hour in named if word and word not in halves]


def _add_relative(words: DateVocabulary, locale: "Locale") -> list[tuple[str, int]]:
    """Add the locale's "{0} hours ago" phrases, and return its words like "yesterday"."""
    fields = locale._data["date_fields"]  # Babel has no public way to list these
    for unit in _UNITS:
        for width in ("", "-short", "-narrow"):
            for tense, sign in (("past", -1), ("future", 1)):
                for phrase in fields.get(unit + width, {}).get(tense, {}).values():
                    # A bare "-{0} m" is a fallback for missing data, not something sites write.
                    if "{0}" in phrase and fold(phrase)[0] not in "+-":
                        words.shifts[squeeze(fold(phrase))].add((unit, sign))
    if now := fields["second"].get("relative", {}).get(0):
        words.shifts[squeeze(fold(now))].add(("second", 0))
    return [(word, days) for days, word in fields["day"].get("relative", {}).items()]


def _add_fillers(words: DateVocabulary, locale: "Locale") -> None:
    """Add the fixed words of the locale's own patterns, like "de" in "4 de marzo"."""
    for formats in (locale.date_formats, locale.time_formats, locale.datetime_formats):
        for width in ("full", "long", "medium"):
            pattern = str(getattr(formats[width], "pattern", formats[width]))
            literal = re.sub(r"'([^']*)'|[A-Za-z]+|\{\d\}", lambda m: m[1] or " ", pattern)
            words.fillers.update(re.findall(r"[^\s\d,./:()\[\]-]+", fold(literal)))
