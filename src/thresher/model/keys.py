"""What makes two rows one record, and two values one value."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from thresher.model import jsontext
from thresher.model.ids import digest

_LONGEST_KEY = 1_000
_SORTED_BYTES = 48


def key_of(values: Sequence[Any]) -> str:
    """The values as a JSON array, in which 12.50 is 12.5. A very long key ends in its digest."""
    key = jsontext.dumps([value if type(value) is str else _plain(value) for value in values])
    if len(key) > _LONGEST_KEY:
        return jsontext.dumps([f"{str(_plain(values[0]))[:100]}…{digest(key).hex()}"])
    return key


def shown_key(key: str) -> Any:
    """As users see it: the value, or for a key of several fields the list of them."""
    values = jsontext.loads(key)
    return values[0] if len(values) == 1 else values


def record_id(key: str) -> bytes:
    """Unique within a table. Ids sort as their keys do, as far as their first bytes tell."""
    sortable = b"\0".join(map(_sortable, jsontext.loads(key)))
    return sortable[:_SORTED_BYTES] + b"\0" + digest(key)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, Decimal):
        digits = format(value, "f")
        return Decimal(digits.rstrip("0").rstrip(".") if "." in digits else digits) or 0
    return value


def _sortable(value: Any) -> bytes:
    if type(value) in (int, Decimal):
        digits = format(Decimal(value).copy_abs(), "f").encode()
        size = min(len(digits.partition(b".")[0]), 254)
        if value < 0:  # the last byte puts -1 after -1.5
            return b"\1" + bytes([255 - size, *(255 - digit for digit in digits), 255])
        return b"\2" + bytes([size]) + digits
    return str(value).encode()
