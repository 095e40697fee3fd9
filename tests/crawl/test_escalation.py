from itertools import pairwise

import pytest

import thresher

from support import chromium
from support.project import SHOP_PAGES
from support.providers import Firecrawl, Scrapfly, only_via
from support.site import Reply, in_turn, links, product, redirect

CHALLENGE = "<title>Just a moment...</title><p>Checking"
SLOW = "<h1>Too many requests</h1>"
PAID = {"levels": ["http", "scrapfly"]}


@pytest.fixture
def scrapfly(project, monkeypatch):
    with Scrapfly().use(monkeypatch) as provider:
        yield provider


@pytest.fixture
def firecrawl(project, monkeypatch):
    with Firecrawl().use(monkeypatch) as provider:
        yield provider


def wall(site, count, refusal=403, opens_to="scrapfly"):
    site.stock(count)
    for number in range(1, count + 1):
        site[f"/p/{number}"] = only_via(opens_to, product(f"S{number}"), refusal)


def direct(site):
    return [seen.path for seen in site.requests if "Via" not in seen.headers and seen.path != "/"]


def for_browsers(page):
    return lambda request: 403 if "thresher" in request.headers["User-Agent"] else page


def with_product(**keys):
    return SHOP_PAGES | {"product": SHOP_PAGES["product"] | keys}


@pytest.mark.parametrize(
    ("refusal", "keys"),
    [
        (403, {}),
        (CHALLENGE, {}),
        (Reply(CHALLENGE, 503), {}),
        (Reply("", 202, {"x-amzn-waf-action": "challenge"}), {}),
        ("<p class=wall>No bots", {"blocked_if": ".wall"}),
        ("<div id=app></div>", {"wait_for": ".sku"}),
    ],
)
def test_a_refused_page_climbs_and_replays_for_nothing(project, site, scrapfly, refusal, keys):
    wall(site, 2, refusal)
    source = project.source(site, fetch=PAID, pages=with_product(**keys))
    summary = thresher.run(source)
    assert (summary.status, summary.credits, summary.pages.fetched) == ("ok", 2, 3)
    assert thresher.replay(source).records.unchanged == 2
    assert len(scrapfly.calls) == 2


def test_each_page_takes_the_cheapest_level_that_works(project, site, scrapfly, each_database):
    wall(site, 3)
    site["/p/1"], site["/p/2"] = product("S1"), for_browsers(product("S2"))
    levels = {"levels": ["http", "impersonate", "scrapfly"], "concurrency": 1}
    assert thresher.run(project.source(site, fetch=levels)).credits == 1
    found = project.sql("SELECT url, level FROM thresher_captures WHERE status = 200")
    assert {url[-1]: level for url, level in found if "/p/" in url} == {
        "1": None,
        "2": "impersonate",
        "3": "scrapfly",
    }


def test_the_level_is_remembered_and_the_cheaper_tried_again(
    project, site, scrapfly, each_database
):
    wall(site, 20)
    source = project.source(site, fetch=PAID | {"concurrency": 1})
    assert thresher.run(source).credits == 20
    assert 2 <= len(direct(site)) <= 4
    assert f"{site.url}/" not in scrapfly.targets  # the listing is another kind of page
    site.stock(20)
    spent = [thresher.run(source).credits for _ in range(3)]
    assert spent[0] > 0
    assert spent[-1] == 0


def test_one_forbidden_page_does_not_make_its_kind_cost_money(project, site, scrapfly):
    site.stock(6)
    site["/p/2"] = only_via("scrapfly", product("S2"))
    source = project.source(site, fetch=PAID | {"concurrency": 1})
    assert [thresher.run(source).credits for _ in range(2)] == [1, 1]


@pytest.mark.parametrize(
    "limited",
    [429, Reply(CHALLENGE, 429), SLOW, Reply(SLOW, 403), Reply("", 403, {"Retry-After": "900"})],
)
def test_a_429_never_climbs(project, site, scrapfly, limited):
    wall(site, 1, limited)
    summary = thresher.run(project.source(site, fetch=PAID | {"backoff": "1ms"}))
    assert (summary.records.created, scrapfly.calls) == (0, [])


