"""Faults after which a source still reads valid values."""

import html
import json
import re
from datetime import UTC, datetime

import pytest

import thresher

from support.price_list import (
    BY_POSITION,
    FIELDS,
    PriceList,
    as_json,
    assert_is_believed,
    card,
    cells,
    product,
)


def priced(markup):
    return lambda one: card(one, price=markup.format(p=one.price, other=one.times(1.27)))


def named(name):
    return lambda one: card(one, name=name(one.name))


OWN = "<span class=price>£{p}</span>"
# Each is seen in a single record.
IN_ONE = {
    "another currency": (priced("<span class=price>${other}</span>"), "price", "currency"),
    "a code beside it": (priced("<p><b class=price>{other}</b> EUR</p>"), "price", "currency"),
    "an instalment": (priced("<span class=price>£{other}/month</span>"), "price", "unit"),
    "without tax": (priced("<p><b class=price>£{other}</b> excl. VAT</p>"), "price", "unit"),
    "only the list price": (priced("<span class='price rrp'>£{other}</span>"), "price", "former"),
    "a recommendation first": (
        priced("<div class=recommended><span class=price>£{other}</span></div>" + OWN),
        "price",
        "box",
    ),
    "another price first": (
        priced("<em>Members <span class=price>£{other}</span></em>" + OWN),
        "price",
        "matches",
    ),
    "the class goes to the postage": (
        priced("<span class=price>£{other}</span><span class=amount>£{p}</span>"),
        "price",
        "still_there",
    ),
    "a members' price": (
        lambda one: card(
            one,
            price=f"<p>With code SPRING <b class=price>£{one.times(0.85)}</b></p>"
            f"<p class=standard>£{one.price}</p>",
        ),
        "price",
        "still_there",
    ),
    "a missing translation": (named(lambda name: "???item.title???"), "name", "placeholder"),
    "pence": (lambda one: card(one.but(price=one.times(100))), "price", "scale"),
    "zero": (lambda one: card(one.but(price=one.times(0))), "price", "one_value"),
    "an ellipsis": (named(lambda name: name[:12] + "…"), "name", "cut"),
    "a template": (named(lambda name: "{{ product.title }}"), "name", "placeholder"),
    "undefined": (named(lambda name: "undefined " + name.partition(" ")[2]), "name", "placeholder"),
    "an error": (named(lambda name: "Service temporarily unavailable"), "name", "placeholder"),
    "a failure": (named(lambda name: "Error loading product"), "name", "placeholder"),
    "tags": (named(lambda name: html.escape(f"<b>{name}</b>")), "name", "garbled"),
    "a badge": (named(lambda name: f"<i>{name[:3].upper()}</i> {name}"), "name", "still_there"),
    "a slug": (named(lambda name: re.sub(r"\W+", "-", name.lower())), "name", "garbled"),
    "a reference": (named(lambda name: "gid://shop/Product/77"), "name", "form"),
    "a sentinel": (priced("<span class=price>£99999.99</span>"), "price", "outlier"),
    "a count within": (
        named(lambda name: f"<b>{name} <a>({name[:3]})</a></b>"),
        "name",
        "still_there",
    ),
    "a renamed note": (lambda one: card(one, note=f"<p>{one.note}</p>"), "note", "still_there"),
    "swapped texts": (
        lambda one: card(one.but(name=one.note, note=one.name)),
        "name",
        "other_field",
    ),
}
IN_MANY = {
    "a suffix": (named(lambda name: name + " | Acme"), "name", "affix"),
    "cut": (named(lambda name: name[:-4]), "name", "cut"),
    "rounded": (lambda one: card(one.but(price=int(one.price))), "price", "rounded"),
    "tenfold": (lambda one: card(one.but(price=one.times(10))), "price", "scale"),
    "new words": (priced("<p>4 Raten à <b class=price>£{other}</b></p>"), "price", "wording"),
    "one name": (named(lambda name: "Our range"), "name", "one_value"),
    "no note": (lambda one: card(one.but(note=None)), "note", "lost"),
    "a row out of step": (
        lambda one: card(one.but(price=product((one.n + 1) % 12).price)),
        "price",
        "other_row",
    ),
}


