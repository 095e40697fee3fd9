"""Fetch a few pages outside a run, through the same host slot and downloader that a run uses.

It stands in for the frontier, and keeps in memory what a worker would commit.
"""

import asyncio
import math
import os
import time
from collections.abc import Collection
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from thresher.crawl.jobs.downloader import Downloader, Pacing
from thresher.crawl.jobs.navigation import redirect_url
from thresher.crawl.session import Sessions
from thresher.crawl.worker.commit_window import CommitWindow
from thresher.crawl.worker.file_limiter import FileLimiter
from thresher.crawl.worker.host_slot import HostSlot
from thresher.fetch.cookies import Cookies
from thresher.fetch.digest_auth import answering
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import LevelOff
from thresher.fetch.source_levels import HTTP
from thresher.model import limits, urls
from thresher.model.capture import Exchange, Response
from thresher.model.errors import ThresherError
from thresher.model.extraction import Extraction
from thresher.model.job import Job, Result
from thresher.model.reasons import FailureKind
from thresher.model.request import Request
from thresher.source.source import Source
from thresher.store.queue import blocklist
from thresher.store.queue.host_leases import HostLease
from thresher.store.queue.host_state import RobotsFile

# A person is waiting, so it gives up sooner than a run would.
_ATTEMPTS, _LONGEST_WAIT = 2, 30
_BROWSER = "browser"


class NoPage(ThresherError):
    """A page was not fetched. The message says why, in whole sentences."""


