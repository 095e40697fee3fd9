"""The names of encodings, as browsers know them, and text in those encodings for a request."""

import codecs
import json
import re
from functools import lru_cache

import turbohtml
from turbohtml.detect import Detection, detect

from thresher.model.errors import Problem, SourceError

UTF8, WESTERN = "UTF-8", "windows-1252"

# Left free, the detector reads "£9" as "Ł9" and "§§" as Thai. It tells scripts by their words.
_SCRIPTS = frozenset(
    {"windows-1251", "KOI8-U", "windows-1253", "windows-1255", "windows-1256"}
    | {"GBK", "Big5", "Shift_JIS", "EUC-JP", "EUC-KR"}
)
_FOR_A_FILE = Detection(allowed=frozenset({UTF8, WESTERN}))
_FOR_A_PAGE = Detection(0.3, allowed=_SCRIPTS | {UTF8, WESTERN}, tld="uk")

_PIECE = 65_536

_DECLARED = re.compile(rb"<\?xml[^>]*encoding\s*=\s*[\"']([\w.:-]+)")
_PYTHON_NAMES = {"windows-874": "cp874", "ISO-8859-8-I": "iso8859-8", "Shift_JIS": "cp932"}


def unicode_encoding(data: bytes) -> str:
    # JSON's rule suits any text that starts with a byte order mark or an ASCII character.
    return json.detect_encoding(data).removesuffix("-sig")


def decode_text_file(data: bytes, file: str) -> str:
    try:
        text = data.decode(unicode_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = "this is not UTF-8 or UTF-16 text. Save the file as UTF-8."
        raise SourceError([Problem(file, line, message)]) from None
    return normalize_lines(text)


def normalize_lines(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def detect_encoding(body: bytes, label: str | None = None) -> str:
    """Return the form of Unicode that the first bytes show, else the label, else the detector's."""
    marked = unicode_encoding(body).upper()
    if marked != UTF8 or body.startswith(codecs.BOM_UTF8):
        return marked
    return label or detect(body, _FOR_A_FILE).encoding or UTF8


def detect_non_latin(page: bytes) -> str | None:
    """Return the encoding of a page with no label, if its words are not in the Latin script."""
    found = detect(page, _FOR_A_PAGE).encoding
    return found if found in _SCRIPTS else None


def decode(body: bytes, encoding: str) -> str:
    codec = encoding if encoding.startswith("UTF") else f"whatwg-{encoding}"
    return body.decode(codec, "replace").removeprefix("\ufeff")


def decode_start(body: bytes, size: int) -> str:
    """Enough to tell a format by, whatever the encoding."""
    return decode(body[:size], detect_encoding(body, UTF8))


def is_utf8(data: bytes) -> bool:
    """Whether it is valid UTF-8, and not plain ASCII. A large body is never held as text."""
    at = 0
    try:
        while at < len(data):
            at += codecs.utf_8_decode(data[at : at + _PIECE], None, at + _PIECE >= len(data))[1]
    except UnicodeError:
        return False
    return not data.isascii()


def is_rightly_utf8(body: bytes, label: str | None) -> bool:
    """Whether it is UTF-8, and neither the label nor a `<meta>` says that it is not.

    `fetch.encoding` is not for such a body: a browser's capture is one, whatever the site sent,
    and so is the sitemap or the API of many a site whose pages are in an older encoding.
    """
    return (label or detect(body).encoding) == UTF8 and is_utf8(body)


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