@pytest.mark.parametrize("fault", IN_ONE)
def test_one_suspect_keeps_its_version_and_the_rest_is_published(project, site, fault):
    draw, field, sign = IN_ONE[fault]
    shop = PriceList(project, site)
    shop.run(card)
    before = shop.table()
    shop.products[8] = shop.products[8].but(stock=77)
    summary = shop.run(lambda one: draw(one) if one.n == 4 else card(one))
    assert (summary.status, summary.published, summary.withheld) == ("partial", True, 1)
    assert (summary.records.updated, summary.kept, summary.tables) == (1, 1, {"shop": 12})
    assert (summary.suspects[0].field, summary.suspects[0].sign) == (field, sign)
    assert shop.table() == before | {"S008": before["S008"] | {"stock": 77}}
    assert shop.stale() == ["S004"]
    assert [(one["stage"], one["key"]) for one in project.dead()] == [("suspect", "S004")]


@pytest.mark.parametrize("fault", IN_ONE | IN_MANY)
def test_many_suspects_hold_the_run(project, site, fault):
    draw, field, sign = (IN_ONE | IN_MANY)[fault]
    shop = PriceList(project, site)
    shop.run(card)
    before, summary = shop.table(), shop.run(draw)
    assert summary.held
    assert ("suspect", field) in [(hold.check, hold.field) for hold in summary.checks]
    assert (summary.suspects[0].field, summary.suspects[0].sign) == (field, sign)
    assert (shop.table(), project.dead()) == (before, [])


def test_the_evidence_is_in_words_with_examples(project, site):
    shop = PriceList(project, site, 90)
    shop.run(card)
    summary = shop.run(IN_ONE["another currency"][0])
    assert [hold.message for hold in summary.checks] == [
        "price: 90 of 90 now have $ where they had £"
    ]
    example = summary.suspects[0].examples[0]
    assert (example.key, example.before, example.after) == ("S000", "£11.37", "$14.44")
    assert example.old_capture not in (None, example.new_capture)


@pytest.mark.parametrize(("size", "zeros"), [(100, 99), (19, 19), (2, 2), (1, 1)])
def test_prices_at_zero_are_held_at_any_size(project, site, size, zeros):
    shop = PriceList(project, site, size)
    shop.run(card)
    assert shop.run(lambda one: card(one.but(price="0.00") if one.n < zeros else one)).held


def test_a_quarter_of_the_names_are_a_template(project, site):
    shop = PriceList(project, site, 40)
    shop.run(card)
    before = shop.table()
    summary = shop.run(lambda one: card(one, name="{{ product.title }}" * (one.n % 4 == 0)))
    assert (
        summary.suspects[0].message
        == 'name: 10 of 40 now have the placeholder or message "{{ product.title }}"'
    )
    assert shop.table() == before


@pytest.mark.parametrize("step", [1, -1])
def test_counts_that_many_rows_share_are_a_row_out_of_step(project, site, step):
    shop = PriceList(project, site, 60)
    shop.products = [one.but(stock=one.n * one.n % 13) for one in shop.products]
    shop.run(card)
    summary = shop.run(lambda one: card(one.but(stock=shop.products[(one.n + step) % 60].stock)))
    assert (summary.held, summary.suspects[0].sign) == (True, "other_row")


def test_three_names_are_out_of_step_and_one_is_from_outside(project, site):
    shop = PriceList(project, site)
    shop.run(card)
    before = shop.table()
    summary = shop.run(lambda one: card(one, name=product(one.n + 1).name if one.n > 8 else None))
    assert (summary.suspects[0].records, shop.table()) == (3, before)


def test_two_small_counts_swap_in_one_row(project, site):
    def draw(stock, reviews):
        return lambda one: card(
            one.but(stock=stock if one.n == 4 else 9), note=f"<q>{reviews if one.n == 4 else 3}</q>"
        )

    shop = PriceList(project, site, fields=FIELDS | {"reviews": {"css": "q", "type": "integer"}})
    shop.run(draw(5, 6))
    assert_is_believed(shop.run(draw(6, 5)))
    assert_is_believed(shop.run(draw(6, 59)))
    assert [one.sign for one in shop.run(draw(59, 6)).suspects] == ["other_field"] * 2


