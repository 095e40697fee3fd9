"""How the later sites write their values, in the markup of common platforms."""

import csv
import io
import json
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from html import escape

from site_faults.values.later.trades import TRADES
from site_faults.values.rows import Cell, Row

_SEPARATORS = {"en": ",.", "de": ".,", "fr": "\u202f,", "es": ".,", "nl": ".,"}


@dataclass
class Value(Cell):
    """Its `unit` is a measure or a period."""

    currency: str | None = None


@dataclass
class Entry(Row):
    caption: str = ""  # a list has that of its first row


@dataclass
class Writing:
    language: str
    locale: str
    dates: str
    units: str  # where a measure or a period stands: "inside", "beside" or in the "label"
    signs: dict = field(default_factory=lambda: {"GBP": "£", "USD": "$", "EUR": "€"})
    quotes_numbers: bool = False  # in JSON

    def text(self, cell):
        value = cell.value if cell.text is None else cell.text
        if isinstance(value, str) or cell.name == "id":
            return str(value)
        if isinstance(value, date):
            return value.isoformat() if isinstance(value, datetime) else value.strftime(self.dates)
        text = f"{Decimal(value):,f}".translate(str.maketrans(",.", _SEPARATORS[self.language]))
        if sign := self.signs.get(cell.currency):
            before = sign + " " * (sign.isalpha() or self.language == "nl")
            text = before + text if self.language in ("en", "nl") else f"{text}\xa0{sign}"
        return f"{text} {cell.unit}" if cell.unit and self.units == "inside" else text

    def label(self, cell):
        return f"{cell.label} ({cell.unit})" if cell.unit and self.units == "label" else cell.label

    def element(self, cell, tag="span", classes=""):
        text = escape(self.text(cell))
        if isinstance(cell.value, datetime):
            text = f'<time datetime="{text}">{cell.value:{self.dates} %H:%M}</time>'
        classes = f"{classes} {cell.classes}".strip()
        opening = f'{tag} class="{classes}"' if classes else tag
        element = f"<{opening}>{cell.inside.format(text)}</{tag}>"
        if cell.unit and self.units == "beside":
            element += f" <small>{cell.unit}</small>"
        return cell.around.format(element)

    def json(self, cell):
        value = cell.value if cell.text is None else cell.text
        if isinstance(value, Decimal):
            return str(value) if self.quotes_numbers else float(value)
        return value.isoformat() if isinstance(value, date) else value


class Layout:
    trades = tuple(TRADES)

    def __init__(self, style):
        self.style = style


def _time(cell):
    return " time" * isinstance(cell.value, datetime)


class Bootstrap(Layout):
    """Cards. A line is the HTML around a value, its tag and its classes; the first finds it."""

    traits = ("html", "cards")
    trades = ("shop", "jobs", "lettings", "news", "register", "weather")
    card = "card h-100"
    title = ("{value}", "h5", "card-title")
    line = (
        '<p class="card-text"><span class="text-muted">{label}</span> {value}</p>',
        "span",
        "js-{name} fw-bold",
    )
    price = line
    sale = '<span class="text-muted text-decoration-line-through">{old}</span> {{}}'
    badge = '<span class="badge text-bg-warning">{}</span>'

    @property
    def each(self):
        return f"div.{self.card.split()[0]}"

    def _line(self, name):
        around, tag, classes = {"name": self.title, "price": self.price}.get(name, self.line)
        return around, tag, classes.format(name=name)

    def finder(self, name, sample):
        return {"css": f".{self._line(name)[2].split()[0]}{_time(sample[name])}"}

    def block(self, row):
        lines = []
        for cell in row.cells.values():
            around, tag, classes = self._line(cell.name)
            value = self.style.element(cell, "h1" if cell.tag == "h1" else tag, classes)
            lines.append(around.format(label=self.style.label(cell), value=value, name=cell.name))
        classes = f"{self.card} {row.classes}".strip()
        return f'<div class="{classes}">{row.before}{chr(10).join(lines)}{row.after}</div>\n'

    def listing(self, rows):
        return f"<section>{''.join(map(self.block, rows))}</section>"


class Tailwind(Bootstrap):
    card = "group relative rounded-lg border p-4"
    title = ("{value}", "h3", "text-lg font-semibold text-gray-900")
    line = (
        '<dl data-testid="{name}" class="flex gap-2">'
        '<dt class="text-gray-500">{label}</dt><dd>{value}</dd></dl>',
        "span",
        "font-medium text-gray-900",
    )
    price = line
    sale = '<span class="text-gray-400 line-through">{old}</span> {{}}'
    badge = '<span class="rounded-full bg-amber-100 px-2 text-xs">{}</span>'

    def finder(self, name, sample):
        if name == "name":
            return super().finder(name, sample)
        return {"css": f"[data-testid={name}] .font-medium{_time(sample[name])}"}


