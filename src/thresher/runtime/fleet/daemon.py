"""The worker's own process. It reads no page: each of its duties is a thread that comes round."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

from thresher.crawl.uploader import Uploader
from thresher.home import Home
from thresher.model.errors import BucketAway, DatabaseAway, TooOld
from thresher.model.job import JobKind, Role
from thresher.runtime.calls import ProcessCall, Repeater, ThreadCall, describe
from thresher.runtime.fleet.closing import Closing
from thresher.runtime.fleet.dispatcher import Dispatcher
from thresher.runtime.fleet.fallback_scheduler import FallbackScheduler
from thresher.runtime.fleet.intake import Intake
from thresher.runtime.fleet.staffing import Staffing
from thresher.runtime.fleet.stations import Stations, Team
from thresher.runtime.periodic_tasks import PeriodicTask, Upkeep
from thresher.runtime.scheduling import doing
from thresher.runtime.source_cache import SourceCache
from thresher.runtime.status import Log, Outage, ServiceStatus
from thresher.store import leases, migrations, properties
from thresher.store.database import Database, now
from thresher.store.runtime import assignments, eviction, nodes, shared_runs, wakeups
from thresher.store.runtime.nodes import StoredWorker

_BEAT_SECONDS, _STEP_SECONDS, _DRAIN_STEP_SECONDS = 2.0, 0.5, 0.05
_SQLITE_POLL_SECONDS = 0.1
_EXIT_SECONDS = 1
# Of the time to drain, requests in flight get this share. The rest is for commits and uploads.
_SHARE_FOR_REQUESTS = 0.6


@dataclass(frozen=True)
class Terms:
    kinds: tuple[JobKind, ...]
    allows_parsers: bool
    concurrency: int
    drain_seconds: float

    @property
    def roles(self) -> list[Role]:
        if {"crawl", "download"} <= set(self.kinds):
            return ["fetch", "scrape"] if "scrape" in self.kinds else ["fetch"]
        return list(self.kinds)


class Daemon:
    def __init__(
        self,
        home: Home,
        database: Database,
        terms: Terms,
        chores: Sequence[PeriodicTask],
        pulse: ServiceStatus,
    ) -> None:
        """`database` is for work that may take a while within one transaction."""
        self._terms, self._pulse = terms, pulse
        self._database = quick = Database(home.database_url, name=eviction.QUICK)
        owner, self._log = leases.new_owner(), (log := Log("worker"))
        kinds, release = ",".join(terms.kinds), version("thresher")
        self._self = StoredWorker(owner, kinds, terms.allows_parsers, release, time.time())
        self._outage, self._bucket_outage = Outage("database", log.say), Outage("bucket", log.say)
        self._fatal: TooOld | None = None
        self._is_over = False

        source_cache = SourceCache(quick, log, allows_parsers=terms.allows_parsers)
        self._stations = Stations(home, Team(terms.roles == ["scrape"]), self._wake_dispatch)
        self._staffing = Staffing(
            home, quick, owner, self._stations, source_cache, log, self._outage, terms.concurrency
        )
        self._closing = Closing(home, quick, owner, source_cache, log)
        self._dispatcher = Dispatcher(
            quick, terms.roles, source_cache, self._staffing, self._closing, self._after_an_ending
        )
        self._uploader = Uploader(quick, home.archive, owner=owner)
        self._upkeep = Upkeep(home, database, owner, log)
        intake = Intake(database, owner, source_cache, log, self._outage, self._wake_dispatch)
        fallback = FallbackScheduler(database, self._upkeep, chores, log, pulse)

        poll = _SQLITE_POLL_SECONDS if quick.is_sqlite else _STEP_SECONDS
        self._beating = self._periodic("heartbeat", self._beat, _BEAT_SECONDS)
        self._dispatching = self._periodic("dispatch", self._dispatch, _STEP_SECONDS)
        self._uploading = self._periodic("uploads", self._upload, _STEP_SECONDS)
        self._taking = self._periodic("intake", intake.step, poll)
        self._scheduling = self._periodic("scheduling", fallback.step, _STEP_SECONDS)
        self._listening = self._periodic("listening", self._listen, _STEP_SECONDS)

    def serve(self, stop: threading.Event) -> None:
        """Until `stop` is set, or it is interrupted. It drains first."""
        try:
            with self._database.write() as conn:
                properties.put(conn, properties.HAS_WORKERS, "yes")
            self._beat()
            duties = [self._beating, self._dispatching, self._uploading]
            duties += [self._taking, self._scheduling]
            for periodic in duties if self._database.is_sqlite else [*duties, self._listening]:
                periodic.start()
            self._log.say(f"worker started, for {', '.join(self._terms.kinds)} jobs")
            while not stop.is_set() and not self._fatal:
                time.sleep(0.1)
                self._take_pulse()
        finally:
            self._drain()
        if self._fatal:
            raise self._fatal

    def _periodic(self, duty: str, step: Callable[[], object], seconds: float) -> Repeater:
        return Repeater(step, seconds, partial(self._hear, duty))

    def _hear(self, duty: str, error: Exception | None) -> None:
        if self._is_over:
            return
        if isinstance(error, TooOld):
            self._fatal = error
        elif isinstance(error, DatabaseAway):
            self._outage.failed(error)
        elif isinstance(error, BucketAway):
            self._bucket_outage.failed(error)
        else:
            self._log.problem(duty, describe(error) if error else None)

    def _wake_dispatch(self) -> None:
        self._dispatching.wake()

    def _after_an_ending(self) -> None:
        self._uploading.wake()
        self._taking.wake()

    def _beat(self) -> None:
        """It waits for no lock, as it is what frees the others."""
        with self._database.read() as conn:
            if (revision := migrations.revision_of(conn)) and revision not in migrations.REVISIONS:
                raise TooOld(
                    "the database has been migrated for a newer thresher. Upgrade thresher."
                )
            if eviction.evict_the_frozen(conn):
                self._log.say("ended the transaction of a frozen process, which held up others")
        busy = [
            post
            for station in self._stations
            if station.is_extracting
            for post in list(station.posts)
        ]
        with self._database.write() as conn:
            nodes.beat(conn, self._self)
            shared_runs.renew(conn, [*self._dispatcher.served_owners, *self._closing.owners])
            self._uploader.renew(conn, at := now(conn))
            if busy:
                assignments.vouch(conn, busy, at)
        self._outage.answered()

    def _dispatch(self) -> None:
        self._pulse.stepped_at = time.monotonic()
        if self._pulse.draining:
            for station, post in self._stations.posts:
                station.wind_down(post)
            self._dispatcher.collect(stopping=True)
        else:
            self._stations.keep_one_ready()
            self._dispatcher.step()

    def _upload(self) -> None:
        if self._uploader.work(may_give_up=self._outage.is_long_past):
            self._wake_dispatch()
        self._bucket_outage.answered()

    def _listen(self) -> None:
        for was_woken in wakeups.listen(self._database, _STEP_SECONDS):
            if self._pulse.draining:
                return
            if was_woken:
                self._taking.wake()
                self._wake_dispatch()

    def _take_pulse(self) -> None:
        pulse, spool = self._pulse, self._uploader.spool
        errors = self._outage.error, self._bucket_outage.error
        pulse.database_error, pulse.bucket_error = (str(one) if one else None for one in errors)
        pulse.shifts = len(self._stations.posts)
        if spool:
            pulse.spool_bytes, pulse.spool_limit = spool.size, spool.limit

    def _drain(self) -> None:
        """Servers are used only from other threads, so that one that hangs cannot delay the end."""
        seconds, self._pulse.draining = self._terms.drain_seconds, True
        deadline = time.monotonic() + seconds - min(_EXIT_SECONDS, seconds / 4)
        self._log.say(f"draining, for up to {seconds:g} s")
        for periodic in (self._taking, self._scheduling, self._listening):
            periodic.stop()
        try:
            for chore in self._upkeep.children:
                chore.ask_to_stop()
            self._wait_until(self._is_idle, time.monotonic() + seconds * _SHARE_FOR_REQUESTS)
            for process in (*self._stations, *self._children()):
                process.ask_to_stop()
            self._wait_until(self._is_idle, deadline)
            leaving = ThreadCall(self._leave)
            self._wait_until(lambda: bool(leaving.outcome()), deadline)
        finally:
            self._is_over = True
            for periodic in (self._dispatching, self._uploading, self._beating):
                periodic.stop()
            for process in (*self._stations, *self._children()):
                process.kill()
        self._log.say("worker stopped")

    def _children(self) -> list[ProcessCall[Any]]:
        return [*self._closing.children, *self._upkeep.children]

    def _is_idle(self) -> bool:
        return self._staffing.is_idle and not self._closing.owners

    def _wait_until(self, condition: Callable[[], bool], deadline: float) -> None:
        while time.monotonic() < deadline:
            self._wake_dispatch()
            time.sleep(_DRAIN_STEP_SECONDS)
            if condition():
                return

    def _leave(self) -> None:
        self._uploading.stop(wait=self._terms.drain_seconds)
        self._taking.stop(wait=self._terms.drain_seconds)
        try:
            self._uploader.work(may_give_up=False)
        except BucketAway:
            if self._uploader.spool and self._uploader.spool.size:
                self._log.say("its spool is left for the next worker in this home to upload", True)
        self._beating.stop(wait=self._terms.drain_seconds)
        self._upkeep.collect(stopping=True)
        doing.reclaim(self._database, self._self.owner, trust_leases=False)
        with self._database.write() as conn:
            nodes.leave(conn, self._self.owner)
        self._database.close()
