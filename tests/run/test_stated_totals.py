"""An HTML list is held to the total that it states."""

import re

import pytest

import thresher

from support.site import Reply, product

TOTAL = {"css": ".hits", "regex": r"([\d.]+) Lose"}
NUMBERED, LINKED = {"param": "page", "start": 1}, {"next": "a[rel=next]"}
ROWS = {"record": {"each": "li", "key": "sku", "fields": {"sku": "a"}}}
LINKS = {"follow": "li a"}
LOT = {"match": "/p/", "record": {"key": "sku", "fields": {"sku": ".sku"}}}
JOINS = {"record": ROWS["record"] | {"join": {"css": "a", "page": "lot"}}}


def stock(site, count, stated):
    """Serve `count` lots, four to a page, in a list that says it has `stated`."""

    def listing(request):
        page = int((re.findall(r"page=(\d+)", request.path) or [1])[0])
        numbers = range(1, count + 1)[4 * page - 4 : 4 * page]
        rows = "".join(f'<li><a href="/p/{n}">S{n}</a></li>' for n in numbers)
        hits = f"{stated} Lose gefunden" if rows else "Keine Lose"
        onward = f'<a rel=next href="/?page={page + 1}">weiter</a>' * (4 * page < count)
        return f"<html><body><p class=hits>{hits}</p><ul>{rows}</ul>{onward}</body></html>"

    site["/"] = listing
    site.pages |= {f"/p/{n}": product(f"S{n}") for n in range(1, 13)}


def source_of(project, site, paginate, listing=ROWS, **keys):
    lot = {"match": "/p/", "fields": {"price": ".price"}} if listing is JOINS else LOT
    pages = {} if listing is ROWS else {"lot": lot}
    pages["listing"] = listing | {"paginate": paginate}
    return project.source(site, pages=pages, locale="de-DE", **keys)


@pytest.mark.parametrize("paging", [NUMBERED, LINKED], ids=["numbered", "linked"])
@pytest.mark.parametrize("listing", [ROWS, LINKS, JOINS], ids=["rows", "links", "joins"])
def test_a_list_that_stops_short_of_its_total_removes_nothing(project, site, paging, listing):
    source = source_of(project, site, paging | {"total": TOTAL}, listing)
    stock(site, 10, 10)
    whole = thresher.run(source)
    assert (whole.status, whole.records.created) == ("ok", 10)

    for count, causes in ((9, {"short_count"}), (8, {"short_count", "nothing"})):
        stock(site, count, 10)
        short = thresher.run(source)
        assert (short.status, short.records.removed, short.tables) == ("partial", 0, {"shop": 10})
        assert causes & {gap.cause for gap in short.gaps}

    stock(site, 8, 8)
    site["/p/9"] = site["/p/10"] = 404
    sold = thresher.run(source)
    assert (sold.status, sold.records.removed) == ("ok", 2)


@pytest.mark.parametrize("total", [TOTAL, {"css": ".hits"}, {"xpath": "//p[@class='hits']"}])
def test_a_total_is_read_in_the_sources_locale(project, site, total):
    stock(site, 6, "1.006")
    [gap] = thresher.run(source_of(project, site, NUMBERED | {"total": total})).gaps
    assert (gap.cause, gap.detail) == ("short_count", "1,000 fewer")


def test_a_total_may_be_a_json_finder(project, site):
    body = '{"rows": [{"sku": "S1"}], "meta": {"count": 3}}'
    site["/"] = Reply(body, headers={"Content-Type": "application/json"})
    record = {"each": {"json": "rows"}, "key": "sku", "fields": {"sku": {"json": "sku"}}}
    paginate = {"param": "page", "total": {"json": "meta.count"}}
    source = project.source(site, pages={"api": {"paginate": paginate, "record": record}})
    assert [gap.detail for gap in thresher.run(source).gaps] == ["2 fewer"]


@pytest.mark.parametrize(
    ("paginate", "words"),
    [
        (NUMBERED | {"total": "p.hits"}, "`total` is a JSON path.*total: {css: SELECTOR}"),
        (NUMBERED | {"total": {"json": "hits"}}, "`total` is a JSON path"),
        (NUMBERED | {"while": "more"}, "`while` is a JSON path"),
        ({"json": "a.next"}, "`json` is a JSON path.*next: SELECTOR"),
        (NUMBERED | {"total": {"css": ".renamed"}}, "`total` finds nothing"),
        (NUMBERED | {"total": {"css": "ul"}}, "`total`: the text holds more than one number"),
    ],
)
def test_a_key_that_cannot_be_read_is_named(project, site, paginate, words):
    stock(site, 6, 6)
    assert thresher.run(source_of(project, site, paginate)).status == "failed"
    assert re.search(words, project.dead()[0]["reason"])


