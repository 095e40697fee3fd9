import gzip
from decimal import Decimal

import pytest

import thresher

from support.cases import CASES, load_cases
from support.project import SHOP_PAGES, counts
from support.site import Reply, in_turn, links, product

PRODUCTS = {"product": SHOP_PAGES["product"]}


def urlset(*paths, lastmod=None):
    dates = {path: f"<lastmod>{date}</lastmod>" for path, date in (lastmod or {}).items()}
    entries = "".join(f"<url><loc>{path}</loc>{dates.get(path, '')}</url>" for path in paths)
    return f'\n<?xml version="1.0"?><urlset>{entries}</urlset>'


def index(*paths):
    entries = "".join(f"<sitemap><loc>{path}</loc></sitemap>" for path in paths)
    return f"<sitemapindex>{entries}</sitemapindex>"


def mapped(project, site, **keys):
    keys = {"start": f"{site.url}/", "sitemaps": "auto", "pages": PRODUCTS} | keys
    return project.source(site, **keys)


def product_paths(site):
    return sorted(path for path in site.paths if path.startswith("/p/"))


def test_every_form_of_sitemap_is_found_from_robots_txt(each_database, project, site):
    site.stock(5)
    site["/robots.txt"] = f"User-agent: *\nDisallow: /private\nSitemap: {site.url}/index.xml"
    site["/index.xml"] = index("/index.xml", "/0.xml.gz", "/1.xml.gz", "/inner.xml")
    site["/inner.xml"] = index("/2.xml.gz", "/list.txt", "/index.xml")
    site["/0.xml.gz"] = urlset("/p/1", "/about")
    site["/1.xml.gz"] = Reply(gzip.compress(urlset("/p/2", "/p/1").encode()))
    site["/2.xml.gz"] = Reply(gzip.compress(gzip.compress(urlset("/p/3").encode())))
    site["/list.txt"] = f"{site.url}/p/4\r\n{site.url}/p/5\n"
    source = mapped(project, site)
    summary = thresher.run(source)
    assert (summary.status, counts(summary.records)) == ("ok", {"created": 5})
    assert summary.skipped == {"fits no kind of page": 1}
    assert len(site.paths) == len(set(site.paths)) == 11
    assert counts(thresher.replay(source).records) == {"unchanged": 5}
    site["/list.txt"] = f"{site.url}/p/4"
    assert counts(thresher.run(source).records) == {"unchanged": 4, "removed": 1}


@pytest.mark.parametrize(
    ("broken", "cause"),
    [(urlset("/p/1", "/p/2")[:-25], "cut short"), (404, "gone")],
    ids=["truncated", "gone"],
)
def test_a_broken_sitemap_says_why_and_removes_nothing(project, site, broken, cause):
    site.stock(3)
    site["/sitemap.xml"] = index("/a.xml", "/b.xml")  # where `auto` looks without a robots.txt
    site["/a.xml"], site["/b.xml"] = urlset("/p/1", "/p/2"), urlset("/p/3")
    source = mapped(project, site)
    thresher.run(source)
    site["/a.xml"] = broken
    assert thresher.run(source).status == "partial"
    assert len(project.prices()) == 3
    [letter] = project.dead()
    assert cause in letter["reason"]


def test_indexes_without_end_are_cut_off(project, site):
    site.stock(1)
    site["/sitemap.xml"] = index("/a.xml", "/deeper/")
    site["/a.xml"], site["*"] = urlset("/p/1"), index("more/")
    site["/robots.txt"] = 404
    assert thresher.run(mapped(project, site)).status == "partial"
    assert [letter["reason"] for letter in project.dead()] == [
        "the link is not followed: within over 5 indexes"
    ]


def test_lastmod_spares_pages_that_have_not_changed(project, site):
    site.stock(4)
    paths = [f"/p/{n}" for n in (1, 2, 3, 4)]
    dates = {"/p/1": "2020-01-01", "/p/2": "2020-01-01", "/p/3": "2999-01-01"}
    site["/sitemap.xml"] = urlset(*paths, lastmod=dates)
    source = mapped(project, site)
    thresher.run(source)
    site["/sitemap.xml"] = urlset(*paths, lastmod=dates | {"/p/2": "2020-01-02T10:00:00Z"})
    site["/p/2"] = product("S2", "2.00")
    sampled = ["/p/1", "/p/3", "/p/4"]  # the first time that they are spared
    for spared, asked in ((1, sorted(paths[1:] + sampled)), (2, paths[2:])):
        site.seen.clear()
        assert (thresher.run(source).pages.not_due, product_paths(site)) == (spared, asked)
        assert project.prices() == {"S1": "1.00", "S2": "2.00", "S3": "1.00", "S4": "1.00"}
    assert thresher.run(source, force=True).pages.not_due == 0


