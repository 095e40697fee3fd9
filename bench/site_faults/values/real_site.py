"""A real application, whose values are changed in its database and spoiled in its replies."""

import json
from dataclasses import fields, replace
from functools import reduce
from typing import NamedTuple

import lxml.html

from site_faults.real_site import RealSite
from site_faults.real_sources import REAL_SOURCES
from site_faults.values.rows import Cell, Row, Style
from site_faults.values.subject import ShowsValues

from support.items import ITEMS, Item, item


class Field(NamedTuple):
    column: str  # in the source's table
    at: str  # within a row of a reply: an XPath in HTML, and dotted keys in JSON


def _products(form, id):
    columns = {name: name for name in ("name", "note", "price", "stock")} | {"brand": "maker"}
    return {"id": Field("id", form.format(id))} | {
        name: Field(column, form.format(column)) for name, column in columns.items()
    }


# The fields of each source that faults may strike, by the names that the kinds know.
REAL_FIELDS = {
    "django-admin": _products("*[@class='field-{}']", id="id"),
    "django-api": _products("{}", id="id"),
    "strawberry-products": _products("node.{}", id="number"),
    "wordpress-api": {
        "id": Field("id", "id"),
        "name": Field("title", "title.rendered"),
        "modified": Field("modified", "modified"),
    },
    "gitea-issues": {
        "id": Field("id", ".//a[contains(@class, 'index')]"),
        "name": Field("title", ".//a[contains(@class, 'issue-title')]"),
        "brand": Field("author", ".//div[@class='flex-item-body']/a[2]"),
    },
}


class RealShop(ShowsValues, RealSite):
    def __init__(self, name, running):
        super().__init__(REAL_SOURCES[name], running)
        self.fields, self.style = REAL_FIELDS[name], Style()
        self.traits = self.traits & {"html", "json"} | self.fields.keys()
        self.products = {known.id: dict(vars(known)) for known in ITEMS}
        self._unsaved, self._truth = set(), None
        self.tamper = self._spoil

    def update(self, id, **values):
        self.products[id] |= values
        self._unsaved.add(id)
        self._truth = None

    def remove(self, *ids):
        super().remove(*ids)
        self.products = {id: product for id, product in self.products.items() if id not in ids}
        self._truth = None

    def add_products(self, count):
        ids = range(self._last_id + 1, self._last_id + count + 1)
        self._last_id += count
        for id in ids:
            self.products[id] = dict(vars(item(id)))
            self.update(id)
        return ids

    def table(self):
        if self._unsaved:
            names = [field.name for field in fields(Item)]
            self._app.save(*(Item(*map(self.products[id].get, names)) for id in self._unsaved))
            self._unsaved = set()
        self._truth = self._truth or super().table()
        return self._truth

    def pages(self):
        ids = list(self.table())
        return [ids[start : start + self.page_size] for start in range(0, len(ids), self.page_size)]

    def plain_row(self, id):
        truth = self.table()[id]
        cells = {name: Cell(name, name, truth[field.column]) for name, field in self.fields.items()}
        return Row(id, cells)

    def heal(self):
        self.faults = []

    def _spoil(self, request):
        if not self.faults or not self.locate(request):
            return None
        reply = self.fetch(request)
        rewrite = self._rewrite_json if self.has("json") else self._rewrite_html
        return replace(reply, body=rewrite(reply.body)) if reply.status == 200 else reply

    def _spoiled_cells(self, row):
        healthy = self.healthy_row(row.id)
        return [cell for name, cell in row.cells.items() if cell != healthy[name]]

    def _rewrite_html(self, text):
        page = lxml.html.document_fromstring(text)
        for shown in page.xpath(self.rows_at):
            elements = {name: shown.xpath(field.at)[0] for name, field in self.fields.items()}
            row = self.row(int(elements["id"].text_content().strip().lstrip("#")))
            for cell in self._spoiled_cells(row):
                elements[cell.name][:] = []
                elements[cell.name].text = self.style.text(cell)
        return lxml.html.tostring(page, encoding="unicode", doctype="<!DOCTYPE html>")

    def _rewrite_json(self, text):
        body = json.loads(text)
        for index, shown in enumerate(_at(body, self.rows_at)):
            row = self.row(_at(shown, self.fields["id"].at))
            for cell in self._spoiled_cells(row):
                parents, _, key = self.fields[cell.name].at.rpartition(".")
                quoting = replace(
                    self.style, quotes_decimals=isinstance(_at(shown, parents)[key], str)
                )
                _at(shown, parents)[key] = quoting.json(cell)
            for name in row.failed:
                within = self.rows_at.removeprefix("data.").split(".")
                steps = [*within, index, *self.fields[name].at.split(".")]
                body.setdefault("errors", []).append({"message": "Timed out", "path": steps})
        return json.dumps(body)


def _at(value, keys):
    return reduce(dict.__getitem__, filter(None, keys.split(".")), value)
