"""Lends a tab the session's cookies, and takes back what its page has changed."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Cookie
from thresher.fetch.levels.browser.visit import Visit
from thresher.model import urls
from thresher.model.reasons import FailureKind

if TYPE_CHECKING:
    from playwright._impl._api_structures import SetCookieParam  # exported nowhere else
    from playwright.async_api import BrowserContext

_Cookies = dict[tuple[str, str, str], Cookie]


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
        """Return True for a cookie of the site, or of one that its steps or its login passed."""
        host = cookie.domain.lstrip(".")
        login = self._visit.login
        passed = [*self._visit.visited, *(login.pages if login else ())]
        with suppress(ValueError):
            sites = {urls.site_of(urlsplit(url).hostname or "") for url in passed}
            is_passed = urls.site_of(host) in sites
            return is_passed or self._visit.network.is_first_party(f"https://{host}/")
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
