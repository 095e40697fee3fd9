"""A doubt outlasts every run that cannot judge it, and ends by dismissal or in time."""

import pytest

import thresher
from thresher.home import Home
from thresher.model.run import Options
from thresher.runtime.lifecycle.finish import Preview
from thresher.runtime.local_run import Caller, execute

from support.ageing import age, set_clock
from support.reflowing import (
    HOLDING,
    Shelf,
    assert_all_is_well,
    causes,
    letters,
    published,
    removals,
    stale,
)
from support.site import redirect

HOUR, DAY = 3600, 86_400
LAST = ["A16", "A17", "A18"]


def in_doubt(project, site, fault=HOLDING, way="next", page=6, **keys):
    shelf = Shelf(site, way)
    source = shelf.collected(project, **keys)
    shelf.faults[page] = fault
    assert (thresher.run(source).status, published()) == ("partial", shelf.skus)
    return shelf, source


def one_row_renamed(body):
    return body.replace('class="row"', 'class="card"', 1)


@pytest.mark.parametrize("fault", [HOLDING, 404, redirect("/a")], ids=["holding", "404", "302"])
def test_a_dismissed_gap_is_believed(project, site, each_database, fault):
    _, source = in_doubt(project, site, fault)
    project.cli("dead", "dismiss", "shop", "--all")
    summary = thresher.run(source)
    assert (summary.status, sorted(removals(summary)), letters()) == ("ok", LAST, [])
    assert all("dismissed" in why for why in removals(summary).values())
    assert thresher.run(source).status == "ok"


@pytest.mark.parametrize(("fault", "way"), [(404, "details"), (HOLDING, "numbers")])
def test_a_gap_that_reads_the_same_in_three_runs_over_a_day_is_believed(project, site, fault, way):
    shelf, source = in_doubt(project, site, fault, way)
    age(DAY + HOUR)
    assert (thresher.run(source).status, published()) == ("partial", shelf.skus)
    summary = thresher.run(source)
    assert (summary.status, sorted(removals(summary)), letters()) == ("ok", LAST, [])
    assert all("confirm_after" in why for why in removals(summary).values())
    assert (thresher.replay(source).status, published()) == ("ok", shelf.skus[:15])
    assert_all_is_well(source, shelf.skus[:15])


def test_many_runs_do_not_make_up_for_the_span(project, site, each_database):
    shelf, source = in_doubt(project, site, checks={"confirm_after": "3h"})
    for _ in range(2):
        age(HOUR)
        assert (thresher.run(source).status, stale()) == ("partial", LAST)
    age(2 * HOUR)
    assert_all_is_well(source, shelf.skus[:15])


def test_a_clock_that_is_briefly_slow_does_not_shorten_the_span(project, site, each_database):
    shelf, source = in_doubt(project, site)
    set_clock(-2 * DAY)
    assert (thresher.run(source).status, stale()) == ("partial", LAST)
    set_clock(2 * DAY)
    # Had the slow run moved the start of the span, this third sighting would remove the rows.
    assert (thresher.run(source).status, stale()) == ("partial", LAST)
    age(DAY + HOUR)
    assert_all_is_well(source, shelf.skus[:15])


@pytest.mark.parametrize("other", ["replay", "dry run"])
def test_only_a_run_that_is_kept_and_asks_the_site_is_a_sighting(project, site, other):
    _, source = in_doubt(project, site)
    for _ in range(2):
        age(DAY)
        thresher.replay(source) if other == "replay" else thresher.run(source, dry_run=True)
    assert (thresher.run(source).status, stale()) == ("partial", LAST)


def test_a_gap_that_reads_otherwise_begins_again(project, site):
    shelf, source = in_doubt(project, site)
    for shelf.faults[6] in (404, HOLDING, redirect("/a")):
        age(DAY)
        assert (thresher.run(source).status, stale(), len(letters())) == ("partial", LAST, 1)


@pytest.mark.parametrize(("fault", "ended"), [(HOLDING, "mended"), (404, "dismissed")])
def test_a_fault_that_comes_back_is_doubted_anew(project, site, fault, ended):
    shelf, source = in_doubt(project, site, fault)
    if ended == "dismissed":
        project.cli("dead", "dismiss", "shop", "--all")
    else:
        thresher.run(source)
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)
    age(2 * DAY)
    shelf.faults[6] = fault
    assert (thresher.run(source).status, stale()) == ("partial", LAST)


@pytest.mark.parametrize(
    "fault",
    [one_row_renamed, lambda body: body.replace('class="row"', 'class="card"')],
    ids=["one row", "all rows"],
)
def test_time_removes_no_record_that_its_page_still_shows(project, site, fault):
    shelf, source = in_doubt(project, site, fault)
    for _ in range(3):
        age(DAY)
        assert (thresher.run(source).status, published()) == ("partial", shelf.skus)
    project.cli("dead", "dismiss", "shop", "--all")
    assert (thresher.run(source).status, "A16" in published()) == ("ok", False)


@pytest.mark.parametrize("way", ["next", "numbers"])
def test_a_believed_gap_takes_no_row_that_a_later_page_still_gives(project, site, way):
    shelf, source = in_doubt(project, site, HOLDING, way, page=5)
    for _ in range(4):
        age(DAY)
        thresher.run(source)
        assert set(published()) >= set(shelf.on(6))


def test_time_does_not_make_a_failure_into_a_removal(project, site):
    shelf, source = in_doubt(project, site, 403)
    for _ in range(3):
        age(DAY)
        assert (thresher.run(source).status, published()) == ("partial", shelf.skus)


