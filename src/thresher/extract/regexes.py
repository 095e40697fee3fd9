"""Apply a finder's `regex`, and refuse a match that takes only part of a number.

For example, `(\\d+) left` would read 234 from `1,234 left`.
"""

import re
from collections.abc import Iterator, Mapping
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

_PART_OF_NUMBER = (
    r"its `regex` takes only a part of a number. Match all of it, as ([-−]?\d[\d,.\s]*) does, "
    "or match the rest outside the group"
)
_SPLIT_NUMBER = (
    "its `regex` is on a number that is written in two parts. "
    "Join them in `xpath`, as concat(normalize-space(//b/text()), '.', //sup) does"
)
_LACKS_MULTIPLIER = (
    "its `regex` leaves out a word like K or million. If that is meant, match the word too"
)

_PARTED_DIGITS = re.compile(r"\d \| \d")  # as microdata gives 12<sup>99</sup>


class Regex:
    """A compiled `regex`. With `strict`, a match that cuts a number raises Unreadable."""

    def __init__(self, pattern: str, *, is_number: bool, strict: bool) -> None:
        self._pattern = regex.compile(pattern)
        self._is_number = is_number
        self._checks_cuts = strict and (is_number or r"\d" in pattern or "0-9" in pattern)
        self._checks_bars = strict and is_number and r"\|" not in pattern

    def search(self, found: Any) -> Iterator[str]:
        """Yield the first group of each match, or else the whole match."""
        if type(found) is MarkedText and found.without_old_figures:
            # The whole text comes after, since the pattern may ask for the former figure.
            yield from self.search(found.without_old_figures)
        text = as_text(found)
        if type(found) is ShownText and self._checks_bars and _PARTED_DIGITS.search(text):
            raise Unreadable(_SPLIT_NUMBER, found=text)
        kind = _kind_of_parts(found, text)
        for match in self._pattern.finditer(text, timeout=limits.REGEX_SECONDS):
            start, end = _kept_span(match)
            if start == end:
                continue
            fault = self._checks_cuts and _why_partial(text, match, start, end, self._is_number)
            if fault:
                raise Unreadable(fault, found=text[max(start - 100, 0) : end + 100])
            yield kind(text[start:end])


class Replacements:
    """A compiled `replace`."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._steps = [(regex.compile(pattern), text) for pattern, text in texts.items()]

    def apply(self, found: Any) -> Any:
        """Return the value's text with each pattern's matches replaced, in order, and trimmed."""
        text = before = as_text(found)
        for pattern, replacement in self._steps:
            text = pattern.sub(replacement, text, timeout=limits.REGEX_SECONDS)
            if len(text) > len(before) + limits.EXPRESSION_TEXT:
                reason = f"its `replace` adds over {limits.EXPRESSION_TEXT:,} characters"
                raise Unreadable(reason, found=before)
        return found if text == before else _kind_of_parts(found, before)(text.strip())


def _kind_of_parts(found: Any, text: str) -> type[str]:
    """Return the type for text that is made from a value, which says how to read its point.

    Digits cut from a JSON string such as "1.299 €" are still written by the locale.
    """
    is_json = isinstance(found, JsonText) or not isinstance(found, str)
    is_exact = is_json and read_json_number(text) is not None
    return (JsonText if type(found) is JsonText else ExactText) if is_exact else str


def _kept_span(match: regex.Match[str]) -> tuple[int, int]:
    for group in range(1, match.re.groups + 1) or [0]:
        if (whole := match[group]) is not None:
            start = match.end(group) - len(whole.lstrip())
            return start, start + len(whole.strip())
    return 0, 0


def _why_partial(
    text: str, match: regex.Match[str], start: int, end: int, is_number: bool
) -> str | None:
    """Return a reason if the text kept, from `start` to `end`, is only part of a number.

    A pattern may mean to take a part, as `(\\d+)\\.\\d+` does. It then depends on the character at
    the cut, so that character is replaced to see whether the match stays the same.
    """
    count = None if start or type(text) is not str else _COUNT.match(text)
    if count and count.end() == end and not is_multiplier(count[1] or ""):
        return None  # the usual case, told cheaply
    if _ADDRESS.fullmatch(text):
        return None
    kept, marked = text[start:end], text if isinstance(text, MarkedText) else MarkedText()
    affixes = Affixes(text[max(start - _NEAR, 0) : start], text[end : end + _NEAR], None)
    if any(start < joint < end for joint in marked.joints) and (is_number or affixes.is_money):
        return _SPLIT_NUMBER
    if not _asks_for_digit_count(kept, match.re.pattern):
        for at in _cut_offsets(text, start, end, marked):
            if text[at].isdigit() and not is_number:
                continue  # as the first digits of a postcode
            # A pattern has \s for many reasons, so it must reach the digits beyond the space.
            is_reached = not text[at].isspace() or match.start() < at < match.end() - 1
            if not is_reached or _matches_without(match, at):
                return _PART_OF_NUMBER
    if not (is_number and kept[-1].isdigit()):
        return None
    if kept.isdigit() and _CENTS.match(text, end) and count_currencies(text):
        return _SPLIT_NUMBER if _matches_without(match, end + text[end].isspace()) else None
    is_amount = affixes.is_money or not kept.isdigit() or not _NO_MULTIPLIER.match(text, end)
    if is_amount and affixes.has_multiplier and _matches_without(match, end + text[end].isspace()):
        return _LACKS_MULTIPLIER
    return None


def _asks_for_digit_count(kept: str, pattern: str) -> bool:
    """Return True if the pattern asks for just so many digits, as for a year."""
    if _YEAR.fullmatch(kept) and kept[:2] in pattern:
        return True
    counts = (f"{{{len(kept)}}}", r"\d" * max(len(kept), 2))
    return kept.isdigit() and any(count in pattern for count in counts)


def _cut_offsets(text: str, start: int, end: int, marked: MarkedText) -> Iterator[int]:
    """Yield the offset of each character beside the kept text that belongs to the same number."""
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


def _matches_without(match: regex.Match[str], at: int) -> bool:
    """Return True if the pattern matches just the same with another character at this offset."""
    text, shift = match.string, max(match.start() - _REACH, 0)
    changed = text[shift:at] + _NEUTRAL + text[at + 1 : match.end() + _REACH]
    again = match.re.match(changed, match.start() - shift, timeout=limits.REGEX_SECONDS)
    if again is None:
        return False
    return again.end() + shift == match.end() and again.groups() == match.groups()
