"""Bytes to text, for all but HTML pages, which their parser decodes."""

import codecs

from turbohtml.detect import Detection, detect

from thresher.model.textfile import encoding_of

UTF8, WESTERN = "UTF-8", "windows-1252"

# As for a page with no label. Left free, the detector reads "£9" as "Ł9".
_UNLABELLED = Detection(allowed=frozenset({UTF8, WESTERN}))


def encoding_for(body: bytes, label: str | None = None) -> str:
    """Return the form of Unicode that the first bytes show, else the label, else the detector's."""
    marked = encoding_of(body).upper()
    if marked != UTF8 or body.startswith(codecs.BOM_UTF8):
        return marked
    return label or detect(body, _UNLABELLED).encoding or UTF8


def decode(body: bytes, encoding: str) -> str:
    codec = encoding if encoding.startswith("UTF") else f"whatwg-{encoding}"
    return body.decode(codec, "replace").removeprefix("\ufeff")


def start_of(body: bytes, size: int) -> str:
    """Enough to tell a format by, whatever the encoding."""
    return decode(body[:size], encoding_for(body, UTF8))
