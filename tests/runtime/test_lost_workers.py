"""Histories that once went wrong, or easily could. The world checks each step against its model."""

from collections import Counter
from contextlib import closing

import pytest

from support.frontier_world import World, quick_database

HOST = "a.invalid:80"


@pytest.fixture
def world(each_database):
    with quick_database() as database, closing(World(database, Counter())) as world:
        yield world
        world.drain()


def work_until(world, condition):
    for _ in range(100):
        if condition():
            return
        world.work(0.1)
    raise AssertionError("it never happened")


@pytest.mark.parametrize("shared", [False, True])
def test_a_worker_that_wakes_past_its_lease_commits_nothing(world, shared):
    world.begin("slow", shared)
    world.next_fate = "freeze"
    work_until(world, lambda: world.frozen)
    world.model.mishaps["b.invalid:80"].append("slow")  # so that the run outlasts the sleeper
    world.outlast_a_lease()
    world.thaw()
    assert world.counts["commits refused after a takeover or a lapse"] == 1


def test_a_host_keeps_a_rivals_pace_when_its_holder_is_lost(world):
    world.begin("quick", shared=False)
    world.begin("slow", shared=False)
    world.next_fate = "kill"
    work_until(world, lambda: world.counts["commits that were lost"])
    assert [one.assignment.source.name for one in world.workers] == ["slow"]
    world.work(0.1)


def test_a_wait_that_is_ended_by_hand_ends_for_each_run_that_shares_the_host(world):
    world.begin("quick", shared=False)
    world.begin("slow", shared=False)
    world.model.mishaps[HOST].append("closed")
    work_until(world, lambda: not world.model.mishaps[HOST])
    world.unblock(HOST)
    world.no_job_is_overlooked()
