"""The few pages that a draft needs, fetched as a run would: by robots.txt, at its pace."""

import asyncio
import os
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, Self

from thresher.extract.document import Document
from thresher.extract.indexes.sitemaps import sitemaps_in_robots
from thresher.fetch import failures, retry, robots
from thresher.fetch.client import BodyOptions
from thresher.fetch.cookies import Cookies
from thresher.fetch.ladder import Ladder
from thresher.fetch.levels.base import LevelOff
from thresher.fetch.request_builder import user_agent
from thresher.model import limits, urls
from thresher.model.capture import REDIRECTS, Response
from thresher.model.errors import ThresherError
from thresher.model.request import Request
from thresher.source.source import Source
from thresher.store.queue import blocklist

_REDIRECTS = 10
_ATTEMPTS = 2
_LONGEST_WAIT = 30


class NoPage(ThresherError):
    pass


class Site(Protocol):
    sitemaps: list[str]

    def page(self, url: str) -> Document:
        """Raises NoPage."""

    def rendered(self, url: str) -> Document:
        """The page once a browser has run its scripts. Raises NoPage."""


class NoSite:
    """For a saved page, with which nothing is fetched."""

    def __init__(self) -> None:
        self.sitemaps: list[str] = []

    def page(self, url: str) -> Document:
        raise NoPage("a saved page is read with no network")

    rendered = page


class LiveSite:
    def __init__(self, source: Source, blocked: Collection[str] = ()) -> None:
        """The source gives the pace, and the host that may have a private address."""
        self.sitemaps: list[str] = []
        self._source, self._settings, self._blocked = source, source.spec.fetch, blocked
        self._pages: dict[str, Document] = {}
        self._robots: dict[str, robots.Robots] = {}
        self._asked_at = float("-inf")
        # In a thread, since the caller may have an event loop of its own, as a notebook does.
        self._loop, self._thread = asyncio.new_event_loop(), ThreadPoolExecutor(1)
        self._thread.submit(self._loop.run_forever)
        self._ladder: Ladder = self._wait_for(self._open())

    async def _open(self) -> Ladder:
        return Ladder(self._source, Cookies(Path(os.devnull)))  # no cookie is saved, so no key

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._wait_for(self._ladder.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.shutdown()
        self._loop.close()

    def _wait_for(self, work: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def page(self, url: str) -> Document:
        if url not in self._pages:
            response = self._followed(url, obeying=True)
            if response.status >= 300:
                reason = failures.from_status(response.status, response.body).reason
                is_status = reason.startswith("HTTP")
                raise NoPage(f"{url} answered {reason}." if is_status else _unfetched(url, reason))
            self._pages[url] = Document(response)
        return self._pages[url]

    def rendered(self, url: str) -> Document:
        if not (client := self._ladder.clients.get("browser")):
            raise NoPage(self._ladder.off["browser"])
        rules, request = self._rules_for(url), Request(url)
        origin = urls.origin_of(url)

        async def render() -> Response:
            ask = replace(
                client.ask(request),
                allows=lambda other: urls.origin_of(other) != origin or rules.allows(other),
            )
            return client.exchange(request, ask, await client.answer(ask)).response

        self._take_turn(url)
        try:
            return Document(self._wait_for(render()))
        except (failures.FetchError, LevelOff) as error:
            raise NoPage(f"the browser could not show it: {error}") from None

    def _followed(self, url: str, *, obeying: bool) -> Response:
        for _ in range(_REDIRECTS):
            if obeying and not self._rules_for(url).allows(url):
                raise NoPage(f"robots.txt does not allow {url}, so it was not fetched.")
            response = self._asked(
                url, BodyOptions(cut_at=None if obeying else limits.ROBOTS_BYTES)
            )
            onward = urls.resolver(url)(response.header("location") or "")
            if response.status not in REDIRECTS or not onward or not urls.is_web(onward):
                return response
            url = urls.without_credentials(urls.without_fragment(onward))
        raise NoPage(f"{url} redirects more than {_REDIRECTS} times.")

    def _rules_for(self, url: str) -> robots.Robots:
        if (origin := urls.origin_of(url)) not in self._robots:
            response = self._followed(f"{origin}/robots.txt", obeying=False)
            try:
                rules = robots.rules_in(response)
            except failures.FetchError as error:
                if not error.may_pass:
                    raise NoPage(_unfetched(url, error.reason)) from None
                cause = f"{origin}/robots.txt answered {error.reason}"
                raise NoPage(f"{cause}, so nothing there may be fetched. Try later.") from None
            self._robots[origin] = robots.Robots(rules, user_agent(self._source), 0)
            self.sitemaps = sitemaps_in_robots(Document(response)) if rules else []
        return self._robots[origin]

    def _asked(self, url: str, body: BodyOptions) -> Response:
        wait = 0.0
        for attempts_left in reversed(range(_ATTEMPTS)):
            self._take_turn(url, wait)
            try:
                response: Response = self._wait_for(
                    self._ladder.http.send(Request(url), body=body)
                ).response
            except failures.FetchError as error:
                if not (error.may_pass and attempts_left):
                    raise NoPage(_unfetched(url, error.reason)) from None
                continue
            if response.status < 500 and response.status != 429:
                break
            wait = retry.retry_after(response) or self._settings.backoff
            if wait > _LONGEST_WAIT:
                break
        return response

    def _take_turn(self, url: str, at_least: float = 0) -> None:
        if blocklist.covers(self._blocked, host := urls.host_of(url)):
            raise NoPage(f"{host} is blocked, so it was not asked. See: thresher hosts.")
        rules = self._robots.get(urls.origin_of(url))
        delay = rules.crawl_delay if rules else 0
        if delay > _LONGEST_WAIT and self._pages:
            raise NoPage(f"robots.txt asks for {delay:g} s between pages.")
        pause = max(self._settings.interval, at_least, delay if self._pages else 0)
        time.sleep(max(self._asked_at + pause - time.monotonic(), 0))
        self._asked_at = time.monotonic()


def _unfetched(url: str, reason: str) -> str:
    return f"cannot fetch {url}: {reason}."
