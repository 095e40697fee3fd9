"""A response's body: its format, its encoding, and its text and tree when first needed."""

import codecs
import re
from urllib.parse import urlsplit

from thresher.extract import json_bodies, zips
from thresher.extract.lazy_property import lazy_property
from thresher.extract.markup import Markup
from thresher.model import charsets, compression, limits
from thresher.model.capture import DECODED, Response
from thresher.model.charsets import UTF8, WESTERN, decode, detect_encoding, is_utf8
from thresher.model.compression import GZIP_MAGIC
from thresher.model.mojibake import REPLACEMENT, MojibakeCheck, is_utf8_as_western
from thresher.model.secrets import MASKED, REDACTED_PREFIX, placeholder_in
from thresher.source.source import Source

_BINARY_TYPES = re.compile(r"(image/(?!svg)|audio/|video/|font/|application/(pdf|.*zip|vnd\.ms))")
_HTML_START = re.compile(r"(<\?xml[^>]*>\s*)?<(!doctype html|html)", re.IGNORECASE)
_FEED_START = re.compile(r"(<\?[^>]*>\s*)*<(rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]")
_MAX_GZIPS = 3
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_IMAGE_STARTS = (b"\x89PNG", b"GIF8", b"\xff\xd8\xff")
_BINARY_STARTS = (b"%PDF-", GZIP_MAGIC, OLD_OFFICE, *zips.STARTS, *_IMAGE_STARTS)


class BadPage(Exception):
    """The page as a whole cannot be read."""

    def __init__(self, reason: str, value: str | None = None, *details: str) -> None:
        super().__init__(reason)
        self.reason, self.value, self.details = reason, value, details


def _gunzip(body: bytes) -> bytes:
    try:
        for _ in range(_MAX_GZIPS):
            if body.startswith(GZIP_MAGIC):
                body = compression.gunzip(body, limits.SITEMAP_BYTES)
    except compression.TooLarge:
        raise BadPage("the file inflates to more than 100 MB") from None
    except compression.BadCoding as error:
        raise BadPage(f"the file cannot be inflated: {error}") from error
    return body


