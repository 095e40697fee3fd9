"""One response, parsed in whichever ways its source asks for, each at most once."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote_from_bytes

from thresher.extract import charsets, jsondata
from thresher.extract.linked_data import Graph
from thresher.extract.markup import Markup, Node
from thresher.extract.once import once
from thresher.model import limits, urls
from thresher.model.capture import Response
from thresher.model.context import NO_CONTEXT, Context
from thresher.model.jsontext import storable
from thresher.model.rendering import RESPONSE
from thresher.source.source import url_matches

_CHARSET = re.compile(r";\s*charset\s*=\s*[\"']?([^\s;\"']+)", re.IGNORECASE)
_BINARY_TYPES = re.compile(r"(image/(?!svg)|audio/|video/|font/|application/(pdf|.*zip|vnd\.ms))")
_HTML_START = re.compile(r"(<\?xml[^>]*>\s*)?<(!doctype html|html)", re.IGNORECASE)
_FEED_START = re.compile(r"(<\?[^>]*>\s*)*<(rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]")
_BINARY_STARTS = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"GIF8", b"\xff\xd8\xff", b"\x1f\x8b")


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


class Document:
    def __init__(self, response: Response, context: Context = NO_CONTEXT) -> None:
        self.response, self.context = response, context
        content_type = response.header("content-type") or ""
        self.media_type = content_type.partition(";")[0].strip().lower()
        label = _CHARSET.search(content_type)
        self.charset = charsets.known_encoding(label[1][:40]) if label else None
        self._embedded: dict[str, Any] = {}
        self._graphs: dict[Node, Graph] = {}

    @once
    def format(self) -> str:
        """html, xml, json or binary."""
        body, media_type = self.response.body, self.media_type
        if body.startswith(_BINARY_STARTS) or _BINARY_TYPES.match(media_type):
            return "binary"
        start = charsets.decode(body[:1000], None).lstrip()
        if _FEED_START.match(start):  # often served as HTML, in which <link> holds no text
            return "xml"
        if "html" in media_type or _HTML_START.match(start):
            return "html"
        if media_type.endswith(("/xml", "+xml")) or start.startswith("<?xml"):
            return "xml"
        return "json" if "json" in media_type or start.startswith(("{", "[")) else "html"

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
        try:
            return Markup(self.response.body, self.charset, xml=self.format == "xml")
        except ValueError as error:
            raise BadPage("the page is not well-formed XML", str(error)) from error

    @once
    def text(self) -> str:
        """The body as text, markup and all."""
        encoding = self.markup.encoding if self.format == "html" else self.charset
        return charsets.decode(self.response.body, encoding)

    @once
    def json(self) -> Any:
        text = charsets.decode(self.response.body, self.charset)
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
        if not parts or self.format != "html" or self.markup.encoding.startswith("UTF"):
            return reference
        query = re.sub(
            r"[^\x00-\x7f]+",
            lambda run: quote_from_bytes(charsets.encode(run[0], self.markup.encoding), ""),
            parts[2],
        )
        return parts[1] + query + parts[3]
