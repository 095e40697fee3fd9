"""The level itself: one browser at a time, and a fresh tab of it for each page."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer, Ask, Level, LevelOff, Surroundings
from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.browser.cookies import TabCookies
from thresher.fetch.levels.browser.executable import require_browser
from thresher.fetch.levels.browser.interception import by_devtools, by_routes, is_harmless
from thresher.fetch.levels.browser.late_rows import Experience
from thresher.fetch.levels.browser.page_scripts import at_the_start
from thresher.fetch.levels.browser.process import RunningBrowser
from thresher.fetch.levels.browser.tab import Tab
from thresher.fetch.levels.browser.visit import Visit
from thresher.fetch.levels.guard_proxy import GuardProxy
from thresher.fetch.tls import self_signed_server
from thresher.model import urls
from thresher.model.reasons import FailureKind

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page, ProxySettings

PAGES_A_BROWSER = 100
_OPENING_SECONDS = 60
_CLOSING_SECONDS = 10


class BrowserLevel(Level):
    renders = interacts = reports_sending = keeps_cookies = True

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        require_browser(surroundings.spec)
        self._settings = surroundings.spec.fetch.browser
        # Chromium takes a client's key only from the disk, so the proxy applies `fetch.tls`.
        inner, pin = self_signed_server() if surroundings.spec.fetch.tls else (None, "")
        self._guard_proxy, self._pin = GuardProxy(surroundings, inner), pin
        self._proxy_url = ""
        self._tabs = asyncio.Semaphore(self._settings.tabs)
        self._launching = asyncio.Lock()
        self._current: RunningBrowser | None = None
        self._instances: set[RunningBrowser] = set()  # with those that only finish their pages
        self._chores: set[asyncio.Task[Any]] = set()
        self._experience: defaultdict[str, Experience] = defaultdict(Experience)  # by kind
        self._off: LevelOff | None = None

    def can_send(self, ask: Ask) -> bool:
        if self._settings.engine == "camoufox":
            return ask.method == "GET" and all(is_harmless(name) for name, _ in ask.headers)
        return ask.method in ("GET", "POST")

    def patience(self, ask: Ask) -> None:
        return None

    async def send(self, ask: Ask) -> Answer:
        tls = self.surroundings.tls
        try:
            answer = await self._visit(ask)
        except FetchError as failure:
            if failure.kind is FailureKind.BAD_CERTIFICATE:
                await tls.verified_issuers(
                    ask.url
                )  # raises the cause, which the browser does not tell
            raise await tls.diagnose(ask.url, failure) from failure.__cause__
        tls.answered.add(urls.origin_of(ask.url))
        return answer

    async def _visit(self, ask: Ask) -> Answer:
        # In a task of its own, so that no cancellation lands amid a launch or a tab's closing.
        await self._tabs.acquire()
        visit = Visit(ask, self.surroundings, self._guard_proxy)
        serving = self._start(self._serve(visit))
        serving.add_done_callback(lambda _: self._tabs.release())
        try:
            await asyncio.wait([serving])
        finally:
            visit.end(errors.crashed())
        if not serving.cancelled():
            serving.result()
        return visit.result()

    async def close(self) -> None:
        self._off = LevelOff("the browser is closed")
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        await asyncio.gather(*map(self._end, list(self._instances)))
        await self._guard_proxy.close()

    @property
    def _interception(self) -> Callable[[Page, Visit], Awaitable[None]]:
        return by_routes if self._settings.engine == "camoufox" else by_devtools

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        return task

    async def _serve(self, visit: Visit) -> None:
        instance = await self._instance()
        is_sound = False
        try:
            async with asyncio.timeout(_OPENING_SECONDS):
                context = await self._new_context(instance, visit.ask)
                cookies = TabCookies(context, visit)
                await cookies.lend()
                tab = await self._new_tab(context, visit)
            await self._watch(instance, tab, visit)
            async with asyncio.timeout(_CLOSING_SECONDS):
                await cookies.take_back()
                await context.close()
            is_sound = True
        except Exception as error:
            if instance.is_alive and not errors.is_the_browsers(error):
                raise
        finally:
            instance.open_tabs -= 1
            if not is_sound and instance is self._current:
                self._current = None  # a tab that did not close goes with its browser
            self._end_the_idle()

    async def _instance(self) -> RunningBrowser:
        async with self._launching:
            if self._off:
                raise self._off
            instance = self._current
            if not instance or instance.served >= PAGES_A_BROWSER or not instance.is_alive:
                self._current = None
                self._end_the_idle()
                self._current = instance = await self._launch()
            instance.served += 1
            instance.open_tabs += 1
            return instance

    async def _launch(self) -> RunningBrowser:
        is_first = not self._proxy_url
        self._proxy_url = self._proxy_url or await self._guard_proxy.open()
        instance = RunningBrowser(self._settings.engine)
        self._instances.add(instance)
        instance.open_tabs += 1  # so that it is not taken for idle
        try:
            await instance.launch(self._pin)
        except Exception as error:
            await self._end(instance)
            if is_first and isinstance(error, LevelOff):
                self._off = error
                raise
            raise FetchError("the browser did not start", may_pass=True) from error
        instance.open_tabs -= 1
        return instance

    def _end_the_idle(self) -> None:
        for instance in self._instances:
            if instance is not self._current and instance.open_tabs == 0 and not self._off:
                instance.open_tabs = -1  # once is enough
                self._start(self._end(instance))

    async def _end(self, instance: RunningBrowser) -> None:
        await instance.end()
        self._instances.discard(instance)

    async def _new_context(self, instance: RunningBrowser, ask: Ask) -> BrowserContext:
        """A context shares no cache, cookie, storage or process with another page."""
        agents = [value for name, value in ask.headers if name.lower() == "user-agent"]
        proxy: ProxySettings = {"server": self._proxy_url}
        # `by_devtools` answers the proxy itself: Playwright would offer these to sites as well.
        if self._interception is by_routes:
            proxy |= {
                "username": self._guard_proxy.username,
                "password": self._guard_proxy.password,
            }
        return await instance.browser.new_context(
            proxy=proxy,
            user_agent=next(iter(agents), None),
            service_workers="block",
            accept_downloads=False,
        )

    async def _new_tab(self, context: BrowserContext, visit: Visit) -> Tab:
        await context.add_init_script(at_the_start())
        page = await context.new_page()
        # With no listener for dialogs, Playwright dismisses them.
        context.on("page", lambda popup: _quietly(popup.close()))
        await self._interception(page, visit)
        return Tab(page, visit, self._experience[repr(visit.ask.page)])

    async def _watch(self, instance: RunningBrowser, tab: Tab, visit: Visit) -> None:
        """Until the visit has an outcome, which an event may give it at any time."""
        if visit.outcome.done():
            return
        reading = asyncio.create_task(tab.read())
        either: list[asyncio.Future[Any]] = [reading, visit.outcome]
        try:
            while instance.is_alive and not any(one.done() for one in either):
                await asyncio.wait(either, timeout=0.5, return_when=asyncio.FIRST_COMPLETED)
            if reading.done():
                visit.end(reading.result())
        except FetchError as error:
            visit.end(error)
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)
            visit.end(errors.crashed())


async def _quietly(work: Coroutine[Any, Any, None]) -> None:
    with suppress(Exception):
        await work
