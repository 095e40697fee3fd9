"""The body of a sitemap, a feed or a CSV file, which sites serve as files and not as pages."""

import codecs
import re

from thresher.extract import charsets
from thresher.extract.document import BadPage, Document
from thresher.model import codings, limits

_MOST_GZIPS = 3
_DECLARED = re.compile(rb"<\?xml[^>]*encoding\s*=\s*[\"']([\w.:-]+)")


def plain_body(document: Document, what: str) -> bytes:
    """The body, inflated and in UTF-8. Bytes take a quarter of the room that text may."""
    data = document.response.body
    for _ in range(_MOST_GZIPS):
        try:
            data = codings.gunzip(data, limits.SITEMAP_BYTES) if data[:2] == b"\x1f\x8b" else data
        except codings.TooLarge:
            raise BadPage(f"the {what} inflates to more than 100 MB") from None
        except codings.BadCoding as error:
            raise BadPage(f"the {what} cannot be inflated: {error}") from error
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32", "replace").encode()
    if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data[3:] if data[0] == 0xEF else charsets.decode(data, None).encode()
    if wide := {b"<\0": "utf-16-le", b"\0<": "utf-16-be"}.get(data[:2]):
        return data.decode(wide, "replace").encode()
    declared = _DECLARED.search(data, 0, 1000)
    labels = (document.charset, charsets.known_encoding(declared[1].decode()) if declared else None)
    legacy = next((label for label in labels if label and not label.startswith("UTF")), None)
    # Labels are often wrong, and other encodings are hardly ever valid UTF-8 by chance.
    if legacy and (legacy == "ISO-2022-JP" or not charsets.is_utf8(data)):
        return charsets.decode(data, legacy).encode()
    return data
