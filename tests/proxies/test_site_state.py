"""A site's state and a login survive a pool, and no cookie is seen from two addresses."""

import threading
from collections import defaultdict
from itertools import count
from urllib.parse import parse_qsl

import psutil
import pytest

import thresher
from thresher.api import scheduling

from support.fleet import Fleet
from support.forward_proxies import states, through_the_pool
from support.project import SHOP_PAGES, wait_until
from support.site import Reply, links, product, redirect

PRODUCTS = 30
IN_EUROS = {f"S{number}": "2.00" for number in range(PRODUCTS)}
FORM = "<form method=post><input name=user><input type=password name=password></form>"


class Shop:
    """It keeps each visitor's currency on the server, and gives dollars to one who chose none."""

    def __init__(self, site, needs_login=False):
        self.visitors, self.addresses = defaultdict(dict), defaultdict(set)
        self.needs_login, self.logins, self.blocked = needs_login, [], set()
        self.sold, self.on_product = count(1), lambda number, request: None
        self._ids = count()
        site["*"], site["/robots.txt"] = self.answer, 404

    def answer(self, request):
        known = (request.headers["Cookie"] or "").removeprefix("sid=")
        sid = known or f"v{next(self._ids)}"
        self.addresses[sid].add(request.peer)
        if request.path.startswith("/p/"):
            self.on_product(next(self.sold), request)
        if request.peer in self.blocked:
            return 403
        reply = self.page(request, self.visitors[sid], sid)
        reply = Reply(reply) if isinstance(reply, str) else reply
        reply.headers |= {} if known else {"Set-Cookie": f"sid={sid}; Path=/"}
        return reply

    def page(self, request, visitor, sid):
        if request.path == "/login":
            if request.method == "GET":
                return redirect("/") if "user" in visitor else FORM
            visitor["user"] = self.logins.append(request.peer) or "ann"
            return links("/")
        if self.needs_login and "user" not in visitor:
            return redirect("/login")
        if request.path == "/euros":
            visitor["price"] = "2.00"
            return "<html><body><p>Prices are now in euros.</p></body></html>"
        if request.path.startswith("/p/"):
            return product(f"S{request.path[3:]}", visitor.get("price", "1.00"))
        return links(*(f"/p/{number}" for number in range(PRODUCTS)))

    def block_at(self, at):
        self.on_product = lambda number, request: number == at and self.blocked.add(request.peer)

    @property
    def cookies_stayed(self):
        return all(len(addresses) == 1 for addresses in self.addresses.values())


def in_euros(project, site, fetch=None, **keys):
    """The currency is chosen by a page that leads to no other, and sets no cookie."""
    start = [f"{site.url}{path}" for path in ("/", "/euros")]
    pages = {"euros": {"match": "/euros", "priority": 9}, **SHOP_PAGES}
    fetch = {"concurrency": 1, "backoff": "1m", **(fetch or {})}
    return through_the_pool(project, site, fetch, start=start, pages=pages, **keys)


def signing_in(site):
    return {"url": f"{site.url}/login", "fill": {"user": "ann", "password": "open sesame"}}


def test_pages_spread_only_to_sessions_that_have_the_state(project, site, pool):
    shop = Shop(site)
    assert thresher.run(in_euros(project, site)).status == "ok"
    assert (project.prices(), shop.cookies_stayed) == (IN_EUROS, True)
    served = {request.peer for request in site.seen if request.path.startswith("/p/")}
    assert served == {proxy.address for proxy in pool}
    assert len(site.requests) == PRODUCTS + 2 * len(pool)


def test_a_login_stays_with_its_proxy_until_that_is_blocked(project, site, pool):
    shop = Shop(site, needs_login=True)
    shop.block_at(10)
    assert thresher.run(in_euros(project, site, login=signing_in(site))).status == "ok"
    assert (project.prices(), shop.cookies_stayed) == (IN_EUROS, True)
    assert shop.logins == [pool[0].address, pool[1].address]
    assert states(project, pool) == ["blocked", "healthy", "unused"]


