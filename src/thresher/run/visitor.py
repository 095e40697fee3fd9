"""Do one job: fetch and archive its page, or take it from the archive, and read it."""

import asyncio
import time

import msgspec

from thresher.archive.folder import Archive, MissingCapture, SegmentWriter, describe
from thresher.fetch import failures, waits
from thresher.fetch.client import Client, OnSent
from thresher.fetch.failures import FetchError
from thresher.model import limits, urls
from thresher.model.capture import Capture, Exchange, Response
from thresher.model.extraction import DeadLetter
from thresher.model.job import Job, Outcome, Result
from thresher.model.request import Pairs, Request
from thresher.model.run import Run
from thresher.model.secrets import for_url
from thresher.run.reader import Reader, is_readable
from thresher.source.source import Source


class Visitor:
    def __init__(
        self,
        source: Source,
        run: Run,
        client: Client,
        reader: Reader,
        archive: Archive,
        writer: SegmentWriter,
    ) -> None:
        self._settings, self._secrets, self._run = source.spec.fetch, source.secrets, run
        self._client, self._reader, self._archive, self._writer = client, reader, archive, writer
        self.unsaved: list[Capture] = []

    def unmasked(self, text: str) -> str:
        """A URL, or rules about URLs, as the site knows them."""
        return self._secrets.expand(text, for_url)

    def needs_network(self, job: Job) -> bool:
        known = job.known
        if job.kind == "scrape":
            return False
        if known is None or known.outcome == "failed":
            return True
        return (known.checked_at or 0) < self._run.fresh_since or not self._can_reread(job)

    def from_archive(self, job: Job) -> Result:
        known = job.known
        if known is None or known.capture is None or known.reading is None:
            if known and known.outcome == "failed":
                return Result(job, "failed")  # its dead letter stands
            return Result(job, "disallowed" if known else "unarchived")
        if known.outcome == "disallowed":
            return Result(job, "disallowed")
        if known.capture.record is None:
            return self._reader.reuse(job, "carried", known.capture, known.reading)
        options = self._run.options
        if options.only_stale and self._reader.is_current(job, known.reading):
            return self._reader.reuse(job, "not_modified", known.capture, known.reading)
        try:
            return self._reread(job, "from_archive", always=options.kind == "replay")
        except MissingCapture as error:
            reason = "the archived page is missing or damaged. Run the source again"
            return Result(job, "failed", failure=DeadLetter("fetch", reason, details=(str(error),)))

    async def crawl(self, job: Job, on_sent: OnSent | None) -> Result:
        started = time.monotonic()
        validators = self._validators(job)
        try:
            exchange = await self._client.send(job.request, validators, on_sent)
        except FetchError as error:
            result = self.failed(job, error)
        else:
            result = self._answered(job, exchange, bool(validators))
            result.status = exchange.response.status
        result.seconds = time.monotonic() - started
        return result

    async def robots_txt(self, origin: str, interval: float, on_sent: OnSent | None) -> Response:
        """The last response, which is a redirect only if there are too many."""
        url: str | None = f"{origin}/robots.txt"
        for hop in range(limits.ROBOTS_REDIRECTS + 1):
            if url is None or not urls.is_web(url):
                break
            await asyncio.sleep(interval if hop else 0)
            request = Request(urls.without_credentials(urls.without_fragment(url)))
            try:
                exchange = await self._client.send(request, (), on_sent, limits.ROBOTS_BYTES)
            except FetchError as error:
                if not hop:
                    raise
                reason = f"it redirects to {urls.host_of(url)}: {error.reason}"
                raise FetchError(reason, may_pass=error.may_pass, chain=error.chain) from error
            response = exchange.response
            self._keep(exchange, None, self._reader.forbids_archiving(response))
            location = (
                response.header("location") if response.status in failures.REDIRECTS else None
            )
            url = urls.resolver(url)(location) if location else None
        return response

    def failed(self, job: Job, error: FetchError) -> Result:
        letter = DeadLetter("fetch", error.reason, details=error.chain)
        if error.may_pass and job.attempts < self._settings.retries:
            wait = waits.backoff(self._settings.backoff, job.attempts + 1)
            return Result(job, "retry", failure=letter, wait=wait)
        return Result(job, "failed", failure=letter)

    def _answered(self, job: Job, exchange: Exchange, conditional: bool) -> Result:
        response, previous = exchange.response, job.known.capture if job.known else None
        if is_readable(response.status):
            extraction = self._reader.extract(job, response)
            capture = self._keep(exchange, previous, extraction.noarchive)
            result = self._reader.result(job, "fetched", capture, extraction)
        elif response.status == 304 and conditional:
            capture = self._keep(exchange, previous, bool(previous and previous.record is None))
            try:
                result = self._reread(job, "not_modified")
            except MissingCapture as error:  # lost just now: the next attempt sends no validators
                result = Result(job, "retry", failure=DeadLetter("fetch", str(error)))
        else:
            capture = self._keep(exchange, None, self._reader.forbids_archiving(response))
            result = self.failed(job, failures.of_status(response.status))
            if response.status in failures.DEFERRING:
                asked = waits.retry_after(response)
                result = msgspec.structs.replace(result, outcome="deferred", wait=asked)
        result.archived = capture
        return result

    def _keep(self, exchange: Exchange, previous: Capture | None, noarchive: bool) -> Capture:
        unstored = noarchive or self._run.options.rehearsal
        capture = describe(exchange.response) if unstored else self._writer.add(exchange, previous)
        self.unsaved.append(capture)
        return capture

    def _validators(self, job: Job) -> Pairs:
        capture = job.known and job.known.capture
        if self._run.options.force or not capture or capture.status != 200:
            return ()
        offered = (("If-None-Match", capture.etag), ("If-Modified-Since", capture.last_modified))
        validators = tuple((name, value) for name, value in offered if value)
        is_usable = validators and job.request.method == "GET" and self._can_reread(job)
        return validators if is_usable else ()

    def _can_reread(self, job: Job) -> bool:
        """Whether what is stored can stand in for the page."""
        known = job.known
        if not known or not known.capture or not known.reading or known.reading.failed:
            return False
        if known.capture.record is None:
            return self._reader.is_current(job, known.reading)
        return self._archive.holds(known.capture)

    def _reread(self, job: Job, outcome: Outcome, *, always: bool = False) -> Result:
        known = job.known
        assert known and known.capture and known.reading
        if not always and self._reader.is_current(job, known.reading):
            return self._reader.reuse(job, outcome, known.capture, known.reading)
        extraction = self._reader.extract(job, self._archive.load(known.capture))
        return self._reader.result(job, outcome, known.capture, extraction)
