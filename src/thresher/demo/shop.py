"""The demo shop: its products, its paged listings and product pages, and its redesign."""

import math
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from http import HTTPStatus

from thresher.demo.layout import Page, drawing, html_page, slug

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
        """The path of its page."""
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
    # Three broken entries: a price in words, an entry saved without its SKU, and an oversold line.
    products[8] = replace(products[8], price="Call for price")
    products[19] = replace(products[19], sku=None)
    products[31] = replace(products[31], stock=-3)
    return tuple(products)


PRODUCTS = _products()


DISALLOWED = "/shop/trade/"
# Each of these fails once, and works from then on.
FAULTS = {
    PRODUCTS[4].path: HTTPStatus.INTERNAL_SERVER_ERROR,
    PRODUCTS[26].path: HTTPStatus.TOO_MANY_REQUESTS,
}

_PER_PAGE = 12
_NUMBERS = range(1, math.ceil(len(PRODUCTS) / _PER_PAGE) + 1)
_TRADE = """<h1>Trade prices</h1>
<p class="lead">People are welcome here, but <a href="/robots.txt">robots.txt</a> asks crawlers to
stay out, so thresher never requests this page.</p>"""


def pages() -> dict[str, Page]:
    """Return the listings and the product pages, by path."""
    return {
        **{_listing_path(number): _listing(number) for number in _NUMBERS},
        **{product.path: product_page(product) for product in PRODUCTS},
        DISALLOWED: html_page("Trade prices", _TRADE),
    }


def _listing_path(number: int) -> str:
    return "/shop/" if number == 1 else f"/shop/page/{number}"


def _listing(number: int) -> Page:
    cards = "\n".join(
        f'<a class="card product" href="{product.path}">{drawing(product.color, product.ears)}'
        f'<h2>{product.name}</h2><p class="price">{product.price}</p></a>'
        for product in PRODUCTS[(number - 1) * _PER_PAGE : number * _PER_PAGE]
    )
    links = " ".join(_page_link(other, number) for other in _NUMBERS)
    main = f"""<p class="eyebrow">Page {number} of {len(_NUMBERS)}</p>
<h1>Seed and grain</h1>
<div class="grid">
{cards}
</div>
<nav class="pages">{links} <a href="{DISALLOWED}">Trade prices</a></nav>"""
    return html_page(f"Shop, page {number}", main)


def _page_link(number: int, current: int) -> str:
    if number == current:
        return f'<span aria-current="page">{number}</span>'
    relation = {1: ' rel="next"', -1: ' rel="prev"'}.get(number - current, "")
    return f'<a href="{_listing_path(number)}"{relation}>{number}</a>'


def product_page(product: Product) -> Page:
    """Return a product's own page."""
    sku = f'<dt>SKU</dt><dd class="sku">{product.sku}</dd>' if product.sku else ""
    tags = "".join(f'<li class="tag">{tag}</li>' for tag in product.tags)
    main = f"""<article class="detail">
  {drawing(product.color, product.ears)}
  <div>
    <p class="eyebrow"><a href="/shop/">Seed and grain</a></p>
    <h1>{product.name}</h1>
    <p class="price">{product.price}</p>
    <p class="lead">{product.about}</p>
    <dl>
      {sku}
      <dt>Stock</dt><dd class="stock">{product.stock} left</dd>
    </dl>
    <ul class="tags">{tags}</ul>
  </div>
</article>"""
    return html_page(product.name, main)


_ON_SALE = {product.path for product in PRODUCTS[2::7]}
_HEADING = r'<h1 class="banner">Harvest sale</h1><h2 class="product-name css-1x9f3k">\1</h2>'


def redesigned_pages() -> dict[str, Page]:
    """Return the product pages after a redesign: a new heading, and old prices struck through."""
    before = pages()
    return {
        product.path: _redesigned(before[product.path], product.path in _ON_SALE)
        for product in PRODUCTS
    }


def _redesigned(page: Page, is_on_sale: bool) -> Page:
    def offer(price: re.Match[str]) -> str:
        was, now = "", price[1]
        if is_on_sale:
            was, now = f"<del>{now}</del> ", f"${Decimal(re.sub('[$,]', '', now)) - 1:,}"
        return f'<p class="price">{was}<span class="amount">{now}</span></p>'

    text = re.sub(r'<p class="price">(.*?)</p>', offer, page.text)
    return Page(re.sub("<h1>(.*?)</h1>", _HEADING, text))
