"""A joined page that is not the row's: a notice, or the end of a redirect to somewhere else."""

import json

import pytest

import thresher

from support.layout import in_layout
from support.site import redirect

NAMES = {"A1": "Stool", "A2": "Table", "A3": "Lamp", "A4": "Desk", "A5": "Shelf"}


def listing(links, price=1):
    rows = (f'<p id="{sku}"><a href="{to}">More</a><i>{price}</i></p>' for sku, to in links.items())
    return "<h1>Furniture</h1>" + "".join(rows)


class Shop:
    def __init__(self, project, site, joined=None, **join):
        self.site, self.links = site, {sku: f"/p/{sku[1]}" for sku in NAMES}
        site["/"], site["/list"] = "<h1>Welcome</h1>", listing(self.links)
        site.pages |= {self.links[sku]: f"<h1>{name}</h1>" for sku, name in NAMES.items()}
        fields = {"sku": {"attr": "id"}, "price": "i"}
        join = {"css": "a", "page": "item"} | join
        self._record = {"each": "p", "key": "sku", "fields": fields, "join": join}
        self._project = project
        self.define(joined)

    def define(self, joined):
        item = {"fields": {"name": "h1"}} | (joined or {})
        pages = {"list": {"match": "/list", "record": self._record}, "item": item}
        self.source = self._project.source(self.site, start=f"{self.site.url}/list", pages=pages)

    def run(self):
        return thresher.run(self.source).status

    @property
    def names(self):
        return {row["sku"]: row["name"] for row in thresher.records("shop", "shop")}


