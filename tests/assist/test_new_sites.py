"""Drafts of served sites, run unedited."""

import json
from itertools import pairwise

import pytest

import thresher
from thresher.demo.site import serve

from support import chromium
from support.listings import ITEMS, RECORDS, card, each, page
from support.site import Reply, in_turn, redirect

EXAMPLE = {"title": "Oak stool", "price": "12.99"}


@pytest.fixture
def published(project):
    def run(url, **examples):
        draft = thresher.new(url, examples, rate="unlimited")
        (file := project.folder / "draft.yaml").write_text(draft.text)
        assert thresher.run(file).succeeded, draft.text
        return sorted(thresher.records(file), key=lambda row: row.get("price", 0))

    return run


def serve_shop(site, pager):
    for n in range(3):
        site[f"/list/{n + 1}"] = page(each(card, ITEMS[n * 4 : n * 4 + 4]) + pager(n + 1))
    for one in ITEMS:
        site[f"/p/{one.n}"] = page(f"<dl><dt>Code</dt><dd>K-{one.n}x</dd></dl>")
    return f"{site.url}/list/1"


def by_words(n):
    return f'<p><a href="/list/{n - 1}">Back</a> ' * (
        n > 1
    ) + f'<a href="/list/{n + 1}">Next ›</a>' * (n < 3)


def by_numbers(n):
    return "<p>" + " ".join(f'<a href="/list/{to}">{to}</a>' for to in (1, 2, 3) if to != n)


@pytest.mark.parametrize("pager", [by_words, by_numbers])
def test_every_page_of_a_listing_is_reached(site, published, pager):
    assert published(serve_shop(site, pager), **EXAMPLE) == RECORDS


def test_a_value_on_the_rows_own_page_is_joined(site, published):
    rows = published(serve_shop(site, by_words), **EXAMPLE, code="K-0x")
    assert rows == [one | {"code": f"K-{n}x"} for n, one in enumerate(RECORDS)]


def test_the_offered_join_runs_once_uncommented(site, project):
    text = thresher.new(serve_shop(site, by_words), rate="unlimited").text
    start = text.index("# join:")
    (file := project.folder / "shop.yaml").write_text(
        text[:start] + text[start:].replace("\n  # ", "\n  ")[2:]
    )
    thresher.run(file)
    assert {row["code"] for row in thresher.records(file)} == {f"K-{n}x" for n in range(12)}


def test_an_api_is_paged_by_its_cursor(site, published):
    for path, start, cursor in (("/api", 0, "b"), ("/api?cursor=b", 6, None)):
        data = [{"title": one.title, "price": str(one.price)} for one in ITEMS[start : start + 6]]
        site[path] = Reply(
            json.dumps({"data": data, "meta": {"next_cursor": cursor}}),
            headers={"Content-Type": "application/json"},
        )
    assert published(f"{site.url}/api") == RECORDS


def test_a_feed_with_the_same_rows_is_used_and_a_sitemap_is_named(site):
    items = each(
        lambda one: f"<item><title>Post {one.n}</title><link>{site.url}/p/{one.n}</link></item>"
    )
    site["/feed"] = f'<?xml version="1.0"?><rss><channel><title>Blog</title>{items}</channel></rss>'
    posts = each(
        lambda one: f'<article><h2><a href="/p/{one.n}">Post {one.n}</a></h2></article>', ITEMS[:6]
    )
    site["/"] = page(posts, '<link rel="alternate" type="application/rss+xml" href="/feed">')
    site["/robots.txt"] = f"Sitemap: {site.url}/map.xml"
    draft = thresher.new(site.url, rate="unlimited")
    assert f"start: {site.url}/feed" in draft.text
    assert len(draft.records) == 12
    assert (
        f"# sitemaps: {site.url}/map.xml"
        in thresher.new(site.url, {"title": "Post 1"}, rate="unlimited").text
    )


def test_robots_txt_is_obeyed_at_every_step(site):
    url = serve_shop(site, by_words)
    site["/robots.txt"], site["/old"] = "User-agent: *\nDisallow: /p/", redirect("/p/1")
    assert len(thresher.new(url, rate="unlimited").records) == 4
    for path in ("/p/1", "/old"):
        with pytest.raises(thresher.ThresherError, match=r"robots\.txt does not allow"):
            thresher.new(site.url + path, rate="unlimited")
    assert site.paths == ["/list/1", "/list/2", "/old"]


def test_a_blocked_host_is_not_asked_even_by_a_redirect(project, site, new_site):
    other = new_site()
    other["/"] = redirect(url := serve_shop(site, by_words))
    project.cli("block", site.url)
    for start in (url, other.url):
        assert "is blocked" in project.cli("new", start, "--rate", "unlimited", code=1).stderr
    assert site.seen == []


