"""Send a job's request in its session, and turn a failure into a retry or a dead letter."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from thresher.crawl.jobs.navigation import Navigator
from thresher.crawl.searches import LastSearches, is_search
from thresher.crawl.session import Session, Sessions
from thresher.fetch import failures, retry
from thresher.fetch.client import WHOLE_BODY, BodyOptions, OnSent
from thresher.fetch.failures import FetchError
from thresher.fetch.level_client import LevelClient
from thresher.fetch.levels.base import Ask
from thresher.model import limits, urls
from thresher.model.capture import TEMPORARY_REDIRECTS, THROTTLING, Exchange, Response
from thresher.model.context import SITEMAP
from thresher.model.extraction import DeadLetter
from thresher.model.job import Job, Result
from thresher.model.request import Pairs, Request
from thresher.source.source import Source

_SITEMAP_BODY = BodyOptions(max_size=limits.SITEMAP_BYTES)
_ROBOTS_BODY = BodyOptions(cut_at=limits.ROBOTS_BYTES)
_START_REQUESTS = ""  # as the name of a search, which is otherwise that of a kind of page


class Pacing(NamedTuple):
    """What a host slot gives a job that it starts, so that all its requests obey the host."""

    interval: float
    on_sent: OnSent | None  # None where there is no pace to keep
    take_turn: Callable[[], Awaitable[None]]  # waits until a further request may go
    allows: Callable[[str], bool]  # by robots.txt and the blocklist
    room_to_read: Callable[[], Awaitable[None]]  # waits until a large page may be extracted
    # Waits until the job may send again, as its first request did: others wait for `on_sent`.
    send_again: Callable[[], Awaitable[None]]


class Downloader:
    """The network side of a job. It needs no database and no archive.

    `on_extra` is given the exchanges that are no job's page: robots.txt, and a form's hops.
    """

    def __init__(
        self, source: Source, sessions: Sessions, on_extra: Callable[[Exchange], object]
    ) -> None:
        self._source, self._settings, self._kinds = source, source.spec.fetch, source.spec.pages
        self._sessions, self._on_extra = sessions, on_extra
        self._has_inputs = bool(source.inputs)
        self._redirected_searches: set[str] = set()
        self.last_searches = LastSearches()

    def session_of(self, job: Job) -> Session:
        """Return the session that a job names."""
        return self._sessions[job.meta.session]

    def goes_alone(self, job: Job) -> bool:
        """Return True if no other request may come between a job's own.

        The reply to a form or a search often depends on what the session last sent.
        """
        is_form = job.request.form is not None or job.request.from_form is not None
        is_form |= bool(job.request.steps and job.request.steps.values)
        return is_form or bool(job.meta.search) or self._search_of(job) in self._redirected_searches

    def sends_more(self, job: Job) -> bool:
        """Return True if a job sends further requests, by steps, scrolling or clicking."""
        kind = self._kinds.get(job.page_kind)
        return bool(kind and (kind.steps or kind.scroll or kind.click))

    def must_resend_alone(self, job: Job, status: int) -> bool:
        """Return True if a search was redirected, and have its like go alone from now on.

        Every one of them may be redirected to the same URL, which as a job is fetched only once.
        """
        # A link's 307 keeps its body, and so still leads to a page of its own.
        redirects = TEMPORARY_REDIRECTS if job.meta.start else (302, 303)
        if status not in redirects or (search := self._search_of(job)) is None:
            return False
        self._redirected_searches.add(search)
        return True

    async def send(self, job: Job, level: str, pacing: Pacing, validators: Pairs = ()) -> Exchange:
        """Send a job's request at a plain level. Raises FetchError."""
        sender = self.session_of(job).levels.sender(level)
        body = _SITEMAP_BODY if job.page_kind == SITEMAP else WHOLE_BODY
        return await sender.send(job.request, validators, pacing.on_sent, body)

    async def send_alone(self, job: Job, level: str, pacing: Pacing) -> Exchange:
        """Send a form or a search, and follow its redirects on the same site. Raises FetchError."""
        session, request = self.session_of(job), job.request

        def may_follow(url: str) -> bool:
            return urls.origin_of(url) == urls.origin_of(request.url) and pacing.allows(url)

        def asks_for_login(exchange: Exchange) -> bool:
            return bool(session.login and session.login.is_asked_for(exchange.response))

        def on_hop(exchange: Exchange) -> None:
            if not asks_for_login(exchange):
                self._on_extra(exchange)

        senders = [session.levels.sender(level)]
        navigator = Navigator(senders, pacing.interval, pacing.on_sent, may_follow, on_hop)

        async def send(request: Request) -> Exchange:
            if request.from_form is None:
                return await navigator.open(request)
            page = await navigator.open(Request(request.url, headers=request.headers))
            if page.response.status >= 300 or asks_for_login(page):
                return page
            return await navigator.submit(page, request.from_form, request.form or (), self._source)

        async def search(line: Sequence[Request]) -> Exchange:
            self.last_searches.note(job, line[:-1])
            exchange = await send(line[-1])
            if exchange.response.status < 300:
                self.last_searches.note(job, line)
            return exchange

        earlier = job.meta.search
        for count in range(0 if self.last_searches.are_current(job) else len(earlier)):
            again = await search(earlier[: count + 1])
            if asks_for_login(again) or again.response.status in THROTTLING:
                return again
            if (status := again.response.status) >= 300:
                raise FetchError(f"its search, sent again, gave HTTP {status}", may_pass=True)
        return await (search([*earlier, request]) if is_search(request) else send(request))

    def ask(self, job: Job, client: LevelClient, pacing: Pacing) -> Ask:
        """Return what to ask of a level that renders or is paid for, held to the host's rules."""
        ask = client.ask(job.request)
        return replace(
            ask,
            page=self._kinds.get(job.page_kind),
            max_size=max(ask.max_size, limits.SITEMAP_BYTES * (job.page_kind == SITEMAP)),
            on_sent=pacing.on_sent or ask.on_sent,
            take_turn=pacing.take_turn,
            allows=pacing.allows,
        )

    async def robots_txt(self, job: Job, interval: float, on_sent: OnSent) -> Response:
        """Fetch the robots.txt that governs a job. It is a redirect only if there are too many."""
        senders = self.session_of(job).levels.plain_senders
        navigator = Navigator(senders, interval, on_sent, urls.is_web, self._on_extra)
        request = Request(f"{urls.origin_of(job.request.url)}/robots.txt")
        exchange = await navigator.open(request, limits.ROBOTS_REDIRECTS, _ROBOTS_BODY)
        self._on_extra(exchange)
        return exchange.response

    def failed(self, job: Job, error: FetchError) -> Result:
        """Return a retry with its backoff, or a failure if the error or `retries` allows none."""
        letter = DeadLetter("fetch", error.reason, details=error.chain)
        result = Result(job, "failed", failure=letter, failure_kind=error.kind)
        if error.may_pass and job.attempts < self._settings.retries:
            result.outcome = "retry"
            result.wait = retry.backoff(self._settings.backoff, job.attempts + 1)
        return result

    def refused(self, job: Job, response: Response, *, says_slow_down: bool = False) -> Result:
        """Return the result of a status that gives no page. It defers a host that asks for that."""
        result = self.failed(job, failures.from_status(response.status, response.body))
        asked = retry.retry_after(response)
        if response.status in THROTTLING or (response.status == 403 and (asked or says_slow_down)):
            result.outcome, result.wait = "deferred", asked
        return result

    def _search_of(self, job: Job) -> str | None:
        """Name the requests that differ from this one only by their variables, if it has any."""
        if job.meta.start:
            return _START_REQUESTS if self._has_inputs else None
        return None if job.request.method == "GET" else job.page_kind