def test_a_total_that_is_not_required_may_be_missing(project, site):
    stock(site, 6, 6)
    total = {"css": ".renamed", "required": False}
    assert thresher.run(source_of(project, site, NUMBERED | {"total": total})).status == "ok"


def test_the_next_link_of_a_posted_search_is_followed_with_a_get(project, site):
    stock(site, 6, 6)
    start = {"url": f"{site.url}/", "form": {"q": "x"}}
    assert thresher.run(source_of(project, site, LINKED, start=start)).records.created == 6
    assert [request.method for request in site.requests] == ["POST", "GET"]


def test_a_next_link_that_is_no_longer_found_removes_nothing(project, site):
    stock(site, 10, 10)
    source = source_of(project, site, LINKED)
    thresher.run(source)
    listing = site.pages["/"]
    site["/"] = lambda request: listing(request).replace("rel=next", "class=more")
    summary = thresher.run(source)
    assert (summary.status, summary.records.removed) == ("partial", 0)


@pytest.mark.parametrize(
    ("paginate", "words"),
    [
        (NUMBERED | {"total": {"heder": "X-Total"}}, '"header"?'),
        (NUMBERED | {"total": {}}, "say where it is"),
        (NUMBERED | {"total": {"header": "X-Total", "css": "p"}}, "stands alone"),
        (NUMBERED | {"total": ".hits"}, "{css: "),
        (NUMBERED | LINKED, "Remove `param`"),
        ({"total": TOTAL}, "the `next` link"),
    ],
)
def test_a_wrong_paginate_is_explained(project, site, paginate, words):
    with pytest.raises(thresher.SourceError, match=re.escape(words)):
        thresher.load(source_of(project, site, paginate))


def test_the_empty_page_past_the_end_is_not_shown_as_a_fault(project, site):
    stock(site, 8, 8)
    source = source_of(project, site, NUMBERED)
    assert "No rows" not in project.cli("run", source).stderr
    [summary] = project.json("run", source)
    assert (summary["pages_without_rows"], summary["pages_past_end"]) == (1, 1)
    stock(site, 0, 0)
    assert "No rows      1 page" in project.cli("run", source, code=1).stderr


def tied(site, skipped, link):
    """Serve twelve lots, four to a page. If `skipped`, page 2 has lot 4 again in place of 5."""

    def listing(request):
        page = int((re.findall(r"page=(\d+)", request.path) or [1])[0])
        numbers = [4 if n == 5 and skipped else n for n in range(1, 13)][4 * page - 4 : 4 * page]
        rows = "".join(f'<li><a href="{link.format(n=n, page=page)}">S{n}</a>' for n in numbers)
        return f"<html><body><p class=hits>12 Lose</p><ul>{rows}</ul></body></html>"

    site["/"] = listing
    site.pages |= {f"/p/{n}": product(f"S{n}") for n in range(1, 13)}


@pytest.mark.parametrize("is_first_run", [True, False])
@pytest.mark.parametrize(
    ("link", "keys"),
    [
        ("/p/{n}?from={page}", {}),
        ("/p/{n}?from={page}", {"drop_params": "from"}),
        ("/p/{n}?utm_content={page}", {}),
    ],
)
def test_two_spellings_of_a_link_count_as_one_item(project, site, link, keys, is_first_run):
    source = source_of(project, site, NUMBERED | {"total": TOTAL}, LINKS, **keys)
    if not is_first_run:
        tied(site, False, link)
        assert thresher.run(source).status == "ok"
    tied(site, True, link)
    short = thresher.run(source)
    assert ([gap.cause for gap in short.gaps], short.records.removed) == (["ties"], 0)


def test_pages_that_only_their_query_tells_apart_count_each_though_two_share_a_record(
    project, site
):
    tied(site, False, "/p/?id={n}")
    site["/p/"] = lambda seen: product(f"S{min(int(seen.path.rpartition('=')[2]), 8)}")
    whole = thresher.run(source_of(project, site, NUMBERED | {"total": TOTAL}, LINKS))
    assert (whole.status, whole.records.created) == ("ok", 8)
