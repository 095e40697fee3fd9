"""Validators and `lastmod` spare fetches only while a sample bears them out."""

import pytest

import thresher

from support.ageing import age
from support.project import SHOP_PAGES
from support.reflowing import Shelf, assert_all_is_well
from support.site import Reply, product

DAY = 86_400
PRODUCTS = {"product": SHOP_PAGES["product"]}


def whole_fetches(source, site):
    site.seen.clear()
    assert thresher.run(source).status == "ok"
    return sum(one.status == 200 for one in site.requests)


def test_a_few_pages_are_fetched_whole_the_first_time_and_then_daily(project, site, each_database):
    site.stock(8)
    source = project.source(site)
    assert [whole_fetches(source, site) for _ in range(3)] == [9, 3, 0]
    age(DAY)
    assert [whole_fetches(source, site) for _ in range(2)] == [3, 0]


def liar(site, how, prices):
    """Six products, whose prices move while the site says that they have not."""

    def answer(seen):
        validator = {"ETag": '"1"'} if how == "etag" else {}
        if how == "2046":
            validator = {"Last-Modified": "Mon, 01 Jan 2046 00:00:00 GMT"}
        if seen.headers["If-None-Match"] or seen.headers["If-Modified-Since"]:
            return Reply("", 304, validator)
        return Reply(product(f"S{seen.path[3:]}", prices[-1]), headers=validator)

    date = "<lastmod>2020-01-01</lastmod>" if how == "lastmod" else ""
    entries = "".join(f"<url><loc>/p/{number}</loc>{date}</url>" for number in range(6))
    site["/map.xml"] = Reply(f"<urlset>{entries}</urlset>")
    site.pages |= {f"/p/{number}": answer for number in range(6)}
    return {"start": None, "sitemaps": f"{site.url}/map.xml", "pages": PRODUCTS}


@pytest.mark.parametrize("how", ["etag", "2046", "lastmod"])
def test_a_host_that_lies_is_trusted_no_more(project, site, how):
    source = project.source(site, **liar(site, how, prices := ["1"]))
    thresher.run(source)
    prices.append("2")
    summary = thresher.run(source)
    assert (summary.status, set(project.prices().values())) == ("ok", {"2"})
    assert how == "2046" or any("127.0.0.1" in note for note in summary.notes)
    assert thresher.replay(source).records.unchanged == 6
    prices.append("3")
    assert thresher.run(source).records.updated == 6


@pytest.mark.parametrize("how", ["etag", "lastmod"])
def test_a_lie_that_begins_later_is_found_within_a_day(project, site, how):
    source = project.source(site, **liar(site, how, prices := ["1"]))
    thresher.run(source)
    thresher.run(source)
    prices.append("2")
    age(DAY)
    assert thresher.run(source).records.updated == 6


def test_a_host_whose_lastmod_and_validators_both_lie_gives_new_values(project, site):
    keys = liar(site, "lastmod", prices := ["1"])
    sitemap = site.pages["/map.xml"]
    liar(site, "etag", prices)
    site["/map.xml"] = sitemap
    source = project.source(site, **keys)
    thresher.run(source)
    for price in "23":
        prices.append(price)
        thresher.run(source)
        assert set(project.prices().values()) == {price}


def test_a_sample_that_fails_does_no_harm(project, site):
    site.stock(3)
    source = project.source(site)
    thresher.run(source)
    site.pages = dict.fromkeys(
        site.pages, lambda seen: 304 if seen.headers["If-None-Match"] else 403
    )
    summary = thresher.run(source)
    assert (summary.status, summary.records.unchanged, project.dead()) == ("ok", 3, [])


def test_conditional_false_sends_no_validators(project, site):
    site.stock(3)
    source = project.source(site, fetch={"conditional": False})
    assert [whole_fetches(source, site) for _ in range(2)] == [4, 4]
    assert not any(one.headers["If-None-Match"] for one in site.requests)


@pytest.mark.parametrize("how", ["etag", "lastmod"])
def test_an_edited_header_gives_new_values(project, site, how):
    keys = liar(site, how, prices := ["1"])
    source = project.source(site, fetch={"headers": {"X-Currency": "GBP"}}, **keys)
    thresher.run(source)
    thresher.run(source)
    prices.append("2")
    source = project.source(site, fetch={"headers": {"X-Currency": "USD"}}, **keys)
    summary = thresher.run(source)
    assert (summary.records.updated, summary.notes) == (6, [])


@pytest.mark.parametrize("end", [None, 400])
def test_a_last_page_that_only_a_false_validator_still_led_to_is_no_gap(project, site, end):
    shelf, frozen = Shelf(site, count=10), {"ETag": '"1"'}
    shelf.past_the_end = end
    answer = site.pages[shelf.path]
    site[shelf.path] = lambda seen: (
        Reply("", 304, frozen)
        if seen.headers["If-None-Match"]
        else Reply(text, headers=frozen)
        if isinstance(text := answer(seen), str)
        else text
    )
    source = shelf.collected(project)
    shelf.withdraw("A01")
    assert_all_is_well(source, shelf.skus)


def test_no_half_of_a_joined_row_stays_old_behind_a_false_validator(project, site, each_database):
    def frozen(answer):
        def reply(seen):
            if seen.headers["If-None-Match"]:
                return Reply("", 304, {"ETag": '"1"'})
            text = answer(seen)
            for old, new in edits:
                text = text.replace(old, new)
            return Reply(text, headers={"ETag": '"1"'})

        return reply

    shelf, edits = Shelf(site, "join"), []
    site.pages |= {path: frozen(site.pages[path]) for path in (shelf.path, "*")}
    site["/robots.txt"] = 404
    source = shelf.collected(project)
    edits += [("Mug", "Vase"), (".50", ".75")]
    shelf.withdraw("A08")
    assert_all_is_well(source, shelf.skus)
    rows = list(thresher.records(source))
    assert {(one["name"][:4], one["price"][-2:]) for one in rows} == {("Vase", "75")}
    assert thresher.replay(source).records.unchanged == len(rows)