def test_nothing_is_fetched_while_robots_txt_fails(site):
    site["/robots.txt"] = Reply("", 503, {"Retry-After": "3600"})
    with pytest.raises(thresher.ThresherError, match="503"):
        thresher.new(serve_shop(site, by_words), rate="unlimited")
    assert site.paths == []


def test_a_blocked_host_is_not_asked_for_another_hosts_robots_txt(project, site, new_site):
    other = new_site()
    other["/robots.txt"] = redirect(f"{site.url}/robots.txt")
    project.cli("block", site.url)
    assert "is blocked" in project.cli("new", other.url, "--rate", "unlimited", code=1).stderr
    assert site.seen == []


HANGS_UP = "the connection closed before a whole response"
FAILURES = {
    "not found": ("/", 404, "{url}/ answered HTTP 404 Not Found.", 1),
    "forbidden": ("/", 403, "{url}/ answered HTTP 403 Forbidden.", 1),
    "failing": ("/", 500, "{url}/ answered HTTP 500 Internal Server Error.", 2),
    "throttling": ("/", 429, "{url}/ answered HTTP 429 Too Many Requests.", 2),
    "a long wait": ("/", Reply("", 503, {"Retry-After": "3600"}), "{url}/ answered HTTP 503", 1),
    "no reply": ("/", lambda seen: None, f"cannot fetch {{url}}/: {HANGS_UP}.", 2),
    "a circle": ("/", redirect("/"), "{url}/ redirects more than 10 times.", 10),
    "robots.txt failing": (
        "/robots.txt",
        500,
        "{url}/robots.txt answered HTTP 500 Internal Server Error, so nothing there may be "
        "fetched. Try later.",
        2,
    ),
    "no reply at robots.txt": (
        "/robots.txt",
        lambda seen: None,
        f"cannot fetch {{url}}/robots.txt: {HANGS_UP}.",
        2,
    ),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_page_that_cannot_be_had_is_explained_after_few_requests(site, failure):
    path, reply, message, requests = FAILURES[failure]
    site[path] = reply
    with pytest.raises(thresher.ThresherError) as raised:
        thresher.new(site.url, rate="100/s")
    assert str(raised.value).startswith(message.format(url=site.url))
    assert [seen.path for seen in site.seen].count(path) == requests


def test_a_failure_that_passes_is_tried_again(site):
    url = serve_shop(site, by_words)
    site["/list/1"] = in_turn(500, site.pages["/list/1"])
    assert len(thresher.new(url, rate="unlimited").records) == 4


def test_every_request_keeps_the_pace(site):
    serve_shop(site, by_words)
    site["/old"] = redirect("/list/1")
    thresher.new(f"{site.url}/old", rate="5/s")
    assert site.paths[:3] == ["/old", "/list/1", "/list/2"]
    assert all(later.at - earlier.at > 0.15 for earlier, later in pairwise(site.seen))


def test_a_long_crawl_delay_leaves_a_draft_with_its_first_page(site):
    serve_shop(site, by_words)
    site["/robots.txt"], site["/old"] = "User-agent: *\nCrawl-delay: 3600", redirect("/list/1")
    assert len(thresher.new(f"{site.url}/old", rate="unlimited").records) == 4
    assert site.paths == ["/old", "/list/1"]


def test_the_demos_shop_and_api(published):
    with serve() as origin:
        draft = thresher.new(f"{origin}/shop/", rate="unlimited")
        assert draft.records[0]["title"] == "Amber Wheat"
        assert "rel=next" in draft.text
        assert len(published(f"{origin}/api/stations")) == 25


@pytest.mark.services
def test_a_page_that_scripts_fill_is_drafted_in_the_browser(published):
    chromium.require()
    with serve() as origin:
        assert len(published(f"{origin}/market/", crop="Wheat, milling", bid="182.00")) == 18


def test_the_command_writes_to_stdout_and_replaces_no_file_unasked(site, project):
    asked = (
        "new",
        serve_shop(site, by_words),
        "--rate",
        "unlimited",
        "--example",
        "title=Oak stool",
    )
    shown = project.cli(*asked)
    assert "Copper kettle" in shown.stderr
    (file := project.folder / "shop.yaml").write_text("mine")
    assert "--force" in project.cli(*asked, "-o", file, code=2).stderr
    assert file.read_text() == "mine"
    assert len(project.json(*asked, "-o", file, "--force")[0]["records"]) == 4
    assert file.read_text() == shown.stdout
