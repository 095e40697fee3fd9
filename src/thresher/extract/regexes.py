"""The `regex` of a finder, applied to a value."""

import re
from collections.abc import Iterator
from typing import Any

import regex

from thresher.extract.jsondata import ExactText, JsonText, ShownText, as_text
from thresher.extract.numbers import read_json_number
from thresher.extract.numbers.cuts import SPLIT, MarkedText, why_cut
from thresher.model import limits
from thresher.model.errors import Unreadable

_PARTED_DIGITS = re.compile(r"\d \| \d")  # as microdata gives 12<sup>99</sup>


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
