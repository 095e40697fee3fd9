"""A pool of real proxies: the load spreads, and one that is dead or blocked costs no page."""

import signal
from itertools import pairwise

import pytest

import thresher
from thresher.home import Home
from thresher.ops.monitoring.metrics import fleet_metrics

from support import chromium
from support.certificates import Certificate
from support.console import Console
from support.forward_proxies import PASSWORD, health, states, through_the_pool
from support.project import SHOP_PAGES
from support.servers import free_port
from support.site import Reply, in_turn, links, product
from support.tunnel import as_a_proxy

LEVELS = ["http", "impersonate", "browser"]


def peers(site):
    return {request.peer for request in site.seen}


def refusing(site, addresses, refusal=403):
    """Have the site refuse these addresses everything."""
    pages = dict(site.pages) | {"*": 404}
    for path, page in pages.items():
        site[path] = lambda request, page=page: refusal if request.peer in addresses else page


@pytest.mark.parametrize("level", LEVELS)
def test_every_level_goes_through_each_kind_with_tls_and_the_guard(
    project, new_pool, new_site, level, monkeypatch
):
    if level == "browser":
        chromium.require()
        monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    pool, company = new_pool("http", "socks5", "socks5h", "http"), Certificate()
    pool[3].stop()
    me = Certificate(company, "me.example")
    (project.folder / "ca.pem").write_bytes(company.pem)
    (project.folder / "me.pem").write_bytes(me.pem + me.key_bytes())
    plain, inner = new_site(), new_site()
    secure = new_site(tls=Certificate(company, "127.0.0.1").server(clients=company))
    for name, site in (("plain", plain), ("secure", secure)):
        paths = [f"/p/{name}{number}" for number in range(4)]
        site["/"] = links(*paths, *(f"{inner.url}{path}" for path in paths[:2]))
        site.pages |= {path: product(path) + "</html>" for path in paths}
    fetch = {"levels": [level], "tls": {"ca": "ca.pem", "cert": "me.pem"}, "concurrency": 1}
    start = [f"{plain.url}/", f"{secure.url}/"]
    thresher.run(through_the_pool(project, plain, fetch, start=start, hosts=["*"]))
    assert len(project.prices()) == 8
    assert peers(plain) == peers(secure) == {proxy.address for proxy in pool[:3]}
    assert [letter["reason"][:14] for letter in project.dead()] == ["address guard:"] * 4
    assert (inner.seen, states(project, pool)) == ([], ["healthy"] * 3 + ["dead"])


def test_a_client_certificate_passes_through_a_proxy_that_has_tls_itself(
    project, new_site, new_tls_site
):
    company = Certificate()
    me = Certificate(company, "me.example")
    (project.folder / "ca.pem").write_bytes(company.pem)
    (project.folder / "me.pem").write_bytes(me.pem + me.key_bytes())
    site = new_site(tls=Certificate(company, "127.0.0.1").server(clients=company))
    site.stock(1)
    proxy = as_a_proxy(new_tls_site(), site)
    for level in LEVELS[:2]:
        fetch = {"proxy": proxy.url, "levels": [level], "tls": {"ca": "ca.pem", "cert": "me.pem"}}
        thresher.run(project.source(site, level, fetch))
        assert (project.prices(level), set(proxy.paths)) == ({"S1": "1.00"}, {site.host})
        proxy.seen.clear()


def test_each_kind_of_dead_proxy_rests_and_costs_no_page(
    project, site, new_site, new_pool, monkeypatch
):
    good, hanging, *locked = new_pool("socks5", "http", "http", "socks5")
    hanging.process.send_signal(signal.SIGSTOP)
    gateway, overloaded = new_site(), new_site()
    gateway["*"], overloaded["*"] = Reply(product("WRONG"), 502), Reply(product("WRONG"), 503)
    dead = [
        f"http://127.0.0.1:{free_port()}",
        f"socks5://127.0.0.1:{free_port()}",
        *(proxy.with_password("the-wrong-one") for proxy in locked),
        hanging.url,
        gateway.url,
        overloaded.url,
    ]
    monkeypatch.setenv("PROXIES", ", ".join([*dead, good.url]))
    site.stock(12)
    fetch = {"timeout": "6s", "robots": False, "levels": ["http", "impersonate"], "backoff": "1m"}
    summary = thresher.run(through_the_pool(project, site, fetch))
    assert (summary.status, len(project.prices()), project.dead()) == ("ok", 12, [])
    assert (peers(site), len(site.seen)) == ({good.address}, 13)
    found = health(project)
    assert found.pop(good.name)["state"] == "healthy"
    assert [(row["state"], bool(row["until"])) for row in found.values()] == [("dead", True)] * 7
    assert all("user and password" in found[proxy.name]["reason"] for proxy in locked)
    assert project.sql("SELECT DISTINCT status FROM thresher_captures") == [(200,)]
    assert project.sql("SELECT DISTINCT level FROM thresher_attempts") == [("http",)]
    assert project.sql("SELECT strikes, reason FROM thresher_hosts") == [(0, None)]

    with Home.find().open() as database, database.read() as conn:
        metrics = {family.name: family.samples for family in fleet_metrics(conn, 10)}
    up = {sample.labels["proxy"]: sample.value for sample in metrics["thresher_proxy_up"]}
    assert up == dict.fromkeys(found, 0) | {good.name: 1}
    with Console() as console:
        served, page = (console.admin.get(path) for path in ("/api/admin/hosts", "/hosts"))
    assert [row["proxy"] for row in served.json()["proxies"]] == [*health(project)]
    assert good.name in page.text and "cannot connect to the proxy" in page.text
    shown = project.cli("hosts").stdout + str(metrics) + page.text
    stored = b"".join(path.read_bytes() for path in project.home.rglob("*") if path.is_file())
    for password in (PASSWORD, "the-wrong-one"):
        assert password not in shown and password.encode() not in stored


