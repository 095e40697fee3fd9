"""A paged list proves its end, and is read again if it moved while it was read."""

import json
import random
from urllib.parse import parse_qsl, urlsplit

import pytest

import thresher

from support.reflowing import (
    HOLDING,
    ITEMS,
    NUMBERS,
    ROWS,
    Shelf,
    as_json,
    assert_a_lasting_gap,
    assert_all_is_well,
    causes,
    letters,
    page_of,
    published,
    row,
    stale,
)
from support.site import Reply, links


def api(paginate):
    return {"list": {"paginate": paginate, "record": ITEMS}}


def items(skus):
    return [{"sku": sku, "name": "Mug " + sku} for sku in skus]


def asked(seen, name, default=0):
    return int(dict(parse_qsl(urlsplit(seen.path).query)).get(name, default))


@pytest.mark.parametrize("way", ["next", "join", "api"])
@pytest.mark.parametrize("move", ["deleted", "to the top"])
def test_a_row_that_moves_during_a_run_takes_no_other_with_it(project, site, way, move):
    shelf = Shelf(site, way)
    source = shelf.collected(project)
    if move == "deleted":
        shelf.before[5] = lambda: shelf.withdraw("A02")
    else:
        shelf.before[5] = lambda: shelf.skus.insert(0, shelf.skus.pop(16))
    for read in (thresher.run, thresher.replay):
        assert read(source).status == "ok"
        assert set(published()) >= set(shelf.skus)


@pytest.mark.parametrize("move", ["deleted", "to the top"])
def test_a_replay_has_the_looks_at_pages_that_may_not_be_archived(project, site, move):
    shelf = Shelf(site)
    answer = site.pages[shelf.path]
    site[shelf.path] = lambda seen: Reply(answer(seen), headers={"X-Robots-Tag": "noarchive"})
    source = shelf.collected(project)
    if move == "deleted":
        shelf.before[5] = lambda: shelf.withdraw("A02")
    else:
        shelf.before[5] = lambda: shelf.skus.insert(0, "A00")
    for read in (thresher.run, thresher.replay):
        assert read(source).status == "ok"
        assert set(published()) >= set(shelf.skus)


def test_a_stale_page_is_seen_among_sponsored_rows(project, site):
    shelf, draws = Shelf(site, count=48, size=8), random.Random(1)
    sound = shelf.text

    def sponsored(number, skus):
        skus = list(skus)
        skus.insert(draws.randrange(len(skus)), draws.choice(shelf.skus[2:24]))
        return sound(number, skus)

    shelf.text = sponsored
    source = shelf.collected(project)
    old = shelf.on(5)
    shelf.faults[5] = lambda _: sponsored(5, old)
    shelf.withdraw("A01", "A02")
    for read in (thresher.run, thresher.replay, thresher.run):
        assert (read(source).status, published()) == ("partial", shelf.skus)
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


def test_a_list_is_read_again_and_united(project, site, each_database):
    shelf = Shelf(site, "total")
    shelf.before[5] = lambda: shelf.withdraw("A02")
    source = shelf.source(project)
    for read in (thresher.run, thresher.replay):
        assert read(source).status == "ok"
        assert set(published()) >= set(shelf.skus)
    assert_all_is_well(source, shelf.skus)


@pytest.mark.parametrize("way", ["next", "api"])
def test_a_list_that_never_holds_still_loses_no_live_row(project, site, way):
    shelf = Shelf(site, way, count=30, size=5)
    source = shelf.collected(project)

    def churn():
        del shelf.skus[0]
        shelf.before[4] = churn

    shelf.before[4] = churn
    thresher.run(source)
    assert set(published()) >= set(shelf.skus)


@pytest.mark.parametrize("total", [{}, {"total": {"header": "X-WP-Total"}}])
@pytest.mark.parametrize("steady", [True, False])
def test_ties_in_the_order_give_the_whole_list_or_a_gap(project, site, total, steady):
    skus, chance = [f"A{number:02}" for number in range(25)], random.Random(1)

    def tied(seen):
        page = asked(seen, "page")
        order = (random.Random(page) if steady else chance).sample(skus, len(skus))
        return as_json({"items": items(order[page * 5 - 5 : page * 5])}, **{"X-WP-Total": "25"})

    site["/"] = tied
    source = project.source(site, pages=api(NUMBERS | total))
    seen = set()
    for read in (thresher.run, thresher.replay, thresher.run):
        summary = read(source)
        assert published() == skus or (summary.status, len(letters())) == ("partial", 1)
        assert seen <= set(published())
        seen = set(published())


