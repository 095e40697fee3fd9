"""What the made-up sites share: a catalogue, cut into pages afresh for each request."""

from decimal import Decimal
from random import Random

from site_faults.removals.catalogue import Catalogue
from site_faults.served_site import ServedSite

WHOLE = 50_000  # the page size of a list that is one file
_PAGE_SIZES = (3, 4, 5, 8, 10, 12, 20, 24, 50, 100)


class MadeSite(ServedSite):
    """A site whose lists are cut from a catalogue."""

    most_rows = 10_000
    can_pin = False

    def __init__(self, random, rows, groups=1, page_size=None, pin=None):
        """`pin` is "none", "pinned" (atop every page) or "promoted" (and in its own place too)."""
        super().__init__()
        self.random, self.rows = random, min(rows, self.most_rows)
        self.catalogue = Catalogue(random, self.rows, groups)
        self.page_size = page_size or random.choice(_page_sizes(self.rows, groups))
        self.has_etags = random.random() < 0.5
        self.end = random.choice(["404", "empty", "clamped", "400"])  # past the last page
        self.pin = pin or random.choice(["none"] * 4 + ["pinned", "promoted"] * self.can_pin)
        self.pinned = None if self.pin == "none" else random.choice(list(self.catalogue))
        if self.pin == "pinned":
            self.catalogue[self.pinned].groups.clear()
        self.hidden = set()  # products that a fault leaves off their lists
        self.unlinked = set()  # lists that a fault leaves off the menu
        self._has_ties = False
        self.traits = {"made", "sortable"} | ({"groups"} if groups > 1 else set())
        self.traits |= set() if self.pin == "none" else {"pinned"}
        if max(self.page_counts().values()) > 1:
            self.traits |= {"paged", "shifts", "ties"}

    def __str__(self):
        paging = f", {self.page_size} a page, end {self.end}, pin {self.pin}"
        etags = "with ETags" if self.has_etags else "no ETags"
        return f"{self.rows} rows, {etags}" + paging * (self.page_size < WHOLE)

    def fetch_with_ties(self, request):
        """As from a database that orders tied rows differently for each page."""
        self._has_ties = True
        reply = self.fetch(request)
        self._has_ties = False
        return reply

    def shown(self, place):
        """All the products of that list, in the order from which that page is cut."""
        products = [one for one in self.catalogue.listed(place.list) if one.id not in self.hidden]
        if not self._has_ties:
            return products
        random, tied = Random(place.number), self.page_size * 5 // 2
        ties = [products[at : at + tied] for at in range(0, len(products), tied)]
        return [product for tie in ties for product in random.sample(tie, len(tie))]

    def cut(self, products, start):
        """The page that begins there. Past the end it is as `end` says, and None for an error."""
        if start >= len(products):
            if self.end == "clamped":
                start = max(len(products) - 1, 0) // self.page_size * self.page_size
            elif self.end == "empty" or self._would_end_in_doubt(products):
                return []
            else:
                return None
        page = products[start : start + self.page_size]
        return [self.catalogue[self.pinned], *page] if self.pinned in self.catalogue else page

    def _would_end_in_doubt(self, products):
        """A 400 after a full page, with no total, cannot be told from a fault. So none is sent."""
        return self.end == "400" and self.has("blind") and len(products) % self.page_size == 0

    def heal(self):
        super().heal()
        self.hidden, self.unlinked = set(), set()

    def table(self):
        return {id: product.row() for id, product in self.catalogue.items()}

    def lists(self):
        catalogue = self.catalogue
        return {group: [one.id for one in catalogue.listed(group)] for group in catalogue.groups()}

    def remove(self, *ids):
        for id in ids:
            del self.catalogue[id]

    def reprice(self, *ids):
        for id in ids:
            self.catalogue[id].price += Decimal(self.random.randrange(1, 900)).scaleb(-2)
            self.catalogue[id].edits += 1

    def add(self, count, beside):
        """New products on the lists that the product `beside` is on: on top, or anywhere."""
        top, is_on_top = self.catalogue.top(), self.random.random() < 0.6
        for number in range(count):
            rank = top - number if is_on_top else self.random.uniform(0, self.rows)
            self.catalogue.add(self.catalogue[beside].groups, rank)

    def move_to_top(self, *ids):
        top = self.catalogue.top()
        for number, id in enumerate(ids):
            self.catalogue[id].rank = top - number


def _page_sizes(rows, groups):
    """Those that give a lone list four pages or more, and no site many more than it needs."""
    most = max(rows // max(4, 2 * groups), _PAGE_SIZES[0])
    return [size for size in _PAGE_SIZES if min(rows / 25, 100, most / 2) <= size <= most]
