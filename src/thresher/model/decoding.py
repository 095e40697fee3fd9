"""Bytes to text, for all but HTML pages, which their parser decodes."""

import codecs

from turbohtml.detect import Detection, detect

from thresher.model.textfile import encoding_of

UTF8, WESTERN = "UTF-8", "windows-1252"

# Left free, the detector reads "£9" as "Ł9" and "§§" as Thai. It tells scripts by their words.
_SCRIPTS = frozenset(
    {"windows-1251", "KOI8-U", "windows-1253", "windows-1255", "windows-1256"}
    | {"GBK", "Big5", "Shift_JIS", "EUC-JP", "EUC-KR"}
)
_FOR_A_FILE = Detection(allowed=frozenset({UTF8, WESTERN}))
_FOR_A_PAGE = Detection(0.3, allowed=_SCRIPTS | {UTF8, WESTERN}, tld="uk")


def encoding_for(body: bytes, label: str | None = None) -> str:
    """Return the form of Unicode that the first bytes show, else the label, else the detector's."""
    marked = encoding_of(body).upper()
    if marked != UTF8 or body.startswith(codecs.BOM_UTF8):
        return marked
    return label or detect(body, _FOR_A_FILE).encoding or UTF8


def script_of(page: bytes) -> str | None:
    """Return the encoding of a page with no label, if its words are not in the Latin script."""
    found = detect(page, _FOR_A_PAGE).encoding
    return found if found in _SCRIPTS else None


def decode(body: bytes, encoding: str) -> str:
    codec = encoding if encoding.startswith("UTF") else f"whatwg-{encoding}"
    return body.decode(codec, "replace").removeprefix("\ufeff")


def start_of(body: bytes, size: int) -> str:
    """Enough to tell a format by, whatever the encoding."""
    return decode(body[:size], encoding_for(body, UTF8))
