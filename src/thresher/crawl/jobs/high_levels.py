"""One page at a level that renders it or is paid for."""

import time
from dataclasses import replace

from thresher.crawl.jobs.escalation import Escalation
from thresher.crawl.jobs.pacing import Pacing
from thresher.crawl.jobs.reader import PageReader
from thresher.fetch.failures import FetchError
from thresher.fetch.level_client import LevelClient, redirect_target
from thresher.fetch.levels.base import Answer, Ask
from thresher.model import limits, urls
from thresher.model.capture import Exchange
from thresher.model.context import SITEMAP
from thresher.model.job import Job
from thresher.source.source import Source

# How long a challenge page's own script is given to let the browser through.
_CHALLENGE_SECONDS = 8


class HighLevels:
    def __init__(self, source: Source, escalation: Escalation, reader: PageReader) -> None:
        self._source, self._escalation, self._reader = source, escalation, reader

    async def fetch(self, job: Job, client: LevelClient, pacing: Pacing) -> tuple[Exchange, int]:
        """The response and its cost. Raises FetchError, NoCredits, Throttled or LevelOff."""
        ask = self._ask(job, client, pacing)
        await client.check_address(job.request)
        if client.is_paid:
            answer = await self._escalation.payments.call(client, job, ask)
        else:
            answer = replace(await client.answer(ask), credits=0)
        if client.withholds(job.request):
            self._escalation.notice(
                f"{client.name} is not sent this source's headers and cookies. "
                "If pages depend on them, name it in fetch.share_credentials."
            )
        for note in answer.notes[:1]:
            self._escalation.remark(f"{client.name}: {client.mask(note)}")
        try:
            exchange = client.exchange(
                job.request, ask, self._where_it_ended(job, ask, answer, pacing)
            )
        except FetchError as error:
            error.credits = answer.credits
            raise
        return exchange, answer.credits or 0

    def _ask(self, job: Job, client: LevelClient, pacing: Pacing) -> Ask:
        challenged_at: list[float] = []

        def is_ready(answer: Answer) -> bool:
            state = self._reader.state_of(job, client.response(job.request, answer))
            if state != "blocked":
                return state != "unrendered"
            challenged_at[:] = challenged_at or [time.monotonic()]
            has_waited = time.monotonic() - challenged_at[0] > _CHALLENGE_SECONDS
            return has_waited or b"<script" not in answer.body

        ask = client.ask(job.request)
        return replace(
            ask,
            page=self._source.spec.pages.get(job.page_kind),
            max_size=max(ask.max_size, limits.SITEMAP_BYTES * (job.page_kind == SITEMAP)),
            on_sent=pacing.on_sent or ask.on_sent,
            take_turn=pacing.take_turn,
            allows=pacing.allows,
            is_ready=is_ready,
        )

    def _where_it_ended(self, job: Job, ask: Ask, answer: Answer, pacing: Pacing) -> Answer:
        """A provider follows redirects unasked. Only a like page on the same site is taken."""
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
