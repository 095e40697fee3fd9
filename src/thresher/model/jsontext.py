"""JSON in which a decimal is a number with its exact digits, and a date is ISO 8601."""

from decimal import Decimal
from typing import Any

import msgspec

_encoder = msgspec.json.Encoder(decimal_format="number")
_decoder = msgspec.json.Decoder(float_hook=Decimal)


def encode(value: object) -> bytes:
    """Serialize a value as JSON in UTF-8."""
    return _encoder.encode(value)


def dumps(value: object) -> str:
    """Serialize a value as JSON text."""
    return _encoder.encode(value).decode()


def loads(text: str | bytes) -> Any:
    """Parse JSON, with each number that has a fraction as a Decimal."""
    return _decoder.decode(text)


def storable(text: str) -> str:
    """Replace NUL and lone surrogates with U+FFFD, since UTF-8 and PostgreSQL refuse them."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "\ufffd")
