"""What ends a suspicion: the site, a mended source, or one decision."""

from decimal import Decimal

import pytest

import thresher

from support.price_list import PriceList, assert_is_believed, card, product


def in_dollars(*numbers, rate=1.27):
    def draw(one):
        is_struck = one.n in numbers or not numbers
        return card(one, price=f"<span class=price>${one.times(rate)}</span>" * is_struck)

    return draw


@pytest.fixture
def shop(project, site):
    shop = PriceList(project, site)
    shop.run(card)
    return shop


def test_a_letter_lasts_until_the_site_is_mended(project, site, each_database):
    shop = PriceList(project, site)
    shop.run(card)
    shop.run(in_dollars(4))
    (letter,) = project.dead()
    assert (letter["reason"], letter["value"]) == ("price: now has $ where it had £", "$50.66")
    for again in (shop.run, lambda: thresher.replay("shop"), lambda: thresher.retry("shop")):
        summary = again()
        assert (summary.status, summary.published, summary.dead_letters) == ("partial", True, 1)
        assert [one["id"] for one in project.dead()] == [letter["id"]]
    assert shop.run(in_dollars(4, rate=1.3)).withheld == 1
    assert shop.table()["S004"]["price"] == Decimal("39.89")
    shop.products[4] = shop.products[4].but(price=Decimal("41.00"))
    assert_is_believed(shop.run(card))
    assert (shop.table()["S004"]["price"], project.dead(), shop.stale()) == (41, [], [])


def test_dismissing_a_letter_accepts_that_record_for_good(project, site, each_database):
    shop = PriceList(project, site)
    shop.run(card)
    shop.run(in_dollars(4, 7))
    first = next(one["id"] for one in project.dead() if one["key"] == "S004")
    thresher.dismiss("shop", [first])
    for rate in (1.3, 1.4):
        assert shop.run(in_dollars(4, 7, rate=rate)).withheld == 1
        assert shop.table()["S004"]["price"] == product(4).times(rate)
        assert shop.stale() == [one["key"] for one in project.dead()] == ["S007"]


def test_a_dismissal_does_not_cover_another_fault(project, shop):
    shop.run(in_dollars(4))
    thresher.dismiss("shop")
    draw = in_dollars(4)
    shop.run(lambda one: draw(one.but(name="undefined") if one.n == 4 else one))
    assert (shop.stale(), len(project.dead())) == (["S004"], 1)


def test_publishing_accepts_the_reading_for_good(project, site, each_database):
    shop = PriceList(project, site)
    shop.run(card)
    held = shop.run(in_dollars())
    assert (held.records.updated, held.withheld, held.dead_letters) == (12, 0, 0)
    assert thresher.publish(held.run).records.updated == 12
    assert_is_believed(shop.run(in_dollars(rate=1.31)))
    assert shop.run(card).held


def test_a_decision_on_some_pages_covers_those_that_are_read_later(project, site):
    def show(draw):
        site["/"] = "".join(f"<a href=/p/{n}>{n}</a>" for n in range(12))
        for n in range(12):
            site[f"/p/{n}"] = draw(product(n))

    record = {"key": "sku", "fields": PriceList(project, site).record["fields"]}
    source = project.source(
        site, pages={"item": {"match": "/p/", "record": record}, "list": {"follow": "a"}}
    )
    show(card)
    thresher.run(source)
    show(in_dollars())
    thresher.publish(thresher.run(source, limit=5).run)
    summary = thresher.run(source)
    assert_is_believed(summary)
    assert summary.records.updated == 8


def test_publishing_a_run_held_for_another_reason_accepts_no_suspect(project, shop):
    thresher.quarantine("shop", True)
    held = shop.run(in_dollars(4))
    assert [hold.check for hold in held.checks] == ["quarantine"]
    assert thresher.publish(held.run).withheld == 1
    assert (shop.stale(), len(project.dead())) == (["S004"], 1)


def test_a_dry_run_tells_of_suspects_and_stores_no_letter(project, shop):
    shop.show(in_dollars(4))
    summary = thresher.run(shop.source, dry_run=True)
    assert (summary.status, summary.suspects[0].sign) == ("partial", "currency")
    assert (project.dead(), shop.stale()) == ([], [])
    assert project.sql("SELECT * FROM thresher_dry_run_pages") == []


def test_gc_keeps_the_page_that_a_suspect_is_compared_with(project, shop):
    for rate in (1.2, 1.3, 1.4):
        summary = shop.run(in_dollars(4, rate=rate))
        thresher.gc(keep_jobs=0, keep_archive=0)
    assert summary.suspects[0].examples[0].before == "£39.89"


