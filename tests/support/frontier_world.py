"""Runs and their workers on a stopped clock, checked against the model at every commit.

The store, the workers and the beginning and ending of runs are the real ones. This stands in for
the processes that start workers and see them end.
"""

import asyncio
from collections import Counter
from contextlib import closing, contextmanager
from itertools import count

import pytest
from sqlalchemy import text

import thresher
from thresher.crawl.frontier import reconcile_frontier
from thresher.crawl.recorder import new_segment
from thresher.crawl.worker.loop import Assignment
from thresher.home import Home
from thresher.model.errors import AlreadyRunning, DatabaseAway
from thresher.model.run import Options
from thresher.publish.coverage.review import review
from thresher.runtime import progress
from thresher.runtime.lifecycle import finish
from thresher.runtime.lifecycle.finish import Preview, finish_run
from thresher.runtime.lifecycle.start import start_run
from thresher.store import leases, runs, schema
from thresher.store.database import Database
from thresher.store.pages import run_counts, segments
from thresher.store.queue import blocklist, host_leases
from thresher.store.runtime import assignments, shared_runs

from support import frontier_model
from support.frontier_model import SOURCES, Model
from support.stepped import Clock, SteppedWorker, answer_requests

JOBS = text("""
    SELECT id, run_id, url, host, state, outcome, due_at, admitted, trail,
      (SELECT count(*) FROM thresher_attempts WHERE job_id = job.id
         AND outcome NOT IN ('retry', 'deferred')) AS endings
    FROM thresher_jobs job ORDER BY id
""")
WANTED = text("""
    SELECT DISTINCT source.name, job.host, job.admitted, run.admitted FROM thresher_jobs job
    JOIN thresher_runs run ON run.id = job.run_id
    JOIN thresher_sources source ON source.id = run.source_id
    JOIN thresher_queues queue ON queue.run_id = run.id AND queue.host = job.host
    WHERE job.outcome IS NULL AND queue.given_up IS NULL
      AND EXISTS (SELECT 1 FROM thresher_leases
        WHERE resource = 'run ' || run.id AND owner IS NOT NULL AND lease_until > :at)
""")
QUEUES = text("""
    SELECT queue.*, next_send_at FROM thresher_queues queue JOIN thresher_hosts ON name = host
""")
ENDED = text("SELECT coalesce(sum(total), 0) FROM thresher_counters WHERE name = 'jobs'")
MOST_WORKERS = 5


@contextmanager
def quick_database():
    """It does not sync, which would take most of the time."""
    with Home.find().open() as migrated, closing(Database(migrated.url, durable=False)) as database:
        yield database


