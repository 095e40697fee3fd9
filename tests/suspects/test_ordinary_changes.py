"""What is merely new is published with no word."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from support.price_list import FIELDS, PriceList, assert_is_believed, card, cells, product


def sale(markup, factor=0.8):
    def draw(one):
        return card(one, price=markup.format(was=one.price, now=one.times(factor)))

    return draw, lambda one: one.but(price=one.times(factor))


def change(edit, draw=card):
    return lambda one: draw(edit(one)), edit


def a_third_dearer(one):
    return one.but(price=one.times(1.07)) if one.n % 3 == 0 else one


def redesigned(one):
    price = f"<dl class=cost><dt>Our price</dt><dd><b class='x price'>{one.price} GBP</b></dd></dl>"
    return f"<section>{card(one, price=price, classes='card tile')}</section>"


CHANGES = {
    "a plain sale": sale("<span class=price>£{now}</span>"),
    "half price": sale("<span class=price>£{now}</span>", 0.5),
    "struck first": sale("<del class=price>£{was}</del> <ins class=price>£{now}</ins>"),
    "struck within": sale("<span class=price><s>£{was}</s> £{now}</span>"),
    "a class first": sale("<b class='price price--was'>£{was}</b> <b class=price>£{now}</b>"),
    "a word first": sale("Was <b class=price>£{was}</b>, now <b class=price>£{now}</b>"),
    "the usual price after": sale(
        "<b class='price sale'>£{now}</b><b class='price regular'>£{was}</b>"
    ),
    "a badge": sale("<i class=badge>-20%</i><span class=price>£{now}</span><u>£{was}</u>"),
    "a class within": sale("<b class=price><i class=was>£{was}</i> <i>£{now}</i></b>"),
    "one price in a sale": (
        lambda one: card(one, price=f"<del>£{one.price}</del> <b class=price>£9.99</b>"),
        lambda one: one.but(price=Decimal("9.99")),
    ),
    "free delivery for members": sale(
        "<p><del>£{was}</del> <b class=price>£{now}</b> <small>Free post for members</small></p>"
    ),
    "a second price after": change(
        lambda one: one,
        lambda one: card(one, price=f"<span class=price>£{one.price}</span><span class=price>£2"),
    ),
    "three gain a word": change(lambda one: one.but(name=one.name + " II" * (one.n < 3))),
    "ninety percent off": sale("<s>£{was}</s><span class=price>£{now}</span>", 0.1),
    "every figure moves": change(lambda one: one.but(price=one.times(1.013), stock=one.stock + 1)),
    "renamed": change(lambda one: one.but(name=f"The {one.n}th wonder of the kitchen")),
    "half sell out": change(lambda one: one.but(stock=one.stock * (one.n % 2))),
    "two lose a note": change(lambda one: one.but(note=one.note if one.n > 1 else None)),
    "a redesign": change(lambda one: one, redesigned),
    "a redesign, with new prices": change(a_third_dearer, redesigned),
    "a recommendation after": change(
        a_third_dearer,
        lambda one: card(one)[:-6] + "<aside><span class=price>£11.37</span></aside></div>",
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_it_is_published_and_so_is_its_undoing(project, site, name):
    draw, edit = CHANGES[name]
    shop = PriceList(project, site)
    shop.run(card)
    before = shop.table()
    assert_is_believed(shop.run(draw))
    true = [{name: getattr(edit(one), name) for name in FIELDS} for one in shop.products]
    assert list(shop.table().values()) == true
    assert_is_believed(shop.run(card))
    assert shop.table() == before


def test_a_value_is_compared_with_its_latest_page_and_not_its_first(project, site):
    def labelled(label):
        return lambda one: card(one, price=f"<dl><dt>{label}<dd class=price>£{one.price}</dl>")

    shop = PriceList(project, site)
    shop.run(labelled("Price"))
    shop.run(labelled("Cost"))
    shop.products = [one.but(price=one.times(1.1)) for one in shop.products]
    assert_is_believed(shop.run(labelled("Cost")))


def test_a_record_that_has_its_currency_may_change_it(project, site):
    shop = PriceList(project, site, fields=FIELDS | {"currency": {"css": ".price", "regex": r"\D"}})
    shop.run(card)
    summary = shop.run(lambda one: card(one, price=f"<b class=price>${one.times(1.27)}</b>"))
    assert_is_believed(summary)


@pytest.mark.parametrize("columns", [("today", "vorige"), ("today",)])
def test_a_column_of_rates_takes_yesterdays_from_its_neighbour(project, site, columns):
    def day(number):
        head = cells("Code", "Koers", "Vorige", tag="th")
        return shop.run(
            lambda one: cells(
                one.sku, one.times(1 + number / 77), one.times(1 + (number - 1) / 77)
            ),
            around=f"<table><thead>{head}</thead><tbody>{{}}</tbody></table>",
        )

    fields = {
        name: {"css": f"td:nth-child({at})", "type": "decimal"}
        for at, name in enumerate(columns, 2)
    }
    shop = PriceList(project, site, fields={"sku": "td"} | fields, each="tbody tr")
    for number in range(3):
        assert_is_believed(day(number))


def test_a_text_that_has_templates_may_change_them(project, site):
    shop = PriceList(project, site)
    note = "<p class=note>In stock: {{formatnum:%d}}</p>"
    for count in (52, 59):
        assert_is_believed(
            shop.run(lambda one, count=count: card(one, note=note % (count + one.n)))
        )


def test_whole_rows_move_down_a_ranking(project, site):
    shop = PriceList(project, site)
    shop.run(card)
    assert_is_believed(shop.run(lambda one: card(product((one.n - 1) % 13).but(sku=one.sku))))


@pytest.mark.parametrize("rank", [lambda n: n + 2, lambda n: n * 7 % 30 + 1])
def test_records_change_places_in_a_ranking(project, site, rank):
    shop = PriceList(project, site, 30)
    shop.run(lambda one: card(one.but(stock=one.n + 1)))
    assert_is_believed(shop.run(lambda one: card(one.but(stock=rank(one.n)))))


@pytest.mark.parametrize(
    ("type", "value"),
    [
        ("text", lambda n: f"No. {n + 1}"),
        ("text", lambda n: f"{n + 8}:30"),
        ("date", lambda n: f"2027-02-{n + 13}"),
        ("text", lambda n: product(n).name),
    ],
    ids=["a rank", "a slot", "a day", "an opponent"],
)
def test_what_is_handed_round_may_move(project, site, type, value):
    shop = PriceList(project, site, fields=FIELDS | {"note": {"css": ".note", "type": type}})
    for turn in (1, 2):
        shop.products = [one.but(note=value((one.n + turn) % 12)) for one in shop.products]
        assert_is_believed(shop.run(card))


def test_quotes_come_to_life(project, site):
    def draw(factor, time):
        return lambda one: card(one.but(price=one.times(factor), note=time - timedelta(0, one.n)))

    shop = PriceList(project, site, fields=FIELDS | {"note": {"css": ".note", "type": "datetime"}})
    now = datetime.now(UTC)
    shop.run(draw(1, now - timedelta(1)))
    assert_is_believed(shop.run(draw(1.01, now)))


def test_a_sale_ends_and_a_bulk_edit_dates_every_record(project, site):
    def draw(was, day):
        more = "<s class=was>£999.00</s>" * was + "<time datetime=2026-03-{:02}></time>"
        return lambda one: card(one, note=more.format(day or one.n + 1))

    more = {
        "was_price": {"css": ".was", "type": "decimal", "required": False},
        "modified": {"css": "time", "type": "date"},
    }
    shop = PriceList(project, site, 25, fields=FIELDS | more)
    shop.run(draw(True, None))
    assert_is_believed(shop.run(draw(False, 30)))


def test_an_edit_of_the_source_is_not_the_sites_fault(project, site):
    shop = PriceList(project, site)
    shop.run(card)
    shop.write(name={"css": ".name", "regex": "^.{12}"})
    assert_is_believed(shop.run())
    shop.write(price={"css": ".price", "type": "decimal", "min": 0})
    assert shop.run(lambda one: card(one.but(price=one.times(100)))).held
