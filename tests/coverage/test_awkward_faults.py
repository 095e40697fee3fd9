"""Faults that meet another fault, an ordinary change, an edit, a join or a login."""

import pytest

import thresher

from support.ageing import age
from support.reflowing import (
    HOLDING,
    ROWS,
    WAYS,
    Shelf,
    assert_all_is_well,
    cut,
    letters,
    page_of,
    published,
    renamed,
    stale,
)
from support.site import Reply, links, redirect

DAY = 86_400


def assert_nothing_goes(source, skus, runs=2):
    for _ in range(runs):
        summary = thresher.run(source)
        assert (sorted({*skus} - {*published()}), summary.status) == ([], "partial")


@pytest.mark.parametrize("fault", [404, cut], ids=["404", "cut"])
def test_a_new_last_page_is_bad_in_other_ways(project, site, fault):
    shelf = Shelf(site)
    source = shelf.collected(project)
    shelf.skus[:0] = ["A", "A0", "A00"]
    shelf.faults[7] = fault
    assert_nothing_goes(source, shelf.skus)


@pytest.mark.parametrize("way", ["next", "numbers"])
def test_rows_are_pushed_onto_a_last_page_that_is_bad(project, site, way):
    shelf = Shelf(site, way, count=16)
    source = shelf.collected(project)
    shelf.skus[:0] = ["A0", "A00"]
    shelf.faults[6] = HOLDING
    assert_nothing_goes(source, shelf.skus)


def test_a_row_that_moves_to_a_bad_category_is_there_once_that_is_mended(project, site):
    a, b = Shelf(site, count=6, size=9), Shelf(site, count=6, size=9, name="b")
    source = a.source(project, start=[a.url, b.url])
    thresher.run(source)
    b.skus.append(a.skus.pop(2))
    b.faults[1] = HOLDING
    assert_nothing_goes(source, b.skus[:-1], runs=1)
    b.faults.clear()
    assert_all_is_well(source, a.skus + b.skus)


def test_a_new_field_does_not_excuse_a_fault_in_the_same_run(project, site):
    shelf = Shelf(site)
    shelf.collected(project)
    shelf.faults[6] = lambda body: body.replace('class="row"', 'class="card"', 1)
    record = ROWS | {"fields": ROWS["fields"] | {"link": {"css": "a", "attr": "href"}}}
    source = shelf.source(project, pages={"list": {"follow": "a.next", "record": record}})
    assert_nothing_goes(source, shelf.skus)


@pytest.mark.parametrize("fault", [HOLDING, cut], ids=["holding", "cut"])
def test_nor_does_an_edit_to_each(project, site, fault):
    shelf = Shelf(site)
    shelf.collected(project)
    shelf.faults[3] = fault
    pages = {"list": {"follow": "a.next", "record": ROWS | {"each": "ul > li.row"}}}
    assert_nothing_goes(shelf.source(project, pages=pages), shelf.skus)


def test_nor_does_a_kind_of_page_that_is_renamed(project, site):
    shelf = Shelf(site)
    shelf.collected(project)
    shelf.faults[6] = HOLDING
    assert_nothing_goes(shelf.source(project, pages={"shelf": WAYS["next"]["list"]}), shelf.skus)


def test_a_mended_selector_closes_the_gap_from_the_archive(project, site):
    shelf = Shelf(site)
    source = shelf.collected(project)
    shelf.faults[6] = renamed
    assert_nothing_goes(source, shelf.skus, runs=1)
    pages = {"list": {"follow": "a.next", "record": ROWS | {"each": "li.row, li.card"}}}
    summary = thresher.replay(shelf.source(project, pages=pages))
    assert (summary.status, published(), stale(), letters()) == ("ok", shelf.skus, [], [])


def test_an_input_that_is_removed_takes_its_gap_with_it(project, site):
    a, b = Shelf(site, count=9), Shelf(site, count=3, name="b")
    start = site.url + "/{shelf}"
    thresher.run(source := a.source(project, inputs={"shelf": ["a", "b"]}, start=start))
    b.faults[1] = HOLDING
    assert_nothing_goes(source, b.skus, runs=1)
    assert_all_is_well(a.source(project, inputs={"shelf": ["a"]}, start=start), a.skus)


