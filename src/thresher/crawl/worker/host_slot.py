"""A host slot: one leased host's jobs go out at its pace, and only while the lease holds."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any, Protocol

import msgspec

from thresher.crawl import searches
from thresher.crawl.jobs.downloader import Downloader, Pacing
from thresher.crawl.jobs.page_cache import unread_dependency
from thresher.crawl.proxies.router import Router
from thresher.crawl.worker.backoff import Backoff
from thresher.crawl.worker.commit_window import CommitWindow
from thresher.crawl.worker.file_limiter import FileLimiter
from thresher.crawl.worker.host_setup import HostSetup
from thresher.fetch import robots
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.script import StepFailed
from thresher.fetch.request_builder import user_agent
from thresher.fetch.source_levels import HTTP
from thresher.model import urls
from thresher.model.context import Context
from thresher.model.errors import BucketAway
from thresher.model.extraction import Extraction
from thresher.model.job import Job, Result
from thresher.model.secrets import escape_for_url
from thresher.source.source import Source
from thresher.store.queue import blocklist
from thresher.store.queue.host_leases import HostLease, Pace
from thresher.store.queue.host_state import RobotsFile

TURN_SECONDS = 2.0  # for which a host is kept while a rival wants it, or while it must wait
_PREFETCH = 64  # jobs that are claimed ahead
_SLOW_SECONDS = 0.25
_POLL_SECONDS = 0.01


class JobRunner(Protocol):
    """What does the jobs that a host slot starts."""

    downloader: Downloader

    @property
    def router(self) -> Router | None:
        """What chooses each job's proxy, if the source has any."""

    def from_cache(self, job: Job) -> Result | None:
        """Return a job's result if it needs no request."""

    async def crawl(self, job: Job, pacing: Pacing) -> Result:
        """Make one attempt at a job."""

    async def repeat(self, job: Job, pacing: Pacing) -> Extraction:
        """Ask for an earlier page again, and keep nothing of it. Raises FetchError."""

    def login_failed(self, job: Job, error: StepFailed) -> Result:
        """Return a result that leaves the job pending, with a dead letter for a login's step."""


