"""The "Did you mean…?" of error messages."""

from collections.abc import Iterable
from difflib import get_close_matches

# What other tools call things.
_OTHER_NAMES = {
    "selector": "css",
    "select": "css",
    "attribute": "attr",
    "jsonpath": "json",
    "jmespath": "json",
    "re": "regex",
    "optional": "required",
    "multiple": "many",
    "list": "many",
    "enum": "one_of",
    "start_urls": "start",
    "url": "start",
    "urls": "start",
    "allowed_domains": "hosts",
    "proxies": "proxy",
    "max_depth": "depth",
    "delay": "rate",
    "links": "follow",
    "item": "record",
    "primary_key": "key",
    "string": "text",
    "str": "text",
    "int": "integer",
    "float": "decimal",
    "number": "decimal",
    "money": "decimal",
    "bool": "boolean",
    "timestamp": "datetime",
}


def closest(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that a mistyped one, or another tool's name for it, likely means."""
    meanings = {name.lower(): name for name in known}
    meanings = {other: name for other, name in _OTHER_NAMES.items() if name in meanings} | meanings
    close = get_close_matches(word.lower()[:100], meanings, n=1, cutoff=0.7)
    return meanings[close[0]] if close else None


def suggestion(word: str, known: Iterable[str]) -> str | None:
    """Return 'Did you mean "…"?', or None if no known word is close."""
    meant = closest(word, known)
    return None if meant is None else f'Did you mean "{meant}"?'


def choices(word: str, known: Iterable[str]) -> str:
    """Return a suggestion if there is one, or else a sentence that lists the known words."""
    known = list(known)
    return suggestion(word, known) or f"Choose from: {', '.join(known)}."
