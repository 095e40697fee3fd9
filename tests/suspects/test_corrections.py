"""A release that reads a page better does not have its next run held for that."""

import pytest
import sqlalchemy

from thresher.home import Home

from support.price_list import FIELDS, PriceList, assert_is_believed, card


def as_if_by_an_earlier_release(shop, **earlier):
    """Publish what these fields read, and store that as the work of the source's own."""
    shop.write(**earlier)
    shop.run()
    shop.write()
    with Home.find().open() as database, database.write() as conn:
        statement = sqlalchemy.text("UPDATE thresher_revisions SET text = :text")
        conn.execute(statement, {"text": shop.source.read_text()})


def test_corrected_values_are_published(project, site):
    def draw(one):
        price = f"<del class=price>${one.times(100)}</del> <b class=price>£{one.price}</b>"
        return card(one, price=price)

    shop = PriceList(project, site, 30, checks={"max_changed": "50%"})
    shop.show(draw)
    as_if_by_an_earlier_release(shop, price={"css": "del", "type": "decimal"})
    summary = shop.run()
    assert_is_believed(summary)
    assert summary.records.updated == 30


@pytest.mark.parametrize("size", [5, 30])
def test_corrected_keys_are_published(project, site, size):
    shop = PriceList(project, site, size, key="name")
    shop.show(lambda one: card(one, name=f"<s>Old {one.n}</s> {one.name}"))
    as_if_by_an_earlier_release(shop, name={"xpath": "normalize-space(.//h2)"})
    assert_is_believed(shop.run())
    assert {row["name"] for row in shop.table().values()} == {one.name for one in shop.products}


def test_rows_that_are_now_refused_do_not_hold_the_rest(project, site):
    stock = {"css": ".stock", "regex": r"(\d+) left", "type": "integer"}
    shop = PriceList(project, site, 30, fields=FIELDS | {"stock": stock})
    shop.show(lambda one: card(one.but(stock="1,234") if one.n % 2 else one))
    as_if_by_an_earlier_release(shop, stock=stock | {"regex": r"(?:\d,)?(\d+) left"})
    summary = shop.run()
    assert (summary.published, summary.records.rejected, len(shop.stale())) == (True, 15, 15)


def test_a_fault_of_the_site_on_the_same_day_is_still_seen(project, site):
    shop = PriceList(project, site)
    shop.show(card)
    as_if_by_an_earlier_release(shop, price={"css": "span.price", "type": "decimal"})
    assert shop.run(lambda one: card(one, price=f"<b class=price>${one.times(1.27)}</b>")).held


def test_corrected_keys_hide_no_loss(project, site):
    shop = PriceList(project, site, 30, key="name")

    def draw(one):
        return card(one, name=f"<s>Old {one.n}</s> {one.name}")

    shop.show(draw)
    as_if_by_an_earlier_release(shop, name={"xpath": "normalize-space(.//h2)"})
    del shop.products[5:]
    assert [hold.check for hold in shop.run(draw).checks] == ["removed"]
