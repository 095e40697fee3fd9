"""Puts each of a tab's requests to its visit's rules, in the way that the engine allows."""

from __future__ import annotations

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.browser import reasons
from thresher.fetch.levels.browser.traffic import DATA
from thresher.fetch.levels.browser.visit import Visit, header
from thresher.model.request import Pairs

if TYPE_CHECKING:
    from playwright.async_api import CDPSession, Page, Request, Response, Route

_PIECE = 1_000_000


def is_harmless(header: str) -> bool:
    """Whether it may follow a redirect. Cookies go by the jar, which keeps them to their host."""
    return header.lower().startswith(("accept", "cookie", "if-", "referer", "user-agent"))


async def by_devtools(page: Page, visit: Visit) -> None:
    """Chromium pauses at each hop of a redirect, and adds a header to that hop alone."""
    session = await page.context.new_cdp_session(page)
    tree = await session.send("Page.getFrameTree")
    devtools = _Devtools(session, tree["frameTree"]["frame"]["id"], visit)
    session.on("Fetch.requestPaused", devtools.paused)
    session.on("Fetch.authRequired", devtools.asked_for_a_password)
    session.on("Network.responseReceivedExtraInfo", devtools.raw_headers_came)
    session.on("Network.dataReceived", devtools.bytes_came)
    await session.send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0})
    await session.send("Fetch.enable", {"handleAuthRequests": True})


class _Devtools:
    def __init__(self, session: CDPSession, main_frame: str, visit: Visit) -> None:
        self._session, self._main_frame, self._visit = session, main_frame, visit
        self._numbers = count()
        self._order: dict[str, int] = {}
        self._set_cookies: dict[str, list[str]] = {}
        self._document_id: str | None = None
        self._received = 0

    def raw_headers_came(self, event: dict[str, Any]) -> None:
        lines = header(tuple(event["headers"].items()), "set-cookie")
        self._set_cookies[event["requestId"]] = lines.splitlines()

    def bytes_came(self, event: dict[str, Any]) -> None:
        if event["requestId"] == self._document_id:
            self._received += event["dataLength"]
            if self._received > (most := self._visit.ask.max_size):
                self._visit.end(reasons.too_large(most))

    async def paused(self, event: dict[str, Any]) -> None:
        is_main = event["resourceType"] == "Document" and event["frameId"] == self._main_frame
        is_back = "responseStatusCode" in event or "responseErrorReason" in event
        with _reporting(self._visit):
            await (self._response if is_back else self._request)(event, is_main)

    async def asked_for_a_password(self, event: dict[str, Any]) -> None:
        with _reporting(self._visit):
            answer = {"response": "CancelAuth"}
            await self._tell("continueWithAuth", event, authChallengeResponse=answer)

    async def _request(self, event: dict[str, Any], is_main: bool) -> None:
        visit, request = self._visit, event["request"]
        url, resource = request["url"], event["resourceType"].lower()
        added = await visit.navigation(url) if is_main else visit.own_request(url, resource)
        if added is None:
            await self._refuse(event, is_main)
            return
        changes: dict[str, Any] = {}
        if added:
            changes["headers"] = _entries(tuple(_merged(request["headers"], added).items()))
        if is_main and visit.ask.method == "POST" and visit.loads == 1:
            changes |= {"method": "POST", "postData": b64encode(visit.ask.body).decode()}
        is_data = resource in DATA and request["method"] != "OPTIONS"
        if is_main or (is_data and visit.traffic.is_wanted(url)):
            changes["interceptResponse"] = True
            self._order[event["requestId"]] = next(self._numbers)
        try:
            await self._tell("continueRequest", event, **changes)
        except Exception as error:
            if "Invalid header" in str(error) or "Unsafe header" in str(error):
                raise reasons.unsendable() from None
            raise

    async def _response(self, event: dict[str, Any], is_main: bool) -> None:
        status, order = (
            event.get("responseStatusCode", 0),
            self._order.pop(event["requestId"], None),
        )
        if is_main and status:
            await self._document(event, status)
        elif order is not None and 200 <= status < 300 and status not in (204, 205):
            await self._data(event, status, order)
        else:
            await self._tell("continueRequest", event)

    async def _document(self, event: dict[str, Any], status: int) -> None:
        self._document_id, self._received = event.get("networkId"), 0
        headers = (*_headers(event), *await self._cookies_set(event))
        if await self._visit.document_came(status, headers, partial(self._read, event)):
            await self._tell("continueRequest", event)
        else:
            await self._refuse(event, is_main=True)

    async def _cookies_set(self, event: dict[str, Any]) -> Pairs:
        """A paused response has none. They come in an event of their own, at about that time."""
        for _ in range(200):
            if (lines := self._set_cookies.pop(event.get("networkId", ""), None)) is not None:
                return tuple(("Set-Cookie", line) for line in lines)
            await asyncio.sleep(0.01)
        return ()

    async def _data(self, event: dict[str, Any], status: int, order: int) -> None:
        url, headers, read = event["request"]["url"], _headers(event), partial(self._read, event)
        try:
            body = await self._visit.data_came(order, url, headers, read)
        except FetchError as error:
            if error.reason != reasons.CUT_SHORT:
                raise
            await self._tell("failRequest", event, errorReason="ConnectionClosed")
        else:
            await self._tell(
                "fulfillRequest",
                event,
                responseCode=status,
                responsePhrase="OK",
                responseHeaders=_entries(headers),
                body=b64encode(body).decode(),
            )

    async def _read(self, event: dict[str, Any], most: int) -> bytes:
        stream = {"handle": (await self._tell("takeResponseBodyAsStream", event))["stream"]}
        body, is_over = bytearray(), False
        while len(body) <= most and not is_over:
            size = min(_PIECE, most + 1 - len(body))
            piece = await self._session.send("IO.read", stream | {"size": size})
            data, is_over = piece["data"], piece["eof"]
            body += b64decode(data) if piece.get("base64Encoded") else data.encode()
        await self._session.send("IO.close", stream)
        # The stream ends in the same way when the connection breaks.
        headers = _headers(event)
        length = "" if header(headers, "content-encoding") else header(headers, "content-length")
        is_expected = length.isdecimal() and event["request"]["method"] != "HEAD"
        if is_over and is_expected and len(body) < int(length):
            raise FetchError(reasons.CUT_SHORT, may_pass=True)
        return bytes(body)

    async def _refuse(self, event: dict[str, Any], is_main: bool) -> None:
        # An aborted navigation leaves the page as it is. Any other shows an error page.
        reason = "Aborted" if is_main else "BlockedByClient"
        await self._tell("failRequest", event, errorReason=reason)

    async def _tell(self, command: str, event: dict[str, Any], **details: Any) -> dict[str, Any]:
        details["requestId"] = event["requestId"]
        return await self._session.send(f"Fetch.{command}", details)


