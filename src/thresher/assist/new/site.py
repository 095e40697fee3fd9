"""The site that a draft is made from: a live one, or none for a saved page."""

import asyncio
from collections.abc import Collection, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, Self, TypeVar

from thresher.crawl.direct import DirectFetcher, NoPage
from thresher.extract.document import Document
from thresher.extract.indexes.sitemaps import sitemaps_in_robots
from thresher.source.source import Source

_T = TypeVar("_T")


class Site(Protocol):
    """Where a draft gets the further pages that it needs."""

    sitemaps: list[str]  # that its robots.txt names

    def page(self, url: str) -> Document:
        """Return the page at a URL. Raises NoPage."""

    def rendered(self, url: str) -> Document:
        """Return the page once a browser has run its scripts. Raises NoPage."""


class NoSite:
    """The site of a saved page, from which nothing is fetched."""

    def __init__(self) -> None:
        self.sitemaps: list[str] = []

    def page(self, url: str) -> Document:
        """Raise NoPage."""
        raise NoPage("a saved page is read with no network")

    rendered = page


class LiveSite:
    """A site whose pages are fetched as a run would fetch them, each at most once.

    The source gives the pace, and the host that may have a private address.
    """

    def __init__(self, source: Source, blocked: Collection[str] = ()) -> None:
        self.sitemaps: list[str] = []
        self._pages: dict[str, Document] = {}
        # In a thread, since the caller may have an event loop of its own, as a notebook does.
        self._loop, self._thread = asyncio.new_event_loop(), ThreadPoolExecutor(1)
        self._thread.submit(self._loop.run_forever)

        async def open_fetcher() -> DirectFetcher:
            return DirectFetcher(source, blocked)

        self._fetcher = self._wait_for(open_fetcher())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._wait_for(self._fetcher.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.shutdown()
        self._loop.close()

    def page(self, url: str) -> Document:
        """Return the page at a URL. Raises NoPage."""
        if url not in self._pages:
            self._pages[url] = Document(self._wait_for(self._fetcher.fetch(url)))
            robots = self._fetcher.robots_txt
            if len(self._pages) == 1 and robots and robots.status < 300:
                self.sitemaps = sitemaps_in_robots(Document(robots))
        return self._pages[url]

    def rendered(self, url: str) -> Document:
        """Return the page once a browser has run its scripts. Raises NoPage."""
        return Document(self._wait_for(self._fetcher.render(url)))

    def _wait_for(self, work: Coroutine[Any, Any, _T]) -> _T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C
