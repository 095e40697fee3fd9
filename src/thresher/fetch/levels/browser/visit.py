"""The rules of one page's visit: what the browser may ask for, and what its answers mean."""

from __future__ import annotations

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable
from functools import cached_property
from urllib.parse import urldefrag, urljoin, urlsplit

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer, Ask, Surroundings
from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.browser.network_log import NetworkLog, display_url
from thresher.fetch.levels.guard_proxy import GuardProxy
from thresher.fetch.levels.script import BrowserLogin
from thresher.model import urls
from thresher.model.capture import REDIRECTS, THROTTLING
from thresher.model.charsets import (
    UTF8,
    WESTERN,
    decode,
    detect_encoding,
    header_encoding,
    is_utf8,
    override_encoding,
)
from thresher.model.mojibake import MojibakeCheck
from thresher.model.request import Pairs

# Gives a response's body, and may stop once that is longer than `max_size`.
Reader = Callable[[], Awaitable[bytes]]

RELOADS = 5
MAX_PAGES = 50  # that one visit's steps may lead through, redirects included
EXTRA_BYTES = 100_000_000  # what a page may load in all, beyond max_size
_HTML = ("text/html", "application/xhtml+xml", "")
_UTF_8 = ("Content-Type", "text/html; charset=utf-8")
_DECLARATION = re.compile(rb"<meta\s[^>]{0,200}charset", re.IGNORECASE)
_PAGE_NUMBER = re.compile(r"(page|offset|skip|[?&]start|[?&]p)[=/_-]?[\d{]", re.IGNORECASE)
_WIRE_HEADERS = ("connection", "content-encoding", "content-length", "transfer-encoding")
_BROWSER_HEADERS = ("accept-encoding", "connection", "content-length", "host", "user-agent")
_PAGE_HEADERS = (*_BROWSER_HEADERS, "accept", "content-type")


