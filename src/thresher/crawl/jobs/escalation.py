"""Escalation: choose the level for each attempt at a page, and move up when one is refused."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec

from thresher.crawl.jobs.payments import NoCredits, Payments
from thresher.crawl.recrawl import RecrawlPolicy
from thresher.extract.verdicts.classifier import asks_to_slow_down
from thresher.fetch import retry
from thresher.fetch.levels.base import LevelOff
from thresher.fetch.source_levels import HTTP, SourceLevels
from thresher.model import urls
from thresher.model.extraction import DeadLetter
from thresher.model.job import Job, Result
from thresher.model.reasons import FailureKind
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store.queue.host_state import CachedLevel

# After this many failures in a row, a page is paid for only at every fourth attempt.
_FAILURES_PAID_FOR, _PAID_EVERY = 2, 4
_MOST_PAGE_NOTICES = 3
# The cheapest level is tried again after so many pages, or so many seconds.
_FIRST_GAP, _LONGEST_GAP, _LONGEST_WAIT = 8, 100, 3600
_NOT_DUE = "it is not due, so it is not paid for"
_WORKED = ("fetched", "not_modified", "handed_over")


class LevelCache:
    """The level that last worked for each kind of page on each host."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._levels = list(levels)
        self._cached: dict[tuple[str, str], CachedLevel] = {}
        self._unsaved: set[tuple[str, str]] = set()
        self._last_succeeded: set[tuple[str, str]] = set()

    def adopt(self, stored: Iterable[CachedLevel]) -> None:
        """Take in the levels that the hosts' earlier holders stored."""
        known = (cached for cached in stored if cached.level in self._levels)
        self._cached |= {(cached.host, cached.page_kind): cached for cached in known}

    def take_unsaved(self) -> list[CachedLevel]:
        """Return copies of the entries that have changed since the last call."""
        unsaved, self._unsaved = self._unsaved, set()
        return [msgspec.structs.replace(self._cached[key]) for key in sorted(unsaved)]

    def first_level(self, job: Job) -> str | None:
        """Return the cached level, or now and then None, to try the cheapest again."""
        cached = self._cached.get(key := (job.host, job.page_kind))
        if cached is None or cached.level == self._levels[0]:
            return None
        self._unsaved.add(key)
        if cached.pages_left and time.time() - cached.tried_at < _LONGEST_WAIT:
            cached.pages_left -= 1
            return cached.level
        cached.gap = cached.pages_left = min(2 * cached.gap, _LONGEST_GAP)
        cached.tried_at = time.time()
        return None

    def record_success(self, job: Job, level: str, *, is_paid: bool) -> None:
        """Note that a level gave a job its page, and cache it if that is warranted."""
        if level not in self._levels:
            return
        cached = self._cached.get(key := (job.host, job.page_kind))
        steps_up = self._levels.index(level) - (self._levels.index(cached.level) if cached else 0)
        if steps_up > 0 and not job.refusal:
            return  # the cheaper levels were passed over, not refused
        if steps_up > 0 and is_paid and key in self._last_succeeded:
            self._last_succeeded.remove(key)  # one odd page must not make its whole kind cost money
            return
        self._last_succeeded.add(key)
        if steps_up:
            self._cached[key] = CachedLevel(*key, level, _FIRST_GAP, _FIRST_GAP, time.time())
            self._unsaved.add(key)


