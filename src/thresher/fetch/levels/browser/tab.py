"""A tab: lends it the run's cookies, opens a page, waits until that is complete, and reads it."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer, Cookie
from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.browser.completeness import QUIET_SECONDS, wait_until_complete
from thresher.fetch.levels.browser.frames import Frames
from thresher.fetch.levels.browser.late_rows import KEEPS_GROWING, LateRows, TimerStats
from thresher.fetch.levels.browser.network_log import DATA_REQUESTS
from thresher.fetch.levels.browser.page_scripts import may_miss_values
from thresher.fetch.levels.browser.scroll_and_click import ScrollAndClick
from thresher.fetch.levels.browser.visit import Visit
from thresher.model.reasons import FailureKind

if TYPE_CHECKING:
    from playwright._impl._api_structures import SetCookieParam  # exported nowhere else
    from playwright.async_api import BrowserContext, Page, Request, Response

_QUIET_UNGUIDED = 0.5
_Cookies = dict[tuple[str, str, str], Cookie]


class Tab:
    """One page in the browser."""

    def __init__(self, page: Page, visit: Visit, timer_stats: TimerStats) -> None:
        self._page, self._visit = page, visit
        self._ask, self._network = visit.ask, visit.network
        self._frames = Frames(page, visit)
        self._late_rows = LateRows(self._frames, visit, timer_stats)
        self._parsed = self._loaded = -1  # which of the visit's loads came that far
        self._seen: Answer | None = None  # when the page was last found ready
        page.on("request", lambda request: self._on_request(request))
        page.on("requestfinished", lambda request: self._network.on_finished(request))
        page.on("requestfailed", lambda request: self._on_failed(request))
        page.on("response", lambda response: self._on_response(response))
        page.on("domcontentloaded", lambda _: self._on_parsed())
        page.on("load", lambda _: self._on_loaded())
        page.on("crash", lambda _: visit.end(errors.crashed()))
        page.on("close", lambda _: visit.end(errors.crashed()))

    async def read(self) -> Answer:
        """Load the page and all its rows, and return its HTML. Raises FetchError."""
        visit, kind = self._visit, self._ask.page
        visit.reset_deadline()
        is_guided = bool(kind and (kind.wait_for or kind.responses))
        going = asyncio.create_task(self._navigate())
        try:
            quiet = QUIET_SECONDS if is_guided else _QUIET_UNGUIDED
            why = await wait_until_complete(visit, lambda: self._missing(is_guided), quiet)
        finally:
            going.cancel()
        if not (answer := self._seen or await self._snapshot()):
            raise failures.timed_out(self._ask.timeout)
        if not why and kind and answer.status < 300:
            visit.blocks_navigation = True
            steps = ScrollAndClick(self._frames, visit, kind)
            answer, why = await self._load_more_rows(answer, steps, is_guided)
            why = why or await steps.walk()
            if steps.lists.has_walked:
                answer = await self._snapshot() or answer
        return replace(answer, unfinished=why or self._frames.latest.missed or answer.unfinished)

    async def _load_more_rows(
        self, answer: Answer, steps: ScrollAndClick, is_guided: bool
    ) -> tuple[Answer, str | None]:
        """Take steps and wait for late rows, in turn, since each may call for the other."""
        late_rows, why = self._late_rows, None
        while not why:
            if await steps.are_needed():
                why = await steps.take()
                answer = await self._snapshot() or answer
                if not why and self._frames.latest.pending:  # one that a step added
                    why = await wait_until_complete(self._visit, lambda: self._missing(is_guided))
                    answer = self._seen or answer
            elif late_rows.have_come:
                break
            if why or not may_miss_values(self._ask.page):
                break
            why = await late_rows.wait()
            if not late_rows.have_come:
                break
            answer = await self._snapshot() or answer
        return answer, None if why == KEEPS_GROWING and steps.are_limited else why

    async def _navigate(self) -> None:
        try:
            await self._page.goto(self._ask.url, wait_until="commit", timeout=0)
        except Exception as error:
            if not self._visit.loads:  # after that, the request's own failure says more
                self._visit.end(errors.from_navigation(str(error)))

    async def _missing(self, is_guided: bool) -> str | None:
        visit, self._seen = self._visit, None
        # Another site's frame or image may keep a page from ever being loaded.
        needs_no_more = is_guided or time.monotonic() > visit.deadline
        if (self._parsed if needs_no_more else self._loaded) != visit.loads:
            return "the page did not finish loading"
        answer = await self._snapshot()
        if answer and (awaited := self._frames.latest.pending):
            return awaited
        if answer and self._ask.is_ready(answer):
            self._seen = answer
            return None
        return "the page was not ready in time"

    async def _snapshot(self) -> Answer | None:
        """Return the page as it now is, or None between one document and the next."""
        from playwright.async_api import Error

        if not (document := self._visit.document):
            return None
        try:
            html = (await self._frames.read()).html
        except Error as error:
            if "context was destroyed" in error.message and not self._visit.blocks_navigation:
                return None
            raise
        if len(body := html.encode(errors="replace")) > self._ask.max_size:
            raise failures.too_large(self._ask.max_size)
        if self._visit.document is not document:
            return None
        return replace(
            document, body=body, responses=self._network.responses, notes=self._network.notes
        )

    def _on_parsed(self) -> None:
        if self._visit.document:  # and not the blank page, or one that is being left
            self._parsed = self._visit.loads

    def _on_loaded(self) -> None:
        self._loaded = self._parsed

    def _on_request(self, request: Request) -> None:
        try:
            if self._visit.document:  # and not one that is being left
                self._network.on_request(request)
        except FetchError as error:
            self._visit.end(error)

    def _on_response(self, response: Response) -> None:
        self._network.on_response(response)
        is_same_host = urlsplit(response.url).netloc == urlsplit(self._ask.url).netloc
        is_data = response.request.resource_type in DATA_REQUESTS
        if response.status == 429 and is_same_host and is_data:
            wait = response.headers.get("retry-after")
            self._visit.end(Answer(429, (("Retry-After", wait),) if wait else ()))

    def _on_failed(self, request: Request) -> None:
        self._network.on_failed(request)
        is_main = request.is_navigation_request() and request.frame == self._page.main_frame
        if is_main and "ABORTED" not in (failure := request.failure or ""):
            visit = self._visit
            if visit.document and "RESPONSE_CODE" in failure:  # an error status with no body
                visit.end(visit.document)
            elif visit.document:
                visit.end(FetchError.of(FailureKind.CUT_SHORT))
            else:
                visit.end(visit.guard_proxy.failure(request.url) or errors.from_navigation(failure))


class TabCookies:
    """Copies the run's cookies into a tab, and the page's changes back."""

    def __init__(self, context: BrowserContext, visit: Visit) -> None:
        self._context, self._visit = context, visit
        self._lent: _Cookies = {}

    async def copy_in(self) -> None:
        """Give the tab the source's own cookies, and the run's for this site."""
        ask, pairs = self._visit.ask, self._visit.own_cookies
        url = urljoin(ask.url, "/")
        if not await self._add([{"name": k, "value": v, "url": url} for k, v in pairs.items()]):
            self._visit.end(FetchError.of(FailureKind.UNSENDABLE))
        from_jar = [_to_playwright(cookie) for cookie in ask.jar() if self._is_first_party(cookie)]
        if not await self._add(from_jar):
            for cookie in from_jar:  # a browser would not have kept the one that it refuses
                await self._add([cookie])
        self._lent = await self._read() if pairs or from_jar else {}

    async def copy_back(self) -> None:
        """Save only what the page changed, so that a slow page undoes no faster one's."""
        now = await self._read()
        gone = [replace(cookie, expires=1) for key, cookie in self._lent.items() if key not in now]
        changed = [cookie for key, cookie in now.items() if cookie != self._lent.get(key)]
        self._visit.ask.keep_cookies([*gone, *changed])

    async def _add(self, cookies: list[SetCookieParam]) -> bool:
        from playwright.async_api import Error

        try:
            if cookies:
                await self._context.add_cookies(cookies)
        except Error as error:
            if "cookie fields" not in error.message.lower():
                raise
            return False
        return True

    async def _read(self) -> _Cookies:
        cookies = (
            Cookie(
                cookie["name"],
                cookie["value"],
                cookie["domain"],
                cookie["path"],
                secure=cookie["secure"],
                http_only=cookie["httpOnly"],
                same_site=cookie["sameSite"],
                expires=cookie["expires"] if cookie["expires"] >= 0 else None,
            )
            for cookie in await self._context.cookies()
        )
        return {
            (c.name, c.domain, c.path): c for c in cookies if c.name and self._is_first_party(c)
        }

    def _is_first_party(self, cookie: Cookie) -> bool:
        with suppress(ValueError):
            return self._visit.network.is_first_party(f"https://{cookie.domain.lstrip('.')}/")
        return False


def _to_playwright(cookie: Cookie) -> SetCookieParam:
    fields: SetCookieParam = {
        "name": cookie.name,
        "value": cookie.value,
        "domain": cookie.domain,
        "path": cookie.path,
        "secure": cookie.secure,
        "httpOnly": cookie.http_only,
    }
    if cookie.same_site == "None" and cookie.secure:
        fields["sameSite"] = "None"
    return fields
