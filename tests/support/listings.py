"""One set of products, listed in the many ways that sites list things."""

import json
from decimal import Decimal
from html import escape
from typing import NamedTuple


class Item(NamedTuple):
    n: int
    title: str
    price: Decimal

    @property
    def on_sale(self):
        return self.n % 4 == 2

    @property
    def link(self):
        return f'<a href="/p/{self.n}">{escape(self.title)}</a>'

    @property
    def cut(self):
        return escape(self.title if len(self.title) < 15 else self.title[:12] + "...")


_TITLES = """Oak stool|Copper kettle with a whistle|Tea & toast rack|Linen apron|Wool blanket, grey
Bread knife|Garden trowel of forged steel|Jam pan|Salt cellar|Egg timer 3000|Lamp|Wicker basket"""
ITEMS = [
    Item(n, title, Decimal(1299 + n * n * 1371) / 100)
    for n, title in enumerate(_TITLES.replace("\n", "|").split("|"))
]
RECORDS = [{"title": item.title, "price": item.price} for item in ITEMS]

_MENU = "".join(f'<li class="item"><a href="/c/{n}">Section {n}</a></li>' for n in range(20))


def page(main, head="", lang="en"):
    return f"""<!doctype html><html lang="{lang}"><head><meta charset="utf-8"><title>Shop</title>
{head}</head><body><header><nav><ul>{_MENU}</ul></nav></header><main><h1>Kitchen</h1>{main}</main>
<footer><ul>{_MENU}</ul><p>Free delivery over $50.00</p></footer></body></html>"""


def each(row, items=ITEMS):
    return "\n".join(map(row, items))


def dollars(item):
    return f"${item.price:,.2f}"


def card(item, price=None, more=""):
    price = price or f'<span class="price">{dollars(item)}</span>'
    return f'<div class="card{more}"><h3>{item.link}</h3>{price}<button>Add</button></div>'


def _sale(markup):
    def row(item):
        return card(
            item, markup.format(old="$9,999.00", new=dollars(item)) if item.on_sale else None
        )

    return page(each(row))


def _tailwind(item):
    badge = '<span class="text-xs bg-red-100">New in</span>' * (item.n % 3 == 1)
    return f"""<div class="flex p-4 md:w-1/2"><img src="/i/{item.n}.jpg"><div class="mt-2">{badge}
<span class="text-lg font-bold">{escape(item.title)}</span>
<span class="text-sm">Ships in 2 days</span>
<span class="text-green-600">{dollars(item)}</span></div></div>"""


def _hashed(item):
    old = '<span class="css-9zk1xq">$9,999.00</span>' * item.on_sale
    title = escape(item.title)
    return f"""<div class="sc-bdVaJa kXyZab"><div class="Card_name__x7Kq2">{title}</div>
<div class="css-1a2b3c">{old}<span class="css-4d5e6f">{dollars(item)}</span></div></div>"""


def _two_rows(item):
    return f"""<tr class="thing" id="t{item.n}"><td>{item.n + 1}.</td>
<td class="title">{item.link}</td>
</tr><tr><td></td><td class="subtext"><span class="cost">{dollars(item)}</span> by anon</td></tr>
<tr class="spacer"></tr>"""


def _euros(item):
    return card(
        item, f'<p class="preis">{item.price:,.2f} €</p>'.translate(str.maketrans(",.", ".,"))
    )


def _microdata(item):
    return f"""<li itemscope itemtype="https://schema.org/Product"><b itemprop="name">
{escape(item.title)}</b><p itemprop="offers" itemscope itemtype="https://schema.org/Offer">
<span itemprop="price" content="{item.price}">{dollars(item)}</span></p></li>"""


def _script(kind, data):
    return f"<script {kind}>{json.dumps(data)}</script>"