def test_lastmod_does_not_spare_a_page_that_gave_no_record(project, site):
    dates = dict.fromkeys(("/p/1", "/p/2", "/p/3"), "2020-01-01")
    site["/sitemap.xml"] = urlset(*dates, lastmod=dates)
    site["/p/1"], site["/p/2"] = in_turn("", product("S1")), in_turn("<p>Sorry", product("S2"))
    site["/p/3"] = product("S3")
    fields = {"sku": ".sku", "price": ".price", "text": {"page": "text"}}
    source = mapped(
        project,
        site,
        pages={"product": {"match": "/p/", "record": {"key": "sku", "fields": fields}}},
    )
    assert thresher.run(source).dead_letters == 2
    summary = thresher.run(source)
    assert (summary.status, summary.pages.not_due, len(project.prices())) == ("ok", 1, 3)


@pytest.mark.parametrize("by_option", [True, False])
def test_a_limit_keeps_the_kinds_of_highest_priority(project, site, new_site, by_option):
    shop = new_site()
    shop.stock(3)
    site["/sitemap.xml"] = index("/tags.xml", "/products.xml")
    site["/tags.xml"] = urlset(*(f"/tag/{n}" for n in range(30)))
    site["/products.xml"] = in_turn(500, urlset(*(f"{shop.url}/p/{n}" for n in (1, 2, 3))))
    site["*"] = links()
    pages = {"tag": {"match": "/tag/", "priority": -1}} | PRODUCTS
    keys = {"start": [f"{site.url}/", f"{shop.url}/"], "pages": pages}
    shop["/sitemap.xml"] = urlset()
    source = mapped(project, site, limits={} if by_option else {"pages": 4}, **keys)
    summary = thresher.run(source, limit=4 if by_option else None)
    assert (summary.status, summary.pages.pending, len(project.prices())) == ("partial", 29, 3)


def test_due_takes_only_the_kinds_whose_time_has_come(project, site):
    site.stock(2)
    pages = SHOP_PAGES | {"product": SHOP_PAGES["product"] | {"every": "1h"}}
    source = project.source(site, pages=pages)
    thresher.run(source)
    site.stock(3)
    site.seen.clear()
    [summary] = project.json("run", source, "--due")
    assert (summary["pages"]["not_due"], site.paths) == (2, ["/", "/p/3"])
    project.sql("UPDATE thresher_pages SET checked_at = checked_at - 3600 WHERE url LIKE '%/p/1'")
    site.seen.clear()
    assert counts(thresher.run(source, due=True).records) == {"unchanged": 3}
    assert set(site.paths) == {"/", "/p/1"}
    assert thresher.run(source).pages.not_due == 0


def test_a_record_takes_from_its_entry_and_from_microdata(project, site):
    site["/sitemap.xml"] = urlset("/p/1", lastmod={"/p/1": "2020-01-01"})
    site["/p/1"] = (
        "<div itemscope itemtype=https://schema.org/Product><b itemprop=sku>S1</b>"
        "<p itemprop=offers itemscope><meta itemprop=price content=1.2995></div>"
    )
    fields = {
        "sku": {"microdata": "Product.sku"},
        "price": {"microdata": "Product.offers.price", "type": "decimal"},
        "changed": {"entry": "lastmod"},
    }
    pages = {"product": {"match": "/p/", "record": {"key": "sku", "fields": fields}}}
    thresher.run(mapped(project, site, pages=pages, locale="de-DE"))
    expected = {"sku": "S1", "price": Decimal("1.2995"), "changed": "2020-01-01"}
    assert list(thresher.records("shop")) == [expected]


@pytest.mark.parametrize("is_listed", [True, False])
def test_public_cases(tmp_path, is_listed):
    """A sitemap that an index names is not listed, and is known by its looks."""
    cases, wrong, path = load_cases("sitemaps"), [], tmp_path / "source.yaml"
    for case in cases:
        listed = case["url"] if is_listed else "https://site.example/index.xml"
        path.write_text(f'sitemaps: "{listed}"\npages: {{any: {{}}}}')
        body = (CASES / "sitemaps" / case["file"]).read_bytes()
        page = thresher.parse(thresher.load(path), body, case["url"], case["content_type"])
        if page.links != case["expected"].get("urls", []):
            wrong.append(case["id"])
    print("sitemaps", len(cases), wrong)
    assert len(wrong) <= 0.05 * len(cases)
