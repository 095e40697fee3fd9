"""The later shapes of site. Each draws a trade, a region and a way to show units."""

from functools import partial
from itertools import count

from site_faults.served_site import ServedSite
from site_faults.values import shapes
from site_faults.values.later import layouts
from site_faults.values.later.layouts import Entry, Value, Writing
from site_faults.values.later.trades import ID, TRADES, a_record, say
from site_faults.values.made_site import MadeShop

from support.site import Reply

OWNER = "Meridian"
_REGIONS = (
    ("en-GB", "GBP", "%d %b %Y"),
    ("en-GB", "GBP", "%d/%m/%Y"),
    ("en-US", "USD", "%B %d, %Y"),
    ("de-DE", "EUR", "%d.%m.%Y"),
    ("fr-FR", "EUR", "%d/%m/%Y"),
    ("es-ES", "EUR", "%d/%m/%Y"),
    ("nl-NL", "EUR", "%d-%m-%Y"),
)


class TradeSite(MadeShop):
    """Its traits are its trade, its fields and those of its layout."""

    def __init__(self, random, rows, layout):
        ServedSite.__init__(self)  # a shop's own would draw products
        self.design, self.faults, self.random = [], [], random
        self.trade = random.choice(layout.trades)
        self.rows = min(rows, 20 if self.trade == "league" else self.most_rows)
        locale, self.currency, dates = random.choice(_REGIONS)
        units = random.choice(["inside", "label" if "grid" in layout.traits else "beside"])
        self.style = Writing(locale[:2], locale, dates, units)
        self.layout, self.has_etags = layout(self.style), random.random() < 0.5
        self.fields = {"id": ID} | TRADES[self.trade]
        self.traits = {"made", self.trade, f"units {units}", *layout.traits, *self.fields}
        is_paged = self.is_paged and self.trade != "league"
        self.page_size = random.choice([10, 24, 50]) if is_paged else 10_000
        self.caption = "2025/26" if self.trade == "league" else ""
        self.sort_key = lambda record: (-record.get("points", 0), record["id"])
        self.products, self._ids = {}, count(random.choice([101, 58_201]))
        self.add_products(self.rows)

    def __str__(self):
        style, pages = self.style, len(self.pages())
        return (
            f"{self.trade}, {self.rows} rows on {pages} pages, {style.locale}, units {style.units}"
        )

    def say(self, phrase):
        return say(phrase, self.style.language)

    def add_products(self, count):
        ids = [next(self._ids) for _ in range(count)]
        for id in ids:
            self.products[id] = {"id": id} | a_record(self.trade, self.random, self.style.language)
        return ids

    def plain_row(self, id):
        cells = {
            name: Value(
                name,
                self.say(field.label),
                self.products[id][name],
                field.unit and self.say(field.unit),
                currency=self.currency if field.is_money else None,
            )
            for name, field in self.fields.items()
        }
        return Entry(id, cells, self.style.language, caption=self.caption)

    def rules(self):
        sample = self.healthy_row(next(iter(self.products)))
        return {
            name: self.layout.finder(name, sample) | {"type": field.type}
            for name, field in self.fields.items()
        }


class Lists(shapes.Listings, TradeSite):
    def _page(self, main, rows):
        page = f"""<!doctype html>
<html lang="{self.style.locale}"><head><meta charset="utf-8"><title>{OWNER}</title></head>
<body><nav class="navbar"><a class="navbar-brand" href="/">{OWNER}</a></nav>
<main id="content">{main.replace("Our range", OWNER)}</main>
<footer>© {OWNER} · <a href="/privacy">Privacy</a> · <a href="/cookies">Cookies</a></footer>
</body></html>"""
        return Reply(page, headers={"Content-Type": "text/html; charset=utf-8"})


class Pages(shapes.ProductPages, Lists):
    def plain_row(self, id):
        row = super().plain_row(id)
        row["name"].tag = "h1"
        return row


class Api(shapes.Api, TradeSite):
    pass


class File(shapes.CsvFile, TradeSite):
    pass


LATER_VALUE_SHAPES = {
    "bootstrap-cards": partial(Lists, layout=layouts.Bootstrap),
    "bootstrap-pages": partial(Pages, layout=layouts.Bootstrap),
    "tailwind-cards": partial(Lists, layout=layouts.Tailwind),
    "tailwind-pages": partial(Pages, layout=layouts.Tailwind),
    "woocommerce-cards": partial(Lists, layout=layouts.WooCommerce),
    "shopify-cards": partial(Lists, layout=layouts.Shopify),
    "magento-pages": partial(Pages, layout=layouts.Magento),
    "striped-table": partial(Lists, layout=layouts.Table),
    "striped-table-by-header": partial(Lists, layout=layouts.TableByHeader),
    "rest-api": partial(Api, layout=layouts.Rest),
    "next-data-pages": partial(Pages, layout=layouts.NextData),
    "csv-download": partial(File, layout=layouts.Download),
}
