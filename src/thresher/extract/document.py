"""One response, parsed in whichever ways its source asks for, each at most once."""

import codecs
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote_from_bytes, urlsplit

from thresher.extract import jsondata
from thresher.extract.jsonld import Graph
from thresher.extract.markup import Markup, Node
from thresher.extract.once import once
from thresher.model import charsets, compression, limits, urls
from thresher.model.capture import DECODED, RESPONSE, Response
from thresher.model.charsets import (
    UTF8,
    WESTERN,
    decode,
    decode_start,
    detect_encoding,
    detect_non_latin,
    is_rightly_utf8,
    is_utf8,
)
from thresher.model.context import NO_CONTEXT, Context
from thresher.model.jsontext import storable
from thresher.model.mojibake import REPLACEMENT, MojibakeCheck, is_utf8_as_western
from thresher.model.secrets import MASKED, REDACTED_PREFIX, placeholder_in
from thresher.source.source import Source, url_matches

_CHARSET = re.compile(r";\s*charset\s*=\s*[\"']?([^\s;\"']+)", re.IGNORECASE)
_BINARY_TYPES = re.compile(r"(image/(?!svg)|audio/|video/|font/|application/(pdf|.*zip|vnd\.ms))")
_HTML_START = re.compile(r"(<\?xml[^>]*>\s*)?<(!doctype html|html)", re.IGNORECASE)
_FEED_START = re.compile(r"(<\?[^>]*>\s*)*<(rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]")
_GZIP, _MOST_GZIPS = b"\x1f\x8b", 3
_BINARY_STARTS = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"GIF8", b"\xff\xd8\xff", _GZIP)


class BadPage(Exception):
    """The page as a whole cannot be read."""

    def __init__(self, reason: str, value: str | None = None, *details: str) -> None:
        super().__init__(reason)
        self.reason, self.value, self.details = reason, value, details


def base_resolver(base: str) -> Callable[[str], str | None]:
    """For a base that a page states, which each of its links would hold a copy of."""
    if len(base) > limits.URL_LENGTH:
        raise BadPage(f"the page's base URL is over {limits.URL_LENGTH:,} characters", base[:200])
    return urls.resolver(base)


def _inflated(body: bytes) -> bytes:
    try:
        for _ in range(_MOST_GZIPS):
            body = (
                compression.gunzip(body, limits.SITEMAP_BYTES) if body.startswith(_GZIP) else body
            )
    except compression.TooLarge:
        raise BadPage("the file inflates to more than 100 MB") from None
    except compression.BadCoding as error:
        raise BadPage(f"the file cannot be inflated: {error}") from error
    return body