def test_pages_that_a_header_links_by_number_are_read_again_if_they_moved(project, site):
    skus = [f"A{number:02}" for number in range(12)]

    def answer(seen):
        page = int(dict(parse_qsl(urlsplit(seen.path).query)).get("page", 1))
        if page == 2 and skus[0] != "A09":
            skus.insert(0, skus.pop(9))
        link = {"Link": f'</?page={page + 1}>; rel="next"'} if page < 4 else {}
        return as_json({"items": items(skus[page * 3 - 3 : page * 3])}, **link)

    site["/"] = answer
    assert_all_is_well(project.source(site, pages=api({"header": "link"})), skus)


def test_a_last_page_that_answers_as_the_end_does_is_asked_for_again(project, site):
    shelf = Shelf(site, "api")
    shelf.past_the_end = 404
    source = shelf.collected(project)
    shelf.faults[6] = lambda _: shelf.faults.clear() or 404
    assert_all_is_well(source, shelf.skus)
    shelf.withdraw(*shelf.on(6))
    assert_all_is_well(source, shelf.skus)


def test_a_tie_that_lasts_in_a_list_of_two_pages_is_a_gap(project, site):
    shelf = Shelf(site, "next", count=5)
    source = shelf.collected(project)
    shelf.faults[2] = shelf.text(2, ["A04", "A03"])
    assert_a_lasting_gap(source, site, "overlap", ["A05"])
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


def test_a_list_of_two_pages_gains_a_pinned_row_as_it_loses_another(project, site):
    shelf = Shelf(site, "next", count=6)
    source = shelf.collected(project)
    shelf.pinned = ["Z01"]
    shelf.withdraw("A02")
    assert_all_is_well(source, [*shelf.skus, "Z01"])


def test_a_list_of_two_pages_with_a_pinned_row_loses_one_as_its_gap_ends(project, site):
    shelf = Shelf(site, "pager", count=6)
    shelf.pinned = ["A06"]
    source = shelf.collected(project)
    shelf.faults[1] = HOLDING
    assert thresher.run(source).status == "partial"
    shelf.faults.clear()
    shelf.withdraw("A02")
    assert_all_is_well(source, shelf.skus)


def test_a_row_seen_only_as_a_sponsored_one_is_kept_while_its_own_page_fails(project, site):
    shelf = Shelf(site, "numbers", count=16, size=4)
    source = shelf.collected(project)
    shelf.faults[1] = HOLDING
    for sponsored in (["A09", "Z01", "A08"], ["A09", "A14", "A08"]):
        for number, sku in enumerate(sponsored, 2):
            own = shelf.on(number)
            shelf.faults[number] = shelf.text(number, [*own[:2], sku, *own[2:]])
        assert (thresher.run(source).status, published()) == ("partial", [*shelf.skus, "Z01"])


def test_a_row_that_was_sponsored_is_no_neighbour_by_which_to_place_a_lost_one(project, site):
    shelf = Shelf(site, count=24, size=4)
    draws = iter(["A07", "A10"])
    shelf.faults[5] = lambda _: shelf.text(5, ["A17", next(draws), "A18", "A19", "A20"])
    source = shelf.collected(project)
    shelf.faults = {4: shelf.text(4), 6: shelf.text(6, ["A22", "A23", "A03", "A24"])}
    shelf.withdraw("A01")
    assert thresher.run(source).status == "partial" and "A17" in stale()


@pytest.mark.parametrize("pinned", [[], ["E01"]])
def test_a_tie_between_the_two_pages_of_a_short_list_removes_nothing(project, site, pinned):
    shelves = [Shelf(site, "next", count=5, name=name) for name in "abcde"]
    shelves[0].pinned = pinned
    source = shelves[0].source(project, start=[shelf.url for shelf in shelves])
    skus = [sku for shelf in shelves for sku in shelf.skus]
    assert_all_is_well(source, skus)
    first = shelves[0]
    first.faults[2] = lambda _: first.faults.clear() or first.text(2, ["A04", "A03"])
    assert_all_is_well(source, skus)


@pytest.mark.parametrize("passes", [True, False])
def test_a_cursor_that_is_lost_once_all_of_them_have_changed(project, site, passes):
    shelf = Shelf(site, "cursor", count=27)
    source = shelf.collected(project)
    shelf.withdraw("A02")

    def last(text):
        if passes:
            shelf.faults.clear()
        return json.dumps(json.loads(text) | {"next": None})

    shelf.faults[6] = last
    for read in (thresher.run, thresher.replay, thresher.run):
        assert read(source).status == ("ok" if passes else "partial"), read
        assert set(published()) >= set(shelf.skus), read