def test_a_row_that_goes_from_a_page_in_doubt_for_another_row_is_removed_in_the_end(project, site):
    shelf = Shelf(site, count=6, size=6)
    source = shelf.collected(project)
    shelf.faults[1] = lambda body: body.replace('class="row"', 'class="card"', 1)
    assert_nothing_goes(source, shelf.skus, runs=1)
    shelf.withdraw("A04")
    assert_nothing_goes(source, shelf.skus)
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


def test_a_dismissal_covers_only_the_rows_that_its_letter_named(project, site):
    shelf = Shelf(site, count=9, size=9)
    source = shelf.collected(project)
    shelf.faults[1] = lambda body: body.replace('class="row"', 'class="card"', 1)
    thresher.run(source)
    project.cli("dead", "dismiss", "shop", "--all")
    shelf.faults[1] = lambda body: body.replace('class="row"', 'class="card"', 4)
    assert_nothing_goes(source, shelf.skus[1:])


def test_one_bad_page_behind_another_that_is_believed_has_its_own_doubt(project, site):
    shelf = Shelf(site, "pager")
    source = shelf.collected(project)
    shelf.faults[2] = HOLDING
    thresher.run(source)
    project.cli("dead", "dismiss", "shop", "--all")
    shelf.faults[5] = HOLDING
    assert_nothing_goes(source, shelf.on(5))


@pytest.mark.parametrize("fault", [404, HOLDING, redirect("/a")], ids=["404", "holding", "302"])
def test_a_joined_page_that_fails_removes_no_row_that_is_listed(project, site, fault):
    shelf = Shelf(site, "join", count=6)
    source = shelf.collected(project)
    site["/p/A02"] = fault
    assert_nothing_goes(source, shelf.skus)
    assert stale() == ["A02"]


@pytest.mark.parametrize("way", ["next", "details"])
def test_a_login_that_lapses_into_a_shorter_list_is_renewed(project, site, way):
    shelf, members = Shelf(site, way, count=9, size=9), []
    everything = list(shelf.skus)

    def sign_in(seen):
        if seen.method != "POST":
            return '<form method="post"><input name="password" type="password"></form>'
        members.append(seen)
        shelf.skus = everything[:7] if len(members) == 2 else everything
        return Reply("<p>Welcome</p>", headers={"Set-Cookie": "member=1"})

    site["/login"] = sign_in
    source = shelf.collected(project, login={"url": f"{site.url}/login", "fill": {"password": "x"}})
    shelf.skus = everything[:7]
    assert_all_is_well(source, everything)


def test_a_menu_and_a_category_behind_it_fail_together(project, site):
    a, b = Shelf(site, count=6), Shelf(site, count=6, name="b")
    site["/"] = page_of(links("/a", "/b"))
    pages = {"list": WAYS["next"]["list"] | {"match": "/[ab]"}, "home": {"follow": "a"}}
    thresher.run(source := project.source(site, pages=pages))
    site["/"], b.faults[1] = HOLDING, HOLDING
    assert_nothing_goes(source, a.skus + b.skus)
    site["/"] = page_of(links("/a", "/b"))
    assert_nothing_goes(source, a.skus + b.skus, runs=1)


def test_a_category_that_is_renamed_and_bad_at_once_removes_nothing(project, site):
    a, b = Shelf(site, count=9, size=9), Shelf(site, count=3, name="b")
    site["/"] = links("/a", "/b")
    pages = {"list": WAYS["next"]["list"] | {"match": "/[abc]"}, "home": {"follow": "a"}}
    thresher.run(source := project.source(site, pages=pages))
    site["/"], site["/b"], site["/c"] = links("/a", "/c"), redirect("/c", 301), HOLDING
    assert_nothing_goes(source, a.skus + b.skus)


def test_a_listing_that_is_unlinked_and_cannot_be_read_is_no_evidence(project, site):
    shelf = Shelf(site)
    source = shelf.collected(project)
    shelf.faults[5] = lambda body: body.replace('class="next"', 'class="onward"')
    shelf.faults[6] = 500
    assert_nothing_goes(source, shelf.skus)


def test_a_page_that_fails_and_then_gives_nothing_keeps_its_rows(project, site):
    shelf = Shelf(site, "numbers")
    source = shelf.collected(project)
    for shelf.faults[6] in (403, HOLDING, 403, HOLDING):
        age(DAY)
        assert_nothing_goes(source, shelf.skus, runs=1)
