"""Runs, workers and an operator in any order, against a model of the frontier."""

import sys
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

import thresher
from thresher.crawl.planner import CrawlPlan, Planner
from thresher.model.request import Request
from thresher.store import runs
from thresher.store.queue import reruns

from support.effort import effort
from support.frontier_model import HOSTS, MISHAPS, SOURCES, URLS
from support.frontier_world import MOST_WORKERS, World, quick_database

names = st.sampled_from(sorted(SOURCES))
hosts = st.sampled_from([f"{host}:80" for host in HOSTS])
picks = st.integers(0, 11)


def one_of(things, pick):
    """A list of that one, or of none. Rules draw the same whatever the state, so they replay."""
    return [list(things)[pick % len(things)]] if things else []


class Frontier(RuleBasedStateMachine):
    def __init__(self, database, counts):
        super().__init__()
        self.world = World(database, counts)

    @initialize(order=st.permutations(sorted(SOURCES)), shared=st.booleans())
    def start(self, order, shared):
        self.world.begin(order[0], shared)
        self.world.begin(order[1], not shared)

    @rule(name=names, shared=st.booleans())
    def begin_or_take_over(self, name, shared):
        self.world.begin(name, shared)

    @rule(seconds=st.sampled_from([0.1, 0.3, 0.6, 1.5]))
    def work(self, seconds):
        self.world.work(seconds)

    @rule()
    def outlast_a_lease(self):
        self.world.outlast_a_lease()

    @rule()
    def thaw(self):
        self.world.thaw()

    @rule(pick=picks, urls=st.lists(st.sampled_from(URLS), min_size=1, max_size=3))
    def enqueue(self, pick, urls):
        for name, run in one_of(self.world.runs.items(), pick):
            source, plan = self.world.sources[name], CrawlPlan()
            planner = Planner(source, run)
            for url in urls:
                plan.add(planner.first_job(Request(url), source.kind_for(url)))
            with self.world.database.write() as conn:
                planner.save(conn, plan, runs.renew_lease(conn, run))
            self.world.model.seeds[run.id].update(urls)

    @rule(pick=picks)
    def add_a_worker(self, pick):
        if len(self.world.workers) < MOST_WORKERS:
            for name in one_of(self.world.runs, pick):
                self.world.hire(name)

    @rule(pick=picks, fate=st.sampled_from(["kill", "freeze", "freeze", "stop", "wind down"]))
    def upset_a_worker(self, pick, fate):
        for worker in one_of(self.world.workers, pick):
            if fate == "kill":
                self.world.bury(worker)
            elif fate == "freeze":
                self.world.frozen.add(worker)
            else:
                act = worker.worker.stop if fate == "stop" else worker.worker.wind_down
                worker.loop.call_soon(act)

    @rule(fate=st.sampled_from(["kill", "freeze"]), seconds=st.sampled_from([0.3, 0.8]))
    def upset_the_next_commit(self, fate, seconds):
        """Of whichever worker next has results, between its sends and their commit."""
        self.world.next_fate = fate
        self.world.work(seconds)

    @rule(pick=picks)
    def lose_a_supervisor(self, pick):
        """Its machine freezes, and its workers with it."""
        for name, run in one_of(self.world.runs.items(), pick):
            self.world.frozen.update(self.world.workers_of(run))
            del self.world.runs[name]

    @rule(host=hosts, mishaps=st.lists(st.sampled_from(MISHAPS), min_size=1, max_size=3))
    def misbehave(self, host, mishaps):
        self.world.model.mishaps[host] += mishaps
        self.world.work(0.5)

    @rule(pick=picks)
    def cancel(self, pick):
        for name in one_of(self.world.runs, pick):
            assert thresher.cancel(name).run == self.world.runs.pop(name).id

    @rule(name=names, act=st.sampled_from([thresher.pause, thresher.resume]))
    def pause_or_resume(self, name, act):
        """That is for schedules, and a run under way goes on."""
        act(name)

    @rule(pick=picks)
    def retry_now(self, pick):
        live = (self.world.model.jobs[run.id] for run in self.world.runs.values())
        jobs = [job for of_run in live for job in of_run.values()]
        for job in one_of([job for job in jobs if job.state == "failed"] or jobs, pick):
            with self.world.database.write() as conn:
                assert reruns.retry_now(conn, job) == (job.state == "failed")

    @rule(host=hosts)
    def block(self, host):
        self.world.block(host)

    @rule(host=hosts)
    def unblock(self, host):
        self.world.unblock(host)

    @invariant()
    def all_is_accounted_for(self):
        self.world.counts_add_up()
        self.world.no_job_is_overlooked()
        self.world.counts["steps"] += 1

    def teardown(self):
        with closing(self.world):
            if sys.exception() is None:
                self.world.drain()
                self.world.counts["histories"] += 1


@pytest.mark.timeout(3600)
def test_no_order_of_events_loses_a_job_ends_one_twice_or_hurries_a_host(each_database, tally):
    counts = Counter()
    with quick_database() as database:
        run_state_machine_as_test(
            lambda: Frontier(database, counts),
            settings=settings(
                max_examples=effort(4, 150),
                stateful_step_count=40,
                derandomize=True,
                deadline=None,
                database=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            ),
        )
    tally.update({f"frontier on {each_database}: {what}": n for what, n in counts.items()})
    assert counts["requests whose pace was checked"] and counts["runs that ended"]


def test_a_history_with_the_events_that_a_few_random_ones_miss(project):
    counts = Counter()
    with quick_database() as database, closing((frontier := Frontier(database, counts)).world):
        world, host = frontier.world, f"{HOSTS[0]}:80"

        def work_until(condition):
            for _ in range(40):
                frontier.all_is_accounted_for()
                if condition():
                    return
                world.work(0.3)
            raise AssertionError("it never happened")

        def failed_jobs():
            jobs = world.model.jobs[world.runs["quick"].id].values()
            return [job for job in jobs if job.state == "failed"]

        world.model.mishaps[host] += ["slow"]
        world.begin("quick", shared=False)
        work_until(lambda: world.model.unanswered)
        frontier.upset_a_worker(0, "kill")
        world.model.mishaps[host] += [None, None, "error"]
        work_until(failed_jobs)
        frontier.retry_now(0)
        world.model.mishaps[host] += ["busy"]
        for fate in ("stop", "wind down"):
            work_until(lambda: world.workers)
            frontier.upset_a_worker(0, fate)
            world.work(0.3)
        work_until(lambda: counts["waits that a host asked for"])
        sent = counts["requests whose pace was checked"]
        world.drain()
    assert counts["requests whose pace was checked"] > sent and counts["runs that ended"] == 1
