"""The demo shop after a redesign: a new heading, and old prices that are struck through."""

import re
from decimal import Decimal

from thresher.demo import shop
from thresher.demo.catalog import PRODUCTS
from thresher.demo.layout import Page

_ON_SALE = {product.path for product in PRODUCTS[2::7]}
_HEADING = r'<h1 class="banner">Harvest sale</h1><h2 class="product-name css-1x9f3k">\1</h2>'


def pages() -> dict[str, Page]:
    """Those of the products."""
    before = shop.pages()
    return {one.path: _redesigned(before[one.path], one.path in _ON_SALE) for one in PRODUCTS}


def _redesigned(page: Page, is_on_sale: bool) -> Page:
    def offer(price: re.Match[str]) -> str:
        was, now = "", price[1]
        if is_on_sale:
            was, now = f"<del>{now}</del> ", f"${Decimal(re.sub('[$,]', '', now)) - 1:,}"
        return f'<p class="price">{was}<span class="amount">{now}</span></p>'

    text = re.sub(r'<p class="price">(.*?)</p>', offer, page.text)
    return Page(re.sub("<h1>(.*?)</h1>", _HEADING, text))
