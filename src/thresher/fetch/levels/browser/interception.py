"""Intercepts a tab's requests and responses for its Visit, by DevTools or Playwright's routes."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer
from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.browser.network_log import DATA_REQUESTS
from thresher.fetch.levels.browser.visit import (
    Visit,
    header,
    is_undeclared_utf8,
    lacks_charset,
    with_charset,
)
from thresher.model.reasons import FailureKind
from thresher.model.request import Pairs

if TYPE_CHECKING:
    from playwright.async_api import CDPSession, Page, Request, Response, Route, WebSocketRoute

CHANGES_COOKIES_SINCE = 145  # an older Chromium ignores a Cookie header that it is given
_PIECE = 1_000_000
# Stands in for an image, whose failure would have the page swap its URL for a placeholder's.
_PIXEL = b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


def is_harmless_header(header: str) -> bool:
    """Return True if a header may follow a redirect. The jar keeps cookies to their host."""
    return header.lower().startswith(("accept", "cookie", "if-", "referer", "user-agent"))


async def intercept_with_devtools(page: Page, visit: Visit) -> None:
    """Intercept in Chromium, which pauses at each redirect and adds headers to one hop."""
    session = await page.context.new_cdp_session(page)
    tree = await session.send("Page.getFrameTree")
    devtools = _DevtoolsInterceptor(session, tree["frameTree"]["frame"]["id"], visit)
    if visit.own_cookies:
        await page.route_web_socket(visit.withholds_cookies, devtools.refuse_socket)
    session.on("Fetch.requestPaused", devtools.paused)
    session.on("Fetch.authRequired", devtools.on_auth_required)
    session.on("Network.responseReceived", devtools.on_head)
    session.on("Network.dataReceived", devtools.on_bytes)
    await session.send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0})
    await session.send("Fetch.enable", {"handleAuthRequests": True})


class _DevtoolsInterceptor:
    def __init__(self, session: CDPSession, main_frame: str, visit: Visit) -> None:
        self._session, self._main_frame, self._visit = session, main_frame, visit
        self._numbers = count()
        self._order: dict[str, int] = {}
        self._bodies: dict[str, tuple[str, str, int]] = {}  # the URL, the resource, bytes so far
        self._asks_again = False

    def on_head(self, event: dict[str, Any]) -> None:
        resource = event["type"].lower()
        is_main = resource == "document" and event.get("frameId") == self._main_frame
        url = event["response"]["url"]
        self._bodies[event["requestId"]] = (url, "page" if is_main else resource, 0)

    def on_bytes(self, event: dict[str, Any]) -> None:
        id, more = event["requestId"], event["dataLength"]
        url, resource, before = self._bodies.get(id, ("", "other", 0))
        self._bodies[id] = (url, resource, before + more)
        with _reporting(self._visit):
            self._visit.on_bytes(url, resource, more, before + more)

    async def paused(self, event: dict[str, Any]) -> None:
        is_main = event["resourceType"] == "Document" and event["frameId"] == self._main_frame
        is_back = "responseStatusCode" in event or "responseErrorReason" in event
        with _reporting(self._visit):
            await (self._response if is_back else self._request)(event, is_main)

    async def on_auth_required(self, event: dict[str, Any]) -> None:
        """Give the guard proxy its password. A site gets none."""
        proxy, answer = self._visit.guard_proxy, {"response": "CancelAuth"}
        if event["authChallenge"].get("source") == "Proxy":
            login = {"username": proxy.username, "password": proxy.password}
            answer = {"response": "ProvideCredentials", **login}
        with _reporting(self._visit):
            await self._command("continueWithAuth", event, authChallengeResponse=answer)

    async def refuse_socket(self, socket: WebSocketRoute) -> None:
        """Close a WebSocket that would get the source's cookies. They cannot be removed."""
        with _reporting(self._visit):
            self._visit.network.withhold(socket.url)
            await socket.close()

    async def _can_change_cookies(self) -> bool:
        product = (await self._session.send("Browser.getVersion"))["product"]
        return int(product.partition("/")[2].partition(".")[0]) >= CHANGES_COOKIES_SINCE

    async def _request(self, event: dict[str, Any], is_main: bool) -> None:
        visit, request = self._visit, event["request"]
        url, resource = request["url"], event["resourceType"].lower()
        added = await visit.on_request(url, resource, is_main=is_main)
        if added is None and resource == "image":
            await self._fulfil(event, 200, _pixel_headers(request["headers"]), _PIXEL)
            return
        if added is None:
            await self._refuse(event, is_main)
            return
        if (cookies := _allowed_cookies(visit, url, request["headers"])) is not None:
            if not await self._can_change_cookies():
                visit.network.withhold(url)
                await self._refuse(event, is_main)
                return
            added = (*added, ("Cookie", cookies))
        changes: dict[str, Any] = {}
        if added:
            changes["headers"] = _entries(tuple(_merged(request["headers"], added).items()))
        is_the_request = is_main and not visit.has_moved and (visit.loads == 1 or self._asks_again)
        if is_the_request and visit.ask.method == "POST":
            changes |= {"method": "POST", "postData": b64encode(visit.ask.body).decode()}
        is_data = resource in DATA_REQUESTS and request["method"] != "OPTIONS"
        is_own_frame = resource == "document" and visit.network.is_in_scope(url)
        if is_main or is_own_frame or (is_data and visit.network.is_wanted(url)):
            changes["interceptResponse"] = True
            self._order[event["requestId"]] = next(self._numbers)
        try:
            await self._command("continueRequest", event, **changes)
        except Exception as error:
            if "Invalid header" in str(error) or "Unsafe header" in str(error):
                raise FetchError.of(FailureKind.UNSENDABLE) from None
            raise

    async def _response(self, event: dict[str, Any], is_main: bool) -> None:
        status = event.get("responseStatusCode", 0)
        order = self._order.pop(event["requestId"], None)
        if is_main and status:
            await self._document(event, status)
        elif event["resourceType"] == "Document":
            await self._frame(event, status)
        elif order is not None and 200 <= status < 300 and status not in (204, 205):
            await self._data(event, status, order)
        else:
            await self._command("continueRequest", event)

    async def _document(self, event: dict[str, Any], status: int) -> None:
        headers, is_again, self._asks_again = _headers(event), self._asks_again, False
        needs_charset = self._visit.ask.encoding or lacks_charset(headers)
        if not await self._visit.on_document(status, headers, partial(self._read, event)):
            await self._refuse(event, is_main=True)
        elif (document := self._visit.document) and needs_charset and not is_again:
            await self._add_charset(event, document)
        else:
            await self._command("continueRequest", event)

    async def _add_charset(self, event: dict[str, Any], document: Answer) -> None:
        visit = self._visit
        visit.document = None  # the browser does not have it yet
        body = await self._read(event)
        headers = with_charset(_headers(event), body, visit.ask.encoding)
        if _length(event) is None and b"</html>" not in body[-2000:].lower():
            # It may be cut short, which shows only if the browser reads it for itself.
            is_a_step_form = visit.has_moved and event["request"]["method"] != "GET"
            if (body.isascii() or lacks_charset(headers)) and not is_a_step_form:
                self._asks_again = True
                await self._fulfil(event, 307, (("Location", event["request"]["url"]),), b"")
                return
            document = replace(document, unfinished=errors.NO_KNOWN_END)
        visit.document = document
        await self._fulfil(event, document.status, headers, body)

    async def _frame(self, event: dict[str, Any], status: int) -> None:
        """Have a frame with no charset read as UTF-8 if it is valid, which no browser guesses."""
        headers = _headers(event)
        if status != 200 or not lacks_charset(headers):
            await self._command("continueRequest", event)
        elif (body := await self._whole(event, self._read(event))) is not None:
            headers = with_charset(headers, body) if is_undeclared_utf8(body) else headers
            await self._fulfil(event, status, headers, body)

    async def _data(self, event: dict[str, Any], status: int, order: int) -> None:
        url, headers, read = event["request"]["url"], _headers(event), partial(self._read, event)
        body = await self._whole(event, self._visit.on_data(order, url, headers, read))
        if body is not None:
            await self._fulfil(event, status, headers, body)

    async def _whole(self, event: dict[str, Any], reading: Awaitable[bytes]) -> bytes | None:
        """Return a body, or fail its request and return None if it is cut short."""
        try:
            return await reading
        except FetchError as error:
            if error.kind is not FailureKind.CUT_SHORT:
                raise
            await self._command("failRequest", event, errorReason="ConnectionClosed")
        return None

    async def _fulfil(
        self, event: dict[str, Any], status: int, headers: Pairs, body: bytes
    ) -> None:
        await self._command(
            "fulfillRequest",
            event,
            responseCode=status,
            responsePhrase="OK",
            responseHeaders=_entries(headers),
            body=b64encode(body).decode(),
        )

    async def _read(self, event: dict[str, Any]) -> bytes:
        """Return a paused response's body. Raises FetchError if it is cut short or too large."""
        stream = {"handle": (await self._command("takeResponseBodyAsStream", event))["stream"]}
        body, is_over, limit = bytearray(), False, self._visit.ask.max_size
        while len(body) <= limit and not is_over:
            size = min(_PIECE, limit + 1 - len(body))
            piece = await self._session.send("IO.read", stream | {"size": size})
            data, is_over = piece["data"], piece["eof"]
            body += b64decode(data) if piece.get("base64Encoded") else data.encode()
        await self._session.send("IO.close", stream)
        # The stream ends in the same way when the connection breaks.
        if is_over and len(body) < (_length(event) or 0):
            raise FetchError.of(FailureKind.CUT_SHORT)
        if len(body) > limit:
            raise failures.too_large(limit)
        return bytes(body)

    async def _refuse(self, event: dict[str, Any], is_main: bool) -> None:
        # An aborted navigation leaves the page as it is. Any other shows an error page.
        reason = "Aborted" if is_main else "BlockedByClient"
        await self._command("failRequest", event, errorReason=reason)

    async def _command(self, command: str, event: dict[str, Any], **details: Any) -> dict[str, Any]:
        details["requestId"] = event["requestId"]
        return await self._session.send(f"Fetch.{command}", details)


