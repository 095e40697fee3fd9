"""Which level each attempt at a page uses, and when the page moves up."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec

from thresher.crawl.jobs.payments import NoCredits, Payments
from thresher.crawl.recrawl import RecrawlPolicy
from thresher.extract.verdicts.classifier import asks_to_slow_down
from thresher.fetch import retry
from thresher.fetch.ladder import HTTP, Ladder
from thresher.fetch.levels.base import LevelOff
from thresher.model import urls
from thresher.model.extraction import DeadLetter
from thresher.model.job import Job, Result
from thresher.model.reasons import FailureKind
from thresher.source.source import Source
from thresher.store.queue.host_state import CachedLevel

_FIRST_GAP, _LONGEST_GAP = 8, 100  # pages
_LONGEST_WAIT = 3600


class LevelCache:
    def __init__(self, levels: Sequence[str]) -> None:
        self._levels = list(levels)
        self._habits: dict[tuple[str, str], CachedLevel] = {}
        self._unsaved: set[tuple[str, str]] = set()
        self._just_worked: set[tuple[str, str]] = set()

    def adopt(self, habits: Iterable[CachedLevel]) -> None:
        known = (habit for habit in habits if habit.level in self._levels)
        self._habits |= {(habit.host, habit.page_kind): habit for habit in known}

    def take_unsaved(self) -> list[CachedLevel]:
        unsaved, self._unsaved = self._unsaved, set()
        return [msgspec.structs.replace(self._habits[key]) for key in sorted(unsaved)]

    def first_level(self, job: Job) -> str | None:
        habit = self._habits.get(key := (job.host, job.page_kind))
        if habit is None or habit.level == self._levels[0]:
            return None
        self._unsaved.add(key)
        if habit.pages_left and time.time() - habit.tried_at < _LONGEST_WAIT:
            habit.pages_left -= 1
            return habit.level
        habit.gap = habit.pages_left = min(2 * habit.gap, _LONGEST_GAP)
        habit.tried_at = time.time()
        return None

    def worked(self, job: Job, level: str, *, is_paid: bool) -> None:
        if level not in self._levels:
            return
        habit = self._habits.get(key := (job.host, job.page_kind))
        rise = self._levels.index(level) - (self._levels.index(habit.level) if habit else 0)
        if rise > 0 and not job.refusal:
            return  # the cheaper levels were passed over, not refused
        if rise > 0 and is_paid and key in self._just_worked:
            self._just_worked.remove(key)  # one odd page must not make its whole kind cost money
            return
        self._just_worked.add(key)
        if rise:
            self._habits[key] = CachedLevel(*key, level, _FIRST_GAP, _FIRST_GAP, time.time())
            self._unsaved.add(key)


# After this many failures in a row, a page is paid for only at every fourth attempt.
_FAILURES_PAID_FOR, _PAID_EVERY = 2, 4
_MOST_REMARKS = 3
_NOT_DUE = "it is not due, so it is not paid for"
_WORKED = ("fetched", "not_modified", "handed_over")


class Escalation:
    def __init__(
        self, source: Source, ladder: Ladder, payments: Payments, revisits: RecrawlPolicy
    ) -> None:
        self._revisits = revisits
        self.ladder, self.payments, self.habits = ladder, payments, LevelCache(ladder.names)
        self._kinds, self._settings = source.spec.pages, source.spec.fetch
        self._only_http = ladder.names == (HTTP,)
        self._notices: dict[str, bool] = {}  # whether each is in the run's log yet
        for name, why in list(ladder.off.items()):
            self._switch_off(name, why)

    def notice(self, message: str) -> None:
        self._notices.setdefault(message, False)

    def remark(self, message: str) -> None:
        """A notice about one page, of which there could be one for each."""
        if len(self._notices) < _MOST_REMARKS + len(self.ladder.off):
            self.notice(message)

    def take_notices(self) -> list[str]:
        new = [message for message, is_logged in self._notices.items() if not is_logged]
        self._notices |= dict.fromkeys(new, True)
        return new

    def learn(self, level: str, obstacle: NoCredits | LevelOff) -> None:
        if isinstance(obstacle, NoCredits):
            self.notice(str(obstacle))
        else:
            self._switch_off(level, self.ladder.clients[level].mask(str(obstacle)))

    def _switch_off(self, level: str, why: str) -> None:
        self.ladder.off[level] = why
        self.notice(f"{level} is not used in this run: {why}")

    def first_choice(self, job: Job) -> str | None:
        """The level to ask for first. It is None for the cheapest."""
        return None if self._only_http else job.level or self.habits.first_level(job)

    def choose(self, job: Job, first: str | None) -> str | None:
        """A page goes back down only if no level has refused it."""
        if self._only_http:
            return HTTP
        levels = self._obstacles(job)
        open_levels = [name for name, obstacle in _from(first, levels).items() if not obstacle]
        if not open_levels and not job.refusal:
            open_levels = [name for name, obstacle in levels.items() if not obstacle]
        return next(iter(open_levels), None)

    def without_a_level(self, job: Job) -> Result:
        obstacles = _from(job.level if job.refusal else None, self._obstacles(job))
        if _NOT_DUE in obstacles.values():
            return Result(job, "not_due")
        reason = "; ".join(
            [job.refusal or "no level can fetch it", *filter(None, obstacles.values())]
        )
        letter = DeadLetter("fetch", reason)
        return Result(job, "failed", failure=letter, excused=self._lacks_a_level(obstacles))

    def judge(self, result: Result) -> Result:
        """The attempt's result, or a climb in its place."""
        job, level, letter = result.job, result.level or HTTP, result.failure
        if result.outcome in _WORKED and not self._only_http:
            self.habits.worked(job, level, is_paid=self.ladder.is_paid(level))
        if (
            letter is None
            or result.outcome == "deferred"
            or not is_refusal(result.failure_kind, letter)
        ):
            return result
        above = _from(level, self._obstacles(job))
        del above[level]
        if result.failure_kind is FailureKind.IRREGULAR_HTTP:
            # A provider might take a broken body for whole.
            above = {name: why for name, why in above.items() if not self.ladder.is_paid(name)}
        if next_level := next((name for name, obstacle in above.items() if not obstacle), None):
            return _unread(result, outcome="climbed", next_level=next_level, wait=None)
        if _NOT_DUE in above.values():
            return _unread(result, outcome="not_due", failure=None)
        remarks = [obstacle for obstacle in above.values() if obstacle]
        if result.failure_kind is FailureKind.NOT_RENDERED:
            renders = not self.ladder.is_plain(level)
            if (
                renders
                and not self.ladder.is_paid(level)
                and job.attempts < min(self._settings.retries, 1)
            ):
                wait = retry.backoff(self._settings.backoff, 1)
                return _unread(result, outcome="retry", wait=wait)
            if not renders and not remarks:
                remarks = ["if a script makes it, add `browser` to `fetch.levels`"]
        result.failure = msgspec.structs.replace(
            letter, reason="; ".join([letter.reason, *remarks])
        )
        result.excused = self._lacks_a_level(above)
        return result

    def _lacks_a_level(self, levels: Mapping[str, str | None]) -> bool:
        return any(name in self.ladder.off or self.payments.is_empty(name) for name in levels)

    def _obstacles(self, job: Job) -> dict[str, str | None]:
        """The levels that this sort of job may use, each with what now stands in its way."""
        ladder, names = self.ladder, list(self.ladder.names)
        if job.kind == "download":  # only HTTP streams a file to disk
            names = [HTTP, *filter(ladder.is_plain, names)]
        elif job.page_kind not in self._kinds:  # a sitemap, a feed or robots.txt
            names = [name for name in names if not ladder.is_paid(name)]
            names = names if any(map(ladder.is_plain, names)) else [HTTP, *names]
        elif self._kinds[job.page_kind].needs_browser:
            clients = ladder.clients
            names = [
                n for n in names if n in ladder.off or (n in clients and clients[n].level.interacts)
            ]
        elif urls.route_of(job.request.url):  # only a script sees it
            names = [name for name in names if not ladder.is_plain(name)]
        return {name: None if name == HTTP else self._obstacle(job, name) for name in names}

    def _obstacle(self, job: Job, name: str) -> str | None:
        if why := self.ladder.off.get(name):
            return f"{name} is off: {why}"
        client, request = self.ladder.clients[name], job.request
        ask = replace(client.ask(request), page=self._kinds.get(job.page_kind))
        if not client.level.can_send(ask) or (request.from_form and not client.is_plain):
            return f"{name} cannot send this request"
        if not client.is_paid:
            return None
        if client.needs_credentials(request):
            return f"{name} would need credentials (`fetch.share_credentials`)"
        if not self._revisits.is_due(job):
            return _NOT_DUE
        failures = (job.known.streak if job.known else 0) + job.paid_failures
        if failures >= _FAILURES_PAID_FOR and (failures + 1 - _FAILURES_PAID_FOR) % _PAID_EVERY:
            return f"it keeps failing, so {name} is paid only every fourth time"
        return f"no credits are left for {name}" if self.payments.is_empty(name) else None


def is_refusal(kind: FailureKind, letter: DeadLetter) -> bool:
    """Whether a higher level may do better. A site that asks for fewer requests is obeyed."""
    if kind in (FailureKind.NOT_RENDERED, FailureKind.IRREGULAR_HTTP):
        return True
    return kind is FailureKind.BLOCKED and not asks_to_slow_down(letter.value)


def _from(first: str | None, levels: dict[str, str | None]) -> dict[str, str | None]:
    names = list(levels)
    return {name: levels[name] for name in names[names.index(first) if first in levels else 0 :]}


def _unread(result: Result, **changes: object) -> Result:
    """What the refusal was read as is no part of the page."""
    return msgspec.structs.replace(result, capture=None, reading=None, parts=None, **changes)