@pytest.mark.parametrize(("limit", "withheld", "updated"), [("100%", 12, 0), (False, 0, 12)])
def test_the_limit_can_be_raised_or_turned_off(project, site, limit, withheld, updated):
    shop = PriceList(project, site, checks={"max_suspect": limit})
    shop.run(card)
    summary = shop.run(in_dollars())
    assert (summary.published, summary.withheld, summary.records.updated) == (
        True,
        withheld,
        updated,
    )


@pytest.mark.parametrize("struck", [(3, 17), range(30)])
def test_repair_starts_from_the_evidence(project, site, struck):
    def draw(one):
        other = f"<div class=related><span class=price>£{one.times(2.3)}</span></div>"
        return card(one, price=other * (one.n in struck) + f"<span class=price>£{one.price}</span>")

    shop = PriceList(project, site, 30)
    shop.run(card)
    shop.products[9] = shop.products[9].but(price=Decimal("5.55"))
    for _ in range(2):
        assert shop.run(draw).may_need_repair
    assert [change.name for change in thresher.repair(shop.source, write=True).changes] == ["price"]
    assert_is_believed(thresher.replay(shop.source))
    assert [row["price"] for row in shop.table().values()] == [one.price for one in shop.products]
    assert project.dead() == []


def test_repair_gives_the_evidence_where_it_cannot_mend(shop):
    shop.run(in_dollars())
    (left,) = thresher.repair(shop.source).unmended
    assert left.reason.startswith("12 of 12 now have $ where they had £, and ")


def test_in_append_mode_a_withheld_row_outlasts_its_page(project, site, each_database):
    shop = PriceList(project, site, mode="append")
    shop.run(card)
    shop.products = [product(20).but(name="Null"), product(21)]
    assert shop.run(card).withheld == 1
    shop.products = [product(22)]
    assert (shop.run(card).withheld, len(project.dead())) == (1, 1)
    thresher.dismiss("shop")
    assert_is_believed(shop.run())
    assert (shop.table()["S020"]["name"], len(shop.table())) == ("Null", 15)


def test_a_small_run_does_not_publish_what_a_whole_one_was_held_for(project, site):
    def show(draw):
        site["/"] = "".join(f"<a href=/p/{n}>{n}</a>" for n in range(12))
        site.pages |= {f"/p/{n}": draw(product(n)) for n in range(12)}

    record = {"key": "sku", "fields": PriceList(project, site).record["fields"]}
    kinds = {"item": {"match": "/p/", "record": record}, "list": {"follow": "a"}}
    source = project.source(site, pages=kinds)
    show(card)
    thresher.run(source)
    before = project.prices()
    show(lambda one: card(one.but(price="7.77")))
    thresher.discard(thresher.run(source).run)
    thresher.run(source, url=[f"{site.url}/p/2"])
    assert project.prices() == before


@pytest.mark.parametrize("edit", ["timezone", "nulls"])
def test_an_edit_that_reads_the_old_page_alike_accepts_nothing(project, shop, edit):
    shop.run(in_dollars(4))
    if edit == "nulls":
        shop.write(price={"css": ".price", "type": "decimal", "nulls": ["POA"]})
    else:
        shop.source.write_text(
            shop.source.read_text().replace("{", '{"timezone": "Asia/Tokyo",', 1)
        )
    assert (shop.run().withheld, shop.stale()) == (1, ["S004"])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (in_dollars(4), in_dollars(4, rate=0)),
        tuple(
            lambda one, name=name: card(one, name=name * (one.n == 4))
            for name in ("Null", "{{ title }}")
        ),
    ],
)
def test_a_dismissal_does_not_cover_a_worse_value(shop, first, second):
    shop.run(first)
    thresher.dismiss("shop")
    assert shop.run(second).withheld == 1


@pytest.mark.parametrize(
    "price", ["<b class=price>${p}</b>", "<del><b class=price>£{p}</b></del> <b>£1.99</b>"]
)
def test_a_figure_that_stays_may_mean_something_else(shop, price):
    def draw(one):
        return card(one, price=price.format(p=one.price))

    held = shop.run(draw)
    assert (held.held, held.checks[0].message[:15]) == (True, "price: 12 of 12")
    thresher.publish(held.run)
    shop.products[0] = shop.products[0].but(stock=99)
    assert_is_believed(shop.run(draw))


def test_repair_does_not_take_the_digits_of_the_key_for_a_price(project, site):
    shop = PriceList(project, site)
    shop.products = [one.but(sku=f"S{one.n + 1}", price=one.n + 1) for one in shop.products]
    shop.run(card)
    shop.run(lambda one: card(one.but(price="0.00")))
    assert thresher.repair(shop.source).changes == []
