"""The level itself: one browser at a time, and a fresh tab of it for each page."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Answer, Ask, Level, LevelOff, Surroundings
from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.browser.interception import (
    intercept_with_devtools,
    intercept_with_routes,
    is_harmless_header,
)
from thresher.fetch.levels.browser.late_rows import TimerStats
from thresher.fetch.levels.browser.page_scripts import init_script, session_storage_script
from thresher.fetch.levels.browser.process import BrowserProcess, require_browser
from thresher.fetch.levels.browser.tab import Tab
from thresher.fetch.levels.browser.tab_cookies import TabCookies
from thresher.fetch.levels.browser.visit import Visit
from thresher.fetch.levels.guard_proxy import GuardProxy
from thresher.fetch.levels.script import BrowserLogin
from thresher.fetch.tls import self_signed_server
from thresher.model import urls
from thresher.model.reasons import FailureKind

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page, ProxySettings

PAGES_PER_BROWSER = 100
_OPENING_SECONDS = 60
_CLOSING_SECONDS = 10


class BrowserLevel(Level):
    """Loads pages in Chromium or Camoufox, and replaces the browser as it ages or dies."""

    renders = interacts = reports_sending = keeps_cookies = True

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        require_browser(surroundings.spec)
        self._settings = surroundings.spec.fetch.browser
        # Chromium takes a client's key only from the disk, so the proxy applies `fetch.tls`.
        inner, pin = self_signed_server() if surroundings.spec.fetch.tls else (None, "")
        self._guard_proxy, self._inner, self._pin = GuardProxy(surroundings, inner), inner, pin
        self._owner = self  # of the browser in which its pages are opened
        self._has_launched = False
        self._tabs = asyncio.Semaphore(self._settings.tabs)
        self._launching = asyncio.Lock()
        self._current: BrowserProcess | None = None
        self._instances: set[BrowserProcess] = set()  # with those that only finish their pages
        self._tasks: set[asyncio.Task[Any]] = set()
        self._timer_stats: defaultdict[str, TimerStats] = defaultdict(TimerStats)  # by kind
        self._off: LevelOff | None = None
        self._login: BrowserLogin | None = None  # whose storage each page starts with

    def can_send(self, ask: Ask) -> bool:
        if self._settings.engine == "camoufox":
            return ask.method == "GET" and all(is_harmless_header(name) for name, _ in ask.headers)
        return ask.method in ("GET", "POST")

    def use_login(self, login: BrowserLogin) -> None:
        self._login = login

    def share_with(self, first: Self) -> None:
        self._owner, self._guard_proxy = first, GuardProxy(self.surroundings, first._inner)

    def patience(self, ask: Ask) -> None:
        return None

    async def send(self, ask: Ask) -> Answer:
        tls = self.surroundings.tls
        try:
            answer = await self._visit(ask)
        except FetchError as failure:
            if failure.kind is FailureKind.BAD_CERTIFICATE:
                # This raises the cause, which the browser does not tell.
                await tls.verified_issuers(ask.url)
            raise await tls.diagnose(ask.url, failure) from failure.__cause__
        tls.answered.add(urls.origin_of(ask.url))
        return answer

    async def _visit(self, ask: Ask) -> Answer:
        # In a task of its own, so that no cancellation lands amid a launch or a tab's closing.
        owner = self._owner
        await owner._tabs.acquire()
        visit = Visit(ask, self.surroundings, self._guard_proxy, self._login)
        serving = owner._start(owner._serve(visit))
        serving.add_done_callback(lambda _: owner._tabs.release())
        try:
            await asyncio.wait([serving])
        finally:
            visit.end(errors.crashed())
        if not serving.cancelled():
            serving.result()
        return visit.result()

    async def close(self) -> None:
        self._off = LevelOff("the browser is closed")
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*map(self._end, list(self._instances)))
        await self._guard_proxy.close()

    @property
    def _interception(self) -> Callable[[Page, Visit], Awaitable[None]]:
        is_firefox = self._settings.engine == "camoufox"
        return intercept_with_routes if is_firefox else intercept_with_devtools

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        return task

    async def _serve(self, visit: Visit) -> None:
        instance = await self._instance()
        has_closed = False
        try:
            async with asyncio.timeout(_OPENING_SECONDS):
                context = await self._new_context(instance, visit)
                cookies = TabCookies(context, visit)
                await cookies.copy_in()
                tab = await self._new_tab(context, visit)
            await self._watch(instance, tab, visit)
            async with asyncio.timeout(_CLOSING_SECONDS):
                await cookies.copy_back()
                await context.close()
            has_closed = True
        except Exception as error:
            if instance.is_alive and not errors.is_browser_error(error):
                raise
        finally:
            instance.open_tabs -= 1
            if not has_closed and instance is self._current:
                self._current = None  # a tab that did not close goes with its browser
            self._stop_idle_browsers()

    async def _instance(self) -> BrowserProcess:
        async with self._launching:
            if self._off:
                raise self._off
            instance = self._current
            if not instance or instance.served >= PAGES_PER_BROWSER or not instance.is_alive:
                self._current = None
                self._stop_idle_browsers()
                self._current = instance = await self._launch()
            instance.served += 1
            instance.open_tabs += 1
            return instance

    async def _launch(self) -> BrowserProcess:
        is_first, self._has_launched = not self._has_launched, True
        instance = BrowserProcess(self._settings.engine)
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

    def _stop_idle_browsers(self) -> None:
        for instance in self._instances:
            if instance is not self._current and instance.open_tabs == 0 and not self._off:
                instance.open_tabs = -1  # so that it is stopped only once
                self._start(self._end(instance))

    async def _end(self, instance: BrowserProcess) -> None:
        await instance.end()
        self._instances.discard(instance)

    async def _new_context(self, instance: BrowserProcess, visit: Visit) -> BrowserContext:
        """Make a context for one page, so that it shares no cache, storage or process."""
        ask, guard, login = visit.ask, visit.guard_proxy, visit.login
        agents = [value for name, value in ask.headers if name.lower() == "user-agent"]
        proxy: ProxySettings = {"server": await guard.open()}
        # Chromium answers the proxy through DevTools: Playwright would offer these to sites too.
        if self._interception is intercept_with_routes:
            proxy |= {"username": guard.username, "password": guard.password}
        return await instance.browser.new_context(
            proxy=proxy,
            user_agent=next(iter(agents), None),
            service_workers="block",
            accept_downloads=False,
            storage_state={"origins": login.local} if login and login.local else None,
        )

    async def _new_tab(self, context: BrowserContext, visit: Visit) -> Tab:
        await context.add_init_script(init_script())
        if visit.login and any(visit.login.session.values()):
            await context.add_init_script(session_storage_script(visit.login.session))
        page = await context.new_page()
        # With no listener for dialogs, Playwright dismisses them.
        context.on("page", lambda popup: _quietly(popup.close()))
        await self._interception(page, visit)
        return Tab(page, visit, self._timer_stats[repr(visit.ask.page)])

    async def _watch(self, instance: BrowserProcess, tab: Tab, visit: Visit) -> None:
        """Read the tab until the visit has an outcome, which an event may give at any time."""
        if visit.outcome.done():
            return
        reading = asyncio.create_task(tab.read())
        either: list[asyncio.Future[Any]] = [reading, visit.outcome]
        try:
            while instance.is_alive and not any(future.done() for future in either):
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