_DATA = [{"id": item.n, "title": item.title, "price": float(item.price)} for item in ITEMS]
_LINKED = [
    {
        "@type": "ListItem",
        "item": {
            "@type": "Product",
            "name": item.title,
            "url": f"/p/{item.n}",
            "offers": {"price": str(item.price)},
        },
    }
    for item in ITEMS
]
_OTHER = [Item(90 + n, f"Other thing {n}", Decimal("5.25") + n) for n in range(3)]
_ADVERT = card(_OTHER[0], more=" sponsored")
_BANNER = '<div class="card"><img src="/banner.png"><p>Join our club</p></div>'
_CELLS = each(lambda item: f"<tr><td>{item.link}</td><td>{dollars(item)}</td></tr>")
_THINGS = each(
    lambda item: f"<thing><title>{escape(item.title)}</title><price>{item.price}</price></thing>"
)

SHAPES = {
    "cards": page(each(card)),
    "adverts": page(each(card, ITEMS[:3]) + _ADVERT + _BANNER + each(card, ITEMS[3:])),
    "featured": page(each(lambda item: card(item, more=" featured" * (item.n < 2)))),
    "groups": page(
        "".join(
            f"<section><h2>Shelf {n}</h2><div>{each(card, ITEMS[n : n + 4])}</div></section>"
            for n in (0, 4, 8)
        )
    ),
    "side box": page(f'<aside>{each(card, _OTHER)}</aside><div class="grid">{each(card)}</div>'),
    "struck prices": _sale('<span class="price"><del>{old}</del> <ins>{new}</ins></span>'),
    "struck before text": _sale('<span class="price"><s>{old}</s> {new}</span>'),
    "old price first": _sale(
        '<span class="price old">{old}</span><span class="price">{new}</span>'
    ),
    "sale class": _sale('<span class="price-was">{old}</span><span class="price-now">{new}</span>'),
    "shortened titles": page(
        each(
            lambda item: card(item).replace(
                item.link, f'<a href="/p/{item.n}" title="{escape(item.title)}">{item.cut}</a>'
            )
        )
    ),
    "utility classes": page(f'<div class="grid gap-4">{each(_tailwind)}</div>'),
    "generated classes": page(f'<div class="css-0x1y2z">{each(_hashed)}</div>'),
    "definitions": page(
        f"<dl>{each(lambda one: f'<dt>{one.link}</dt><dd>{dollars(one)}</dd>')}</dl>"
    ),
    "flat siblings": page(
        each(lambda item: f"<h3>{item.link}</h3><p>Well made.</p><p>Price: {dollars(item)}</p><hr>")
    ),
    "two table rows": page(f"<table>{each(_two_rows)}</table>"),
    "table": page(f"<table><tr><th>Title</th><th>Price</th></tr>{_CELLS}</table>"),
    "bare table": page(f"<table>{_CELLS}</table>"),
    "one line": page(
        f"<ul>{each(lambda one: f'<li>{escape(one.title)} – {dollars(one)}</li>')}</ul>"
    ),
    "raised cents": page(
        each(
            lambda item: card(
                item, f'<p class="price">${item.price:.2f}</sup></p>'.replace(".", "<sup>")
            )
        )
    ),
    "german": page(each(_euros), lang="de"),
    "german, said to be english": page(each(_euros)),
    "microdata": page(f"<ul>{each(_microdata)}</ul>"),
    "json-ld": page(
        each(card),
        _script('type="application/ld+json"', {"@type": "ItemList", "itemListElement": _LINKED}),
    ),
    "embedded json": page(
        each(card)
        + _script('id="__NEXT_DATA__" type="application/json"', {"props": {"items": _DATA}})
    ),
    "assigned json": page(
        f'<div id="app"></div><script>window.STATE = {json.dumps({"items": _DATA})};</script>'
    ),
    "api": json.dumps({"count": 12, "facets": [{"name": "a"}, {"name": "b"}], "results": _DATA}),
    "xml": f'<?xml version="1.0"?><shop>{_THINGS}</shop>',
}