def test_a_forbidden_page_costs_no_further_login(project, site, pool):
    shop = Shop(site, needs_login=True)
    site["/p/7"] = 403
    thresher.run(in_euros(project, site, login=signing_in(site)))
    assert (len(project.prices()), len(project.dead()), len(shop.logins)) == (PRODUCTS - 1, 1, 1)


def test_a_login_page_that_one_proxy_is_refused_is_asked_of_another(project, site, pool):
    shop = Shop(site, needs_login=True)
    shop.blocked.add(pool[0].address)
    pool[1].stop()
    assert thresher.run(in_euros(project, site, login=signing_in(site))).status == "ok"
    assert (project.prices(), shop.logins) == (IN_EUROS, [pool[2].address])


def test_state_that_was_set_midway_through_a_long_crawl_is_made_again(project, site, pool):
    class Trail(Shop):
        """Every page sets a cookie, and a page off the twentieth chooses the currency."""

        def page(self, request, visitor, sid):
            if not request.path.startswith("/c/"):
                return super().page(request, visitor, sid)
            at = int(request.path[3:])
            onward = links(f"/c/{at + 1}", *["/euros"] * (at == 20)) if at < 40 else links("/")
            return Reply(onward, headers={"Set-Cookie": f"seen={at}; Path=/c"} if at else {})

        def answer(self, request):
            cookie = request.headers["Cookie"] or ""
            del request.headers["Cookie"]
            request.headers["Cookie"] = cookie.rpartition("; ")[2]
            return super().answer(request)

    shop = Trail(site)
    shop.block_at(10)
    source = through_the_pool(project, site, {"concurrency": 1}, start=f"{site.url}/c/0")
    assert (thresher.run(source).status, project.prices()) == ("ok", IN_EUROS)


def test_a_token_is_renewed_in_the_session_that_takes_over(project, site, pool):
    class Search(Shop):
        def page(self, request, visitor, sid):
            if request.method == "GET":
                rows = "".join(f"<li>{number}</li>" for number in range(PRODUCTS))
                return f"<html><body><input name=csrf value=for-{sid}><ul>{rows}</ul></body></html>"
            sent = dict(parse_qsl(request.body.decode()))
            return product(f"S{sent['id']}", "2.00" if sent["csrf"] == f"for-{sid}" else "0")

    shop = Search(site)
    shop.block_at(10)
    variables = {"id": {"xpath": "."}, "csrf": {"css": "input", "attr": "value", "from": "page"}}
    request = {"url": "/p/item", "form": {"id": "{id}", "csrf": "{csrf}"}, "page": "product"}
    follow = {"each": "li", "vars": variables, "request": request}
    pages = {"product": SHOP_PAGES["product"], "listing": {"follow": follow}}
    assert thresher.run(through_the_pool(project, site, pages=pages)).status == "ok"
    assert (project.prices(), shop.cookies_stayed, len(shop.blocked)) == (IN_EUROS, True, 1)


@pytest.mark.parametrize("track", [True, False], ids=["while all is well", "after a failover"])
def test_a_token_with_an_unusual_name_costs_no_page(project, site, pool, track):
    class Signed(Shop):
        def page(self, request, visitor, sid):
            path, _, token = request.path.partition("?k=")
            if token:
                return product(f"S{path[3:]}", "2.00") if token == sid else Reply(status=400)
            rows = "".join(f"<li>{number}</li>" for number in range(PRODUCTS))
            return f"<html><body><b>{sid}</b><ul>{rows}</ul></body></html>"

    Signed(site).block_at(0 if track else 10)
    variables = {"id": {}, "k": {"css": "b", "from": "page", "track": track}}
    follow = {"each": "li", "vars": variables, "request": "/p/{id}?k={k}"}
    source = through_the_pool(project, site, pages=SHOP_PAGES | {"listing": {"follow": follow}})
    assert (thresher.run(source).status, project.prices()) == ("ok", IN_EUROS)


