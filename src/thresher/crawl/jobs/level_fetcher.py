"""Fetch one page at a level that renders it or is paid for."""

import time
from collections.abc import Callable
from dataclasses import replace

from thresher.crawl.jobs.downloader import Downloader, Pacing
from thresher.crawl.jobs.escalation import Escalation
from thresher.crawl.jobs.reader import PageReader
from thresher.fetch.failures import FetchError
from thresher.fetch.level_client import LevelClient, redirect_target
from thresher.fetch.levels.base import Answer, Ask
from thresher.model import urls
from thresher.model.capture import Exchange
from thresher.model.job import Job
from thresher.source.source import Source

# How long a challenge page's own script is given to let the browser through.
_CHALLENGE_SECONDS = 8


class LevelFetcher:
    """Makes the calls to a browser or a provider, and pays for them."""

    def __init__(
        self, source: Source, downloader: Downloader, escalation: Escalation, reader: PageReader
    ) -> None:
        self._source, self._downloader = source, downloader
        self._escalation, self._reader = escalation, reader

    async def fetch(self, job: Job, level: str, pacing: Pacing) -> tuple[Exchange, int]:
        """Return the exchange and its cost. Raises FetchError, NoCredits, Throttled or LevelOff."""
        client = self._downloader.session_of(job).ladder.clients[level]
        ask = self._downloader.ask(job, client, pacing)
        ask = replace(ask, is_ready=self._readiness_check(job, client))
        await client.check_address(job.request)
        if client.is_paid:
            answer = await self._escalation.payments.call(client, job, ask)
        else:
            answer = replace(await client.answer(ask), credits=0)
        if client.withholds(job.request):
            self._escalation.add_notice(
                f"{client.name} is not sent this source's headers and cookies. "
                "If pages depend on them, name it in fetch.share_credentials."
            )
        for note in answer.notes[:1]:
            self._escalation.add_page_notice(f"{client.name}: {client.mask(note)}")
        try:
            checked = self._check_redirect(job, ask, answer, pacing)
            return client.exchange(job.request, ask, checked), answer.credits or 0
        except FetchError as error:
            error.credits = answer.credits
            raise

    def _readiness_check(self, job: Job, client: LevelClient) -> Callable[[Answer], bool]:
        """Return the test by which a browser knows that it need wait no longer for the page."""
        challenged_at: float | None = None

        def is_ready(answer: Answer) -> bool:
            nonlocal challenged_at
            obstacle = self._reader.obstacle_in(job, client.response(job.request, answer))
            if obstacle != "blocked":
                return obstacle != "unrendered"
            challenged_at = challenged_at or time.monotonic()
            has_waited = time.monotonic() - challenged_at > _CHALLENGE_SECONDS
            return has_waited or b"<script" not in answer.body

        return is_ready

    def _check_redirect(self, job: Job, ask: Ask, answer: Answer, pacing: Pacing) -> Answer:
        """Turn an answer that ended elsewhere into a redirect, unless it is a like page there.

        A provider follows redirects unasked, so scope and robots.txt were not applied to them.
        """
        url = redirect_target(ask, answer)
        if url is None:
            return replace(answer, url=None)
        source, asked = self._source, job.request.url
        try:
            is_alike = source.kind_for(url) == source.kind_for(asked) and not source.denies(url)
        except TimeoutError:
            is_alike = False
        if is_alike and urls.origin_of(url) == urls.origin_of(asked) and pacing.allows(url):
            return replace(answer, url=url)
        return Answer(302, (("Location", url),))
