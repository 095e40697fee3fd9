"""A tab: opens a page, takes its steps, waits until it is complete, and reads it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer
from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.browser.completeness import QUIET_SECONDS, wait_until_complete
from thresher.fetch.levels.browser.frames import Frames
from thresher.fetch.levels.browser.late_rows import KEEPS_GROWING, LateRows, TimerStats
from thresher.fetch.levels.browser.network_log import DATA_REQUESTS
from thresher.fetch.levels.browser.page_scripts import may_miss_values
from thresher.fetch.levels.browser.scroll_and_click import ScrollAndClick
from thresher.fetch.levels.browser.signing_in import SigningIn
from thresher.fetch.levels.browser.steps import OtherPage, StepRunner
from thresher.fetch.levels.browser.visit import Visit
from thresher.model.reasons import FailureKind

if TYPE_CHECKING:
    from playwright.async_api import Page, Request, Response

_QUIET_UNGUIDED = 0.5


class Tab:
    """One page in the browser."""

    def __init__(self, page: Page, visit: Visit, timer_stats: TimerStats) -> None:
        self._page, self._visit = page, visit
        self._ask, self._network = visit.ask, visit.network
        self._frames = Frames(page, visit)
        self._late_rows = LateRows(self._frames, visit, timer_stats)
        self._loaded = -1  # which of the visit's loads came that far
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
        visit, script = self._visit, self._ask.script
        visit.reset_deadline()
        if script and script.login:
            signing_in = SigningIn(self._frames, visit, script, self._snapshot)
            with self._opening():
                return Answer(200, login=await signing_in.sign_in(script.login))
        runner = StepRunner(self._frames, visit, script, self._snapshot) if script else None
        try:
            answer = await self._read_rows(runner)
        except OtherPage as other:
            answer = other.answer
        if visit.is_signed_out:
            return Answer(401)
        return replace(answer, url=self._page.url) if script else answer

    @contextmanager
    def _opening(self) -> Iterator[None]:
        going = asyncio.create_task(self._navigate())
        try:
            yield
        finally:
            going.cancel()

    async def _read_rows(self, runner: StepRunner | None) -> Answer:
        visit, kind = self._visit, self._ask.page
        is_guided = bool(kind and (kind.wait_for or kind.responses))
        with self._opening():
            if runner:
                await runner.take()
            quiet = QUIET_SECONDS if is_guided or runner else _QUIET_UNGUIDED
            why = await wait_until_complete(visit, lambda: self._missing(is_guided), quiet)
        if runner:
            await runner.finish()
        if not (answer := self._seen or await self._snapshot()):
            raise failures.timed_out(self._ask.timeout)
        if not why and kind and answer.status < 300 and not visit.is_signed_out:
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
        if (visit.parsed if needs_no_more else self._loaded) != visit.loads:
            return "the page did not finish loading"
        answer = await self._snapshot()
        if answer and (awaited := self._frames.latest.pending):
            return awaited
        if answer and (visit.is_signed_out or self._ask.is_ready(answer)):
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
            self._visit.parsed, self._visit.loaded_at = self._visit.loads, time.monotonic()

    def _on_loaded(self) -> None:
        self._loaded = self._visit.parsed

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
