"""The worker loop: lease hosts, work their jobs, commit in batches, until the run has none left."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial
from itertools import chain

import msgspec

from thresher.archive.storage import Spool
from thresher.crawl.jobs.crawler import Crawler
from thresher.crawl.jobs.escalation import Escalation
from thresher.crawl.jobs.payments import Payments
from thresher.crawl.jobs.reader import PageReader
from thresher.crawl.planner import Planner
from thresher.crawl.proxies.router import Router
from thresher.crawl.proxies.sharing import PoolReport
from thresher.crawl.recorder import SEGMENT_BYTES, Recorder
from thresher.crawl.session import Sessions
from thresher.crawl.watchdog import Watchdog
from thresher.crawl.worker.commit import MOST_HOSTS, CommitBatch, CommitReply, Committer, SlotReport
from thresher.crawl.worker.commit_window import CommitWindow
from thresher.crawl.worker.file_limiter import FileLimiter
from thresher.crawl.worker.host_slot import TURN_SECONDS, HostSlot
from thresher.home import Home
from thresher.model import open_files, urls
from thresher.model.job import Role
from thresher.model.run import Run
from thresher.settings import settings
from thresher.source.source import Source
from thresher.store.database import Database
from thresher.store.leases import LEASE_SECONDS

_BUSY_TICK_SECONDS = 0.05
_QUIET_TICK_SECONDS = 0.2
# A new worker is about to be given its share of the hosts.
_HANDOVER_SECONDS, _HANDOVER_TICK_SECONDS = 0.3, 0.02
_RESTING_TICK_SECONDS = 1.2
_UNNEEDED_SECONDS, _IDLE_SECONDS = 1, 90
_SPOOL_IS_FULL = "A spool is full (THRESHER_SPOOL_SIZE), so its worker waits for uploads."
_FEW_FILES = f"Requests are waiting for open files. {open_files.REMEDY} to go faster."


@dataclass(frozen=True)
class Assignment:
    """One worker's part in a run: its role and name, and the segment that it writes first."""

    home: Home
    source: Source
    run: Run
    owner: str  # its id, which also holds its hosts and its segments
    role: Role
    segment: str


class Resources:
    """The database, archive and limits that the workers in one process share."""

    def __init__(self, home: Home, watchdog: Watchdog, name: str = "thresher") -> None:
        self.watchdog, self.archive = watchdog, home.archive
        self.spool = Spool(self.archive.folder, settings.spool_size) if home.s3 else None
        self.durable_database = self.database = Database(home.database_url, name=name)
        if self.durable_database.is_sqlite:
            # The archive is synced first, so a lost commit only repeats its pages.
            self.database = Database(home.database_url, durable=False)
        self.file_limiter = FileLimiter()


