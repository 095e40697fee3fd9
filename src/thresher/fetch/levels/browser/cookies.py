"""Lends the run's cookies to a tab, and takes back what the page changed."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Cookie
from thresher.fetch.levels.browser.visit import Visit
from thresher.model.reasons import FailureKind

if TYPE_CHECKING:
    from playwright._impl._api_structures import SetCookieParam
    from playwright.async_api import BrowserContext

_Cookies = dict[tuple[str, str, str], Cookie]


class TabCookies:
    def __init__(self, context: BrowserContext, visit: Visit) -> None:
        self._context, self._visit = context, visit
        self._lent: _Cookies = {}

    async def lend(self) -> None:
        ask, pairs = self._visit.ask, self._visit.own_cookies
        url = urljoin(ask.url, "/")
        if not await self._add([{"name": k, "value": v, "url": url} for k, v in pairs.items()]):
            self._visit.end(FetchError.of(FailureKind.UNSENDABLE))
        whole = [_for_the_browser(one) for one in ask.jar() if self._is_the_sites(one)]
        if not await self._add(whole):
            for one in whole:  # a browser would not have kept the one that it refuses
                await self._add([one])
        self._lent = await self._read() if pairs or whole else {}

    async def take_back(self) -> None:
        """Only changes, so that a slow page does not undo what a faster one was sent."""
        now = await self._read()
        gone = [replace(one, expires=1) for key, one in self._lent.items() if key not in now]
        changed = [one for key, one in now.items() if one != self._lent.get(key)]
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
                one["name"],
                one["value"],
                one["domain"],
                one["path"],
                secure=one["secure"],
                http_only=one["httpOnly"],
                same_site=one["sameSite"],
                expires=one["expires"] if one["expires"] >= 0 else None,
            )
            for one in await self._context.cookies()
        )
        return {(c.name, c.domain, c.path): c for c in cookies if c.name and self._is_the_sites(c)}

    def _is_the_sites(self, cookie: Cookie) -> bool:
        with suppress(ValueError):
            return self._visit.traffic.is_the_sites(f"https://{cookie.domain.lstrip('.')}/")
        return False


def _for_the_browser(cookie: Cookie) -> SetCookieParam:
    whole: SetCookieParam = {
        "name": cookie.name,
        "value": cookie.value,
        "domain": cookie.domain,
        "path": cookie.path,
        "secure": cookie.secure,
        "httpOnly": cookie.http_only,
    }
    if cookie.same_site == "None" and cookie.secure:
        whole["sameSite"] = "None"
    return whole
