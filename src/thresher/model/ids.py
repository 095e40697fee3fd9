"""Digests, time-ordered ids, and the keys that make two rows one record."""

import os
from collections.abc import Sequence
from decimal import Decimal
from hashlib import blake2b
from typing import Any

from thresher.model import jsontext

_MAX_KEY_LENGTH = 1_000
_SORTED_BYTES = 48


def digest(*parts: str | bytes) -> bytes:
    """Hash the parts to 16 bytes. The result is stored, so it is the same in every release."""
    hashed = blake2b(digest_size=16)
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        hashed.update(len(data).to_bytes(8, "big") + data)
    return hashed.digest()


def timed_id(seconds: float) -> bytes:
    """Make a UUID version 7, so that ids of one moment sit together in an index."""
    made = bytearray(int(seconds * 1000).to_bytes(6, "big") + os.urandom(10))
    made[6] = made[6] & 0x0F | 0x70
    made[8] = made[8] & 0x3F | 0x80
    return bytes(made)


def key_of(values: Sequence[Any]) -> str:
    """Return a record's key: its values as a JSON array, in which 12.50 is 12.5.

    A very long key is cut, and ends in its digest.
    """
    key = jsontext.dumps([value if type(value) is str else _plain(value) for value in values])
    if len(key) > _MAX_KEY_LENGTH:
        return jsontext.dumps([f"{str(_plain(values[0]))[:100]}…{digest(key).hex()}"])
    return key


def shown_key(key: str) -> Any:
    """Return a key as users see it: the value, or for several fields the list of values."""
    values = jsontext.loads(key)
    return values[0] if len(values) == 1 else values


def record_id(key: str) -> bytes:
    """Return the id of the record with this key, which is unique within a table.

    Ids sort as their keys do, as far as their first bytes tell.
    """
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