async def intercept_with_routes(page: Page, visit: Visit) -> None:
    """Intercept in Firefox. It takes added headers along a redirect, so none is a secret."""
    numbers = count()
    order: dict[Request, int] = {}

    def is_main(request: Request) -> bool:
        return request.is_navigation_request() and request.frame == page.main_frame

    async def decide(route: Route, request: Request) -> None:
        with _reporting(visit):
            url, resource = request.url, request.resource_type
            added = await visit.on_request(url, resource, is_main=is_main(request))
            if added is None and resource == "image":
                headers = dict(_pixel_headers(request.headers))
                await route.fulfill(headers=headers, body=_PIXEL)
                return
            if added is None:
                await route.abort("aborted")
                return
            if resource in DATA_REQUESTS:
                order[request] = next(numbers)
            harmless = tuple(pair for pair in added if is_harmless_header(pair[0]))
            await route.continue_(headers=_merged(request.headers, harmless) if harmless else None)

    async def answered(response: Response) -> None:
        request, network, read = response.request, visit.network, response.body
        with _reporting(visit):
            is_data = request.resource_type in DATA_REQUESTS and response.ok
            if is_main(request):
                listed = await response.headers_array()
                pairs = tuple((item["name"], item["value"]) for item in listed)
                await visit.on_document(response.status, pairs, read)
            elif is_data and network.is_wanted(request.url):
                place = order.pop(request) if request in order else next(numbers)
                network.unread.append(request.url)  # and stays so if the body cannot be read
                await visit.on_data(place, request.url, tuple(response.headers.items()), read)
                network.unread.remove(request.url)

    page.on("response", answered)
    await page.route("**/*", decide)


