"""Made-up items to fill an application with. They are the same each time."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("America/New_York")  # in which applications show their times
MAKERS = ("brightwater", "kiln-and-co", "nordlicht", "yamagawa")
TAGS = ("Café", "Clearance", "Home & garden", "手作り")

_NAMES = (
    "Oak stool",
    "Crème brûlée dish",
    "Salt & pepper mill",
    "鉄瓶 kettle",
    'The "Harbour" lamp',
    "Baker's rack",
    "Größenverstellbarer Tisch",
    "Самовар",
    "Łódź linen, 100% flax",
)
_NOTES = (
    None,
    None,
    "Weighs < 2 kg & ships in > 3 days.",
    'Sold "as seen", in the maker\'s box.',
    "Très léger, livré en pièces détachées.",
    "職人が一つずつ仕上げます。",
    "Over 1,200 sold 🎉",
    "صناعة يدوية",
)


@dataclass(frozen=True)
class Item:
    id: int
    name: str
    note: str | None
    maker: str
    tags: tuple
    price: Decimal
    stock: int
    added: datetime
    modified: datetime


def item(id):
    """A greater id was added later. Many items share `modified`, as after an edit in bulk."""
    random = Random(id)
    # Never on the hour: Django writes two such times as words, and they have a test of their own.
    time = timedelta(hours=random.randrange(24), minutes=random.randrange(1, 60))
    return Item(
        id=id,
        name=f"{random.choice(_NAMES)} {id}",
        note=random.choice(_NOTES),
        maker=random.choice(MAKERS),
        tags=tuple(sorted(random.sample(TAGS, random.randrange(3)))),
        price=Decimal(random.choice([999, 1250, random.randrange(100, 500_000)])).scaleb(-2),
        stock=random.choice([0, random.randrange(100), random.randrange(1000, 20_000)]),
        added=datetime(2024, 10, 1, tzinfo=UTC) + timedelta(days=id) + time,
        modified=datetime(2025, 9, random.choice([1, 8, 15]), 14, 30, tzinfo=UTC),
    )


def edited(id):
    """That item with another note, other tags, a higher price and more stock."""
    old = item(id)
    return replace(
        old,
        note="Now in “sea green” & 藍色.",
        tags=tuple(tag for tag in TAGS if tag not in old.tags)[:2],
        price=old.price + 1000,
        stock=old.stock + 7,
        modified=datetime(2025, 10, 6, 9, 15, tzinfo=UTC),
    )


ITEMS = tuple(map(item, range(101, 316)))
NEW_ITEM = item(316)
