import thresher
from thresher.model import limits

from support.project import SHOP_PAGES, counts
from support.site import links, product, raw, redirect


def test_a_redirect_to_itself_with_a_cookie_is_followed(project, site):
    def needs_cookie(request):
        if "seen=1" in request.headers.get("Cookie", ""):
            return product(request.path)
        return redirect(request.path, **{"Set-Cookie": "seen=1; Path=/"})

    site.stock(6)
    site.pages |= {f"/p/{number}": needs_cookie for number in range(1, 7)}
    for _ in range(2):
        summary = thresher.run(project.source(site))
        assert (summary.status, summary.records.removed, len(project.prices())) == ("ok", 0, 6)


def test_every_redirect_ends_at_a_page_or_in_a_dead_letter(project, site, reasons):
    bad = {
        "/p/self": redirect("/p/self"),
        "/p/ping": redirect("/p/pong"),
        "/p/pong": redirect("/p/ping"),
        "/p/on": lambda request: redirect(f"/p/on?{len(request.path) * 'x'}"),
        "/p/nowhere": 302,
        "/p/invalid": redirect("http://["),
        "/p/file": redirect("file:///p/1"),
    }
    good = {f"/p/{code}": redirect(f"to/{code}#top", code) for code in (301, 302, 303, 307, 308)}
    good["/p/latin"] = raw(b"HTTP/1.1 302 Found\r\nLocation: /p/to/caf\xe9\r\n\r\n")
    good["/p/utf"] = raw("HTTP/1.1 302 Found\r\nLocation: /p/to/café\r\n\r\n".encode())
    good["/p/twice"] = redirect("/p/to/301")
    site.pages |= bad | good | {"/": links(*bad, *good), "/robots.txt": 404}
    site["*"] = lambda request: product(request.path[6:])
    assert thresher.run(project.source(site)).status == "partial"
    assert sorted(project.prices()) == ["301", "302", "303", "307", "308", "caf%C3%A9", "caf%E9"]
    assert {path.partition("?")[0] for path in reasons()} == bad.keys()
    assert site.paths.count("/p/self") == 1 + limits.REDIRECTS
    assert site.paths.count("/p/to/301") == 1


def test_scope_robots_and_rate_apply_on_every_hop(project, site, new_site):
    named, outside = new_site(), new_site()
    named.stock(3)
    named["/robots.txt"] = "User-agent: *\nDisallow: /p/2\nCrawl-delay: 0.7"
    targets = [*(f"{named.url}/p/{n}" for n in (1, 2, 3)), f"{outside.url}/p/4", "/p/denied"]
    site["/"] = links(*(f"/p/out{n}" for n in range(5)))
    site.pages |= {f"/p/out{n}": redirect(to) for n, to in enumerate(targets)}
    summary = thresher.run(project.source(site, hosts=[named.host], deny=["denied"]))
    assert counts(summary.pages) == {"fetched": 3, "redirected": 5, "disallowed": 1}
    assert summary.skipped == {"denied": 1, "out of scope": 1}
    assert (sorted(named.paths), outside.seen) == (["/p/1", "/p/3"], [])
    assert named.requests[1].at - named.requests[0].at >= 0.4


def test_a_start_may_move_to_https_but_not_out_of_scope(project, site, new_tls_site, new_site):
    secure, outside = new_tls_site(), new_site()
    secure.stock(1)
    site["/"], site["/moved"] = redirect(secure.url, 301), redirect(outside.url, 301)
    thresher.run(project.source(site, start=[site.url, f"{site.url}/moved"]))
    assert (project.prices(), outside.seen) == ({"S1": "1.00"}, [])
    [letter] = project.dead()
    assert "add it to `hosts`" in letter["reason"] and letter["value"] == f"{outside.url}/"


def test_a_post_is_a_page_for_each_body_and_redirects_as_in_a_browser(project, site):
    site["*"] = lambda request: product(f"{request.method} {request.body.decode()}")
    site.pages |= {f"/p/{code}": redirect(f"/p/after{code}", code) for code in (303, 307)}
    start = [{"url": f"{site.url}/p/search", "form": {"q": q}} for q in ("a b", "é", "a b")]
    start += [{"url": f"{site.url}/p/{code}", "json": {"n": code}} for code in (303, 307)]
    source = project.source(site, start=start)
    thresher.run(source)
    assert set(project.prices()) == {"POST q=a+b", "POST q=%C3%A9", "GET", 'POST {"n":307}'}
    assert site.paths.count("/p/search") == 2
    thresher.run(source)
    assert not any("If-None-Match" in seen.headers for seen in site.seen if seen.method == "POST")


def test_a_page_is_requested_once_as_first_written(project, site, each_database):
    spellings = ["/p/1?b=2&a=%7e#top", "/p/1?a=~&b=2&utm_source=x", "/p/1?a=~&sid=9&b=2"]
    site["/a/b"] = '<base href="/p/">' + links(*spellings, "2")
    site["/p/1"], site["/p/2"] = product("S1"), product("S2")
    thresher.run(project.source(site, start=f"{site.url}/a/b", drop_params=["sid"]))
    assert sorted(site.paths) == ["/a/b", "/p/1?b=2&a=%7e", "/p/2"]


def test_a_stated_limit_stops_a_calendar_and_the_summary_says_so(project, site):
    site["/"], site["/p/1"] = links("/p/1", "/day?1", "/" + "x" * 8000), product("S1")
    site["/day"] = lambda request: links(f"/day?{int(request.path[5:]) + 1}")
    for limit, days in (("hops", 5), ("pages", 3)):
        site.seen.clear()
        summary = thresher.run(project.source(site, pages=SHOP_PAGES, limits={limit: 5}))
        assert (summary.status, len(set(site.paths))) == ("partial", 2 + days)
        assert f"limits.{limit}" in " ".join(summary.notes)
        assert summary.skipped["over 8,000 characters"] == 1