@pytest.mark.parametrize("refusal", [403, "<html><body><p class=wall>Go away</p></body></html>"])
def test_a_blocked_proxy_rests_within_the_pace(project, site, pool, refusal):
    site.stock(8)
    site["/robots.txt"] = "User-agent: *\nDisallow: /p/8"
    if refusal == 403:
        refusing(site, {pool[0].address})
    else:
        robots = site.pages["/robots.txt"]
        refusing(site, {pool[0].address}, refusal)
        site["/robots.txt"] = robots
    fields = {"sku": ".sku", "price": {"css": ".price", "type": "decimal"}}
    pages = {
        "product": {
            "match": "/p/",
            "blocked_if": ".wall",
            "record": {"key": "sku", "fields": fields},
        },
        "listing": {"follow": "a", "blocked_if": ".wall"},
    }
    fetch = {"rate": "10/s", "levels": ["http", "impersonate"], "backoff": "1m"}
    summary = thresher.run(through_the_pool(project, site, fetch, pages=pages))
    assert (summary.status, len(project.prices()), project.dead()) == ("ok", 7, [])
    assert states(project, pool) == ["blocked", "healthy", "healthy"]
    assert health(project)[pool[0].name]["blocked_by"] == [site.host]
    assert project.sql("SELECT DISTINCT level FROM thresher_attempts WHERE status > 0") == [
        ("http",)
    ]
    times = [request.at for request in site.seen]
    assert times[-1] - times[0] >= 0.06 * (len(times) - 1)  # the site may note one late


@pytest.mark.parametrize("robots", [True, False])
def test_a_proxy_that_answers_500_costs_no_page(
    project, site, new_site, new_pool, monkeypatch, robots
):
    [good], broken = new_pool("http"), new_site()
    broken["*"] = 500
    site.stock(4)
    monkeypatch.setenv("PROXIES", f"{broken.url} {good.url}")
    assert thresher.run(through_the_pool(project, site, {"robots": robots})).status == "ok"
    assert (len(project.prices()), health(project)[broken.url]["state"]) == (4, "dead")


def test_requests_with_a_body_take_turns_too(project, site, pool):
    site["/"] = "<html><body><ul><li>1<li>2<li>3<li>4<li>5<li>6</ul></body></html>"
    site["/p/item"] = lambda request: product(request.body.decode())
    follow = {"each": "li", "vars": {"id": {}}, "request": {"url": "/p/item", "json": ["{id}"]}}
    pages = SHOP_PAGES | {"listing": {"follow": follow}}
    assert thresher.run(through_the_pool(project, site, pages=pages)).tables == {"shop": 6}
    assert {seen.peer for seen in site.seen if seen.body} == {proxy.address for proxy in pool}


def test_a_lone_proxy_is_no_line_of_the_hosts_json(project, site, new_pool):
    [proxy] = new_pool("http")
    site.stock(1)
    thresher.run(through_the_pool(project, site))
    assert (project.json("hosts"), proxy.name in project.cli("hosts").stdout) == ([], True)


def test_a_rested_proxy_is_tried_again(project, site, pool):
    site.stock(6)
    source = through_the_pool(project, site, {"backoff": "1m"})
    pool[1].stop()
    thresher.run(source)
    pool[1].start()
    thresher.run(source)
    assert pool[1].address not in peers(site)
    project.sql("UPDATE thresher_proxies SET resting_until = 1")
    thresher.run(source)
    assert (pool[1].address in peers(site), states(project, pool)) == (True, ["healthy"] * 3)


def test_what_fails_through_every_proxy_is_the_pages_own_failure(project, site, pool):
    site.stock(9)
    site["/p/1"], site["/p/2"], site["/p/3"] = 403, 502, lambda request: None
    summary = thresher.run(through_the_pool(project, site))
    assert (summary.status, len(project.prices()), len(project.dead())) == ("partial", 6, 3)
    assert site.paths.count("/p/1") <= 3
    assert states(project, pool) == ["healthy"] * 3


def test_a_429_slows_the_host_whatever_the_proxy(project, site, pool):
    site.stock(2)
    site["/p/1"] = in_turn(Reply("", 429, {"Retry-After": "1"}), product("S1"))
    thresher.run(through_the_pool(project, site, {"concurrency": 1}))
    [(refused, then)] = [pair for pair in pairwise(site.seen) if pair[0].status == 429]
    assert then.at - refused.at >= 0.9 and len(project.prices()) == 2
    assert refused.peer not in {request.peer for request in site.seen if request.at > refused.at}


def test_if_no_proxy_reaches_a_site_both_are_named_and_none_rests(project, site, pool):
    start = f"http://127.0.0.1:{free_port()}/"
    [why] = thresher.run(through_the_pool(project, site, start=start)).gave_up.values()
    assert "If the site is up, check `fetch.proxy`" in why
    assert states(project, pool) == ["healthy"] * 3


def test_with_every_proxy_dead_the_run_says_so_and_removes_nothing(project, site, pool):
    site.stock(3)
    source = through_the_pool(project, site, {"retries": 1})
    thresher.run(source)
    for proxy in pool:
        proxy.stop()
    site.seen.clear()
    [summary] = project.json("run", source, code=1)
    assert "no proxy works" in (why := summary["gave_up"][site.host]) and "`fetch.proxy`" in why
    assert (len(project.prices()), project.dead(), site.seen) == (3, [], [])
    pool[2].start()
    assert thresher.run(source).status == "ok"
