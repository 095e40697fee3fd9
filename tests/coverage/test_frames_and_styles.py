"""A frame or a style sheet that plain HTTP leaves out is a gap only where it changes the rows."""

import pytest

import thresher

from support.reflowing import (
    ROWS,
    assert_all_is_well,
    causes,
    letters,
    page_of,
    published,
    row,
    stale,
)
from support.site import Reply

FRAME = "<iframe src='/more?a=1'></iframe>"
LIST = {"list": {"record": ROWS}}


def assert_it_lasts(source, cause):
    for read in (thresher.run, thresher.replay, thresher.run):
        summary = read(source)
        assert (summary.status, causes(summary), len(letters())) == ("partial", {cause}, 1)


@pytest.fixture
def framed(project, site):
    site["/"], site["/more"] = page_of(row("A") + FRAME), page_of(row("B") + row("C"))
    return project.source(site, pages=LIST)


def test_rows_in_a_frame_are_a_gap_until_it_is_followed(project, site, framed):
    assert_it_lasts(framed, "frame")
    rows, site["/more"] = site.pages["/more"], 500
    assert causes(thresher.run(framed)) == {"frame"}
    site["/more"] = rows
    follow = {"css": "iframe", "attr": "src", "page": "list"}
    source = project.source(site, pages={"list": {"record": ROWS, "follow": follow}})
    assert assert_all_is_well(source, ["A", "B", "C"]).notes == []


def test_an_advert_is_not_asked_for(site, framed):
    site["/"] = page_of(row("A") + '<iframe title="Advertisement" src="/more"></iframe>')
    assert_all_is_well(framed, ["A"])


def test_a_frame_stays_dismissed(project, framed):
    thresher.run(framed)
    project.cli("dead", "dismiss", "shop", letters()[0]["id"])
    for _ in range(2):
        assert_all_is_well(framed, ["A"])


def test_rows_that_move_into_a_frame_are_kept(site, framed):
    with_a_frame, site["/"] = site.pages["/"], page_of(row("A") + row("B") + row("C"))
    thresher.run(framed)
    site["/"] = with_a_frame
    assert_it_lasts(framed, "frame")
    assert (published(), stale()) == (["A", "B", "C"], ["B", "C"])


@pytest.mark.parametrize(
    "inside", ["<video src=/v.mp4></video>", '<li class="row">Buy now</li>', row("A"), 404]
)
def test_a_frame_with_no_further_rows_is_asked_for_once(site, framed, inside):
    site["/more"] = inside if inside == 404 else page_of(inside)
    for _ in range(2):
        assert_all_is_well(framed, ["A"])
    assert site.paths.count("/more?a=1") == 1


def priced(project, site, css, prices='<i class="a">20</i> <i class="b">15</i>', price="i"):
    site["/"] = page_of(f"<link rel=stylesheet href=/s.css><li><b>A</b>{prices}</li>")
    site["/s.css"] = Reply(css, headers={"Content-Type": "text/css"})
    fields = {"sku": "b", "price": {"css": price, "type": "decimal"}}
    return project.source(
        site, pages={"l": {"record": {"each": "li", "key": "sku", "fields": fields}}}
    )


@pytest.mark.parametrize("style", ["text-decoration: line-through", "display: none"])
def test_a_price_that_a_linked_sheet_strikes_is_a_gap(project, site, style):
    css = f"li .a {{ {style} }}"
    assert_it_lasts(priced(project, site, css), "styled")
    assert_all_is_well(priced(project, site, css, price="i.b"), ["A"])
    assert project.prices() == {"A": "15"}


def test_a_sheet_that_strikes_the_other_price_is_none(project, site):
    assert_all_is_well(priced(project, site, ".b { text-decoration: line-through }"), ["A"])


def test_no_sheet_is_asked_for_where_there_is_one_price(project, site):
    assert_all_is_well(priced(project, site, "", prices="<i>20</i>"), ["A"])
    assert site.paths == ["/"]
