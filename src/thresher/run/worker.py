"""The worker loop: lease hosts, work their jobs, commit in batches, until the run has none left."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

import msgspec

from thresher.archive.folder import SegmentWriter
from thresher.fetch.cookies import Cookies
from thresher.fetch.ladder import Ladder
from thresher.fetch.outgoing import user_agent
from thresher.model import urls
from thresher.model.run import Run
from thresher.run.beacon import Beacon
from thresher.run.climber import Climber
from thresher.run.commit import Committer, LaneReport, Reply, Report
from thresher.run.home import Home
from thresher.run.lane import TURN_SECONDS, Lane
from thresher.run.planner import Plan, Planner
from thresher.run.purse import Purse
from thresher.run.reader import Reader
from thresher.run.revisits import Revisits
from thresher.run.session import Session
from thresher.run.visitor import Visitor
from thresher.run.window import Window
from thresher.source.source import Source
from thresher.store.database import Database
from thresher.store.owners import LEASE_SECONDS

_BUSY_TICK_SECONDS = 0.05
_QUIET_TICK_SECONDS = 0.2


@dataclass(frozen=True)
class Assignment:
    home: Home
    source: Source
    run: Run
    owner: str
    segment: str
    scrapes: bool  # it reads from the archive, so that heavy pages never hold up a request


class Worker:
    def __init__(self, assignment: Assignment, beacon: Beacon) -> None:
        home, source, run = assignment.home, assignment.source, assignment.run
        self.workers, self._fetches = 1, not assignment.scrapes
        # The archive is synced first. A lost commit only means that its pages are fetched again.
        self._database = Database(home.database_url, durable=False)
        self._cookies = Cookies(home.folder / "cookies.key")
        self._ladder, self._ledger = Ladder(source, self._cookies), Database(home.database_url)
        purse = Purse(source, run, assignment.owner, self._ledger)
        self._climber = Climber(source, self._ladder, purse, revisits := Revisits(source, run))
        self._writer = SegmentWriter(home.archive, assignment.segment)
        self._planner = Planner(source, run)
        reader = Reader(source, self._planner, beacon)
        session = Session(source, run, self._database, self._ladder, self._cookies)
        self._visitor = Visitor(
            source, run, self._climber, session, reader, home.archive, self._writer
        )
        limit = min(run.options.limit or source.spec.limits.pages, source.spec.limits.pages)
        self._committer = Committer(
            run,
            assignment.owner,
            assignment.segment,
            self._planner,
            revisits,
            limit,
            scrapes=assignment.scrapes,
        )
        self._window = Window()
        self._new_lane = partial(
            Lane,
            settings=source.spec.fetch,
            agent=user_agent(source),
            visitor=self._visitor,
            window=self._window,
        )
        self._lanes: dict[str, Lane] = {}
        self._stopping = False

    def stop(self) -> None:
        """Drop what is in flight, commit what is finished, and release every host."""
        self._stopping = True
        for lane in self._lanes.values():
            lane.stop()
        self._window.wake()

    async def work(self) -> None:
        try:
            while True:
                leaving = self._stopping
                report = self._report()
                if report.captures:  # a row must never name bytes that a power cut could take
                    await asyncio.to_thread(self._writer.sync)
                reply = await self._database.transact(
                    partial(self._committer.commit, report=report)
                )
                if leaving or not reply.hosts_with_work:
                    return
                self._apply(reply)
                busy = report.captures or self._window.uncommitted or reply.leased
                await self._window.commit_is_due(
                    _BUSY_TICK_SECONDS if busy else _QUIET_TICK_SECONDS
                )
        finally:
            self.stop()
            await self._ladder.close()
            self._writer.close()
            self._database.close()
            self._ledger.close()

    def _report(self) -> Report:
        captures, self._visitor.unsaved = self._visitor.unsaved, []
        workers = 0 if self._stopping else self.workers
        cookies = self._cookies.take_unsaved()
        report = Report([], Plan(), captures, self._writer.size, [], cookies, [], workers)
        report.habits = self._climber.habits.take_unsaved()
        report.notices = self._climber.take_notices() if self._fetches else []
        for lane in self._lanes.values():
            for result in lane.results:
                if result.reading and result.outcome != "failed":
                    self._planner.follow(result.job, result.reading, report.plan)
            report.robots += lane.unsaved_robots
            report.notes += lane.notes
            report.lanes.append(self._report_lane(lane))
            lane.results, lane.unsaved_robots, lane.notes, lane.changed = [], [], [], False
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
            deferred=lane.deferred,
            changed=lane.changed,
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
        self._window.uncommitted = sum(len(lane.results) for lane in self._lanes.values())
        for place, (host, lane) in enumerate(self._lanes.items()):
            lane.jobs += reply.jobs.get(host, ())
            lane.blocked = reply.blocked
            lane.rival = reply.rivals.get(host)
            lane.valid_until = reply.before + LEASE_SECONDS
            lane.closing |= self._stopping or place >= reply.share
        # The lane that was served longest ago gets the first of the window's room.
        for lane in sorted(self._lanes.values(), key=lambda lane: lane.served_at):
            lane.pump()
            if not lane.jobs and not lane.is_busy:
                self._window.wake()