async def by_routes(page: Page, visit: Visit) -> None:
    """For Firefox. It follows a redirect unasked, with any added header, so none is a secret."""
    numbers = count()
    order: dict[Request, int] = {}

    def is_main(request: Request) -> bool:
        return request.is_navigation_request() and request.frame == page.main_frame

    async def decide(route: Route, request: Request) -> None:
        with _reporting(visit):
            url, resource = request.url, request.resource_type
            added = (
                await visit.navigation(url)
                if is_main(request)
                else visit.own_request(url, resource)
            )
            if added is None:
                await route.abort("aborted")
                return
            if resource in DATA:
                order[request] = next(numbers)
            harmless = tuple(pair for pair in added if is_harmless(pair[0]))
            await route.continue_(headers=_merged(request.headers, harmless) if harmless else None)

    async def answered(response: Response) -> None:
        async def read(most: int) -> bytes:
            return await response.body()

        request, traffic = response.request, visit.traffic
        with _reporting(visit):
            is_data = request.resource_type in DATA and response.ok
            if is_main(request):
                pairs = tuple((one["name"], one["value"]) for one in await response.headers_array())
                await visit.document_came(response.status, pairs, read)
            elif is_data and traffic.is_wanted(request.url):
                place = order.pop(request) if request in order else next(numbers)
                traffic.unread += 1  # and stays so if the body cannot be read
                await visit.data_came(place, request.url, tuple(response.headers.items()), read)
                traffic.unread -= 1

    page.on("response", answered)
    await page.route("**/*", decide)


@contextmanager
def _reporting(visit: Visit) -> Iterator[None]:
    """An event's handler has no caller. The browser's errors only say that a request is gone."""
    try:
        yield
    except Exception as error:
        if not reasons.is_the_browsers(error):
            visit.end(error)


def _merged(headers: Mapping[str, str], added: Pairs) -> dict[str, str]:
    names = {name.lower() for name, _ in added}
    return {k: v for k, v in headers.items() if k.lower() not in names} | dict(added)


def _headers(event: dict[str, Any]) -> Pairs:
    pairs = [(one["name"], one["value"]) for one in event.get("responseHeaders", ())]
    return tuple(pair for pair in pairs if pair[0].lower() != "set-cookie")


def _entries(headers: Pairs) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in headers]
