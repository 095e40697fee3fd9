"""A worker's one transaction: commit what it finished, then renew, release, lease and claim."""

import math
import time
from dataclasses import dataclass, field

from sqlalchemy import Connection

from thresher.archive.captures import Archive
from thresher.crawl.planner import CrawlPlan, Planner
from thresher.crawl.proxies.sharing import PoolNews, PoolReport
from thresher.crawl.recorder import Recording
from thresher.crawl.recrawl import RecrawlPolicy
from thresher.fetch.robots import CACHE_SECONDS
from thresher.model import events
from thresher.model.capture import Capture, Response
from thresher.model.job import Job, Result, Role
from thresher.model.run import Run
from thresher.source import proxies
from thresher.source.source import Source
from thresher.store import run_log, runs
from thresher.store.outbox import counters, fetch_log, producer
from thresher.store.pages import dead_letters, recrawl, segments, staging
from thresher.store.queue import (
    blocklist,
    claims,
    frontier,
    host_leases,
    host_state,
    proxy_state,
    sessions,
    trust,
)
from thresher.store.queue.host_leases import HostLease, Pace
from thresher.store.queue.host_state import CachedLevel, RobotsFile
from thresher.store.queue.sessions import SealedCookies
from thresher.store.runtime import assignments

MOST_HOSTS = 500
_FIRST_CLAIM = 16
_UPLOAD_POLL_SECONDS = 2
# Another worker's cookie may commit a moment after the time that it bears.
_COOKIE_OVERLAP_SECONDS = 5


@dataclass
class SlotReport:
    """What a host slot has finished since the last commit, and what it wants next."""

    lease: HostLease
    results: list[Result]
    next_send: float  # monotonic
    deferred: bool
    changed: bool
    jobs_wanted: int
    running: list[int]
    unstarted: list[int] | None  # given where the host is to be released
    is_idle: bool


