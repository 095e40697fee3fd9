"""Generate regular expressions that cut a value out of a longer text."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any

from thresher.assist.places import digits_of
from thresher.extract.jsondata import as_text

NUMBER = r"\d(?:[\d.,]|\s(?=\d{3}\b))*(?<![.,])"
_DATES = (
    r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[+-][\d:]+)?)?",
    r"\d\d?[./-]\d\d?[./-]\d{2,4}",
    r"\d\d?(?:st|nd|rd|th|\.)? (?:de )?\w+\.?,? (?:de )?\d{4}",
    r"\w+\.? \d\d?(?:st|nd|rd|th)?,? \d{4}",
)
_SEPARATOR = r"[|·•–—/,;:()\[\]#=?&]|(?<= )-(?= )"


def _literal(text: str) -> str:
    return re.sub(r"\d+", r"\\d+", re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text))


def patterns(text: str, value: Any) -> Iterator[tuple[str, float]]:
    """Each with what it adds to a finder's cost. Words around the value beat its position."""
    if isinstance(value, date):
        yield from ((pattern, 1.5) for pattern in _DATES if re.search(pattern, text))
    elif isinstance(value, int | Decimal):
        numbers = list(re.finditer(NUMBER, text))
        body = r"\d+" if all(one[0].isdigit() for one in numbers) else NUMBER
        short = r"\d[\d.,]*" if isinstance(value, Decimal) else r"\d[\d,.]*\b"
        for one in numbers[:8]:
            if digits_of(value) in re.sub(r"\D", "", one[0]):
                for at, shape in enumerate([short + r"\b" * isinstance(value, Decimal), NUMBER]):
                    shape = body if body != NUMBER and at else shape
                    for pattern, cost in _around_number(text, one, shape, numbers):
                        yield pattern, cost + at / 20
    elif wanted := as_text(value):
        for found in list(re.finditer(re.escape(wanted), text))[:2]:
            before, after = text[: found.start()], text[found.end() :]
            if not re.search(r"\w\w", before[-1:] + wanted[0]) and not re.search(
                r"\w\w", wanted[-1] + after[:1]
            ):
                yield from _around_text(before, wanted, after)


def _around_number(
    text: str, number: re.Match[str], shape: str, numbers: list[re.Match[str]]
) -> Iterator[tuple[str, float]]:
    for lead, cost in ((r"[^\W\d]+\W{0,4}$", 1.5), (r"[^\w\s] ?$", 1.55)):
        if before := re.search(lead, text[: number.start()][-40:]):
            yield f"{_literal(before[0])}({shape})", cost
    if after := re.match(r" ?(?:[^\W\d]+|[^\w\s])", text[number.end() :]):
        yield f"({shape}){_literal(re.sub(r'(?<=...)s$', '', after[0]))}", 1.4
    if number is numbers[0]:
        yield shape, 2.2
    if number is numbers[-1]:
        yield rf"({shape})\D*$", 2.3


def _around_text(before: str, value: str, after: str) -> Iterator[tuple[str, float]]:
    starts = {"^": 0.0} if not before else {}
    ends = {"$": 0.0} if not after else {}
    if label := re.search(r"(?:[^\W\d]+ )?[^\W\d]+\W{1,4}$", before):
        starts[_literal(label[0])] = 0.1 if ":" in label[0] else 0.4
        starts.setdefault(_literal(re.sub(r"^\w+ (?=\w)", "", label[0])), 0.3)
    if mark := re.search(rf"({_SEPARATOR}|[^\w\s]) ?$", before):
        count = before.count(mark[0])
        starts[_literal(mark[0]) if count == 1 else f"^(?:.*?{_literal(mark[0])}){{{count}}}"] = 0.5
        starts[f".*{_literal(mark[0])}"] = 0.6
    if mark := re.match(rf" ?({_SEPARATOR}|[^\w\s])", after):
        ends[_literal(mark[0]) + " " * after[mark.end() :].startswith(" ")] = 0.2
        ends[f"(?:{_literal(mark[0])}|$)"] = 0.3
    if word := re.match(r"\W{1,4}(?:[^\W\d]+|\d+)", after):
        ends[_literal(word[0])] = 0.4
    for start, cost in starts.items():
        for end, more in ends.items():
            yield start + ("(.+)" if end == "$" else f"(.+?){end}"), 1.3 + cost + more
        if " " not in value:
            yield rf"{start}(\S+)", 2.1 + cost
    if re.fullmatch(r"[A-Z\d][A-Z\d_-]+", value) and re.search(r"\d", value):
        yield re.sub(r"[A-Z]+", "[A-Z]+", _literal(value)), 2.4
