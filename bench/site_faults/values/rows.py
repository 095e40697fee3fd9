"""A product as a site is about to show it. Faults and redesigns edit this, not the product."""

from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from html import escape

SYMBOLS = {"GBP": "£", "USD": "$", "EUR": "€", "CAD": "CA$", "PLN": "zł", "SEK": "kr", "JPY": "¥"}


@dataclass
class Cell:
    """One value. In HTML it is an element whose class is its name; in JSON that name is its key."""

    name: str
    label: str
    value: object
    unit: str | None = None  # a currency's code, or a measure such as kg
    text: str | None = None  # shown in place of the value and its unit
    tag: str = "span"
    classes: str = ""  # beside its name
    inside: str = "{}"  # HTML within the element, with {} for the text
    around: str = "{}"  # HTML outside it, with {} for the element


@dataclass
class Row:
    id: int
    cells: dict  # by field, in the order shown
    language: str = "en"  # a page declares that of its first row, and its headers are that row's
    encoding: str = "utf-8"  # likewise; the page says UTF-8 whatever this is
    classes: str = ""
    before: str = ""  # HTML within its card or on its page, before the values
    after: str = ""
    keys: dict = field(default_factory=dict)  # more keys for its JSON object
    failed: list = field(default_factory=list)  # fields that a JSON reply lists under `errors`
    page: str | None = None  # HTML in place of all that its own page has under the menu
    preceded_by: list = field(default_factory=list)  # rows that come first, and are no products

    def __getitem__(self, name):
        return self.cells[name]

    def arrange(self, names):
        self.cells = {name: self.cells[name] for name in names}

    def insert(self, cell, before):
        names = list(self.cells)
        names.insert(names.index(before), cell.name)
        self.cells[cell.name] = cell
        self.arrange(names)


@dataclass
class Style:
    """How a site writes its values."""

    language: str = "en"
    locale: str | None = None  # what the source says
    units: str = "symbol"  # £9.00; "code": 9.00 GBP; "apart": beside it; "label": Price (GBP)
    groups_digits: bool = False
    dates: str = "%Y-%m-%d"
    quotes_decimals: bool = False  # in JSON
    shows_labels: bool = True  # where the layout can do without
    sidebar: str = ""  # HTML after the main part of each page
    wrapper: str = "{}"  # HTML around that part

    def number(self, value):
        text = f"{Decimal(value):{',' * self.groups_digits}f}"
        return swap_separators(text) if self.language == "de" else text

    def text(self, cell):
        value = cell.value
        if cell.text is not None or value is None or isinstance(value, str):
            return cell.text or value or ""
        if isinstance(value, date):
            return value.isoformat() if isinstance(value, datetime) else value.strftime(self.dates)
        number = str(value) if cell.name == "id" else self.number(value)
        if not cell.unit or self.units in ("apart", "label"):
            return number
        unit = SYMBOLS.get(cell.unit, cell.unit) if self.units == "symbol" else cell.unit
        is_first = unit[-1] in "£$€¥" and self.language == "en"
        return f"{unit}{number}" if is_first else f"{number} {unit}"

    def label(self, cell):
        return f"{cell.label} ({cell.unit})" if cell.unit and self.units == "label" else cell.label

    def element(self, cell):
        if not (text := self.text(cell)):
            return ""
        classes, inner = f"{cell.name} {cell.classes}".strip(), cell.inside.format(escape(text))
        element = f'<{cell.tag} class="{classes}">{inner}</{cell.tag}>'
        if cell.unit and self.units == "apart":
            element += f' <abbr class="unit">{cell.unit}</abbr>'
        return cell.around.format(element)

    def json(self, cell):
        value = cell.value if cell.text is None else cell.text
        if isinstance(value, Decimal):
            return str(value) if self.quotes_decimals else float(value)
        return value.isoformat() if isinstance(value, date) else value


def swap_separators(text):
    return text.translate(str.maketrans(",.", ".,"))