class Document:
    """The source, where one is reading it, gives its `fetch.encoding` and its variables."""

    def __init__(
        self, response: Response, context: Context = NO_CONTEXT, source: Source | None = None
    ) -> None:
        self.response, self.context, self.source = response, context, source
        content_type = response.header("content-type") or ""
        self.media_type = content_type.partition(";")[0].strip().lower()
        label = _CHARSET.search(content_type)
        self._charset = charsets.known_encoding(label[1][:40]) if label else None
        self._embedded: dict[str, Any] = {}
        self._graphs: dict[Node, Graph] = {}

    @once
    def format(self) -> str:
        """html, xml, json or binary."""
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
        return "json" if "json" in media_type or start.startswith(("{", "[")) else "html"

    @once
    def _start(self) -> str:
        return decode_start(self.response.body, 1000).lstrip()

    @once
    def holds_json(self) -> bool:
        """Many an API calls its JSON HTML."""
        is_mislabelled = self.response.body[:100].lstrip().startswith((b"{", b"["))
        return self.format == "json" or (self.format == "html" and is_mislabelled)

    @once
    def fetched_at(self) -> datetime:
        return datetime.fromtimestamp(self.response.fetched_at, UTC)

    @once
    def markup(self) -> Markup:
        if self.format == "html" and not self._is_a_file:
            return Markup(self.response.body, self._label, xml=False)
        try:
            return Markup(self.utf8, UTF8, xml=self.format == "xml")
        except ValueError as error:
            raise BadPage("the page is not well-formed XML", str(error)) from error

    @once
    def _body(self) -> bytes:
        """The body, or what it holds if it is a .gz file."""
        return _inflated(self.response.body)

    @once
    def _chosen(self) -> str | None:
        chosen = self.source.spec.fetch.encoding if self.source else None
        return None if chosen and is_rightly_utf8(self._body, self._charset) else chosen

    @once
    def _label(self) -> str | None:
        """The encoding that the user or else the site gives, if any."""
        if self._chosen or (self.format == "html" and not self._is_a_file):
            return self._chosen or self._charset or detect_non_latin(self._body)
        labels = (self._charset, charsets.declared_encoding(self._body))
        if self._is_a_file:  # servers and templates put these two on whatever file they send
            return next((label for label in labels if label not in (None, UTF8, WESTERN)), None)
        return next(filter(None, labels), UTF8)

    @once
    def _is_a_file(self) -> bool:
        """Whether it is a feed, a sitemap, CSV or plain text, and not a page or an API's reply."""
        if self.format == "html":
            return "html" not in self.media_type and "<" not in self._start[:1]
        return self.format == "binary" or bool(_FEED_START.match(self._start))

    @once
    def encoding(self) -> str:
        is_a_page = self.format == "html" and not self._is_a_file
        return detect_encoding(self._body, self.markup.encoding if is_a_page else self._label)

    @once
    def text(self) -> str:
        """The body as text, markup and all."""
        return decode(self._body, self.encoding)

    @property
    def utf8(self) -> bytes:
        """The text in UTF-8. Not a copy, if it can be helped: a sitemap may take 100 MB."""
        if self.encoding == UTF8 or (self.encoding == WESTERN and self._body.isascii()):
            return self._body.removeprefix(codecs.BOM_UTF8)
        return decode(self._body, self.encoding).encode()

    def decoding_fault(self, text: str, *, is_cut: bool = False) -> str | None:
        """The fault and its remedy, if text that was found in the page did not decode.

        With `is_cut` a regular expression took it from a longer text.
        """
        if text.isascii() and not (is_cut and (text[:1].isalpha() or text[-1:].isalpha())):
            return None
        if self.response.header(DECODED.lower()) and (
            REPLACEMENT in text or is_utf8_as_western(text)
        ):
            return (
                "did not decode in the browser. "
                "Set `fetch.encoding` to the site's encoding, and run it with --force"
            )
        check = self._misreading
        if not check or not (check.affects(text) or (is_cut and check.cuts(text))):
            return None
        fault = f"did not decode as {self.encoding}"
        if detect_encoding(self._body, WESTERN) != WESTERN:
            return f"{fault}, which its first bytes declare, so `fetch.encoding` cannot mend it"
        guess = UTF8 if self.encoding == WESTERN and is_utf8_as_western(text) else check.guess
        hint = f", which may be {guess}" if guess != self.encoding else ""
        return f"{fault}. Set `fetch.encoding` to the site's encoding{hint}"

    @once
    def _misreading(self) -> MojibakeCheck | None:
        """None for UTF-8 as labelled, and for a PDF or a workbook, which has its own ways."""
        body = self.response.body
        if self._label == UTF8 and is_utf8(body):
            return None
        is_binary = self.media_type == "application/pdf" or body.startswith(_BINARY_STARTS)
        if is_binary and not body.startswith(_GZIP):
            return None
        tld = (urlsplit(self.response.url).hostname or "").rpartition(".")[2]
        return MojibakeCheck(self._body, self.encoding, is_chosen=bool(self._chosen), tld=tld)

    def masking_fault(self, text: str, *, is_cut: bool = False) -> str | None:
        """The fault and its remedy, if the archive has `${NAME}` where this text had a value."""
        if not ("$" in text or is_cut) or not self._masked:
            return None
        name = text if is_cut and text in self._masked else placeholder_in(text, self._masked)
        if not name:
            return None
        remedy = "write it out in the source"
        if name.startswith(REDACTED_PREFIX):
            remedy = "give it through `inputs`, or else as a variable such as ${SECRET}"
        return (
            f"has the value of ${{{name}}} in it, which is never stored. "
            f"If that is no secret, {remedy}, and run it again"
        )

    @once
    def _masked(self) -> set[str]:
        """A capture of an earlier release has no header, and a source may have changed since."""
        named = (self.response.header(MASKED.lower()) or "").split()
        return {*named, *(self.source.secrets.ordinary if self.source else ())}

    @once
    def json(self) -> Any:
        text = self.text
        try:
            return jsondata.parse(text)
        except ValueError as error:
            raise BadPage("the page is not valid JSON", text[:200], str(error)) from error

    def embedded_json(self, text: str) -> Any:
        if text not in self._embedded:
            self._embedded[text] = jsondata.parse_embedded(text)
        return self._embedded[text]

    def responses(self, pattern: str) -> list[str]:
        """The JSON that the page got in a browser, from each URL that has the pattern."""
        if self.format != "html":
            return []
        scripts = self.markup.root.select(f"script[{RESPONSE}]")
        return [one.text for one in scripts if url_matches(pattern, one.attr(RESPONSE) or "")]

    def linked_data(self, row: Node | None = None) -> Graph:
        """The JSON-LD of the page, or that within one of its rows."""
        within = row or self.markup.root
        if within not in self._graphs:
            if self.format == "json":
                self._graphs[within] = Graph([self.json])
            else:
                scripts = self.markup.select(within, 'script[type*="ld+json" i]')
                self._graphs[within] = Graph.parse(script.text for script in scripts)
        return self._graphs[within]

    @once
    def _resolve(self) -> Callable[[str], str | None]:
        from_page = urls.resolver(self.response.url)
        base = self.markup.base if self.format == "html" else None
        url = from_page(base) if base else None
        return base_resolver(url) if url and urls.is_web(url) else from_page

    def resolve(self, reference: str) -> str | None:
        if not reference.isascii():
            reference = self._with_encoded_query(storable(reference))
        return self._resolve(reference)

    def _with_encoded_query(self, reference: str) -> str:
        """A browser sends a link's query in its page's encoding."""
        parts = re.fullmatch(r"([^?#]*\?)([^#]*)(.*)", reference, re.DOTALL)
        if not parts or self.format != "html" or self.encoding.startswith("UTF"):
            return reference
        query = re.sub(
            r"[^\x00-\x7f]+",
            lambda run: quote_from_bytes(charsets.encode(run[0], self.encoding), ""),
            parts[2],
        )
        return parts[1] + query + parts[3]
