"""A list of products that a test draws as it likes, and a source that collects it."""

import json
from dataclasses import dataclass, replace
from decimal import Decimal

import thresher

from support.site import Reply

_THINGS = ("stool", "tray", "kettle", "lantern", "basket", "clock", "ladder")
_KINDS = ("Oak", "Steel", "Linen", "Crème", "Glass", "Copper", "Slate", "Wool", "Birch")

FIELDS = {
    "sku": ".sku",
    "name": ".name",
    "price": {"css": ".price", "type": "decimal"},
    "stock": {"css": ".stock", "type": "integer"},
    "note": {"css": ".note", "required": False},
}
BY_POSITION = {
    "sku": "td:nth-child(1)",
    "name": "td:nth-child(2)",
    "price": {"css": "td:nth-child(3)", "type": "decimal"},
    "stock": {"css": "td:nth-child(4)", "type": "integer"},
}


@dataclass(frozen=True)
class Product:
    n: int
    sku: str
    name: str
    price: Decimal
    stock: int
    note: str | None

    def but(self, **values):
        return replace(self, **values)

    def times(self, factor):
        return (self.price * Decimal(str(factor))).quantize(Decimal("0.01"))


def product(n):
    name = f"{_KINDS[n % 9]} {_THINGS[n % 7]} with handles, size {n + 20}"
    price = Decimal(1137 + n * 701 + n * n * 3).scaleb(-2)
    return Product(n, f"S{n:03}", name, price, 3 + n * 7 % 41, f"Packed in box {n + 100}")


def card(item, *, price=None, name=None, note=None, classes="card"):
    price = price or f"<span class=price>£{item.price}</span>"
    note = (f"<p class=note>{item.note}</p>" if item.note else "") if note is None else note
    return (
        f"<div class='{classes}'><span class=sku>{item.sku}</span>"
        f"<h2 class=name>{name or item.name}</h2>{price}"
        f"<span class=stock>{item.stock} left</span>{note}</div>"
    )


def cells(*values, tag="td"):
    return f"<tr>{''.join(f'<{tag}>{value}</{tag}>' for value in values)}</tr>"


def as_json(data):
    return Reply(json.dumps(data, default=float), 200, {"Content-Type": "application/json"})


class PriceList:
    def __init__(self, project, site, size=12, *, fields=FIELDS, each=".card", key="sku", **keys):
        self.project, self.site = project, site
        self.products = [product(n) for n in range(size)]
        self.record, self._keys = {"key": key, "each": each, "fields": fields}, keys
        self.write()

    def write(self, **fields):
        record = self.record | {"fields": self.record["fields"] | fields}
        keys = {"pages": {"list": {"record": record}}, "locale": "en-GB"} | self._keys
        self.source = self.project.source(self.site, **keys)

    def show(self, row=card, *, around="{}", lang="en"):
        rows = around.format("\n".join(map(row, self.products)))
        self.site["/"] = f"<!doctype html><html lang={lang}><h1>Shop</h1>{rows}</html>"

    def run(self, *row, **layout):
        if row or layout:
            self.show(*row, **layout)
        return thresher.run(self.source)

    def table(self, **options):
        return {row["sku"]: row for row in thresher.records("shop", **options)}

    def stale(self):
        return sorted(sku for sku, row in self.table(provenance=True).items() if row["_stale"])


def assert_is_believed(summary):
    assert (summary.status, summary.published, summary.checks, summary.suspects) == (
        "ok",
        True,
        [],
        [],
    )