class Body:
    """The body of one response. The source gives its `fetch.encoding` and its variables."""

    def __init__(self, response: Response, source: Source | None) -> None:
        self.response, self.source = response, source
        content_type = response.header("content-type") or ""
        self.media_type = content_type.partition(";")[0].strip().lower()
        self._charset = charsets.header_encoding(content_type)

    @lazy_property
    def format(self) -> str:
        """One of html, xml, json and binary, by the first bytes and the Content-Type."""
        body, media_type = self.response.body, self.media_type
        if body.startswith(_BINARY_STARTS) or _BINARY_TYPES.match(media_type):
            return "binary"
        start = self._start
        if _FEED_START.match(start):  # often served as HTML, in which <link> holds no text
            return "xml"
        if "html" in media_type or _HTML_START.match(start):
            return "html"
        if media_type.endswith(("/xml", "+xml")) or start.startswith("<?xml"):
            return "xml"
        return "json" if "json" in media_type or self._starts_as_json else "html"

    @property
    def _starts_as_json(self) -> bool:
        return self._start.startswith(("{", "[")) or self.is_jsonp

    @property
    def is_jsonp(self) -> bool:
        """True if the body starts as a call that passes an object or a list."""
        return json_bodies.JSONP_START.match(self._start) is not None

    @property
    def is_markup(self) -> bool:
        """True if the body starts with a tag, whatever it is served as."""
        return self._start.startswith("<")

    @property
    def names(self) -> tuple[str, ...]:
        """What may end in the file's name: its URL's path, and its Content-Disposition."""
        disposition = self.response.header("content-disposition") or ""
        return re.split("[?#]", self.response.url)[0], disposition

    @lazy_property
    def _start(self) -> str:
        return charsets.decode_start(self.response.body, 1000).lstrip()

    @lazy_property
    def holds_json(self) -> bool:
        """True if the body is JSON, even where it is served as HTML, as many APIs serve it."""
        return self.format == "json" or (self.format == "html" and self._starts_as_json)

    @lazy_property
    def markup(self) -> Markup:
        """The page as a tree. Raises BadPage for XML that is not well formed."""
        if self._is_web_page:
            return Markup(self.response.body, self._label, xml=False)
        self._check_is_text()
        try:
            return Markup(self.utf8, UTF8, xml=self.format == "xml")
        except ValueError as error:
            raise BadPage("the page is not well-formed XML", str(error)) from error

    def _check_is_text(self) -> None:
        """Raise BadPage if the body has no text of its own to parse."""

    @lazy_property
    def _body(self) -> bytes:
        """The body, or what it holds if it is a .gz file."""
        return _gunzip(self.response.body)

    @lazy_property
    def _override(self) -> str | None:
        """The encoding that `fetch.encoding` imposes on this body, if any."""
        setting = self.source.spec.fetch.encoding if self.source else None
        return setting and charsets.override_encoding(setting, self._body, self._charset)

    @lazy_property
    def _label(self) -> str | None:
        """The encoding that the user or else the site gives, if any."""
        if self._override or self._is_web_page:
            return self._override or self._charset or charsets.detect_non_latin(self._body)
        labels = (self._charset, charsets.xml_encoding(self._body))
        if self._is_file:  # servers and templates put these two on whatever file they send
            return next((label for label in labels if label not in (None, UTF8, WESTERN)), None)
        return next(filter(None, labels), UTF8)

    @property
    def _is_web_page(self) -> bool:
        return self.format == "html" and not self._is_file

    @lazy_property
    def _is_file(self) -> bool:
        """True for a feed, a sitemap, CSV or plain text, as against a page or an API's reply."""
        if self.format == "html":
            return "html" not in self.media_type and "<" not in self._start[:1]
        return self.format == "binary" or bool(_FEED_START.match(self._start))

    @lazy_property
    def encoding(self) -> str:
        """The encoding that the body is read in."""
        label = (self.markup.root.encoding or UTF8) if self._is_web_page else self._label
        return detect_encoding(self._body, label)

    @lazy_property
    def text(self) -> str:
        """The body as text, markup and all."""
        return decode(self._body, self.encoding)

    @property
    def utf8(self) -> bytes:
        """The text in UTF-8, without a copy where possible, since a sitemap may take 100 MB."""
        if self.encoding == UTF8 or (self.encoding == WESTERN and self._body.isascii()):
            return self._body.removeprefix(codecs.BOM_UTF8)
        return decode(self._body, self.encoding).encode()

    def decoding_fault(self, text: str, *, is_cut: bool = False) -> str | None:
        """Return a reason with its remedy if text from this page was decoded wrongly, else None.

        `is_cut` says that a regular expression took it from a longer text.
        """
        if text.isascii() and not (is_cut and (text[:1].isalpha() or text[-1:].isalpha())):
            return None
        is_from_browser = self.response.header(DECODED.lower())
        if is_from_browser and (REPLACEMENT in text or is_utf8_as_western(text)):
            return (
                "did not decode in the browser. "
                "Set `fetch.encoding` to the site's encoding, and run it with --force"
            )
        check = self._mojibake_check
        if not check or not (check.affects(text) or (is_cut and check.cuts(text))):
            return None
        fault = f"did not decode as {self.encoding}"
        if detect_encoding(self._body, WESTERN) != WESTERN:
            return f"{fault}, which its first bytes declare, so `fetch.encoding` cannot mend it"
        guess = UTF8 if self.encoding == WESTERN and is_utf8_as_western(text) else check.guess
        hint = f", which may be {guess}" if guess != self.encoding else ""
        return f"{fault}. Set `fetch.encoding` to the site's encoding{hint}"

    @lazy_property
    def _mojibake_check(self) -> MojibakeCheck | None:
        """The check for this body. Valid UTF-8 needs none, nor does a PDF or a workbook."""
        body = self.response.body
        if self._label == UTF8 and is_utf8(body):
            return None
        is_binary = self.media_type == "application/pdf" or body.startswith(_BINARY_STARTS)
        if is_binary and not body.startswith(GZIP_MAGIC):
            return None
        tld = (urlsplit(self.response.url).hostname or "").rpartition(".")[2]
        return MojibakeCheck(self._body, self.encoding, is_chosen=bool(self._override), tld=tld)

    def masking_fault(self, text: str, *, is_cut: bool = False) -> str | None:
        """Return a reason with its remedy if the archive masked a variable's value in this text."""
        if not ("$" in text or is_cut) or not self._masked_names:
            return None
        masked = self._masked_names
        name = text if is_cut and text in masked else placeholder_in(text, masked)
        if not name:
            return None
        remedy = "write it out in the source"
        if name.startswith(REDACTED_PREFIX):
            remedy = "give it through `inputs`, or else as a variable such as ${SECRET}"
        return (
            f"has the value of ${{{name}}} in it, which is never stored. "
            f"If that is no secret, {remedy}, and run it again"
        )

    @lazy_property
    def _masked_names(self) -> set[str]:
        """The variables whose values may be masked in this capture.

        A capture of release 0.1 has no header that names them, so the source's own are added.
        """
        named = (self.response.header(MASKED.lower()) or "").split()
        return {*named, *(self.source.secrets.ordinary if self.source else ())}