class HostSlot:
    """The claimed jobs of one leased host, which it starts as pace, robots.txt and login allow."""

    def __init__(
        self,
        lease: HostLease,
        source: Source,
        runner: JobRunner,
        window: CommitWindow,
        file_limiter: FileLimiter,
    ) -> None:
        self.lease = lease
        self.jobs: deque[Job] = deque()
        self.in_flight: dict[int, float] = {}  # by job, when it started
        self.results: list[Result] = []
        self.robots: dict[str, robots.Robots | FetchError] = {}  # by origin
        self.unsaved_robots: list[RobotsFile] = []
        self.backoff = Backoff(lease, source.spec.fetch)
        self.blocked: frozenset[str] = frozenset()
        self.rival: Pace | None = None
        self.not_before = self.valid_until = 0.0  # on the monotonic clock, as all times here
        self.leased_at = self.served_at = self._reported_at = time.monotonic()
        self.closing = self.changed = False
        self._source, self._settings = source, source.spec.fetch
        self._runner, self._downloader, self._router = runner, runner.downloader, runner.router
        self._window, self._file_limiter = window, file_limiter
        self._setup = HostSetup(self, runner, window, file_limiter)
        self._tasks: dict[asyncio.Task[None], int] = {}  # each with the files that it may open
        self._timer: asyncio.TimerHandle | None = None
        self._last_send = -math.inf
        self._exclusive: object = None  # a request that no other may overtake
        self._resending = 0  # jobs that wait to send again, before any other starts
        self._awaits_results = False  # of a search, whose next pages come with the next commit
        self._may_have_more = False  # of such pages, beyond those that were claimed
        self._downloader.last_searches.leased(lease.host, lease.epoch)
        self._needs_network: Job | None = None  # the job in front, once that is known of it

    @property
    def interval(self) -> float:
        """The least seconds between requests, by this run and by any rival."""
        return max(self.lease.interval, self.rival.interval if self.rival else 0)

    @property
    def next_send(self) -> float:
        """The earliest time for the next request."""
        return max(self.not_before, self.backoff.until, self._last_send + self.interval)

    @property
    def is_busy(self) -> bool:
        """True while any request is in flight."""
        return bool(self._tasks)

    @property
    def jobs_wanted(self) -> int:
        """How many more jobs to claim."""
        enough = max(_PREFETCH, 2 * self._settings.concurrency)
        if self.interval:
            enough = min(enough, 2 * math.ceil(1 / self.interval))
        wanted = enough - len(self.jobs) if len(self.jobs) <= enough // 2 else 0
        return max(wanted, self._awaits_results or self._may_have_more)

    def newly_slow(self) -> list[int]:
        """Return the jobs that are now worth showing as running. A quick one never is."""
        since, self._reported_at = self._reported_at, time.monotonic()
        return [
            id
            for id, at in self.in_flight.items()
            if since <= at + _SLOW_SECONDS < self._reported_at
        ]

    def use_robots(self, file: RobotsFile, age: float) -> None:
        """Obey a robots.txt that is `age` seconds old, its Crawl-delay included."""
        if self._settings.robots:
            text = self._unmasked(file.rules)
            rules = robots.Robots(text, user_agent(self._source), time.monotonic() - age)
            self.robots[file.origin] = rules
            self.changed |= rules.crawl_delay > self.lease.interval
            self.lease.interval = max(self.lease.interval, rules.crawl_delay)

    def use_new_robots(self, file: RobotsFile) -> None:
        """Obey a robots.txt that has just been fetched, and have it stored."""
        own_interval = self.interval
        self.unsaved_robots.append(file)
        self.use_robots(file, 0)
        # A long Crawl-delay is for pages: it need not also stand before the first.
        self.not_before = self._last_send + max(own_interval, min(self.interval, TURN_SECONDS))
        self._last_send = -math.inf

    def stop(self) -> None:
        """Start nothing more, and cancel what is in flight."""
        self.closing = True
        if self._exclusive:  # it may have left already
            self.mark_sent()
        for task in self._tasks:
            task.cancel()

    def take(self, claimed: Sequence[Job]) -> None:
        """Queue the jobs that a commit claimed, with the further pages of a search in front."""
        self.jobs.extendleft(reversed([job for job in claimed if job.meta.search]))
        self.jobs.extend(job for job in claimed if not job.meta.search)
        self._may_have_more = any(job.meta.search for job in claimed)
        self._awaits_results = any(map(searches.may_be_continued, self.results))

    def pump(self) -> None:
        """Start every job that may start now."""
        while self.jobs and not self.closing and self._window.has_room():
            if not self._start(self.jobs[0]):
                return
            self.jobs.popleft()
            self.served_at = time.monotonic()

    def _start(self, job: Job) -> bool:
        """Start or end a job. Return False if it must wait, as for robots.txt or the pace."""
        try:
            if job is not self._needs_network and (cached := self._runner.from_cache(job)):
                return self.finish(cached)
        except BucketAway:  # it is tried again after each commit
            return False
        self._needs_network = queued = job
        if router := self._router:
            job = router.primer.in_session(queued, router.choose(queued, self.in_flight))
        if self.blocked and blocklist.covers(self.blocked, self.lease.host):
            return self._disallow(job, "the joined page's host is blocked by hand")
        if self._settings.robots:
            origin = urls.origin_of(job.request.url)
            rules = self.robots.get(origin)
            if isinstance(rules, FetchError):
                return self.finish(self._downloader.failed(job, rules))
            if rules is None or time.monotonic() - rules.fetched_at > robots.CACHE_SECONDS:
                return self._set_up(partial(self._setup.fetch_robots, job, origin))
            if not self.allows(job.request.url):
                return self._disallow(job, "robots.txt disallows the joined page")
        login = self._downloader.session_of(job).login
        if login and login.is_needed(job.request.url):
            return self._set_up(partial(self._setup.sign_in, login, job))
        if router and not router.primer.is_ready(queued, job.meta.session):
            return self._set_up(partial(self._setup.prime, router.primer, queued, job))
        is_early = self._awaits_results or (self._may_have_more and not job.meta.search)
        if is_early and searches.is_search(job.request):
            return False
        if (self._goes_alone(job) and self._tasks) or not self._may_send():
            return False
        self._exclusive = job if self.interval or self._goes_alone(job) else None
        self.in_flight[job.id] = self._last_send
        self._window.started(job.id)
        if router:
            router.begin(job)
        self._spawn(self._crawl(queued, job), is_download=job.kind == "download")
        return True

    def _set_up(self, work: Callable[[], Awaitable[None]]) -> bool:
        """Start what a job waits for, once nothing is in flight, and return False.

        A late reply to an earlier request could undo the cookies that it sets.
        """

        async def alone() -> None:
            await work()
            self._exclusive = None

        if not self._tasks and self._may_send():
            self._exclusive = work
            self._spawn(alone())
        return False

    def _goes_alone(self, job: Job) -> bool:
        downloader = self._downloader
        return downloader.goes_alone(job) or bool(self.interval and downloader.sends_more(job))

    async def take_turn(self) -> None:
        """Wait until a job that has begun may send a further request."""
        while (wait := self._last_send + self.interval - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self.mark_sent()

    async def _send_again(self, job: Job) -> None:
        self._resending += 1
        try:
            while (wait := self._last_send + self.interval - time.monotonic()) > 0 or (
                self._exclusive and self._exclusive is not job
            ):
                await asyncio.sleep(max(wait, _POLL_SECONDS))
        finally:
            self._resending -= 1
        self.mark_sent()
        if self.interval:
            self._exclusive = job

    def _disallow(self, job: Job, reason: str) -> bool:
        if Context.decode(job.context).join:
            return self.finish(unread_dependency(job, reason, "disallowed"))
        return self.finish(Result(job, "disallowed"))

    def allows(self, url: str) -> bool:
        """Return True if neither robots.txt nor the blocklist forbids a URL."""
        if self.blocked and blocklist.covers(self.blocked, urls.host_of(url)):
            return False
        rules = self.robots.get(urls.origin_of(url))
        return not isinstance(rules, robots.Robots) or rules.allows(self._unmasked(url))

    def _unmasked(self, text: str) -> str:
        """Return a URL, or rules about URLs, with its secrets as the site knows them."""
        return self._source.secrets.expand(text, escape_for_url)

    def _may_send(self) -> bool:
        """Take the next turn to send and return True, or arrange to be woken for it."""
        now = time.monotonic()
        most = min(self._settings.concurrency, self.rival.concurrency if self.rival else math.inf)
        if self._exclusive or self._resending or len(self._tasks) >= most or now > self.valid_until:
            return False
        if now < self.next_send:
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(self.next_send - now, self._wake)
            return False
        if not self._file_limiter.has_room_or_wait(self._wake):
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
        self._file_limiter.acquire(self._tasks[task])
        task.add_done_callback(self._ended)

    def _ended(self, task: "asyncio.Task[None]") -> None:
        self._file_limiter.release(self._tasks.pop(task))
        if not task.cancelled() and (error := task.exception()):
            self._window.fail(error)
        self._wake()
        self._window.wake_if_due()

    def mark_sent(self) -> None:
        """Count the gap to the next request from now."""
        self._last_send = time.monotonic()

    async def _crawl(self, queued: Job, job: Job) -> None:
        """Make an attempt at a job, which is `queued` as it goes in the session that was chosen."""

        has_left = False

        def on_sent() -> None:
            nonlocal has_left
            has_left = True
            # A slow connection must not shorten the gap to the next request.
            self.mark_sent()
            if self._exclusive is job and not self._goes_alone(job):
                self._exclusive = None
                self._wake()

        if self.backoff.is_on:  # between its start and its first step
            self.jobs.appendleft(queued)
            del self.in_flight[job.id]
            return
        pacing = Pacing(
            self.interval,
            on_sent if self.interval else None,
            self.take_turn,
            self.allows,
            self._window.room_to_read,
            partial(self._send_again, job),
        )
        result = await self._runner.crawl(job, pacing)
        if self._exclusive is job:
            self._exclusive = None
        del self.in_flight[job.id]
        is_unanswered = result.level and not result.status and not result.credits
        if is_unanswered and result.failure and self._setup.is_out_of_files(result.failure_kind):
            self.jobs.appendleft(queued)
            return
        if result.outcome == "failed_over":
            self.jobs.appendleft(msgspec.structs.replace(queued, level=result.level))
            self._setup.wait_out_outage(job)
            if not has_left:  # the host saw nothing, so its turn is still to be had
                self._last_send -= self.interval
        elif result.outcome == "deferred":
            self.backoff.defer(f"HTTP {result.status}", result.wait)
            self.closing = True
        elif result.status and not self.backoff.is_on:
            self.changed |= self.backoff.recover()
            if self._router:  # an outage of its proxies is over
                self.lease.setup_failures = 0
        if result.outcome == "climbed" and result.failure:
            # It goes first, so that the pages behind it learn which level works.
            climb = {"level": result.next_level, "refusal": result.failure.reason}
            self.jobs.appendleft(msgspec.structs.replace(queued, **climb))
        self.finish(result)

    def finish(self, result: Result) -> bool:
        """Hold a result for the next commit, and return True."""
        self.results.append(result)
        self._awaits_results |= searches.may_be_continued(result)
        self._window.finished(result)
        return True
