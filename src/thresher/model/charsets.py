"""Turn bytes into text, and text into the bytes of a form or a link. Encodings have WHATWG names.

The user's or the site's label decides, and turbohtml detects and decodes. Its detector is limited
to the encodings that it tells reliably, since left free it misreads one in ten pages in
windows-1252. `mojibake` catches what is still wrong.
"""

import codecs
import json
import re
from functools import lru_cache

import turbohtml
from turbohtml.detect import Detection, detect

from thresher.model.errors import Problem, SourceError

UTF8, WESTERN = "UTF-8", "windows-1252"

# Left free, the detector reads "£9" as "Ł9" and "§§" as Thai. It tells scripts by their words.
_NON_LATIN = frozenset(
    {"windows-1251", "KOI8-U", "windows-1253", "windows-1255", "windows-1256"}
    | {"GBK", "Big5", "Shift_JIS", "EUC-JP", "EUC-KR"}
)
_FILE_DETECTION = Detection(allowed=frozenset({UTF8, WESTERN}))
_PAGE_DETECTION = Detection(0.3, allowed=_NON_LATIN | {UTF8, WESTERN}, tld="uk")

_CHUNK_BYTES = 65_536

_HEADER_CHARSET = re.compile(r";\s*charset\s*=\s*[\"']?([^\s;\"']+)", re.IGNORECASE)
_XML_DECLARATION = re.compile(rb"<\?xml[^>]*encoding\s*=\s*[\"']([\w.:-]+)")
_PYTHON_NAMES = {"windows-874": "cp874", "ISO-8859-8-I": "iso8859-8", "Shift_JIS": "cp932"}


@lru_cache(maxsize=256)
def known_encoding(label: str) -> str | None:
    """Return the WHATWG name for an encoding's label, or None if browsers do not know it."""
    try:
        return turbohtml.parse(b"", encoding=label).encoding
    except (LookupError, ValueError):
        return None


def header_encoding(content_type: str) -> str | None:
    """Return the encoding that a Content-Type header names, if it is a known one."""
    label = _HEADER_CHARSET.search(content_type)
    return known_encoding(label[1][:40]) if label else None


def xml_encoding(xml: bytes) -> str | None:
    """Return the encoding that an XML declaration names, if it is a known one.

    A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    """
    declared = _XML_DECLARATION.search(xml, 0, 1000)
    encoding = known_encoding(declared[1].decode()) if declared else None
    return UTF8 if encoding and encoding.startswith("UTF") else encoding


def override_encoding(setting: str | None, body: bytes, label: str | None) -> str | None:
    """Return the `fetch.encoding` setting, unless the body is UTF-8 and nothing says otherwise.

    A browser's capture is such a body, whatever the site sent, and so is the sitemap or the API
    of many a site whose pages are in an older encoding.
    """
    if setting and (label or detect(body).encoding) == UTF8 and is_utf8(body):
        return None
    return setting


def unicode_encoding(data: bytes) -> str:
    """Return the form of Unicode that the first bytes show, as a Python codec. UTF-8 by default."""
    # JSON's rule suits any text that starts with a byte order mark or an ASCII character.
    return json.detect_encoding(data).removesuffix("-sig")


def detect_encoding(body: bytes, label: str | None = None) -> str:
    """Return a body's encoding: by its first bytes, else by its label, else by detection."""
    marked = unicode_encoding(body).upper()
    if marked != UTF8 or body.startswith(codecs.BOM_UTF8):
        return marked
    return label or detect(body, _FILE_DETECTION).encoding or UTF8


def detect_non_latin(page: bytes) -> str | None:
    """Detect the encoding of a page with no label. Return None if its script is Latin."""
    found = detect(page, _PAGE_DETECTION).encoding
    return found if found in _NON_LATIN else None


def is_utf8(data: bytes) -> bool:
    """Return True if the data is valid UTF-8 and not plain ASCII.

    It decodes in chunks, so that a large body is never held as text.
    """
    at = 0
    try:
        while at < len(data):
            at += codecs.utf_8_decode(
                data[at : at + _CHUNK_BYTES], None, at + _CHUNK_BYTES >= len(data)
            )[1]
    except UnicodeError:
        return False
    return not data.isascii()


def decode(body: bytes, encoding: str) -> str:
    """Decode a body as a browser would: without its byte order mark, and bad bytes as U+FFFD."""
    codec = encoding if encoding.startswith("UTF") else f"whatwg-{encoding}"
    return body.decode(codec, "replace").removeprefix("\ufeff")


def decode_start(body: bytes, size: int) -> str:
    """Decode the first `size` bytes well enough to tell the format, whatever the encoding."""
    return decode(body[:size], detect_encoding(body, UTF8))


def decode_text_file(data: bytes, file: str) -> str:
    """Decode a file that the user wrote, such as a source. Raise SourceError unless Unicode."""
    try:
        text = data.decode(unicode_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = "this is not UTF-8 or UTF-16 text. Save the file as UTF-8."
        raise SourceError([Problem(file, line, message)]) from None
    return normalize_lines(text)


def normalize_lines(text: str) -> str:
    """Return text with LF line ends, and without a byte order mark or DOS end-of-file mark."""
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def encode(text: str, encoding: str) -> bytes:
    """Encode text for a query or a form, with character references for what the encoding lacks."""
    return text.encode(python_codec(encoding), "xmlcharrefreplace")


def python_codec(encoding: str) -> str:
    """Return Python's codec for a WHATWG encoding, or UTF-8 if Python has none."""
    try:
        return codecs.lookup(_PYTHON_NAMES.get(encoding, encoding)).name
    except LookupError:
        return "utf-8"
