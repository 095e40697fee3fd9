"""What a host's jobs wait for: robots.txt, a login, and a session that has the host's state."""

import random
import time
from typing import TYPE_CHECKING

from thresher.crawl.jobs.downloader import Pacing
from thresher.crawl.login import Authenticator, LoginRefused
from thresher.crawl.proxies import faults
from thresher.crawl.proxies.priming import HostBusy, Primer
from thresher.crawl.worker.commit_window import CommitWindow
from thresher.crawl.worker.file_limiter import FileLimiter
from thresher.fetch import retry, robots
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.script import StepFailed
from thresher.model import open_files
from thresher.model.capture import Response
from thresher.model.extraction import Extraction
from thresher.model.job import Job
from thresher.model.reasons import LOGIN_FAILED, NO_LOGIN, FailureKind
from thresher.store.queue.host_state import RobotsFile
from thresher.store.queue.proxy_state import Failure

if TYPE_CHECKING:
    from thresher.crawl.worker.host_slot import HostSlot, JobRunner

_NO_PROXY_GOT_THROUGH = ". No proxy got through. If the site is up, check `fetch.proxy`"


class HostSetup:
    """Sends those requests for a host slot, which sends nothing else meanwhile.

    One that fails for no fault of the host changes nothing, so the slot asks for it again.
    """

    def __init__(
        self, slot: "HostSlot", runner: "JobRunner", window: CommitWindow, file_limiter: FileLimiter
    ) -> None:
        self._slot, self._lease, self._backoff = slot, slot.lease, slot.backoff
        self._runner, self._downloader, self._router = runner, runner.downloader, runner.router
        self._window, self._file_limiter = window, file_limiter

    async def fetch_robots(self, job: Job, origin: str) -> None:
        """Fetch the robots.txt that governs a job."""
        slot, response = self._slot, None
        if self._router:
            self._router.begin(job)
        try:
            response = await self._downloader.robots_txt(job, slot.interval, slot.mark_sent)
            # A refusal of one proxy must not pass for a site that has no rules.
            doubt = faults.in_response(response, self._downloader.session_of(job).proxy)
            if self._fails_over(job, doubt):
                return
            slot.use_new_robots(RobotsFile(origin, robots.rules_in(response), response.fetched_at))
        except FetchError as error:
            if response or not self._is_sent_again(job, error):
                self._robots_failed(origin, error, response)
        else:
            self._lease.setup_failures = 0
            if self._router and not doubt:
                self._router.answered(job)

    async def sign_in(self, login: Authenticator, job: Job) -> None:
        """Sign in to a job's session."""
        slot = self._slot
        if self._router:
            self._router.begin(job)
        try:
            await login.sign_in(job.request.url, slot.interval, slot.mark_sent)
        except LoginRefused as refusal:
            self._lease.given_up, slot.closing = str(refusal), True
            self._report_step(job, refusal.__cause__)
        except FetchError as error:
            if not self._is_sent_again(job, error):
                self._report_step(job, error)
                reason = f"{NO_LOGIN if error.is_transient else LOGIN_FAILED}: {error.reason}"
                self._backoff.setup_failed(reason, error.wait)
                if not error.may_pass:
                    self._lease.given_up = reason
                slot.closing = True
        else:
            self._lease.setup_failures = 0

    async def prime(self, primer: Primer, queued: Job, job: Job) -> None:
        """Give a job's session the state that the host keeps in another."""
        slot, room, has_turn = self._slot, self._window.room_to_read, True
        turn = slot.take_turn
        pacing = Pacing(slot.interval, slot.mark_sent, turn, slot.allows, room, send_again=turn)

        async def repeat(earlier: Job) -> Extraction:
            nonlocal has_turn
            if not has_turn:
                await turn()
            has_turn = False
            return await self._runner.repeat(earlier, pacing)

        try:
            await primer.prime(queued, job.meta.session, repeat)
        except HostBusy:  # whose own slot may be waiting for this host, so it is let go
            slot.not_before, slot.closing = time.monotonic() + 0.5 + random.random(), True
        except FetchError as error:
            if faults.asks_to_wait(error):
                self._backoff.defer(error.reason, error.wait)
                slot.closing = True
            elif not self._is_sent_again(job, error):
                reason = f"a page that it depends on fails through another proxy: {error.reason}"
                slot.jobs.remove(queued)
                slot.finish(self._downloader.failed(job, error.restated(reason)))

    def is_out_of_files(self, kind: FailureKind) -> bool:
        """Return True if a request failed for want of open files, so is sent again."""
        if ran_out := kind is FailureKind.OUT_OF_FILES or open_files.are_used_up():
            self._file_limiter.on_shortage()
        return ran_out

    def wait_out_outage(self, job: Job) -> None:
        """Back off if a job has found every proxy dead, and in the end give up."""
        if self._router and (outage := self._router.outage(job)):
            if not self._backoff.is_on:  # requests that were in flight together are one failure
                self._backoff.setup_failed(outage.reason, None)
            if outage.is_lasting:
                self._lease.given_up = outage.reason
            self._slot.closing = True

    def _is_sent_again(self, job: Job, error: FetchError) -> bool:
        return self.is_out_of_files(error.kind) or self._fails_over(job, faults.in_error(error))

    def _fails_over(self, job: Job, failure: Failure | None) -> bool:
        if is_kept := bool(self._router and failure and self._router.fails_over(job, failure)):
            self.wait_out_outage(job)
        return is_kept

    def _robots_failed(self, origin: str, error: FetchError, response: Response | None) -> None:
        self._slot.robots[origin] = error
        if error.kind is FailureKind.PRIVATE_ADDRESS:
            return  # each of its jobs fails with that, and the host is kept
        self._slot.closing = True
        if error.may_pass:
            asked = retry.retry_after(response) if response else None
            is_unanswered = self._router and not response and faults.may_be_dead(error)
            remedy = _NO_PROXY_GOT_THROUGH if is_unanswered else ""
            self._backoff.setup_failed(robots.explain_failure(error) + remedy, asked)
        else:
            self._lease.given_up = robots.explain_failure(error)

    def _report_step(self, job: Job, error: BaseException | None) -> None:
        queued = next((other for other in self._slot.jobs if other.id == job.id), None)
        if isinstance(error, StepFailed) and queued:
            self._slot.jobs.remove(queued)
            self._slot.finish(self._runner.login_failed(job, error))
