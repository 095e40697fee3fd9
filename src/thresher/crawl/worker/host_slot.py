"""One leased host: its jobs go out at its pace, and only while the lease is sure to hold."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Coroutine
from typing import Any

import msgspec

from thresher.crawl.jobs.crawler import Crawler
from thresher.crawl.jobs.pacing import Pacing
from thresher.crawl.jobs.page_cache import needed_but_unread
from thresher.crawl.session import LoginRefused
from thresher.crawl.worker.commit_window import CommitWindow
from thresher.crawl.worker.file_limiter import FileLimiter
from thresher.fetch import retry, robots
from thresher.fetch.failures import FetchError
from thresher.fetch.ladder import HTTP
from thresher.model import open_files, urls
from thresher.model.context import Context
from thresher.model.errors import BucketAway
from thresher.model.job import Job, Result
from thresher.model.reasons import LOGIN_FAILED, NO_LOGIN, FailureKind
from thresher.source.spec import Fetch
from thresher.store.queue import blocklist
from thresher.store.queue.host_leases import HostLease, Pace
from thresher.store.queue.host_state import RobotsFile

DEFERRALS_WITHOUT_A_TIME = 8


class Backoff:
    """It counts in the lease, so that the host's next holder carries on from there."""

    def __init__(self, lease: HostLease, settings: Fetch) -> None:
        self._lease, self._settings = lease, settings
        self.until = 0.0  # on the monotonic clock
        self.is_on = False  # for the rest of this lease
        self.notes: list[str] = []

    def defer(self, cause: str, asked: float | None) -> None:
        lease = self._lease
        if not self.is_on:  # requests that were in flight together are one deferral
            lease.strikes += 1
            lease.deferrals += asked is None
        if asked or not self.is_on:
            self._wait(cause, asked, retry.backoff(self._settings.backoff, lease.strikes))
        if lease.deferrals > DEFERRALS_WITHOUT_A_TIME:
            lease.given_up = f"it answered {cause} {lease.deferrals} times in a row"

    def cannot_begin(self, cause: str, asked: float | None) -> None:
        """Its robots.txt, or the login, has failed."""
        lease = self._lease
        lease.setup_failures += 1
        if lease.setup_failures > self._settings.retries:
            lease.given_up = cause
        backoff = retry.backoff(self._settings.backoff, lease.setup_failures)
        self._wait(cause, asked, 0 if lease.given_up else backoff)

    def recover(self) -> bool:
        """The host has answered. Returns whether that is news."""
        lease = self._lease
        was_deferred = lease.reason is not None
        lease.strikes = lease.deferrals = 0
        lease.reason = lease.deferred_since = None
        return was_deferred

    def _wait(self, cause: str, asked: float | None, backoff: float) -> None:
        lease, wait = self._lease, asked or backoff
        lease.reason = f"{cause}, with Retry-After" if asked else cause
        self.until = max(self.until, time.monotonic() + wait)
        if wait and not self.is_on:
            self.notes.append(f"{lease.host}: {lease.reason}. Waiting {wait:,.1f} s.")
        self.is_on = True


TURN_SECONDS = 2.0
_JOBS_IN_HAND = 64
_SLOW_SECONDS = 0.25