def test_the_sites_429_inside_a_providers_200_slows_the_host(project, site, scrapfly, firecrawl):
    site.stock(1)
    replies = in_turn(Reply("", 429, {"Retry-After": "1"}), product("S1"))
    site["/p/1"] = lambda request: replies(request) if "Via" in request.headers else 403
    levels = {"levels": ["http", "scrapfly", "firecrawl"]}
    assert thresher.run(project.source(site, fetch=levels)).status == "ok"
    assert site.requests[-1].at - site.requests[-2].at >= 1
    assert (len(scrapfly.calls), firecrawl.calls) == (2, [])


def test_a_providers_throttle_slows_it_and_costs_no_attempt(project, site, scrapfly):
    wall(site, 1)
    scrapfly.queue(scrapfly.throttled(1), scrapfly.throttled(1))
    summary = thresher.run(project.source(site, fetch=PAID | {"retries": 0}))
    assert (summary.status, summary.credits) == ("ok", 1)
    assert len(scrapfly.seen) >= 3
    assert all(later.at - first.at >= 1 for first, later in pairwise(scrapfly.seen))
    assert project.sql("SELECT strikes FROM thresher_hosts") == [(0,)]


def test_a_throttle_past_max_wait_ends_in_dead_letters(project, site, scrapfly):
    wall(site, 3)
    scrapfly.queue(scrapfly.throttled(900))
    thresher.run(project.source(site, fetch=PAID | {"concurrency": 1}))
    assert len(scrapfly.calls) == 1
    assert ["max_wait" in letter["reason"] for letter in project.dead()] == [True] * 3


def test_a_spent_quota_switches_the_provider_off(project, site, scrapfly, firecrawl):
    wall(site, 3, opens_to="firecrawl")
    scrapfly.queue(scrapfly.quota_spent())
    levels = {"levels": ["http", "scrapfly", "firecrawl"], "concurrency": 1}
    for name in ("shop", "other"):
        assert thresher.run(project.source(site, name, fetch=levels)).status == "ok"
    assert len(scrapfly.calls) == 1
    assert project.json("budget", "scrapfly")[0]["off_until"]
    assert not project.json("budget", "scrapfly", "--resume")[0]["off_until"]


@pytest.mark.parametrize("levels", [["http", "scrapfly"], ["scrapfly"]])
def test_no_index_or_robots_txt_is_paid_for(project, site, scrapfly, levels):
    wall(site, 1)
    site["/robots.txt"] = site["/sitemap.xml"] = site["/feed"] = 403
    indexes = {"sitemaps": f"{site.url}/sitemap.xml", "feeds": f"{site.url}/feed"}
    thresher.run(project.source(site, fetch={"levels": levels}, **indexes))
    assert set(scrapfly.targets) - {f"{site.url}/"} == {f"{site.url}/p/1"}
    assert len(project.dead()) == 2


def test_a_page_that_is_not_due_is_not_paid_for(project, site, scrapfly):
    wall(site, 2)
    source = project.source(site, fetch=PAID, pages=with_product(every="1d"))
    assert [thresher.run(source, due=due).credits for due in (True, True, False)] == [2, 0, 2]


def test_a_page_that_keeps_failing_is_paid_for_every_fourth_time(project, site, scrapfly):
    wall(site, 1, opens_to="nobody")
    source = project.source(site, fetch=PAID)
    assert [thresher.run(source).credits for _ in range(7)] == [1, 1, 0, 0, 0, 1, 0]


def test_billed_failures_are_not_retried_to_the_end(project, site, scrapfly):
    site.stock(1)
    site["/p/1"] = only_via("scrapfly", 500)
    summary = thresher.run(project.source(site, fetch=PAID | {"retries": 9}))
    assert (summary.credits, summary.pages.failed) == (2, 1)


