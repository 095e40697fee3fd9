"""A seeded shop that changes from day to day, and the source that reads it."""

import random
import time
from dataclasses import dataclass, replace
from decimal import Decimal
from html import escape

from support.site import Reply

_PER_PAGE = 20
_CHALLENGE = "<title>Just a moment...</title>"
_MATERIALS = ("Oak", "Steel", "Linen", "Crème", "Copper", "Bouclé", "Slate", "Walnut")
_THINGS = ("stool", "serving tray", "reading lamp", "café table", "kettle", "bread basket")


@dataclass(frozen=True)
class Product:
    name: str
    price: Decimal
    brand: str | None
    currency: str = "$"
    label: str = "Price incl. tax"
    before_sale: Decimal | None = None
    price_markup: str = "{price}"  # with {price} for the element, and {css} for its class
    above: str = ""  # HTML before the main part of its page, which may have {css} too

    def row(self):
        return (self.name, self.price, self.brand)


class Shop:
    def __init__(self, seed, size):
        self.random, self.products, self.event = random.Random(seed), {}, None
        self.classes = {"price": "price", "brand": "brand"}
        self.mends = {}  # by field: keys that the operator has put in place of the source's own
        self.edits = []  # pairs of SKUs, or None for all, and how those products are shown
        self.conventions = []  # edits that a new product has from the start
        self.line = "<p>{}</p>"  # HTML around each value
        self.sidebar = ""  # which may have {css} for the class of a price
        self._volatile, self._flaky, self._made = set(), set(), 0
        for _ in range(size):
            self._add()

    def next_day(self, event):
        chance = self.random.random
        if event != self.event and event in ("redesign", "quiet redesign"):
            self.classes["price" if event == "redesign" else "brand"] += "-new"
        self.event = event
        for sku, product in list(self.products.items()):
            if chance() < 0.01:
                del self.products[sku]
            elif chance() < (0.5 if sku in self._volatile else 0.02):
                self.update(sku, price=product.price + Decimal(self.random.randint(1, 200)) / 100)
        for _ in range(self.random.randint(0, 2)):
            self._add()
        self._flaky = {sku for sku in self.products if chance() < 0.03}

    def update(self, sku, **values):
        self.products[sku] = replace(self.products[sku], **values)

    def truth(self):
        return {sku: product.row() for sku, product in self.products.items()}

    def a_name(self):
        pick = self.random
        return f"{pick.choice(_MATERIALS)} {pick.choice(_THINGS)}, {pick.randint(10, 99)} cm"

    def fields(self):
        """Those of a source that is in step with the site."""
        price, brand = self.classes["price"], self.classes["brand"]
        fields = {
            "sku": {"css": "h1"},
            "name": {"css": ".name"},
            "price": {"css": ".{css}", "type": "decimal"},
            "brand": {"css": f".{brand}", "required": False},
        }
        fields = {name: rule | self.mends.get(name, {}) for name, rule in fields.items()}
        fields["price"]["css"] = fields["price"]["css"].format(css=price)
        return fields

    def _add(self):
        self._made += 1
        sku, pick = f"S{self._made:04}", self.random
        brand = f"Brand {pick.randint(1, 8)}" if pick.random() < 0.85 else None
        product = Product(self.a_name(), Decimal(pick.randint(100, 9000)) / 100, brand)
        for edit in self.conventions:
            product = edit(product)
        self.products[sku] = product
        self._volatile |= {sku} if pick.random() < 0.15 else set()

    def __call__(self, request):
        if self.event == "outage":
            return 500
        if request.path == "/robots.txt":
            return 404
        if self.event == "wall":
            return Reply(_CHALLENGE, 403 if len(request.path) % 2 else 200)
        noise = f"<aside>Seen by {time.monotonic_ns()} people</aside>"
        kind, _, name = request.path[1:].partition("/")
        page = self._product(name) if kind == "p" else self._listing(int(name or 0))
        return page + noise if isinstance(page, str) else page

    def _listing(self, number):
        skus = list(self.products)[:: 2 if self.event == "half-empty" else 1]
        shown = skus[number * _PER_PAGE :]
        more = f"<a href=/list/{number + 1}>next</a>" if shown[_PER_PAGE:] else ""
        return "".join(f"<a href=/p/{sku}>{sku}</a>" for sku in shown[:_PER_PAGE]) + more

    def _product(self, sku):
        if sku in self._flaky:
            self._flaky.remove(sku)
            return 502
        if sku not in self.products:
            return 404
        product = self.products[sku]
        # The latest first, as a lasting edit of the templates applies to whatever they are given.
        for skus, edit in reversed(self.edits):
            product = edit(product) if skus is None or sku in skus else product
        return self._page(sku, product)

    def _page(self, sku, product):
        css = self.classes["price"]
        amount = 0 if self.event == "placeholder prices" else product.price
        written = f"{amount:.{2 + 2 * (time.monotonic_ns() // 1000 % 2)}f}"  # 12.50, or 12.5000
        price = f"<span class={css}>{product.currency}{written}</span>"
        values = [
            f"<span class=name>{escape(product.name)}</span>",
            f"<b>{product.label}</b> {product.price_markup.format(price=price, css=css)}",
        ]
        if product.brand:
            values.append(f"<span class={self.classes['brand']}>{escape(product.brand)}</span>")
        main = f"<main><h1>{sku}</h1>{''.join(map(self.line.format, values))}</main>"
        return product.above.format(css=css) + main + self.sidebar.format(css=css)
