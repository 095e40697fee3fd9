"""Sites that answer 200, and yet do not give what was asked for."""

import json
from functools import partial

import pytest

import thresher

from support.project import SHOP_PAGES
from support.site import Reply, links, product, redirect

FIELDS = SHOP_PAGES["product"]["record"]["fields"]
ROWS = {"each": "li", "key": "sku", "fields": FIELDS}
NUMBERED = {"list": {"paginate": {"param": "page", "start": 1}, "record": ROWS}}
LOGIN_FORM = '<form method="post"><input name="password" type="password"></form>'


def row(sku):
    return f'<li><b class="sku">{sku}</b><i class="price">1</i></li>'


@pytest.mark.parametrize("fault", ["<h1>Sorry, something went wrong</h1>", 404])
def test_one_bad_page_is_not_the_end_of_a_list_but_a_shorter_list_is(project, site, fault):
    site.pages |= {f"/?page={number}": row(f"S{number}") for number in (1, 2, 3)}
    site["/"] = "<p>No more</p>"
    source = project.source(site, pages=NUMBERED)
    thresher.run(source)
    site["/?page=2"] = fault
    for _ in range(2):
        assert (thresher.run(source).status, len(project.prices())) == ("partial", 3)
    del site["/?page=3"], site["/?page=2"]
    assert (thresher.run(source).status, list(project.prices())) == ("ok", ["S1"])


def test_a_holding_page_amid_linked_listings_removes_nothing(project, site):
    site["/"], site["/2"], site["/3"] = row("S1") + links("/2"), row("S2") + links("/3"), row("S3")
    source = project.source(site, pages={"list": {"follow": "a", "record": ROWS}})
    thresher.run(source)
    site["/2"] = "<h1>Down for maintenance</h1>"
    assert (thresher.run(source).status, len(project.prices())) == ("partial", 3)


def test_paging_goes_on_where_numbers_redirect_to_pretty_urls(project, site):
    for number in (1, 2, 3):
        site[f"/?page={number}"] = redirect(f"/page/{number}", 301)
        site[f"/page/{number}"] = row(f"S{number}")
    thresher.run(project.source(site, pages=NUMBERED))
    assert len(project.prices()) == 3


def test_cursors_in_a_circle_end_early(project, site):
    for path, following in (("/", "A"), ("/?c=A", "B"), ("/?c=B", "A")):
        site[path] = json.dumps({"rows": [path], "next": following, "more": True})
    record = {"each": {"json": "rows"}, "key": "id", "fields": {"id": {}}}
    paginate = {"param": "c", "json": "next", "while": "more"}
    source = project.source(site, pages={"list": {"paginate": paginate, "record": record}})
    assert thresher.run(source).status == "partial"


def test_a_next_page_in_a_header_is_seen_though_the_body_is_unchanged(project, site):
    site["/"], site["/2"] = Reply(row("S1"), headers={"ETag": '"1"'}), row("S2")
    source = project.source(site, pages={"list": {"paginate": {"header": "link"}, "record": ROWS}})
    thresher.run(source)
    headers = {"ETag": '"1"', "Link": '</2>; rel="next"'}
    site["/"] = lambda seen: Reply(
        *(("", 304) if seen.headers["If-None-Match"] else (row("S1"), 200)), headers
    )
    assert thresher.run(source).records.created == 1


def test_inputs_that_redirect_to_one_url_each_get_their_own_result(project, site):
    site["/s"] = lambda seen: redirect("/result", **{"Set-Cookie": f"q={seen.path[-1]}"})
    site["/result"] = lambda seen: product("S", seen.headers["Cookie"][-1])
    record = {"key": "sku", "fields": FIELDS | {"sku": {"input": "q"}}}
    keys = {"inputs": {"q": "1..3"}, "start": site.url + "/s?q={q}"}
    thresher.run(project.source(site, pages={"result": {"record": record}}, **keys))
    assert project.prices() == {"1": "1", "2": "2", "3": "3"}


def test_a_holding_page_does_not_complete_a_record(project, site):
    site["/"], site["/p/1"] = '<li><a class="sku" href="/p/1">S1</a>', product("S1", "5")
    record = {
        "each": "li",
        "key": "sku",
        "fields": {"sku": ".sku"},
        "join": {"css": "a", "page": "p"},
    }
    pages = {"p": {"match": "/p/", "fields": {"price": ".price"}}, "list": {"record": record}}
    source = project.source(site, pages=pages, mode="append")
    thresher.run(source)
    site["/p/1"], site["/home"] = redirect("/home"), product("S0", "0")
    assert (thresher.run(source).status, project.prices()) == ("partial", {"S1": "5"})


