"""A listing that cannot be taken at its word keeps its rows, and only its own."""

from itertools import count

import pytest

import thresher

from support.reflowing import (
    HOLDING,
    ITEM,
    ROWS,
    WAYS,
    Shelf,
    assert_a_lasting_gap,
    assert_all_is_well,
    causes,
    cut,
    letters,
    page_of,
    published,
    removals,
    renamed,
    row,
    stale,
    urlset,
)
from support.site import Reply, in_turn, links, redirect

FAULTS = {
    "404": (404, "gone"),
    "holding": (HOLDING, "nothing"),
    "302": (redirect("/a"), "redirects"),
    "cut": (cut, "cut"),
    "renamed": (renamed, {"nothing", "still_shown"}),
}


@pytest.mark.parametrize("fault", ["404", "holding", "302", "cut"])
def test_a_bad_last_page_is_a_gap_until_it_is_mended(project, site, each_database, fault):
    shelf = Shelf(site)
    source = shelf.collected(project)
    shelf.faults[6], cause = FAULTS[fault]
    summary = assert_a_lasting_gap(source, site, cause, shelf.on(6)[1:])
    assert set(stale()) <= set(shelf.on(6))
    assert [gap.url for gap in summary.gaps] == [shelf.page_url(6)]
    assert [letter["url"] for letter in letters()] == [shelf.page_url(6)]
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


@pytest.mark.parametrize(
    ("way", "page", "fault"),
    [
        ("next", 1, "holding"),
        ("pager", 3, "302"),
        ("pager", 6, "renamed"),
        ("numbers", 6, "holding"),
        ("numbers", 6, "404"),
        ("details", 6, "holding"),
        ("join", 6, "cut"),
    ],
)
def test_so_is_any_page_of_any_kind_of_list(project, site, way, page, fault):
    shelf = Shelf(site, way)
    source = shelf.collected(project)
    shelf.faults[page], cause = FAULTS[fault]
    cause = {"redirects", "repeats"} if fault == "302" else cause
    assert_a_lasting_gap(source, site, cause, [] if way == "details" else shelf.on(page)[1:])
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


def test_a_last_page_that_may_not_be_archived_is_seen_to_be_cut(project, site):
    shelf, private = Shelf(site), {"X-Robots-Tag": "noarchive"}
    shelf.faults[6] = lambda text: Reply(text, headers=private)
    source = shelf.collected(project)
    shelf.faults[6] = lambda text: Reply(cut(text), headers=private)
    for _ in range(2):
        summary = thresher.run(source)
        assert (summary.status, causes(summary), published()) == ("partial", {"cut"}, shelf.skus)
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


def test_a_page_that_repeats_another_is_a_gap(project, site):
    shelf = Shelf(site, "pager")
    source = shelf.collected(project)
    shelf.faults[4] = shelf.text(2)
    assert_a_lasting_gap(source, site, "repeats", shelf.on(4))


@pytest.mark.parametrize("fault", ["404", "cut"])
def test_a_fault_that_has_passed_by_the_second_look_is_no_gap(project, site, fault):
    shelf = Shelf(site)
    source = shelf.collected(project)
    shelf.faults[3] = FAULTS[fault][0]
    shelf.before[3] = lambda: shelf.before.update({3: shelf.faults.clear})
    assert_all_is_well(source, shelf.skus)
    assert (thresher.replay(source).status, stale()) == ("ok", [])


@pytest.mark.parametrize("rows", [12, 9])
def test_rows_that_one_input_still_shows_are_kept(project, site, rows):
    shelves = [Shelf(site, count=12, size=12, name=name) for name in "abcd"]
    source = shelves[0].source(project, inputs={"shop": [*"abcd"]}, start=site.url + "/{shop}")
    thresher.run(source)
    shelves[1].faults[1] = lambda body: body.replace('class="row"', 'class="card"', rows)
    assert_a_lasting_gap(source, site, {"still_shown", "nothing"}, shelves[1].skus[:rows])
    assert set(stale()) <= set(shelves[1].skus)
    shelves[1].faults.clear()
    assert_all_is_well(source, [sku for shelf in shelves for sku in shelf.skus])


def test_a_detail_page_that_still_shows_its_record_keeps_it(project, site):
    shelf = Shelf(site, "details", count=6)
    each = {"item": ITEM | {"record": ITEM["record"] | {"each": "main"}}}
    source = shelf.collected(project, pages=WAYS["details"] | each)
    site["/p/A02"] = '<html><body><div><h1>A02</h1><p class="price">02.50</p></div></body></html>'
    assert_a_lasting_gap(source, site, "still_shown", ["A02"])


