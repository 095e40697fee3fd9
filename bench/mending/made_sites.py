"""Sites of several shapes, made from seeded records."""

from datetime import date, timedelta
from decimal import Decimal
from html import escape
from random import Random
from typing import Any

from mending.marked import Column, Site

_FIRST = "Amber Birch Cedar Delta Ember Flint Granite Harbor Indigo Juniper Kestrel Linden".split()  # noqa: SIM905
_THINGS = ("Kettle", "Lantern", "Satchel", "Trowel", "Skillet", "Blanket", "Compass", "Ladder")
_TRADES = ("Analyst", "Welder", "Nurse", "Surveyor", "Cook", "Librarian", "Driver")
_TOWNS = ("Nantes", "Lille", "Dijon", "Brest", "Nîmes", "Rouen", "Metz")
_TAGS = ("garden", "kitchen", "travel", "gift", "outdoor", "steel", "wool")
_MONTHS = ("janvier", "février", "mars", "avril", "mai", "juin", "juillet", "août")
_FAST = "fetch: {rate: unlimited, concurrency: 4}"


def _names(rng: Random, nouns: tuple[str, ...], count: int) -> list[str]:
    return rng.sample([f"{first} {noun}" for first in _FIRST for noun in nouns], count)


def _price(rng: Random) -> Decimal:
    return Decimal(rng.randint(500, 160_000)).scaleb(-2)


def _day(rng: Random) -> date:
    return date(2026, 1, 1) + timedelta(days=rng.randint(0, 200))


def _page(title: str, main: str, lang: str = "en") -> str:
    return f"""<!doctype html><html lang="{lang}"><head><meta charset="utf-8">
<title>{escape(title)} | Example</title></head><body>
<header class="top"><a class="logo" href="/about">Example</a>
<nav class="menu"><ul><li><a href="/help">Help</a></li><li><a href="/cart">Cart</a></li></ul></nav>
</header><main>{main}</main><footer class="foot"><p>Open 7 days a week</p></footer></body></html>"""


class _Cells:
    def __init__(self, **columns: Column) -> None:
        self.columns = columns

    def __call__(self, name: str, value: Any, tag: str, attributes: str = "") -> str:
        marks = f'truth-field="{name}" truth-value="{escape(str(value))}"'
        return f"<{tag} {attributes} {marks}>{escape(self.columns[name].show(value))}</{tag}>"


def _listings(rows: list[str], size: int, frame: str, lang: str = "en") -> dict[str, str]:
    pages, last = {}, (len(rows) - 1) // size + 1
    onward = {"de": "Weiter", "fr": "Suivant"}.get(lang, "Next")
    for n in range(1, last + 1):
        links = f'<a class="prev" href="/list/{n - 1}">‹</a>' * (n > 1) + f"<span>{n}</span>"
        if n < last:
            links += f'<a class="next" truth-link="next" href="/list/{n + 1}">{onward}</a>'
        body = frame.format("\n".join(rows[(n - 1) * size : n * size]))
        main = f'<h1>Index</h1>{body}<div class="pager">{links}</div>'
        pages[f"/list/{n}"] = _page(f"Page {n}", main, lang)
    return pages


def shop() -> Site:
    """Paged listings, and a record on each product's page."""
    rng, dollars = Random(1), Column("decimal", "${:,}".format)
    tags = Column(many=True, choices=_TAGS)
    cell = _Cells(sku=Column(), name=Column(), price=dollars, stock=Column("integer"), tags=tags)
    pages, cards = {}, []
    for n, name in enumerate(_names(rng, _THINGS, 24)):
        sku, listed = f"HW-{2001 + n * 7}", rng.sample(_TAGS, rng.randint(1, 3))
        link = f'<a class="product" truth-link="detail" href="/p/{n}">{name}</a>'
        cards.append(f'<div class="card">{link}</div>')
        main = f"""<article class="detail" truth-row="{sku}">{cell("name", name, "h1")}
{cell("price", _price(rng), "p", 'class="price"')}<p class="blurb">Made to last.</p>
<dl class="facts"><dt>SKU</dt>{cell("sku", sku, "dd", 'class="sku"')}
<dt>In stock</dt>{cell("stock", rng.randint(0, 60), "dd")}</dl>
<ul class="tags">{"".join(cell("tags", tag, "li", 'class="tag"') for tag in listed)}</ul>
</article>"""
        pages[f"/p/{n}"] = _page(name, main)
    source = f"""# Hardware, one record for each product.
start: ORIGIN/list/1
locale: en-US
{_FAST}
pages:
  product:
    match: /p/
    record:
      key: sku
      fields:
        sku: .sku  # printed on the box
        name: article > h1
        price: {{css: .price, type: decimal, min: 0}}
        stock: {{css: "dl > dd:nth-of-type(2)", type: integer}}
        tags:
          css: .tag
          many: true
  listing:
    match: /list/
    follow: [a.product, .pager > a.next]
"""
    pages |= _listings(cards, 8, '<div class="grid">{}</div>')
    return Site("shop", source, "/list/1", "sku", cell.columns, pages)


def _euros(value: Decimal) -> str:
    return f"{value:,} €".translate(str.maketrans(",.", ".,"))


