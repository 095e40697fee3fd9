"""A response with its text, tree and JSON, each decoded or parsed when first needed."""

import codecs
import re
from collections.abc import Callable
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.parse import quote_from_bytes, urlsplit

import msgspec

from thresher.extract import json_bodies, jsondata, zips
from thresher.extract.jsonld import Graph
from thresher.extract.lazy_property import lazy_property
from thresher.extract.markup import Markup, Node
from thresher.extract.scripts import nuxt
from thresher.extract.scripts.javascript import Script
from thresher.extract.scripts.values import Unknown, known
from thresher.model import charsets, compression, limits, urls
from thresher.model.capture import DECODED, RESPONSE, Response
from thresher.model.charsets import UTF8, WESTERN, decode, detect_encoding, is_utf8
from thresher.model.compression import GZIP_MAGIC
from thresher.model.context import NO_CONTEXT, Context
from thresher.model.errors import Unreadable
from thresher.model.jsontext import storable
from thresher.model.mojibake import REPLACEMENT, MojibakeCheck, is_utf8_as_western
from thresher.model.secrets import MASKED, REDACTED_PREFIX, placeholder_in
from thresher.source.source import Source, url_matches

_BINARY_TYPES = re.compile(r"(image/(?!svg)|audio/|video/|font/|application/(pdf|.*zip|vnd\.ms))")
_HTML_START = re.compile(r"(<\?xml[^>]*>\s*)?<(!doctype html|html)", re.IGNORECASE)
_FEED_START = re.compile(r"(<\?[^>]*>\s*)*<(rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]")
_MAX_GZIPS = 3
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_IMAGE_STARTS = (b"\x89PNG", b"GIF8", b"\xff\xd8\xff")
_BINARY_STARTS = (b"%PDF-", GZIP_MAGIC, OLD_OFFICE, *zips.STARTS, *_IMAGE_STARTS)
_NOTES = re.compile(r"(^|/)(read.?me|licen[cs]e|copying|notice)(\.\w+)?$|\.(md|md5|sha\d+)$", re.I)
_TYPES = {"json": "application/json", "xml": "application/xml", "html": "text/html"}
_TYPES |= {"htm": "text/html", "csv": "text/csv", "tsv": "text/tab-separated-values"}
_TABLE_PART = re.compile(r"<(table|tr|td|th|tbody|thead)[\s>]", re.IGNORECASE)
_FRAGMENTS_KEPT = 16
_NAMES_SHOWN = 20

T = TypeVar("T")


class BadPage(Exception):
    """The page as a whole cannot be read."""

    def __init__(self, reason: str, value: str | None = None, *details: str) -> None:
        super().__init__(reason)
        self.reason, self.value, self.details = reason, value, details


def base_resolver(base: str) -> Callable[[str], str | None]:
    """Return a resolver for a base URL that a page states. Raise BadPage if it is too long.

    Each of the page's links would hold a copy of it.
    """
    if len(base) > limits.URL_LENGTH:
        raise BadPage(f"the page's base URL is over {limits.URL_LENGTH:,} characters", base[:200])
    return urls.resolver(base)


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


