"""The encodings of pages, by the names and the rules that browsers use."""

import codecs
import re
from functools import lru_cache

import turbohtml

_BOMS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_DECLARED = re.compile(rb"\s*<\?xml[^>]*encoding=[\"']([\w.:-]+)")
_PYTHON_NAMES = {"windows-874": "cp874", "ISO-8859-8-I": "iso8859-8", "Shift_JIS": "cp932"}
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_PIECE = 65_536


@lru_cache(maxsize=256)
def known_encoding(label: str) -> str | None:
    """The WHATWG name of an encoding."""
    try:
        return turbohtml.parse(b"", encoding=label).encoding
    except (LookupError, ValueError):
        return None


def declared_encoding(xml: bytes) -> str | None:
    declared = _DECLARED.match(xml[:200])
    return known_encoding(declared[1].decode()) if declared else None


def decode(body: bytes, encoding: str | None) -> str:
    """A byte order mark wins over the encoding."""
    codec = next((name for bom, name in _BOMS.items() if body.startswith(bom)), None)
    return body.decode(codec or _decoder(encoding or "utf-8"), "replace")


def _decoder(encoding: str) -> str:
    if encoding.lower().startswith("utf-"):
        return encoding
    import turbohtml.detect  # noqa: F401 (it registers the codecs)

    return f"whatwg-{encoding}"


def encode(text: str, encoding: str) -> bytes:
    return text.encode(python_codec(encoding), "xmlcharrefreplace")


def python_codec(encoding: str) -> str:
    """UTF-8 stands in for one that Python lacks."""
    try:
        return codecs.lookup(_PYTHON_NAMES.get(encoding, encoding)).name
    except LookupError:
        return "utf-8"


def is_utf8(data: bytes) -> bool:
    pieces = (data[at : at + _PIECE] for at in range(0, len(data), _PIECE))  # it may be 100 MB
    try:
        for _ in codecs.iterdecode(pieces, "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def without_controls(text: str) -> str:
    """XML forbids them."""
    return _CONTROL.sub("", text)
