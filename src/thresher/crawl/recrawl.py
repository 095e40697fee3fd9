"""When a page is due. One that changes is fetched sooner, and one that keeps failing backs off."""

import time
from datetime import UTC, datetime

import msgspec

from thresher.model.context import INDEXES
from thresher.model.extraction import RULES_BYTES
from thresher.model.job import Job, PageState, RecrawlSchedule, Result
from thresher.model.run import Run
from thresher.source.schedule import Revisit
from thresher.source.source import Source

_SOONER, _LATER = 0.5, 1.5
_DAY = 86_400
_USUAL_BACKOFF, _LONGEST_BACKOFF = 3600, 30 * _DAY
_FAILURES_TO_SET_ASIDE = 8
_ANSWERED = ("fetched", "not_modified", "gone")


def next_due(
    source: Source,
    page_kind: str,
    checked_at: float | None,
    revisit: float | None,
    due_at: float | None,
    failures: int,
) -> float:
    """Return when a page is due, or 0 if it always is. An edit to `every` applies at once."""
    every, bounds = _cadence(source, page_kind)
    if failures:
        return due_at or 0
    if every is None or checked_at is None or due_at == 0:
        return 0
    return checked_at + bounds.bounded(revisit or every, every)


def _cadence(source: Source, page_kind: str) -> tuple[float | None, Revisit]:
    """Return the interval of a kind of page, and its bounds."""
    schedule, kind = source.spec.schedule, source.spec.pages.get(page_kind)
    if kind:
        return kind.every, kind.revisit
    if schedule and page_kind in INDEXES:
        return schedule.discover, schedule.revisit
    return None, Revisit()


class RecrawlPolicy:
    """Decides which stored pages a run asks for again, and schedules them afterwards."""

    def __init__(self, source: Source, run: Run) -> None:
        self._source, self._options = source, run.options
        self._is_discovery = run.options.kind == "discover"
        self._is_by_the_clock = run.options.only_due or run.options.scheduled
        schedule = source.spec.schedule
        self._gap = schedule.usual_gap if schedule else _USUAL_BACKOFF
        # A page goes with the scheduled run nearest to its time, or it would always be late.
        self._slack = self._gap / 2 if run.options.scheduled and schedule else 0

    def is_backing_off(self, job: Job, known: PageState) -> bool:
        """Return True if a page keeps failing, and is left alone in this run."""
        is_vital = job.meta.start or job.page_kind in INDEXES
        if not (self._is_by_the_clock and known.streak) or self._options.force or is_vital:
            return False
        return (known.recrawl.due_at or 0) > time.time() + self._slack

    def must_ask(self, job: Job, known: PageState) -> bool:
        """Return True if a page needs a request, although it is stored."""
        reading, kind = known.reading, self._source.spec.pages.get(job.page_kind)
        has_failed = known.outcome in ("failed", "gone", "disallowed") or (
            reading and reading.failed
        )
        if self._options.force or job.meta.sampled or has_failed or known.recrawl.due_at == 0:
            return True
        if job.page_kind in INDEXES and self._is_discovery and not job.meta.lastmod:
            return self._due_at(job, known) <= time.time() + 1
        if lastmod := job.meta.lastmod:
            # A holding page must not stand for the real one until the day that changes.
            if reading and kind and (reading.dead or (kind.record and not reading.rows)):
                return True
            return _has_moved(lastmod, known)
        if self._is_discovery:
            return job.meta.start or job.page_kind in self._source.discovered_kinds
        return not (kind and self._options.only_due) or self.is_due(job)

    def is_due(self, job: Job) -> bool:
        """Return True if a page is due. In a run by hand all are, unless it has `--due`."""
        known = job.known
        if known is None or not self._is_by_the_clock or self._options.force:
            return True
        if job.meta.lastmod and not known.streak and known.recrawl.due_at != 0:
            return _has_moved(job.meta.lastmod, known)
        return self._due_at(job, known) <= time.time() + self._slack

    def schedule_after(self, result: Result, at: float) -> RecrawlSchedule | None:
        """Return a page's schedule after this result, or None to leave it as it is."""
        job = result.job
        if result.outcome == "failed" and job.kind != "scrape":
            return self._after_failure(result, at)
        reading, was = result.reading, job.known.recrawl if job.known else RecrawlSchedule()
        if not reading or not (result.outcome in _ANSWERED and (result.status or job.fetched_as)):
            # After an edit, a stored page is read by other rules and so has another fingerprint.
            new = reading.fingerprint if reading and job.kind == "scrape" else None
            if new and not _are_comparable(was.fingerprint, new):
                return msgspec.structs.replace(was, fingerprint=new)
            return None
        is_known = _are_comparable(was.fingerprint, reading.fingerprint)
        has_changed = is_known and was.fingerprint != reading.fingerprint
        every, bounds = _cadence(self._source, job.page_kind)
        revisit = None
        if every:
            revisit = (None if job.known and job.known.streak else was.revisit) or every
            # A visit long before its time says little of how long a page stays the same.
            is_same = is_known or result.outcome == "not_modified"
            was_nearly_due = is_same and at >= (was.due_at or 0) - revisit / 2
            factor = _SOONER if has_changed else _LATER if was_nearly_due else 1
            revisit = bounds.bounded(revisit * factor, every)
        fingerprint = reading.fingerprint or was.fingerprint
        due_at = revisit and at + revisit
        return RecrawlSchedule(revisit, due_at, fingerprint, at if has_changed else was.changed_at)

    def _after_failure(self, result: Result, at: float) -> RecrawlSchedule | None:
        job, known = result.job, result.job.known
        was = known.recrawl if known else RecrawlSchedule()
        every = _cadence(self._source, job.page_kind)[0]
        if job.page_kind in INDEXES:  # without it, and without its start pages, a source is dead
            return RecrawlSchedule(None, every and at + every, was.fingerprint, was.changed_at)
        if job.meta.start or result.excused or not (known and known.streak and was.revisit):
            first = None if job.meta.start or result.excused else every or self._gap
            return RecrawlSchedule(first, 0, was.fingerprint, was.changed_at)
        if result.status is None and not result.level:
            return None  # it failed under another kind in this run, and was not asked for again
        backoff = 2 * was.revisit
        is_hopeless = backoff >= (every or self._gap) * 2 ** (_FAILURES_TO_SET_ASIDE - 1)
        # Even one that is set aside gets a rare look, or its record would stay stale for good.
        due_at = at + (_LONGEST_BACKOFF if is_hopeless else min(backoff, _LONGEST_BACKOFF))
        return RecrawlSchedule(
            min(backoff, 1e12), due_at, was.fingerprint, was.changed_at, is_hopeless or None
        )

    def _due_at(self, job: Job, known: PageState) -> float:
        times = (known.checked_at, known.recrawl.revisit, known.recrawl.due_at)
        return next_due(self._source, job.page_kind, *times, known.streak)


def _are_comparable(old: bytes | None, new: bytes | None) -> bool:
    return old is not None and new is not None and old[:RULES_BYTES] == new[:RULES_BYTES]


def _has_moved(lastmod: str, known: PageState) -> bool:
    return lastmod != known.lastmod or not _had_passed(lastmod, known.checked_at or 0)


def _had_passed(lastmod: str, checked_at: float) -> bool:
    """Return True if a lastmod was over when the page was checked.

    A page fetched on the day of its lastmod may have changed again under the same date.
    """
    try:
        moment = datetime.fromisoformat(lastmod)
    except ValueError:
        return False
    slack = 1.5 * _DAY if len(lastmod) <= len("2026-01-31") else 0
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + slack <= checked_at
