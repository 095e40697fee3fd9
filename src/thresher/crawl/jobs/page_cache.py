"""The page cache: when a stored page may stand in for a request, and reading it then."""

from collections.abc import Iterable
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

import msgspec

from thresher.archive.captures import Archive, MissingCapture, body_digest
from thresher.crawl.jobs.reader import PageReader
from thresher.crawl.recrawl import RecrawlPolicy
from thresher.model.capture import Capture, Response
from thresher.model.context import FILE, Context
from thresher.model.coverage import Cause
from thresher.model.extraction import DeadLetter
from thresher.model.job import Job, Outcome, PageState, Result
from thresher.model.request import Pairs
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store.queue.trust import LASTMOD, VALIDATORS

_CLOCK_SKEW_SECONDS = 300


class PageCache:
    """Answers jobs from the archive, and gives the validators for conditional requests."""

    def __init__(self, source: Source, run: Run, reader: PageReader, archive: Archive) -> None:
        self._source, self._run, self._reader, self._archive = source, run, reader, archive
        self._recrawl = RecrawlPolicy(source, run)
        self.distrusted: set[tuple[str, str]] = set()  # each a host and what it misstates

    def without_request(self, job: Job) -> Result | None:
        """Return a job's result, or None if it needs the network. Raises BucketAway."""
        known = job.known
        if job.meta.refused:
            return unread_dependency(job, f"the link is not followed: {job.meta.refused}")
        if job.kind == "scrape":
            return self._scrape(job)
        if known is None or job.meta.private or job.meta.again:
            return None
        if self._recrawl.is_backing_off(job, known):
            return Result(job, "not_due")
        # Another kind may wait for less, or allow that the page is gone.
        has_just_failed = known.seen_run == self._run.id and known.page_kind == job.page_kind
        if known.error and has_just_failed and not job.attempts:
            return Result(job, "failed", failure=DeadLetter("fetch", known.error))
        if known.error or not known.capture:
            return None
        is_in_doubt = known.outcome == "not_modified" and (job.host, VALIDATORS) in self.distrusted
        is_fresh = (known.checked_at or 0) >= self._run.fresh_since and not is_in_doubt
        if (not is_fresh and self._must_ask(job, known)) or not self._can_reread(job):
            return None
        kind = self._source.spec.pages.get(job.page_kind)
        if kind and kind.needs_browser and not self._reader.is_current(job, known.reading):
            return None  # that capture was not scrolled or clicked for this kind
        try:
            result = self.reread(job, "from_archive" if is_fresh else "not_due")
        except MissingCapture:
            return None
        return None if result.reading and result.reading.verdict == "unrendered" else result

    def _must_ask(self, job: Job, known: PageState) -> bool:
        if self._recrawl.must_ask(job, known) or self._had_other_headers(known):
            return True
        if not job.meta.lastmod or (job.host, LASTMOD) not in self.distrusted:
            return False
        meta = msgspec.structs.replace(job.meta, lastmod=None)
        return self._recrawl.must_ask(msgspec.structs.replace(job, meta=meta), known)

    def _had_other_headers(self, known: PageState) -> bool:
        """Return True if the source's headers were edited since the page was fetched."""
        return known.sent not in (None, self._source.headers_digest)

    async def read_ahead(self, jobs: Iterable[Job]) -> None:
        """Fetch from the bucket the captures that these jobs are likely to read."""
        await self._archive.read_ahead(
            job.known.capture
            for job in jobs
            if job.known and job.known.capture
            if job.kind == "scrape" or not self._reader.is_current(job, job.known.reading)
        )

    async def read_ahead_if_unchanged(self, job: Job, response: Response) -> None:
        """Fetch the last capture from the bucket, if the new one refers to it."""
        if not (self._archive.bucket and (previous := job.previous)):
            return
        if response.status == 304 and job.known:
            is_read = not (
                previous.has_own_body and self._reader.is_current(job, job.known.reading)
            )
        else:
            is_read = body_digest(response) == previous.body_digest
        if is_read:
            await self._archive.read_ahead([previous])

    def validators(self, job: Job) -> Pairs:
        """Return the headers of a conditional request, if a 304 could be used and trusted."""
        known = job.known
        if self._run.options.force or not known or not known.capture or known.capture.status != 200:
            return ()
        is_trusted = (
            self._source.spec.fetch.conditional and (job.host, VALIDATORS) not in self.distrusted
        )
        if job.meta.again or not is_trusted or self._had_other_headers(known):
            return ()
        kind = self._source.spec.pages.get(job.page_kind)
        if kind and kind.paginate and kind.paginate.reads_headers:
            return ()  # the body may stay the same while a header gains a next page
        offered = (
            ("If-None-Match", known.capture.etag),
            ("If-Modified-Since", _usable_last_modified(known.capture)),
        )
        validators = tuple((name, value) for name, value in offered if value)
        has_failed = known.reading and known.reading.failed
        is_usable = validators and job.request.method == "GET" and not has_failed
        # A page that must be read again needs its body, which the bucket may have failed to give.
        if (
            self._archive.bucket
            and job.attempts
            and not self._reader.is_current(job, known.reading)
        ):
            return ()
        return validators if is_usable and self._can_reread(job) else ()

    def reread(self, job: Job, outcome: Outcome, *, always: bool = False) -> Result:
        """Return the result of a page's last capture. Raises MissingCapture.

        Its stored reading is used if that is current, unless `always` is set.
        """
        known = job.known
        assert known and known.capture
        if known.reading and not always and self._reader.is_current(job, known.reading):
            return self._reader.reuse(job, outcome, known.capture, known.reading)
        return self.read(job, outcome, known.capture)

    def read(self, job: Job, outcome: Outcome, capture: Capture) -> Result:
        """Extract a capture, or leave it to a scrape job if that is slow. Raises MissingCapture."""
        if self.needs_scrape_job(job, capture.status):
            return Result(job, "handed_over", capture=capture, fetched_as=outcome)
        if job.page_kind == FILE and capture.status < 300:
            with self._archive.file_of(capture) as (response, file):
                extraction = self._reader.extract(job, response, file)
        else:
            extraction = self._reader.extract(job, self._archive.load(capture))
        return self._reader.result(job, outcome, capture, extraction)

    def needs_scrape_job(self, job: Job, status: int) -> bool:
        """Return True if a page takes too long to read between requests."""
        is_heavy = job.page_kind in self._source.heavy_kinds and status < 300
        return (
            is_heavy and job.kind != "scrape" and not (self._run.options.dry_run or job.meta.look)
        )

    def _scrape(self, job: Job) -> Result:
        known, options = job.known, self._run.options
        if job.meta.capture and job.meta.reading:
            return self._reader.reuse(job, "carried", job.meta.capture, job.meta.reading)
        if job.meta.capture:
            with suppress(MissingCapture):
                return self.read(job, "from_archive", job.meta.capture)
        if known is None:
            return Result(job, "unarchived")
        if known.outcome == "disallowed":
            return Result(job, "disallowed")
        if known.capture is None:
            return Result(job, "failed")  # its dead letter stands
        if known.capture.record is None:
            if known.reading is None or known.reading.context_id != job.context_id:
                return Result(job, "unarchived")
            return self._reader.reuse(job, "carried", known.capture, known.reading)
        is_current = options.only_stale and self._reader.is_current(job, known.reading)
        outcome = job.fetched_as or ("not_modified" if is_current else "from_archive")
        try:
            result = self.reread(job, outcome, always=options.kind == "replay" and not is_current)
        except MissingCapture as error:
            reason = "the archived page is missing or damaged. Run the source again"
            return Result(job, "failed", failure=DeadLetter("fetch", reason, details=(str(error),)))
        if known.error and not job.fetched_as:  # that capture is from before the page failed
            result.gap = result.gap or Cause.FAILED
        return result

    def _can_reread(self, job: Job) -> bool:
        known = job.known
        if not known or not known.capture:
            return False
        if known.capture.record is None:
            return self._reader.is_current(job, known.reading)
        return self._archive.holds(known.capture)


def _usable_last_modified(capture: Capture) -> str | None:
    """Return its Last-Modified, unless that is in the future and would hide changes."""
    parsed = parsedate_tz(capture.last_modified or "")
    with suppress(ValueError, OverflowError):
        if parsed and mktime_tz(parsed) > capture.fetched_at + _CLOCK_SKEW_SECONDS:
            return None
    return capture.last_modified


def unread_dependency(job: Job, reason: str, outcome: Outcome = "failed") -> Result:
    """Return the failure of a page that a row or sitemap needs, but that is not fetched."""
    join = Context.decode(job.context).join
    return Result(job, outcome, failure=DeadLetter("fetch", reason, row=join.row if join else None))