@pytest.mark.parametrize("for_guests", [LOGIN_FORM, links("/login")])
def test_what_a_guest_is_shown_renews_the_login_and_is_never_the_file(project, site, for_guests):
    def logins():
        return sum(seen.method == "POST" for seen in site.seen)

    member = '<i class="out"></i><a href="/download?id=1">File</a>'
    site["/login"] = lambda seen: member if seen.method == "POST" else LOGIN_FORM
    site["/"] = member
    real = Reply("a,b\n", headers={"Content-Type": "text/csv"})
    site["/download"] = lambda seen: real if logins() > 1 else for_guests
    login = {"url": f"{site.url}/login", "fill": {"password": "x"}, "success": ".out"}
    record = {"key": "file", "fields": {"file": {"css": "a", "type": "file"}}}
    assert (
        thresher.run(project.source(site, login=login, pages={"p": {"record": record}})).status
        == "ok"
    )
    assert [file["size"] for file in thresher.records("shop", "files")] == [4]


def members_shop(project, site, way_out, fill=None):
    """Serve three products at a guest's price, except to the first two requests after a login."""
    left = 0

    def login(seen):
        nonlocal left
        if seen.method != "POST" or b"password=x" not in seen.body:
            return LOGIN_FORM
        left = 2
        return "<p>Welcome</p>"

    def page(sku, seen):
        nonlocal left
        left -= 1
        price, header = ("1", way_out) if left >= 0 else ("2", '<a href="/login?to=1">Sign in</a>')
        return f"<html><body>{header}<b class=sku>{sku}</b><b class=price>{price}</b></body></html>"

    site["/login"], site["/"] = login, links("/p/1", "/p/2", "/p/3")
    site.pages |= {f"/p/{n}": partial(page, f"S{n}") for n in (1, 2, 3)}
    keys = {"url": f"{site.url}/login", "fill": fill or {"password": "x"}}
    pages = {
        "p": {"match": "/p/", "record": {"key": "sku", "fields": FIELDS}},
        "i": {"follow": "a"},
    }
    return project.source(site, login=keys, pages=pages, fetch={"concurrency": 1})


@pytest.mark.parametrize(
    "way_out", ['<a href="/account/Log-Out">Bye</a>', '<form action="/users/sign_out"></form>']
)
def test_a_lapsed_login_is_seen_by_the_way_to_sign_out_that_has_gone(project, site, way_out):
    assert thresher.run(members_shop(project, site, way_out)).status == "ok"
    assert [row["price"] for row in thresher.records("shop")] == [1, 1, 1]


def test_a_static_404_that_links_to_the_login_is_only_a_page_that_has_gone(project, site):
    source = members_shop(project, site, '<a href="/logout">Bye</a>')
    site["/p/3"] = Reply(links("/login"), 404)
    summary = thresher.run(source)
    assert (summary.status, summary.pages.gone, summary.records.created) == ("ok", 1, 2)


@pytest.mark.parametrize("is_moved", [False, True])
@pytest.mark.parametrize("fill", [{"pass": "x"}, {"password": "wrong", "pass": "x"}])
def test_a_login_with_a_misnamed_input_fails_and_names_it(project, site, fill, is_moved):
    source = members_shop(project, site, "", fill)
    if is_moved:
        site["/enter"], site["/login"] = (
            site.pages["/login"],
            Reply("", 302, {"Location": "/enter"}),
        )
    said = project.cli("run", source, code=1)
    assert "the form has no input pass, but password" in said.stdout + said.stderr


def test_a_field_that_is_never_found_is_named_once(project, site):
    site.stock(10)
    fields = FIELDS | {"colour": {"css": ".color", "required": False}}
    pages = {
        "p": {"match": "/p/", "record": {"key": "sku", "fields": fields}},
        "i": {"follow": "a"},
    }
    source = project.source(site, pages=pages)
    assert thresher.run(source).notes == [
        "colour: it is empty in all 10 records. Check its finder."
    ]
    assert thresher.run(source).notes == []


def test_in_append_mode_a_failed_page_is_asked_for_after_its_link_has_gone(project, site):
    site.stock(2)
    site["/p/2"] = 403
    source = project.source(site, mode="append")
    thresher.run(source)
    site["/"], site["/p/2"] = links("/p/1"), product("S2")
    thresher.run(source)
    assert (len(project.prices()), project.dead()) == (2, [])


def rows(*named):
    return "".join(f'<li><a href="/p/{number}">{name}</a>' for number, name in named)


