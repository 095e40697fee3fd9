"""Do one job over the network: fetch its page, archive it, and read it."""

import asyncio
import time

import msgspec

from thresher.archive.captures import Archive, MissingCapture, describe
from thresher.archive.files import Download
from thresher.crawl.jobs.browsing import Browsing
from thresher.crawl.jobs.escalation import Escalation
from thresher.crawl.jobs.high_levels import HighLevels
from thresher.crawl.jobs.pacing import Pacing
from thresher.crawl.jobs.page_cache import PageCache
from thresher.crawl.jobs.payments import NoCredits
from thresher.crawl.jobs.reader import PageReader, is_readable
from thresher.crawl.recorder import Recorder
from thresher.crawl.session import Session
from thresher.fetch import failures, retry
from thresher.fetch.client import WHOLE_BODY, BodyOptions, OnSent, Sender
from thresher.fetch.failures import FetchError
from thresher.fetch.ladder import HTTP
from thresher.fetch.levels.base import LevelOff, Throttled
from thresher.model import limits, urls
from thresher.model.capture import (
    SIGNED_OUT,
    TEMPORARY_REDIRECTS,
    THROTTLING,
    Capture,
    Exchange,
    Response,
)
from thresher.model.context import SITEMAP
from thresher.model.errors import BucketAway
from thresher.model.extraction import DeadLetter
from thresher.model.job import Job, Result
from thresher.model.reasons import BLOCKED, FailureKind
from thresher.model.request import Pairs, Request
from thresher.model.run import Run
from thresher.model.secrets import escape_for_url
from thresher.source.source import Source

_DRY_RUN_BYTES = 50_000_000  # of pages that a worker keeps, for the checks to read again


