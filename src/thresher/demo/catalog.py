"""What the demo shop sells."""

from dataclasses import dataclass, replace

from thresher.demo.layout import slug

# Each crop's color, sowing season and description.
_CROPS = {
    "Wheat": ("#b9852b", "fall", "A tall, hard wheat that mills to a strong bread flour."),
    "Barley": ("#7d8a45", "spring", "A two-row barley with plump, even grains for malting."),
    "Rye": ("#4f7a78", "fall", "Hardy on thin soil, and the first to green after the frost."),
    "Oats": ("#a68a64", "spring", "Loose-hulled oats that thresh clean and roll well."),
    "Spelt": ("#9c5238", "fall", "An old hulled grain with a sweet, nutty flour."),
    "Millet": ("#75608a", "summer", "Quick to ripen, and content with very little rain."),
}
_VARIETIES = ("Amber", "Highland", "Riverbend", "Early Gold", "Longstraw", "Old Mill")


@dataclass(frozen=True)
class Product:
    """One product, with its values as the shop prints them."""

    name: str
    sku: str | None
    price: str
    stock: int
    tags: tuple[str, ...]
    about: str
    color: str
    ears: int

    @property
    def path(self) -> str:
        return f"/shop/products/{slug(self.name)}"


def _product(number: int) -> Product:
    variety = _VARIETIES[number // len(_CROPS)]
    crop = list(_CROPS)[(number + number // len(_CROPS)) % len(_CROPS)]
    color, season, about = _CROPS[crop]
    by_the_ton = number % 12 == 10
    cents = 104_900 + number * 1_250 if by_the_ton else 450 + number * 37 % 41 * 55
    return Product(
        name=f"{variety} {crop}",
        sku=f"TF-{1001 + number}",
        price=f"${cents // 100:,}.{cents % 100:02}",
        stock=0 if number % 11 == 7 else 4 + number * 29 % 90,
        tags=(crop.lower(), f"{season} sown", *(["organic"] if number % 3 == 0 else [])),
        about=f"{about} Sold by the {'ton' if by_the_ton else 'five-pound bag'}.",
        color=color,
        ears=1 + number // 2 % 3,
    )


def _products() -> tuple[Product, ...]:
    products = [_product(number) for number in range(len(_CROPS) * len(_VARIETIES))]
    # The chaff: a price in words, an entry saved without its SKU, and an oversold line.
    products[8] = replace(products[8], price="Call for price")
    products[19] = replace(products[19], sku=None)
    products[31] = replace(products[31], stock=-3)
    return tuple(products)


PRODUCTS = _products()
