"""Ordinary changes of values, each of which must be published at once."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from site_faults.kind import Kind, needs, registrar
from site_faults.values import products
from site_faults.values.drawing import a_few, draw, some, variant
from site_faults.values.products import LAST_EDIT, TIERS, scaled
from site_faults.values.redesigns import REDESIGNS

VALUE_CHANGES = {}
change = registrar(VALUE_CHANGES)

_A_SHOP = needs("name", without=["rates"])
_PRICED = needs("price", without=["rates"])


def _set(scene, ids, name, new_value):
    """Gives those products `new_value(old)` in that field, if the site has it."""
    site = scene.site
    for id in list(ids) if site.has(name) else ():
        site.update(id, **{name: new_value(site.products[id][name])})
        scene.changed.add(id)


def _move_prices(scene, ids):
    random = scene.random

    def moved(price):
        if scene.site.has("tiers"):
            return random.choice([tier for tier in TIERS if tier != price])
        return scaled(price, 1 + random.choice([-1, 1]) * random.uniform(0.02, 0.2))

    _set(scene, ids, "price", moved)


def _move_stock(scene, ids):
    _set(scene, ids, "stock", lambda stock: abs(stock + scene.random.choice([-3, -1, 2, 24])))


def _one_many_or_all(scene):
    return some(scene, variant(scene, {"one": 0, "many": 0.4, "all": 1}))


@change(needs("name"))
def a_day_of_trade(scene):
    """Some prices and stock move, and a few products go and come."""
    site = scene.site
    if site.rows >= 10:
        site.remove(*some(scene, 0.03, list(site.products)[3:]))
    _move_prices(scene, some(scene, 0.1))
    _move_stock(scene, some(scene, 0.15))
    scene.added.update(site.add_products(scene.random.randrange(3)))


def _show_sales(scene):
    """Has a product that is on sale show it, in a way that leaves no doubt of its price."""
    site = scene.site
    ways = {"plainly": "{{}}"}
    if site.has("made", "html"):
        ways["with a badge"] = '{{}} <mark class="badge">Sale</mark>'
    if site.has("made", "html") and not site.has("old_price"):
        ways["struck after"] = "{{}} <del>{old}</del>"
        ways["struck before"] = "<del>{old}</del> <ins>{{}}</ins>"
    markup = variant(scene, ways)

    def edit(row):
        if old_price := site.products[row.id].get("old_price"):
            price = row["price"]
            old = site.style.element(replace(price, value=old_price, around="{}"))
            price.around = price.around.format(markup.format(old=old))
            row.keys["on_sale"] = True

    site.design.append(edit)


def _begin_sale(scene, ids, *percents):
    site, percent = scene.site, scene.random.choice(percents)
    scene.notes.append(f"{percent}% off {len(ids)}")
    _show_sales(scene)
    for id in ids:
        price = site.products[id]["price"]
        site.update(id, price=scaled(price, (100 - percent) / 100), old_price=price)


@change(_PRICED)
def sale_on_everything(scene):
    _begin_sale(scene, some(scene, 1), 10, 15, 20, 25, 30)


@change(_PRICED)
def clearance_of_everything(scene):
    _begin_sale(scene, some(scene, 1), 50, 90)


@change(_PRICED)
def sale_on_some(scene):
    _begin_sale(scene, some(scene, scene.random.choice([0, 0.25, 0.6])), 10, 20, 50, 90)


def _a_sale_is_on(scene):
    _begin_sale(scene, some(scene, scene.random.choice([0.3, 1, 1])), 20, 50, 90)


@change(_PRICED, prepare=_a_sale_is_on)
def sale_ends(scene):
    for id, product in scene.site.products.items():
        if product.get("old_price"):
            scene.site.update(id, price=product["old_price"], old_price=None)


@change(_PRICED)
def every_price_rises(scene):
    variants = {
        "by 3%": lambda price: scaled(price, 1.03),
        "by 20%": lambda price: scaled(price, 1.2),
        "by 1.00": lambda price: price + 1,
        "to the next .95": lambda price: int(price) + Decimal("1.95"),
    }
    _set(scene, scene.site.products, "price", variant(scene, variants))


@change(_PRICED)
def one_price_jumps(scene):
    factor = draw(scene, 0.3, 0.5, 2, 3.4)
    _set(scene, a_few(scene), "price", lambda price: scaled(price, factor))


@change(_PRICED)
def every_figure_moves(scene):
    ids = list(scene.site.products)
    _move_prices(scene, ids)
    _move_stock(scene, ids)
    _set(scene, ids, "reviews", lambda reviews: reviews + scene.random.randint(1, 9))


@change(needs("rates"))
def rates_move(scene):
    site, spread = scene.site, draw(scene, 0.002, 0.02)
    for id, rate in site.products.items():
        price = scaled(rate["price"], 1 + scene.random.uniform(-spread, spread))
        site.update(id, price=price, bid=scaled(price, 0.98), modified=LAST_EDIT + timedelta(1))


@change(needs("tiers"))
def one_tier_for_all(scene):
    tier = draw(scene, *TIERS)
    _set(scene, scene.site.products, "price", lambda price: tier)


@change(needs("mixed"))
def mixed_currencies_move(scene):
    _move_prices(scene, _one_many_or_all(scene))
    scene.site.add_products(2)


@change(needs("stock"))
def some_stock_runs_out(scene):
    _set(scene, some(scene, draw(scene, 0.05, 0.2, 0.4)), "stock", lambda stock: 0)


def _much_is_sold_out(scene):
    _set(scene, some(scene, 0.6), "stock", lambda stock: 0)


@change(needs("stock"), prepare=_much_is_sold_out)
def stock_is_delivered(scene):
    ids = [id for id, product in scene.site.products.items() if not product["stock"]]
    _set(scene, ids, "stock", lambda stock: scene.random.choice([10, 12, 24, 100]))


@change(needs("status"))
def most_take_one_status(scene):
    status = draw(scene, *products.statuses(scene.site.style.language))
    _set(scene, some(scene, draw(scene, 0.7, 0.9)), "status", lambda old: status)


@change(needs("modified"))
def edited_in_bulk(scene):
    _set(scene, scene.site.products, "modified", lambda old: LAST_EDIT + timedelta(hours=17))
    _move_prices(scene, a_few(scene))


@change(needs("made", "added"))
def dates_move_on(scene):
    days, ids = timedelta(draw(scene, 1, 7, 31, 365)), _one_many_or_all(scene)
    _set(scene, ids, "added", lambda day: day + days)
    _set(scene, ids, "modified", lambda moment: moment + days)


@change(_A_SHOP)
def products_renamed(scene):
    language = scene.site.style.language
    _set(
        scene, _one_many_or_all(scene), "name", lambda old: products.a_name(scene.random, language)
    )


@change(_A_SHOP)
def a_few_names_gain_a_word(scene):
    forms = ["{} XL", "Classic {}", "{} (2026 edition)", "{}, set of 2", "Organic {}"]
    _set(scene, a_few(scene), "name", lambda name: scene.random.choice(forms).format(name))


@change(_A_SHOP)
def a_name_loses_a_word(scene):
    _set(scene, some(scene, 0), "name", lambda name: name.split(" ", 1)[1])


def _names_have_typos(scene):
    variants = {
        "letters swapped": lambda name: name[0] + name[2] + name[1] + name[3:],
        "a letter twice": lambda name: name[:2] + name[1:],
        "in capitals": str.upper,
    }
    if scene.site.has("made") and not scene.site.has("jsonld"):  # whose entities are decoded
        variants["an entity"] = lambda name: name.replace(" ", "&nbsp;", 1)
    ids = some(scene, scene.random.choice([0, 0.2]))
    scene.prepared = {id: scene.site.products[id]["name"] for id in ids}
    _set(scene, ids, "name", variant(scene, variants))


@change(_A_SHOP, prepare=_names_have_typos)
def typos_corrected(scene):
    for id, name in scene.prepared.items():
        scene.site.update(id, name=name)


@change(needs("made", "brand"))
def a_brand_is_renamed(scene):
    shown = scene.site.products
    brand = shown[some(scene, 0)[0]]["brand"]
    ids = [id for id in shown if shown[id]["brand"] == brand]
    _set(scene, ids, "brand", lambda old: "Harbour Works")


@change(needs("note"))
def a_few_notes_come_and_go(scene):
    site = scene.site
    noted = [id for id, product in site.products.items() if product["note"]]
    bare = [id for id in site.products if id not in noted]
    _set(scene, a_few(scene, noted), "note", lambda note: None)
    _set(
        scene,
        a_few(scene, bare),
        "note",
        lambda note: products.a_note(scene.random, site.style.language),
    )


@change(needs("weight"))
def a_few_weights_corrected(scene):
    _set(
        scene, a_few(scene), "weight", lambda weight: scaled(weight, scene.random.uniform(0.7, 1.4))
    )


@change(needs("rank"))
def two_trade_ranks(scene):
    site = scene.site
    first, second = scene.random.sample(list(site.products), 2)
    ranks = site.products[first]["rank"], site.products[second]["rank"]
    site.update(first, rank=ranks[1])
    site.update(second, rank=ranks[0])


@change(needs("rank"))
def newcomer_takes_the_first_rank(scene):
    """So each product has the rank that the next one had."""
    site = scene.site
    _set(scene, site.products, "rank", lambda rank: rank + 1)
    site.update(*site.add_products(1), rank=1)


@change(needs("made"))
def sorted_anew(scene):
    name = draw(scene, "name", "price", "modified")
    scene.site.sort_key = lambda product: product[name]
    _move_prices(scene, some(scene, 0.2))


@change(lambda site: site.has("made") and len(site.pages()) > 1)
def rows_move_between_pages(scene):
    site = scene.site
    site.page_size += draw(scene, -1, 0, 2)
    on_top = set(some(scene, 0.2))
    site.sort_key = lambda product: (product["id"] not in on_top, product["rank"])
    _move_prices(scene, on_top)


def _prices_move_too(redesign):
    def step(scene):
        redesign(scene)
        _move_prices(scene, some(scene, draw(scene, 0.05, 0.15, 0.3)))
        _move_stock(scene, some(scene, 0.15))

    return step


def whole_redesign(scene):
    fitting = [redesign for redesign, fits in REDESIGNS.items() if fits(scene.site)]
    for redesign in scene.random.sample(fitting, min(len(fitting), 4)):
        scene.notes.append(redesign.__name__)
        redesign(scene)


def _a_redesign(scene):
    fitting = {step.__name__: step for step, fits in REDESIGNS.items() if fits(scene.site)}
    variant(scene, fitting)(scene)


VALUE_CHANGES["redesign-alone"] = Kind((_a_redesign,), needs("made"))
VALUE_CHANGES["whole-redesign-alone"] = Kind((whole_redesign,), needs("made"))
VALUE_CHANGES |= {
    f"{redesign.__name__.replace('_', '-')}-with-moves": Kind((_prices_move_too(redesign),), fits)
    for redesign, fits in (REDESIGNS | {whole_redesign: needs("made")}).items()
}
