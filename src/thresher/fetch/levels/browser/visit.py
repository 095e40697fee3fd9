"""The rules of one page's visit: what the browser may ask for, and what its answers mean."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from email.message import Message
from typing import TYPE_CHECKING
from urllib.parse import urldefrag, urljoin

from thresher.fetch.failures import REDIRECTS, FetchError
from thresher.fetch.gate import Gate
from thresher.fetch.levels.base import Answer, Ask, Surroundings
from thresher.fetch.levels.browser import reasons
from thresher.fetch.levels.browser.traffic import Traffic
from thresher.model.request import Pairs

if TYPE_CHECKING:
    from playwright._impl._api_structures import SetCookieParam

# Gives a response's body, and may stop once that is longer than the number of bytes.
Reader = Callable[[int], Awaitable[bytes]]

RELOADS = 5
_HTML = ("text/html", "application/xhtml+xml", "")
_UTF_8 = ("Content-Type", "text/html; charset=utf-8")
_OF_THE_WIRE = ("connection", "content-encoding", "content-length", "transfer-encoding")
_THE_BROWSERS = ("accept-encoding", "connection", "content-length", "host", "user-agent")
_THE_PAGES = (*_THE_BROWSERS, "accept", "content-type")


class Visit:
    def __init__(self, ask: Ask, surroundings: Surroundings, gate: Gate) -> None:
        self.ask, self._surroundings, self.gate = ask, surroundings, gate
        self.traffic = Traffic(ask, gate)
        self.outcome: asyncio.Future[Answer | Exception] = asyncio.Future()
        self.deadline = 0.0
        self.document: Answer | None = None  # its status and headers, once it has come whole
        self.loads = 0
        self.stays = False  # a new document would now lose the rows that were gathered
        self.tried_to_leave = False
        self._url = ""  # as the browser writes it

    def end(self, outcome: Answer | Exception) -> None:
        """The first outcome stands."""
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def result(self) -> Answer:
        if isinstance(outcome := self.outcome.result(), Exception):
            raise outcome
        return outcome

    def cookies(self) -> list[SetCookieParam]:
        """For the tab's jar, since a browser writes the Cookie header itself."""
        written = header(self.ask.headers, "cookie").split(";")
        pairs = {one.partition("=")[0].strip(): one.partition("=")[2] for one in written if one}
        url = urljoin(self.ask.url, "/")
        return [
            {"name": k, "value": v, "url": url} for k, v in (pairs | {**self.ask.cookies}).items()
        ]

    async def navigation(self, url: str) -> Pairs | None:
        """The headers to add to a request of the main frame, or None if it may not be sent."""
        if self.outcome.done():
            return None
        if self.stays:
            self.tried_to_leave = True
            return None
        self._url = self._url or url
        if url != self._url:
            before = self.document.headers if self.document else ()
            cookies = [pair for pair in before if pair[0].lower() == "set-cookie"]
            self.end(Answer(302, (("Location", url), *cookies)))
            return None
        if self.loads > RELOADS:
            self.end(FetchError("the page keeps reloading itself", may_pass=False, blocked=True))
            return None
        self.loads += 1
        self.document = None
        self.traffic.start_over()
        if self.loads > 1:
            left, self.deadline = self.deadline - time.monotonic(), float("inf")
            await self.ask.take_turn()
            self.deadline = time.monotonic() + left
        else:
            self.ask.on_sent()
        return _without(self.ask.headers, (*_THE_BROWSERS, "cookie"))

    def own_request(self, url: str, resource: str) -> Pairs | None:
        """The same for any other request."""
        if self.outcome.done() or resource in self._surroundings.spec.fetch.browser.block:
            return None
        if resource == "other" and url.endswith("/favicon.ico"):
            return None
        if not self.ask.allows(url):
            self.traffic.disallow(url)
            return None
        return _without(self._surroundings.headers_for(url), _THE_PAGES)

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
                raise reasons.too_large(self.ask.max_size)
        self.end(Answer(status, kept, body))
        return False

    async def data_came(self, order: int, url: str, headers: Pairs, read: Reader) -> bytes:
        """Keeps a response that the source reads."""
        body = await read(self.ask.max_size)
        message = Message()
        message["Content-Type"] = header(headers, "content-type")
        try:
            text = body.decode(message.get_content_charset("utf-8"), "replace")
        except LookupError:
            text = body.decode(errors="replace")
        self.traffic.keep(order, url, text.removeprefix("\ufeff"), len(body))
        return body


def header(headers: Pairs, name: str) -> str:
    return next((value for key, value in headers if key.lower() == name), "")


def _without(headers: Pairs, names: tuple[str, ...]) -> Pairs:
    return tuple(pair for pair in headers if pair[0].lower() not in names)


def _is_a_page(headers: Pairs) -> bool:
    is_a_download = header(headers, "content-disposition").lower().startswith("attachment")
    media_type = header(headers, "content-type").partition(";")[0].strip().lower()
    return media_type in _HTML and not is_a_download
