"""In append mode a row may show for one run only, and is not lost with a run that is held."""

import pytest

import thresher

from support.reflowing import Shelf, published
from support.site import Reply


def latest(shelf, first):
    shelf.skus = [f"A{number:02}" for number in range(first, first + shelf.size)]
    return shelf.skus


def test_rows_that_only_runs_in_quarantine_saw_are_kept(project, site, each_database):
    shelf = Shelf(site, count=6, size=6)
    source = shelf.collected(project, mode="append")
    thresher.quarantine(source)
    for first in (5, 9):
        latest(shelf, first)
        assert thresher.run(source).held
    thresher.quarantine(source, on=False)
    latest(shelf, 13)
    assert thresher.run(source).published
    assert published() == [f"A{number:02}" for number in range(1, 19)]


def test_so_are_they_when_the_last_of_those_runs_is_published(project, site):
    shelf = Shelf(site, count=6, size=6)
    source = shelf.collected(project, mode="append")
    thresher.quarantine(source)
    for first in (5, 9, 13):
        latest(shelf, first)
        held = thresher.run(source)
    thresher.publish(held.run)
    thresher.quarantine(source, on=False)
    thresher.run(source)
    assert published() == [f"A{number:02}" for number in range(1, 19)]


@pytest.mark.parametrize(("way", "robots"), [("join", "all"), ("next", "noarchive")])
def test_so_are_joined_rows_and_those_that_may_not_be_archived(project, site, way, robots):
    shelf = Shelf(site, way, count=6, size=6)
    shelf.faults[1] = lambda text: Reply(text, headers={"X-Robots-Tag": robots})
    source = shelf.collected(project, mode="append")
    thresher.quarantine(source)
    latest(shelf, 6)
    assert thresher.run(source).held
    thresher.quarantine(source, on=False)
    latest(shelf, 11)
    assert thresher.run(source).published
    assert published() == [f"A{number:02}" for number in range(1, 17)]


def test_the_good_rows_of_a_run_that_failed_a_check_are_kept(project, site):
    shelf = Shelf(site, count=24, size=24)
    source = shelf.collected(project, mode="append")
    good = latest(shelf, 24)[10:]
    shelf.faults[1] = lambda body: body.replace('class="name"', 'class="title"', 10)
    assert [check.check for check in thresher.run(source).checks] == ["rejected"]
    shelf.faults.clear()
    latest(shelf, 47)
    assert thresher.run(source).published
    assert set(published()) >= set(good)


def test_the_latest_rows_share_none_with_the_last_run(project, site):
    shelf = Shelf(site, count=6, size=6)
    source = shelf.collected(project, mode="append")
    latest(shelf, 6)
    assert thresher.run(source).notes == []
    latest(shelf, 20)
    summary = thresher.run(source)
    assert (summary.status, len(published())) == ("ok", 17)
    assert ["shares no row" in note for note in summary.notes] == [True]
