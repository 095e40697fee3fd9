"""The rules of one page's visit: what the browser may ask for, and what its answers mean."""

from __future__ import annotations

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable
from email.message import Message
from functools import cached_property
from urllib.parse import urldefrag, urljoin, urlsplit

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer, Ask, Surroundings
from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.browser.network_log import DATA, Traffic, shown
from thresher.fetch.levels.guard_proxy import GuardProxy
from thresher.model import urls
from thresher.model.capture import REDIRECTS
from thresher.model.charsets import (
    UTF8,
    WESTERN,
    decode,
    detect_encoding,
    is_rightly_utf8,
    is_utf8,
    known_encoding,
)
from thresher.model.mojibake import MojibakeCheck
from thresher.model.request import Pairs

# Gives a response's body, and may stop once that is longer than the number of bytes.
Reader = Callable[[int], Awaitable[bytes]]

RELOADS = 5
EXTRA_BYTES = 100_000_000  # what a page may load in all, beyond max_size
_HTML = ("text/html", "application/xhtml+xml", "")
_UTF_8 = ("Content-Type", "text/html; charset=utf-8")
_DECLARATION = re.compile(rb"<meta\s[^>]{0,200}charset", re.IGNORECASE)
_PAGE_NUMBER = re.compile(r"(page|offset|skip|[?&]start|[?&]p)[=/_-]?[\d{]", re.IGNORECASE)
_OF_THE_WIRE = ("connection", "content-encoding", "content-length", "transfer-encoding")
_THE_BROWSERS = ("accept-encoding", "connection", "content-length", "host", "user-agent")
_THE_PAGES = (*_THE_BROWSERS, "accept", "content-type")


class Visit:
    def __init__(self, ask: Ask, surroundings: Surroundings, guard_proxy: GuardProxy) -> None:
        self.ask, self._surroundings, self.guard_proxy = ask, surroundings, guard_proxy
        self.traffic = Traffic(ask, surroundings, guard_proxy)
        self.outcome: asyncio.Future[Answer | Exception] = asyncio.Future()
        self._deadline = 0.0
        self._waiting_for_turns = 0
        self.owes_a_turn = False  # a list is being scrolled, which may or may not send a request
        self.document: Answer | None = None  # its status and headers, once it has come whole
        self.loads = 0
        self.stays = False  # a new document would now lose the rows that were gathered
        self.tried_to_leave = False
        self._loaded_bytes = 0
        self._url = ""  # as the browser writes it

    @cached_property
    def reads_a_part(self) -> bool:
        """Whether the source names a list's pages one by one, or wants only its newest rows."""
        spec = self._surroundings.spec
        named = f"{self.ask.url} {spec.model_dump_json(include={'start'})}"
        return spec.mode == "append" or bool(_PAGE_NUMBER.search(named))

    @property
    def own_cookies(self) -> dict[str, str]:
        """Those that the source gives, and no site has set."""
        written = (one.partition("=") for one in header(self.ask.headers, "cookie").split(";"))
        return {name.strip(): value for name, _, value in written if name} | {**self.ask.cookies}

    def withholds_cookies(self, url: str) -> bool:
        """A browser sends a cookie to every port of its host, but the source's go to its own."""
        url = re.sub("^ws", "http", url)
        return (
            bool(self.own_cookies)
            and urlsplit(url).hostname == urlsplit(self._url).hostname
            and urls.origin_of(url) != urls.origin_of(self._url)
            and not self._surroundings.owns(url)
        )

    @property
    def deadline(self) -> float:
        return math.inf if self._waiting_for_turns else self._deadline

    @deadline.setter
    def deadline(self, when: float) -> None:
        self._deadline = when

    def renew(self) -> None:
        """Gives what comes next a timeout of its own."""
        self._deadline = time.monotonic() + self.ask.timeout

    async def take_turn(self) -> None:
        """Waits for the host's pace, which is no part of the timeout."""
        began = time.monotonic()
        self._waiting_for_turns += 1
        try:
            await self.ask.take_turn()
        finally:
            self._waiting_for_turns -= 1
            self._deadline += time.monotonic() - began

    def end(self, outcome: Answer | Exception) -> None:
        """The first outcome stands."""
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def result(self) -> Answer:
        if isinstance(outcome := self.outcome.result(), Exception):
            raise outcome
        return outcome

    async def navigation(self, url: str) -> Pairs | None:
        """The headers to add to a request of the main frame, or None if it may not be sent."""
        if self.outcome.done():
            return None
        if self.stays:
            self.tried_to_leave = True
            return None
        self._url = self._url or url
        if url != self._url:
            self.end(Answer(302, (("Location", url),)))
            return None
        if self.loads > RELOADS:
            self.end(FetchError("the page keeps reloading itself", may_pass=False, blocked=True))
            return None
        self.loads += 1
        self.document = None
        self.traffic.start_over()
        if self.loads > 1:
            await self.take_turn()
        else:
            self.ask.on_sent()
        return _without(self.ask.headers, (*_THE_BROWSERS, "cookie"))

    async def own_request(self, url: str, resource: str) -> Pairs | None:
        """The same for any other request."""
        traffic = self.traffic
        if self.outcome.done() or resource in self._surroundings.spec.fetch.browser.block:
            return None
        if resource == "other" and url.endswith("/favicon.ico"):
            return None
        if not self.ask.allows(url):
            self.traffic.disallow(url)
            return None
        if resource == "document" and not await self._may_frame(url):
            return None
        is_for_rows = resource in DATA and traffic.is_the_sites(url) and not traffic.is_ignored(url)
        if self.owes_a_turn and is_for_rows:
            self.owes_a_turn = False
            await self.take_turn()
        return _without(self._surroundings.headers_for(url), _THE_PAGES)

    async def _may_frame(self, url: str) -> bool:
        """The run has read robots.txt for the page's origin, but a frame may be on another."""
        is_elsewhere = urls.origin_of(url) != urls.origin_of(self.ask.url)
        try:
            if not (is_elsewhere and self.traffic.is_in_scope(url)):
                return True
            if await self._surroundings.robots_allow(url):
                return True
            self.traffic.disallow(url)
        except FetchError as error:
            self.traffic.disallow(url, unread=error)
        return False

    def bytes_came(self, url: str, resource: str, more: int, so_far: int) -> None:
        """Raises FetchError if the page loads too much."""
        most, traffic = self.ask.max_size, self.traffic
        self._loaded_bytes += more
        if so_far > most and resource == "page":
            raise failures.too_large(most)
        is_large_data = so_far > most and resource in DATA
        if is_large_data and traffic.is_the_sites(url) and not traffic.is_ignored(url):
            raise errors.loads_too_much(shown(url), most)
        if self._loaded_bytes > most + EXTRA_BYTES:
            raise errors.loads_too_much("all that the page loads", most + EXTRA_BYTES)

    async def document_came(self, status: int, headers: Pairs, read: Reader) -> bool:
        """Whether the browser is to go on with it. If not, the visit has ended."""
        kept, body = _without(headers, _OF_THE_WIRE), b""
        if status in REDIRECTS and (location := header(headers, "location")):
            if urldefrag(urljoin(self._url, location)).url == self._url:
                return True
        elif status not in (204, 205, 304) and header(headers, "content-length") != "0":
            if _is_a_page(headers):
                self.document = Answer(status, (*_without(kept, ("content-type",)), _UTF_8))
                return True
            if len(body := await read(self.ask.max_size)) > self.ask.max_size:
                raise failures.too_large(self.ask.max_size)
        self.end(Answer(status, kept, body))
        return False

    async def data_came(self, order: int, url: str, headers: Pairs, read: Reader) -> bytes:
        """Keeps a response that the source reads."""
        body = await read(self.ask.max_size)
        encoding = detect_encoding(body, _label(headers, body, self.ask.encoding) or UTF8)
        self.traffic.keep(order, url, decode(body, encoding), len(body))
        return body


