"""Whether the several values at a path in JSON-LD or microdata are one value."""

import re
from contextlib import suppress
from typing import Any

from thresher.extract.jsondata import JsonText, as_text
from thresher.extract.numbers import read_decimal, read_json_number
from thresher.model.errors import Unreadable

# Several images or authors are listed with the main one first. Offers and variants have no order.
_OF_AN_OFFER = re.compile(r"(?i)offer|price|hasVariant")
_AMOUNT = re.compile(r"(?:[^\W\d]{1,3} |[^\w\s] ?)?\d[\d.,' ]*(?: [^\W\d]{1,3}|[^\w\s])?")
_VOCABULARY = re.compile(r"\A(?:https?://(?:www\.)?schema\.org/|schema:)")


def is_about_offers(path: str) -> bool:
    return _OF_AN_OFFER.search(path) is not None


def agreed(values: list[Any], path: str) -> list[Any]:
    """The values that are not blank. Raises Unreadable if they differ."""
    filled = [value for value in values if as_text(value).strip()]
    if len(filled) > 1 and len(set(map(_meaning, filled))) > 1:
        raise Unreadable(
            f"has several values that differ. Pick one, as '{path}[0]' does, or set `many: true`",
            found=[str(value) if isinstance(value, str) else value for value in filled],
        )
    return filled


def _meaning(value: Any) -> object:
    """The same for 5, "5.00" and "$5", and for "InStock" with or without its vocabulary."""
    text = as_text(value).strip()
    is_json = isinstance(value, JsonText) or not isinstance(value, str)
    if is_json and (number := read_json_number(text)) is not None:
        return number
    if _AMOUNT.fullmatch(text):
        with suppress(Unreadable):
            return read_decimal(text, None)
    return _VOCABULARY.sub("", text).casefold()