def test_most_rows_take_one_price_where_many_shared_theirs(project, site):
    shop = PriceList(project, site, 40)
    shop.products = [one.but(price=product(one.n % 8).price) for one in shop.products]
    shop.run(card)
    assert shop.run(lambda one: card(one.but(price="24.37") if one.n < 26 else one)).held


def test_most_of_a_small_table_loses_a_field(project, site):
    shop = PriceList(project, site)
    shop.run(card)
    assert shop.run(lambda one: card(one.but(note=None) if one.n < 8 else one)).held


def test_a_new_record_lacks_what_its_page_has_lost(project, site):
    shop = PriceList(project, site)
    shop.run(card)
    before = shop.table()
    shop.products.append(product(12))
    summary = shop.run(lambda one: card(one, note=f"<p>{one.note}</p>" if one.n > 10 else None))
    assert (summary.withheld, shop.table()) == (2, before)


def test_a_page_out_of_step_has_no_value_published(project, site):
    shop = PriceList(project, site, 100)
    shop.products = [one.but(price=one.price if one.n % 2 else 5) for one in shop.products]
    shop.run(card)
    before, after = shop.table(), shop.products[1:]
    summary = shop.run(lambda one: card(one.but(price=after[one.n].price) if one.n < 14 else one))
    assert (summary.withheld, shop.table()) == (14, before)


def test_prices_are_out_of_step_in_a_table_of_two_columns(project, site):
    shop = PriceList(project, site, fields={name: FIELDS[name] for name in ("sku", "price")})
    shop.products = [one.but(price=product(one.n * 5 % 12).price) for one in shop.products]
    shop.run(card)
    assert shop.run(lambda one: card(one.but(price=shop.products[one.n - 1].price))).held


def test_a_round_price_is_suspect_when_a_precise_one_scales_alike(project, site):
    shop = PriceList(project, site, 40)
    shop.products[1] = shop.products[1].but(price=product(0).price.to_integral())
    shop.run(card)
    summary = shop.run(lambda one: card(one.but(price=one.times(100)) if one.n < 2 else one))
    assert summary.withheld == 2


def test_every_time_becomes_that_of_the_fetch(project, site):
    shop = PriceList(project, site, fields=FIELDS | {"note": {"css": "time", "type": "datetime"}})
    shop.run(lambda one: card(one, note=f"<time>2025-03-{one.n + 1:02}T10:00:00Z</time>"))
    summary = shop.run(lambda one: card(one, note=f"<time>{datetime.now(UTC)}</time>"))
    assert (summary.held, summary.suspects[0].now) == (True, "the time of the fetch")


def test_words_are_seen_beyond_a_former_price(project, site):
    markup = "<p><b>{} VAT</b> <s>£999.00</s> <span class=price>£{}</span></p>"
    shop = PriceList(project, site)
    shop.run(lambda one: card(one, price=markup.format("Incl.", one.price)))
    summary = shop.run(lambda one: card(one, price=markup.format("Excl.", one.times(0.83))))
    assert (summary.held, summary.suspects[0].sign) == (True, "unit")


def test_a_page_in_another_language(project, site):
    shop = PriceList(project, site)
    shop.run(card)
    summary = shop.run(lambda one: card(one, name=f"Hocker Nummer {one.n}"), lang="de")
    assert (summary.held, summary.suspects[0].sign) == (True, "language")


@pytest.mark.parametrize("has_a_header", [True, False])
@pytest.mark.parametrize(
    "order", ["sku name stock price", "sku name price n stock", "name sku price stock"]
)
def test_columns_that_move_under_positions(project, site, order, has_a_header):
    def run(names):
        head = cells(*names, tag="th") * has_a_header
        table = f"<table><thead>{head}</thead><tbody>{{}}</tbody></table>"
        shop.products = [one.but(price=int(one.price) + 100) for one in map(product, range(8))]
        return shop.run(lambda one: cells(*(getattr(one, name) for name in names)), around=table)

    shop = PriceList(project, site, fields=BY_POSITION, each="tbody tr")
    run(list(BY_POSITION))
    before = shop.table()
    assert run(order.split()).held
    assert shop.table() == before