class Worker:
    """Does the jobs of one run on the hosts that it leases."""

    def __init__(self, assignment: Assignment, resources: Resources) -> None:
        home, source, run = assignment.home, assignment.source, assignment.run
        owner, role, archive = assignment.owner, assignment.role, resources.archive
        self.is_cpu_bound, self._fetches = False, role != "scrape"
        self._resources, self._database, self._run = resources, resources.database, run
        self._spool = resources.spool if self._fetches else None
        self._source, self._sessions = source, Sessions.of_run(home, source, run, self._database)
        has_pool = self._fetches and self._sessions.proxies
        self._router = Router(source, run, self._database, self._sessions) if has_pool else None
        payments = Payments(source, run, owner, resources.durable_database)
        self._escalation = Escalation(source, run, self._sessions.first.levels, payments)
        most_bytes = min(SEGMENT_BYTES, self._spool.limit // 8) if self._spool else SEGMENT_BYTES
        self._recorder = Recorder(archive, run, assignment.segment, most_bytes)
        planner = Planner(source, run)
        self._reader = PageReader(source, planner, resources.watchdog)
        self._crawler = Crawler(
            source,
            run,
            self._sessions,
            self._router,
            self._escalation,
            self._reader,
            archive,
            self._recorder,
        )
        self._committer = Committer(source, run, owner, role, planner, archive)
        self._window = CommitWindow()
        self._slots: dict[str, HostSlot] = {}
        self._stopping = self._winding_down = False
        self._started_at = self._needed_at = self._held_at = time.monotonic()

    def wind_down(self) -> None:
        """Finish what is in flight, and release every host."""
        self._winding_down = True
        for slot in self._slots.values():
            slot.closing = True
        self._window.wake()

    def stop(self) -> None:
        """Drop what is in flight, commit what is finished, and release every host."""
        self._stopping = self._winding_down = True
        for slot in self._slots.values():
            slot.stop()
        self._window.wake()

    async def work(self) -> None:
        """Commit and start jobs in turn, until there is no more for it or it is stopped."""
        try:
            while True:
                leaving = self._stopping
                report = self._report()
                if report.captures:  # a row must never name bytes that a power cut could take
                    await asyncio.to_thread(self._recorder.sync)
                reply = await self._database.transact(
                    partial(self._committer.commit, report=report)
                )
                if leaving or not reply.hosts_with_work or self._may_leave(reply):
                    return
                await self._crawler.cache.read_ahead(chain(*reply.jobs.values()))
                self._apply(reply)
                await self._window.until_commit_is_due(self._commit_interval(report, reply))
        finally:
            self.stop()
            await self._sessions.close()
            self._recorder.close()

    def _commit_interval(self, report: CommitBatch, reply: CommitReply) -> float:
        """Return the longest wait for the next commit.

        A page that ends alone is committed at once.
        """
        if len(report.captures) > 1 or self._window.uncommitted or reply.leased:
            return _BUSY_TICK_SECONDS
        is_new = time.monotonic() < self._started_at + _HANDOVER_SECONDS
        if is_new and reply.in_role and not self._slots:
            return _HANDOVER_TICK_SECONDS
        # Hundreds of paced runs would otherwise keep a fleet's database busy with nothing.
        if self._run.is_shared and all(slot.jobs for slot in self._slots.values()):
            return _RESTING_TICK_SECONDS
        return _QUIET_TICK_SECONDS

    def _may_leave(self, reply: CommitReply) -> bool:
        """Return True if it holds no host, and is winding down or idle in a fleet.

        A fleet's worker does not wait long for work, since another is started when there is some.
        """
        now, holds_hosts = time.monotonic(), bool(reply.kept or reply.leased)
        if reply.in_role or holds_hosts:
            self._needed_at = now
        if holds_hosts:
            self._held_at = now
        is_idle = now - self._needed_at > _UNNEEDED_SECONDS or now - self._held_at > _IDLE_SECONDS
        return not holds_hosts and (self._winding_down or is_idle)

    def _report(self) -> CommitBatch:
        """Gather what has finished since the last commit, and plan the links that it found."""
        captures, self._crawler.unsaved = self._crawler.unsaved, []
        unarchived, self._crawler.unarchived = self._crawler.unarchived, {}
        if is_full := bool(self._spool and self._spool.is_full):
            self._escalation.add_notice(_SPOOL_IS_FULL)
        if self._resources.file_limiter.held_back_at > self._started_at:
            self._escalation.add_notice(_FEW_FILES)
        report = CommitBatch(
            captures=captures,
            unarchived=unarchived,
            recording=self._recorder.report(hurry=is_full),
            cookies=self._sessions.take_unsaved_cookies(),
            pool=PoolReport.of(self._router) if self._router else None,
            levels=self._escalation.level_cache.take_unsaved(),
            notices=self._escalation.take_notices() if self._fetches else [],
            wants_hosts=not (self._winding_down or is_full),
            saturated=self.is_cpu_bound or len(self._slots) >= MOST_HOSTS,
        )
        for slot in self._slots.values():
            for result in slot.results:
                if result.reading and result.outcome != "failed":
                    self._reader.follow(result.job, result.reading, report.plan)
            report.robots += slot.unsaved_robots
            report.notes += slot.backoff.notes
            report.slots.append(self._report_slot(slot))
            slot.results, slot.unsaved_robots, slot.backoff.notes, slot.changed = [], [], [], False
        return report

    def _report_slot(self, slot: HostSlot) -> SlotReport:
        now = time.monotonic()
        must_yield = slot.rival is not None and now - slot.leased_at > TURN_SECONDS
        slot.closing |= self._stopping or must_yield or slot.next_send - now > TURN_SECONDS
        is_released = slot.closing and (self._stopping or not slot.is_busy)
        return SlotReport(
            lease=msgspec.structs.replace(slot.lease),
            results=slot.results,
            next_send=slot.next_send,
            deferred=slot.backoff.is_on,
            changed=slot.changed or slot.backoff.is_on,
            jobs_wanted=0 if slot.closing else slot.jobs_wanted,
            running=slot.newly_slow(),
            unstarted=[*(job.id for job in slot.jobs), *slot.in_flight] if is_released else None,
            is_idle=not slot.is_busy and not slot.jobs,
        )

    def _apply(self, reply: CommitReply) -> None:
        """Open and close host slots as the commit says, and start the jobs that it claimed."""
        for host in self._slots.keys() - reply.kept:
            self._slots.pop(host).stop()
        for lease in reply.leased:
            limiter = self._resources.file_limiter
            slot = HostSlot(lease, self._source, self._crawler, self._window, limiter)
            self._slots[lease.host] = slot
            slot.not_before = reply.after + lease.next_send_at - reply.at
        for file in reply.robots:
            self._slots[urls.host_of(f"{file.origin}/")].use_robots(
                file, reply.at - file.fetched_at
            )
        self._sessions.adopt_cookies(reply.cookies)
        if self._router and reply.pool:
            reply.pool.tell(self._router, reply.kept)
        self._escalation.level_cache.adopt(reply.levels)
        self._crawler.cache.distrusted |= reply.distrusted
        self._window.committed(chain(*(slot.results for slot in self._slots.values())))
        for index, (host, slot) in enumerate(self._slots.items()):
            slot.take(reply.jobs.get(host, ()))
            slot.blocked = reply.blocked
            slot.rival = reply.rivals.get(host)
            slot.valid_until = reply.before + LEASE_SECONDS
            slot.closing |= self._winding_down or index >= reply.share
        # The slot that was served longest ago gets the first of the window's room.
        for slot in sorted(self._slots.values(), key=lambda slot: slot.served_at):
            slot.pump()
            if not slot.jobs and not slot.is_busy:
                self._window.wake()