@contextmanager
def _reporting(visit: Visit) -> Iterator[None]:
    """End the visit with a handler's error. The browser's own only say that a request is gone."""
    try:
        yield
    except Exception as error:
        if not errors.is_browser_error(error):
            visit.end(error)


def _allowed_cookies(visit: Visit, url: str, headers: Mapping[str, str]) -> str | None:
    """Return a request's Cookie header without the source's own, if it must lose any."""
    if not visit.withholds_cookies(url):
        return None
    cookies = header(tuple(headers.items()), "cookie").split("; ")
    own = {f"{name}={value.strip()}" for name, value in visit.own_cookies.items()}
    allowed = [cookie for cookie in cookies if cookie not in own]
    return None if allowed == cookies else "; ".join(allowed)


def _merged(headers: Mapping[str, str], added: Pairs) -> dict[str, str]:
    # The cookies may have changed since the request was paused. The browser adds the latest.
    names = {"cookie", *(name.lower() for name, _ in added)}
    return {k: v for k, v in headers.items() if k.lower() not in names} | dict(added)


def _headers(event: dict[str, Any]) -> Pairs:
    pairs = [(item["name"], item["value"]) for item in event.get("responseHeaders", ())]
    is_chunked = any(k.lower() == "transfer-encoding" and "chunked" in v.lower() for k, v in pairs)
    dropped = ("set-cookie", "content-length") if is_chunked else ("set-cookie",)
    return tuple(pair for pair in pairs if pair[0].lower() not in dropped)


def _length(event: dict[str, Any]) -> int | None:
    """Return the length of a response's body as it is read, if that is known."""
    headers = _headers(event)
    length = "" if header(headers, "content-encoding") else header(headers, "content-length")
    return int(length) if length.isdecimal() and event["request"]["method"] != "HEAD" else None


def _pixel_headers(asked: Mapping[str, str]) -> Pairs:
    return (
        ("Content-Type", "image/gif"),
        ("Access-Control-Allow-Origin", header(tuple(asked.items()), "origin") or "*"),
        ("Access-Control-Allow-Credentials", "true"),
    )


def _entries(headers: Pairs) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in headers]
