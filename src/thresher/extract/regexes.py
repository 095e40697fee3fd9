"""The `regex` of a finder, applied to a value."""

import re
from collections.abc import Iterator
from typing import Any

import regex

from thresher.extract.jsondata import ExactText, JsonText, ShownText, as_text
from thresher.extract.markup import MarkedText
from thresher.extract.numbers import Affixes, count_currencies, is_multiplier, read_json_number
from thresher.model import limits
from thresher.model.errors import Unreadable

_NEAR, _REACH = 40, 200  # characters on each side: for a number, and for a pattern's lookarounds
_SPACES = "\x20\xa0\u2009\u202f"
# A whole number, which is no part of a date, a time, a version or a list such as 1,2,3.
_NUMBER = re.compile(
    r"(?<!\d)(?<!\d[.,:])(?:"
    r"(?!0)\d{1,3}(?P<mark>[.,'’٬，])(?:\d\d,)*\d{3}(?:(?P=mark)\d{3})*(?:[.,٫]\d+)?"
    rf"|(?<![A-Za-z#])(?<![A-Za-z]-)(?!0)\d{{1,3}}(?:[{_SPACES}]\d{{3}})+(?:[.,]\d+)?"
    r"|\d+(?:[.,٫．]\d+)?"
    r"|(?<![^\s$£€(+−–-])\.\d+"
    r")(?![.,:]?\d)"
)
# After a word or a number, as in "AB-12" and "10-12", a dash is no sign.
_MINUS = re.compile(r"(?:−|(?<![^\s(:=>\[\"$£€¥])[-–])[$£€¥]?\Z")
_COUNT = re.compile(r"\d++(?= ([a-z]{2,})|\Z)")
_CENTS = re.compile(r" \d\d ?[$€£]?\Z|[⁰¹²³⁴-⁹]{2}")  # of $12 <sup>99</sup>
_NO_MULTIPLIER = re.compile(r" ?(?:m|B|Grand|Mill)\b")  # in "5m ago", "Flat 4B", "4 Mill Lane"
_YEAR = re.compile(r"(?:19|20)\d\d")
_ADDRESS = re.compile(r"(?:\w+://|\.*/|\?|[a-z][\w.-]*(?:[/?]|\.[a-z]{3,4}\b))\S*")
_NEUTRAL = "¦"

CUT = (
    r"its `regex` takes only a part of a number. Match all of it, as ([-−]?\d[\d,.\s]*) does, "
    "or match the rest outside the group"
)
SPLIT = (
    "its `regex` is on a number that is written in two parts. "
    "Join them in `xpath`, as concat(normalize-space(//b/text()), '.', //sup) does"
)
SCALED = "its `regex` leaves out a word like K or million. If that is meant, match the word too"

_PARTED_DIGITS = re.compile(r"\d \| \d")  # as microdata gives 12<sup>99</sup>


def why_cut(
    text: str, match: regex.Match[str], start: int, end: int, is_number: bool
) -> str | None:
    """The fault, if what a match keeps, from `start` to `end`, is not a whole number of the text.

    A pattern may mean to take a part, as `(\\d+)\\.\\d+` does. It then depends on the character
    at the cut, so that character is replaced to see whether the match stays the same.
    """
    count = None if start or type(text) is not str else _COUNT.match(text)
    if count and count.end() == end and not is_multiplier(count[1] or ""):
        return None  # the usual case, told cheaply
    if _ADDRESS.fullmatch(text):
        return None
    kept, marked = text[start:end], text if isinstance(text, MarkedText) else MarkedText()
    around = Affixes(text[max(start - _NEAR, 0) : start], text[end : end + _NEAR], None)
    if any(start < joint < end for joint in marked.joints) and (is_number or around.is_money):
        return SPLIT
    if not _is_counted(kept, match.re.pattern):
        for at in _cuts(text, start, end, marked):
            if text[at].isdigit() and not is_number:
                continue  # as the first digits of a postcode
            # A pattern has \s for many reasons, so it must reach the digits beyond the space.
            is_reached = not text[at].isspace() or match.start() < at < match.end() - 1
            if not is_reached or _ignores(match, at):
                return CUT
    if not (is_number and kept[-1].isdigit()):
        return None
    if kept.isdigit() and _CENTS.match(text, end) and count_currencies(text):
        return SPLIT if _ignores(match, end + text[end].isspace()) else None
    is_amount = around.is_money or not kept.isdigit() or not _NO_MULTIPLIER.match(text, end)
    if is_amount and around.has_multiplier and _ignores(match, end + text[end].isspace()):
        return SCALED
    return None