def discover(source):
    return execute(Home.find(), thresher.load(source), Options("discover"), Caller())


BETWEEN = {
    "another url": lambda project, shelf, source: thresher.run(source, url=shelf.page_url(2)),
    "its url": lambda project, shelf, source: thresher.run(source, url=shelf.page_url(6)),
    "limit": lambda project, shelf, source: thresher.run(source, limit=2),
    "retry": lambda project, shelf, source: project.cli("dead", "retry", "shop"),
    "discovery": lambda project, shelf, source: discover(source),
    "due": lambda project, shelf, source: thresher.run(source, due=True),
    "dry run": lambda project, shelf, source: thresher.run(source, dry_run=True),
    "stale replay": lambda project, shelf, source: thresher.replay(source, stale=True),
    "gc": lambda project, shelf, source: (
        age(2 * HOUR),
        project.cli("gc", "--keep-jobs", "1h", "--keep-archive", "1h"),
    ),
}


@pytest.mark.parametrize("between", BETWEEN)
def test_a_gap_outlasts_whatever_comes_between(project, site, between):
    shelf, source = in_doubt(project, site)
    doubted, [letter] = stale(), letters()
    BETWEEN[between](project, shelf, source)
    assert (published(), stale()) == (shelf.skus, doubted)
    assert [one["id"] for one in letters()] == [letter["id"]]
    for read in (thresher.replay, thresher.run):
        assert (read(source).status, published(), stale()) == ("partial", shelf.skus, doubted)


@pytest.mark.parametrize("first", ["its url", "discovery"])
def test_a_small_run_that_meets_a_fault_first_does_not_make_it_the_baseline(project, site, first):
    shelf = Shelf(site, "details")
    source = shelf.collected(project)
    shelf.faults[6] = HOLDING
    if first == "discovery":
        discover(source)
    else:
        thresher.run(source, url=shelf.page_url(6), page="list")
    assert published() == shelf.skus
    assert (thresher.run(source).status, published()) == ("partial", shelf.skus)


def test_a_retry_closes_a_gap_that_has_healed(project, site):
    shelf, _ = in_doubt(project, site)
    shelf.faults.clear()
    project.cli("dead", "retry", "shop")
    assert (published(), stale(), letters()) == (shelf.skus, [], [])


@pytest.mark.parametrize("fault", [HOLDING, 403], ids=["holding", "403"])
def test_a_letter_is_closed_only_by_a_publication(project, site, fault):
    shelf, source = in_doubt(project, site, fault)
    shelf.faults.clear()
    thresher.quarantine(source)
    [retry] = project.json("dead", "retry", "shop", code=1)
    thresher.discard(retry["run"])
    assert (stale(), len(letters())) == (LAST, 1)
    thresher.publish(thresher.run(source).run)
    assert (stale(), letters()) == ([], [])


def test_a_held_run_keeps_its_gaps_when_it_is_published(project, site, each_database):
    shelf = Shelf(site)
    source = shelf.collected(project)
    thresher.quarantine(source)
    shelf.faults[6], shelf.skus[1] = HOLDING, "A00"
    held = thresher.run(source)
    assert (held.held, causes(held), stale()) == (True, {"nothing"}, [])
    summary = thresher.publish(held.run)
    assert (summary.status, causes(summary), stale()) == ("partial", {"nothing"}, LAST)
    assert removals(summary) == {"A02": "its page was read, and no longer has it"}
    assert len(letters()) == 1


def test_a_rollback_brings_back_the_rows_that_a_dismissal_removed(project, site, each_database):
    shelf, source = in_doubt(project, site)
    project.cli("dead", "dismiss", "shop", "--all")
    thresher.rollback(thresher.run(source).run)
    assert (published(), stale()) == (shelf.skus, LAST)


def test_a_rollback_of_the_run_that_healed_a_gap_keeps_the_rows(project, site):
    shelf, source = in_doubt(project, site)
    shelf.faults.clear()
    thresher.rollback(thresher.run(source).run)
    assert (published(), stale()) == (shelf.skus, LAST)
    thresher.quarantine(source, on=False)
    shelf.faults[6] = HOLDING
    assert (thresher.run(source).status, stale(), len(letters())) == ("partial", LAST, 1)


def test_a_resumed_run_has_its_gaps_and_is_one_sighting(project, site):
    def interrupt(database, draft):
        raise KeyboardInterrupt

    _, source = in_doubt(project, site)
    age(DAY + HOUR)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            thresher.run(source, _caller=Caller(preview=Preview(on_draft=interrupt)))
    site.seen.clear()
    summary = thresher.run(source)
    assert (summary.resumed, causes(summary), stale(), site.paths) == (True, {"nothing"}, LAST, [])


def test_an_edit_that_has_nothing_to_do_with_a_fault_does_not_excuse_it(project, site):
    shelf = Shelf(site)
    shelf.collected(project)
    shelf.faults[6] = one_row_renamed
    source = shelf.source(project, deny="/basket")
    assert (thresher.run(source).status, published()) == ("partial", shelf.skus)


def test_a_replay_takes_no_row_back_to_what_a_failing_page_once_said(project, site):
    shelf = Shelf(site, "pager", count=9)
    source = shelf.collected(project)
    shelf.faults = {1: shelf.text(1, [*shelf.on(1), "A07"]).replace("Mug a07x", "Jug"), 3: 400}
    thresher.run(source)
    del shelf.faults[1]
    for read in (thresher.run, thresher.replay):
        assert (read(source).status, stale()) == ("partial", shelf.on(3))
        assert {one["sku"]: one["name"] for one in thresher.records("shop")}["A07"] == "Jug", read