class World:
    def __init__(self, database, counts):
        """It empties the database."""
        self.database, self.counts = database, counts
        self.sources = {name: frontier_model.source(name) for name in SOURCES}
        self.patch = pytest.MonkeyPatch()
        self.clock = Clock(self.patch)
        self.model = Model(self.clock, counts)
        answer_requests(self.patch, self.model.answer)
        # The model has each URL end once, so a review is given no workers for its second looks.
        self.patch.setattr(finish, "review", lambda *on, **_: review(*on, has_workers=False))
        self.runs = {}  # by source, the one that is being seen to
        self.unended = set()  # sources
        self.workers, self.frozen, self.numbers = [], set(), count()
        self.next_fate = None
        with database.write() as conn:
            for table in reversed(schema.metadata.sorted_tables):
                conn.execute(table.delete())
        thresher.add(*self.sources.values())

    def begin(self, name, shared):
        """A new run, or the takeover of one that was cancelled or has no live owner."""
        try:
            run = start_run(self.database, self.sources[name], Options(), None, None)
        except AlreadyRunning:
            assert name in self.unended
            return
        assert name not in self.runs, "a source has two live runs"
        assert run.resumed == (name in self.unended)
        if shared:
            with self.database.write() as conn:
                shared_runs.share(conn, run)
                [run] = [
                    one.run for one in shared_runs.leased_since(conn, 0) if one.run.id == run.id
                ]
        self.runs[name] = run
        self.unended.add(name)
        self.model.seeds[run.id].add(f"{SOURCES[name][0]}/")
        self.counts["takeovers" if run.resumed else "runs"] += 1
        self.hire(name)

    def thaw(self):
        self.frozen.clear()
        self.model.answer_the_slow()
        self.work(0.1)

    def work(self, seconds):
        for _ in range(2):
            self.clock.now += seconds
            self.supervise()
            for worker in [one for one in self.workers if one not in self.frozen]:
                worker.step()
                if worker.task.done():
                    self.bury(worker)

    def outlast_a_lease(self):
        for _ in range(2):
            self.work(leases.LEASE_SECONDS / 3)

    def block(self, host):
        with self.database.write() as conn:
            blocklist.block(conn, host, "by hand")
        self.model.blocked.add(host)

    def unblock(self, host):
        with self.database.write() as conn:
            if blocklist.unblock(conn, host):
                self.model.unblocked(host)

    def workers_of(self, run):
        return [one for one in self.workers if one.assignment.run.owner == run.owner]

    def hire(self, name):
        run = self.runs[name]
        owner = f"{leases.new_owner()} {next(self.numbers)}"
        assignment = Assignment(
            Home.find(), self.sources[name], run, owner, "fetch", new_segment(run)
        )
        with self.database.write() as conn:
            runs.renew_lease(conn, run)
            assignments.add(conn, owner, run.id, "fetch")
            segments.register(conn, run.source_id, assignment.segment, owner=owner)
        self.workers.append(SteppedWorker(assignment, self.commit))

    def bury(self, worker):
        self.workers.remove(worker)
        if worker.task.done():
            try:
                worker.task.result()
            except DatabaseAway:
                self.counts["commits that were lost"] += 1
            except (runs.LostRun, assignments.LostAssignment):
                self.counts["commits refused after a takeover or a lapse"] += 1
        worker.kill()
        with self.database.write() as conn:
            assignments.end(conn, worker.assignment.owner, worker.assignment.run.id)

    async def commit(self, worker, work):
        slots, waits = work.keywords["report"].slots, self.model.reported(worker)
        if any(slot.results for slot in slots):
            fate, self.next_fate = self.next_fate, None
            if fate == "kill":
                raise DatabaseAway("its commit is lost")
            if fate == "freeze":
                self.frozen.add(worker)
        while worker in self.frozen:
            await asyncio.sleep(0.01)
        with self.database.write() as conn:
            own = schema.hosts.select().where(schema.hosts.c.owner == worker.assignment.owner)
            held = {row.name for row in conn.execute(own)}
            reply = work(conn)
            paces = Counter()
            for name, host, is_admitted, admitted in conn.execute(WANTED, {"at": reply.at}):
                _, interval, limit = SOURCES[name]
                if is_admitted or not limit or admitted < limit:
                    paces[host] = max(paces[host], interval)
            self.model.committed(worker, held, paces, waits)
            self.model.check_jobs(conn.execute(JOBS))
        self.counts["commits"] += 1
        if any(slot.results and slot.lease.host not in held for slot in slots):
            self.counts["commits with a stale epoch"] += 1
        return reply

    def supervise(self):
        for name, run in list(self.runs.items()):
            source = self.sources[name]
            with self.database.write() as conn:
                at = runs.renew_lease(conn, run)
                if not run.is_shared:  # the others' hosts are taken as their leases lapse
                    for row in assignments.current(conn, run.id):
                        if row.lease_until < at:
                            assignments.end(conn, row.owner, run.id)
                for host in (waiting := host_leases.waiting_hosts(conn, run.id)):
                    if why := progress.reason_to_give_up(host, source.spec.fetch, at):
                        host_leases.give_up(conn, run.id, host.host, why)
            workers = self.workers_of(run)
            if waiting and self.frozen.issuperset(workers) and len(workers) < MOST_WORKERS:
                self.hire(name)
            elif not (waiting or workers or reconcile_frontier(self.database, source, run)):
                self.end(name)

    def end(self, name):
        run = self.runs.pop(name)
        self.unended.remove(name)
        self.counts_add_up()
        summary, archive = None, Home.find().archive
        while summary is None:
            summary = finish_run(self.database, archive, self.sources[name], run, Preview())
        jobs, limit = self.model.jobs[run.id].values(), SOURCES[name][2]
        for job in (job for job in jobs if not job.outcome):
            assert job.host in summary.gave_up or (limit and not job.admitted), f"{job} was left"
        if any(job.outcome in (None, "failed") for job in jobs):
            assert summary.status != "ok"
        read = {job.url for job in jobs if job.outcome == "fetched" and "/p/" in job.url}
        if read:
            assert read <= {row["sku"] for row in thresher.records(name)}, summary
        self.counts["runs that ended"] += 1

    def counts_add_up(self):
        with self.database.read() as conn:
            self.model.check_jobs(conn.execute(JOBS))
            for row in conn.execute(schema.runs.select()).all():
                jobs = self.model.jobs[row.id].values()
                counted = {k: n for k, n in vars(run_counts.pages(conn, row.id)).items() if n}
                assert counted == Counter(job.outcome or "pending" for job in jobs)
                assert row.admitted <= sum(job.admitted for job in jobs)
            every = [job for jobs in self.model.jobs.values() for job in jobs.values()]
            assert conn.scalar(ENDED) == sum(bool(job.outcome) for job in every)

    def no_job_is_overlooked(self):
        with self.database.read() as conn:
            queues = {(row.run_id, row.host): row for row in conn.execute(QUEUES)}
            self.model.check_jobs(conn.execute(JOBS))
        for name, run in self.runs.items():
            for job in self.model.jobs[run.id].values():
                queue = queues[run.id, job.host]
                if job.outcome or queue.given_up or (SOURCES[name][2] and not job.admitted):
                    continue
                assert queue.leased or job.due_at, f"{job} is in nobody's hands"
                latest = max(job.due_at or 0, queue.next_send_at, self.clock.now) + 4
                assert queue.ready_at and queue.ready_at < latest, f"{job} waits on {queue}"

    def drain(self):
        """With no further mishap, every run ends."""
        for mishaps in self.model.mishaps.values():
            mishaps.clear()
        self.next_fate = None
        self.thaw()
        for _ in range(200):
            for name in sorted(self.unended - self.runs.keys()):
                self.begin(name, shared=False)
            if not self.unended:
                self.counts_add_up()
                return
            self.work(3)
        raise AssertionError(f"these never end: {self.unended}")

    def close(self):
        try:
            for worker in self.workers:
                worker.kill()
        finally:
            self.patch.undo()