def _is_counted(kept: str, pattern: str) -> bool:
    """Whether the pattern asks for just so many digits, as for a year."""
    if _YEAR.fullmatch(kept) and kept[:2] in pattern:
        return True
    counts = (f"{{{len(kept)}}}", r"\d" * max(len(kept), 2))
    return kept.isdigit() and any(count in pattern for count in counts)


def _cuts(text: str, start: int, end: int, marked: MarkedText) -> Iterator[int]:
    """The offset of each character beside what is kept that belongs to the same number."""
    for number in _NUMBER.finditer(text, max(start - _NEAR, 0), end + _NEAR):
        if number.start() < start < number.end():
            if start - 1 not in marked.breaks and start not in marked.joints:
                yield start - 1
        elif start <= number.start() < end:
            sign = _MINUS.search(text, max(number.start() - 2, 0), number.start())
            if sign and sign.start() < start:
                yield sign.start()
        is_parted = end in marked.breaks or end in marked.joints
        if number.start() < end < number.end() and not is_parted:
            yield end


def _ignores(match: regex.Match[str], at: int) -> bool:
    """Whether the pattern matches just the same with another character at this offset."""
    text, shift = match.string, max(match.start() - _REACH, 0)
    changed = text[shift:at] + _NEUTRAL + text[at + 1 : match.end() + _REACH]
    again = match.re.match(changed, match.start() - shift, timeout=limits.REGEX_SECONDS)
    return again is not None and (again.end() + shift, again.groups()) == (
        match.end(),
        match.groups(),
    )


class Regex:
    def __init__(self, pattern: str, *, is_number: bool, strict: bool) -> None:
        """With `strict`, a match that cuts a number is refused."""
        self._pattern = regex.compile(pattern)
        self._is_number = is_number
        self._checks_cuts = strict and (is_number or r"\d" in pattern or "0-9" in pattern)
        self._checks_bars = strict and is_number and r"\|" not in pattern

    def search(self, found: Any) -> Iterator[str]:
        """The first group of each match, or else all of it."""
        if type(found) is MarkedText and found.present:
            # The whole text comes after, since the pattern may ask for the former figure.
            yield from self.search(found.present)
        text = as_text(found)
        if type(found) is ShownText and self._checks_bars and _PARTED_DIGITS.search(text):
            raise Unreadable(SPLIT, found=text)
        # Digits cut from a JSON string such as "1.299 €" are still written by the locale.
        is_json = isinstance(found, JsonText) or not isinstance(found, str)
        is_exact = is_json and read_json_number(text) is not None
        kind = (JsonText if type(found) is JsonText else ExactText) if is_exact else str
        for match in self._pattern.finditer(text, timeout=limits.REGEX_SECONDS):
            start, end = _kept_span(match)
            if start == end:
                continue
            if self._checks_cuts and (fault := why_cut(text, match, start, end, self._is_number)):
                raise Unreadable(fault, found=text[max(start - 100, 0) : end + 100])
            yield kind(text[start:end])


def _kept_span(match: regex.Match[str]) -> tuple[int, int]:
    for group in range(1, match.re.groups + 1) or [0]:
        if (whole := match[group]) is not None:
            start = match.end(group) - len(whole.lstrip())
            return start, start + len(whole.strip())
    return 0, 0