@pytest.mark.parametrize("fault", [urlset([]), 404], ids=["empty", "404"])
def test_one_of_two_sitemaps_fails_for_a_while(project, site, fault):
    skus = Shelf(site, count=8).skus
    maps = "".join(f"<sitemap><loc>/{name}.xml</loc></sitemap>" for name in (1, 2))
    site["/map.xml"] = f"<sitemapindex>{maps}</sitemapindex>"
    site["/1.xml"], site["/2.xml"] = urlset(skus[:6]), urlset(skus[6:])
    source = project.source(site, start=None, sitemaps=f"{site.url}/map.xml", pages={"item": ITEM})
    thresher.run(source)
    site["/2.xml"] = fault
    for read in (thresher.run, thresher.replay, thresher.run):
        assert (read(source).status, published(), len(letters())) == ("partial", skus, 1)
    site["/2.xml"] = urlset(skus[6:])
    assert_all_is_well(source, skus)


def categories(project, site, way="next"):
    shelves = [Shelf(site, way, count=9, name=name) for name in "abc"]
    site["/"] = links("/a", "/b", "/c")
    pages = WAYS[way] | {"list": WAYS[way]["list"] | {"match": "/[a-d]($|\\?)"}}
    source = project.source(
        site, pages=pages | {"home": {"follow": "a"}}, checks={"max_removed": "50%"}
    )
    assert thresher.run(source).records.created == 27
    return source, *shelves


@pytest.mark.parametrize("way", ["numbers", "details"])
def test_a_sloppy_category_does_not_stop_removals_in_another(project, site, way):
    source, a, b, c = categories(project, site, way)
    a.faults[2], c.faults[1] = HOLDING, 404
    b.withdraw("B02", "B09")
    summary = thresher.run(source)
    assert (summary.status, set(removals(summary))) == ("partial", {"B02", "B09"})
    assert not set(stale()) & set(b.skus)
    a.faults.clear()
    c.faults.clear()
    assert_all_is_well(source, a.skus + b.skus + c.skus)


@pytest.mark.parametrize("way", ["next", "details"])
def test_a_listing_that_is_no_longer_linked_but_has_its_rows_is_a_gap(project, site, way):
    source, a, b, _ = categories(project, site, way)
    site["/"] = links("/a", "/b")
    assert_a_lasting_gap(source, site, "unlinked", [])  # its pages are still read, so none is stale
    site["/c"] = 404
    assert_all_is_well(source, a.skus + b.skus)


def test_a_pager_that_is_renamed_is_a_gap(project, site):
    shelf = Shelf(site)
    source = shelf.collected(project)
    shelf.faults[5] = lambda body: body.replace('class="next"', 'class="onward"')
    assert_a_lasting_gap(source, site, {"unlinked", "still_shown"}, [])


def test_a_meta_refresh_is_a_redirect(project, site):
    source, a, b, c = categories(project, site)
    Shelf(site, name="d").skus = c.skus
    site["/c"] = '<html><head><meta http-equiv="refresh" content="0; url=/d"></head></html>'
    assert_all_is_well(source, a.skus + b.skus + c.skus)


def test_a_script_for_a_link_is_a_gap_even_on_a_first_run(project, site):
    shelf = Shelf(site)
    shelf.faults[1] = lambda body: body.replace("/a?page=2", "javascript:goTo(2)")
    source = shelf.source(project)
    for read in (thresher.run, thresher.replay, thresher.run):
        summary = read(source)
        assert (summary.status, causes(summary), len(letters())) == ("partial", {"script_link"}, 1)
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


@pytest.mark.parametrize("way", ["pager", "numbers", "join"])
def test_faults_that_overlap_and_change_from_run_to_run_remove_nothing(project, site, way):
    shelf = Shelf(site, way)
    source = shelf.collected(project)
    for shelf.faults in (
        {3: HOLDING, 4: 404},
        {2: cut, 4: HOLDING, 6: 404},
        {1: 500, 6: redirect("/a")},
        {5: renamed, 6: HOLDING},
    ):
        summary = thresher.run(source)
        assert (published(), summary.held) == (shelf.skus, False), shelf.faults
        assert summary.status != "ok"
    shelf.faults = {}
    assert_all_is_well(source, shelf.skus)


@pytest.mark.parametrize("way", ["next", "cursor"])
def test_a_row_that_moves_onto_a_bad_page_is_kept(project, site, way):
    shelf = Shelf(site, way)
    source = shelf.collected(project)
    shelf.withdraw("A01")
    shelf.faults[3] = 404
    for _ in range(2):
        assert thresher.run(source).status == "partial"
        assert set(published()) >= set(shelf.skus)
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


@pytest.mark.parametrize("way", ["next", "numbers"])
def test_a_row_that_is_pushed_onto_a_new_page_that_is_bad_is_kept(project, site, way):
    shelf = Shelf(site, way)
    source = shelf.collected(project)
    shelf.skus.insert(0, "A00")
    shelf.faults[7] = HOLDING
    summary = thresher.run(source)
    assert (published(), summary.status) == (shelf.skus, "partial")


