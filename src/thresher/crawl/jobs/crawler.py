"""Do one job over the network: fetch its page, archive it, and read it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import msgspec

from thresher.archive.captures import Archive, MissingCapture, capture_of
from thresher.archive.downloads import Download
from thresher.crawl.jobs.downloader import Downloader, Pacing
from thresher.crawl.jobs.escalation import Escalation
from thresher.crawl.jobs.page_cache import PageCache
from thresher.crawl.jobs.payments import NoCredits
from thresher.crawl.jobs.reader import PageReader, is_readable
from thresher.crawl.jobs.steps import screenshot_of, with_script
from thresher.crawl.proxies.failover import judge
from thresher.crawl.proxies.router import Router
from thresher.crawl.recorder import Recorder
from thresher.crawl.session import Sessions
from thresher.fetch import digest_auth, failures, proxies, retry
from thresher.fetch.client import BodyOptions, OnSent
from thresher.fetch.failures import FetchError
from thresher.fetch.level_client import LevelClient, redirect_target
from thresher.fetch.levels.base import Answer, Ask, LevelOff, Throttled
from thresher.fetch.levels.script import StepFailed
from thresher.fetch.source_levels import HTTP
from thresher.model import urls
from thresher.model.capture import (
    SIGNED_OUT,
    Capture,
    Exchange,
    Response,
)
from thresher.model.context import SITEMAP
from thresher.model.errors import BucketAway
from thresher.model.extraction import DeadLetter, Extraction
from thresher.model.job import Job, Result
from thresher.model.reasons import BLOCKED, LOGIN_FAILED, FailureKind
from thresher.model.request import Pairs
from thresher.model.run import Run
from thresher.source.source import Source

_DRY_RUN_BYTES = 50_000_000  # of pages that a worker keeps, for the checks to read again
# How long a challenge page's own script is given to let the browser through.
_CHALLENGE_SECONDS = 8


class Crawler:
    """Takes each job that a host slot starts to its result, and holds the captures to commit."""

    def __init__(
        self,
        source: Source,
        run: Run,
        sessions: Sessions,
        router: Router | None,
        escalation: Escalation,
        reader: PageReader,
        archive: Archive,
        recorder: Recorder,
    ) -> None:
        self._settings, self._run, self._escalation = source.spec.fetch, run, escalation
        self._reader, self._archive, self._recorder = reader, archive, recorder
        self.downloader = Downloader(source, sessions, self._archive_unread)
        self.cache = PageCache(source, run, reader, archive)
        self._source, self._sessions, self.router = source, sessions, router
        self.unsaved: list[Capture] = []
        self.unarchived: dict[bytes, Response] = {}  # a dry run's, by capture
        self._dry_run_room = _DRY_RUN_BYTES if run.options.dry_run else 0

    def from_cache(self, job: Job) -> Result | None:
        """Return a job's result if it needs no request. Raises BucketAway."""
        return self.cache.without_request(job)

    async def crawl(self, job: Job, pacing: Pacing) -> Result:
        """Make one attempt at a job, at the cheapest level that may work."""
        escalation, started = self._escalation, time.monotonic()
        preferred = escalation.preferred_level(job)
        while level := escalation.choose_level(job, preferred):
            try:
                result = await self._attempt(job, level, pacing)
            except Throttled as throttle:
                result = Result(job, "throttled", wait=throttle.wait or self._settings.backoff)
            except (NoCredits, LevelOff) as obstacle:
                escalation.record_obstacle(level, obstacle)
                await pacing.take_turn()  # it may have used up the one that it started with
                continue
            result.level, result.seconds = level, time.monotonic() - started
            result = await self._judge_proxy(result, level, pacing)
            is_kept = result.outcome == "failed_over"
            return result if is_kept else escalation.escalate_if_refused(result)
        return escalation.result_without_level(job)

    async def repeat(self, job: Job, pacing: Pacing) -> Extraction:
        """Ask for an earlier page again, and keep nothing of it. Raises FetchError."""
        session = self.downloader.session_of(job)
        level = self._escalation.choose_level(job, job.level) or HTTP
        if session.levels.is_paid(level):  # a provider's visit leaves no state with a proxy
            return Extraction()
        if self.router:
            self.router.health.count(job.meta.session, requests=1)
        try:
            exchange, _ = await self._fetch(job, level, pacing, ())
        except LevelOff as error:
            raise FetchError(f"{level} is off: {error}", may_pass=False) from None
        response = exchange.response
        if response.status >= 400:
            refusal = failures.from_status(response.status, response.body)
            refusal.wait = retry.retry_after(response)
            raise refusal
        extraction = self._reader.extract(job, response)
        if extraction.verdict in ("blocked", "error"):
            is_block = extraction.verdict == "blocked"
            raise FetchError(extraction.dead[0].reason, may_pass=not is_block, blocked=is_block)
        return extraction

    async def _judge_proxy(self, result: Result, level: str, pacing: Pacing) -> Result:
        session = self.downloader.session_of(result.job)
        if not self.router or session.levels.is_paid(level):
            return result

        async def repeat_in_turn(job: Job) -> None:
            await pacing.send_again()
            await self.repeat(job, pacing)

        return await judge(self.router, result, session.proxy, repeat_in_turn)

    def login_failed(self, job: Job, error: StepFailed) -> Result:
        """Return a result that leaves the job pending, with a dead letter for a login's step."""
        letter = DeadLetter("fetch", f"{LOGIN_FAILED}: {error.reason}", details=error.chain)
        return Result(job, "signed_out", failure=letter, archived=self._screenshot(job, error))

    def _screenshot(self, job: Job, error: FetchError) -> Capture | None:
        picture = screenshot_of(error, job, self._reader)
        return self._add_capture(picture, None, noarchive=False) if picture else None

    async def _attempt(self, job: Job, level: str, pacing: Pacing) -> Result:
        downloader, session = self.downloader, self.downloader.session_of(job)
        login, is_plain = session.login, session.levels.is_plain(level)
        generation, is_alone = login.generation if login else 0, downloader.goes_alone(job)
        validators = self.cache.validators(job) if is_plain and not is_alone else ()
        try:
            exchange, credits = await self._fetch(job, level, pacing, validators)
        except FetchError as error:
            result = downloader.failed(job, error)
            result.credits, result.archived = error.credits or 0, self._screenshot(job, error)
            return result
        if login and login.does_not_reach(job.request.url):
            exchange = exchange.with_header(SIGNED_OUT, "the login's cookies are another host's")
        response = exchange.response
        await self.cache.read_ahead_if_unchanged(job, response)
        if job.page_kind == SITEMAP and response.status in (200, 304):
            await pacing.room_to_read()
        if login and login.is_asked_for(response):
            refusal = FetchError("the page asks for a login, even after one", may_pass=True)
            renews = login.renew_after_refusal(generation)
            result = Result(job, "signed_out") if renews else downloader.failed(job, refusal)
        elif is_plain and not is_alone and downloader.must_resend_alone(job, response.status):
            result = Result(job, "retry", archived=self._archive_unread(exchange))
        else:
            result = self._archive_and_read(job, exchange, is_conditional=bool(validators))
        result.status, result.credits = response.status, credits
        return result

    async def _fetch(
        self, job: Job, level: str, pacing: Pacing, validators: Pairs
    ) -> tuple[Exchange, int]:
        """Fetch a page as its level and its kind require, and return the exchange and its cost."""
        downloader = self.downloader
        if not downloader.session_of(job).levels.is_plain(level):
            render = partial(self._fetch_at_level, job, level, pacing)
            return await digest_auth.answering(render, pacing.send_again)
        if job.kind == "download" and level == HTTP:
            send = partial(self._download_file, job, validators, pacing.on_sent)
        elif downloader.goes_alone(job):
            return await downloader.send_alone(job, level, pacing), 0
        else:
            send = partial(downloader.send, job, level, pacing, validators)
        return await digest_auth.answering(send, pacing.send_again), 0

    async def _fetch_at_level(self, job: Job, level: str, pacing: Pacing) -> tuple[Exchange, int]:
        """Fetch a page by a browser or a provider, and return the exchange and its cost.

        Raises FetchError, NoCredits, Throttled or LevelOff.
        """
        session = self.downloader.session_of(job)
        client = session.levels.clients[level]
        ask = self.downloader.ask(job, client, pacing)
        ask = replace(ask, is_ready=self._readiness_check(job, client))
        ask = with_script(ask, job, client, session, self._reader, self._source)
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
        if ask.script:  # its steps were held to them
            return replace(answer, url=url)
        source, asked = self._source, job.request.url
        try:
            is_alike = source.kind_for(url) == source.kind_for(asked) and not source.denies(url)
        except TimeoutError:
            is_alike = False
        if is_alike and urls.origin_of(url) == urls.origin_of(asked) and pacing.allows(url):
            return replace(answer, url=url)
        return Answer(302, (("Location", url),))

    async def _download_file(self, job: Job, validators: Pairs, on_sent: OnSent | None) -> Exchange:
        """Stream a file to disk, resuming an earlier part. Raises FetchError."""
        download = Download(self._archive.folder, f"{self._run.source_id}-{job.page.hex()}")
        headers = (("Accept-Encoding", "identity"), *(download.resumption() or validators))
        try:
            client = self.downloader.session_of(job).levels.http
            exchange = await client.send(job.request, headers, on_sent, BodyOptions(sink=download))
        except FetchError as error:
            if not error.may_pass:
                download.discard()
            raise
        finally:
            download.close()
        response = exchange.response
        if response.status < 300 and self._reader.forbids_archiving(response):
            download.discard()
            raise FetchError(
                "the file says noarchive. To keep it, set `fetch.noarchive: ignore`", may_pass=False
            )
        if response.status == 416:
            download.discard()
            raise FetchError("the site refused to send the rest of the file", may_pass=True)
        if not download.has_begun:
            return exchange
        if not download.is_whole:
            raise FetchError.of(FailureKind.CUT_SHORT)
        headers = tuple(pair for pair in response.headers if pair[0].lower() != "content-range")
        whole = msgspec.structs.replace(response, status=200, headers=headers)
        if (file := await asyncio.to_thread(download.keep)) is None:
            raise FetchError("the start of the file was damaged on the disk", may_pass=True)
        return msgspec.structs.replace(
            exchange, response=whole, status_line="HTTP/1.1 200 OK", file=file
        )

    def _archive_and_read(self, job: Job, exchange: Exchange, *, is_conditional: bool) -> Result:
        response, previous = exchange.response, job.previous
        capture: Capture | None
        is_heavy = self.cache.needs_scrape_job(job, response.status)
        may_read = is_readable(response.status, past_end=job.meta.past_end or job.meta.look > 0)
        if may_read and is_heavy and self._reader.may_archive_unread(job, response):
            capture = self._add_capture(exchange, previous, noarchive=False)
            result = self.cache.read(job, "fetched", capture)
        elif may_read:
            extraction = self._reader.extract(job, response)
            capture = self._add_capture(exchange, previous, noarchive=extraction.noarchive)
            result = self._reader.result(job, "fetched", capture, extraction)
            if extraction.verdict == "error" and job.attempts < self._settings.retries:
                error_page = FetchError(extraction.dead[0].reason, may_pass=True)
                result = self.downloader.failed(job, error_page)
        elif response.status == 304 and is_conditional:
            was_noarchive = bool(previous and previous.record is None)
            capture = self._add_capture(exchange, previous, noarchive=was_noarchive)
            try:
                result = self.cache.reread(job, "not_modified")
            except MissingCapture as error:  # lost just now: the next attempt sends no validators
                result = Result(job, "retry", failure=DeadLetter("fetch", str(error)))
            except BucketAway:  # the next attempt sends none either
                result = Result(job, "retry")
        else:
            capture = self._archive_unread(exchange)
            result = self._refused(job, response)
        result.archived = capture
        return result

    def _refused(self, job: Job, response: Response) -> Result:
        """Return the result of a status that gives no page, which may hide a challenge page."""
        may_escalate = len(self._settings.levels) > 1 and not retry.retry_after(response)
        obstacle = self._reader.obstacle_in(job, response) if may_escalate else None
        if obstacle == "blocked" and response.status != 403:
            status = failures.from_status(response.status, response.body).reason
            reason = f"{BLOCKED}a challenge page, with {status}"
            return self.downloader.failed(job, FetchError(reason, may_pass=False, blocked=True))
        return self.downloader.refused(job, response, says_slow_down=obstacle == "limited")

    def _archive_unread(self, exchange: Exchange) -> Capture | None:
        """Archive a response that is no page, unless it may be a proxy's and not the site's."""
        url, status = exchange.response.url, exchange.response.status
        if any(proxies.may_be_own_page(one.url, url, status) for one in self._sessions.proxies):
            return None
        noarchive = self._reader.forbids_archiving(exchange.response)
        return self._add_capture(exchange, None, noarchive=noarchive)

    def _add_capture(
        self, exchange: Exchange, previous: Capture | None, *, noarchive: bool
    ) -> Capture:
        """Archive an exchange, unless the page or a dry run forbids that, and note it."""
        unstored = noarchive or self._run.options.dry_run
        capture = capture_of(exchange) if unstored else self._recorder.add(exchange, previous)
        self.unsaved.append(capture)
        if self._dry_run_room > 0 and not noarchive:
            self.unarchived[capture.id] = exchange.response
            self._dry_run_room -= len(exchange.response.body)
        return capture
