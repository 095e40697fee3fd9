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
