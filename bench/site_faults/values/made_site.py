"""What the made-up sites of values share: products, a style, and the fields of their source."""

from itertools import count

from site_faults.served_site import ServedSite
from site_faults.values import products
from site_faults.values.products import LABELS, OPTIONAL, TIERS, TYPES
from site_faults.values.rows import Cell, Row, Style
from site_faults.values.subject import ShowsValues

# The chance that a shop has each field, in the order in which they are shown.
_FIELDS = {
    **{"id": 1, "name": 1, "brand": 0.7, "category": 0.5, "old_price": 0.25, "price": 1},
    **{"stock": 0.8, "reviews": 0.4, "weight": 0.6, "added": 0.5, "modified": 0.3},
    **{"status": 0.4, "rank": 0.2, "note": 0.6},
}
_FIELDS_OF_RATES = ("id", "name", "price", "bid", "modified")
_PRICINGS = {"varied": 15, "mixed": 2, "tiers": 2, "rates": 1}
# A language, what the source says of it, the currency, and ways to write a date.
_REGIONS = (
    ("en", "en-GB", "GBP", ("%d/%m/%Y", "%d %B %Y", "%Y-%m-%d")),
    ("en", "en-US", "USD", ("%m/%d/%Y", "%b %d, %Y", "%Y-%m-%d")),
    ("en", None, "GBP", ("%d %B %Y", "%Y-%m-%d")),
    ("de", "de-DE", "EUR", ("%d.%m.%Y", "%Y-%m-%d")),
)


class MadeShop(ShowsValues, ServedSite):
    """A subclass has `kinds_of_page()` for its source, and `fetch(request)`."""

    most_rows = 1000
    is_paged = True

    def __init__(self, random, rows, layout):
        super().__init__()
        self.random, self.rows = random, min(rows, self.most_rows)
        language, locale, self.currency, self.date_formats = random.choice(_REGIONS)
        [self.pricing] = random.choices(list(_PRICINGS), _PRICINGS.values())
        is_json = "json" in layout.traits
        units = ["symbol", "symbol", "code", "apart"]
        units += ["label"] * ("grid" in layout.traits and self.pricing != "mixed")
        self.style = Style(
            language,
            locale,
            units="symbol" if is_json else random.choice(units),
            groups_digits=random.random() < 0.6,
            dates=random.choice(self.date_formats),
            quotes_decimals=random.random() < 0.4,
            shows_labels="classes" not in layout.traits or random.random() < 0.6,
        )
        self.layout, self.has_etags = layout(self.style, random), random.random() < 0.5
        self.fields = [name for name, chance in _FIELDS.items() if random.random() < chance]
        self.fields = list(_FIELDS_OF_RATES) if self.pricing == "rates" else self.fields
        self.traits = {"made", self.pricing, *layout.traits, *self.fields}
        self.traits |= {"labels"} if self.style.shows_labels and not is_json else set()
        self.traits |= {"currency"} if self.pricing != "rates" else set()
        pages = random.choice([1, 2, 3, 5, 8]) if self.is_paged else 1
        self.page_size = max(-(-self.rows // pages), 3) if pages > 1 else 2 * self.most_rows
        self.sort_key = lambda product: product["rank"]
        self.products, self._ids = {}, count(random.choice([1, 1001, 480_001]))
        self.add_products(self.rows)

    def __str__(self):
        style = self.style
        return (
            f"{self.rows} rows on {len(self.pages())} pages, {self.pricing} prices, "
            f"locale {style.locale}, units by {style.units}, fields {' '.join(self.fields)}"
        )

    def add_products(self, count):
        random, ids = self.random, [next(self._ids) for _ in range(count)]
        rank = max((product["rank"] for product in self.products.values()), default=0)
        for id in ids:
            if self.has("rates"):
                product = products.a_rate(random, id) | {"currency": None}
            else:
                product = products.a_product(
                    random, id, self.style.language, len(self.products) < 3
                )
                mixed = random.choice(["GBP", "USD", "EUR"])
                product["currency"] = mixed if self.has("mixed") else self.currency
            if self.has("tiers"):
                product["price"] = TIERS[id % len(TIERS)]
            rank += 1
            self.products[id] = product | {"rank": rank}
        return ids

    def update(self, id, **values):
        self.products[id] |= values

    def remove(self, *ids):
        for id in ids:
            del self.products[id]

    def table(self):
        return {
            id: {name: product[name] for name in self.fields}
            for id, product in self.products.items()
        }

    def pages(self):
        ids = [product["id"] for product in sorted(self.products.values(), key=self.sort_key)]
        return [ids[start : start + self.page_size] for start in range(0, len(ids), self.page_size)]

    def plain_row(self, id):
        product, language = self.products[id], self.style.language
        units = {"price": product["currency"], "old_price": product["currency"], "weight": "kg"}
        cells = {
            name: Cell(name, products.word(LABELS[name], language), product[name], units.get(name))
            for name in self.fields
        }
        if self.has("old_price", "classes"):
            cells["old_price"].tag = "del"
        return Row(id, cells, language)

    def listed(self, number):
        """The rows on that page of the list, counted from 1, and whether another page follows."""
        pages = self.pages()
        rows = [self.row(id) for page in pages[number - 1 : number] for id in page]
        return [shown for row in rows for shown in (*row.preceded_by, row)], number < len(pages)

    def rules(self, names=None):
        """The source's rules for those fields, or for all."""
        sample = self.healthy_row(next(iter(self.products)))
        return {
            name: self.layout.finder(name, sample)
            | {"type": TYPES.get(name, "text"), "required": name not in OPTIONAL}
            for name in names or self.fields
        }

    def spec(self):
        locale = {"locale": self.style.locale} if self.style.locale else {}
        return {"start": self.start(), "pages": self.kinds_of_page()} | locale

    def start(self):
        return f"{self.url}/list"

    def locate(self, request):
        return None  # faults strike rows here, and not requests
