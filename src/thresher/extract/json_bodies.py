"""Parse a body that holds JSON in any of its usual forms: one value, one a line, or JSONP."""

import re
from contextlib import suppress
from typing import Any

from thresher.extract import jsondata
from thresher.extract.scripts.javascript import Script

JSONP_START = re.compile(
    r"(?:/\*.*?\*/|//.*\n|[\s;])*+(?:(?:typeof )?[\w$.]+(?: ?===? ?\S+)? ?&& ?)?"
    r"""[\w$.]+(?:\[["']?[\w$]+["']?\])?\s*\(\s*(?=[\[{])"""
)
LINES_TYPE = re.compile(r"nd-?json|json-?l|ldjson|json-seq|stream\+json")
LINES_NAME = re.compile(r"\.(jsonl|ndjson|jsonlines|ldjson|jl)[\"']?(;|$)", re.IGNORECASE)

_PADDING = " \t\r\x1e\x1a\ufeff"


class Lines(list[Any]):
    """The values of a file of JSON lines."""


class BadLine(ValueError):
    """One of several JSON lines is not JSON. Its arguments are the reason and the line."""


def parse_body(text: str, *, is_called_lines: bool) -> Any:
    """Return the body's JSON. Raise ValueError."""
    try:
        value = jsondata.parse(text)
    except ValueError:
        if start := JSONP_START.match(text):
            return _parse_jsonp(text, start.end())
        if lines := _parse_lines(text):
            return lines
        raise
    return Lines([value]) if is_called_lines and "\n" not in text.strip() else value


def _parse_jsonp(text: str, start: int) -> Any:
    with suppress(ValueError):
        value, end = jsondata.parse_at(text, start)
        if text[end:].rstrip("; \t\r\n").strip() == ")":
            return value
    script = Script(text)
    passed = [found.value for found in script.literals]
    if script.is_broken or len(passed) != 1 or type(passed[0]) not in (dict, list):
        raise ValueError("it is JSONP that is cut short, or that does not pass just one value")
    return passed[0]


def _parse_lines(text: str) -> Lines:
    """Return each line's value, or none if the first line is not an object or a list."""
    values = Lines()
    lines = text.rstrip().split("\n" if "\n" in text else "\r")
    for number, padded in enumerate(lines, 1):
        if not (line := padded.strip(_PADDING)):
            continue
        if not (values or line.startswith(("{", "["))):
            break
        try:
            values.append(jsondata.parse(line))
        except ValueError:
            if not values:
                break
            if number == len(lines):
                raise BadLine("the last of the JSON lines is cut short or not JSON", line) from None
            raise BadLine("one of the JSON lines is not JSON", f"line {number}: {line}") from None
    return values