def test_an_api_that_counts_from_0_is_read_whole(project, site):
    shelf = Shelf(site, "api")
    shelf.first = 0
    source = shelf.collected(project, pages=api({"param": "page"}))
    assert (thresher.replay(source).status, published()) == ("ok", shelf.skus)
    shelf.withdraw("A05")
    assert_all_is_well(source, shelf.skus)


def test_pages_of_one_record_each_are_all_read(project, site):
    site.pages |= {f"/?page={number}": page_of(row(f"A{number}")) for number in (1, 2, 3)}
    record = {"key": "sku", "fields": ROWS["fields"]}
    source = project.source(site, pages={"one": {"paginate": NUMBERS, "record": record}})
    assert_all_is_well(source, ["A1", "A2", "A3"])


def test_a_step_longer_than_a_page_gives_the_whole_list_or_a_gap(project, site):
    skus = [f"A{number:02}" for number in range(30)]
    site["/"] = lambda seen: as_json({"items": items(skus[asked(seen, "offset") :][:5])})
    paginate = {"param": "offset", "start": 0, "step": 10}
    source = project.source(site, pages=api(paginate))
    for read in (thresher.run, thresher.replay, thresher.run):
        summary = read(source)
        assert published() == skus or (summary.status, causes(summary)) == ("partial", {"step"})
    assert_all_is_well(project.source(site, pages=api(paginate | {"step": "rows"})), skus)


def test_a_cursor_that_is_in_no_reply_is_a_gap_that_names_the_path(project, site):
    shelf = Shelf(site, "cursor")
    source = shelf.source(project, pages=api({"param": "after", "json": "meta.cursor"}))
    for read in (thresher.run, thresher.replay, thresher.run):
        summary = read(source)
        assert (summary.status, causes(summary)) == ("partial", {"no_cursor"})
        assert "meta.cursor" in summary.gaps[0].detail and "meta.cursor" in letters()[0]["value"]
    assert_all_is_well(shelf.source(project), shelf.skus)


@pytest.mark.parametrize("first", [1, 5])
def test_so_is_one_that_is_renamed(project, site, first):
    shelf = Shelf(site, "cursor")
    source = shelf.collected(project)
    shelf.faults = dict.fromkeys(range(first, 7), lambda text: text.replace("next", "nextToken"))
    summary = assert_a_lasting_gap(source, site, "no_cursor", [])
    assert "next" in summary.gaps[0].detail
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


def test_a_page_that_says_there_is_more_and_lacks_the_cursor_is_asked_for_again(project, site):
    def answer(seen):
        at = asked(seen, "after")
        cursor = {} if lapses and not at and lapses.pop() else {"next": at + 3}
        return as_json({"items": items(skus[at : at + 3]), "more": at < 6} | cursor)

    skus, lapses, site["/a"] = [f"A{number}" for number in range(9)], [], answer
    rules = {"param": "after", "json": "next", "while": "more"}
    source = project.source(site, start=f"{site.url}/a", pages=api(rules))
    assert_all_is_well(source, skus)
    lapses.append(True)
    assert_all_is_well(source, skus)
    replay = thresher.replay(source)
    assert (replay.status, replay.pages.from_archive, published()) == ("ok", 3, skus)


@pytest.mark.parametrize(
    ("said", "status"),
    [
        ({"has_more": True}, "partial"),
        ({"has_more": False}, "ok"),
        ({"tags": {"has_more": True}}, "ok"),
    ],
)
def test_a_null_cursor_is_no_end_beside_a_flag_for_more(project, site, said, status):
    site["/a"] = as_json({"items": items(["A1", "A2"]), "page": {"next": None}} | said)
    pages = api({"param": "after", "json": "page.next"})
    assert thresher.run(project.source(site, start=f"{site.url}/a", pages=pages)).status == status


def test_a_parameter_that_the_server_ignores_is_a_note(project, site):
    shelf = Shelf(site, "api", count=30, size=10)
    source = shelf.source(project, pages=api({"param": "p", "start": 1}))
    for read in (thresher.run, thresher.replay, thresher.run):
        assert any("`p`" in note for note in read(source).notes)


