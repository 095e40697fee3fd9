"""Ways to lay rows out as JSON or CSV, each with the finders that read it."""

import csv
import io
import json
from typing import ClassVar

from site_faults.values.html_layouts import Cards, Layout
from site_faults.values.rows import Cell

_UNIT_KEYS = {"price": "currency", "weight": "weight_unit"}


def _with_units(row):
    """Its cells, with one more after each that has a unit."""
    for cell in row.cells.values():
        yield cell
        if cell.unit and (key := _UNIT_KEYS.get(cell.name)):
            yield Cell(key, key.replace("_", " ").capitalize(), cell.unit)


class Objects(Layout):
    traits = ("json", "objects")
    paths: ClassVar = {}  # of the values that are not at the top, under their own names

    def finder(self, name, sample):
        return {"json": self.paths.get(name, name)}

    def keys(self, name):
        return self.paths.get(name, name).split(".")

    def item(self, row):
        item = {}
        for cell in _with_units(row):
            *parents, key = self.keys(cell.name)
            holder = item
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[key] = self.style.json(cell)
        return item | row.keys

    def heading(self, row):
        """What a reply says beside rows like this one."""
        return {"language": row.language}


class NestedObjects(Objects):
    paths: ClassVar = {
        "price": "price.amount",
        "currency": "price.currencyCode",
        "old_price": "compareAtPrice",
        "weight": "weight.value",
        "weight_unit": "weight.unit",
        "brand": "vendor.name",
        "stock": "inventory.available",
    }


class Arrays(Objects):
    traits = ("json", "grid", "positional")

    def finder(self, name, sample):
        return {"json": f"[{[cell.name for cell in _with_units(sample)].index(name)}]"}

    def item(self, row):
        return [self.style.json(cell) for cell in _with_units(row)]

    def heading(self, row):
        return super().heading(row) | {"columns": [cell.name for cell in _with_units(row)]}


class LinkedData(Objects):
    """A page shows the values, and the source reads them from its JSON-LD."""

    traits = ("json", "objects", "jsonld")
    paths: ClassVar = {
        "id": "sku",
        "brand": "brand.name",
        "price": "offers.price",
        "currency": "offers.priceCurrency",
        "old_price": "offers.priceSpecification.price",
        "stock": "offers.inventoryLevel.value",
        "reviews": "aggregateRating.reviewCount",
        "weight": "weight.value",
        "weight_unit": "weight.unitText",
        "added": "releaseDate",
        "modified": "dateModified",
        "note": "description",
    }

    def finder(self, name, sample):
        return {"jsonld": f"Product.{self.paths.get(name, name)}"}

    def script(self, row):
        item = {"@context": "https://schema.org", "@type": "Product"} | self.item(row)
        text = json.dumps(item, ensure_ascii=False).replace("</", r"<\/")
        return f'<script type="application/ld+json">{text}</script>'

    def block(self, row):
        return Cards.block(self, row) + self.script(row)


class Csv(Layout):
    traits = ("csv", "grid", "by label")

    def finder(self, name, sample):
        return {"column": self.style.label(sample[name])}

    def file(self, rows):
        is_apart = self.style.units == "apart"
        lines = [list(_with_units(row) if is_apart else row.cells.values()) for row in rows]
        writer = csv.writer(text := io.StringIO(), delimiter=",;"[self.style.language == "de"])
        writer.writerow(map(self.style.label, lines[0]))
        writer.writerows(map(self.style.text, cells) for cells in lines)
        return text.getvalue()
