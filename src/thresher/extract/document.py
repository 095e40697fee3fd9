"""A response with its JSON, its links and the files in it, each read when first needed."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.parse import quote_from_bytes

import msgspec

from thresher.extract import json_bodies, jsondata, zips
from thresher.extract.body import BadPage as BadPage
from thresher.extract.body import Body
from thresher.extract.jsonld import Graph
from thresher.extract.lazy_property import lazy_property
from thresher.extract.markup import Markup, Node
from thresher.extract.scripts import nuxt
from thresher.extract.scripts.javascript import Script
from thresher.extract.scripts.values import Unknown, known
from thresher.model import charsets, limits, urls
from thresher.model.capture import RESPONSE, Response
from thresher.model.charsets import UTF8
from thresher.model.compression import GZIP_MAGIC
from thresher.model.context import NO_CONTEXT, Context
from thresher.model.errors import Unreadable
from thresher.model.jsontext import storable
from thresher.model.secrets import SPELLED, disarm
from thresher.source.source import Source, url_matches

_NOTES = re.compile(
    r"(^|/)(read.?me|licen[cs]e|copying|notice)(\.(txt|rst|rtf|html?|pdf|docx?))?$"
    r"|\.(md|md5|sha\d+)$",
    re.IGNORECASE,
)
_TYPES = {"json": "application/json", "xml": "application/xml", "html": "text/html"}
_TYPES |= {"htm": "text/html", "csv": "text/csv", "tsv": "text/tab-separated-values"}
_TABLE_PART = re.compile(r"<(table|tr|td|th|tbody|thead)[\s>]", re.IGNORECASE)
_FRAGMENTS_KEPT = 16
_NAMES_SHOWN = 20

T = TypeVar("T")


def base_resolver(base: str) -> Callable[[str], str | None]:
    """Return a resolver for a base URL that a page states. Raise BadPage if it is too long.

    Each of the page's links would hold a copy of it.
    """
    if len(base) > limits.URL_LENGTH:
        raise BadPage(f"the page's base URL is over {limits.URL_LENGTH:,} characters", base[:200])
    return urls.resolver(base)


class Document(Body):
    """One response, ready to be read."""

    def __init__(
        self, response: Response, context: Context = NO_CONTEXT, source: Source | None = None
    ) -> None:
        super().__init__(response, source)
        self.context = context
        self._embedded: dict[Any, Any] = {}
        self._graphs: dict[Node, Graph] = {}

    @lazy_property
    def fetched_at(self) -> datetime:
        """When the response came. Relative dates count from it."""
        return datetime.fromtimestamp(self.response.fetched_at, UTC)

    @lazy_property
    def is_json(self) -> bool:
        """As `holds_json`, but False for a web page that only starts as JSON does."""
        with suppress(BadPage):
            return self.holds_json and self.json is not None
        return self.format == "json"

    @property
    def is_json_lines(self) -> bool:
        """True if the body is JSON lines. Raises BadPage if it is not JSON at all."""
        return type(self.json) is json_bodies.Lines

    @lazy_property
    def written_json(self) -> Any:
        """The body as JSON, JSON lines or JSONP. Raises BadPage if it is none of them."""
        self._check_is_text()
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
        found += [self.json] if "json" in vars(self) else []
        return [data.names if isinstance(data, Script) else data for data in found]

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
        return _Fragment(self.reply, *self._parse_fragment(html))

    @lazy_property
    def html_in_json(self) -> str:
        """The HTML in all the strings of the body, if that is JSON. Raises BadPage."""
        return jsondata.html_in(self.json) if self.is_json and self._starts_as_json else ""

    @lazy_property
    def _parse_fragment(self) -> Callable[[str], tuple[bytes, Markup]]:
        return lru_cache(_FRAGMENTS_KEPT)(_parse_fragment)

    @lazy_property
    def files(self) -> "list[Member] | None":
        """The files in the body, or None if it is not a zip of files. Raises BadPage."""
        if not zips.is_archive(self.response.body):
            return None
        try:
            entries = zips.unzip(self.response.body)
        except zips.BadZip as error:
            raise BadPage(str(error)) from error
        return [Member(self, name, body, entries=entries) for name, body in entries]

    @property
    def data_files(self) -> "list[Member]":
        """A zip's files without its README, licence and checksums, unless it has no others."""
        files = self.files or []
        return [file for file in files if not _NOTES.search(file.name)] or files

    @property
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

    def _check_is_text(self) -> None:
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
        url = from_page(disarm(base, self.spelled_variables)) if base else None
        return base_resolver(url) if url and urls.is_web(url) else from_page

    @lazy_property
    def spelled_variables(self) -> list[str]:
        """The variables whose `${NAME}` in this page is the site's own text, and no secret."""
        return (self.response.header(SPELLED.lower()) or "").split()

    def resolve(self, reference: str, *, is_scraped: bool = True) -> str | None:
        """Return a link's absolute URL as a browser would resolve it, or None if it is invalid."""
        if "$" in reference and is_scraped:
            reference = disarm(reference, self.spelled_variables)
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

    def __init__(
        self,
        archive: Document,
        name: str,
        body: bytes,
        type: str | None = None,
        entries: Sequence[tuple[str, bytes]] = (),
    ) -> None:
        # It does not keep `archive`, as a cycle would hold their memory until a full collection.
        self.name, self._entries = storable(name), entries
        own = ("content-type", type or _TYPES.get(name.rpartition(".")[2].lower(), ""))
        headers = (own, *archive.response.headers)  # the first of a name counts
        response = msgspec.structs.replace(archive.response, headers=headers, body=body)
        super().__init__(response, archive.context, archive.source)

    @lazy_property
    def siblings(self) -> "list[Member]":
        """All the files of its zip."""
        return [Member(self, name, body, entries=self._entries) for name, body in self._entries]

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

    def __init__(self, reply: Document, body: bytes, markup: Markup) -> None:
        headers = (("content-type", "text/html; charset=utf-8"),)
        response = msgspec.structs.replace(reply.response, headers=headers, body=body)
        super().__init__(response, reply.context, reply.source)
        self._reply, self.markup, self._override = reply, markup, None

    @property
    def reply(self) -> Document:
        return self._reply

    @property
    def names(self) -> tuple[str, ...]:
        return ()

    def resolve(self, reference: str, *, is_scraped: bool = True) -> str | None:
        return self._reply.resolve(reference, is_scraped=is_scraped)

    def decoding_fault(self, text: str, *, is_cut: bool = False) -> str | None:
        return self._reply.decoding_fault(text, is_cut=is_cut)

    def masking_fault(self, text: str, *, is_cut: bool = False) -> str | None:
        return self._reply.masking_fault(text, is_cut=is_cut)


def _parse_fragment(html: str) -> tuple[bytes, Markup]:
    part = _TABLE_PART.search(html)
    is_bare = part and part[1].lower() != "table"  # a parser drops such tags outside a table
    body = storable(f"<!doctype html>{'<table>' if is_bare else ''}{html}").encode()
    return body, Markup(body, UTF8, xml=False)


def list_names(files: list[Member]) -> str:
    """List the first files of a zip, for a message."""
    more = ", …" if files[_NAMES_SHOWN:] else ""
    return ", ".join(file.name[:80] for file in files[:_NAMES_SHOWN]) + more
