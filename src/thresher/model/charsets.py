"""The names of encodings, as browsers know them, and text in those encodings for a request."""

import codecs
import re
from functools import lru_cache

import turbohtml

from thresher.model.decoding import UTF8

_DECLARED = re.compile(rb"<\?xml[^>]*encoding\s*=\s*[\"']([\w.:-]+)")
_PYTHON_NAMES = {"windows-874": "cp874", "ISO-8859-8-I": "iso8859-8", "Shift_JIS": "cp932"}


@lru_cache(maxsize=256)
def known_encoding(label: str) -> str | None:
    """The WHATWG name of an encoding."""
    try:
        return turbohtml.parse(b"", encoding=label).encoding
    except (LookupError, ValueError):
        return None


def declared_encoding(xml: bytes) -> str | None:
    """Return what an XML declaration names. One that can be read as ASCII is not in UTF-16."""
    declared = _DECLARED.search(xml, 0, 1000)
    encoding = known_encoding(declared[1].decode()) if declared else None
    return UTF8 if encoding and encoding.startswith("UTF") else encoding


def encode(text: str, encoding: str) -> bytes:
    return text.encode(python_codec(encoding), "xmlcharrefreplace")


def python_codec(encoding: str) -> str:
    """UTF-8 stands in for one that Python lacks."""
    try:
        return codecs.lookup(_PYTHON_NAMES.get(encoding, encoding)).name
    except LookupError:
        return "utf-8"