def test_a_holding_page_that_differs_each_time_is_still_a_gap(project, site):
    shelf, ray = Shelf(site, "numbers"), count()
    source = shelf.collected(project)
    shelf.faults[6] = lambda _: page_of(f"<h1>Einen Moment</h1><p>Vorgang x{next(ray)}f</p>")
    assert_a_lasting_gap(source, site, "nothing", shelf.on(6))


def test_a_listing_that_redirects_to_a_holding_page_is_a_gap(project, site):
    source, a, b, c = categories(project, site)
    site["/d"], c.faults[1] = HOLDING, redirect("/d")
    assert_a_lasting_gap(source, site, {"nothing", "redirects"}, c.on(1))
    c.faults.clear()
    assert_all_is_well(source, a.skus + b.skus + c.skus)


def test_a_fault_behind_a_lasting_redirect_is_a_gap(project, site):
    shelf = Shelf(site)
    site["/old"] = redirect("/a", 301)
    source = shelf.collected(project, start=f"{site.url}/old")
    shelf.faults[1] = HOLDING
    assert_a_lasting_gap(source, site, "nothing", shelf.on(1))
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


def test_a_failing_pages_rows_are_stale_and_lose_to_a_live_pages(project, site, each_database):
    site["/1"], site["/2"] = page_of(row("A1") + row("A2")), page_of(row("A1") + row("A3"))
    starts = [f"{site.url}/1", f"{site.url}/2"]
    source = project.source(site, start=starts, pages={"list": {"record": ROWS}})
    thresher.run(source)
    site["/1"], site["/2"] = 403, site.pages["/2"].replace("Mug a1x", "Jug")
    for read in (thresher.run, thresher.replay):
        assert (read(source).status, stale()) == ("partial", ["A2"])
        assert next(thresher.records("shop"))["name"] == "Jug"


def test_a_detail_page_that_is_gone_for_a_moment_keeps_its_record(project, site):
    shelf = Shelf(site, "details", count=6)
    source = shelf.collected(project)
    site["/p/A02"] = in_turn(404, page_of('<h1>A02</h1><p class="price">1</p>'))
    assert_all_is_well(source, shelf.skus)


@pytest.mark.parametrize("way", ["numbers", "details"])
def test_a_login_that_lapses_into_404s_is_renewed(project, site, way):
    shelf, left = Shelf(site, way, count=12), [1000]

    def for_members(answer):
        def guarded(seen):
            left[0] -= seen.path != "/robots.txt"
            return answer(seen) if left[0] >= 0 else 404

        return guarded

    def sign_in(seen):
        if seen.method != "POST":
            return '<form method="post"><input name="password" type="password"></form>'
        left[0] = allowances.pop(0) if allowances else 1000
        return Reply("<p>Welcome</p>", headers={"Set-Cookie": "member=1"})

    allowances = []
    site["/a"], site["*"] = for_members(site.pages["/a"]), for_members(site.pages["*"])
    site["/login"] = sign_in
    source = shelf.collected(project, login={"url": f"{site.url}/login", "fill": {"password": "x"}})
    left[0] = 2
    allowances += [2, 4]
    assert_all_is_well(source, shelf.skus)


def test_the_last_of_some_numbered_categories_is_no_end_of_a_list(project, site):
    menu = "".join(f'<a class="next" href="/c/{number}">{number}</a>' for number in (1, 2, 3))
    site["/"] = page_of(menu)
    for number, skus in enumerate((["A01", "A02"], ["B01", "B02"], ["A02", "B02"]), 1):
        site[f"/c/{number}"] = page_of(f"{menu}<ul>{''.join(map(row, skus))}</ul>")
    source = project.source(site, start=site.url + "/", pages=WAYS["next"])
    assert thresher.run(source).status == "ok"
    site["/c/3"] = HOLDING
    assert_a_lasting_gap(source, site, "nothing", [])


def test_a_first_run_sees_that_the_second_page_is_cut(project, site):
    shelf = Shelf(site)
    shelf.faults[2] = cut
    summary = thresher.run(shelf.source(project))
    assert (summary.status, causes(summary)) == ("partial", {"cut"})


def test_a_pinned_row_does_not_excuse_a_page_that_has_lost_its_last(project, site):
    shelf = Shelf(site, "numbers", count=24, size=4)
    shelf.pinned = ["PIN"]
    shelf.faults[1] = shelf.text(1, shelf.on(1)[1:])
    source = shelf.source(project)
    thresher.run(source)
    shelf.faults = {3: shelf.text(3, shelf.on(3)[:-1])}
    assert (causes(thresher.run(source)), stale()) == ({"short_page"}, ["A12"])


def test_a_first_run_sees_a_last_page_that_is_cut_before_its_rows(project, site):
    shelf = Shelf(site, "pager")
    shelf.faults[6] = lambda text: text[: text.index("<ul")]
    summary = thresher.run(shelf.source(project))
    assert (summary.status, causes(summary)) == ("partial", {"cut"})