class Visit:
    """The state of one page's load, and the rules for each request and response in it."""

    def __init__(
        self,
        ask: Ask,
        surroundings: Surroundings,
        guard_proxy: GuardProxy,
        login: BrowserLogin | None,
    ) -> None:
        self.login = login  # the session's, if a browser made it
        self.ask, self._surroundings, self.guard_proxy = ask, surroundings, guard_proxy
        self.network = NetworkLog(ask, surroundings, guard_proxy)
        self.outcome: asyncio.Future[Answer | Exception] = asyncio.Future()
        self._deadline = 0.0
        self._waiting_for_turns = 0
        # A list is being scrolled, which may or may not send a request.
        self.pace_next_request = False
        self.document: Answer | None = None  # its status and headers, once it has come whole
        self.loads = 0
        self.blocks_navigation = False  # a new document would now lose the rows that were gathered
        self.tried_to_leave = False
        self._loaded_bytes = 0
        self._url = ""  # as the browser writes it
        self.timeout = ask.timeout  # or a step's own
        self.parsed, self.loaded_at = -1, 0.0  # which of its loads came that far, and when
        self.follows_navigation = False  # steps are under way, and may lead to another page
        self.may_end_on_a_file = False  # no step is left that needs a page
        self.navigation_error: FetchError | None = None  # why a step did not get where it led
        self.visited: list[str] = []
        self._left: tuple[Answer | None, int] = (None, 0)  # the page that stays if no other comes

    @cached_property
    def reads_part_of_list(self) -> bool:
        """Whether the source names a list's pages one by one, or wants only new rows."""
        spec = self._surroundings.spec
        named = f"{self.ask.url} {spec.model_dump_json(include={'start'})}"
        return spec.mode == "append" or bool(_PAGE_NUMBER.search(named))

    @property
    def is_parsed(self) -> bool:
        """Whether the page has a whole document, and is not on its way to another."""
        return self.document is not None and self.parsed == self.loads

    @property
    def has_moved(self) -> bool:
        """Whether a step, or a login's redirect, has led on from the first document."""
        return len(self.visited) > 1

    @property
    def is_signed_out(self) -> bool:
        """Whether the site has refused the page's scripts with a 401, and they have given up."""
        if not self.login:
            return False
        calls = [call for call in self.network.calls if call.is_required and self.owns(call.url)]
        last_tries = {call.url: call for call in calls}.values()
        return all(call.ended for call in calls) and any(call.status == 401 for call in last_tries)

    def owns(self, url: str) -> bool:
        """Return True if the source's credentials may go to a URL."""
        return urls.is_web(url) and self._surroundings.owns(url)

    @property
    def own_cookies(self) -> dict[str, str]:
        """The cookies that the source gives, and that no site has set."""
        written = (pair.partition("=") for pair in header(self.ask.headers, "cookie").split(";"))
        return {name.strip(): value for name, _, value in written if name} | {**self.ask.cookies}

    def withholds_cookies(self, url: str) -> bool:
        """Return True for another port of the page's host that may not see its cookies.

        A browser would send a cookie to every port.
        """
        url = re.sub("^ws", "http", url)
        return (
            bool(self.own_cookies)
            and urlsplit(url).hostname == urlsplit(self._url).hostname
            and urls.origin_of(url) != urls.origin_of(self._url)
            and not self._surroundings.owns(url)
        )

    @property
    def deadline(self) -> float:
        """When the present wait times out, on the monotonic clock. Never, while it is paced."""
        return math.inf if self._waiting_for_turns else self._deadline

    def reset_deadline(self) -> None:
        """Give what comes next a timeout of its own."""
        self._deadline = time.monotonic() + self.timeout

    async def take_turn(self) -> None:
        """Wait for the host's pace, which is no part of the timeout."""
        began = time.monotonic()
        self._waiting_for_turns += 1
        try:
            await self.ask.take_turn()
        finally:
            self._waiting_for_turns -= 1
            self._deadline += time.monotonic() - began

    def end(self, outcome: Answer | Exception) -> None:
        """Give the visit its outcome, unless it has one."""
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def result(self) -> Answer:
        """Return the answer that the visit ended with, or raise its error."""
        if isinstance(outcome := self.outcome.result(), Exception):
            raise outcome
        return outcome

    async def on_request(self, url: str, resource: str, *, is_main: bool) -> Pairs | None:
        """Return the headers to add to a request, or None to refuse it."""
        if self.outcome.done():
            return None
        return await (self._on_navigation(url) if is_main else self._on_subrequest(url, resource))

    async def _on_navigation(self, url: str) -> Pairs | None:
        if self.blocks_navigation:
            self.tried_to_leave = True
            return None
        if self.follows_navigation and self.visited:
            return await self._follow(url)
        self._url = self._url or url
        self.visited = [self._url]
        if url != self._url:
            self.end(Answer(302, (("Location", url),)))
            return None
        if self.loads > RELOADS:
            self.end(FetchError("the page keeps reloading itself", may_pass=False, blocked=True))
            return None
        self.loads += 1
        self.document = None
        self.network.reset()
        if self.loads > 1:
            await self.take_turn()
        else:
            self.ask.on_sent()
        return _without(self.ask.headers, (*_BROWSER_HEADERS, "cookie"))

    async def _follow(self, url: str) -> Pairs | None:
        """Let a step lead to a URL, at the host's pace, unless the source may not go there."""
        if self.document:
            self._left = (self.document, self.loads)
        self.document, self.loads = None, self.loads + 1
        try:
            await self._check_step_target(url)
        except FetchError as error:
            self._stay(error)
            return None
        self.visited.append(url)
        self.pace_next_request = False
        await self.take_turn()
        is_same_origin = urls.origin_of(url) == urls.origin_of(self._url)
        headers = self.ask.headers if is_same_origin else self._surroundings.headers_for(url)
        return _without(headers, (*_BROWSER_HEADERS, "cookie", "content-type"))

    async def _check_step_target(self, url: str) -> None:
        script = self.ask.script
        assert script
        why = script.refusal(url)
        if not (why or script.login):  # which no login is held to
            is_elsewhere = urls.origin_of(url) != urls.origin_of(self._url)
            may = self.ask.allows(url) and (
                not is_elsewhere or await self._surroundings.robots_allow(url)
            )
            why = None if may else "robots.txt disallows, or whose host is blocked"
        if why:
            raise FetchError(f"it leads to {display_url(url)}, which {why}", may_pass=False)
        if len(self.visited) > MAX_PAGES:
            raise FetchError(f"the steps lead through over {MAX_PAGES} addresses", may_pass=False)

    def _stay(self, error: FetchError | None) -> None:
        """Keep the page that a step was to leave."""
        self.document, self.loads = self._left
        self.navigation_error = self.navigation_error or error

    def _judge_step_target(self, status: int, *, is_page: bool) -> bool:
        """Note any error in a step's response. Return False if that is to end the visit."""
        url, script = display_url(self.visited[-1]), self.ask.script
        is_login = bool(script and script.login)
        if status in THROTTLING or (status in (401, 403) and not is_login):
            return False  # it says something of the session or the host, and not of the step
        if status >= (500 if is_login else 400):
            reason = f"it leads to {url}, which answered HTTP {status}"
            self.navigation_error = FetchError(reason, may_pass=status >= 500)
        elif not (is_page or is_login or status in (204, 205)):
            if self.may_end_on_a_file:
                return False
            reason = f"it leads to {url}, which is no page. Only the last step may"
            self.navigation_error = FetchError(reason, may_pass=False)
        return True

    async def _on_subrequest(self, url: str, resource: str) -> Pairs | None:
        if resource in self._surroundings.spec.fetch.browser.block:
            return None
        if resource == "other" and url.endswith("/favicon.ico"):
            return None
        if not self.ask.allows(url):
            self.network.disallow(url)
            return None
        if resource == "document" and not await self._may_frame(url):
            return None
        is_step_in_frame = resource == "document" and self.follows_navigation
        if self.pace_next_request and (is_step_in_frame or self.network.is_own_data(url, resource)):
            self.pace_next_request = False
            await self.take_turn()
        headers = _without(self._surroundings.headers_for(url), _PAGE_HEADERS)
        token = self.login and self.login.credential  # the page sends its own, which it may renew
        return tuple(pair for pair in headers if pair[1] != token)

    async def _may_frame(self, url: str) -> bool:
        """Check robots.txt for a frame on another origin. The run has read only the page's."""
        is_elsewhere = urls.origin_of(url) != urls.origin_of(self.ask.url)
        try:
            if not (is_elsewhere and self.network.is_in_scope(url)):
                return True
            if await self._surroundings.robots_allow(url):
                return True
            self.network.disallow(url)
        except FetchError as error:
            self.network.disallow(url, unread=error)
        return False

    def on_bytes(self, url: str, resource: str, more: int, so_far: int) -> None:
        """Count bytes that have arrived. Raises FetchError if the page loads too much."""
        limit = self.ask.max_size
        self._loaded_bytes += more
        if so_far > limit and resource == "page":
            raise failures.too_large(limit)
        if so_far > limit and self.network.is_own_data(url, resource):
            raise errors.loads_too_much(display_url(url), limit)
        if self._loaded_bytes > limit + EXTRA_BYTES:
            raise errors.loads_too_much("all that the page loads", limit + EXTRA_BYTES)

    async def on_document(self, status: int, headers: Pairs, read: Reader) -> bool:
        """Return True if the browser is to go on with the main response. If not, end the visit."""
        kept = _without(headers, _WIRE_HEADERS)
        location = header(headers, "location") if status in REDIRECTS else ""
        if location and (
            self.follows_navigation or urldefrag(urljoin(self._url, location)).url == self._url
        ):
            return True
        is_empty = status in (204, 205, 304) or header(headers, "content-length") == "0"
        has_body = not (location or is_empty)
        is_page = has_body and _is_page(headers)
        if self.has_moved:
            if not self._judge_step_target(status, is_page=is_page):
                is_page = False
            elif not is_page:
                self._stay(None)
                return False
            self.network.reset()
        if is_page:
            self.document = Answer(status, (*_without(kept, ("content-type",)), _UTF_8))
            return True
        if len(body := await read() if has_body else b"") > self.ask.max_size:
            raise failures.too_large(self.ask.max_size)
        self.end(Answer(status, kept, body, self.visited[-1] if self.has_moved else None))
        return False

    async def on_data(self, order: int, url: str, headers: Pairs, read: Reader) -> bytes:
        """Read and keep a response that the source reads, and return its body."""
        body = await read()
        encoding = detect_encoding(body, _label(headers, body, self.ask.encoding) or UTF8)
        self.network.keep_response(order, url, decode(body, encoding), len(body))
        return body