class Document:
    """One response, ready to be read. The source gives its `fetch.encoding` and its variables."""

    def __init__(
        self, response: Response, context: Context = NO_CONTEXT, source: Source | None = None
    ) -> None:
        self.response, self.context, self.source = response, context, source
        content_type = response.header("content-type") or ""
        self.media_type = content_type.partition(";")[0].strip().lower()
        self._charset = charsets.header_encoding(content_type)
        self._embedded: dict[Any, Any] = {}
        self._graphs: dict[Node, Graph] = {}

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
    def is_json_lines(self) -> bool:
        """True if the body is JSON lines. Raises BadPage if it is not JSON at all."""
        return type(self.json) is json_bodies.Lines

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
    def fetched_at(self) -> datetime:
        """When the response came. Relative dates count from it."""
        return datetime.fromtimestamp(self.response.fetched_at, UTC)

    @lazy_property
    def markup(self) -> Markup:
        """The page as a tree. Raises BadPage for XML that is not well formed."""
        if self._is_web_page:
            return Markup(self.response.body, self._label, xml=False)
        self._refuse_archive()
        try:
            return Markup(self.utf8, UTF8, xml=self.format == "xml")
        except ValueError as error:
            raise BadPage("the page is not well-formed XML", str(error)) from error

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

    @lazy_property
    def written_json(self) -> Any:
        """The body as JSON, JSON lines or JSONP. Raises BadPage if it is none of them."""
        self._refuse_archive()
        text = self.text
        named = (json_bodies.LINES_NAME.search(name) for name in self.names)
        is_called_lines = bool(json_bodies.LINES_TYPE.search(self.media_type)) or any(named)
        try:
            return json_bodies.parse_body(text, is_called_lines=is_called_lines)
        except json_bodies.BadLine as error:
            raise BadPage(*error.args) from error
        except ValueError as error:
            raise BadPage("the page is not valid JSON", text[:200], str(error)) from error

    @lazy_property
    def json(self) -> Any:
        """The data that the body stands for: its JSON, decoded if that is a Nuxt payload."""
        data = self.written_json
        if not nuxt.may_be_payload(data):
            return data
        if nuxt.has_marks(data) or self.names[0].endswith("/_payload.json"):
            data = nuxt.decode(data)
        if isinstance(data, Unknown):
            raise BadPage(f"the page {data.reason}")
        return data

    def json_in(self, text: str) -> Any:
        """Return the data in a script or an attribute of this page, or a Script if it is code."""
        if text not in self._embedded:
            try:
                data = jsondata.parse(text)
            except ValueError:
                data = Script(text)
            if nuxt.may_be_payload(data) and (nuxt.has_marks(data) or self._is_nuxt_data(text)):
                data = nuxt.decode(data)
            self._embedded[text] = data
        return self._embedded[text]

    def _is_nuxt_data(self, text: str) -> bool:
        scripts = self.markup.root.select("script#__NUXT_DATA__, script[data-nuxt-data]")
        return any(script.text.strip() == text.strip() for script in scripts)

    def embedded_json(self, text: str) -> Any:
        """Return the first JSON in a script or an attribute of this page. Raise Unreadable."""
        data = self.json_in(text)
        if isinstance(data, Script) and (data := data.first_json) is None:
            raise Unreadable("is not valid JSON")
        return known(data)

    def parsed_json(self) -> list[Any]:
        """Return all the JSON of this page that has been read so far, and its scripts' data."""
        found = [data for text, data in self._embedded.items() if isinstance(text, str)]
        return [data.names if isinstance(data, Script) else data for data in found] + (
            [self.json] if "json" in vars(self) else []
        )

    def remember(self, compute: Callable[["Document"], T]) -> T:
        """Return a function's result for this page, which is computed once for all its fields."""
        if compute not in self._embedded:
            self._embedded[compute] = compute(self)
        result: T = self._embedded[compute]
        return result

    @property
    def reply(self) -> "Document":
        """This document or, for a piece of HTML within JSON, the one that has the JSON."""
        return self

    def fragment(self, html: str) -> "Document":
        """Return a piece of HTML from this page's JSON as a document."""
        return self._fragments(html)

    @lazy_property
    def _fragments(self) -> Callable[[str], "Document"]:
        return lru_cache(_FRAGMENTS_KEPT)(partial(_Fragment, self.reply))

    @lazy_property
    def files(self) -> "list[Member] | None":
        """The files in the body, or None if it is not a zip of files. Raises BadPage."""
        if not zips.is_archive(self.response.body):
            return None
        try:
            return [Member(self, name, body) for name, body in zips.unzip(self.response.body)]
        except zips.BadZip as error:
            raise BadPage(str(error)) from error

    @property
    def data_files(self) -> "list[Member]":
        """A zip's files without its README, licence and checksums, unless it has no others."""
        files = self.files or []
        return [file for file in files if not _NOTES.search(file.name)] or files

    @lazy_property
    def unpacked(self) -> "Document":
        """The one file in a zip or a .gz file, or else this document. Raises BadPage."""
        if self.format != "binary":
            return self
        if self.response.body.startswith(GZIP_MAGIC):
            named = (re.search(r"([^/=\"]*)\.gz\b", name) for name in reversed(self.names))
            name = next((found[1] for found in named if found), "")
            is_typed = not re.search("zip|octet-stream", self.media_type)
            stated = self.response.header("content-type") if is_typed else None
            return Member(self, name, self._body, stated)
        if self.files == []:
            raise BadPage("the zip has no files")
        if len(self.data_files) != 1:
            return self
        if zips.is_archive(self.data_files[0].response.body):
            raise BadPage("a zip within a zip is not unpacked", self.data_files[0].name)
        return self.data_files[0]

    def _refuse_archive(self) -> None:
        if self.format == "binary" and self.files:
            reason = "the page is a zip of several files. Choose one with `file`"
            raise BadPage(reason, f"it has {list_names(self.files)}")

    def responses(self, pattern: str) -> list[str]:
        """Return the JSON that the page loaded in a browser from URLs that fit the pattern."""
        if self.format != "html":
            return []
        scripts = self.markup.root.select(f"script[{RESPONSE}]")
        return [tag.text for tag in scripts if url_matches(pattern, tag.attr(RESPONSE) or "")]

    def linked_data(self, row: Node | None = None) -> Graph:
        """Return the JSON-LD of the page, or that within one of its rows."""
        within = row or self.markup.root
        if within not in self._graphs:
            if self.format == "json":
                self._graphs[within] = Graph([self.json])
            else:
                scripts = self.markup.select(within, 'script[type*="ld+json" i]')
                self._graphs[within] = Graph.parse(script.text for script in scripts)
        return self._graphs[within]

    @lazy_property
    def _resolver(self) -> Callable[[str], str | None]:
        from_page = urls.resolver(self.response.url)
        base = self.markup.base if self.format == "html" else None
        url = from_page(base) if base else None
        return base_resolver(url) if url and urls.is_web(url) else from_page

    def resolve(self, reference: str) -> str | None:
        """Return a link's absolute URL as a browser would resolve it, or None if it is invalid."""
        if not reference.isascii():
            reference = self._with_encoded_query(storable(reference))
        return self._resolver(reference)

    def _with_encoded_query(self, reference: str) -> str:
        """Percent-encode a link's query in the page's encoding, as a browser does."""
        parts = re.fullmatch(r"([^?#]*\?)([^#]*)(.*)", reference, re.DOTALL)
        if not parts or self.format != "html" or self.encoding.startswith("UTF"):
            return reference
        query = re.sub(
            r"[^\x00-\x7f]+",
            lambda run: quote_from_bytes(charsets.encode(run[0], self.encoding), ""),
            parts[2],
        )
        return parts[1] + query + parts[3]