def test_a_bad_request_in_every_session_rests_no_proxy(project, site, pool):
    Shop(site)
    site.pages |= {f"/p/{number}": 400 for number in range(20, 24)}
    thresher.run(in_euros(project, site))
    assert (len(project.dead()), states(project, pool)) == (4, ["healthy"] * 3)


def test_paging_by_postbacks_goes_on_in_the_session_that_takes_over(project, site, pool):
    class Grid(Shop):
        def page(self, request, visitor, sid):
            state = dict(parse_qsl(request.body.decode())).get("__VIEWSTATE", f"{sid}-0")
            owner, page = state.split("-")[0], int(state.split("-")[1]) + 1
            form = f"<input type=hidden name=__VIEWSTATE value={sid}-{page}>"
            form += """<a href="javascript:__doPostBack('on','')">Next</a>""" * (page < 5)
            shown = f"<html><body><form method=post><h1>S{page}</h1>{form}</form></body></html>"
            return shown if owner == sid else Reply(status=500)

    Grid(site).block_at(3)
    pages = {"grid": {"paginate": {"next": "a"}, "record": {"key": "sku", "fields": {"sku": "h1"}}}}
    summary = thresher.run(through_the_pool(project, site, start=f"{site.url}/p/", pages=pages))
    assert (summary.status, summary.tables) == ("ok", {"shop": 5})


def test_state_from_another_host_of_the_site_is_made_again(project, site, new_site, pool):
    shop, other = Shop(site), new_site()  # cookies do not tell ports apart
    other["*"], other["/robots.txt"] = shop.answer, 404
    site["/euros"] = lambda request: Reply(
        links(*(f"{other.url}/p/{number}" for number in range(PRODUCTS))),
        headers=shop.answer(request).headers,
    )
    shop.block_at(10)
    source = through_the_pool(project, site, start=f"{site.url}/euros", hosts=[other.host])
    assert thresher.run(source).status == "ok"
    assert (project.prices(), shop.cookies_stayed, len(shop.blocked)) == (IN_EUROS, True, 1)


@pytest.mark.parametrize("left", [[2, 1, 0], [2]], ids=["in another order", "replaced"])
def test_a_resumed_run_keeps_each_cookie_with_its_proxy(
    project, site, pool, each_database, monkeypatch, left
):
    shop, gate = Shop(site, needs_login=True), threading.Event()
    shop.on_product = lambda number, request: number == 15 and gate.wait(60)
    source = in_euros(project, site, login=signing_in(site))
    process = project.start("run", source)
    wait_until(lambda: "/p/14" in site.paths)
    wait_until(lambda: len(project.sql("SELECT id FROM thresher_jobs WHERE outcome > ''")) > 10)
    for one in (*psutil.Process(process.pid).children(recursive=True), process):
        one.kill()
    process.communicate()
    gate.set()
    monkeypatch.setenv("PROXIES", " ".join(pool[number].url for number in left))
    assert (thresher.run(source).run, project.prices(), shop.cookies_stayed) == (1, IN_EUROS, True)
    assert shop.logins == [pool[0].address, *[pool[2].address] * (0 not in left)]


def test_another_machine_carries_on_in_the_same_session(project, site, pool, on_postgres):
    shop, gate, fleet = Shop(site, needs_login=True), threading.Event(), Fleet(project.folder)
    shop.blocked.add(pool[0].address)
    shop.on_product = lambda number, request: number == 15 and gate.wait(60)
    scheduling.add(in_euros(project, site, login=signing_in(site)))
    key = {"THRESHER_SECRET_KEY": "the same on every machine of the fleet"}
    try:
        first = fleet.start(**key)
        thresher.enqueue("shop")
        wait_until(lambda: "/p/14" in site.paths)
        fleet.start(PROXIES=" ".join(proxy.url for proxy in reversed(pool)), **key)
        first.kill()
        gate.set()
        assert fleet.wait_for_the_end().status == "ok"
    finally:
        fleet.close()
    assert (project.prices(), shop.cookies_stayed) == (IN_EUROS, True)
    assert shop.logins == [pool[1].address]
