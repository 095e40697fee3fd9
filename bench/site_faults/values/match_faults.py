"""Faults after which a finder meets another value than its own, or none."""

from dataclasses import replace
from decimal import Decimal
from random import Random

from site_faults.kind import needs, registrar
from site_faults.values.changes import a_day_of_trade
from site_faults.values.drawing import (
    WHOLE_PAGES,
    a_field,
    draw,
    layout_scopes,
    some,
    strike,
    variant,
)
from site_faults.values.products import BRANDS, scaled
from site_faults.values.redesigns import another_product, recommendation
from site_faults.values.rows import Cell

MATCH_FAULTS = {}
fault = registrar(MATCH_FAULTS, alongside=a_day_of_trade)

_TEXTS = (("name", "brand"), ("name", "category"), ("brand", "category"), ("brand", "status"))
_NUMBERS = (("price", "weight"), ("stock", "reviews"), ("price", "stock"), ("price", "bid"))


def _has_a_pair(pairs, *traits):
    return lambda site: site.has(*traits) and any(site.has(*pair) for pair in pairs)


def _a_pair(scene, pairs):
    return draw(scene, *(pair for pair in pairs if scene.site.has(*pair)))


def _swap_values(scene, pairs):
    first, second = _a_pair(scene, pairs)
    style = scene.site.style
    has_units = not scene.site.has("json") and style.units in ("symbol", "code")

    def edit(row):
        row[first].value, row[second].value = row[second].value, row[first].value
        if has_units:
            row[first].unit, row[second].unit = row[second].unit, row[first].unit

    strike(scene, edit)


@fault(_has_a_pair(_TEXTS))
def texts_swapped(scene):
    _swap_values(scene, _TEXTS)


@fault(_has_a_pair(_NUMBERS))
def numbers_swapped(scene):
    _swap_values(scene, _NUMBERS)


@fault(_has_a_pair(_TEXTS + _NUMBERS, "positional"))
def columns_swapped(scene):
    """With their labels."""
    first, second = _a_pair(scene, _TEXTS + _NUMBERS)
    other = {first: second, second: first}

    def edit(row):
        row.arrange([other.get(name, name) for name in row.cells])

    strike(scene, edit, layout_scopes(scene.site))


@fault(needs("positional"))
def column_inserted(scene):
    """Mostly near the end, where no later field's type gives it away."""
    site = scene.site
    before = draw(scene, *site.fields[-1:] * 2, *site.fields[-2:], "price")

    def edit(row):
        cell, random = row[before], Random(row.id)
        if isinstance(cell.value, Decimal):
            label, value = "Trade", scaled(cell.value, random.uniform(0.6, 0.9))
        elif isinstance(cell.value, int):
            label, value = "Sold", random.randrange(500)
        elif isinstance(cell.value, str | None):
            label, value = "Supplier", f"{random.choice(BRANDS)} Ltd"
        else:
            label, value = "Checked", cell.value.replace(year=2023, day=random.randint(1, 28))
        row.insert(Cell(label.lower(), label, value, cell.unit), before)

    strike(scene, edit, layout_scopes(site))


@fault(needs("positional", without=["rates"]))
def column_replaced(scene):
    """Another figure takes the place of one, under its own label."""
    name = a_field(scene, "price", "stock", "reviews")
    label = {"price": "Deposit", "stock": "Sold this month", "reviews": "Questions"}[name]

    def edit(row):
        cell, random = row[name], Random(row.id)
        is_price = name == "price"
        cell.value = (
            scaled(cell.value, random.uniform(0.1, 0.5)) if is_price else random.randrange(300)
        )
        cell.name, cell.label = label.lower().replace(" ", "_"), label

    strike(scene, edit, layout_scopes(scene.site))


def _price_first(scene, amount, markup, **changes):
    """Puts a price of `amount(row)` before the real one. `markup` has {other} and {{}} for them."""
    style = scene.site.style

    def edit(row):
        other = style.element(replace(row["price"], value=amount(row), **changes))
        row["price"].around = markup.format(other=other)

    strike(scene, edit)


def _former_price_first(scene, markup, **changes):
    """It is a list price, or the price of the last run at the start of a sale."""
    site = scene.site
    former = {id: scaled(product["price"], 1.25) for id, product in site.products.items()}
    is_sale = draw(scene, "a list price", "a list price", "a sale begins") == "a sale begins"
    _price_first(scene, lambda row: former[row.id], markup, **changes)
    for id in site.faults[-1][0] if is_sale else ():
        former[id] = site.products[id]["price"]
        site.update(id, price=scaled(former[id], 0.8))


_SHOWS_PRICES = needs("made", "html", "currency")
_BY_CLASS = needs("classes", "currency")


