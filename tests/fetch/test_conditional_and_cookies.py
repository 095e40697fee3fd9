import asyncio
import threading

from yarl import URL

import thresher
from thresher.fetch.cookies import Cookies

from support.project import counts, wait_until
from support.site import Reply, in_turn, links, product

MONDAY = "Mon, 05 Jan 2026 10:00:00 GMT"


def setting(body, *cookies):
    # Names that differ in case give several headers of one name.
    names = ("Set-Cookie", "set-cookie", "SET-COOKIE")
    return Reply(body, headers=dict(zip(names, cookies, strict=False)))


def cookies(site):
    sent = {request.path: request.headers.get("Cookie", "") for request in site.requests}
    return {path: set(filter(None, header.split("; "))) for path, header in sent.items()}


def test_a_second_run_revalidates_and_force_does_not(project, site):
    def dated(request):
        is_known = request.headers["If-Modified-Since"] == MONDAY
        return 304 if is_known else Reply(product("S3"), headers={"Last-Modified": MONDAY})

    site.stock(4)
    site["/p/3"], site["/p/4"] = dated, Reply(product("S4"))
    source = project.source(site)
    thresher.run(source)
    site["/p/2"] = product("S2", "2.00")
    summary = thresher.run(source)
    assert counts(summary.pages) == {"not_modified": 3, "fetched": 2}
    assert counts(summary.records) == {"unchanged": 3, "updated": 1}

    site.seen.clear()
    [summary] = project.json("run", source, "--force")
    assert (summary["pages"]["fetched"], summary["records"]["unchanged"]) == (5, 4)
    assert not [name for seen in site.seen for name in seen.headers if name.startswith("If-")]


def test_a_304_is_read_by_the_rules_of_today(project, site):
    site.stock(1)
    thresher.run(project.source(site))
    record = {"key": "sku", "fields": {"sku": ".sku", "price": ".sku"}}
    pages = {"product": {"match": "/p/", "record": record}, "listing": {"follow": "a"}}
    summary = thresher.run(project.source(site, pages=pages))
    assert (counts(summary.pages), project.prices()) == ({"not_modified": 2}, {"S1": "S1"})


def test_a_refusal_between_two_equal_pages_is_no_change(project, site):
    site.stock(2)
    page, challenge = product("S2"), "<title>Just a moment...</title>"
    site["/p/1"] = in_turn(Reply(product("S1")), 429, Reply(product("S1")))
    # A refusal that bears the page's own ETag must not be revalidated for ever.
    turn = in_turn(*(Reply(body, headers={"ETag": '"1"'}) for body in (page, challenge, page)))
    site["/p/2"] = lambda r: (
        304 if site.paths.count("/p/2") > 2 and r.headers["If-None-Match"] else turn(r)
    )
    source = project.source(site)
    summaries = [thresher.run(source) for _ in range(3)]
    assert [item.status for item in summaries] == ["ok", "partial", "ok"]
    assert counts(summaries[2].records) == {"unchanged": 2}


def test_cookies_go_where_a_browser_sends_them(project, site, monkeypatch):
    monkeypatch.setenv("REGION", "north")
    odd = 'odd={"a":1,"b":"${REGION}"}'
    site["/"] = setting(links("/p/1", "/out"), "id=a/b==", "deep=1; Path=/p", odd)
    site["/p/1"] = product("S1")
    site["/out"] = setting(links("/last"), "id=; Max-Age=0", "lang=de", "tls=1; Secure")
    site["/last"] = links()
    fetch = {"concurrency": 1, "cookies": {"lang": "en", "region": "${REGION}"}}
    thresher.run(project.source(site, fetch=fetch))
    given = {"lang=en", "region=north"}
    assert cookies(site) == {
        "/": given,
        "/p/1": {*given, "id=a/b==", "deep=1", odd},
        "/out": {*given, "id=a/b==", odd},
        "/last": {"lang=de", "region=north", odd},
    }


def test_cookies_outlast_a_kill_but_not_their_run(project, site):
    gate = threading.Event()
    site["/"] = setting(links("/a/in"), "session=cookie-of-the-run")
    site["/a/in"] = setting(links("/b/in"), "area=a")
    site["/b/in"] = setting(links("/wait"), "area=b")
    site["/wait"] = lambda request: gate.wait(60) and links("/a/p/1", "/b/p/2")
    site["/a/p/1"], site["/b/p/2"] = product("S1"), product("S2")
    process = project.start("run", source := project.source(site))
    wait_until(lambda: "/wait" in site.paths)
    process.kill()
    process.communicate()
    gate.set()
    assert thresher.run(source).resumed and site.paths.count("/") == 1
    assert cookies(site)["/a/p/1"] == {"session=cookie-of-the-run", "area=a"}
    assert cookies(site)["/b/p/2"] == {"session=cookie-of-the-run", "area=b"}
    files = [path for path in project.home.rglob("*") if path.is_file()]
    assert not [path for path in files if b"cookie-of-the-run" in path.read_bytes()]
    thresher.run(source)
    assert cookies(site)["/"] == set()


def test_a_new_cookie_on_every_page_is_not_stored_without_end(tmp_path):
    async def check():
        url, stored = URL("http://shop.example/"), {}
        ours, theirs = Cookies(tmp_path / "key"), Cookies(tmp_path / "key")
        for header in [*(f"c{number}=1" for number in range(1000)), "long=" + "x" * 9000, "last=1"]:
            ours.receive(url, [header])
            newest = ours.take_unsaved()
            stored = {id: item for id, item in stored.items() if id not in newest} | newest
        assert len(stored) <= 400 and max(map(len, stored.values())) < 9000
        theirs.adopt(stored)
        assert ("last", "1") in theirs.for_url(url)

    asyncio.run(check())


def test_a_cookie_that_another_worker_stored_is_renewed_in_its_own_row(tmp_path):
    async def check():
        url, stored = URL("http://shop.example/"), {}
        first, second, third = (Cookies(tmp_path / "key") for _ in range(3))

        def commit(worker, *headers):
            worker.receive(url, headers)
            stored.update(worker.take_unsaved())

        commit(first, "currency=EUR")
        second.adopt(stored)
        commit(second, *(f"early{number}=; Max-Age=0" for number in range(200)))
        commit(second, "currency=USD")
        commit(second, *(f"late{number}=; Max-Age=0" for number in range(3000)))
        third.adopt(stored)
        assert third.for_url(url) == (("currency", "USD"),)

    asyncio.run(check())
