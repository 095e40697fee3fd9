"""Cookies go where RFC 6265 sends them, which Chromium confirms for each case."""

import asyncio

import pytest
from yarl import URL

import thresher
from thresher.fetch.cookies import CookieJar, parse_set_cookie
from thresher.fetch.levels.browser.process import BrowserProcess

from support import chromium
from support.site import Reply, links, product, raw

SHOP, PAST, FUTURE = "http://www.shop.co.uk", "1970 00:00:01 GMT", "2999 10:00:00 GMT"
ADDRESS = "http://127.0.0.2/"
# Where the headers are set, the headers, where the next request goes, and what it is sent.
CASES = [
    (f"{SHOP}/", ["a=1; Domain=co.uk", "b=1; Domain=.uk"], "http://other.co.uk/", ""),
    (f"{SHOP}/", ["a=1; Domain=co.uk", "b=1; Domain=other.co.uk"], f"{SHOP}/x", ""),
    ("http://ann.github.io/", ["a=1; Domain=github.io"], "http://bob.github.io/", ""),
    ("http://github.io/", ["a=1; Domain=github.io"], "http://bob.github.io/", ""),
    ("http://github.io/", ["a=1; Domain=github.io"], "http://github.io/x", "a=1"),
    (f"{SHOP}/", ["a=1; Domain=.SHOP.co.uk", "b=1"], "http://api.shop.co.uk/", "a=1"),
    (f"{SHOP}/", ["a=1; Domain=hop.co.uk"], "http://hop.co.uk/", ""),
    ("http://shop.co.uk/", ["a=1"], f"{SHOP}/", ""),
    (ADDRESS, ["a=1; Domain=0.0.2", "b=1; Domain=127.0.0.2"], f"{ADDRESS}x", "b=1"),
    (f"{SHOP}/", ["id=top; Path=/", "id=deep; Path=/p"], f"{SHOP}/p/1", "id=deep; id=top"),
    (f"{SHOP}/", ["id=own", "id=all; Domain=shop.co.uk"], f"{SHOP}/x", "id=own; id=all"),
    (f"{SHOP}/", ["a=1; Path=/p", "b=1; Path=/p/"], f"{SHOP}/p", "a=1"),
    (f"{SHOP}/", ["a=1; Path=/p", "b=1; Path=/P"], f"{SHOP}/page", ""),
    (f"{SHOP}/a/b", ["a=1", "b=1; Path=b", "c=1; Path=/"], f"{SHOP}/x", "c=1"),
    (f"{SHOP}/caf%C3%A9/", ["a=1; Path=/caf%C3%A9"], f"{SHOP}/caf%C3%A9/x", "a=1"),
    (f"{SHOP}/", ["a=1", f"a=; Expires=Thu, 01-Jan-{PAST}", "b=1; Max-Age=-1"], f"{SHOP}/x", ""),
    (f"{SHOP}/", [f"a=1; Max-Age=99; Expires=Thu, 01 Jan {PAST}"], f"{SHOP}/x", "a=1"),
    (f"{SHOP}/", [f"a=1; Expires=Tue, 01-Jan-{FUTURE}", "b=1; Expires=0"], f"{SHOP}/x", "a=1; b=1"),
    (f"{SHOP}/", ["a=1; Max-Age=" + "9" * 400, "b=1; Max-Age=soon"], f"{SHOP}/x", "a=1; b=1"),
    (f"{SHOP}/", ['c[0] = "x y,z" ; new; A=b', "path=2"], f"{SHOP}/x", 'c[0]="x y,z"; path=2'),
    (f"{SHOP}/", ["a=1; Secure", "long=" + "x" * 4096], f"{SHOP}/x", ""),
]  # fmt: skip


def sent(jar, url):
    return "; ".join(map("=".join, jar.for_url(URL(url, encoded=True))))


def filled(url, headers):
    jar = CookieJar()
    for cookie in filter(
        None, (parse_set_cookie(URL(url, encoded=True), item) for item in headers)
    ):
        jar.add(cookie)
    return jar


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_what_is_sent(case):
    first, headers, second, expected = case
    assert sent(filled(first, headers), second) == expected


@pytest.mark.services
def test_chromium_sends_the_same(site):
    async def visit(browser, first, headers, second):
        lines = "".join(f"Set-Cookie: {header}\r\n" for header in headers)
        site[first] = raw(f"HTTP/1.1 200 OK\r\n{lines}Content-Length: 2\r\n\r\nok".encode())
        site[second] = "ok"
        page = await browser.new_page(proxy={"server": site.url})  # which answers for every name
        await page.goto(first)
        await page.goto(second)
        await page.close()
        return [request for request in site.seen if request.path == second][-1].headers.get(
            "Cookie", ""
        )

    async def visit_all():
        running = BrowserProcess("chromium")
        try:
            await running.launch()
            return [await visit(running.browser, *case[:3]) for case in CASES]
        finally:
            await running.end()

    chromium.require()
    assert asyncio.run(visit_all()) == [expected for *_, expected in CASES]


def test_a_new_cookie_on_every_page_keeps_the_header_short_and_the_login():
    trackers = [f"seen{number}={'x' * 60}" for number in range(1000)]
    header = sent(filled(SHOP, ["login=1; HttpOnly", *trackers]), SHOP)
    assert len(header) < 8000 and header.startswith("login=1;") and "seen999=" in header


def test_a_login_in_several_large_cookies_is_sent_whole():
    parts = [f"part{number}={'x' * 4000}" for number in range(4)]
    assert sent(filled(SHOP, parts), SHOP) == "; ".join(parts)


@pytest.mark.parametrize("levels", [["http"], ["impersonate"]])
def test_a_run_sends_two_cookies_of_one_name(project, site, levels):
    both = {"Set-Cookie": "id=top; Path=/", "set-cookie": "id=deep; Path=/p"}
    site["/"], site["/p/1"] = Reply(links("/p/1"), headers=both), product("S1")
    thresher.run(project.source(site, fetch={"levels": levels}))
    assert site.requests[-1].headers["Cookie"] == "id=deep; id=top"