class HostSlot:
    def __init__(
        self,
        lease: HostLease,
        settings: Fetch,
        agent: str,
        crawler: Crawler,
        window: CommitWindow,
        file_limiter: FileLimiter,
    ) -> None:
        self.lease = lease
        self.jobs: deque[Job] = deque()
        self.in_flight: dict[int, float] = {}  # by job, when it started
        self.results: list[Result] = []
        self.unsaved_robots: list[RobotsFile] = []
        self.backoff = Backoff(lease, settings)
        self.blocked: frozenset[str] = frozenset()
        self.rival: Pace | None = None
        self.not_before = self.valid_until = 0.0  # on the monotonic clock, as all times here
        self.leased_at = self.served_at = self._reported_at = time.monotonic()
        self.closing = self.changed = False
        self._settings, self._agent = settings, agent
        self._crawler, self._window, self._file_limiter = crawler, window, file_limiter
        self._robots: dict[str, robots.Robots | FetchError] = {}
        self._tasks: dict[asyncio.Task[None], int] = {}  # each with the files that it may open
        self._timer: asyncio.TimerHandle | None = None
        self._last_send = -math.inf
        self._held_by: object = None  # a request that no other may overtake
        self._needs_network: Job | None = None  # the job in front, once that is known of it

    @property
    def interval(self) -> float:
        return max(self.lease.interval, self.rival.interval if self.rival else 0)

    @property
    def next_send(self) -> float:
        return max(self.not_before, self.backoff.until, self._last_send + self.interval)

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    @property
    def appetite(self) -> int:
        """How many more jobs to claim."""
        enough = max(_JOBS_IN_HAND, 2 * self._settings.concurrency)
        if self.interval:
            enough = min(enough, 2 * math.ceil(1 / self.interval))
        return enough - len(self.jobs) if len(self.jobs) <= enough // 2 else 0

    def newly_slow(self) -> list[int]:
        """Jobs worth showing as running. A quick one goes from claimed straight to its end."""
        since, self._reported_at = self._reported_at, time.monotonic()
        return [
            id
            for id, at in self.in_flight.items()
            if since <= at + _SLOW_SECONDS < self._reported_at
        ]

    def learn(self, file: RobotsFile, age: float) -> None:
        if self._settings.robots:
            text = self._crawler.unmasked(file.rules)
            rules = robots.Robots(text, self._agent, time.monotonic() - age)
            self._robots[file.origin] = rules
            self.changed |= rules.crawl_delay > self.lease.interval
            self.lease.interval = max(self.lease.interval, rules.crawl_delay)

    def stop(self) -> None:
        self.closing = True
        if self._held_by:  # it may have left already
            self._sent()
        for task in self._tasks:
            task.cancel()

    def pump(self) -> None:
        """Start every job that may start now."""
        while self.jobs and not self.closing and self._window.has_room():
            if not self._start(self.jobs[0]):
                return
            self.jobs.popleft()
            self.served_at = time.monotonic()

    def _start(self, job: Job) -> bool:
        try:
            if job is not self._needs_network and (
                kept := self._crawler.stored.without_request(job)
            ):
                return self._finish(kept)
        except BucketAway:  # it is tried again after each commit
            return False
        self._needs_network = job
        if self.blocked and blocklist.covers(self.blocked, self.lease.host):
            return self._disallow(job, "the joined page's host is blocked by hand")
        if self._settings.robots:
            origin = urls.origin_of(job.request.url)
            rules = self._robots.get(origin)
            if isinstance(rules, FetchError):
                return self._finish(self._crawler.failed(job, rules))
            if rules is None or time.monotonic() - rules.fetched_at > robots.CACHE_SECONDS:
                if not self._tasks and self._may_send():
                    self._held_by = origin
                    self._spawn(self._fetch_robots(origin))
                return False
            if not self._allows(job.request.url):
                return self._disallow(job, "robots.txt disallows the joined page")
        if self._crawler.session.is_needed(job.request.url):
            # A late reply to a request of the old login could undo the new one's cookies.
            if not self._tasks and self._may_send():
                self._held_by = self._crawler.session
                self._spawn(self._sign_in(job.request.url))
            return False
        if (self._goes_alone(job) and self._tasks) or not self._may_send():
            return False
        self._held_by = job if self.interval or self._goes_alone(job) else None
        self.in_flight[job.id] = self._last_send
        self._window.started(job.id)
        self._spawn(self._crawl(job), is_download=job.kind == "download")
        return True

    def _goes_alone(self, job: Job) -> bool:
        crawler = self._crawler
        return crawler.goes_alone(job) or bool(self.interval and crawler.takes_turns(job))

    async def _take_turn(self) -> None:
        while (wait := self._last_send + self.interval - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self._sent()

    def _disallow(self, job: Job, reason: str) -> bool:
        if Context.decode(job.context).join:
            return self._finish(needed_but_unread(job, reason, "disallowed"))
        return self._finish(Result(job, "disallowed"))

    def _allows(self, url: str) -> bool:
        if self.blocked and blocklist.covers(self.blocked, urls.host_of(url)):
            return False
        rules = self._robots.get(urls.origin_of(url))
        return not isinstance(rules, robots.Robots) or rules.allows(self._crawler.unmasked(url))

    def _may_send(self) -> bool:
        now = time.monotonic()
        most = min(self._settings.concurrency, self.rival.concurrency if self.rival else math.inf)
        if self._held_by or len(self._tasks) >= most or now > self.valid_until:
            return False
        if now < self.next_send:
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(self.next_send - now, self._wake)
            return False
        if not self._file_limiter.admits(self._wake):
            return False
        self._last_send = now
        return True

    def _wake(self) -> None:
        try:
            self.pump()
        except Exception as error:
            self._window.fail(error)

    def _spawn(self, work: Coroutine[Any, Any, None], *, is_download: bool = False) -> None:
        task = asyncio.create_task(work)
        # Beside its socket, a download has two files, and the guard's proxy has two more sockets.
        self._tasks[task] = 3 if is_download or self._settings.levels != (HTTP,) else 1
        self._file_limiter.take(self._tasks[task])
        task.add_done_callback(self._ended)

    def _ended(self, task: "asyncio.Task[None]") -> None:
        self._file_limiter.give_back(self._tasks.pop(task))
        if not task.cancelled() and (error := task.exception()):
            self._window.fail(error)
        self._wake()
        self._window.changed()

    def _sent(self) -> None:
        self._last_send = time.monotonic()

    async def _crawl(self, job: Job) -> None:
        def on_sent() -> None:
            # A slow connection must not shorten the gap to the next request.
            self._sent()
            if self._held_by is job and not self._goes_alone(job):
                self._held_by = None
                self._wake()

        if self.backoff.is_on:  # between its start and its first step
            self.jobs.appendleft(job)
            del self.in_flight[job.id]
            return
        pacing = Pacing(
            self.interval,
            on_sent if self.interval else None,
            self._take_turn,
            self._allows,
            self._window.room_to_read,
        )
        result = await self._crawler.crawl(job, pacing)
        if self._held_by is job:
            self._held_by = None
        del self.in_flight[job.id]
        is_unanswered = result.level and not result.status and not result.credits
        if is_unanswered and result.failure and self._ran_out(result.failure_kind):
            self.jobs.appendleft(job)
            return
        if result.outcome == "deferred":
            self.backoff.defer(f"HTTP {result.status}", result.wait)
            self.closing = True
        elif result.status and not self.backoff.is_on:
            self.changed |= self.backoff.recover()
        if result.outcome == "climbed" and result.failure:
            # It goes first, so that the pages behind it learn which level works.
            climb = {"level": result.next_level, "refusal": result.failure.reason}
            self.jobs.appendleft(msgspec.structs.replace(job, **climb))
        self._finish(result)

    def _ran_out(self, kind: FailureKind) -> bool:
        """Whether a request failed for want of this machine's resources. It is then made again."""
        if ran_out := kind is FailureKind.OUT_OF_FILES or open_files.are_used_up():
            self._file_limiter.ran_out()
        return ran_out

    async def _fetch_robots(self, origin: str) -> None:
        response = None
        try:
            response = await self._crawler.robots_txt(origin, self.interval, self._sent)
            file = RobotsFile(origin, robots.rules_in(response), response.fetched_at)
        except FetchError as error:
            if not response and self._ran_out(error.kind):
                pass
            elif error.kind is FailureKind.PRIVATE_ADDRESS:
                self._robots[origin] = error
            elif error.may_pass:
                asked = retry.retry_after(response) if response else None
                self.backoff.cannot_begin(robots.explain_failure(error), asked)
                self.closing = True
            else:
                self.lease.given_up, self.closing = robots.explain_failure(error), True
        else:
            own_interval = self.interval
            self.unsaved_robots.append(file)
            self.learn(file, 0)
            # A long Crawl-delay is for pages: it need not also stand before the first.
            self.not_before = self._last_send + max(own_interval, min(self.interval, TURN_SECONDS))
            self._last_send = -math.inf
            self.lease.setup_failures = 0
        self._held_by = None

    async def _sign_in(self, url: str) -> None:
        try:
            await self._crawler.session.sign_in(url, self.interval, self._sent)
        except LoginRefused as refusal:
            self.lease.given_up, self.closing = str(refusal), True
        except FetchError as error:
            if not self._ran_out(error.kind):
                failed = NO_LOGIN if error.is_transient else LOGIN_FAILED
                self.backoff.cannot_begin(f"{failed}: {error.reason}", error.wait)
                self.closing = True
        else:
            self.lease.setup_failures = 0
        self._held_by = None

    def _finish(self, result: Result) -> bool:
        self.results.append(result)
        self._window.finished(result)
        return True