def lacks_a_charset(headers: Pairs) -> bool:
    content_type = header(headers, "content-type").lower()
    return content_type.startswith("text/html") and "charset" not in content_type


def with_a_charset(headers: Pairs, body: bytes, chosen: str | None = None) -> Pairs:
    """With `fetch.encoding`, or where a page declares none, it is read as at the other levels."""
    if _DECLARATION.search(body) and not chosen:
        return headers
    encoding = _label(headers, body, chosen)
    if encoding is None:
        # What is neither becomes U+FFFD, so that its values are refused and not garbled.
        is_western = not body.isascii() and MojibakeCheck(body, WESTERN).guess == WESTERN
        encoding = WESTERN if is_western else UTF8
    media_type = header(headers, "content-type").partition(";")[0].strip() or "text/html"
    content_type = ("Content-Type", f"{media_type}; charset={encoding.lower()}")
    return (*_without(headers, ("content-type",)), content_type)


def is_undeclared_utf8(body: bytes) -> bool:
    return is_utf8(body) and not _DECLARATION.search(body)


def _label(headers: Pairs, body: bytes, chosen: str | None) -> str | None:
    """The encoding that the user or else the site gives, if any."""
    message = Message()
    message["Content-Type"] = header(headers, "content-type")
    stated = known_encoding(message.get_content_charset(""))
    return chosen if chosen and not is_rightly_utf8(body, stated) else stated


def header(headers: Pairs, name: str) -> str:
    return next((value for key, value in headers if key.lower() == name), "")


def _without(headers: Pairs, names: tuple[str, ...]) -> Pairs:
    return tuple(pair for pair in headers if pair[0].lower() not in names)


def _is_a_page(headers: Pairs) -> bool:
    is_a_download = header(headers, "content-disposition").lower().startswith("attachment")
    media_type = header(headers, "content-type").partition(";")[0].strip().lower()
    return media_type in _HTML and not is_a_download
