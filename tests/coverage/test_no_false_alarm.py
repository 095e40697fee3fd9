"""An ordinary change is published by the run that sees it, with no setting and no doubt."""

import pytest

import thresher

from support.reflowing import (
    ITEMS,
    ROWS,
    WAYS,
    Shelf,
    as_json,
    assert_all_is_well,
    page_of,
    published,
    removals,
    row,
)
from support.site import links, redirect


@pytest.mark.parametrize("way", ["pager", "numbers", "details", "total", "cursor"])
def test_a_fifth_is_withdrawn_and_then_a_page_at_once(project, site, way):
    shelf = Shelf(site, way, count=30, size=5)
    source = shelf.collected(project, checks={"max_removed": "50%"})
    for gone in (shelf.skus[4::5], shelf.skus[5:9]):
        shelf.withdraw(*gone)
        assert sorted(removals(assert_all_is_well(source, shelf.skus))) == gone
    assert (thresher.replay(source).status, published()) == ("ok", shelf.skus)


ENDS = {
    "empty": lambda shelf: None,
    "404": lambda shelf: 404,
    "204": lambda shelf: 204,
    "the first again": lambda shelf: lambda _: shelf.text(1),
    "the last again": lambda shelf: lambda _: shelf.text(len(shelf.skus) // shelf.size),
    "a redirect": lambda shelf: redirect("/a?page=1"),
}


@pytest.mark.parametrize(
    ("way", "end"),
    [*(("numbers", end) for end in ENDS), ("next", "404"), ("pager", "empty"), ("api", "empty")],
)
def test_a_list_loses_its_last_page(project, site, way, end):
    shelf = Shelf(site, way)
    shelf.past_the_end = ENDS[end](shelf)
    source = shelf.collected(project)
    del shelf.skus[-3:]
    assert_all_is_well(source, shelf.skus)


def test_a_list_that_ends_in_a_400_loses_its_last_page(project, site):
    shelf = Shelf(site, "api", count=17)
    shelf.past_the_end = as_json({"code": "rest_post_invalid_page_number"}, 400)
    source = shelf.collected(project)
    del shelf.skus[-3:]
    assert_all_is_well(source, shelf.skus)


@pytest.mark.parametrize("gone", ["A01", "A12"])
def test_one_of_twelve_goes_and_changes_says_why(project, site, each_database, gone):
    shelf = Shelf(site, count=12, size=12)
    source = shelf.collected(project)
    shelf.withdraw(gone)
    site.seen.clear()
    summary = assert_all_is_well(source, shelf.skus)
    assert removals(summary) == {gone: "its page was read, and no longer has it"}
    assert site.paths == ["/a"]


def test_changes_tells_a_page_that_is_gone_from_one_that_is_not_linked(project, site):
    shelf = Shelf(site, "details", count=9, size=9)
    source = shelf.collected(project)
    site["/p/A02"], site["/p/A07"] = 404, redirect("/p/A08", 301)
    shelf.withdraw("A05")
    summary = thresher.run(source)
    assert (summary.status, removals(summary)) == (
        "ok",
        {
            "A02": "its page is gone",
            "A05": "the pages that led to it no longer do",
            "A07": "its page has moved to one that does not have it",
        },
    )
    assert "its page is gone" in project.cli("changes", "shop").stdout


@pytest.mark.parametrize("way", ["next", "api"])
def test_a_row_is_pinned_to_every_page(project, site, way):
    shelf = Shelf(site, way)
    shelf.pinned, shelf.past_the_end = ["A08"], 404
    source = shelf.collected(project)
    shelf.withdraw("A04")
    assert_all_is_well(source, shelf.skus)
    shelf.pinned = ["A15"]
    shelf.withdraw("A08")
    assert_all_is_well(source, shelf.skus)


@pytest.mark.parametrize("way", ["next", "details"])
@pytest.mark.parametrize("was_there", [True, False])
def test_a_sidebar_still_shows_a_withdrawn_product(project, site, way, was_there):
    shelf = Shelf(site, way, count=12, size=6)
    seen_lately = '<h2>Seen lately</h2><p><a href="/p/{0}">{0}</a> Mug {1}x</p>'
    shelf.sidebar = seen_lately.format(*(("A03", "a03") if was_there else ("A05", "a05")))
    source = shelf.collected(project)
    shelf.sidebar = seen_lately.format("A03", "a03")
    shelf.withdraw("A03")
    assert_all_is_well(source, shelf.skus)


@pytest.mark.parametrize("sold_before", [["A01"], []], ids=["as others have", "as the first"])
def test_a_row_falls_out_of_the_filter_in_each(project, site, sold_before):
    def stock(sold):
        rows = (
            row(sku).replace('"row"', '"row sold"') if sku in sold else row(sku) for sku in skus
        )
        site["/"] = page_of(f"<ul>{''.join(rows)}</ul>")
        return [sku for sku in skus if sku not in sold]

    skus = [f"A{number:02}" for number in range(1, 13)]
    source = project.source(site, pages={"list": {"record": ROWS | {"each": "li.row:not(.sold)"}}})
    assert_all_is_well(source, stock(sold_before))
    assert_all_is_well(source, stock([*sold_before, "A05"]))


def test_a_row_falls_out_of_a_filter_on_json(project, site):
    rows = [{"sku": f"A{number:02}", "name": f"Mug {number}", "live": True} for number in range(9)]
    record = ITEMS | {"each": {"json": "items[?live]"}}
    source = project.source(site, pages={"list": {"record": record}})
    for gone in (None, 4, 6):
        if gone:
            rows[gone]["live"] = False
        site["/"] = as_json({"items": rows})
        assert_all_is_well(source, [one["sku"] for one in rows if one["live"]])


def test_a_category_is_rightly_empty_or_closed_or_merged(project, site):
    a, b, c, _ = (Shelf(site, count=4, size=4, name=name) for name in "abcd")
    site["/"] = links("/a", "/b", "/c", "/d")
    listing = {"match": "/[a-d]", "empty_if": {"text": "No products"}, "record": ROWS}
    source = project.source(site, pages={"list": listing, "home": {"follow": "a"}})
    thresher.run(source)
    a.skus, a.size, b.skus = a.skus + c.skus, 8, []
    site["/"], site["/c"], site["/d"] = links("/a", "/b", "/c"), redirect("/a", 301), 404
    assert_all_is_well(source, a.skus)


@pytest.mark.parametrize("edit", ["input", "follow", "deny", "each", "key", "depth", "start"])
def test_an_edit_to_the_source_is_no_fault_of_the_site(project, site, edit):
    a, b = Shelf(site, count=9), Shelf(site, count=3, name="b")
    keys = {"inputs": {"shelf": ["a", "b"]}, "start": site.url + "/{shelf}"}
    thresher.run(a.source(project, **keys))

    def listing(**changed):
        return {"pages": {"list": WAYS["next"]["list"] | changed}}

    edited, left = {
        "input": ({"inputs": {"shelf": ["a"]}}, a.skus),
        "start": ({"inputs": {}, "start": a.url}, a.skus),
        "follow": (listing(follow="a.next[href$='2']"), a.skus[:6] + b.skus),
        "deny": ({"deny": "page=3"}, a.skus[:6] + b.skus),
        "depth": ({"depth": 1}, a.skus[:6] + b.skus),
        "each": (
            listing(record=ROWS | {"each": "li.row:not(:last-child)"}),
            [sku for sku in a.skus + b.skus if int(sku[1:]) % 3],
        ),
        "key": (listing(record=ROWS | {"key": "name"}), a.skus + b.skus),
    }[edit]
    source = a.source(project, **keys | edited)
    assert (thresher.replay(source).status, published()) == ("ok", left)
    assert_all_is_well(source, left)


@pytest.mark.parametrize("way", ["next", "total"])
def test_a_list_is_reordered_resized_and_added_to(project, site, way):
    shelf = Shelf(site, way)
    source = shelf.collected(project)
    shelf.skus = ["A40", *reversed(shelf.skus[1:])]
    assert_all_is_well(source, shelf.skus)
    shelf.size = 8
    shelf.withdraw("A09")
    assert_all_is_well(source, shelf.skus)
    shelf.size = 4
    shelf.withdraw("A10")
    assert_all_is_well(source, shelf.skus)


def test_a_page_of_another_order_happens_to_have_the_rows_of_a_page_of_the_list(project, site):
    def show(path, skus):
        for at in range(3):
            pager = f'<a href="{path}&page={at + 2}">Next</a>' * (at < 2)
            rows = "".join(map(row, skus[2 * at : 2 * at + 2]))
            site[path + f"&page={at + 1}" * bool(at)] = page_of(
                f"<ul>{rows}</ul><nav>{pager}</nav>"
            )

    def stock(by_name, by_price):
        show("/a?in=stock", list(by_name))
        show("/a?in=stock&sort=price", list(by_price))
        return list(by_name)

    stock("ABCDEF", "BEADCF")
    starts = [f"{site.url}/a?in=stock", f"{site.url}/a?in=stock&sort=price"]
    source = project.source(site, start=starts, pages=WAYS["pager"])
    assert thresher.run(source).status == "ok"
    assert_all_is_well(source, stock("ACDEFG", "DEACGF"))


def test_pages_are_made_smaller_as_the_last_row_of_one_goes(project, site):
    shelf = Shelf(site, "pager", count=24, size=6)
    source = shelf.collected(project)
    shelf.size = 4
    shelf.withdraw("A06", "A18")
    assert_all_is_well(source, shelf.skus)


@pytest.mark.parametrize("way", ["details", "join"])
def test_a_promoted_link_comes_to_be_twice_on_another_page(project, site, way):
    shelf = Shelf(site, way, count=15)
    shelf.pinned = ["A07"]
    source = shelf.collected(project)
    shelf.withdraw("A06")
    site["/p/A06"] = 404
    assert_all_is_well(source, shelf.skus)
