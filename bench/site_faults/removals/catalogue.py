"""The products of a made-up site."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import count

_MATERIALS = ("Oak", "Steel", "Linen", "Crème", "Glass", "Copper", "Wool", "Slate", "Ash & elm")
_THINGS = ("stool", "tray", "mug", "lamp", "kettle", "rack", "bowl", "mill", "basket", "clock")


@dataclass
class Product:
    id: int
    name: str
    price: Decimal
    stock: int
    groups: set  # the lists that it is on
    rank: float  # the lowest comes first
    edits: int = 0

    def row(self):
        return {"id": self.id, "name": self.name, "price": self.price, "stock": self.stock}


class Catalogue(dict):
    """Products by id. They begin spread evenly over the groups."""

    def __init__(self, random, size, groups):
        self._random, self._ids = random, count(random.choice([1, 1001, 480_001]))
        for rank in range(size):
            self.add({rank % groups}, rank)

    def add(self, groups, rank):
        random = self._random
        name = f"{random.choice(_MATERIALS)} {random.choice(_THINGS)} {random.randrange(10, 99)} cm"
        price = Decimal(random.choice([999, 1250, random.randrange(100, 200_000)])).scaleb(-2)
        id = next(self._ids)
        self[id] = Product(id, name, price, random.randrange(60), set(groups), rank)

    def top(self):
        """A rank before every product's."""
        return min(product.rank for product in self.values()) - 1

    def groups(self):
        """Those that have a product."""
        return sorted(set().union(*(product.groups for product in self.values())))

    def listed(self, group):
        found = [product for product in self.values() if group in product.groups]
        return sorted(found, key=lambda product: product.rank)