def lacks_charset(headers: Pairs) -> bool:
    """Return True if the headers are those of HTML, and name no charset."""
    content_type = header(headers, "content-type").lower()
    return content_type.startswith("text/html") and "charset" not in content_type


def with_charset(headers: Pairs, body: bytes, chosen: str | None = None) -> Pairs:
    """Return the headers with the charset that other levels would read the page in."""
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
    """Return True if a page is valid UTF-8, and has no meta tag for its charset."""
    return is_utf8(body) and not _DECLARATION.search(body)


def _label(headers: Pairs, body: bytes, chosen: str | None) -> str | None:
    """Return the encoding that the user or else the site gives, if any."""
    stated = header_encoding(header(headers, "content-type"))
    return override_encoding(chosen, body, stated) or stated


def header(headers: Pairs, name: str) -> str:
    """Return the value of the first header with this lower-case name, or ""."""
    return next((value for key, value in headers if key.lower() == name), "")


def _without(headers: Pairs, names: tuple[str, ...]) -> Pairs:
    return tuple(pair for pair in headers if pair[0].lower() not in names)


def _is_page(headers: Pairs) -> bool:
    is_a_download = header(headers, "content-disposition").lower().startswith("attachment")
    media_type = header(headers, "content-type").partition(";")[0].strip().lower()
    return media_type in _HTML and not is_a_download
