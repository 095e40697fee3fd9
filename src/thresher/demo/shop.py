"""The demo shop: paged listings, and a page for each product."""

import math
from http import HTTPStatus

from thresher.demo.catalog import PRODUCTS, Product
from thresher.demo.layout import Page, drawing, html_page

DISALLOWED = "/shop/trade/"
# Each of these answers so once, and works from then on.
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
