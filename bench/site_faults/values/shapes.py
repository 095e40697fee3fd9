"""The shapes of made-up site for values, by name. Each takes a `Random` and a number of rows."""

import json
from dataclasses import replace
from functools import partial

from site_faults.served_site import path, query
from site_faults.values import data_layouts as data
from site_faults.values import html_layouts as html
from site_faults.values.made_site import MadeShop

from support.site import Reply


def _reply(text, rows, content_type="text/html"):
    body = text.encode(rows[0].encoding if rows else "utf-8", "replace")
    return Reply(body, headers={"Content-Type": f"{content_type}; charset=utf-8"})


class Listings(MadeShop):
    """Every value is on the list."""

    def kinds_of_page(self):
        record = {"key": "id", "each": self.layout.each, "fields": self.rules()}
        return {"listing": {"follow": "a.next", "record": record}}

    def fetch(self, request):
        number = int(query(request).get("page", 1))
        rows, has_more = self.listed(number)
        if path(request) != "/list" or not rows:
            return Reply("", 404)
        pager = f'<nav><a class="next" href="/list?page={number + 1}">Next</a></nav>' * has_more
        return self._page(f"<h1>Our range</h1>{self._listing(rows)}{pager}", rows)

    def _listing(self, rows):
        return self.layout.listing(rows)

    def _page(self, main, rows):
        return _reply(html.page(main, self.style, rows[0].language), rows)


class ProductPages(Listings):
    """Every value is on the product's own page."""

    most_rows = 100

    def __init__(self, random, rows, layout):
        super().__init__(random, rows, layout)
        self.traits |= {"products"}

    def kinds_of_page(self):
        return {
            "listing": {"match": "/list", "follow": ["a.next", "a.more"]},
            "product": {"match": "/p/", "record": {"key": "id", "fields": self.rules()}},
        }

    def plain_row(self, id):
        row = super().plain_row(id)
        if self.has("classes"):
            row["name"].tag = "h1"
        return row

    def fetch(self, request):
        kind, _, id = path(request).rpartition("/")
        if kind != "/p" or int(id) not in self.products:
            return super().fetch(request)
        row = self.row(int(id))
        return self._page(row.page or f"<article>{self.layout.block(row)}</article>", [row])

    def _listing(self, rows):
        return "".join(
            f'<p><a class="more" href="/p/{row.id}">No. {row.id}</a></p>' for row in rows
        )


class Joined(ProductPages):
    """The list has the figures, and the product's page has its name and its note."""

    def kinds_of_page(self):
        record = {"key": "id", "each": self.layout.each, "fields": self.rules()}
        record["join"] = {"css": "a.more", "page": "product"}
        fields = {name: record["fields"].pop(name) for name in ("name", "note") if self.has(name)}
        return {
            "listing": {"match": "/list", "follow": "a.next", "record": record},
            "product": {"match": "/p/", "fields": fields | {"name": "h1"}},
        }

    def _listing(self, rows):
        def card(row):
            names = [name for name in row.cells if name not in ("name", "note")]
            return replace(row, cells={name: row[name] for name in names})

        return self.layout.listing(map(card, rows))


class Api(MadeShop):
    _rows_at = ("items",)

    def kinds_of_page(self):
        record = {"key": "id", "each": {"json": ".".join(self._rows_at)}, "fields": self.rules()}
        return {"products": {"paginate": self._paginate(), "record": record}}

    def _paginate(self):
        return {"json": "next"}

    def fetch(self, request):
        number = self._number(request)
        rows, has_more = self.listed(number)
        if not rows:
            return Reply("", 404)
        body = self._body(rows, number + 1 if has_more else None)
        within = [key for key in self._rows_at if key != "data"]
        errors = [
            {"message": "Upstream timed out", "path": [*within, index, *self.layout.keys(name)]}
            for index, row in enumerate(rows)
            for name in row.failed
        ]
        body |= {"errors": errors} if errors else {}
        return _reply(json.dumps(body, ensure_ascii=False), rows, "application/json")

    def _number(self, request):
        return int(query(request).get("page", 1))

    def _body(self, rows, following):
        items = [self.layout.item(row) for row in rows]
        next = following and f"{self.url}/list?page={following}"
        return self.layout.heading(rows[0]) | {"items": items, "next": next}


class Graphql(Api):
    _rows_at = ("data", "products", "nodes")

    def __init__(self, random, rows, layout):
        super().__init__(random, rows, layout)
        self.traits |= {"graphql"}

    def start(self):
        text = "query ($after: String) { products(after: $after) { ...Page } }"
        return {"url": f"{self.url}/graphql", "json": {"query": text, "variables": {"after": None}}}

    def _paginate(self):
        info = "data.products.pageInfo"
        return {"param": "variables.after", "json": f"{info}.end", "while": f"{info}.hasNextPage"}

    def _number(self, request):
        return int(json.loads(request.body)["variables"]["after"] or 1)

    def _body(self, rows, following):
        info = {"end": following and str(following), "hasNextPage": bool(following)}
        products = {"nodes": [self.layout.item(row) for row in rows], "pageInfo": info}
        return {"data": {"products": products}, "extensions": self.layout.heading(rows[0])}


class CsvFile(MadeShop):
    is_paged = False

    def start(self):
        return f"{self.url}/stock.csv"

    def kinds_of_page(self):
        return {
            "file": {"record": {"key": "id", "each": {"table": "stock"}, "fields": self.rules()}}
        }

    def fetch(self, request):
        rows, _ = self.listed(1)
        return _reply(self.layout.file(rows), rows, "text/csv")


VALUE_SHAPES = {
    "cards": partial(Listings, layout=html.Cards),
    "table-by-position": partial(Listings, layout=html.TableByPosition),
    "table-by-column": partial(Listings, layout=html.TableByColumn),
    "pages-by-class": partial(ProductPages, layout=html.Cards),
    "definitions-by-position": partial(ProductPages, layout=html.DefinitionsByPosition),
    "specs-by-position": partial(ProductPages, layout=html.SpecsByPosition),
    "specs-by-label": partial(ProductPages, layout=html.SpecsByLabel),
    "cards-with-join": partial(Joined, layout=html.Cards),
    "json-ld": partial(ProductPages, layout=data.LinkedData),
    "json-objects": partial(Api, layout=data.Objects),
    "json-nested": partial(Api, layout=data.NestedObjects),
    "json-arrays": partial(Api, layout=data.Arrays),
    "graphql": partial(Graphql, layout=data.NestedObjects),
    "csv-file": partial(CsvFile, layout=data.Csv),
}