class Member(Document):
    """A file from a zip or a .gz file. It has the URL of that, and a type by its own name."""

    def __init__(self, archive: Document, name: str, body: bytes, type: str | None = None) -> None:
        self.archive, self.name = archive, storable(name)
        headers = (("content-type", type or _TYPES.get(name.rpartition(".")[2].lower(), "")),)
        response = msgspec.structs.replace(archive.response, headers=headers, body=body)
        super().__init__(response, archive.context, archive.source)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def is_named(self, pattern: str) -> bool:
        """Return True if a pattern fits its path, its name or its stem, in any case."""
        path, pattern = PurePosixPath(self.name.lower()), pattern.lower()
        names = (str(path), path.name, path.stem)
        return pattern in names or any(fnmatchcase(name, pattern) for name in names)


class _Fragment(Document):
    """HTML from a string in JSON. Its links and its faults are those of the reply."""

    def __init__(self, reply: Document, html: str) -> None:
        self._reply = reply
        part = _TABLE_PART.search(html)
        if part and part[1].lower() != "table":  # a parser drops these tags outside a table
            html = f"<table>{html}"
        headers = (("content-type", "text/html; charset=utf-8"),)
        body = b"<!doctype html>" + storable(html).encode()
        response = msgspec.structs.replace(reply.response, headers=headers, body=body)
        super().__init__(response, reply.context, reply.source)
        self._override = None

    @property
    def reply(self) -> Document:
        return self._reply

    @property
    def names(self) -> tuple[str, ...]:
        return ()

    def resolve(self, reference: str) -> str | None:
        return self._reply.resolve(reference)

    def decoding_fault(self, text: str, *, is_cut: bool = False) -> str | None:
        return self._reply.decoding_fault(text, is_cut=is_cut)

    def masking_fault(self, text: str, *, is_cut: bool = False) -> str | None:
        return self._reply.masking_fault(text, is_cut=is_cut)


def list_names(files: list[Member]) -> str:
    """List the first files of a zip, for a message."""
    return ", ".join(file.name[:80] for file in files[:_NAMES_SHOWN]) + ", …" * (
        len(files) > _NAMES_SHOWN
    )
