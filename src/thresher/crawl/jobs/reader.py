"""Turn a response, fresh or from the archive, into the result of its job."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from thresher.crawl.planner import DENIED, OUT_OF_SCOPE, CrawlPlan, Planner
from thresher.crawl.watchdog import Watchdog
from thresher.extract.document import Document
from thresher.extract.extractor import Extractor, says_noarchive
from thresher.extract.verdicts.classifier import PageClassifier, rate_limit_heading
from thresher.model import jsontext, open_files, reasons, urls
from thresher.model.capture import GONE, PERMANENT_REDIRECTS, REDIRECTS, Capture, Response
from thresher.model.context import FEED, FILE, SITEMAP, Context
from thresher.model.coverage import Cause
from thresher.model.extraction import DeadLetter, Extraction, Link, Reading, unreadable
from thresher.model.ids import digest
from thresher.model.job import Job, NewJob, Outcome, Result
from thresher.model.reasons import FailureKind
from thresher.source.source import Source, url_matches
from thresher.source.spec import PageKind

# A page that was being read when its worker died is tried once more: it may not be the cause.
FATAL_CRASHES = 2
_PAST_THE_END = (400, 416, 422)
Obstacle = Literal["blocked", "limited", "unrendered"] | None

_FAILURE_KINDS = {"blocked": FailureKind.BLOCKED, "unrendered": FailureKind.NOT_RENDERED}
_ANY_PAGE = PageClassifier(PageKind())


def is_readable(status: int, *, past_end: bool = False) -> bool:
    """Return True if a response with this status is to be extracted.

    A 202 only promises a page, and a 206 is part of one. Past a list's end, a 400 is a 404.
    """
    if status in _PAST_THE_END:
        return past_end
    return (200 <= status < 300 and status not in (202, 206)) or status in GONE + REDIRECTS


class PageReader:
    """Runs the extractor under the watchdog, and judges what it finds."""

    def __init__(self, source: Source, planner: Planner, watchdog: Watchdog) -> None:
        self._source, self._planner, self._watchdog = source, planner, watchdog
        self._extractor = Extractor(source)
        self._verdicts = {name: PageClassifier(kind) for name, kind in source.spec.pages.items()}
        self._seconds = source.spec.limits.extract_time
        self._fatal = unreadable(f"extraction crashed, or took over {self._seconds:g} s")

    def is_current(self, job: Job, reading: Reading | None) -> bool:
        """Return True if a reading was made by today's rules, in this job's context."""
        if reading is None or reading.context_id != job.context_id or job.has_tokens:
            return False
        return reading.version == self._source.extractor_versions[job.page_kind]

    def extract(self, job: Job, response: Response, file: Path | None = None) -> Extraction:
        """Extract a response. A page that has crashed workers is failed without being parsed."""
        if response.status in REDIRECTS:
            moved = _read_redirect(response)
            moved = Extraction("gone") if self._is_withdrawn(job, response, moved) else moved
            return msgspec.structs.replace(moved, noarchive=self.forbids_archiving(response))
        if response.status in _PAST_THE_END:
            return Extraction("gone", noarchive=self.forbids_archiving(response))
        if job.crashes >= FATAL_CRASHES:
            return msgspec.structs.replace(self._fatal, noarchive=self._may_say_noarchive(response))
        with self._watchdog.extracting(job.id, self._seconds):
            extraction = self._extractor.extract(
                response, job.page_kind, Context.decode(job.context), file
            )
        if any(open_files.is_shortage_in(letter.details) for letter in extraction.dead):
            raise open_files.OutOfFiles
        return extraction

    def _is_withdrawn(self, job: Job, response: Response, moved: Extraction) -> bool:
        """Return True if a linked page has moved for good to a home page of no kind."""
        if response.status not in PERMANENT_REDIRECTS or job.context or _name_if_required(job):
            return False
        home = f"{urls.origin_of(response.url)}/"
        return [link.url for link in moved.links] == [home] and not self._planner.kind_for(home)

    def follow(self, job: Job, reading: Reading, plan: CrawlPlan) -> None:
        """Add what a page leads to to the plan, under the watchdog.

        A million links take longer than a lease, which is renewed for a worker that is being
        watched.
        """
        with self._watchdog.extracting(job.id, self._seconds):
            self._planner.follow(job, reading, plan)

    def forbids_archiving(self, response: Response) -> bool:
        """Return True if a response says noarchive, and the source obeys that."""
        return self._source.spec.fetch.noarchive == "obey" and says_noarchive(Document(response))

    def may_archive_unread(self, job: Job, response: Response) -> bool:
        """Return True if a page can be archived now, and left for a scrape job.

        A refusal or an error cannot, since it must be retried or escalated now.
        """
        if job.page_kind == FILE:
            return True
        if job.crashes:
            return False
        document = Document(response, Context.decode(job.context), self._source)
        with self._watchdog.extracting(job.id, self._seconds):
            try:
                if self._source.spec.fetch.noarchive == "obey" and says_noarchive(document):
                    return False
                verdicts = self._verdicts[job.page_kind]
                return document.format == "binary" or not verdicts.classify(document)
            except Exception:  # extraction meets it again, and names it
                return False

    def obstacle_in(self, job: Job, response: Response) -> Obstacle:
        """Return what keeps a response from being the page. A 429 is never a block."""
        verdicts = self._verdicts.get(job.page_kind) or _ANY_PAGE
        if response.status == 429 or 300 <= response.status < 400 or job.crashes:
            return None
        document = Document(response, Context.decode(job.context), self._source)
        with self._watchdog.extracting(job.id, self._seconds), suppress(Exception):
            if rate_limit_heading(document):
                return "limited"
            if verdicts.is_bot_challenge(document):
                return "blocked"
            refusal = verdicts.classify(document) if response.status < 300 else None
            return "unrendered" if refusal and refusal.verdict == "unrendered" else None
        return None  # extraction meets the fault again, and names it

    def _may_say_noarchive(self, response: Response) -> bool:
        """Look for noarchive without parsing the body. The mere word is enough."""
        mentions = self._source.spec.fetch.noarchive == "obey" and (
            b"noarchive" in response.body.lower()
        )
        return mentions or self.forbids_archiving(msgspec.structs.replace(response, body=b""))

    def result(
        self, job: Job, outcome: Outcome, capture: Capture, extraction: Extraction
    ) -> Result:
        """Return the result of a new extraction, with its parts unless they are stored."""
        version = self._source.extractor_versions[job.page_kind]
        parts = extraction.parts
        if len(extraction.links) > 1:
            extraction = msgspec.structs.replace(extraction, links=_distinct(extraction.links))
        # The same capture read the same way has the same id, so runs share its parts.
        id = (
            capture.id[:6]
            + digest(capture.id, version, job.context_id, jsontext.encode(extraction))[:10]
        )
        partial = extraction.partial or any(part.key is None for part in parts)
        reading = Reading(
            id=id,
            version=version,
            status=capture.status,
            verdict=extraction.verdict,
            rows=len(parts) + extraction.joins,
            partial=partial,
            links=extraction.links,
            dead=extraction.dead,
            paging=extraction.paging,
            context_id=job.context_id,
            fingerprint=extraction.fingerprint,
            flaw=extraction.flaw,
        )
        result = self.reuse(job, outcome, capture, reading)
        stored = job.known.reading if job.known else None
        result.parts = None if stored and stored.id == id else parts
        return result

    def reuse(self, job: Job, outcome: Outcome, capture: Capture, reading: Reading) -> Result:
        """Return the result that a reading gives its job: read, gone, redirected or failed."""
        if job.crashes >= FATAL_CRASHES and reading.verdict == "ok":  # its links were the cause
            return self.result(job, outcome, capture, self._fatal)
        result = Result(job, outcome, capture=capture, reading=reading)
        if reading.failed:
            result.failure = reading.dead[0]
            result.failure_kind = _FAILURE_KINDS.get(reading.verdict, FailureKind.OTHER)
        elif reading.verdict == "gone":
            result.outcome = "gone"
            if what := None if job.meta.look else _name_if_required(job):
                sign = f"HTTP {reading.status}" if reading.status >= 400 else "`gone_if`"
                result.failure = DeadLetter("fetch", f"{sign}: {what}{reasons.IS_GONE}")
                result.gap = Cause.GONE if job.page_kind in self._source.list_kinds else None
        elif reading.verdict == "redirect":
            self._redirect(result, reading)
        if result.failure:
            result.outcome = "failed"
        return result

    def _leaves_its_kind(self, job: Job, reading: Reading, target: NewJob) -> bool:
        """Return True if a joined page redirects, for now, to one of another kind.

        A holding page may have a heading too, which must not complete a record.
        """
        if reading.status in PERMANENT_REDIRECTS or not Context.decode(job.context).join:
            return False
        match = self._source.spec.pages[job.page_kind].match or ""
        return url_matches(match, job.request.url) and not url_matches(match, target.request.url)

    def _redirect(self, result: Result, reading: Reading) -> None:
        result.outcome = "redirected"
        target = self._planner.redirect(result.job, reading)
        if isinstance(target, NewJob) and self._leaves_its_kind(result.job, reading, target):
            reason = "the joined page redirects, for now, to one that its `match` does not fit"
            remedy = ("If that is the row's own page, widen `match`.",)
            result.failure = DeadLetter("fetch", reason, value=target.request.url, details=remedy)
        elif isinstance(target, NewJob):
            result.target = target
        elif target.reason == OUT_OF_SCOPE and result.job.meta.start:
            reason = "a start page redirects out of scope. Start there, or add it to `hosts`"
            result.failure = DeadLetter("fetch", reason, value=target.url)
        elif (
            _name_if_required(result.job)
            or Context.decode(result.job.context).join
            or target.reason not in (OUT_OF_SCOPE, DENIED)
        ):
            reason = f"cannot follow the redirect: {target.reason}"
            result.failure = DeadLetter("fetch", reason, value=target.url)


def _distinct(links: tuple[Link, ...]) -> tuple[Link, ...]:
    """Return the links without repeats, such as those to other anchors of the same page."""
    distinct = dict.fromkeys(links)
    if "#" not in "".join([link.target for link in distinct if isinstance(link.target, str)]):
        return tuple(distinct)
    return tuple(dict.fromkeys(map(Link.without_anchor, distinct)))


def _name_if_required(job: Job) -> str | None:
    """Return what to call a page that may not be gone, or None if it may be."""
    names = {FILE: "a file", SITEMAP: "a sitemap", FEED: "a feed"}
    return names.get(job.page_kind, "a start page" if job.meta.start else None)


def _read_redirect(response: Response) -> Extraction:
    location = response.header("location")
    if url := location and urls.resolver(response.url)(location):
        return Extraction("redirect", links=(Link(url),))
    letter = DeadLetter("fetch", "a redirect with no valid Location", value=location)
    return Extraction("unreadable", dead=(letter,))
