import pytest

import thresher
from thresher.extract.extractor import Extractor
from thresher.model import urls

from support.documents import document
from support.site import links, product, redirect

SPELLINGS = ["/p/{};jsessionid={}", "/p/{}?PHPSESSID={}", "/(S({1}))/p/{0}"]


@pytest.mark.parametrize(
    ("written", "bare"),
    [
        ("/a;jsessionid=0A.node1", "/a"),
        ("/a;JSESSIONID=0A!-12;v=2/b?z=1&a=2#top", "/a;v=2/b?z=1&a=2#top"),
        ("/a?PHPSESSID=0a", "/a"),
        ("/a?z=1+2&jsessionid=0a&a=%2f#top", "/a?z=1+2&a=%2f#top"),
        ("/a?ASPSESSIONIDQQGGQGPG=AB&id=1", "/a?id=1"),
        ("/a.cfm?CFID=1&id=2&CFTOKEN=3", "/a.cfm?id=2"),
        ("/a?osCsid=0a#top", "/a#top"),
        ("/a?id=1&zenid=0a", "/a?id=1"),
        ("/shop/(S(lit3py55t21z5v55vlm25s55))/a.aspx", "/shop/a.aspx"),
        ("/(X(1)S(lit3py55)F(a-b_c))/a.aspx", "/a.aspx"),
    ],
)
def test_a_session_id_is_left_out(written, bare):
    written, bare = f"https://a.example{written}", f"https://a.example{bare}"
    assert urls.without_session(written) == bare
    assert urls.canonical(written) == urls.canonical(bare)


@pytest.mark.parametrize(
    "path",
    [
        "/a?sid=1&session=2&sessionid=3&&",
        "/a?cfid=12",
        "/a?q=PHPSESSID&citizenid=4",
        "/wiki/JSESSIONID;v=1?",
        "/wiki/Sulfur_(S(8))/(a)/",
        "/sessions#/b?zenid=1",
    ],
)
def test_what_only_looks_like_one_stays(path):
    assert urls.without_session(f"https://a.example{path}") == f"https://a.example{path}"


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_new_session_makes_no_new_page_or_record(project, site, spelling):
    fields = {"url": {"page": "url"}, "next": {"css": "a", "type": "url"}, "sku": ".sku"}
    pages = {"product": {"match": "/p/", "record": {"key": "url", "fields": fields}}}
    source = project.source(site, pages=pages | {"listing": {"follow": "a"}})

    def run(session):
        site.pages.clear()
        site.seen.clear()
        paths = [spelling.format(number, session) for number in (1, 2)]
        site["/"] = links(*paths, spelling.format(1, "other"))
        for number, path in enumerate(paths, 1):
            site[path] = product(f"S{number}") + links(paths[0])
        summary = thresher.run(source)
        assert sorted(site.paths) == sorted(["/", *paths])
        return summary

    run("first")
    summary = run("second")
    assert (summary.status, summary.records.unchanged, summary.changed_pages) == ("ok", 2, 0)
    assert [(row["url"], row["next"]) for row in thresher.records("shop")] == [
        (f"{site.url}/p/{number}", f"{site.url}/p/1") for number in (1, 2)
    ]


def test_a_site_may_redirect_to_the_same_page_with_a_session(project, site):
    site.stock(1)
    site["/p/1;jsessionid=A"], site["/p/1"] = product("S1"), redirect("/p/1;jsessionid=A")
    assert thresher.run(project.source(site)).status == "ok"
    assert project.prices() == {"S1": "1.00"}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_listings_fingerprint_moves_with_its_links_and_not_the_session(project, site, spelling):
    extractor = Extractor(thresher.load(project.source(site)))

    def fingerprint(*parts):
        page = document(links(spelling.format(*parts)))
        return extractor.extract(page.response, "listing").fingerprint

    assert fingerprint(1, "a") == fingerprint(1, "b") != fingerprint(2, "a")
