"""Opens a page, waits until it is whole, and reads it."""

from __future__ import annotations

import asyncio
import time
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer
from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.browser.completeness import QUIET, wait_until_whole
from thresher.fetch.levels.browser.frames import Frames
from thresher.fetch.levels.browser.late_rows import KEEPS_GROWING, Experience, LateRows
from thresher.fetch.levels.browser.network_log import DATA
from thresher.fetch.levels.browser.page_scripts import Scripts, may_miss_values
from thresher.fetch.levels.browser.scroll_and_click import Steps
from thresher.fetch.levels.browser.visit import Visit
from thresher.model.reasons import FailureKind

if TYPE_CHECKING:
    from playwright.async_api import Page, Request, Response

_QUIET_UNGUIDED = 0.5


class Tab:
    def __init__(self, page: Page, visit: Visit, experience: Experience) -> None:
        self._page, self._visit = page, visit
        self._ask, self._traffic = visit.ask, visit.traffic
        self._frames = Frames(page, visit, Scripts(visit))
        self._late_rows = LateRows(self._frames, visit, experience)
        self._parsed = self._loaded = -1  # which of the visit's loads came that far
        self._seen: Answer | None = None  # when the page was last found ready
        page.on("request", lambda request: self._began(request))
        page.on("requestfinished", lambda request: self._traffic.finished(request))
        page.on("requestfailed", lambda request: self._failed(request))
        page.on("response", lambda response: self._answered(response))
        page.on("domcontentloaded", lambda _: self._was_parsed())
        page.on("load", lambda _: self._was_loaded())
        page.on("crash", lambda _: visit.end(errors.crashed()))
        page.on("close", lambda _: visit.end(errors.crashed()))

    async def read(self) -> Answer:
        visit, kind = self._visit, self._ask.page
        visit.renew()
        is_guided = bool(kind and (kind.wait_for or kind.responses))
        going = asyncio.create_task(self._go())
        try:
            quiet = QUIET if is_guided else _QUIET_UNGUIDED
            why = await wait_until_whole(visit, lambda: self._lack(is_guided), quiet)
        finally:
            going.cancel()
        if not (answer := self._seen or await self._look()):
            raise failures.timed_out(self._ask.timeout)
        if not why and kind and answer.status < 300:
            visit.stays = True
            steps = Steps(self._frames, visit, kind)
            answer, why = await self._gather(answer, steps, is_guided)
            why = why or await steps.walk()
            if steps.has_walked:
                answer = await self._look() or answer
        return replace(answer, unfinished=why or self._frames.latest.missed or answer.unfinished)

    async def _gather(
        self, answer: Answer, steps: Steps, is_guided: bool
    ) -> tuple[Answer, str | None]:
        """Takes the steps and waits for late rows, in turn, since each may call for the other."""
        late_rows, why = self._late_rows, None
        while not why:
            if await steps.are_needed():
                why = await steps.take()
                answer = await self._look() or answer
                if not why and self._frames.latest.awaited:  # one that a step added
                    why = await wait_until_whole(self._visit, lambda: self._lack(is_guided))
                    answer = self._seen or answer
            elif late_rows.have_come:
                break
            if why or not may_miss_values(self._ask.page):
                break
            why = await late_rows.wait()
            if not late_rows.have_come:
                break
            answer = await self._look() or answer
        return answer, None if why == KEEPS_GROWING and steps.are_limited else why

    async def _go(self) -> None:
        try:
            await self._page.goto(self._ask.url, wait_until="commit", timeout=0)
        except Exception as error:
            if not self._visit.loads:  # after that, the request's own failure says more
                self._visit.end(errors.of_navigation(str(error)))

    async def _lack(self, is_guided: bool) -> str | None:
        visit, self._seen = self._visit, None
        # Another site's frame or image may keep a page from ever being loaded.
        needs_no_more = is_guided or time.monotonic() > visit.deadline
        if (self._parsed if needs_no_more else self._loaded) != visit.loads:
            return "the page did not finish loading"
        answer = await self._look()
        if answer and (awaited := self._frames.latest.awaited):
            return awaited
        if answer and self._ask.is_ready(answer):
            self._seen = answer
            return None
        return "the page was not ready in time"

    async def _look(self) -> Answer | None:
        """None between one document and the next."""
        from playwright.async_api import Error

        if not (document := self._visit.document):
            return None
        try:
            html = (await self._frames.read()).html
        except Error as error:
            if "context was destroyed" in error.message and not self._visit.stays:
                return None
            raise
        if len(body := html.encode(errors="replace")) > self._ask.max_size:
            raise failures.too_large(self._ask.max_size)
        if self._visit.document is not document:
            return None
        return replace(
            document, body=body, responses=self._traffic.responses, notes=self._traffic.notes
        )

    def _was_parsed(self) -> None:
        if self._visit.document:  # and not the blank page, or one that is being left
            self._parsed = self._visit.loads

    def _was_loaded(self) -> None:
        self._loaded = self._parsed

    def _began(self, request: Request) -> None:
        try:
            if self._visit.document:  # and not one that is being left
                self._traffic.began(request)
        except FetchError as error:
            self._visit.end(error)

    def _answered(self, response: Response) -> None:
        self._traffic.answered(response)
        is_the_hosts = urlsplit(response.url).netloc == urlsplit(self._ask.url).netloc
        if response.status == 429 and is_the_hosts and response.request.resource_type in DATA:
            wait = response.headers.get("retry-after")
            self._visit.end(Answer(429, (("Retry-After", wait),) if wait else ()))

    def _failed(self, request: Request) -> None:
        self._traffic.failed(request)
        is_main = request.is_navigation_request() and request.frame == self._page.main_frame
        if is_main and "ABORTED" not in (failure := request.failure or ""):
            visit = self._visit
            if visit.document and "RESPONSE_CODE" in failure:  # an error status with no body
                visit.end(visit.document)
            elif visit.document:
                visit.end(FetchError.of(FailureKind.CUT_SHORT))
            else:
                visit.end(visit.guard_proxy.failure(request.url) or errors.of_navigation(failure))