class WooCommerce(Bootstrap):
    trades = ("shop",)
    card = "product type-product status-publish"
    title = ("{value}", "h2", "woocommerce-loop-product__title")
    line = ('<span class="{name}_wrapper">{label}: {value}</span>', "span", "{name}")
    price = ('<p class="price">{value}</p>', "span", "woocommerce-Price-amount amount")
    sale = (
        '<del aria-hidden="true"><span class="woocommerce-Price-amount amount">{old}</span></del> '
        '<span class="screen-reader-text">Original price was: {old}.</span><ins>{{}}</ins>'
    )
    badge = '<span class="onsale">{}</span>'


class Shopify(Bootstrap):
    trades = ("shop",)
    card = "card-wrapper product-card-wrapper"
    title = ("{value}", "h3", "card__heading h5")
    line = (
        '<div><span class="visually-hidden">{label}:</span> {value}</div>',
        "span",
        "card__{name} caption-with-letter-spacing",
    )
    price = (
        '<div class="price"><div class="price__container">'
        '<span class="visually-hidden">{label}</span> {value}</div></div>',
        "span",
        "price-item price-item--regular",
    )
    sale = (
        '<s class="price-item price-item--regular">{old}</s> <span class="price__sale">{{}}</span>'
    )
    badge = '<span class="badge badge--bottom-left color-scheme-4">{}</span>'


class Magento(Bootstrap):
    trades = ("shop",)
    card = "product-item-info"
    title = ("{value}", "strong", "product-item-name")
    line = (
        '<div class="product attribute"><strong class="type">{label}</strong> {value}</div>',
        "div",
        "attribute-{name} value",
    )
    price = ('<div class="price-box price-final_price">{value}</div>', "span", "price")
    sale = (
        '<span class="special-price"><span class="price-label">Special Price</span> {{}}</span>'
        '<span class="old-price"><span class="price-label">Regular Price</span> '
        '<span class="price">{old}</span></span>'
    )
    badge = '<div class="product-label">{}</div>'


class Table(Layout):
    traits = ("html", "grid", "positional")
    trades = ("jobs", "lettings", "register", "league", "weather", "shares")
    each = "table.table tbody tr"
    badge = Bootstrap.badge

    def finder(self, name, sample):
        position = list(sample.cells).index(name) + 1
        return {"css": f"td:nth-child({position}){_time(sample[name])}"}

    def listing(self, rows):
        style = self.style
        head = "".join(f'<th scope="col">{style.label(c)}</th>' for c in rows[0].cells.values())
        body = "".join(
            f"<tr>{''.join(f'<td>{style.element(c)}</td>' for c in row.cells.values())}</tr>\n"
            for row in rows
        )
        caption = rows[0].caption and f"<caption>{rows[0].caption}</caption>"
        return (
            f'<table class="table table-striped">{caption}<thead><tr>{head}</tr></thead>'
            f"<tbody>\n{body}</tbody></table>"
        )


class TableByHeader(Table):
    traits = ("html", "grid", "by label")

    @property
    def each(self):
        return {"table": "table.table"}

    def finder(self, name, sample):
        inner = {"css": "time"} if _time(sample[name]) else {}
        return {"column": self.style.label(sample[name])} | inner


class Rest(Layout):
    traits = ("json",)

    def finder(self, name, sample):
        return {"json": name if name == "id" else f"attributes.{name}"}

    def item(self, row):
        attributes = {}
        for cell in list(row.cells.values())[1:]:
            attributes[cell.name] = self.style.json(cell)
            units = {f"{cell.name}_currency": cell.currency, f"{cell.name}_unit": cell.unit}
            attributes |= {key: unit for key, unit in units.items() if unit}
        return {"id": row.id, "attributes": attributes | row.keys}

    def heading(self, row):
        return {"meta": {"title": row.caption}}


class NextData(Rest):
    """A page of Next.js, whose source reads the script with its data."""

    trades = Bootstrap.trades

    def finder(self, name, sample):
        path = super().finder(name, sample)["json"]
        return {"css": "script#__NEXT_DATA__", "json": f"props.pageProps.item.{path}"}

    def block(self, row):
        data = json.dumps({"props": {"pageProps": {"item": self.item(row)}}, "page": "/p/[id]"})
        script = f'<script id="__NEXT_DATA__" type="application/json">{data}</script>'
        return Tailwind(self.style).block(row) + script


class Download(Layout):
    traits = ("csv", "grid", "by label")
    trades = ("shop", "register", "weather", "shares")

    def finder(self, name, sample):
        return {"column": self.style.label(sample[name])}

    def file(self, rows):
        style = self.style
        writer = csv.writer(text := io.StringIO(), delimiter=";,"[style.language == "en"])
        writer.writerow(map(style.label, rows[0].cells.values()))
        writer.writerows(map(style.text, row.cells.values()) for row in rows)
        return text.getvalue()
