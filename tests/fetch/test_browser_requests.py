"""A page's own requests, in a real Chromium: which it is not whole without, and their size."""

import pytest
from yarl import URL

from thresher.fetch.cookies import Cookies
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.browser import completeness, interception, level, visit

from support.chromium import Browsing, reading, script, slowly
from support.site import Reply, drip, in_turn, raw

JSON = {"Content-Type": "application/json"}
JAVASCRIPT = {"Content-Type": "text/javascript"}
OPEN = {"Access-Control-Allow-Origin": "*"}
REMEDY = ". If the page is whole without it, list it in fetch.browser.ignore"


@pytest.fixture(scope="module")
def browser(services):
    with Browsing(ignore="/poll") as browsing:
        yield browsing


@pytest.fixture(autouse=True)
def no_wait_for_other_sites(monkeypatch):
    monkeypatch.setattr(completeness, "BUSY_SECONDS", 0)


def asking(*urls):
    """A row, and one more from each URL in turn."""
    code = (
        f"(async () => {{ for (const to of {list(urls)}) show(await (await fetch(to)).text()) }})()"
    )
    return script(code, "<p>first</p>")


def test_the_sites_requests_are_waited_for(browser, site):
    site["/"] = asking("/1", "/2", "/3")
    site["/1"], site["/2"], site["/3"] = slowly("a", 1), "b", slowly("last", 0.4)
    answer = browser.get(site.url, until="first")
    assert (b"<p>last" in answer.body, answer.unfinished) == (True, None)


@pytest.mark.parametrize(
    ("page", "reply", "fault"),
    [
        (asking("/rest?key=1"), 503, "answered HTTP 503"),
        (asking("/rest"), raw(b""), "failed"),
        ("<p>first</p><script src=/rest></script>", 500, "answered HTTP 500"),
    ],
    ids=["status", "network", "script"],
)
def test_a_request_to_the_site_that_fails(browser, site, page, reply, fault):
    site["/"], site["/rest"] = page, reply
    assert browser.get(site.url, until="first").unfinished == f"{site.url}/rest {fault}{REMEDY}"


def test_a_request_to_the_site_that_never_ends(browser, site):
    site["/"], site["/rest"] = asking("/rest"), drip(site)
    answer = browser.get(site.url, until="first", times_out=lambda visit: visit.network.calls)
    assert answer.unfinished == f"{site.url}/rest got no answer in time{REMEDY}"


def test_a_host_that_the_source_names_is_part_of_the_site(browser, site, new_site):
    api = new_site("127.0.0.2")
    site["/"], api["/rest"] = asking(f"{api.url}/rest"), Reply("", 503, OPEN)
    assert browser.get(site.url, until="first").unfinished is None
    browser.named.append(api)
    assert "HTTP 503" in browser.get(site.url, until="first").unfinished


@pytest.mark.services
def test_subdomains_are_the_site_and_share_its_cookies(site, monkeypatch, tmp_path):
    async def the_site(guard_proxy):
        return site.url

    async def visit_with_a_jar(browser):
        jar = Cookies(tmp_path / "key")
        jar.receive(URL(www), ["all=1; Domain=shop.test", "own=1", "deep=1; Path=/deep"])
        answer = await browser.send(www, until="first", jar=jar.all, keep_cookies=jar.update)
        return answer, jar.for_url(URL(api)), len(jar.take_unsaved())

    monkeypatch.setattr(level.GuardProxy, "open", the_site)
    www, api = "http://www.shop.test/", "http://api.shop.test/"
    site[www] = f"<p>first</p><script src={api}></script>"
    site[api] = Reply("", 503, JAVASCRIPT | {"Set-Cookie": "all=2; Domain=shop.test"})
    with Browsing() as browser:
        answer, cookies, saved = browser.run(visit_with_a_jar(browser))
    sent = [sorted(request.headers["Cookie"].split("; ")) for request in site.seen]
    assert (sent, cookies, saved) == ([["all=1", "own=1"], ["all=1"]], (("all", "2"),), 3)
    assert answer.unfinished.startswith(api)


@pytest.mark.parametrize(
    "code", ["new WebSocket('ws://{}/rows')", "fetch('//{}/rows', {{credentials: 'include'}})"]
)
def test_a_request_that_cannot_lose_the_sources_cookies(browser, site, new_site, monkeypatch, code):
    monkeypatch.setattr(interception, "CHANGES_COOKIES_SINCE", 10_000)
    other = new_site()
    site["/"] = script(
        f"{code.format(other.host)}; new WebSocket('ws://{site.host}/own').onclose = show"
    )
    answer = browser.get(site.url, until="<p>[", cookies={"member": "1"})
    assert f"{other.host}/rows was not asked for" in answer.unfinished
    assert (other.seen, site.seen[-1].headers["Cookie"]) == ([], "member=1")


