"""A record that may have moved to a listing that says nothing is kept."""

import pytest

import thresher

from support.reflowing import (
    HOLDING,
    ITEM,
    WAYS,
    Shelf,
    assert_a_lasting_gap,
    assert_all_is_well,
    page_of,
    published,
    urlset,
)
from support.site import links, redirect


def publish_maps(site, skus, name="map"):
    """Four entries to a file. A page that is in none of them is gone."""
    names = [f"/{name}-{at // 4 + 1}.xml" for at in range(0, len(skus), 4)]
    site.pages = {path: page for path, page in site.pages.items() if ".xml" not in path}
    site.pages |= {path: urlset(skus[4 * at : 4 * at + 4]) for at, path in enumerate(names)}
    maps = "".join(f"<sitemap><loc>{path}</loc></sitemap>" for path in names)
    site["/index.xml"] = f"<sitemapindex>{maps}</sitemapindex>"


def mapped(project, site):
    skus = Shelf(site, count=16).skus
    publish_maps(site, skus)
    pages = {"item": ITEM}
    source = project.source(site, start=None, sitemaps=f"{site.url}/index.xml", pages=pages)
    assert_all_is_well(source, skus)
    return source, skus


@pytest.mark.parametrize("fault", [urlset([]), 404, 500], ids=["empty", "404", "500"])
def test_entries_shift_into_a_sitemap_that_fails(project, site, fault):
    source, skus = mapped(project, site)
    for sku in ("A02", "A03", "A16"):  # two from amid a file, and one from its edge
        skus.remove(sku)
    site["/p/A16"] = 404
    publish_maps(site, skus)
    site["/map-2.xml"] = fault
    for read in (thresher.run, thresher.replay, thresher.run):
        assert (read(source).status, published()) == ("partial", skus)
    publish_maps(site, skus)
    assert_all_is_well(source, skus)


@pytest.mark.parametrize("fault", [urlset([]), 404], ids=["empty", "404"])
def test_sitemaps_get_new_names_and_one_fails(project, site, fault):
    source, skus = mapped(project, site)
    publish_maps(site, skus, "products")
    site["/products-2.xml"] = fault
    for read in (thresher.run, thresher.replay, thresher.run):
        assert (read(source).status, published()) == ("partial", skus)
    publish_maps(site, skus, "products")
    assert_all_is_well(source, skus)


def test_a_sitemap_that_has_never_been_there_keeps_nothing(project, site):
    source, skus = mapped(project, site)
    for _ in range(2):
        publish_maps(site, skus)
        site["/index.xml"] = site.pages["/index.xml"].replace(
            "<sitemap>", "<sitemap><loc>/none.xml</loc></sitemap><sitemap>", 1
        )
        assert (thresher.run(source).status, published()) == ("partial", skus)
        skus = skus[:-1]


def renamed_category(project, site, fault):
    a, b = Shelf(site, count=12), Shelf(site, count=3, name="b")
    site["/"] = links("/a", "/b")
    pages = {"list": WAYS["next"]["list"] | {"match": "/[abc]"}, "home": {"follow": "a"}}
    thresher.run(source := project.source(site, pages=pages))
    site["/"], site["/b"], site["/c"] = links("/a", "/c"), 404, fault
    return source, a, b


@pytest.mark.parametrize(("fault", "cause"), [(404, "gone"), (HOLDING, "nothing")], ids=[404, 200])
def test_a_category_has_a_new_address_that_does_not_work_yet(project, site, fault, cause):
    source, a, b = renamed_category(project, site, fault)
    assert_a_lasting_gap(source, site, cause, b.skus)
    site["/c"] = b.text(1)
    assert_all_is_well(source, a.skus + b.skus)


def test_that_doubt_can_be_dismissed(project, site):
    source, a, _ = renamed_category(project, site, HOLDING)
    thresher.run(source)
    project.cli("dead", "dismiss", "shop", "--all")
    assert (thresher.run(source).status, published()) == ("ok", a.skus)
    assert_all_is_well(source, a.skus)


def test_a_new_and_empty_category_keeps_no_row_of_another(project, site):
    source, a, b = renamed_category(project, site, HOLDING)
    site["/"], site["/b"] = links("/a", "/b", "/c"), b.text(1)
    a.withdraw(*a.on(4))
    assert_all_is_well(source, a.skus + b.skus)


def test_a_new_row_ends_a_page_and_pushes_another_on_to_one_that_fails(project, site):
    shelf = Shelf(site, "numbers")
    source = shelf.collected(project)
    shelf.skus.insert(2, "A02b")
    shelf.faults[2] = HOLDING
    for read in (thresher.run, thresher.replay, thresher.run):
        assert (read(source).status, published()) == ("partial", shelf.skus)


def test_a_short_link_to_a_product_is_no_listing(project, site):
    def stock(*skus):
        links = "".join(f'<a href="/go/{sku}">{sku}</a>' for sku in skus)
        site["/"] = page_of(f'{links}<a href="/offers-{skus[-1]}">Offers</a>')
        for sku in skus:
            site[f"/go/{sku}"] = redirect(f"/p/{sku}", 301)
            site[f"/p/{sku}"] = page_of(f'<h1>{sku}</h1><p class="price">1.50</p>')
        return list(skus)

    pages = {"item": ITEM, "list": {"follow": "a"}}
    source = project.source(site, start=site.url + "/", pages=pages)
    assert_all_is_well(source, stock("A", "B", "C", "D", "E"))
    assert_all_is_well(source, stock("A", "C", "D", "E", "F"))
    site["/go/A"] = HOLDING
    assert_a_lasting_gap(source, site, "nothing", [])
