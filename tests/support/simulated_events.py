"""What befalls the simulated shop in a year: outages, faults in values, and ordinary changes."""

from dataclasses import replace
from decimal import Decimal
from random import Random
from typing import NamedTuple

_CENT = Decimal("0.01")


def _times(price, factor):
    return (price * Decimal(factor)).quantize(_CENT)


def _named(change):
    return lambda product: replace(product, name=change(product.name))


def _swapped(product):
    return replace(product, name=product.brand, brand=product.name) if product.brand else product


def _priced(factor, **values):
    return lambda product: replace(product, price=_times(product.price, factor), **values)


def _former_price_first(product):
    former = f'<span class="{{css}} was">{product.currency}{_times(product.price, "1.25")}</span> '
    return replace(product, price_markup=former + product.price_markup)


def _recommendation_first(product):
    price = f"<span class={{css}}>{product.currency}{len(product.name)}.49</span>"
    return replace(product, above=f"<aside><h2>You may also like</h2>Wool throw {price}</aside>")


# How each fault has a product shown.
FAULTS = {
    "name and brand swapped": _swapped,
    "former price first": _former_price_first,
    "recommendation first": _recommendation_first,
    "euros": _priced("0.92", currency="€"),
    "pounds": _priced("0.79", currency="£"),
    "without tax": _priced("0.8333", label="Price excl. tax"),
    "cents": _priced(100),
    "zero": _priced(0),
    "names cut": _named(lambda name: f"{name[:12].strip()}…"),
    "placeholder": _named(lambda name: "{{ product.title }}"),
    "undefined": _named(lambda name: "undefined"),
    "error as name": _named(lambda name: "Service unavailable"),
    "mojibake": _named(lambda name: name.encode().decode("cp1252")),
    "suffix": _named("{} | Mill Lane Stores".format),
    "brand lost": lambda product: replace(product, brand=None),
}
_PLAIN_ONLY_ON_ALL = ("suffix", "brand lost")  # on a few rows these are ordinary changes

# The field that the operator mends after a fault, and its new keys. Each keeps the mends before it.
MENDS = {
    "recommendation first": ("price", {"css": "main .{css}"}),
    "former price first": ("price", {"css": "main .{css}:not(.was)"}),
    "suffix": ("name", {"regex": r"^(.*?)(?: \| Mill Lane Stores)?$"}),
}


class Fault(NamedTuple):
    """A fault in values. On its last day it "passes", or is "mended" or "accepted" and stays."""

    kind: str
    rows: str  # "all" or "a few"
    ending: str = "passes"

    def __str__(self):
        return f"{self.kind} in {self.rows} rows"


def _sale(factor, markup):
    def begin(shop):
        for sku, product in shop.products.items():
            shown = markup.replace("FORMER", f"{product.currency}{product.price}")
            price = _times(product.price, factor)
            shop.update(sku, price=price, before_sale=product.price, price_markup=shown)

    return begin


def _end_sale(shop):
    for sku, product in shop.products.items():
        if product.before_sale:
            shop.update(sku, price=product.before_sale, before_sale=None, price_markup="{price}")


def _rename(share):
    def rename(shop):
        for sku in shop.random.sample(list(shop.products), round(len(shop.products) * share)):
            shop.update(sku, name=shop.a_name())

    return rename


def _raise_prices(shop):
    for sku, product in shop.products.items():
        shop.update(sku, price=_times(product.price, "1.04"))


def _add_a_word(shop):
    for sku in shop.random.sample(list(shop.products), 2):
        shop.update(sku, name=f"Classic {shop.products[sku].name}")


def _add_wrappers(shop):
    shop.line = f'<div class="row"><div class="col">{shop.line}</div></div>'


def _add_sidebar(shop):
    shop.sidebar = "<aside><h2>Best sellers</h2>Wool throw <span class={css}>$39.00</span></aside>"


def _reword_label(shop):
    def reword(product):
        return replace(product, label=product.label.replace("Price", "Our price"))

    shop.edits.append((None, reword))


# Ordinary changes, each made on its day.
CHANGES = {
    "sale of 20%": _sale("0.8", "{price} <mark>Sale</mark>"),
    "sale of 50%": _sale("0.5", "<del class={css}>FORMER</del> {price}"),
    "sale of 90%": _sale("0.1", "{price} <s>FORMER</s>"),
    "sale ends": _end_sale,
    "prices rise": _raise_prices,
    "one renamed": _rename(0.01),
    "many renamed": _rename(0.4),
    "all renamed": _rename(1),
    "two gain a word": _add_a_word,
    "new wrappers": _add_wrappers,
    "new sidebar": _add_sidebar,
    "new label": _reword_label,
}

_SIXTY_DAYS = {
    **dict.fromkeys((11, 12), "outage"),
    **dict.fromkeys((20, 21, 22), "wall"),
    **dict.fromkeys((31, 32), "redesign"),
    **dict.fromkeys((39, 40), "quiet redesign"),
    **dict.fromkeys((47, 48), "half-empty"),
    54: "placeholder prices",
}
_LASTING = (
    Fault("recommendation first", "a few", "mended"),
    Fault("names cut", "a few", "accepted"),
    Fault("former price first", "all", "mended"),
    Fault("euros", "a few", "accepted"),
    Fault("suffix", "all", "mended"),
    Fault("without tax", "all", "accepted"),
    Fault("pounds", "all", "accepted"),
)


def a_year(seed):
    """The events by day. The first and the last sixty days have the faults of whole pages.

    Between them an event begins every fifth day: passing faults in values and ordinary changes in
    a seeded order, and then the faults that last.
    """
    random = Random(seed)
    runs = [[Fault(kind, "all")] for kind in FAULTS if kind != "pounds"]
    runs += [
        [Fault(kind, "a few")] for kind in FAULTS if kind not in ("pounds", *_PLAIN_ONLY_ON_ALL)
    ]
    runs += [[name, "sale ends"] for name in CHANGES if name.startswith("sale of")]
    runs += [[name] for name in CHANGES if not name.startswith("sale")]
    random.shuffle(runs)
    events = _SIXTY_DAYS | {day + 305: event for day, event in _SIXTY_DAYS.items()}
    in_order = [*(event for run in runs for event in run), *_LASTING]
    for number, event in enumerate(in_order):
        first, days = 60 + 5 * number, random.randint(1, 3) if isinstance(event, Fault) else 1
        events |= dict.fromkeys(range(first, first + days), event)
    return events