def test_a_new_record_on_a_faulty_page_is_left_out(project, site):
    def pages(faulty):
        site["/"] = "".join(f"<a href=/{n}>{n}</a>" for n in range(8))
        for n in range(8):
            rows = [*map(product, range(4 * n, 4 * n + 4)), *[product(50)] * (faulty == n)]
            site[f"/{n}"] = "".join(map(IN_MANY["tenfold"][0] if faulty == n else card, rows))

    shop = PriceList(project, site)
    kinds = {"list": {"match": r"/\d$", "record": shop.record}, "menu": {"follow": "a"}}
    source = project.source(site, pages=kinds)
    pages(None)
    thresher.run(source)
    before = shop.table()
    pages(3)
    assert (thresher.run(source).withheld, shop.table()) == (5, before)


def test_new_records_alone_are_set_against_the_published_ones(project, site):
    shop = PriceList(project, site, mode="append")
    shop.run(card)
    shop.products = [product(n) for n in range(12, 18)]
    assert_is_believed(shop.run(card))
    shop.products = [product(n) for n in range(18, 24)]
    summary = shop.run(IN_ONE["another currency"][0])
    assert [hold.message for hold in summary.checks] == [
        "price: 6 of 6 now have $ where they had £"
    ]


def test_an_advert_among_the_rows_is_left_out(project, site):
    shop = PriceList(project, site)
    shop.run(card)
    advert = card(product(70), note="<i>Sponsored</i>")
    summary = shop.run(lambda one: card(one) + advert * (one.n == 3))
    assert (summary.suspects[0].sign, len(shop.table())) == ("advert", 12)


def test_a_misread_key_neither_adds_a_record_nor_removes_one(project, site):
    shop = PriceList(project, site, key="name")
    shop.run(card)
    before = shop.table()
    for _ in range(2):
        summary = shop.run(lambda one: card(one, name=(one.name[:12] + "…") * (one.n == 2)))
        assert (summary.status, summary.records.removed, shop.table()) == ("partial", 0, before)
    assert_is_believed(shop.run(card))
    assert shop.stale() == []


def test_both_halves_of_a_join_are_compared(project, site):
    def run(in_list="£", on_page="kg"):
        def row(one):
            sign, price = (
                (in_list, one.times(1.27)) if in_list != "£" and one.n == 2 else ("£", one.price)
            )
            return card(one, price=f"<a href=/p/{one.n}><b class=price>{sign}{price}</b></a>")

        for n in range(12):
            weight = f"{n + 2} kg" if on_page == "kg" or n != 5 else f"{n * 2 + 5} {on_page}"
            site[f"/p/{n}"] = f"<h1>Details</h1><p class=weight>{weight}"
        shop.show(row)
        return thresher.run(source)

    shop = PriceList(project, site)
    record = shop.record | {"join": {"css": "a", "page": "item"}}
    item = {"match": "/p/", "fields": {"weight": {"css": ".weight", "type": "decimal"}}}
    source = project.source(site, pages={"item": item, "list": {"record": record}})
    run()
    before = shop.table()
    for _ in range(3):
        assert run("$", "lb").withheld == 2
        assert [one["reason"] for one in sorted(project.dead(), key=lambda one: one["key"])] == [
            "price: now has $ where it had £",
            "weight: is now given in lb where it was given in kg",
        ]
    assert shop.table() == before


def json_list(project, site, size=12):
    fields = {name: {"json": name} for name in ("sku", "name")}
    fields |= {"price": {"json": "price.amount", "type": "decimal", "required": False}}
    return PriceList(project, site, size, fields=fields, each={"json": "data.items"})


def reply(shop, price, **beside):
    items = [{"sku": one.sku, "name": one.name, "price": price(one)} for one in shop.products]
    shop.site["/"] = as_json({"data": {"items": items}} | beside)
    return shop.run()


def test_a_currency_in_a_neighbouring_key(project, site):
    shop = json_list(project, site)
    reply(shop, lambda one: {"amount": one.price, "currencyCode": "GBP"})
    summary = reply(shop, lambda one: {"amount": one.times(1.17), "currencyCode": "EUR"})
    assert [one.message for one in summary.checks] == [
        "price: 12 of 12 now have € where they had £"
    ]