def books() -> Site:
    """German listings with all in their rows. One field is often absent."""
    rng = Random(2)
    cell = _Cells(
        isbn=Column(),
        title=Column(),
        price=Column("decimal", _euros),
        published=Column("date", "{:%d.%m.%Y}".format),
        series=Column(),
    )
    rows = []
    for title in _names(rng, _THINGS, 45):
        isbn = f"978-3-{rng.randint(10_000, 99_999)}-{rng.randint(100, 999)}"
        series = cell("series", f"Reihe {rng.choice(_FIRST)}", "em", 'class="reihe"')
        rows.append(f"""<li class="buch" truth-row="{isbn}">{cell("title", title, "h3")}
{cell("isbn", isbn, "span", 'class="isbn"')} {cell("published", _day(rng), "span")}
{cell("price", _price(rng), "b", 'class="preis"')} {series * (rng.random() < 0.6)}</li>""")
    source = f"""start: ORIGIN/list/1
locale: de-DE
{_FAST}
pages:
  listing:
    match: /list/
    follow: a.next
    record:
      key: isbn
      each: ul.treffer > li
      fields:
        isbn: .isbn
        title: "> h3"
        price: {{css: .preis, type: decimal}}
        published: {{css: "span:nth-of-type(2)", type: date}}
        series: {{css: .reihe, required: false}}
"""
    pages = _listings(rows, 15, '<ul class="treffer">{}</ul>', "de")
    return Site("books", source, "/list/1", "isbn", cell.columns, pages)


def jobs() -> Site:
    """French listings, whose rows are completed by a join."""
    rng = Random(3)
    cell = _Cells(
        ref=Column(),
        title=Column(),
        town=Column(choices=_TOWNS),
        salary=Column("integer", lambda pay: f"{pay:,} €".replace(",", "\u202f")),
        closes=Column("date", lambda day: f"{day.day} {_MONTHS[day.month - 1]} {day.year}"),
    )
    pages, rows = {}, []
    for n, title in enumerate(_names(rng, _TRADES, 24)):
        ref = f"R{5000 + n * 13}"
        rows.append(f"""<div class="offre" truth-row="{ref}">{cell("title", title, "h2")}
{cell("town", rng.choice(_TOWNS), "p", 'class="ville"')}{cell("ref", ref, "small")}
<a class="partager" href="/share?o={n}">Partager</a>
<a class="voir" truth-link="detail" href="/offre/{n}">Voir</a></div>""")
        main = f"""<section class="fiche" truth-row="{ref}"><h1>Offre {ref}</h1><table>
<tr><th>Salaire</th>{cell("salary", rng.randint(220, 780) * 100, "td", 'class="salaire"')}</tr>
<tr><th>Clôture</th>{cell("closes", _day(rng), "td")}</tr></table></section>"""
        pages[f"/offre/{n}"] = _page(f"Offre {ref}", main, "fr")
    source = f"""start: ORIGIN/list/1
locale: fr-FR
{_FAST}
pages:
  offer:
    match: /offre/
    fields:
      salary: {{css: .salaire, type: integer}}
      closes: {{xpath: "//tr[2]/td", type: date}}
  listing:
    match: /list/
    follow: {{css: a.next, page: listing}}
    record:
      key: ref
      each: .offre
      join: {{css: a.voir, page: offer}}
      fields: {{ref: small, title: h2, town: .ville}}
"""
    pages |= _listings(rows, 12, '<div id="offres">{}</div>', "fr")
    return Site("jobs", source, "/list/1", "ref", cell.columns, pages)


def _table(name: str, rules: str) -> Site:
    rng, states = Random(4), ("Active", "Lapsed", "Suspended")
    cell = _Cells(
        licence=Column(),
        holder=Column(),
        status=Column(choices=states),
        vehicles=Column("integer"),
        drivers=Column("integer"),
    )
    rows = []
    for n, holder in enumerate(_names(rng, ("Haulage", "Freight", "Coaches", "Cabs"), 40)):
        licence, vehicles = f"OB{104_200 + n * 31}", rng.randint(1, 40)
        drivers = vehicles if rng.random() < 0.6 else rng.randint(1, 60)  # mostly the same
        values = (licence, f"{holder} Ltd", rng.choice(states), vehicles, drivers)
        cells = "".join(cell(*one, "td") for one in zip(cell.columns, values, strict=True))
        rows.append(f'<tr truth-row="{licence}">{cells}</tr>')
    head = "".join(f"<th>{column.title()}</th>" for column in cell.columns)
    frame = f'<table id="register"><thead><tr>{head}</tr></thead><tbody>{{}}</tbody></table>'
    source = f"""start: ORIGIN/list/1
locale: en-GB
{_FAST}
pages:
  register:
    match: /list/
    follow: a.next
    record:
      key: licence{rules}"""
    pages = _listings(rows, 20 if name == "register" else 40, frame, "en-GB")
    return Site(name, source, "/list/1", "licence", cell.columns, pages)


def register() -> Site:
    """A paged table, read by its headers. Two columns mostly have the same value."""
    rules = """
      each: {table: "#register"}
      fields:
        licence: {column: Licence}
        holder: {column: Holder}
        status: {column: Status}
        vehicles: {column: Vehicles, type: integer}
        drivers: {column: Drivers, type: integer}
"""
    return _table("register", rules)


def ledger() -> Site:
    """The same table on one page, read by position."""
    rules = """
      each: "#register tbody tr"
      fields:
        licence: td:nth-child(1)
        holder: td:nth-child(2)
        status: td:nth-child(3)
        vehicles: {css: "td:nth-child(4)", type: integer}
        drivers: {css: "td:nth-child(5)", type: integer}
"""
    return _table("ledger", rules)


SITES = (shop, books, jobs, register, ledger)
