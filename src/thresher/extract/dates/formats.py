"""Parse dates in a stated `format`: strptime's directives, or a spreadsheet's count of days.

`strptime` takes its names from the process's locale, so names are matched here and it sees digits.
"""

import re
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache

from thresher.extract.dates.vocabulary import date_vocabulary, fold, squeeze
from thresher.extract.dates.zones import OFFSET, ZONE_NAME
from thresher.model.errors import Unreadable

FORMAT_MISMATCH = (
    "the text does not fit the field's `format`; correct it, or pick the date out with `regex`"
)

_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y"}
_SYNONYMS = {"e": "d", "k": "H", "l": "I", "B": "b", "h": "b", "A": "a", "P": "p"}
_DIGITS = {
    **dict.fromkeys("YG", r"\d{4}"),
    **dict.fromkeys("mI", r"1[0-2]|0?[1-9]"),
    **dict.fromkeys("MSUWV", r"[0-5]?\d"),
    **dict.fromkeys("uw", r"\d"),
    "y": r"\d\d",
    "d": r"3[01]|[12]\d|0?[1-9]",
    "H": r"2[0-3]|[01]?\d",
    "j": r"\d{1,3}",
    "f": r"\d{1,9}",
}

SERIAL_FORMAT = "excel"
# Excel takes 1900 for a leap year, so this holds only from March 1900.
DAY_ZERO = datetime(1899, 12, 30)

# From 1927 to 2173. A smaller number is more likely a year.
_SERIAL = re.compile(r"[1-9]\d{4}(?:[.,]\d{1,20})?")


def read_formatted(text: str, format: str, locale: str | None) -> tuple[datetime, str | None]:
    """Return the wall-clock time in folded text, and the zone written with it."""
    match = _compile(format, locale).fullmatch(text)
    if match is None:
        raise Unreadable(FORMAT_MISMATCH)
    words, parts = date_vocabulary(locale), match.groupdict()
    digits = {code: part[:6] for code, part in parts.items() if code in _DIGITS}
    if "b" in parts:
        months = words.months[squeeze(parts["b"])]
        if len(months) > 1:
            raise Unreadable("the month's name is ambiguous in this locale; check `locale`")
        digits["m"] = str(min(months))
    if "p" in parts and int(digits.get("H", 13)) <= 12:  # strptime would ignore the "pm"
        digits["I"] = digits.pop("H")
    if "p" in parts and "I" in digits:
        digits["H"] = str(int(digits.pop("I")) % 12 + min(words.half_days[squeeze(parts["p"])]))
    if "a" in parts and digits.keys() & set("UWV"):
        digits["u"] = str(min(words.weekdays[squeeze(parts["a"])]) + 1)
    wall = datetime.strptime(" ".join(digits.values()), " ".join(f"%{code}" for code in digits))
    return wall, parts.get("z") or parts.get("Z")


@lru_cache(maxsize=256)
def _compile(format: str, locale: str | None) -> re.Pattern[str]:
    words = date_vocabulary(locale)
    known = _DIGITS | {"b": words.months.pattern, "a": words.weekdays.pattern}
    known |= {"p": words.half_days.pattern, "z": f"z|{OFFSET}", "Z": ZONE_NAME}
    format = re.sub(r"%.", lambda m: _SHORTHANDS.get(m[0], m[0]), format.strip())
    pattern, seen = "", set()
    for directive, literal in re.findall(r"%-?(.?)|([^%\s]+|\s+)", format):
        code = _SYNONYMS.get(directive, directive)
        if literal or code == "%":
            pattern += " " if literal.isspace() else re.escape(fold(literal or "%"))
        elif code in known and code not in seen:
            seen.add(code)
            pattern += f"(?P<{code}>{known[code]})" + (r"\.?" if code in "bap" else "")
        else:
            raise Unreadable("`format` has an unknown or repeated directive; spell out each part")
    if not seen & set("YyG"):
        raise Unreadable("`format` has no year; select text that has one, and add %Y")
    return re.compile(pattern)


def is_serial(text: str) -> bool:
    """Return True if the text could be a spreadsheet's count of days."""
    return _SERIAL.fullmatch(text) is not None


def read_serial(text: str, day_zero: datetime = DAY_ZERO) -> datetime:
    """Convert a count of days to a wall-clock time. It is rounded to the second, being inexact."""
    return day_zero + timedelta(seconds=round(Decimal(text.replace(",", ".")) * 86_400))