class DirectFetcher:
    """Fetches one page at a time, by a source's pace, robots.txt and the address guard."""

    def __init__(self, source: Source, blocked: Collection[str] = ()) -> None:
        self._source, self._interval, self._blocked = source, source.spec.fetch.interval, blocked
        self._sessions = Sessions(source, lambda _: Cookies(Path(os.devnull)))  # none is saved
        self._session, self.router = self._sessions.first, None
        self.downloader = Downloader(source, self._sessions, self._on_robots_txt)
        self.robots_txt: Response | None = None  # the last one that was fetched
        self._file_limiter = FileLimiter()
        self._leases: dict[str, HostLease] = {}  # their times are on the monotonic clock
        self._robots: list[RobotsFile] = []
        self._response: Response | None = None  # to the last attempt
        self._has_a_page = False

    async def fetch(self, url: str) -> Response:
        """Return the page that a URL leads to, after any redirects. Raises NoPage."""
        for _ in range(limits.REDIRECTS):
            response = await self._do(Job(b"", "", Request(url), id=0))
            if not (target := redirect_url(response)):
                return response
            url = target
        raise NoPage(f"{url} redirects more than {limits.REDIRECTS} times.")

    async def render(self, url: str) -> Response:
        """Return a page once a browser has run its scripts. Raises NoPage."""
        if why := self._session.levels.off.get(_BROWSER):
            raise NoPage(why)
        return await self._do(Job(b"", "", Request(url), level=_BROWSER, id=0))

    async def close(self) -> None:
        """Close its connections and its browser."""
        await self._sessions.close()

    def from_cache(self, job: Job) -> None:
        """Return nothing, as no page is stored. The host slot calls it."""

    def login_failed(self, job: Job, error: FetchError) -> Result:
        """Return the job's failure. The host slot calls it, if a session signs in."""
        return self.downloader.failed(job, error)

    async def crawl(self, job: Job, pacing: Pacing) -> Result:
        """Make one attempt at a job. The host slot calls it when the job's turn has come."""
        send = partial(self.downloader.send, job, HTTP, pacing)
        try:
            exchange = await (
                self._render(job, pacing) if job.level else answering(send, pacing.send_again)
            )
        except FetchError as error:
            return self.downloader.failed(job, error)
        response = self._response = exchange.response
        if job.level or response.status < 300 or redirect_url(response):
            return Result(job, "fetched", status=response.status)
        return replace(self.downloader.refused(job, response), status=response.status)

    async def repeat(self, job: Job, pacing: Pacing) -> Extraction:
        """Do nothing, as it has one session. The host slot calls it to prime another."""
        return Extraction()

    async def _render(self, job: Job, pacing: Pacing) -> Exchange:
        client = self._session.levels.clients[_BROWSER]
        ask = self.downloader.ask(job, client, pacing)
        try:
            return client.exchange(job.request, ask, await client.answer(ask))
        except (FetchError, LevelOff) as error:
            raise NoPage(f"the browser could not show it: {error}") from None

    async def _do(self, job: Job) -> Response:
        """Attempt a job until it has a response, or is given up."""
        url = job.request.url
        self._refuse_if_blocked(url)
        while True:
            slot = await self._attempt(job)
            may_wait = slot.backoff.until - time.monotonic() <= _LONGEST_WAIT
            if isinstance(error := slot.robots.get(urls.origin_of(url)), FetchError):
                if error.may_pass and may_wait and slot.lease.setup_failures < _ATTEMPTS:
                    continue
                raise NoPage(self._explain_robots_failure(url, error))
            [result] = slot.results
            if result.outcome == "fetched" and self._response:
                return self._response
            job = replace(job, attempts=job.attempts + 1)
            if result.is_final or job.attempts >= _ATTEMPTS or not may_wait:
                raise NoPage(_explain(result))
            await asyncio.sleep(result.wait or 0)

    async def _attempt(self, job: Job) -> HostSlot:
        """Give a job to a new slot for its host, and return the slot once that has done."""
        lease = self._leases.setdefault(job.host, HostLease(job.host, 0, 0, self._interval))
        if lease.next_send_at - time.monotonic() > max(_LONGEST_WAIT, self._interval):
            if lease.reason:
                raise NoPage(f"{job.host} answered {lease.reason}. Try later.")
            raise NoPage(f"robots.txt asks for {lease.interval:g} s between pages.")
        window = CommitWindow()
        slot = HostSlot(lease, self._source, self, window, self._file_limiter)
        slot.not_before, slot.valid_until = lease.next_send_at, math.inf
        slot.blocked = frozenset(self._blocked)
        for file in self._robots:
            if urls.host_of(f"{file.origin}/") == job.host:
                slot.use_robots(file, 0)
        if not slot.robots:
            self.robots_txt = None
        slot.jobs.append(job)
        try:
            slot.pump()
            while slot.is_busy or (slot.jobs and not slot.closing):
                await window.until_commit_is_due(_LONGEST_WAIT)
        finally:
            slot.stop()
        self._robots += slot.unsaved_robots
        self._has_a_page |= any((result.status or 300) < 300 for result in slot.results)
        lease.next_send_at = slot.next_send
        if not self._has_a_page:  # a Crawl-delay is for pages, and need not stand before the first
            at_its_own_pace = slot.next_send - (slot.interval - self._interval)
            lease.next_send_at = max(at_its_own_pace, slot.not_before, slot.backoff.until)
        return slot

    def _on_robots_txt(self, exchange: Exchange) -> None:
        self.robots_txt = exchange.response
        if target := redirect_url(exchange.response):
            self._refuse_if_blocked(target)

    def _refuse_if_blocked(self, url: str) -> None:
        if blocklist.covers(self._blocked, host := urls.host_of(url)):
            raise NoPage(f"{host} is blocked, so it was not asked. See: thresher hosts.")

    def _explain_robots_failure(self, url: str, error: FetchError) -> str:
        file = f"{urls.origin_of(url)}/robots.txt"
        if not self.robots_txt or redirect_url(self.robots_txt):  # no answer came
            return f"cannot fetch {file}: {error.reason}."
        if not error.may_pass:
            return f"cannot fetch {url}: {error.reason}."
        return f"{file} answered {error.reason}, so nothing there may be fetched. Try later."


def _explain(result: Result) -> str:
    url = result.job.request.url
    if result.failure is None:
        return f"robots.txt does not allow {url}, so it was not fetched."
    if result.status and result.failure_kind in (FailureKind.OTHER, FailureKind.BLOCKED):
        return f"{url} answered {result.failure.reason}."
    return f"cannot fetch {url}: {result.failure.reason}."