def test_a_workers_request_loses_the_sources_cookies(browser, site, new_site):
    other = new_site()
    code = f"fetch('{other.url}', {{mode: 'no-cors', credentials: 'include'}})"
    site["/work.js"] = Reply(f"{code}.then(() => postMessage(1))", 200, JAVASCRIPT)
    site["/"] = script("new Worker('/work.js').onmessage = show")
    browser.get(site.url, until="<p>[", cookies={"member": "1"})
    assert [request.headers["Cookie"] or "" for request in other.seen] == [""]


def test_what_a_healthy_page_does_is_no_fault(browser, site, new_site):
    tracker = new_site("127.0.0.2")
    site["/"] = script(
        "fetch('/basket'); fetch('/poll'); fetch('/poll/broken'); new EventSource('/events');"
        "fetch('/events'); navigator.sendBeacon('/beacon'); fetch('/unread'); fetch('/empty');"
        f"fetch('{tracker.url}/slow'); fetch('/shaky').then(() => fetch('/shaky'));"
        "const stop = new AbortController; fetch('/slow', stop); stop.abort()",
        "<p>first</p><script src=/removed.js></script>",
    )
    site["/basket"], site["/beacon"], site["/poll/broken"], site["/empty"] = 401, 500, 500, 204
    site["/poll"] = site["/slow"] = tracker["/slow"] = drip(site)
    site["/events"] = drip(site, b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
    site["/shaky"] = in_turn(503, "fine")
    site["/unread"] = Reply("{}", 200, {"Cache-Control": "no-store"})
    assert browser.get(site.url, until="first").unfinished is None


def test_a_response_that_is_lost_leaves_the_page_unfinished(browser, site):
    site["/"] = script("fetch('/poll/good'); fetch('/poll/' + location.search.slice(1))")
    site["/poll/good"], site["/poll/cut"] = (
        "[1]",
        raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n["),
    )
    for name, fault in {"absent": "answered HTTP 404", "cut": "failed"}.items():
        answer = browser.get(f"{site.url}/?{name}", page=reading("/poll/"))
        assert answer.unfinished == f"{site.url}/poll/{name} {fault}"


def test_data_is_held_to_max_size_and_scripts_to_more(browser, site, monkeypatch):
    site["/data"], site["/code"] = asking("/big"), "<p>first</p><script src=/big></script>"
    site["/big"] = " " * 300_000
    with pytest.raises(FetchError, match="/big is over the limit of 100,000 bytes"):
        browser.get(f"{site.url}/data", until="first", max_size=100_000)
    assert browser.get(f"{site.url}/code", until="first", max_size=100_000).unfinished is None
    monkeypatch.setattr(visit, "EXTRA_BYTES", 100_000)
    with pytest.raises(FetchError, match="all that the page loads is over the limit of 200,000"):
        browser.get(f"{site.url}/code", until="first", max_size=100_000)


@pytest.mark.parametrize("path", ["/endless", "/growing", "/asking"])
def test_max_size(browser, site, path):
    def endless(request):
        request.socket.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n")
        while not site.closed.is_set():
            request.socket.sendall(b"x" * 10_000)

    site["/endless"], site["/asking"] = endless, script("fetch('/endless')")
    site["/growing"] = script("show('x '.repeat(60000))")
    with pytest.raises(FetchError) as error:
        browser.get(site.url + path, max_size=100_000, page=reading("/endless"))
    assert error.value.reason == "the page is over max_size (100,000 bytes)"
    assert not error.value.may_pass


@pytest.mark.parametrize("way", ["intercept_with_devtools", "intercept_with_routes"])
def test_responses_are_kept_in_the_order_of_asking(browser, site, way, monkeypatch):
    monkeypatch.setattr(level, "intercept_with_devtools", getattr(level, way))
    site["/"] = script(
        "for (const to of ['/api/1', '/api/2', '/other']) fetch(to).then(r => r.text()).then(show)"
    )
    site["/api/1"], site["/api/2"] = slowly(Reply('["é"]', 200, JSON)), Reply("[2]", 200, JSON)
    site["/other"] = "[3]"
    answer = browser.get(site.url, page=reading(r"/api/\d"))
    assert answer.responses == ((f"{site.url}/api/1", '["é"]'), (f"{site.url}/api/2", "[2]"))
    assert ('<p>["é"]' in answer.body.decode(), answer.unfinished) == (True, None)


def test_a_429_to_the_pages_own_request_is_the_pages(browser, site):
    site["/"], site["/api"] = script("fetch('/api')"), Reply("", 429, {"Retry-After": "7"})
    answer = browser.get(site.url)
    assert (answer.status, answer.headers) == (429, (("Retry-After", "7"),))