@pytest.mark.parametrize("shared", [False, True])
def test_credentials_go_to_a_provider_only_if_the_source_says(project, site, scrapfly, shared):
    wall(site, 1)
    site["/"] = Reply(links("/p/1"), headers={"Set-Cookie": "visit=from-the-site"})
    own = {"headers": {"X-Token": "in-a-header"}, "cookies": {"member": "in-a-cookie"}}
    fetch = PAID | own | {"share_credentials": ["scrapfly"] * shared}
    gaps = thresher.run(project.source(site, fetch=fetch)).gaps
    assert [(gap.cause, gap.detail) for gap in gaps] == [("signed_out", "scrapfly")] * (not shared)
    secrets = ("from-the-site", "in-a-header", "in-a-cookie")
    assert [secret in str(scrapfly.calls) for secret in secrets] == [shared] * 3


def test_a_url_with_a_secret_goes_to_no_provider(project, site, scrapfly, monkeypatch):
    monkeypatch.setenv("TOKEN", "very-secret-token")
    site["/p/1"] = 403
    thresher.run(project.source(site, fetch=PAID, start=f"{site.url}/p/1?key=${{TOKEN}}"))
    assert scrapfly.calls == []
    assert "share_credentials" in project.dead()[0]["reason"]


def test_the_key_is_written_nowhere(project, site, scrapfly):
    wall(site, 3)
    page = {"status_code": 200, "content": product("S1") + scrapfly.key}
    scrapfly.queue(
        scrapfly.envelope(page | {"response_headers": {"x-echo": scrapfly.key}}),
        scrapfly.error("SCRAPE::CONFIG_ERROR", message=scrapfly.key),
        scrapfly.api_error(401, scrapfly.key),
    )
    shown = project.cli("run", project.source(site, fetch=PAID | {"concurrency": 1}))
    assert "THRESHER_SCRAPFLY_KEY" in shown.stderr
    stored = b"".join(file.read_bytes() for file in project.home.rglob("*") if file.is_file())
    assert scrapfly.key not in shown.stderr + stored.decode("latin-1")


def test_every_level_keeps_robots_txt_the_pace_and_the_size_cap(project, site, scrapfly):
    wall(site, 3)
    site["/robots.txt"] = "User-agent: *\nDisallow: /p/1"
    site["/p/3"] = only_via("scrapfly", product("S3") + "x" * 2000)
    fetch = {"levels": ["http", "impersonate", "scrapfly"], "rate": "4/s", "max_size": "1KB"}
    summary = thresher.run(project.source(site, fetch=fetch))
    assert (summary.pages.disallowed, summary.credits, project.prices()) == (1, 2, {"S2": "1.00"})
    assert "max_size" in project.dead()[0]["reason"]
    # A provider's own delay shifts when a request arrives, so the gaps are judged as a whole.
    assert site.seen[-1].at - site.seen[0].at >= 0.25 * (len(site.seen) - 1) - 0.1


def test_a_private_address_goes_to_no_level(project, site, new_site, scrapfly):
    private = new_site("127.0.0.2")
    site["/"] = links(f"{private.url}/p/1")
    for levels in (["scrapfly"], ["impersonate"]):
        thresher.run(project.source(site, fetch={"levels": levels, "robots": False}, hosts="*"))
        assert "address guard" in project.dead()[0]["reason"]
    assert (private.seen, scrapfly.targets) == ([], [f"{site.url}/"])


def test_where_a_provider_was_redirected_to_is_checked(project, site, new_site, scrapfly):
    elsewhere = new_site()
    wall(site, 3)
    site["/robots.txt"] = "User-agent: *\nDisallow: /p/secret"
    site["/p/new"], site["/p/secret"], elsewhere["/p/9"] = map(product, ("N", "SECRET", "FAR"))
    for number, to in enumerate(("/p/new", "/p/secret", f"{elsewhere.url}/p/9"), 1):
        site[f"/p/{number}"] = only_via("scrapfly", redirect(to))
    assert thresher.run(project.source(site, fetch=PAID)).credits == 3
    rows = thresher.records("shop", provenance=True)
    assert [(row["sku"], row["_url"]) for row in rows] == [("N", f"{site.url}/p/new")]


def test_robots_txt_is_read_past_a_wall(project, site):
    site.stock(2)
    site["/robots.txt"] = for_browsers("User-agent: *\nDisallow: /p/1")
    thresher.run(project.source(site, fetch={"levels": ["http", "impersonate"]}))
    assert project.prices() == {"S2": "1.00"}