class Escalation:
    """Chooses among a source's levels, and collects notices about them for the run's log.

    It only asks `levels` what each can do. A job is sent by those of its own session.
    """

    def __init__(self, source: Source, run: Run, levels: SourceLevels, payments: Payments) -> None:
        self._recrawl = RecrawlPolicy(source, run)
        self._levels, self.payments, self.level_cache = levels, payments, LevelCache(levels.names)
        self._kinds, self._settings = source.spec.pages, source.spec.fetch
        self._only_http = levels.names == (HTTP,)
        self._notices: dict[str, bool] = {}  # whether each is in the run's log yet
        for name, why in list(levels.off.items()):
            self._switch_off(name, why)

    def add_notice(self, message: str) -> None:
        """Have a message logged, once in the run."""
        self._notices.setdefault(message, False)

    def add_page_notice(self, message: str) -> None:
        """Add a notice about one page, unless there are a few already."""
        if len(self._notices) < _MOST_PAGE_NOTICES + len(self._levels.off):
            self.add_notice(message)

    def take_notices(self) -> list[str]:
        """Return the notices that have not been returned before."""
        new = [message for message, is_logged in self._notices.items() if not is_logged]
        self._notices |= dict.fromkeys(new, True)
        return new

    def record_obstacle(self, level: str, obstacle: NoCredits | LevelOff) -> None:
        """Log that a level has no credits, or switch off one that cannot work."""
        if isinstance(obstacle, NoCredits):
            self.add_notice(str(obstacle))
        else:
            self._switch_off(level, self._levels.clients[level].mask(str(obstacle)))

    def _switch_off(self, level: str, why: str) -> None:
        self._levels.off[level] = why
        self.add_notice(f"{level} is not used in this run: {why}")

    def preferred_level(self, job: Job) -> str | None:
        """Return the level to try first for a job, or None for the cheapest."""
        return None if self._only_http else job.level or self.level_cache.first_level(job)

    def choose_level(self, job: Job, first: str | None) -> str | None:
        """Return the lowest usable level from `first` up, or None if there is none.

        A page goes below `first` only if no level has refused it.
        """
        if self._only_http:
            return HTTP
        levels = self._obstacles(job)
        open_levels = [
            name for name, obstacle in _starting_at(first, levels).items() if not obstacle
        ]
        if not open_levels and not job.refusal:
            open_levels = [name for name, obstacle in levels.items() if not obstacle]
        return next(iter(open_levels), None)

    def result_without_level(self, job: Job) -> Result:
        """Return the result of a job that no level can fetch, saying why."""
        obstacles = _starting_at(job.level if job.refusal else None, self._obstacles(job))
        if _NOT_DUE in obstacles.values():
            return Result(job, "not_due")
        reason = "; ".join(
            [job.refusal or "no level can fetch it", *filter(None, obstacles.values())]
        )
        letter = DeadLetter("fetch", reason)
        return Result(job, "failed", failure=letter, excused=self._lacks_a_level(obstacles))

    def escalate_if_refused(self, result: Result) -> Result:
        """Return an attempt's result, or a move up a level if it was refused."""
        job, level, letter = result.job, result.level or HTTP, result.failure
        if result.outcome in _WORKED and not self._only_http:
            self.level_cache.record_success(job, level, is_paid=self._levels.is_paid(level))
        is_deferred = result.outcome == "deferred"
        if letter is None or is_deferred or not _is_refusal(result.failure_kind, letter):
            return result
        above = _starting_at(level, self._obstacles(job))
        del above[level]
        if result.failure_kind is FailureKind.IRREGULAR_HTTP:
            # A provider might take a broken body for whole.
            above = {name: why for name, why in above.items() if not self._levels.is_paid(name)}
        if next_level := next((name for name, obstacle in above.items() if not obstacle), None):
            return _without_reading(result, outcome="climbed", next_level=next_level, wait=None)
        if _NOT_DUE in above.values():
            return _without_reading(result, outcome="not_due", failure=None)
        remarks = [obstacle for obstacle in above.values() if obstacle]
        if result.failure_kind is FailureKind.NOT_RENDERED:
            renders = not self._levels.is_plain(level)
            if (
                renders
                and not self._levels.is_paid(level)
                and job.attempts < min(self._settings.retries, 1)
            ):
                wait = retry.backoff(self._settings.backoff, 1)
                return _without_reading(result, outcome="retry", wait=wait)
            if not renders and not remarks:
                remarks = ["if a script makes it, add `browser` to `fetch.levels`"]
        result.failure = msgspec.structs.replace(
            letter, reason="; ".join([letter.reason, *remarks])
        )
        result.excused = self._lacks_a_level(above)
        return result

    def _lacks_a_level(self, levels: Mapping[str, str | None]) -> bool:
        return any(
            name in self._levels.off or self.payments.is_out_of_credits(name) for name in levels
        )

    def _obstacles(self, job: Job) -> dict[str, str | None]:
        """Return the levels that suit a job, each with what now stands in its way."""
        levels, names = self._levels, list(self._levels.names)
        if job.kind == "download":  # only HTTP streams a file to disk
            names = [HTTP, *filter(levels.is_plain, names)]
        elif job.page_kind not in self._kinds:  # a sitemap, a feed or robots.txt
            names = [name for name in names if not levels.is_paid(name)]
            names = names if any(map(levels.is_plain, names)) else [HTTP, *names]
        elif self._kinds[job.page_kind].needs_browser:
            interactive = {
                name for name, client in levels.clients.items() if client.level.interacts
            }
            names = [name for name in names if name in levels.off or name in interactive]
        elif urls.route_of(job.request.url):  # only a script sees it
            names = [name for name in names if not levels.is_plain(name)]
        return {name: None if name == HTTP else self._obstacle(job, name) for name in names}

    def _obstacle(self, job: Job, name: str) -> str | None:
        if why := self._levels.off.get(name):
            return f"{name} is off: {why}"
        client, request = self._levels.clients[name], job.request
        ask = replace(client.ask(request), page=self._kinds.get(job.page_kind))
        if not client.level.can_send(ask) or (request.from_form and not client.is_plain):
            return f"{name} cannot send this request"
        if not client.is_paid:
            return None
        if client.needs_credentials(request):
            return f"{name} would need credentials (`fetch.share_credentials`)"
        if not self._recrawl.is_due(job):
            return _NOT_DUE
        failures = (job.known.streak if job.known else 0) + job.paid_failures
        if failures >= _FAILURES_PAID_FOR and (failures + 1 - _FAILURES_PAID_FOR) % _PAID_EVERY:
            return f"it keeps failing, so {name} is paid only every fourth time"
        return f"no credits are left for {name}" if self.payments.is_out_of_credits(name) else None


def _is_refusal(kind: FailureKind, letter: DeadLetter) -> bool:
    """Return True if a higher level may do better. A site that says to slow down is obeyed."""
    if kind in (FailureKind.NOT_RENDERED, FailureKind.IRREGULAR_HTTP):
        return True
    return kind is FailureKind.BLOCKED and not asks_to_slow_down(letter.value)


def _starting_at(first: str | None, levels: dict[str, str | None]) -> dict[str, str | None]:
    names = list(levels)
    return {name: levels[name] for name in names[names.index(first) if first in levels else 0 :]}


def _without_reading(result: Result, **changes: object) -> Result:
    """Return the changed result without what was read, as a refusal is not the page."""
    return msgspec.structs.replace(result, capture=None, reading=None, parts=None, **changes)
