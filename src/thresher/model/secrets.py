"""The values behind `${NAME}`: put into a request as it is sent, and taken out of all else."""

import html
import json
import re
from collections.abc import Callable, Mapping
from urllib.parse import quote, quote_plus

# In a URL's path the braces arrive percent-encoded.
PLACEHOLDER = re.compile(r"\$(?:\{|%7B)([A-Za-z_]\w*)(?:\}|%7D)", re.ASCII)

# A shorter value, such as "2" or "books", occurs in pages by chance: masking it would damage them.
_SHORTEST_IN_TEXT = 8
_SHORTEST_IN_A_QUERY = 4


def for_url(value: str) -> str:
    return quote(value, safe="")


def for_json(value: str) -> str:
    return json.dumps(value)[1:-1]


class Secrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = dict(values)
        spellings = {
            spelling: f"${{{name}}}"
            for name, value in sorted(values.items())
            if value
            for spelling in _spellings(value)
        }
        longest_first = sorted(spellings.items(), key=lambda item: (-len(item[0]), item))
        self._long = [item for item in longest_first if len(item[0]) >= _SHORTEST_IN_TEXT]
        self._long_bytes = [(value.encode(), mask.encode()) for value, mask in self._long]
        self._short = [
            (rf"([?&;][\w.-]{{1,50}}=){re.escape(value)}(?![\w%+.~-])", value, rf"\g<1>{mask}")
            for value, mask in longest_first
            if _SHORTEST_IN_A_QUERY <= len(value) < _SHORTEST_IN_TEXT
        ]

    def __repr__(self) -> str:
        return f"Secrets({', '.join(self._values)})"

    def __bool__(self) -> bool:
        return bool(self._values)

    def expand(self, text: str, escape: Callable[[str], str] = str) -> str:
        """Only names that the source itself uses expand, whatever a page's link asks for."""
        if "$" not in text:
            return text
        return PLACEHOLDER.sub(
            lambda found: escape(self._values[found[1]]) if found[1] in self._values else found[0],
            text,
        )

    def mask(self, text: str) -> str:
        for value, mask in self._long:
            text = text.replace(value, mask)
        for pattern, value, mask in self._short:
            text = re.sub(pattern, mask, text) if value in text else text
        return text

    def mask_bytes(self, data: bytes) -> bytes:
        for value, mask in self._long_bytes:
            data = data.replace(value, mask)
        for pattern, short, in_query in self._short:
            if short.encode() in data:
                data = re.sub(pattern.encode(), in_query.encode(), data)
        return data


def _spellings(value: str) -> set[str]:
    if len(value) < _SHORTEST_IN_TEXT:
        return {value}
    in_json = for_json(value)
    in_url = {for_url(value), quote(value), quote_plus(value)}
    in_url |= {re.sub("%..", lambda escape: escape[0].lower(), one) for one in in_url}
    return {value, html.escape(value), in_json, in_json.replace("/", r"\/"), *in_url}