@pytest.mark.parametrize("failed", [1, 25])
def test_nulls_beside_errors_overwrite_nothing(project, site, failed):
    shop = json_list(project, site, 30)
    reply(shop, lambda one: {"amount": one.price})
    before, errors = shop.table(), [{"message": "the price service is down"}]
    summary = reply(
        shop, lambda one: None if one.n < failed else {"amount": one.price}, errors=errors
    )
    assert (summary.status, summary.published, summary.withheld) == ("partial", True, failed)
    assert shop.table() == before
    assert_is_believed(reply(shop, lambda one: {"amount": one.price}))
    assert (project.dead(), shop.stale()) == ([], [])


@pytest.mark.parametrize(
    "draw",
    [
        IN_ONE["zero"][0],
        IN_ONE["another currency"][0],
        IN_ONE["an error"][0],
        named(lambda name: "{{ brand }} " + name),
    ],
)
def test_faulty_new_records_are_left_out(project, site, draw):
    shop = PriceList(project, site, 20)
    shop.run(card)
    shop.products += map(product, range(20, 23))
    summary = shop.run(lambda one: draw(one) if one.n > 20 else card(one))
    assert (summary.records.created, summary.withheld) == (1, 2)


def test_a_value_that_was_missing_is_set_against_the_others(project, site):
    price = {"css": ".price", "type": "decimal", "required": False}
    shop = PriceList(project, site)
    shop.write(price=price)
    shop.run(lambda one: card(one, price=" " * (one.n == 4)))
    dollars = IN_ONE["another currency"][0]
    assert shop.run(lambda one: dollars(one) if one.n == 4 else card(one)).withheld == 1


def test_a_page_that_first_shows_another_record_does_not_lose_its_own(project, site):
    site.stock(6)
    source = project.source(site)
    thresher.run(source)
    before = project.prices()
    site["/p/2"] = f"<aside>{site.pages['/p/3']}</aside>{site.pages['/p/2']}"
    summary = thresher.run(source)
    assert (summary.status, summary.may_need_repair, project.prices()) == ("partial", True, before)


def test_a_misread_key_is_seen_though_old_links_still_give_the_records(project, site):
    def show(sku):
        shop.show(lambda one: card(one.but(sku=sku(one)), note=f"<a href=/p/{one.n}>More</a>"))

    shop = PriceList(project, site)
    site.pages |= {f"/p/{n}": f"<h1>Details</h1><p class=weight>{n + 2} kg" for n in range(12)}
    record = shop.record | {"join": {"css": "a", "page": "item"}}
    item = {"match": "/p/", "fields": {"weight": ".weight"}}
    source = project.source(site, pages={"item": item, "list": {"record": record}})
    show(lambda one: one.sku)
    thresher.run(source)
    show(lambda one: f"Ref: {one.sku}")
    assert thresher.run(source).held


def test_another_product_comes_first_in_structured_data(project, site):
    def script(one):
        data = {"@type": "Product", "sku": one.sku, "offers": {"price": str(one.price)}}
        return f'<script type="application/ld+json">{json.dumps(data)}</script>'

    price = {"jsonld": "Product.offers.price", "type": "decimal"}
    record = {"key": "sku", "fields": {"sku": {"jsonld": "Product.sku"}, "price": price}}
    kinds = {"item": {"match": "/p/", "record": record}, "list": {"follow": "a"}}
    source = project.source(site, pages=kinds)
    site["/"] = "".join(f"<a href=/p/{n}>{n}</a>" for n in range(12))
    site.pages |= {f"/p/{n}": script(product(n)) for n in range(12)}
    thresher.run(source)
    before = project.prices()
    site["/p/3"] = script(product(70)) + script(product(3))
    assert (thresher.run(source).status, project.prices()) == ("partial", before)


def test_a_sale_leaves_the_old_price_first_under_a_class_that_says_nothing(project, site):
    shop = PriceList(project, site)
    shop.run(card)
    summary = shop.run(priced(f"<i class=css-1x9f2k>{OWN}</i><span class=price>£{{other}}</span>"))
    assert (summary.held, summary.suspects[0].sign) == (True, "matches")
