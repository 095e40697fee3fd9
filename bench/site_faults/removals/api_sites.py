"""Made-up APIs whose lists are JSON."""

import json

from site_faults.removals.made_site import MadeSite
from site_faults.served_site import path, query
from site_faults.subject import Place

from support.site import Reply

_FIELDS = {
    "id": {"json": "id", "type": "integer"},
    "name": {"json": "name"},
    "price": {"json": "price", "type": "decimal"},
    "stock": {"json": "stock", "type": "integer"},
}
_TOTALS = {"body": "meta.total", "header": {"header": "X-Total-Count"}}


def _reply(data, status=200, headers=None):
    kind = {"Content-Type": "application/json"}
    return Reply(json.dumps(data, default=str), status, kind | (headers or {}))


class Api(MadeSite):
    """`total` is where the source reads one: "body", "header" or None.

    A subclass has `paginate()`, which gives that part of the source, and `number(query)`.
    """

    rows_at = "items"
    is_counted = True  # whether the source works out the next page itself

    def __init__(self, random, rows, total=None, **options):
        super().__init__(random, rows, **options)
        self.total = total
        self.traits |= {"json", "rows", "envelope", "keys"}
        self.traits |= {"total"} if total else {"blind"} if self.is_counted else set()
        self.traits |= set() if self.is_counted else {"next"}

    def spec(self):
        paginate = self.paginate() | ({"total": _TOTALS[self.total]} if self.total else {})
        record = {"key": "id", "each": {"json": "items"}, "fields": _FIELDS}
        pages = {"items": {"paginate": paginate, "record": record}}
        return {"start": f"{self.url}/items?limit={self.page_size}", "pages": pages}

    def locate(self, request):
        return Place(0, self.number(query(request))) if path(request) == "/items" else None

    def fetch(self, request):
        if not (place := self.locate(request)):
            return _reply({"detail": "Not found."}, 404)
        products = self.shown(place)
        start = self.start(query(request), products)
        if (page := self.cut(products, start)) is None:
            return _reply({"detail": "Invalid page."}, int(self.end))
        meta, headers = self.onward(place, page, start + self.page_size < len(products))
        if self.total == "body":
            meta["total"] = len(products)
        elif self.total == "header":
            headers["X-Total-Count"] = len(products)
        return _reply(self.body([product.row() for product in page], meta), headers=headers)

    def start(self, query, products):
        """The position of the page's first row."""
        return (self.number(query) - 1) * self.page_size

    def onward(self, place, page, has_more):
        """What the body and the headers say of the next page."""
        return {}, {}

    def body(self, rows, meta):
        return {"items": rows, "meta": meta}


class ByPage(Api):
    """Pages are numbered from `first`. If that is 0, the source does not say so."""

    def __init__(self, random, rows, first=1, **options):
        super().__init__(random, rows, **options)
        self._first, self._names_it = first, first == 1 and random.random() < 0.7

    def paginate(self):
        return {"param": "page"} | ({"start": 1} if self._names_it else {})

    def number(self, query):
        return max(int(query.get("page", self._first)) - self._first + 1, 1)


class OneByOne(ByPage):
    """Each page is one record, so the source has no `each`."""

    most_rows = 150

    def __init__(self, random, rows, **options):
        super().__init__(random, rows, **options | {"page_size": 1})
        self.end, self._names_it = "404", True
        # A page that repeats the one before is a well-known end, so rows that shift leave no sign.
        self.traits -= {"rows", "envelope", "shifts", "ties"}

    def spec(self):
        spec = super().spec()
        del spec["pages"]["items"]["record"]["each"]
        return spec

    def body(self, rows, meta):
        return rows[0]


class ByOffset(Api):
    """The source adds the number of rows that came, or with `is_fixed` the number asked for."""

    def __init__(self, random, rows, is_fixed=False, **options):
        super().__init__(random, rows, **options)
        self.end = random.choice(["empty", "empty", "404"])
        self.traits |= {"fixed step"} if is_fixed else set()

    def paginate(self):
        return {"param": "offset", "step": self.page_size if self.has("fixed step") else "rows"}

    def number(self, query):
        return self.start(query, ()) // self.page_size + 1

    def start(self, query, products):
        return max(int(query.get("offset", 0)), 0)


class ByCursor(Api):
    """A cursor names the last row sent, so rows do not shift. `says_more` adds a `while`."""

    is_counted = False
    next_at = "meta.next"

    def __init__(self, random, rows, says_more=False, **options):
        super().__init__(random, rows, **options)
        self.end, self._says_more = "empty", says_more
        self.traits -= {"shifts", "ties"}

    def paginate(self):
        more = {"while": "meta.more"} if self._says_more else {}
        return {"param": "cursor", "json": "meta.next"} | more

    def number(self, query):
        return self._read(query)[0]

    def start(self, query, products):
        rank = self._read(query)[1]
        return sum(product.rank <= rank for product in products)

    def onward(self, place, page, has_more):
        cursor = json.dumps([place.number + 1, page[-1].rank]).encode().hex() if has_more else None
        return {"next": cursor} | ({"more": has_more} if self._says_more else {}), {}

    def _read(self, query):
        """The page's number, and the rank after which it begins."""
        cursor = query.get("cursor")
        return json.loads(bytes.fromhex(cursor)) if cursor else (1, float("-inf"))


class ByLinkHeader(ByPage):
    """Numbered pages, each of which names the next in a Link header."""

    is_counted = False

    def __init__(self, random, rows, **options):
        # Whether a total counts a pinned row is anyone's guess, so only lists without one pin.
        self.can_pin = not options.get("total")
        super().__init__(random, rows, **options)

    def paginate(self):
        return {"header": "link"}

    def onward(self, place, page, has_more):
        address = f"{self.url}/items?limit={self.page_size}&page={place.number + 1}"
        return {}, {"Link": f'<{address}>; rel="next"'} if has_more else {}