class Crawler:
    def __init__(
        self,
        source: Source,
        run: Run,
        escalation: Escalation,
        session: Session,
        reader: PageReader,
        archive: Archive,
        recorder: Recorder,
    ) -> None:
        self._settings, self._secrets, self._run = source.spec.fetch, source.secrets, run
        self._escalation, self._ladder, self._kinds = (
            escalation,
            escalation.ladder,
            source.spec.pages,
        )
        self._reader, self._archive, self._recorder = reader, archive, recorder
        self._source = source
        self._high = HighLevels(source, escalation, reader)
        self._has_inputs = bool(source.inputs)
        self._redirected_searches: set[str | None] = set()
        self.session = session
        self.stored = PageCache(source, run, reader, archive)
        self.unsaved: list[Capture] = []
        self.unarchived: dict[bytes, Response] = {}  # a dry run's, by capture
        self._room = _DRY_RUN_BYTES if run.options.dry_run else 0

    def unmasked(self, text: str) -> str:
        """A URL, or rules about URLs, as the site knows them."""
        return self._secrets.expand(text, escape_for_url)

    def goes_alone(self, job: Job) -> bool:
        """A search's reply often depends on the session, so no request may come between."""
        is_form = job.request.form is not None or job.request.from_form is not None
        return is_form or self._search_of(job) in self._redirected_searches

    def _search_of(self, job: Job) -> str | None:
        """Name the set of requests that differ from this one only in their variables."""
        if job.meta.start:
            return "" if self._has_inputs else None
        return None if job.request.method == "GET" else job.page_kind

    def takes_turns(self, job: Job) -> bool:
        """Whether it sends further requests by scrolling or clicking."""
        kind = self._kinds.get(job.page_kind)
        return bool(kind and (kind.scroll or kind.click))

    async def crawl(self, job: Job, pacing: Pacing) -> Result:
        escalation, started = self._escalation, time.monotonic()
        first = escalation.first_choice(job)
        while level := escalation.choose(job, first):
            try:
                result = await self._attempt(job, level, pacing)
            except Throttled as throttle:
                result = Result(job, "throttled", wait=throttle.wait or self._settings.backoff)
            except (NoCredits, LevelOff) as obstacle:
                escalation.learn(level, obstacle)
                await pacing.take_turn()  # it may have used up the one that it started with
                continue
            result.level, result.seconds = level, time.monotonic() - started
            return escalation.judge(result)
        return escalation.without_a_level(job)

    async def _attempt(self, job: Job, level: str, pacing: Pacing) -> Result:
        generation, is_plain = self.session.generation, self._ladder.is_plain(level)
        is_alone = self.goes_alone(job)
        validators = self.stored.validators(job) if is_plain and not is_alone else ()
        sender, credits = self._ladder.sender(level), 0
        try:
            if not is_plain:
                exchange, credits = await self._high.fetch(job, self._ladder.clients[level], pacing)
            elif job.kind == "download" and level == HTTP:
                exchange = await self._download(job, validators, pacing.on_sent)
            elif is_alone:
                exchange = await self._send_form(sender, job.request, pacing)
            else:
                body = (
                    BodyOptions(max_size=limits.SITEMAP_BYTES)
                    if job.page_kind == SITEMAP
                    else WHOLE_BODY
                )
                exchange = await sender.send(job.request, validators, pacing.on_sent, body)
        except FetchError as error:
            return msgspec.structs.replace(self.failed(job, error), credits=error.credits or 0)
        if self.session.does_not_reach(job.request.url):
            exchange = exchange.with_header(SIGNED_OUT, "the login's cookies are another host's")
        await self.stored.read_ahead_if_unchanged(job, exchange.response)
        if job.page_kind == SITEMAP and exchange.response.status in (200, 304):
            await pacing.room_to_read()
        is_refused = self.session.refuses(exchange.response)
        is_search = self._search_of(job) is not None and is_plain and not is_refused
        merging = TEMPORARY_REDIRECTS if job.meta.start else (302, 303)  # a 307 keeps the body
        if is_search and not is_alone and exchange.response.status in merging:
            self._redirected_searches.add(self._search_of(job))  # all may be sent to one URL
            result = Result(job, "retry", archived=self._keep_unread(exchange))
        elif not is_refused:
            result = self._answered(job, exchange, bool(validators))
        elif self.session.renew_after_refusal(generation):
            result = Result(job, "signed_out")
        else:
            result = self.failed(
                job, FetchError("the page asks for a login, even after one", may_pass=True)
            )
        result.status, result.credits = exchange.response.status, credits
        return result

    async def robots_txt(self, origin: str, interval: float, on_sent: OnSent | None) -> Response:
        """The last response, which is a redirect only if there are too many."""
        senders = self._ladder.plain_senders
        browsing = Browsing(senders, interval, on_sent, urls.is_web, self._keep_unread)
        request = Request(f"{origin}/robots.txt")
        exchange = await browsing.go(
            request, limits.ROBOTS_REDIRECTS, BodyOptions(cut_at=limits.ROBOTS_BYTES)
        )
        self._keep_unread(exchange)
        return exchange.response

    def failed(self, job: Job, error: FetchError) -> Result:
        letter = DeadLetter("fetch", error.reason, details=error.chain)
        if error.may_pass and job.attempts < self._settings.retries:
            wait = retry.backoff(self._settings.backoff, job.attempts + 1)
            return Result(job, "retry", failure=letter, failure_kind=error.kind, wait=wait)
        return Result(job, "failed", failure=letter, failure_kind=error.kind)

    async def _send_form(self, sender: Sender, request: Request, pacing: Pacing) -> Exchange:
        def may_ask(url: str) -> bool:
            return urls.origin_of(url) == urls.origin_of(request.url) and pacing.allows(url)

        def passed(exchange: Exchange) -> None:
            if not self.session.refuses(exchange.response):
                self._keep_unread(exchange)

        browsing = Browsing([sender], pacing.interval, pacing.on_sent, may_ask, passed)
        if request.from_form is None:
            return await browsing.go(request)
        page = await browsing.go(Request(request.url, headers=request.headers))
        if page.response.status >= 300 or self.session.refuses(page.response):
            return page
        return await browsing.submit(page, request.from_form, request.form or (), self._source)

    async def _download(self, job: Job, validators: Pairs, on_sent: OnSent | None) -> Exchange:
        download = Download(self._archive.folder, f"{self._run.source_id}-{job.page.hex()}")
        headers = (("Accept-Encoding", "identity"), *(download.resumption() or validators))
        try:
            body = BodyOptions(sink=download)
            exchange = await self._ladder.http.send(job.request, headers, on_sent, body)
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

    def _answered(self, job: Job, exchange: Exchange, conditional: bool) -> Result:
        response, previous = exchange.response, job.previous
        is_heavy = self.stored.is_for_a_scrape_job(job, response.status)
        may_read = is_readable(response.status, past_end=job.meta.past_end or job.meta.look > 0)
        if may_read and is_heavy and self._reader.can_wait(job, response):
            capture = self._keep(exchange, previous, noarchive=False)
            result = self.stored.read(job, "fetched", capture)
        elif may_read:
            extraction = self._reader.extract(job, response)
            capture = self._keep(exchange, previous, noarchive=extraction.noarchive)
            result = self._reader.result(job, "fetched", capture, extraction)
            if extraction.verdict == "error" and job.attempts < self._settings.retries:
                result = self.failed(job, FetchError(extraction.dead[0].reason, may_pass=True))
        elif response.status == 304 and conditional:
            capture = self._keep(
                exchange, previous, noarchive=bool(previous and previous.record is None)
            )
            try:
                result = self.stored.reread(job, "not_modified")
            except MissingCapture as error:  # lost just now: the next attempt sends no validators
                result = Result(job, "retry", failure=DeadLetter("fetch", str(error)))
            except BucketAway:  # the next attempt sends none either
                result = Result(job, "retry")
        else:
            capture = self._keep_unread(exchange)
            result = self._refused(job, response)
        result.archived = capture
        return result

    def _refused(self, job: Job, response: Response) -> Result:
        error = failures.from_status(response.status, response.body)
        asked = retry.retry_after(response)
        may_climb = len(self._ladder.names) > 1 and not asked
        state = self._reader.state_of(job, response) if may_climb else None
        if state == "blocked" and response.status != 403:
            reason = f"{BLOCKED}a challenge page, with {error.reason}"
            return self.failed(job, FetchError(reason, may_pass=False, blocked=True))
        result = self.failed(job, error)
        is_limited = response.status == 403 and (asked or state == "limited")
        if response.status in THROTTLING or is_limited:
            return msgspec.structs.replace(result, outcome="deferred", wait=asked)
        return result

    def _keep_unread(self, exchange: Exchange) -> Capture:
        return self._keep(
            exchange, None, noarchive=self._reader.forbids_archiving(exchange.response)
        )

    def _keep(self, exchange: Exchange, previous: Capture | None, *, noarchive: bool) -> Capture:
        unstored = noarchive or self._run.options.dry_run
        capture = describe(exchange) if unstored else self._recorder.add(exchange, previous)
        self.unsaved.append(capture)
        if self._room > 0 and not noarchive:
            self.unarchived[capture.id] = exchange.response
            self._room -= len(exchange.response.body)
        return capture