@pytest.mark.parametrize(
    ("said", "headers", "found"),
    [
        ({"meta": {"total_count": 35}}, {}, {"ended_early"}),
        ({"hasMore": True}, {}, {"ended_early"}),
        ({}, {"X-Total-Count": "35"}, {"ended_early"}),
        ({"total": 10, "pages": 1, "has_more": False}, {}, set()),
    ],
)
def test_it_is_a_gap_if_the_reply_says_that_there_is_more(project, site, said, headers, found):
    rows = [{"sku": f"A{number}", "name": "Mug"} for number in range(10)]
    site["/"] = as_json({"items": rows, **said}, **headers)
    source = project.source(site, pages=api({"param": "p", "start": 1}))
    for read in (thresher.run, thresher.replay):
        assert causes(read(source)) == found
    for letter in letters():
        project.cli("dead", "dismiss", "shop", letter["id"])
    assert thresher.run(source).status == "ok"


def test_a_parameter_that_the_server_begins_to_ignore_removes_nothing(project, site):
    shelf = Shelf(site, "api", count=12)
    source = shelf.collected(project)
    shelf.faults = dict.fromkeys(range(2, 9), shelf.text(1))
    assert_a_lasting_gap(source, site, "repeats", shelf.skus[3:])


def with_errors(text):
    reply = json.loads(text)
    return json.dumps(reply | {"items": reply["items"][:4], "errors": [{"message": "Timeout"}]})


def shortened(text):
    reply = json.loads(text)
    return json.dumps(reply | {"items": reply["items"][:2]})


LIMITED = '{"items": [], "message": "Rate limit exceeded"}'


@pytest.mark.parametrize(
    ("way", "page", "fault", "cause"),
    [
        ("api", 3, '{"items": []}', {"nothing", "short_page"}),
        ("api", 3, shortened, "short_page"),
        ("api", 5, LIMITED, {"errors", "nothing", "failed"}),
        ("api", 5, with_errors, "errors"),
        ("total", 5, shortened, "short_count"),
        ("cursor", 3, LIMITED, {"errors", "nothing", "failed"}),
    ],
)
def test_a_bad_reply_amid_an_api_is_a_gap(project, site, way, page, fault, cause):
    shelf = Shelf(site, way, count=25, size=5)
    source = shelf.collected(project)
    shelf.faults[page] = fault
    assert_a_lasting_gap(source, site, cause, shelf.on(page)[4:])
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


@pytest.mark.parametrize("passes", [True, False])
def test_an_empty_page_amid_a_list_whose_cursors_have_all_changed(project, site, passes):
    def emptied(text):
        if passes:
            shelf.faults.clear()
        return json.dumps(json.loads(text) | {"items": []})

    shelf = Shelf(site, "cursor", count=30, size=5)
    source = shelf.collected(project)
    shelf.withdraw("A02")
    shelf.faults[3] = emptied
    for read in (thresher.run, thresher.replay, thresher.run):
        assert read(source).status == ("ok" if passes else "partial")
        assert set(published()) >= set(shelf.skus)
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


def with_a_null(text):
    rows = json.loads(text)["items"]
    return json.dumps({"items": [rows[0], None, *rows[2:]]})


def test_a_null_where_a_row_was_is_a_gap(project, site):
    shelf = Shelf(site, "api", count=15, size=5)
    source = shelf.collected(project)
    shelf.faults[2] = with_a_null
    assert_a_lasting_gap(source, site, "errors", ["A07"])
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


def test_but_not_in_a_list_that_has_always_had_nulls(project, site):
    shelf = Shelf(site, "api", count=15, size=5)
    shelf.faults[2] = with_a_null
    source = shelf.source(project)
    assert thresher.run(source).status == "ok"
    shelf.withdraw("A13")
    assert_all_is_well(source, set(shelf.skus) - {"A07"})


def test_an_empty_last_page_with_a_new_key_is_not_the_end(project, site):
    shelf = Shelf(site, "api", count=15, size=5)
    source = shelf.collected(project, checks={"max_removed": "50%"})
    shelf.faults = dict.fromkeys((3, 4), '{"items": [], "meta": {"quota_left": 0}}')
    assert_a_lasting_gap(source, site, "nothing", shelf.on(3))


def test_errors_are_seen_in_json_that_is_served_as_html(project, site):
    shelf = Shelf(site, "api", count=15, size=5)
    shelf.json_type = "text/html"
    source = shelf.collected(project)
    shelf.faults[3] = with_errors
    assert_a_lasting_gap(source, site, "errors", ["A15"])


