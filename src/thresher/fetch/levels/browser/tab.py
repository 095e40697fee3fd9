"""Opens a page, waits until it is whole, and reads it."""

from __future__ import annotations

import asyncio
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer
from thresher.fetch.levels.browser import reasons
from thresher.fetch.levels.browser.steps import Steps
from thresher.fetch.levels.browser.traffic import TICK
from thresher.fetch.levels.browser.visit import Visit

if TYPE_CHECKING:
    from playwright.async_api import Page, Request, Response

_QUIET_WHEN_READY, _QUIET_UNGUIDED = 0.25, 0.5
_LONGEST_POLL = 0.5
_LAST_LOOK_SECONDS = 3.0
_SERIALISE = """most => {
    const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : ''
    const html = doctype + (document.documentElement?.outerHTML ?? '')
    return html.length > most ? null : html
}"""


class Tab:
    def __init__(self, page: Page, visit: Visit) -> None:
        self._page, self._visit = page, visit
        self._ask, self._traffic = visit.ask, visit.traffic
        self._parsed = self._loaded = -1  # which of the visit's loads came that far
        page.on("request", lambda request: self._traffic.began(request))
        page.on("requestfinished", lambda request: self._traffic.finished(request))
        page.on("requestfailed", lambda request: self._failed(request))
        page.on("response", lambda response: self._answered(response))
        page.on("domcontentloaded", lambda _: self._was_parsed())
        page.on("load", lambda _: self._was_loaded())
        page.on("crash", lambda _: visit.end(reasons.crashed()))
        page.on("close", lambda _: visit.end(reasons.crashed()))

    async def read(self) -> Answer:
        visit, kind = self._visit, self._ask.page
        visit.deadline = time.monotonic() + self._ask.timeout
        going = asyncio.create_task(self._go())
        try:
            answer, is_ready = await self._wait()
        finally:
            going.cancel()
        unfinished, steps_began = None, float("inf")
        if self._parsed != visit.loads:
            unfinished = "the page did not finish loading"
        elif kind and (kind.scroll or kind.click) and is_ready and answer.status < 300:
            visit.stays, steps_began = True, time.monotonic()
            unfinished = await Steps(self._evaluate, visit, kind).take()
            answer = await self._look() or answer
        if self._traffic.owes_a_response:
            unfinished = unfinished or "a request for its rows got no answer in time"
        return replace(answer, unfinished=self._traffic.failure(steps_began) or unfinished)

    async def _go(self) -> None:
        try:
            await self._page.goto(self._ask.url, wait_until="commit", timeout=0)
        except Exception as error:
            if not self._visit.loads:  # after that, the request's own failure says more
                self._visit.end(reasons.of_navigation(str(error)))

    async def _wait(self) -> tuple[Answer, bool]:
        """The page once it is ready and quiet, or as it stands when the time is up."""
        visit, kind = self._visit, self._ask.page
        is_guided = bool(kind and (kind.wait_for or kind.responses))
        pause = TICK
        while time.monotonic() < visit.deadline:
            loads = visit.loads
            if (self._parsed if is_guided else self._loaded) == loads and await self._if_ready():
                quiet = _QUIET_WHEN_READY if is_guided else _QUIET_UNGUIDED
                await self._traffic.settle(quiet, visit.deadline)
                if (answer := await self._if_ready()) and visit.loads == loads:
                    return answer, True
            if self._parsed == loads:
                pause = min(pause * 1.5, _LONGEST_POLL)
            await asyncio.sleep(pause)
        if answer := await self._look():
            return answer, self._ask.is_ready(answer)
        raise reasons.no_document(self._ask.timeout)

    async def _if_ready(self) -> Answer | None:
        answer = await self._look()
        return answer if answer and self._ask.is_ready(answer) else None

    async def _look(self) -> Answer | None:
        """None between one document and the next."""
        from playwright.async_api import Error

        if not (document := self._visit.document):
            return None
        try:
            html = await self._evaluate(_SERIALISE, self._ask.max_size)
        except Error as error:
            if "context was destroyed" in error.message and not self._visit.stays:
                return None
            raise
        if html is None or len(body := html.encode(errors="replace")) > self._ask.max_size:
            raise reasons.too_large(self._ask.max_size)
        if self._visit.document is not document:
            return None
        return replace(
            document, body=body, responses=self._traffic.responses, notes=self._traffic.notes
        )

    async def _evaluate(self, script: str, argument: Any = None) -> Any:
        at_least = time.monotonic() + _LAST_LOOK_SECONDS
        running = asyncio.create_task(self._page.evaluate(script, argument))
        try:
            # The deadline moves while a reload waits for its turn.
            while not running.done() and time.monotonic() < max(at_least, self._visit.deadline):
                await asyncio.wait([running], timeout=_LONGEST_POLL)
            if not running.done():
                raise (
                    reasons.hung()
                    if self._visit.document
                    else reasons.no_document(self._ask.timeout)
                )
            return running.result()
        finally:
            running.cancel()

    def _was_parsed(self) -> None:
        if self._visit.document:  # and not the blank page, or one that is being left
            self._parsed = self._visit.loads

    def _was_loaded(self) -> None:
        self._loaded = self._parsed

    def _answered(self, response: Response) -> None:
        self._traffic.answered(response)
        if response.status == 429 and self._traffic.is_from_the_host(response.request):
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
                visit.end(FetchError(reasons.CUT_SHORT, may_pass=True))
            else:
                visit.end(visit.gate.failure(request.url) or reasons.of_navigation(failure))