WITHOUT_A1 = {sku: name for sku, name in NAMES.items() if sku != "A1"}
FAULTS = {
    "outage": (in_layout("<h1>Service unavailable</h1>"), "maintenance"),
    "soft 404": (in_layout("<h1>Page not found</h1>"), "not found"),
    "home": (redirect("/", 301), "home"),
    "another row": (redirect("/p/2"), "another row"),
}
FURTHER_FAULTS = {
    "listing": (redirect("/list", 301), "listing"),
    "home in a language": (redirect("/en/?ref=gone"), "home"),
    "refresh": ('<meta http-equiv=refresh content="0; url=/"><h1>One moment</h1>', "home"),
    "login": (redirect("/account/login?next=/p/1"), "login"),
    "category": (redirect("/category/seats", 301), "listing"),
    "another listing": (redirect("/list/seats", 301), "listing"),
    "rows like it": (redirect("/seats", 301), "listing"),
    "another row, for good": (redirect("/p/2", 301), "another row"),
    "two hops": (redirect("/hop"), "another row"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_it_is_a_dead_letter_and_the_published_row_stands(project, each_database, site, fault):
    shop, (reply, cause) = Shop(project, site), FAULTS[fault]
    healthy, site["/p/1"] = site.pages["/p/1"], reply
    for expected in (WITHOUT_A1, NAMES):
        site["/p/1"], site["/list"] = reply, listing(shop.links, len(expected))
        for read in (thresher.run, thresher.replay, thresher.retry, thresher.run):
            assert (read(shop.source).status, shop.names) == ("partial", expected)
            [letter] = project.dead()
            assert letter["url"].endswith("/p/1") and cause in letter["reason"]
        site["/p/1"] = healthy
        assert (shop.run(), shop.names, project.dead()) == ("ok", NAMES, [])


@pytest.mark.parametrize("fault", FURTHER_FAULTS)
def test_nor_does_any_other_page_complete_the_row(project, site, fault):
    shop, (site["/p/1"], cause) = Shop(project, site, required=False), FURTHER_FAULTS[fault]
    site["*"], site["/hop"] = "<h1>Hello</h1>", redirect("/p/2", 301)
    site["/seats"] = listing({"B1": "/p/8", "B2": "/p/9"})
    assert (shop.run(), shop.names) == ("partial", WITHOUT_A1)
    [letter] = project.dead()
    assert cause in letter["reason"]


@pytest.mark.parametrize("stray", ["A1", "A5"])
def test_the_order_of_pages_does_not_matter_where_every_link_redirects(project, site, stray):
    shop = Shop(project, site)
    for path in shop.links.values():
        site[f"{path}/"], site[path] = site.pages[path], redirect(f"{path}/", 301)
    site[shop.links[stray]] = redirect("/p/3/")
    assert (shop.run(), set(NAMES) - set(shop.names)) == ("partial", {stray})


@pytest.mark.parametrize("reply", [redirect("/", 301), redirect("/p/2/"), 500])
def test_a_row_stands_whose_link_has_always_redirected(project, site, reply):
    shop = Shop(project, site)
    for path in shop.links.values():
        site[f"{path}/"], site[path] = site.pages[path], redirect(f"{path}/", 301)
    shop.run()
    site["/p/1"] = reply
    for price in (2, 3):
        site["/list"] = listing(shop.links, price)
        assert (shop.run(), shop.names) == ("partial", NAMES)


def test_a_joined_kind_with_its_own_record_keeps_that_too(project, site):
    own = {"record": {"table": "own", "key": "name", "fields": {"name": "h1"}}}
    shop = Shop(project, site, own)
    shop.run()
    site["/p/1"] = redirect("/", 301)
    for _ in range(2):
        assert (shop.run(), shop.names, len(project.dead())) == ("partial", NAMES, 1)
        assert {row["name"] for row in thresher.records("shop", "own")} == set(NAMES.values())


@pytest.mark.parametrize("status", [301, 302])
@pytest.mark.parametrize(
    ("link", "target", "name"),
    [
        ("/p/1", "/p/1/", "Stool"),
        ("/p/1", "/p/oak-stool", "Stool"),
        ("/p/1", "/products/oak-stool", "Stool"),
        ("/p/1", "/?product=1", "Stool"),
        ("/s/xq", "/p/1", "Stool"),
        ("/p/2-red", "/p/2", "Table"),
        ("/p/2?colour=red", "/p/2", "Table"),
        ("/p/2/", "/p/2", "Table"),
    ],
)
def test_healthy_redirects_complete_the_row(project, site, link, target, name, status):
    shop = Shop(project, site)
    site["/list"] = listing(shop.links | {"A1": link})
    site[target], site[link] = f"<h1>{name}</h1>", redirect(target, status)
    assert (shop.run(), shop.names) == ("ok", NAMES | {"A1": name})


@pytest.mark.parametrize("status", [301, 302])
def test_rows_may_share_a_page_by_link_and_by_redirect(project, site, status):
    shop = Shop(project, site)
    site["/list"] = listing({"A1": "/by/ann", "A2": "/by/ann", "A3": "/by/7", "A4": "/by/8"})
    site["/by/ann"] = "<h1>Ann</h1>"
    site["/by/7"] = site["/by/8"] = redirect("/by/ann", status)
    assert (shop.run(), list(shop.names.values())) == ("ok", ["Ann"] * 4)


@pytest.mark.parametrize("is_new", [True, False])
def test_dismissing_the_letter_lets_two_rows_share_a_page_for_good(project, site, is_new):
    shop = Shop(project, site)
    if not is_new:
        shop.run()
    site["/p/1"] = redirect("/p/2")
    assert shop.run() == "partial"
    project.cli("dead", "dismiss", "shop", "--all")
    for price in (1, 2, 3):
        site["/list"] = listing(shop.links, price)
        assert (shop.run(), shop.names, project.dead()) == ("ok", NAMES | {"A1": "Table"}, [])


def test_dismissing_a_redirect_to_the_home_page_leaves_the_row_out(project, site):
    shop = Shop(project, site)
    shop.run()
    site["/p/1"] = redirect("/", 301)
    shop.run()
    project.cli("dead", "dismiss", "shop", "--all")
    assert (shop.run(), shop.names) == ("ok", WITHOUT_A1)


@pytest.mark.parametrize("read", [thresher.run, thresher.replay, thresher.retry])
@pytest.mark.parametrize(
    ("reply", "remedy", "name"),
    [
        (redirect("/c/stool", 301), {"match": "/[pc]/"}, "Stool"),
        ("<h1>Service unavailable</h1>", {"error_if": False}, "Service unavailable"),
    ],
)
def test_the_remedy_gets_the_row(project, site, reply, remedy, name, read):
    shop = Shop(project, site)
    site["/p/1"], site["/c/stool"] = reply, "<h1>Stool</h1>"
    assert shop.run() == "partial"
    shop.define(remedy)
    assert (read(shop.source).status, shop.names) == ("ok", NAMES | {"A1": name})


def test_an_error_in_json_does_not_blank_optional_fields(project, site):
    fields = {"fields": {"name": {"json": "name", "required": False}}}
    shop = Shop(project, site, fields, required=False)
    site.pages |= {shop.links[sku]: json.dumps({"name": name}) for sku, name in NAMES.items()}
    shop.run()
    site["/p/1"] = json.dumps({"error": "no data"})
    assert (shop.run(), shop.names) == ("partial", NAMES)
    shop.define(fields | {"empty_if": {"json": "error"}})
    assert (shop.run(), shop.names) == ("ok", NAMES | {"A1": None})