@dataclass
class CommitBatch:
    """All that a worker has to store in one commit."""

    captures: list[Capture]
    unarchived: dict[bytes, Response]  # of a dry run
    recording: Recording
    cookies: SealedCookies
    pool: PoolReport | None  # for a source with proxies
    levels: list[CachedLevel]
    notices: list[str]  # for the run's log, unless it has them
    wants_hosts: bool
    saturated: bool  # it could use another worker's help
    slots: list[SlotReport] = field(default_factory=list)
    plan: CrawlPlan = field(default_factory=CrawlPlan)
    robots: list[RobotsFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the run's log


@dataclass
class CommitReply:
    """What a commit tells its worker: the hosts that it holds, their jobs and their state."""

    at: float  # the database's clock, read between these two monotonic times
    before: float
    after: float
    kept: set[str] = field(default_factory=set)
    leased: list[HostLease] = field(default_factory=list)
    jobs: dict[str, list[Job]] = field(default_factory=dict)
    rivals: dict[str, Pace] = field(default_factory=dict)
    robots: list[RobotsFile] = field(default_factory=list)
    cookies: SealedCookies = field(default_factory=dict)
    pool: PoolNews | None = None
    levels: list[CachedLevel] = field(default_factory=list)
    distrusted: set[tuple[str, str]] = field(default_factory=set)  # by host and basis
    blocked: frozenset[str] = frozenset()
    hosts_with_work: int = 0
    in_role: int = 0  # of those hosts
    share: int = 0  # of those in its role


class Committer:
    """Runs the transactions of one worker."""

    def __init__(
        self, source: Source, run: Run, owner: str, role: Role, planner: Planner, archive: Archive
    ) -> None:
        self._run, self._owner, self._role, self._saturated = run, owner, role, False
        self._planner, self._policy = planner, RecrawlPolicy(source, run)
        self._limit = min(run.options.limit or source.spec.limits.pages, source.spec.limits.pages)
        self._source, self._archive = source, archive
        self._cookies_read_at = 0.0
        self._has_set_pool = role == "scrape" or run.options.dry_run  # neither keeps their health

    def commit(self, conn: Connection, report: CommitBatch) -> CommitReply:
        """Store a batch, renew and release leases, and lease hosts and claim jobs.

        Results are stored only for hosts whose lease still has its epoch.
        """
        before = time.monotonic()
        reply = CommitReply(runs.renew_lease(conn, self._run), before, time.monotonic())
        peers = assignments.renew(conn, self._owner, self._run, self._role, reply.at)
        if report.saturated != self._saturated:
            assignments.set_saturated(conn, self._owner, report.saturated)
            self._saturated = report.saturated
        epochs = host_leases.renew(conn, self._owner, reply.at)
        if not self._has_set_pool:
            pool = proxies.pool(self._source.spec.fetch.proxy, self._source.secrets)
            proxy_state.set_pool(conn, self._run.source_id, [proxy.name for proxy in pool])
            self._has_set_pool = True
        held = [slot for slot in report.slots if epochs.get(slot.lease.host) == slot.lease.epoch]
        self._save(conn, report, [result for slot in held for result in slot.results], reply.at)
        if report.pool:
            report.pool.save(conn, self._run, {slot.lease.host for slot in held}, reply.at)
        wanted = {slot.lease.host: slot.jobs_wanted for slot in held if slot.jobs_wanted}
        reply.jobs = self._claim(conn, wanted, reply.at)
        rivals = host_leases.rival_paces(conn, self._run.id, self._owner, reply.at) if held else {}
        for slot in held:
            self._keep_or_release(conn, slot, reply, slot.lease.host in rivals)
        reply.hosts_with_work, reply.in_role = host_leases.hosts_with_work(
            conn, self._run.id, self._role
        )
        if report.wants_hosts:
            reply.share = min(math.ceil(reply.in_role / peers), MOST_HOSTS)
            self._lease(conn, reply)
        if reply.leased and report.pool:
            reply.pool = PoolNews.read(
                conn, self._run, [one.host for one in reply.leased], reply.at
            )
        if reply.leased:
            rivals = host_leases.rival_paces(conn, self._run.id, self._owner, reply.at)
        host_leases.save_rival_paces(conn, rivals)
        reply.rivals, reply.blocked = rivals, blocklist.names(conn)
        return reply

    def _save(
        self, conn: Connection, report: CommitBatch, results: list[Result], at: float
    ) -> None:
        run = self._run
        # Even a lost lease's links are kept: the planner will not offer them again.
        self._planner.save(conn, report.plan, at)
        staging.save_extractions(conn, run, results)
        frontier.save_results(conn, run.id, results, at)
        # This machine's clock may be ahead of the database's, by which a file grows old.
        files = [file._replace(fetched_at=min(file.fetched_at, at)) for file in report.robots]
        host_state.save_robots(conn, files)
        for session, sealed in report.cookies.items():
            sessions.save_cookies(conn, run.id, session, sealed, at)
        for note in report.notes:
            run_log.write(conn, run.id, note)
        for notice in report.notices:
            run_log.write_once(conn, run.id, notice)
        if run.options.dry_run:
            staging.save_dry_run_pages(conn, run.id, report.unarchived)
            return
        host_state.save_levels(conn, run.source_id, report.levels)
        self._save_captures(conn, report.captures, report.recording)
        visits = [result for result in results if not result.job.meta.look]
        for result in visits:
            result.recrawl = self._policy.schedule_after(result, at)
        staging.save_pages(conn, run, visits, self._source.headers_digest, at)
        recrawl.save_changes(conn, run, visits, at)
        dead_letters.save_results(conn, run, visits, at)
        counters.add_results(conn, run, results)
        fetch_log.emit(conn, run, results, at)
        for result in visits:
            job, letter = result.job, result.failure
            is_news = job.kind != "scrape" and not (job.known and job.known.streak)
            if result.outcome == "failed" and letter and (is_news or job.fetched_as):
                about = {"job": job.id, "url": job.request.url, "page": job.page_kind}
                cause = {"stage": letter.stage, "reason": letter.reason}
                producer.emit(conn, run.source_id, run.id, events.JOB_DEAD, about | cause)

    def _save_captures(self, conn: Connection, new: list[Capture], segment: Recording) -> None:
        if new:
            staging.save_captures(conn, self._run, new)
            segments.set_size(conn, segment.name, segment.size)
        if segment.is_complete:
            segments.seal(conn, segment.name)
        if segment.successor:
            segments.register(conn, self._run.source_id, segment.successor, owner=self._owner)

    def _claim(self, conn: Connection, wanted: dict[str, int], at: float) -> dict[str, list[Job]]:
        claimed = claims.claim(conn, self._run, wanted, self._limit, at, self._role)
        if self._role != "scrape" or not claimed:
            return claimed
        # What another machine has yet to upload cannot be read here.
        unfinished = segments.unfinished(conn, self._run.source_id)
        elsewhere = {
            segment.name for segment in unfinished if not self._archive.on_disk(segment.name)
        }
        later = {job.id for jobs in claimed.values() for job in jobs if elsewhere & _segments(job)}
        claims.unclaim(conn, later, at + _UPLOAD_POLL_SECONDS)
        return {host: [j for j in jobs if j.id not in later] for host, jobs in claimed.items()}

    def _keep_or_release(
        self, conn: Connection, slot: SlotReport, reply: CommitReply, has_rival: bool
    ) -> None:
        lease, run_id, at = slot.lease, self._run.id, reply.at
        lease.next_send_at = at + max(slot.next_send - reply.before, 0)
        if slot.deferred and lease.deferred_since is None:
            lease.deferred_since = at
        if slot.unstarted is not None or (slot.is_idle and not reply.jobs.get(lease.host)):
            claims.unclaim(conn, slot.unstarted or (), at)
            ready_at = claims.next_due(conn, run_id, lease.host, self._limit, at)
            # A wait that the host asked for is no turn, and may be ended by hand.
            host_leases.release(
                conn, run_id, lease, ready_at, to_rival=has_rival and not slot.deferred
            )
            return
        reply.kept.add(lease.host)
        claims.mark_running(conn, slot.running)
        if slot.changed:
            host_leases.save(conn, run_id, lease)

    def _lease(self, conn: Connection, reply: CommitReply) -> None:
        run, at = self._run, reply.at
        reply.leased = host_leases.acquire(
            conn, run.id, self._owner, reply.share - len(reply.kept), at, self._role
        )
        if not reply.leased:
            return
        wanted = {lease.host: _FIRST_CLAIM for lease in reply.leased}
        reply.jobs |= self._claim(conn, wanted, at)
        since = run.started_at if run.options.force else at - CACHE_SECONDS
        reply.robots = host_state.robots_of(conn, wanted, since)
        reply.levels = host_state.cached_levels(conn, run.source_id, wanted)
        reply.distrusted = trust.distrusted(conn, run.source_id, self._source.spec.version, wanted)
        reply.cookies = sessions.cookies_since(conn, run.id, self._cookies_read_at)
        self._cookies_read_at = at - _COOKIE_OVERLAP_SECONDS


def _segments(job: Job) -> set[str]:
    capture = job.previous
    return (
        {place.segment for place in (capture.record, capture.body) if place} if capture else set()
    )