@fault(_SHOWS_PRICES)
def struck_price_first(scene):
    line = '<span style="text-decoration: line-through">{other}</span> {{}}'
    tags = ("<del>{other}</del> <ins>{{}}</ins>", "<s>{other}</s> {{}}")
    _former_price_first(scene, draw(scene, *tags, "<strike>{other}</strike> {{}}", line))


@fault(_BY_CLASS)
def was_price_first_by_class(scene):
    classes = draw(scene, "price--was", "old", "compare-at", "u-strike", "css-1x9f2k")
    if draw(scene, "on the element", "on its parent") == "on the element":
        _former_price_first(scene, "{other} {{}}", classes=classes)
    else:
        _former_price_first(scene, f'<span class="{classes}">{{other}}</span> {{{{}}}}')


@fault(_BY_CLASS)
def was_price_first_by_label(scene):
    was, now = draw(scene, ("Was", "Now"), ("RRP", "Our price"), ("Statt", "Jetzt"), ("List:", ""))
    _former_price_first(scene, f"{was} {{other}} {now} {{{{}}}}")


@fault(_BY_CLASS)
def hidden_price_first(scene):
    hidden = draw(scene, "hidden", 'style="display:none"', 'class="d-none"', 'class="js-template"')
    markup = f"<span {hidden}>{{other}}</span>{{{{}}}}"
    _price_first(scene, lambda row: scaled(row["price"].value, 0.85), markup)


@fault(_BY_CLASS)
def lesser_price_first(scene):
    def share(factor):
        return lambda row: scaled(row["price"].value, factor)

    variants = {
        "an instalment": (share(1 / 12), '<span class="finance">From {other} a month</span> {{}}'),
        "shipping": (lambda row: Decimal("3.95"), "<small>Delivery {other}</small> {{}}"),
        "a unit price": (share(0.4), "{other} per 100 g {{}}"),
        "a saving": (share(0.15), '<em class="saving">Save {other}</em> {{}}'),
        "a member's price": (share(0.9), '<span class="club">Members {other}</span> {{}}'),
    }
    _price_first(scene, *variant(scene, variants))


@fault(lambda site: _BY_CLASS(site) or site.has("jsonld", "currency"))
def recommended_product_first(scene):
    site = scene.site
    heading = draw(scene, "You may also like", "Often bought with", "")
    is_the_same = draw(scene, "one for all", "one for each") == "one for all"

    def edit(row):
        other = another_product(site, 0 if is_the_same else row.id)
        is_script = site.has("jsonld")
        row.before += (
            site.layout.script(other) if is_script else recommendation(site, other, heading)
        )

    strike(scene, edit)


@fault(lambda site: not site.has("tiers"))
def values_shifted_by_a_row(scene):
    site, name = scene.site, a_field(scene, "name", "price", "stock")
    ids, step = site.order(), draw(scene, 1, -1)
    values = [site.healthy_row(id)[name].value for id in ids]
    shifted = {id: values[(index + step) % len(ids)] for index, id in enumerate(ids)}

    def edit(row):
        row[name].value = shifted[row.id]

    strike(scene, edit, WHOLE_PAGES, least=3)


@fault(needs("note"))
def optional_field_lost(scene):
    def edit(row):
        row["note"].value = None

    strike(scene, edit, ("all", "most"), least=8)


@fault(lambda site: site.has("made", "note") and (site.has("classes") or site.has("objects")))
def optional_field_renamed(scene):
    """The value is still in the row."""
    name = draw(scene, "remark", "product-note", "shortDescription")

    def edit(row):
        if row["note"].value:
            row["note"].name = name

    strike(scene, edit)


@fault(needs("json", "note", without=["jsonld"]))
def nulls_beside_errors(scene):
    names = draw(scene, ["note"], ["note"], ["note", "name"])

    def edit(row):
        if row["note"].value:
            row.failed = names
            for name in names:
                row[name].value = None

    strike(scene, edit)


@fault(needs("made", "currency", without=["products", "csv"]))
def adverts_among_rows(scene):
    """An advert is marked as one. It has a number of its own, none, or that of a product."""
    site = scene.site
    number = draw(scene, "its own number", "its own number", "no number", "a product's number")
    places = some(scene, draw(scene, 0.01, 0.1, 0.25))

    def edit(row):
        advert = another_product(site, row.id)
        advert["name"].value = f"Sponsored: {advert['name'].value} at BargainBarn"
        advert.classes, advert.keys = "sponsored", {"sponsored": True}
        advert["id"].value = {"no number": None, "a product's number": row.id}.get(
            number, advert.id
        )
        row.preceded_by.append(advert)

    site.faults.append((set(places), edit))
    scene.notes.append(f"{len(places)} adverts")
