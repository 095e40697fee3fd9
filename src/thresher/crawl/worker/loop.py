"""The worker loop: lease hosts, work their jobs, commit in batches, until the run has none left."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial
from itertools import chain

import msgspec

from thresher import settings
from thresher.archive.spool import Spool
from thresher.crawl.archiving.recorder import SEGMENT_BYTES, Recorder
from thresher.crawl.jobs.climber import Climber
from thresher.crawl.jobs.crawler import Crawler
from thresher.crawl.jobs.payments import Payments
from thresher.crawl.jobs.reader import Reader
from thresher.crawl.jobs.session import Session
from thresher.crawl.jobs.watchdog import Watchdog
from thresher.crawl.planning.planner import Plan, Planner
from thresher.crawl.planning.revisits import Revisits
from thresher.crawl.worker.allowance import Allowance
from thresher.crawl.worker.commit import MOST_HOSTS, Committer, LaneReport, Reply, Report
from thresher.crawl.worker.lane import TURN_SECONDS, Lane
from thresher.crawl.worker.window import Window
from thresher.fetch.cookies import Cookies
from thresher.fetch.ladder import Ladder
from thresher.fetch.outgoing import user_agent
from thresher.home import Home
from thresher.model import open_files, urls
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store.database import Database
from thresher.store.fleet.shifts import Shift
from thresher.store.owners import LEASE_SECONDS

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
    home: Home
    source: Source
    run: Run
    shift: Shift  # scrape jobs have their own, so that heavy pages never hold up a request
    segment: str


class Resources:
    """What the workers in one process share."""

    def __init__(self, home: Home, watchdog: Watchdog, name: str = "thresher") -> None:
        self.watchdog, self.archive = watchdog, home.archive
        self.spool = Spool(self.archive.folder, settings.spool_limit()) if home.s3 else None
        self.durable_database = self.database = Database(home.database_url, name=name)
        if self.durable_database.is_sqlite:
            # The archive is synced first, so a lost commit only repeats its pages.
            self.database = Database(home.database_url, durable=False)
        self.allowance = Allowance()
        self.is_strained = False


class Worker:
    def __init__(self, assignment: Assignment, resources: Resources) -> None:
        home, source, run = assignment.home, assignment.source, assignment.run
        shift, archive = assignment.shift, resources.archive
        self.workers, self._fetches = 1, shift.kinds != "scrape"
        self._resources, self._database, self._run = resources, resources.database, run
        self._spool = resources.spool if self._fetches else None
        self._cookies = Cookies(
            home.folder / "cookies.key", home.s3.secret_key if home.s3 else None
        )
        self._ladder = Ladder(source, self._cookies)
        payments = Payments(source, run, shift.owner, resources.durable_database)
        self._climber = Climber(source, self._ladder, payments, revisits := Revisits(source, run))
        most_bytes = min(SEGMENT_BYTES, self._spool.limit // 8) if self._spool else SEGMENT_BYTES
        self._recorder = Recorder(archive, run, assignment.segment, most_bytes)
        planner = Planner(source, run)
        self._reader = Reader(source, planner, resources.watchdog)
        session = Session(source, run, self._database, self._ladder, self._cookies)
        self._crawler = Crawler(
            source, run, self._climber, session, self._reader, archive, self._recorder
        )
        limit = min(run.options.limit or source.spec.limits.pages, source.spec.limits.pages)
        self._committer = Committer(source, run, shift, planner, revisits, limit, archive)
        self._window = Window()
        self._new_lane = partial(
            Lane,
            settings=source.spec.fetch,
            agent=user_agent(source),
            crawler=self._crawler,
            window=self._window,
            allowance=resources.allowance,
        )
        self._lanes: dict[str, Lane] = {}
        self._stopping = self._winding_down = False
        self._hired_at = self._needed_at = self._held_at = time.monotonic()

    def wind_down(self) -> None:
        """Finish what is in flight, and release every host."""
        self._winding_down = True
        for lane in self._lanes.values():
            lane.closing = True
        self._window.wake()

    def stop(self) -> None:
        """Drop what is in flight, commit what is finished, and release every host."""
        self._stopping = self._winding_down = True
        for lane in self._lanes.values():
            lane.stop()
        self._window.wake()

    async def work(self) -> None:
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
                await self._crawler.stored.read_ahead(chain(*reply.jobs.values()))
                self._apply(reply)
                await self._window.commit_is_due(self._tick(report, reply))
        finally:
            self.stop()
            await self._ladder.close()
            self._recorder.close()

    def _tick(self, report: Report, reply: Reply) -> float:
        """The longest wait for the next commit. A page that ends alone is committed at once."""
        if len(report.captures) > 1 or self._window.uncommitted or reply.leased:
            return _BUSY_TICK_SECONDS
        if (
            reply.in_role
            and not self._lanes
            and time.monotonic() < self._hired_at + _HANDOVER_SECONDS
        ):
            return _HANDOVER_TICK_SECONDS
        # Hundreds of paced runs would otherwise keep a fleet's database busy with nothing.
        is_stocked = all(lane.jobs for lane in self._lanes.values())
        return _RESTING_TICK_SECONDS if self._run.is_shared and is_stocked else _QUIET_TICK_SECONDS

    def _may_leave(self, reply: Reply) -> bool:
        """A fleet's worker does not wait long for work, since it is called again."""
        now, holds_hosts = time.monotonic(), bool(reply.kept or reply.leased)
        if reply.in_role or holds_hosts:
            self._needed_at = now
        if holds_hosts:
            self._held_at = now
        is_idle = now - self._needed_at > _UNNEEDED_SECONDS or now - self._held_at > _IDLE_SECONDS
        return not holds_hosts and (self._winding_down or (self._run.is_shared and is_idle))

    def _report(self) -> Report:
        captures, self._crawler.unsaved = self._crawler.unsaved, []
        if is_full := bool(self._spool and self._spool.is_full):
            self._climber.notice(_SPOOL_IS_FULL)
        if self._resources.allowance.held_back_at > self._hired_at:
            self._climber.notice(_FEW_FILES)
        workers = 0 if self._winding_down or is_full else self.workers
        recording, cookies = self._recorder.report(hurry=is_full), self._cookies.take_unsaved()
        report = Report([], Plan(), captures, recording, [], cookies, [], workers)
        report.strained = self._resources.is_strained or len(self._lanes) >= MOST_HOSTS
        report.unarchived, self._crawler.unarchived = self._crawler.unarchived, {}
        report.habits = self._climber.habits.take_unsaved()
        report.notices = self._climber.take_notices() if self._fetches else []
        for lane in self._lanes.values():
            for result in lane.results:
                if result.reading and result.outcome != "failed":
                    self._reader.follow(result.job, result.reading, report.plan)
            report.robots += lane.unsaved_robots
            report.notes += lane.backoff.notes
            report.lanes.append(self._report_lane(lane))
            lane.results, lane.unsaved_robots, lane.backoff.notes, lane.changed = [], [], [], False
        return report

    def _report_lane(self, lane: Lane) -> LaneReport:
        now = time.monotonic()
        turn_is_over = lane.rival is not None and now - lane.leased_at > TURN_SECONDS
        lane.closing |= self._stopping or turn_is_over or lane.next_send - now > TURN_SECONDS
        leaves = lane.closing and (self._stopping or not lane.is_busy)
        return LaneReport(
            lease=msgspec.structs.replace(lane.lease),
            results=lane.results,
            next_send=lane.next_send,
            deferred=lane.backoff.is_on,
            changed=lane.changed or lane.backoff.is_on,
            appetite=0 if lane.closing else lane.appetite,
            running=lane.newly_slow(),
            unstarted=[*(job.id for job in lane.jobs), *lane.in_flight] if leaves else None,
            is_idle=not lane.is_busy and not lane.jobs,
        )

    def _apply(self, reply: Reply) -> None:
        for host in self._lanes.keys() - reply.kept:
            self._lanes.pop(host).stop()
        for lease in reply.leased:
            lane = self._lanes[lease.host] = self._new_lane(lease)
            lane.not_before = reply.after + lease.next_send_at - reply.at
        for file in reply.robots:
            self._lanes[urls.host_of(f"{file.origin}/")].learn(file, reply.at - file.fetched_at)
        self._cookies.adopt(reply.cookies)
        self._climber.habits.adopt(reply.habits)
        self._crawler.stored.lies |= reply.lies
        self._window.committed(chain(*(lane.results for lane in self._lanes.values())))
        for place, (host, lane) in enumerate(self._lanes.items()):
            lane.jobs += reply.jobs.get(host, ())
            lane.blocked = reply.blocked
            lane.rival = reply.rivals.get(host)
            lane.valid_until = reply.before + LEASE_SECONDS
            lane.closing |= self._winding_down or place >= reply.share
        # The lane that was served longest ago gets the first of the window's room.
        for lane in sorted(self._lanes.values(), key=lambda lane: lane.served_at):
            lane.pump()
            if not lane.jobs and not lane.is_busy:
                self._window.wake()