def test_an_unrendered_page_keeps_its_record_and_names_the_remedy(project, site):
    site.stock(2)
    source = project.source(site, pages=with_product(wait_for=".sku"))
    thresher.run(source)
    site["/p/1"] = "<div id=app></div>"
    assert thresher.run(source).records.removed == 0
    assert "add `browser` to `fetch.levels`" in project.dead()[0]["reason"]


def test_a_level_that_cannot_be_used_is_named(project, site):
    wall(site, 1)
    shown = project.cli("run", project.source(site, fetch=PAID), code=1).stderr
    assert "Set THRESHER_SCRAPFLY_KEY" in shown
    alone = project.cli("run", project.source(site, fetch={"levels": "scrapfly"}), code=2)
    assert "Set THRESHER_SCRAPFLY_KEY" in alone.stderr
    wrong = project.cli("check", project.source(site, fetch={"levels": "browsr"}), code=2)
    assert 'Did you mean "browser"?' in wrong.stderr


@pytest.mark.parametrize("status", [429, 503])
def test_a_site_that_always_defers_is_not_paid_for_without_end(project, site, scrapfly, status):
    site.stock(1)
    site["/p/1"] = only_via("scrapfly", status)
    source = project.source(site, fetch=PAID)
    assert thresher.run(source).credits == 2
    assert project.dead()[0]["reason"].startswith(f"HTTP {status}")
    assert thresher.run(source).credits == 0


def test_a_gateways_error_page_costs_nothing_and_is_named(project, site, scrapfly):
    wall(site, 1)
    scrapfly.queue(*[Reply("<h1>Bad Gateway", 502)] * 4)
    assert thresher.run(project.source(site, fetch=PAID)).credits == 0
    assert "502" in project.dead()[0]["reason"]


def test_a_gone_page_with_the_same_lastmod_is_not_paid_for_again(project, site, scrapfly):
    wall(site, 2)
    site["/p/2"] = only_via("scrapfly", 404)
    entries = (f"<url><loc>{site.url}/p/{n}</loc><lastmod>2020-01-01</lastmod></url>" for n in "12")
    site["/map.xml"] = f"<urlset>{''.join(entries)}</urlset>"
    site["/"] = links()
    source = project.source(site, fetch=PAID, sitemaps=f"{site.url}/map.xml")
    assert [thresher.run(source, due=True).credits for _ in range(2)] == [2, 0]


def test_a_lowered_ceiling_applies_at_once(project, site, scrapfly):
    wall(site, 1)
    scrapfly.cost = 30
    thresher.run(project.source(site, fetch=PAID))
    assert (
        thresher.run(project.source(site, fetch=PAID | {"scrapfly": {"cost_budget": 5}})).credits
        == 0
    )
    scrapfly.cost = 1
    assert thresher.run(project.source(site, fetch=PAID | {"credits_per_run": 20})).credits == 1


@pytest.mark.services
def test_each_route_of_a_scripted_page_is_a_page(project, site):
    chromium.require()
    site["/"] = """<a href="#/p/2">next</a><script>document.write(
        `<h1 class=sku>${location.hash}</h1><p class=price>1</p>`)</script>"""
    keys = {"start": f"{site.url}/#/p/1", "pages": with_product(follow="a")}
    thresher.run(project.source(site, fetch={"levels": ["http", "browser"]}, **keys))
    assert list(project.prices()) == ["#/p/1", "#/p/2"]


@pytest.mark.services
def test_a_page_whose_script_failed_is_not_taken_for_empty(project, site):
    chromium.require()
    site["/p/1"] = """<body><script>fetch("/api").then(async reply => document.body.innerHTML =
        reply.ok ? await reply.text() : "<p>No results")</script>"""
    site["/api"] = product("S1")
    pages = with_product(wait_for=".sku", empty_if={"text": "No results"})
    fetch = {"levels": "browser", "retries": 0}
    source = project.source(site, fetch=fetch, start=f"{site.url}/p/1", pages=pages)
    thresher.run(source)
    site["/api"] = 503
    assert (thresher.run(source).pages.failed, project.prices()) == (1, {"S1": "1.00"})