def joined_shop(project, site, page=None, **keys):
    """Each row has its name from the list, and its key and price from its own page."""
    site["/"] = rows((1, "Name 1"), (2, "Name 2"))
    site["/p/1"], site["/p/2"] = product("S1", "1"), product("S2", "2")
    join = {"css": "a", "page": "p"}
    record = {"each": "li", "key": "sku", "fields": {"name": "a"}, "join": join}
    pages = {"p": {"match": "/p/", "fields": FIELDS} | (page or {}), "list": {"record": record}}
    source = project.source(site, pages=pages, **keys)
    thresher.run(source)
    return source


@pytest.mark.parametrize(
    ("mode", "hops"), [("snapshot", ("/p/2",)), ("append", ("/p/other", "/p/2"))]
)
def test_another_rows_page_does_not_complete_a_record(project, each_database, site, mode, hops):
    source = joined_shop(project, site, mode=mode)
    before = list(thresher.records("shop"))
    for path, onward in zip(("/p/1", *hops), hops, strict=False):
        site[path] = redirect(onward)
    for read in (thresher.run, thresher.replay):
        summary = read(source)
        assert (summary.status, summary.pages.failed, summary.conflicts) == ("partial", 1, 0)
        assert list(thresher.records("shop")) == before
    project.cli("dead", "retry", "shop")
    assert list(thresher.records("shop")) == before
    [letter] = project.dead()
    assert letter["url"].endswith("/p/1") and "another row" in letter["reason"]
    site["/p/1"] = product("S1", "3")
    assert (thresher.run(source).status, project.prices()) == ("ok", {"S1": "3", "S2": "2"})


def test_nor_does_it_where_the_joined_page_has_a_record_of_its_own(project, site):
    own = {"record": {"table": "own", "key": "sku", "fields": FIELDS}}
    source = joined_shop(project, site, own)
    before = [list(thresher.records("shop", table)) for table in ("shop", "own")]
    site["/p/1"] = redirect("/p/2")
    for options in ({}, {"url": f"{site.url}/p/1"}, {}):
        assert thresher.run(source, **options).status == "partial"
        assert [list(thresher.records("shop", table)) for table in ("shop", "own")] == before
    site["/p/1"] = product("S1", "1")
    assert (thresher.run(source).status, project.dead()) == ("ok", [])


def test_nor_does_the_page_of_a_row_that_a_small_run_is_the_first_to_see(project, site):
    source = joined_shop(project, site)
    site["/"] = rows((1, "Name 1"), (3, "Name 3"))
    site["/p/1"], site["/p/3"] = redirect("/p/3"), product("S3")
    assert thresher.run(source, url=f"{site.url}/").status == "partial"
    names = {row["sku"]: row["name"] for row in thresher.records("shop")}
    assert names == {"S1": "Name 1", "S2": "Name 2", "S3": "Name 3"}


def test_a_redirect_takes_no_page_from_a_row_that_says_the_same(project, each_database, site):
    site["/"] = rows((1, "Tools"), (2, "Tools"), (2, "Gifts"))
    site["/p/1"], site["/p/2"] = product("S1"), product("S2")
    join = {"css": "a", "page": "p"}
    record = {"each": "li", "key": ["shelf", "sku"], "fields": {"shelf": "a"}, "join": join}
    source = project.source(site, pages={"list": {"record": record}, "p": {"fields": FIELDS}})
    thresher.run(source)
    before = list(thresher.records("shop"))
    site["/p/1"] = redirect("/p/2")
    assert (thresher.run(source).status, list(thresher.records("shop"))) == ("partial", before)


def test_a_page_that_once_completed_this_row_is_not_anothers(project, each_database, site):
    source = joined_shop(project, site)
    site["/p/en/1"] = product("S1", "3")
    for name, reply in enumerate((redirect("/p/en/1"), product("S1"), redirect("/p/en/1"))):
        site["/"], site["/p/1"] = rows((1, name)), reply
        assert thresher.run(source, url=f"{site.url}/").status == "ok"
    assert project.prices() == {"S1": "3", "S2": "2"}


@pytest.mark.parametrize(
    ("moved", "prices"),
    [
        (redirect("/p/en/1"), {"S1": "3", "S2": "2"}),
        (redirect("/p/2", 301), {"S2": "2"}),
    ],
)
def test_a_joined_page_may_move_or_be_merged(project, site, moved, prices):
    source = joined_shop(project, site)
    site["/p/1"], site["/p/en/1"] = moved, product("S1", "3")
    assert (thresher.run(source).status, project.prices()) == ("ok", prices)