@pytest.mark.parametrize("fault", ['{"items": []}', shortened, LIMITED, with_errors])
def test_and_is_one_on_a_first_run_too(project, site, fault):
    shelf = Shelf(site, "api", count=25, size=5)
    shelf.faults[3] = fault
    source = shelf.source(project)
    assert thresher.run(source).status == "partial"
    shelf.faults.clear()
    assert_all_is_well(source, shelf.skus)


def serve_by_cursor(site, pages):
    """Serve these replies in turn. A list stands for a reply with those rows."""

    def reply(seen):
        page = pages[at := asked(seen, "cursor")]
        onward = {"next": at + 1 if pages[at + 1 :] else None}
        body = {"items": items(page)} | onward if isinstance(page, list) else page
        return Reply(json.dumps(body), headers={"Content-Type": "application/json"})

    site["/"] = reply


BY_CURSOR = {"param": "cursor", "json": "next"}


@pytest.mark.parametrize(("first", "causes"), [(10, ["short_page"]), (7, [])])
def test_an_empty_page_amid_cursors_is_a_gap_if_the_others_are_full(project, site, first, causes):
    serve_by_cursor(site, [[f"A{n}" for n in range(first)], [], ["B1"]])
    summary = thresher.run(project.source(site, pages=api(BY_CURSOR)))
    assert ([gap.cause for gap in summary.gaps], summary.records.created) == (causes, first + 1)


@pytest.mark.parametrize(("error", "causes"), [("ratelimited", ["errors"]), ("no_results", [])])
def test_empty_if_does_not_excuse_a_limit_on_requests(project, site, error, causes):
    serve_by_cursor(site, [["A1"], {"ok": False, "error": error}])
    pages = {"list": api(BY_CURSOR)["list"] | {"empty_if": {"json": "!items"}}}
    assert [gap.cause for gap in thresher.run(project.source(site, pages=pages)).gaps] == causes


def test_an_error_in_place_of_the_rows_is_named_as_one(project, site):
    serve_by_cursor(site, [["A1"], {"ok": False, "error": "ratelimited"}])
    assert thresher.run(project.source(site, pages=api(BY_CURSOR))).status == "partial"
    [letter] = project.dead()
    assert "reports an error. To have it retried, set `error_if`" in letter["reason"]


def test_a_wrong_path_for_while_is_named_beside_those_of_the_reply(project, site):
    serve_by_cursor(site, [["A1"], ["A2"]])
    thresher.run(project.source(site, pages=api(BY_CURSOR | {"while": "more"})))
    [letter] = project.dead()
    assert ("`while` names more" in letter["reason"], letter["value"]) == (True, "it has next")


@pytest.mark.parametrize(
    ("way", "count", "status"), [("api", 8, "ok"), ("total", 9, "ok"), ("api", 9, "partial")]
)
def test_a_400_is_the_end_where_a_total_or_a_short_page_bears_it_out(
    project, site, way, count, status
):
    shelf = Shelf(site, way, count=count)
    shelf.past_the_end = as_json({"code": "rest_post_invalid_page_number"}, 400)
    source = shelf.source(project)
    for read in (thresher.run, thresher.replay, thresher.run):
        assert (read(source).status, published()) == (status, shelf.skus)


def test_a_key_that_does_not_tell_rows_apart_is_named(project, site):
    rows = [{"sku": f"A{number % 25:02}", "name": f"Mug {number}"} for number in range(100)]
    site["/"] = as_json({"items": rows})
    source = project.source(site, pages={"list": {"record": ITEMS}})
    for read in (thresher.run, thresher.replay, thresher.run):
        summary = read(source)
        assert (summary.status, causes(summary)) == ("partial", {"coarse_key"})
        assert "sku" in summary.gaps[0].detail
    finer = project.source(site, pages={"list": {"record": ITEMS | {"key": ["sku", "name"]}}})
    summary = thresher.publish(thresher.run(finer).run)  # held, as every old key goes
    assert (summary.gaps, len(published()), letters()) == ([], 100, [])


def test_a_link_that_leads_ever_deeper_stops_soon_and_is_named(project, site):
    site["*"] = row("A1") + links("www.partner.example/")
    site["/robots.txt"] = 404
    summary = thresher.run(project.source(site, pages={"all": {"follow": "a", "record": ROWS}}))
    assert len(site.paths) < 20
    assert any("www.partner.example" in note for note in summary.notes)
