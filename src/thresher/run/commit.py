"""A worker's one transaction: commit what it finished, then renew, release, lease and claim."""

import math
import time
from dataclasses import dataclass, field

from sqlalchemy import Connection

from thresher.fetch.robots import CACHE_SECONDS
from thresher.model import events
from thresher.model.capture import Capture
from thresher.model.job import Job, Result
from thresher.model.run import Run
from thresher.run.planner import Plan, Planner
from thresher.run.revisits import Revisits
from thresher.store import (
    blocklist,
    counters,
    fetch_log,
    frontier,
    hoststate,
    journal,
    leases,
    letters,
    revisits,
    runs,
    segments,
    staging,
)
from thresher.store.hoststate import Habit, RobotsFile
from thresher.store.leases import Lease, Pace

_MOST_HOSTS = 500
_FIRST_CLAIM = 16
# Another worker's cookie may commit a moment after the time that it bears.
_COOKIE_OVERLAP_SECONDS = 5


@dataclass
class LaneReport:
    lease: Lease
    results: list[Result]
    next_send: float  # monotonic
    deferred: bool
    changed: bool
    appetite: int
    running: list[int]
    unstarted: list[int] | None  # given where the host is to be released
    is_idle: bool


@dataclass
class Report:
    lanes: list[LaneReport]
    plan: Plan
    captures: list[Capture]
    segment_size: int
    robots: list[RobotsFile]
    cookies: dict[bytes, bytes]
    notes: list[str]
    workers: int  # none, for a worker that is leaving
    habits: list[Habit] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # for the log, unless it has them


@dataclass
class Reply:
    at: float  # the database's clock, read between these two monotonic times
    before: float
    after: float
    kept: set[str] = field(default_factory=set)
    leased: list[Lease] = field(default_factory=list)
    jobs: dict[str, list[Job]] = field(default_factory=dict)
    rivals: dict[str, Pace] = field(default_factory=dict)
    robots: list[RobotsFile] = field(default_factory=list)
    cookies: dict[bytes, bytes] = field(default_factory=dict)
    habits: list[Habit] = field(default_factory=list)
    blocked: frozenset[str] = frozenset()
    hosts_with_work: int = 0
    share: int = 0  # of those hosts


class Committer:
    def __init__(
        self,
        run: Run,
        owner: str,
        segment: str,
        planner: Planner,
        revisits: Revisits,
        limit: int,
        *,
        scrapes: bool,
    ) -> None:
        self._run, self._owner, self._segment = run, owner, segment
        self._planner, self._revisits, self._limit = planner, revisits, limit
        self._scrapes = scrapes
        self._cookies_read_at = 0.0

    def commit(self, conn: Connection, report: Report) -> Reply:
        before = time.monotonic()
        reply = Reply(runs.hold(conn, self._run), before, time.monotonic())
        epochs = leases.renew(conn, self._owner, reply.at)
        held = [lane for lane in report.lanes if epochs.get(lane.lease.host) == lane.lease.epoch]
        self._save(conn, report, [result for lane in held for result in lane.results], reply.at)
        wanted = {lane.lease.host: lane.appetite for lane in held if lane.appetite}
        reply.jobs = frontier.claim(conn, self._run, wanted, self._limit, reply.at)
        rivals = leases.rivals(conn, self._run.id, self._owner, reply.at) if held else {}
        for lane in held:
            self._keep_or_release(conn, lane, reply, lane.lease.host in rivals)
        reply.hosts_with_work, in_role = leases.hosts_with_work(
            conn, self._run.id, scrapes=self._scrapes
        )
        if report.workers:
            reply.share = min(math.ceil(in_role / report.workers), _MOST_HOSTS)
            self._lease(conn, reply)
        if reply.leased:
            rivals = leases.rivals(conn, self._run.id, self._owner, reply.at)
        reply.rivals, reply.blocked = rivals, blocklist.names(conn)
        return reply

    def _save(self, conn: Connection, report: Report, results: list[Result], at: float) -> None:
        run = self._run
        # Even a lost lease's links are kept: the planner will not offer them again.
        self._planner.save(conn, report.plan, at)
        staging.save_extractions(conn, run, results)
        frontier.finish(conn, run.id, results, at)
        hoststate.save_robots(conn, report.robots)
        hoststate.save_cookies(conn, run.id, report.cookies, at)
        for note in report.notes:
            journal.note(conn, run.id, note)
        for notice in report.notices:
            journal.note_once(conn, run.id, notice)
        if run.options.rehearsal:
            return
        hoststate.save_habits(conn, run.source_id, report.habits)
        if report.captures:
            staging.save_captures(conn, run, report.captures)
            segments.grow(conn, self._segment, report.segment_size)
        for result in results:
            result.rhythm = self._revisits.rhythm_after(result, at)
        staging.save_pages(conn, run, results, at)
        revisits.save_changes(conn, run, results, at)
        letters.settle(conn, run, results, at)
        counters.add_results(conn, run, results)
        fetch_log.announce(conn, run, results, at)
        for result in results:
            job, letter = result.job, result.failure
            is_news = job.kind != "scrape" and not (job.known and job.known.streak)
            if result.outcome == "failed" and letter and (is_news or job.fetched_as):
                about = {"job": job.id, "url": job.request.url, "page": job.page_kind}
                cause = {"stage": letter.stage, "reason": letter.reason}
                journal.announce(conn, run.source_id, run.id, events.JOB_DEAD, about | cause)

    def _keep_or_release(
        self, conn: Connection, lane: LaneReport, reply: Reply, has_rival: bool
    ) -> None:
        lease, run_id, at = lane.lease, self._run.id, reply.at
        lease.next_send_at = at + max(lane.next_send - reply.before, 0)
        if lane.deferred and lease.deferred_since is None:
            lease.deferred_since = at
        if lane.unstarted is not None or (lane.is_idle and not reply.jobs.get(lease.host)):
            frontier.put_back(conn, lane.unstarted or (), at)
            ready_at = frontier.next_due(conn, run_id, lease.host, self._limit, at)
            leases.release(conn, run_id, lease, ready_at, to_rival=has_rival)
            return
        reply.kept.add(lease.host)
        frontier.mark_running(conn, lane.running)
        if lane.changed:
            leases.save(conn, run_id, lease)

    def _lease(self, conn: Connection, reply: Reply) -> None:
        run, at = self._run, reply.at
        reply.leased = leases.acquire(
            conn, run.id, self._owner, reply.share - len(reply.kept), at, scrapes=self._scrapes
        )
        if not reply.leased:
            return
        wanted = {lease.host: _FIRST_CLAIM for lease in reply.leased}
        reply.jobs |= frontier.claim(conn, run, wanted, self._limit, at)
        since = run.started_at if run.options.force else at - CACHE_SECONDS
        reply.robots = hoststate.robots_of(conn, wanted, since)
        reply.habits = hoststate.habits_of(conn, run.source_id, wanted)
        reply.cookies = hoststate.cookies_since(conn, run.id, self._cookies_read_at)
        self._cookies_read_at = at - _COOKIE_OVERLAP_SECONDS
