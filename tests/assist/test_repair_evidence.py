"""What the repair's core makes of old and new pages. A wrong repair is worse than none."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

from thresher.assist.repair.editing import edited
from thresher.assist.repair.mending import mend
from thresher.assist.repair.samples import OutOfTime, Pair
from thresher.extract.document import Document
from thresher.extract.extractor import Extractor
from thresher.model.capture import Response
from thresher.source.load import load_stored

PRICE = {"css": ".price", "type": "decimal"}
PRODUCT = {"record": {"key": "sku", "fields": {"sku": "h1", "price": PRICE}}}
PLAIN = '<p class="price">${was}</p>'


def was(n):
    return Decimal(2000 + n * 137).scaleb(-2)


def now(n):
    return was(n) - 3 * (n % 10 == 7)


def products(markup, count=30):
    return [
        f"<h1>S{n}</h1>"
        + (markup(n) if callable(markup) else markup).format(n=n, was=was(n), now=now(n))
        for n in range(count)
    ]


def response(n, body):
    return Response(f"http://shop.example/{n}", 200, (), body.encode(), 1.79e9)


class Outcome:
    def __init__(self, old, new, kind=PRODUCT, **options):
        text = json.dumps({"start": "http://shop.example/0", "locale": "en", "pages": {"p": kind}})
        source = load_stored("shop", text, {})
        pairs = [
            Pair(
                Document(response(n, before)),
                source.spec.pages["p"],
                after and Document(response(n, after)),
            )
            for n, (before, after) in enumerate(zip(old, new, strict=True))
        ]
        found = mend(source, [("p", pairs)], **options)
        self.changes, self.notes = {one.name: one for one in found.changes}, found.notes
        self.unmended = {one.name: one.reason for one in found.unmended}
        self.extractor = Extractor(load_stored("shop", edited(text, found.changes), {}))
        read = [self.extractor.extract(response(n, one), "p") for n, one in enumerate(new) if one]
        self.rows = [part.row for page in read for part in page.parts]

    def column(self, name):
        return [row and row[name] for row in self.rows]


def on_sale(sale, usual):
    return lambda n: sale if now(n) != was(n) else usual


@pytest.mark.parametrize(
    "markup",
    [
        '<b class="cost">${now}</b>',
        '<s class="price">${was}</s> <b>${now}</b>',
        "<span>Was: <i>${was}</i></span> <span>Now: <i>${now}</i></span>",
        '<div data-old-price="{was}" data-cost="{now}"></div>',
        '<script id="__DATA__">{{"item": {{"previousPrice": {was}, "price": {now}}}}}</script>',
        '<meta name="x" content="{was}"><p class="cost">${now}</p>',
        '<aside><p class="price">$9.{n}</p></aside><main><p class="price">${now}</p></main>',
        on_sale('<p class="price"><del>${was}</del> ${now}</p>', PLAIN),
        on_sale('<p class="a"><del>${was}</del><ins>${now}</ins></p>', '<p class="a">${now}</p>'),
        on_sale(
            '<p class="cost old">${was}</p><p class="sale">${now}</p>', '<p class="cost">${now}'
        ),
        lambda n: '<p class="price">${now}</p>' if n % 2 else '<b class="cost">${now}</b>',
    ],
)
def test_the_present_price_is_found(markup):
    outcome = Outcome(products(PLAIN), products(markup))
    assert outcome.column("price") == [now(n) for n in range(30)], outcome.unmended
    assert list(outcome.changes) == ["price"]


def test_the_evidence_leaves_out_the_pages_that_it_was_derived_from():
    change = Outcome(products(PLAIN), products('<b class="cost">${now}</b>')).changes["price"]
    assert (change.set, change.agreed, change.tested) == ({"css": ".cost"}, 23, 26)
    assert change.evidence == "agrees on 23 of 26 pages; 3 look like real changes"


@pytest.mark.parametrize(
    ("markup", "reason"),
    [
        ("<p>Ask us</p>", "nowhere on the new pages"),
        ("<del>${was}</del> <p>Sign in for the price</p>", "former value"),
        ("<del>${was}</del> <b>$1{was}</b>", "former value"),
        ("<b>${was}</b> <b>${now}</b>", "both fit"),
        (on_sale("<b>${was}</b> <i>${now}</i>", "<b>${was}</b>"), "may hold a former value"),
        (on_sale("<i>Reduced</i>", "<b>${was}</b>"), "finds no valid value in 3"),
        (
            lambda n: "<b>${was}</b>" if n % 5 < 2 else "<b>$1{was}</b>",
            "last good values|agrees on",
        ),
    ],
)
def test_weak_evidence_gives_a_reason_and_no_change(markup, reason):
    outcome = Outcome(products(PLAIN), products(markup))
    assert not outcome.changes
    assert any(one in outcome.unmended["price"] for one in reason.split("|"))


def test_too_few_pages_prove_nothing():
    outcome = Outcome(products(PLAIN, 3), products('<b class="cost">${now}</b>', 3))
    assert not outcome.changes
    assert "too few" in outcome.unmended["price"]


def test_values_that_all_changed_are_not_traded_for_a_copy_of_the_old_ones():
    new = products('<p class="price">$1{was}</p><dl><dt>Close</dt><dd>${was}</dd></dl>')
    outcome = Outcome(products(PLAIN), new)
    assert not outcome.changes
    assert "price has other values in 30 of 30 pages" in outcome.notes[0]


def test_a_field_that_is_gone_does_not_take_the_place_of_its_equal():
    kind = {"record": {"fields": {"price": PRICE, "msrp": PRICE | {"css": ".maker"}}}}
    old = products(PLAIN + '<p class="maker">${was}</p>')
    outcome = Outcome(old, products('<p class="maker">${was}</p>'), kind)
    assert not outcome.changes
    assert "the place of msrp" in outcome.unmended["price"]


def test_nor_that_of_a_value_which_the_source_never_read():
    trade = lambda n: f'<p class="trade">${was(n) - (n % 6 == 0)}</p>'  # noqa: E731
    outcome = Outcome(products(lambda n: PLAIN + trade(n)), products(trade))
    assert not outcome.changes
    assert "on the old pages too" in outcome.unmended["price"]


def test_a_constant_does_not_pass_for_a_field_that_is_mostly_one_value():
    kind = {"record": {"key": "sku", "fields": {"sku": "h1", "state": ".state"}}}
    old = products(lambda n: f'<p class="state">{"Sold" if n % 9 == 0 else "New"}</p>')
    outcome = Outcome(old, products("<nav><a>New</a></nav>"), kind)
    assert not outcome.changes
    assert "by chance" in outcome.unmended["state"]


LISTING = {"record": {"key": "sku", "each": "li", "fields": {"sku": "b", "price": PRICE}}}


def listing(row, numbers):
    return "".join(row.format(n=n, was=was(n), now=now(n)) for n in numbers)


def test_rows_that_came_went_and_moved_are_found_without_the_recommended_ones():
    old = [listing('<li><b>S{n}</b><p class="price">${was}</p></li>', range(30))]
    card, numbers = '<div class="card"><h3>S{n}</h3><i>${now}</i></div>', range(33, 2, -1)
    others, own = listing(card, (50, 51, 52)), listing(card, numbers)
    new = [f'<div class="picks">{others}</div><div class="results">{own}</div>']
    outcome = Outcome(old, new, LISTING)
    assert outcome.rows == [{"sku": f"S{n}", "price": now(n)} for n in numbers]


@pytest.mark.parametrize(
    "card",
    ["<div><h3>S{n}</h3><i>${now}</i>|</div>", "<div><p><b>S{n}</b><i>${now}</i></p>|</div>"],
)
def test_an_advert_in_the_markup_of_a_row_is_no_new_row(card):
    old = [listing('<li><b>S{n}</b><p class="price">${was}</p></li>', range(30))]
    plain, advert = card.replace("|", ""), card.replace("|", '<u class="flag">Sponsored</u>')
    new = [listing(plain, range(9)) + listing(advert, (50, 51)) + listing(plain, range(9, 31))]
    assert Outcome(old, new, LISTING).column("sku") == [f"S{n}" for n in range(31)]


def test_one_key_that_is_cut_short_is_not_left_so():
    keys = [*(f"S{n}" for n in range(60)), "Special order"]
    cut = {"Special order": "Special…"}
    old = "".join(f'<li><b>{key}</b><p class="price">$1</p></li>' for key in keys)
    new = "".join(
        f'<li><b>{cut.get(key, key)}</b> <i class="whole">{key}</i><p class="price">$1</p></li>'
        for key in keys
    )
    assert Outcome([old], [new], LISTING).column("sku") == keys


def test_rows_are_not_mended_so_that_one_is_left_out():
    old = [listing('<li><b>S{n}</b><p class="price">${was}</p></li>', range(60))]
    card, odd = '<div class="card"><h3>S{n}</h3><i>${now}</i></div>', "<p>S{n}</p>"
    new = [listing(card, range(7)) + listing(odd, [7]) + listing(card, range(8, 60))]
    outcome = Outcome(old, new, LISTING)
    assert (outcome.changes, list(outcome.unmended)) == ({}, ["rows of shop"])


def test_a_key_whose_values_are_all_others_is_named_as_unmended():
    new = [page.replace("<h1>S", "<h1>Item ") for page in products('<b class="cost">${now}</b>')]
    assert "it is the key" in Outcome(products(PLAIN), new).unmended["sku"]


def test_an_api_whose_keys_were_renamed():
    fields = {"id": {"json": "id"}, "price": {"json": "price", "type": "decimal"}}
    kind = {"record": {"key": "id", "each": {"json": "items"}, "fields": fields}}
    old = {"items": [{"id": f"S{n}", "price": str(was(n))} for n in range(30)]}
    new = {"data": {"hits": [{"code": f"S{n}", "cost": {"net": str(now(n))}} for n in range(30)]}}
    outcome = Outcome([json.dumps(old)], [json.dumps(new)], kind)
    assert outcome.rows == [{"id": f"S{n}", "price": now(n)} for n in range(30)]


@pytest.mark.parametrize("onward", ['<a href="/{0}">Next</a>', ""])
def test_a_next_link_is_never_mended_to_the_link_that_says_2(onward):
    def pager(n, last):
        numbers = "".join(f'<a href="/{other}">{other + 1}</a>' for other in range(4))
        return f"<nav>{numbers}{last.format(n + 1)}</nav>"

    old = [pager(n, '<a class="on" href="/{0}">Next</a>') for n in range(3)]
    outcome = Outcome(old, [pager(0, onward), None, None], {"follow": "a.on"})
    links = outcome.extractor.extract(response(2, pager(2, onward)), "p").links
    assert [link.url for link in links] == ["http://shop.example/3"] * bool(onward)
    assert list(outcome.unmended) == ([] if onward else ["follow a.on"])


def test_the_search_stops_at_its_deadline():
    with pytest.raises(OutOfTime):
        Outcome(products(PLAIN), products("<b>${now}</b>"), deadline=0)


@pytest.mark.parametrize("site", ["shop", "books", "jobs", "register"])
def test_a_slice_of_the_benchmark(site, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    from mending import cases, unserved
    from mending.redesigns import GROUPS

    kinds = [kind for kind, group in GROUPS.items() if group == "tuned on"]
    verdicts = {kind: unserved.play(cases.case(site, kind, 0)) for kind in kinds}
    counted = {kind: one for kind, one in verdicts.items() if one.outcome != "unbroken"}
    assert len(counted) >= 7
    assert {kind: one for kind, one in counted.items() if one.outcome != "exact"} == {}
